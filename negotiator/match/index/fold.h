/* Folding an ad's own attributes into its expressions.
 *
 * What remains is a program over the other ad, with a hole for each largest part that reads the ad alone.
 * Programs are interned, so ads that differ only in their constants share them. */
#pragma once

#include "negotiator/match/index/traced-expr.h"

typedef enum {
    TERM_CONSTANT, /* undefined, error or a boolean */
    TERM_HOLE,     /* an expression over the program's own ad */
    TERM_JOB_ATTRIBUTE,
    TERM_SLOT_ATTRIBUTE,
    TERM_OPAQUE,  /* an expression over both ads that only the evaluator knows, such as a call */
    TERM_WATCHED, /* likewise, and only evaluating it tells what it reads */
    TERM_UNSURE,
    TERM_UNARY,
    TERM_BINARY,
    TERM_CONDITIONAL,
    TERM_NUMBER, /* its operand, or 0 if that is no number */
} TermKind;

/* Its operands follow it. It has no padding, since programs compare as words. */
typedef struct {
    uint16_t kind;
    uint16_t op;
    uint32_t size; /* of the term with its operands */
    union {
        const Expr *constant;
        const Name *name;
        Watched *watched;
        const NameSet *names; /* that an opaque term may read of the other ad */
    };
} Term;

typedef struct {
    Side side; /* of its own ad */
    uint32_t count;
    bool live; /* reads a figure that other slots' matches change */
    bool opaque;
    Term terms[];
} Program;

static inline bool term_is_from_job(const Program *program, const Term *term)
{
    return term->kind == TERM_JOB_ATTRIBUTE || term->kind == TERM_OPAQUE || term->kind == TERM_WATCHED ||
           (term->kind == TERM_HOLE && program->side == SIDE_JOB);
}

typedef struct {
    const Program *program;
    const Expr *const *exprs; /* by term, for holes and opaque terms */
    const Expr *source;
    bool own; /* it reads its own ad alone */
} Folded;

/* Requirements as its conjuncts. */
typedef struct {
    const Expr **gates; /* those that read the ad alone */
    Folded *clauses;
    uint32_t gate_count, clause_count;
} Conjuncts;

typedef struct Folder Folder;

Folder *folder_new(Sides *sides);
void folder_free(Folder *folder);
/* What follows is folded for this job, or for this family of slots, and kept in the store. */
void folder_start_job(Folder *folder, const Ad *job, InternStore *store);
void folder_start_family(Folder *folder, const SlotFamily *family, InternStore *store);

Folded fold_expr(Folder *folder, const Expr *expr);
/* These gather conjuncts for fold_conjuncts(). NULL is false. */
void fold_add_conjuncts(Folder *folder, const Expr *expr);
/* `Rank op CurrentRank`, where one that is no number is 0. Returns false, and adds nothing, if it reads the
 * slot alone. */
bool fold_add_rank_test(Folder *folder, Operator op);
uint32_t fold_clause_count(const Folder *folder);
Conjuncts fold_conjuncts(Folder *folder);
