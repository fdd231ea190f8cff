/* Folding an ad's own attributes into its expressions.
 *
 * What remains is a program over the other ad, with a parameter for each largest part that reads the ad
 * alone: `TARGET.Memory >= RequestMemory * 2` becomes `slot's Memory >= parameter`. Programs are interned, so
 * ads that differ only in their constants share them. A program gives what the evaluator would, or says that
 * it is unresolved. Folding costs the size of the expression with its references written out, up to fixed
 * limits; past those, the expression is one opaque term. */
#pragma once

#include "negotiator/match/index/traced-expr.h"

typedef enum {
    TERM_CONSTANT,  /* undefined, error or a boolean */
    TERM_PARAMETER, /* an expression over the program's own ad */
    /* Such as toLower(TARGET.Machine): the constant, which reads only the job, or only the slot, and stands
     * in the other's program. */
    TERM_JOB_EXPRESSION,
    TERM_SLOT_EXPRESSION,
    TERM_JOB_ATTRIBUTE,
    TERM_SLOT_ATTRIBUTE,
    TERM_OPAQUE, /* an expression over both ads that only the evaluator knows, such as a call */
    TERM_TRACED, /* likewise, and only evaluating it tells what it reads */
    TERM_DRAW,   /* a rank's only call of random(), whose bound is the constant */
    TERM_UNRESOLVED,
    TERM_UNARY,
    TERM_BINARY,
    TERM_CONDITIONAL,
    TERM_NUMBER, /* its operand, or 0 if that is no number */
} TermKind;

/* The `op` of an opaque term. A test that can be looked up has operands of one term each: its first two
 * arguments, and perhaps a constant with the third. They are there for postings.c; the evaluator still gives
 * the result. */
typedef enum {
    CALLS_ANYTHING,
    CALLS_STRING_LIST_MEMBER,
    CALLS_STRING_LIST_SUBSET,
    CALLS_STRING_LISTS_INTERSECT,
    CALLS_MEMBER,
    CALLS_REGEXP,
} OpaqueCall;

/* Its operands follow it. It has no padding, since programs compare as words. */
typedef struct {
    uint16_t kind;
    uint16_t op;
    uint32_t size; /* of the term with its operands */
    union {
        const Expr *constant;
        const Name *name;
        TracedExpr *traced;
        const NameList *names; /* that an opaque term may read of the other ad */
    };
} Term;

typedef struct {
    MatchSide side; /* of its own ad */
    uint32_t count;
    bool reads_usage; /* of the slot's occupant, which other slots' matches change */
    bool opaque;
    Term terms[];
} Program;

static inline bool term_is_from_job(const Program *program, const Term *term)
{
    return term->kind == TERM_JOB_ATTRIBUTE || term->kind == TERM_JOB_EXPRESSION ||
           term->kind == TERM_OPAQUE || term->kind == TERM_TRACED || term->kind == TERM_DRAW ||
           (term->kind == TERM_PARAMETER && program->side == SIDE_JOB);
}

typedef struct {
    const Program *program;
    const Expr *const *exprs; /* by term, for parameters and opaque terms */
    const Expr *source;
    bool own; /* it reads its own ad alone */
} Folded;

/* Requirements as its conjuncts. */
typedef struct {
    const Expr **preconditions; /* those that read the ad alone */
    Folded *clauses;
    uint32_t precondition_count, clause_count;
} Conjuncts;

typedef struct FoldState FoldState;

FoldState *fold_state_new(PartialEvaluator *partial);
void fold_state_free(FoldState *state);
/* What follows is folded for this job, or for this class of slots, and kept in the store. */
void fold_start_job(FoldState *state, const Ad *job, InternStore *store);
void fold_start_slots(FoldState *state, const SlotClass *slot_class, InternStore *store);

Folded fold_expr(FoldState *state, const Expr *expr);
/* For a rank, which is evaluated from a fresh seed, so that its first random number can be told. */
Folded fold_rank(FoldState *state, const Expr *expr);
/* These gather conjuncts for fold_conjuncts(). NULL is false. */
void fold_add_conjuncts(FoldState *state, const Expr *expr);
/* `Rank op CurrentRank`, where one that is no number is 0. Returns false, and adds nothing, if it reads the
 * slot alone. */
bool fold_add_rank_test(FoldState *state, Operator op);
uint32_t fold_clause_count(const FoldState *state);
Conjuncts fold_conjuncts(FoldState *state);
