#pragma once

#include "simulator/metrics.h"

enum {
    /* 1, 2, 3-4, 5-8 and so on. */
    SIZE_CLASSES = 32,
    /* Reasons are found for about this many runs of waiting jobs in each cycle, on average. */
    WAITS_PER_CYCLE = 500,
};

/* Sums up a JobStats over time. A change to one goes on to its parent: from a submitter through its groups to
 * the pool. */
struct StatsMeter {
    JobStats *stats;
    StatsMeter *parent;
    uint32_t index; /* in the metrics' meters */
    int64_t since;
    double cores, weight, waiting_cpus, entitled;
    double binned_core_seconds;
    const Account *account; /* a submitter's, once it has been found; a simulation deletes none */
};

/* Spares a look-up by name for each submitter in each cycle. A simulation has one pool. */
typedef struct {
    uint64_t stamp;
    StatsMeter *meter;
} KnownMeter;

typedef struct {
    const Name *name;
    Amount *amount;
    double in_use, capacity;
} Gauge;

/* Idle cores that the last cycle put down to one cause. */
typedef struct {
    double *core_seconds;
    double cpus;
} IdleCause;

typedef struct {
    uint32_t seconds, meter;
    uint8_t size_class;
} WaitRecord;

struct Metrics {
    Outcome *outcome;
    Ledger *ledger;
    const Policy *policy;
    Evaluator *evaluator;
    int64_t now;

    StatsMeter *all;
    GPtrArray *meters; /* the pool's, the groups' by index, then the submitters' */
    GHashTable *by_submitter;
    GArray *known;  /* of KnownMeter, by Submitter.index */
    GArray *gauges; /* Cpus first */
    GArray *waits;  /* of WaitRecord */
    JobStats sizes[SIZE_CLASSES];

    GHashTable *reasons; /* of Amount, by name */
    Amount *cycle_delay, *no_slot;
    GArray *causes;
    uint32_t cycles_unexplained; /* that are yet to go by these causes */
    double caused_cpus, explained_cores, explained_core_seconds;

    int64_t bin_start;
    struct {
        double offered_cores, waiting_jobs, running_jobs;
    } bin; /* summed over its seconds */
};

static inline guint first_submitter_meter(const Metrics *metrics)
{
    return 1 + metrics->policy->groups->count;
}

static inline StatsMeter *meter_at(const Metrics *metrics, guint index)
{
    return metrics->meters->pdata[index];
}

void meter_advance(StatsMeter *meter, int64_t now);
/* Records the bin that ends now, and starts the next. */
void metrics_close_bin(Metrics *metrics);
/* Makes room for another bin. */
void metrics_widen_bins(Metrics *metrics);
