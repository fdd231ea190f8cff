/* Evaluating on one side of a match alone, and knowing when that is the whole answer. */
#pragma once

#include "negotiator/match/index/intern.h"
#include "negotiator/match/index/lanes.h"
#include "negotiator/match/matcher-private.h"

typedef enum {
    SIDE_JOB,
    SIDE_SLOT,
} Side;

static inline Side other_side(Side side)
{
    return side == SIDE_JOB ? SIDE_SLOT : SIDE_JOB;
}

/* The first words of keys in a store. Any other is an address. */
typedef enum {
    KEY_PROGRAM,
    KEY_NAMES,
    KEY_CUTTER,
    KEY_SECTION,
    KEY_WATCHED,
    KEY_CLASS,                    /* plus a side */
    KEY_PRESENCE = KEY_CLASS + 2, /* likewise */
} KeyKind;

/* A scope, some of whose values may differ from slot to slot or from one search to the next. */
typedef struct {
    Scope scope;
    Side side;
    const Name *const *unknown; /* a job's requests that the slot decides */
    uint32_t unknown_count;
} Viewpoint;

typedef struct {
    uint32_t count;
    const Name *names[];
} NameSet;

enum {
    RECENT_EXPRS = 256
};

typedef struct {
    Matcher *matcher;
    InternStore store; /* lasts the cycle */
    References refs;
    uint32_t class_counts[2];
    GArray *key;       /* scratch, of uintptr_t */
    GHashTable *exprs; /* holds a reference to one of each set of equal expressions */
    struct {
        const Expr *given, *canonical;
    } recent[RECENT_EXPRS];
    GPtrArray *layouts[2]; /* of each side's ads; made on demand */
    /* Some part of an expression was so much work that the whole may pass the evaluator's limits. */
    bool near_limits;
} Sides;

void sides_init(Sides *sides, Matcher *matcher);
void sides_clear(Sides *sides);

/* Whether any ad on that side may have the attribute. */
bool side_has(Sides *sides, Side side, const Name *name);
/* One address for equal expressions, which lasts the cycle. The first takes over the reference to its
 * argument, and the second is for one that itself lasts the cycle. */
const Expr *sides_keep(Sides *sides, const Expr *expr);
const Expr *sides_canonical(Sides *sides, const Expr *expr);

/* Whether the attribute's value differs by slot, or from one search to the next. */
bool viewpoint_lacks(const Viewpoint *viewpoint, const Name *name);
/* The attribute as it stands, as one address for equal ones; NULL if absent. */
const Expr *sides_definition(Sides *sides, const Scope *scope, const Name *name);

/* For an expression that is known to read nothing else. `other` may be NULL. */
Atom sides_evaluate(Sides *sides, const Expr *expr, const Scope *my, const Scope *other);
/* Unsure unless the value is the same against every ad of the other side, at every moment. With
 * `exchanged`, the viewpoint is TARGET. */
Atom sides_evaluate_alone(Sides *sides, const Expr *expr, const Viewpoint *viewpoint, bool exchanged);
Atom sides_attribute(Sides *sides, const Name *name, const Viewpoint *viewpoint);
/* False if it is no number, or NaN. */
bool atom_rank(Atom atom, double *rank);

/* Sets *unsure if that is all it may be. */
bool atom_may_be_true(Atom atom, bool *unsure);

/* Its bits, a number from 1 up, stand for all that an expression of this ad, or else some names read from it
 * by the other side, can read here. Unsure if that cannot be told. */
Atom sides_class(Sides *sides, const Viewpoint *viewpoint, const Expr *expr, const NameSet *names);
