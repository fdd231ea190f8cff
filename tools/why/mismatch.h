/* What keeps one job from one slot at one moment of a cycle, as the matcher tells it. */
#pragma once

#include "negotiator/match/matcher.h"

/* In the order in which the matcher asks, so a later one came nearer to a match. */
typedef enum {
    MISMATCH_CLOSED, /* as slot_closed_because() tells */
    MISMATCH_TAKEN,  /* matched earlier in the cycle */
    MISMATCH_AMOUNT,
    MISMATCH_JOB_REFUSES,
    MISMATCH_SLOT_REFUSES,
    MISMATCH_OCCUPIED,
    MISMATCH_NONE,
    MISMATCH_KIND_COUNT,
} MismatchKind;

typedef struct {
    MismatchKind kind;
    /* For MISMATCH_AMOUNT: the first resource that falls short. */
    const Name *resource;
    double left, needed;
} Mismatch;

Mismatch mismatch_find(Matcher *matcher, Evaluator *evaluator, const Job *job, const Slot *slot);
/* The first request that the slot, uncut, has too little for; or else a mismatch of that kind. */
Mismatch mismatch_by_requests(MismatchKind kind, Matcher *matcher, Evaluator *evaluator, const Job *job,
                              const Slot *whole);
/* Whether both are shortfalls, and the first has more of what the job needs. */
bool mismatch_is_nearer(const Mismatch *a, const Mismatch *b);
/* A stable word for JSON. */
const char *mismatch_name(MismatchKind kind);
/* A clause about "the slot", such as "the 4096 Memory left on the slot was too little for job 1.0, which
 * needs 6144". */
void mismatch_describe(const Mismatch *mismatch, const char *job, GString *out);

/* An ad that has what the scope has, to outlast the matcher. */
const Ad *scope_freeze(Scope scope);
