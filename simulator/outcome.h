/* What a simulation found. It refers to nothing else, so that it can cross from one process to another. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

enum {
    /* The most steps into which a run is cut for plotting. */
    MAX_BINS = 240,
};

/* Seconds from arrival to first start. A job that has not started counts with its wait so far. */
typedef struct {
    uint64_t jobs;
    double total;
    uint32_t p50, p90, p99, max;
} Waits;

/* A submitter, a group with its subgroups, the jobs of one size, or the whole pool. */
typedef struct {
    const char *name;
    uint32_t group; /* a submitter's, as a place in the outcome's groups */
    uint64_t submitted, started, completed, running, waiting;
    uint64_t preemptions, evictions; /* the second by machines that left or drained */
    double core_seconds, lost_core_seconds;
    double weight_seconds, target_seconds;
    double share, target_share;     /* those two, as fractions of all */
    double priority, real_priority; /* a submitter's, at the end */
    Waits waits;
    /* By bin: the mean of the cores in use, which for a group leaves its subgroups out; and a submitter's
     * priority at the bin's end, or 0 before it had one. */
    float cores[MAX_BINS], priorities[MAX_BINS];
} JobStats;

/* A resource in unit-seconds, or a reason for idle cores in core-seconds. */
typedef struct {
    const char *name;
    double used, offered;
} Amount;

typedef enum {
    LIST_SUBMITTERS, /* of JobStats, most core-seconds first */
    LIST_GROUPS,     /* of JobStats, by Group.index */
    LIST_SIZES,      /* of JobStats, smallest first */
    LIST_RESOURCES,  /* of Amount, Cpus first */
    LIST_REASONS,    /* of Amount, largest first */
    LIST_COUNT,
} OutcomeList;

typedef struct {
    int64_t start, end;
    bool interrupted;
    uint64_t cycles;
    uint64_t fit_no_machine; /* waiting jobs that would fit no machine even if it were empty */
    uint64_t cut_short;      /* completed jobs that were ended by their AllowedExecuteDuration */
    double reserved_idle_core_hours;
    JobStats all;
    int64_t bin_seconds; /* the last bin may be shorter */
    uint32_t bin_count;
    /* By bin: means, then the waits of the jobs that first started in it. */
    float offered_cores[MAX_BINS], waiting_jobs[MAX_BINS], running_jobs[MAX_BINS];
    double starts[MAX_BINS], total_waits[MAX_BINS], longest_waits[MAX_BINS];
} Totals;

typedef struct {
    const char *label; /* borrowed: the configuration's name */
    Totals totals;
    GPtrArray *lists[LIST_COUNT];
} Outcome;

Outcome *outcome_new(void);
void outcome_free(Outcome *outcome);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Outcome, outcome_free)

/* Appends a row of zeroes with a copy of the name. */
void *outcome_add(Outcome *outcome, OutcomeList list, const char *name);
/* Of the list's rows by name, borrowed. */
GHashTable *outcome_index(const Outcome *outcome, OutcomeList list);

/* Between processes of one program. Receiving gives NULL if the stream ends early. */
bool outcome_send(const Outcome *outcome, FILE *stream);
Outcome *outcome_receive(FILE *stream);

static inline double hours_of(double seconds)
{
    return seconds / 3600;
}

/* 0 of nothing. */
static inline double fraction_of(double part, double whole)
{
    return whole > 0 ? part / whole : 0;
}

static inline double stats_mean_wait(const JobStats *stats)
{
    return fraction_of(stats->waits.total, (double)stats->waits.jobs);
}

static inline bool outcome_has_groups(const Outcome *outcome)
{
    return outcome->lists[LIST_GROUPS]->len > 1;
}
