/* The part of the policy that decides which slot a job takes. */
#pragma once

#include "classad/ad.h"
#include "classad/user-map.h"

typedef enum {
    ENGINE_INDEXED,
    ENGINE_REFERENCE,
} Engine;

/* Any expression may be NULL. */
typedef struct {
    Engine engine;
    bool whole_slots;
    bool preemption;
    bool early_preemption;
    bool follow_rollups; /* a dynamic slot with PslotRollupInformation is matched only through its parent */
    bool jobs_are_requests; /* a schedd made them, so each asks for one slot, whatever its universe */
    bool
        submitters_are_named; /* each job's HaggleSubmitter is the name that its schedd gives its submitter */
    bool discount_suspended;
    double shutdown_threshold; /* seconds; 0 for none */
    bool use_slot_weights;
    bool force_slot_weight; /* over a slot's own SlotWeight */
    const Expr *slot_weight;
    const Expr *slot_constraint;
    const Expr *pool_size_constraint;
    const Expr *job_constraint;
    const Expr *pre_job_rank;
    const Expr *post_job_rank;
    const Expr *preemption_requirements;
    const Expr *preemption_rank;
    const Ad *match_exprs; /* what NEGOTIATOR_MATCH_EXPRS adds to each slot; NULL if nothing */
    const UserMaps *user_maps;

    /* What rules read of a job, so that jobs that differ in it are of different autoclusters. */
    GPtrArray *job_exprs;  /* of const Expr, evaluated with MY the job and TARGET a slot */
    GPtrArray *peer_names; /* of const Name: attributes that hold expressions over another job */
    /* Slot attributes that rules change with matcher_set(). */
    GPtrArray *slot_variables; /* of const Name */
} MatchPolicy;

static inline bool policy_varies(const MatchPolicy *policy, const Name *slot_attribute)
{
    for (guint i = 0; policy->slot_variables != NULL && i < policy->slot_variables->len; i++)
        if (name_equal(policy->slot_variables->pdata[i], slot_attribute))
            return true;
    return false;
}

static inline bool policy_may_preempt_by_priority(const MatchPolicy *policy)
{
    const Expr *allowed = policy->preemption_requirements;
    return allowed != NULL && (expr_kind(allowed) != EXPR_LITERAL || value_is_true(expr_literal(allowed)));
}
