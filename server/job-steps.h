/* Holding, releasing and removing one job, whether a user or a policy asks. Each needs the lock, and `claim`
 * is NULL if the job has none. */
#pragma once

#include "server/claims.h"
#include "server/service.h"

void job_remove(Service *service, const Ad *job, Claim *claim, const char *reason);
void job_put_on_hold(Service *service, const Ad *job, Claim *claim, const char *reason, int code,
                     int subcode);
void job_release(Service *service, const Ad *job, const char *reason);

/* Does what job_policy_review() found due. */
void job_follow_policy(Service *service, const Ad *job, const PolicyOutcome *outcome);
