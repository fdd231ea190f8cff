/* Turns a cycle's matches into claim ids for HTCondor's schedds, and says how much each schedd may take with
 * one. `haggle htcondor` sends them, and the simulator's model of a schedd acts on them. */
#pragma once

#include "negotiator/policy/policy.h"
#include "negotiator/result/result.h"

/* What matters here of one submitter's idle jobs in one schedd. Starts as zeroes. */
typedef struct {
    bool has_rules;   /* some job has a placement rule that depends on other jobs */
    double most_cpus; /* of any job */
} IdleJobs;

void idle_jobs_add(IdleJobs *jobs, const Ad *job);
bool job_has_affinity(const Ad *job);
/* Whether the job has a rule that depends on where other jobs run. */
bool job_has_peer_rule(const Ad *job);
/* Whether a rule counts starts, so that each needs a match of its own. */
bool config_counts_starts(const Config *config);

/* A slot as its startd advertises it. */
typedef struct {
    bool needs_id;
    uint32_t listed_ids; /* under a consumption policy, one for each job; 0 if one id is for them all */
    double free_cpus;
} SlotClaiming;

typedef struct {
    Pool *pool;
    const Policy *policy;
    bool counts_starts;
    /* The same pointer for all matches of one submitter in one schedd. */
    const IdleJobs *(*idle_jobs)(const Match *match, void *data);
    SlotClaiming (*claiming)(const Slot *slot, void *data);
    /* The cores of the match's partitionable slot that are neither free nor its submitter's. */
    double (*cpus_of_others)(const Match *match, void *data);
    void *data;
} GrantSource;

typedef struct {
    const Match *match;    /* the first that it carries out */
    uint32_t id_place;     /* among the slot's claim ids; NOWHERE if the slot is matched without one */
    uint32_t first, count; /* its matches in Grants.matches */
    double cost, charge;   /* the most weight that the schedd could take, and the weight of those matches */
    double cpus_left;      /* what those leave of the slot; -1 if no leftovers are granted */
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

Grants grants_make(const CycleResult *result, const GrantSource *source);
void grants_clear(Grants *grants);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Grants, grants_clear)

/* The job's concurrency limits on that slot, in lower case; "" for none. Free with g_free(). */
char *job_limits_on(Evaluator *evaluator, const Ad *job, const Ad *slot);
