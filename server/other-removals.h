/* OtherJobRemoveRequirements: removing a job also removes those of its owner's jobs that meet this
 * constraint, as a DAG's nodes go with their DAGMan.
 *
 * Such a job stays in the queue, as removed, until the others have been removed. So a crash loses nothing.
 * They are looked for only once its processes are gone, and can submit no more. */
#pragma once

#include "server/session.h"

bool job_removes_others(const Ad *job);
/* Fails if the job has the attribute in a form that would remove nothing. */
bool other_removals_check(const Ad *job, GError **error);
/* `removers` is a set of the store's ads. */
void other_removals_index(GHashTable *removers, const StoreChange *change);
/* Is called, and answers, as local_jobs_start(). */
double other_removals_carry_out(Service *service);
