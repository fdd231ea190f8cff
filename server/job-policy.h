/* What a job's own expressions, such as PeriodicHold and OnExitRemove, and the pool's, such as
 * SYSTEM_PERIODIC_HOLD, say is to happen to it. Nothing here changes the pool, or needs its lock. */
#pragma once

#include "classad/eval.h"
#include "config/config.h"

typedef enum {
    POLICY_VACATE,
    POLICY_HOLD,
    POLICY_RELEASE,
    POLICY_REMOVE,
    POLICY_PERIODIC_COUNT,
    POLICY_LEAVE = POLICY_PERIODIC_COUNT, /* the job is complete, and leaves the queue */
    POLICY_RUN_AGAIN,
    POLICY_NOTHING,
} PolicyAction;

typedef struct {
    PolicyAction action;
    char *reason;
    int code, subcode; /* of a hold */
} PolicyOutcome;
void policy_outcome_clear(PolicyOutcome *outcome);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(PolicyOutcome, policy_outcome_clear)

typedef struct JobPolicy JobPolicy;

JobPolicy *job_policy_new(const Config *config, GError **error);
void job_policy_free(JobPolicy *policy);

/* Whether a submit may queue the job, by SUBMIT_REQUIREMENT_NAMES. `warnings` maps the name of each that only
 * warns, which stays the policy's, to the words for the first job that failed it, which it owns. */
bool job_policy_admits(const JobPolicy *policy, Evaluator *evaluator, const Ad *job, GHashTable *warnings,
                       GError **error);

/* Evaluates nothing. If false, job_policy_review() would find nothing to do, now or later. */
bool job_policy_concerns(const JobPolicy *policy, const Ad *job);
/* What is due at `now`. If nothing is, *again is when to ask next, or 0 if not until the job changes.
 * `may_vacate` is false for a job that is leaving its slot already. */
PolicyOutcome job_policy_review(const JobPolicy *policy, Evaluator *evaluator, const Ad *job, bool may_vacate,
                                int64_t now, int64_t *again);
/* Whether the job, which is held, will be released within a day if it stays as it is. */
bool job_policy_will_release(const JobPolicy *policy, Evaluator *evaluator, const Ad *job, int64_t now);
/* For a job whose ad says how its command has just ended: to leave, run again, or be held or removed. */
PolicyOutcome job_policy_at_exit(const JobPolicy *policy, Evaluator *evaluator, const Ad *job, int64_t now);
/* The MiB for the next try of a job that ran out of memory, or 0 if it gets none. */
double job_policy_more_memory(Evaluator *evaluator, const Ad *job);
/* Whether a job that is complete stays in the queue. */
bool job_policy_keeps(Evaluator *evaluator, const Ad *job);
