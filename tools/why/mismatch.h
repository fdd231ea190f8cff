/* What keeps one job from one slot at one moment of a cycle, as the matcher tells it. */
#pragma once

#include "negotiator/match/matcher.h"

/* In the order in which the matcher asks, so a later one came nearer to a match. */
typedef enum {
    MISFIT_CLOSED, /* as slot_closure() tells */
    MISFIT_TAKEN,  /* matched earlier in the cycle */
    MISFIT_AMOUNT,
    MISFIT_JOB_REFUSES,
    MISFIT_SLOT_REFUSES,
    MISFIT_OCCUPIED,
    MISFIT_NONE,
    MISFIT_KIND_COUNT,
} MisfitKind;

typedef struct {
    MisfitKind kind;
    /* For MISFIT_AMOUNT: the first resource that falls short. */
    const Name *resource;
    double left, needed;
} Misfit;

Misfit misfit_find(Matcher *matcher, Evaluator *evaluator, const Job *job, const Slot *slot);
/* Whether both are shortfalls, and the first has more of what the job needs. */
bool misfit_is_nearer(const Misfit *a, const Misfit *b);
/* A stable word for JSON. */
const char *misfit_name(MisfitKind kind);
/* A clause about "the slot", such as "the 4096 Memory left on the slot was too little for job 1.0, which
 * needs 6144". */
void misfit_describe(const Misfit *misfit, const char *job, GString *out);

/* An ad that has what the scope has, to outlast the matcher. */
const Ad *scope_freeze(Scope scope);
