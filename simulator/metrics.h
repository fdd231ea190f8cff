/* Measures a simulation as it runs. Each figure is an exact sum over the time between events. */
#pragma once

#include "negotiator/accountant/ledger.h"
#include "negotiator/result/result.h"
#include "simulator/outcome.h"

typedef struct Metrics Metrics;
typedef struct StatsMeter StatsMeter;

/* What the metrics keep with each job. */
typedef struct {
    StatsMeter *meter; /* its submitter's */
    int64_t arrived, started;
    double requested_cpus;
    double cores, weight;     /* while it runs */
    double idle_core_seconds; /* for which it headed jobs that no slot fitted */
    uint32_t cause;           /* its place in the last list of those, if it is there */
    bool has_started;
} JobMetrics;

typedef enum {
    ENDING_COMPLETED,
    ENDING_CUT_SHORT,
    ENDING_PREEMPTED,
    ENDING_EVICTED,
} Ending;

/* `end` may be NEVER. It advances the ledger to read priorities. */
Metrics *metrics_new(Ledger *ledger, const Policy *policy, Evaluator *evaluator, int64_t start, int64_t end);
void metrics_free(Metrics *metrics);

/* The calls below happen at this time. */
void metrics_advance(Metrics *metrics, int64_t now);

/* `sign` is 1 as it joins and -1 as it leaves. */
void metrics_machine(Metrics *metrics, const Ad *advertised, int sign);

JobMetrics metrics_for_job(Metrics *metrics, const Ad *job);
const char *job_metrics_submitter(const JobMetrics *measured);
void metrics_arrival(Metrics *metrics, JobMetrics *measured);
void metrics_start(Metrics *metrics, JobMetrics *measured, const Ad *claimed, double weight);
/* Unless it is complete, the job waits again. */
void metrics_stop(Metrics *metrics, JobMetrics *measured, const Ad *claimed, Ending ending);

/* Finding reasons takes time in proportion to the queue, so behind a long one only some cycles need to. */
bool metrics_wants_reasons(const Metrics *metrics);
/* Once its matches have started. The data of each Job starts with a JobMetrics. */
void metrics_after_cycle(Metrics *metrics, const CycleResult *result);

/* At the end: the first once, and then the second for each job that waits. */
void metrics_settle_causes(Metrics *metrics);
void metrics_left_waiting(Metrics *metrics, JobMetrics *measured, bool fits_no_machine);
/* The caller's to free, and the last call but metrics_free(). */
Outcome *metrics_finish(Metrics *metrics);

/* Its counts of jobs are always current. */
const JobStats *metrics_so_far(const Metrics *metrics);
