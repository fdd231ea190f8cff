/* Evaluating on one side of a match alone, and knowing when that is the whole answer.
 *
 * The other ad is left empty, and the evaluator reports each lookup in it. If no ad on that side has the
 * name, the value holds against them all; otherwise it is unresolved. Equal expressions, and equal sets of
 * values that an expression reads, get one address or number for the cycle, so that caches compare them as
 * words. */
#pragma once

#include "negotiator/match/index/intern.h"
#include "negotiator/match/index/lanes.h"
#include "negotiator/match/matcher-private.h"

typedef enum {
    SIDE_JOB,
    SIDE_SLOT,
} MatchSide;

static inline MatchSide other_side(MatchSide side)
{
    return side == SIDE_JOB ? SIDE_SLOT : SIDE_JOB;
}

/* The first words of keys in a store. Any other is an address. */
typedef enum {
    KEY_PROGRAM,
    KEY_NAMES,
    KEY_CONSUMPTION,
    KEY_SECTION,
    KEY_TRACED,
    KEY_CANONICAL,
    KEY_JOB_PROGRAMS,
    KEY_EVAL_TEXT,
    KEY_READS,                         /* plus a side */
    KEY_PRESENCE = KEY_READS + 2,      /* likewise */
    KEY_EXPRESSION = KEY_PRESENCE + 2, /* likewise */
} KeyKind;

/* A scope, some of whose values may differ from slot to slot or from one search to the next. */
typedef struct {
    Scope scope;
    MatchSide side;
    const Name *const *unknown; /* a job's requests that the slot decides */
    uint32_t unknown_count;
} PartialScope;

typedef struct {
    uint32_t count;
    bool last_is_counted; /* it is a list that only countMatches() reads; see device-lists.h */
    const Name *names[];
} NameList;

enum {
    RECENT_EXPRS = 256
};

typedef struct {
    Matcher *matcher;
    InternStore store; /* lasts the cycle */
    References refs;
    uint32_t reads_id_counts[2];
    GArray *key;       /* scratch, of uintptr_t */
    GHashTable *exprs; /* holds a reference to one of each set of equal expressions */
    struct {
        const Expr *given, *canonical;
    } recent[RECENT_EXPRS];
    GPtrArray *layouts[2];     /* of each side's ads; made on demand */
    GHashTable *names_in_jobs; /* made on demand, by device-lists.c */
    const Expr *pattern_test;  /* made on demand, by postings.c */
    /* Some part of an expression was so much work that the whole may pass the evaluator's limits. */
    bool near_limits;
} PartialEvaluator;

void partial_init(PartialEvaluator *partial, Matcher *matcher);
void partial_clear(PartialEvaluator *partial);

/* Room for a key of so many words, until the next call, which keeps what is there. */
uintptr_t *partial_key(PartialEvaluator *partial, guint words);

/* Whether any ad on that side may have the attribute. */
bool partial_side_has(PartialEvaluator *partial, MatchSide side, const Name *name);
/* One address for equal expressions, which lasts the cycle. The first takes over the reference to its
 * argument, and the second is for one that itself lasts the cycle. */
const Expr *partial_keep(PartialEvaluator *partial, const Expr *expr);
const Expr *partial_canonical(PartialEvaluator *partial, const Expr *expr);

/* Whether the attribute's value differs by slot, or from one search to the next. */
bool partial_scope_lacks(const PartialScope *own, const Name *name);
/* The attribute as it stands, as one address for equal ones; NULL if absent. */
const Expr *partial_definition(PartialEvaluator *partial, const Scope *scope, Lookup lookup);

/* For an expression that is known to read nothing else. `other` may be NULL. */
Atom partial_evaluate(PartialEvaluator *partial, const Expr *expr, const Scope *my, const Scope *other);
/* Unresolved unless the value is the same against every ad of the other side, in every search. With
 * `exchanged`, the scope is TARGET. */
Atom partial_evaluate_alone(PartialEvaluator *partial, const Expr *expr, const PartialScope *own,
                            bool exchanged);
/* Likewise with the scope as TARGET, for a list, which is given as a lasting expression. Otherwise NULL. */
const Expr *partial_list_alone(PartialEvaluator *partial, const Expr *expr, const PartialScope *own);
Atom partial_attribute(PartialEvaluator *partial, const Name *name, const PartialScope *own);

/* False if it is no number, or NaN. */
static inline bool atom_rank(Atom atom, double *rank)
{
    if (atom.type == LANE_BOXED)
        return rank_of(expr_literal(atom.cell.box), rank);
    return atom.type >= LANE_BOOLEAN && atom.type <= LANE_REAL && rank_of(value_real(atom.cell.number), rank);
}

/* Sets *unresolved if that is all it may be. */
static inline bool atom_may_be_true(Atom atom, bool *unresolved)
{
    *unresolved |= atom.type == LANE_UNRESOLVED;
    if (atom.type == LANE_BOXED)
        return value_is_true(expr_literal(atom.cell.box));
    return atom.type == LANE_UNRESOLVED || (atom.type >= LANE_BOOLEAN && atom.cell.number != 0);
}

/* A "reads id": its bits, a number from 1 up, stand for the values of all that an expression of this ad, or
 * else some names read from it by the other side, can read here. Unresolved if that cannot be told. */
Atom partial_reads_id(PartialEvaluator *partial, const PartialScope *own, const Expr *expr,
                      const NameList *names);
