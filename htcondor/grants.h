/* Turns a cycle's matches into claim ids for schedds, and says how much each schedd may take with one. */
#pragma once

#include "htcondor/collector-slots.h"

typedef struct {
    const Match *match;             /* the first that it carries out */
    const char *claim_id;           /* NULL if the slot is matched without one */
    uint32_t first, count;          /* its matches in Grants.matches */
    double cost, charge, cpus_left; /* as in IssuedClaim */
    /* The schedd is to leave the slot's leftovers alone once they have fewer cores than this: 0 for never,
     * and INFINITY for at once. */
    double stop_below;
    bool is_for_one_job; /* the claim is not to be reused */
} Grant;

typedef struct {
    GArray *all;        /* of Grant */
    GPtrArray *matches; /* of const Match */
    uint32_t deferred;  /* matches that must wait for their slot's next claim id */
} Grants;

/* The pool's jobs are JobRequests. */
Grants grants_make(const CycleResult *result, Pool *pool, const Setup *setup, const CollectorSlots *slots);
void grants_clear(Grants *grants);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Grants, grants_clear)

/* The job's concurrency limits on that slot, in lower case; "" for none. Free with g_free(). */
char *match_limits(Evaluator *evaluator, const Match *match);
