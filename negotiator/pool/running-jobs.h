/* Which jobs run where. A running job names its slot in RemoteHost. Jobs are found through the pool's
 * indexes, so a question about one slot costs as much as its machine has slots and jobs. */
#pragma once

#include "negotiator/pool/pool.h"

typedef struct {
    const Slot *slot; /* its own, or the partitionable slot if the pool lacks the dynamic one */
    const Job *job;   /* NULL if the pool has the occupied slot but not the job */
} RunningJob;

bool job_is_running(Evaluator *evaluator, const Ad *job);
/* The slot that a job runs on, as in RunningJob; NULL if it does not run, or not in this pool. */
const Slot *job_slot(Pool *pool, Evaluator *evaluator, const Job *job);

/* A new array of the RunningJob of these slots, in no stated order. */
GArray *running_jobs_on(Pool *pool, Evaluator *evaluator, const GPtrArray *slots);
GArray *running_jobs_of_slot(Pool *pool, Evaluator *evaluator, const Slot *slot);
/* Those of a slot and of the dynamic slots cut from it. */
GArray *running_jobs_within(Pool *pool, Evaluator *evaluator, const Slot *slot);

/* A reference to the job's ad. Without a job, it is the slot's ad with the Owner, User, ClusterId and ProcId
 * that the slot shows. */
const Ad *running_job_ad(Evaluator *evaluator, const RunningJob *running);
/* Who is charged for it; NULL if that is no active submitter. */
const Submitter *running_job_submitter(Pool *pool, Evaluator *evaluator, const RunningJob *running);
/* How much it has of a resource, such as Memory with RequestMemory. */
double running_job_amount(Evaluator *evaluator, const RunningJob *running, const Name *resource,
                          const Name *request);
