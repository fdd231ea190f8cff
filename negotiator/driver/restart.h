/* What becomes of a job that lost its slot before it was done, for the server and the simulator.
 *
 * Its first restart is at once. While its runs stay short, each further one waits twice as long as the last,
 * which the rule in rules/cool-down.c sees to. All that this takes is in the job's ad. */
#pragma once

#include "classad/ad.h"
#include "config/config.h"

typedef struct {
    double delay, max_delay; /* JOB_RESTART_DELAY and JOB_RESTART_MAX_DELAY */
    double max_failures;     /* MAX_JOB_FAILURES */
} RestartPolicy;

bool restart_configure(RestartPolicy *policy, const Config *config, GError **error);

#define VACATED_BY_PREEMPTION "it was preempted"
#define VACATED_BY_MACHINE_LOSS "its machine left the pool"

typedef struct {
    const char *reason; /* a clause, such as those above */
    bool is_failure;    /* nobody asked for it, and the job may be the cause */
} Interruption;

/* The job, which claim_stop_job() has just left idle, as it waits for its next run. */
const Ad *restart_job(const RestartPolicy *policy, const Ad *job, Interruption interruption, int64_t now);
/* Why a job from restart_job() is to be held, or NULL. Free with g_free(). */
char *restart_hold_reason(const RestartPolicy *policy, const Ad *job);

/* Gives the job a fresh start. */
void restart_forget(AdBuilder *job);
/* Whether restart_forget() removes it. */
bool restart_keeps_attribute(const Name *name);
