/* Which local jobs may start. A local job is one of the scheduler or the local universe: it is not
 * negotiated, takes no slot, and runs on a host, which is an advertised slot of the server's own machine. */
#pragma once

#include "classad/eval.h"
#include "config/config.h"

typedef struct {
    const Expr *start_local, *start_scheduler; /* NULL starts none */
    double scheduler_jobs_per_owner;
} LocalPolicy;

bool local_policy_configure(LocalPolicy *policy, const Config *config, GError **error);
void local_policy_clear(LocalPolicy *policy);

bool job_is_local(const Ad *job);
bool slot_is_local_host(const Ad *slot);
/* The first of the slots that is a host and takes the job's owner and folder. If there is none it gives NULL,
 * and appends the reason to `why` unless that is NULL. */
const Ad *local_host_for(Evaluator *evaluator, const GPtrArray *slots, const Ad *job, GString *why);

/* One pass over the idle local jobs, in the order of their ids. */
typedef struct LocalPass LocalPass;

/* All arguments are borrowed. Of `jobs`, it counts the local ones that run. */
LocalPass *local_pass_new(const LocalPolicy *policy, Evaluator *evaluator, const GPtrArray *slots,
                          const GPtrArray *jobs, int64_t now);
void local_pass_free(LocalPass *pass);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(LocalPass, local_pass_free)

/* Whether it is a local job that is to start when it may. */
bool local_job_waits(const Ad *job);
/* Gives that job's host, and counts the job as running; or else is as local_host_for(). */
const Ad *local_pass_admit(LocalPass *pass, const Ad *job, GString *why);

/* Like claim_new(), for a claim that has none of the host's resources. */
AdBuilder *local_claim_new(Evaluator *evaluator, const Ad *host, const Ad *job, int64_t now);
