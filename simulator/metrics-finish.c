/* The metrics' series over time, and the figures that only the end gives. */
#include "negotiator/rules/reservations.h"
#include "simulator/metrics-private.h"

#include <string.h>

void metrics_close_bin(Metrics *metrics)
{
    Totals *totals = &metrics->outcome->totals;
    uint32_t bin = totals->bin_count++;
    double seconds = (double)(metrics->now - metrics->bin_start);
    metrics->bin_start = metrics->now;
    totals->offered_cores[bin] = (float)fraction_of(metrics->bin.offered_cores, seconds);
    totals->waiting_jobs[bin] = (float)fraction_of(metrics->bin.waiting_jobs, seconds);
    totals->running_jobs[bin] = (float)fraction_of(metrics->bin.running_jobs, seconds);
    memset(&metrics->bin, 0, sizeof metrics->bin);

    ledger_advance(metrics->ledger, metrics->policy, metrics->now);
    for (guint i = first_submitter_meter(metrics); i < metrics->meters->len; i++) {
        StatsMeter *meter = meter_at(metrics, i);
        JobStats *stats = meter->stats;
        meter_advance(meter, metrics->now);
        stats->cores[bin] = (float)fraction_of(stats->core_seconds - meter->binned_core_seconds, seconds);
        meter->binned_core_seconds = stats->core_seconds;
        const Account *account = meter->account = meter->account ?: ledger_find(metrics->ledger, stats->name);
        stats->real_priority = account != NULL ? account->real_priority : MIN_REAL_PRIORITY;
        stats->priority = account != NULL
                              ? account->priority
                              : MIN_REAL_PRIORITY * policy_priority_factor(metrics->policy, stats->name);
        stats->priorities[bin] = (float)CLAMP(stats->priority, G_MINFLOAT, G_MAXFLOAT);
    }
}

static void halve_means(float *series)
{
    for (size_t i = 0; i < MAX_BINS; i++)
        series[i] = i < MAX_BINS / 2 ? (series[2 * i] + series[2 * i + 1]) / 2 : 0;
}

void metrics_widen_bins(Metrics *metrics)
{
    Totals *totals = &metrics->outcome->totals;
    totals->bin_count /= 2;
    totals->bin_seconds *= 2;
    halve_means(totals->offered_cores);
    halve_means(totals->waiting_jobs);
    halve_means(totals->running_jobs);
    for (size_t i = 0; i < MAX_BINS; i++) {
        bool kept = i < MAX_BINS / 2;
        totals->starts[i] = kept ? totals->starts[2 * i] + totals->starts[2 * i + 1] : 0;
        totals->total_waits[i] = kept ? totals->total_waits[2 * i] + totals->total_waits[2 * i + 1] : 0;
        totals->longest_waits[i] =
            kept ? MAX(totals->longest_waits[2 * i], totals->longest_waits[2 * i + 1]) : 0;
    }
    for (guint i = first_submitter_meter(metrics); i < metrics->meters->len; i++) {
        JobStats *stats = meter_at(metrics, i)->stats;
        halve_means(stats->cores);
        for (size_t bin = 0; bin < MAX_BINS; bin++)
            stats->priorities[bin] = bin < MAX_BINS / 2 ? stats->priorities[2 * bin + 1] : 0;
    }
}

static int compare_waits(const void *left, const void *right)
{
    uint32_t a = ((const WaitRecord *)left)->seconds, b = ((const WaitRecord *)right)->seconds;
    return (a > b) - (a < b);
}

/* The waits come shortest first, one for each job submitted. A percentile is the wait at its nearest rank. */
static void add_wait(JobStats *stats, uint32_t seconds)
{
    Waits *waits = &stats->waits;
    uint64_t below = 100 * waits->jobs++;
    waits->total += seconds;
    waits->max = seconds;
    waits->p50 = below < 50 * stats->submitted ? seconds : waits->p50;
    waits->p90 = below < 90 * stats->submitted ? seconds : waits->p90;
    waits->p99 = below < 99 * stats->submitted ? seconds : waits->p99;
}

static void sum_up_waits(Metrics *metrics)
{
    g_array_sort(metrics->waits, compare_waits);
    for (guint i = 0; i < metrics->waits->len; i++) {
        const WaitRecord *record = &g_array_index(metrics->waits, WaitRecord, i);
        add_wait(&metrics->sizes[record->size_class], record->seconds);
        for (const StatsMeter *meter = meter_at(metrics, record->meter); meter != NULL; meter = meter->parent)
            add_wait(meter->stats, record->seconds);
    }
}

static void list_sizes(const Metrics *metrics)
{
    for (unsigned size = 0; size < SIZE_CLASSES; size++) {
        const JobStats *counted = &metrics->sizes[size];
        if (counted->submitted == 0)
            continue;
        unsigned most = 1U << size;
        g_autofree char *name =
            most > 2 ? g_strdup_printf("%u-%u", most / 2 + 1, most) : g_strdup_printf("%u", most);
        JobStats *stats = outcome_add(metrics->outcome, LIST_SIZES, name);
        stats->submitted = counted->submitted;
        stats->started = counted->started;
        stats->waits = counted->waits;
    }
}

static void sum_up_cores(const Metrics *metrics)
{
    for (guint i = first_submitter_meter(metrics); i < metrics->meters->len; i++) {
        const StatsMeter *meter = meter_at(metrics, i);
        for (size_t bin = 0; bin < MAX_BINS; bin++)
            meter->parent->stats->cores[bin] += meter->stats->cores[bin];
    }
}

/* Cores that stood idle are in the targets but in no share, so the targets are scaled down to add up to 1. */
static void work_out_shares(const Metrics *metrics, guint first, guint end, bool of_groups)
{
    double delivered = metrics->all->stats->weight_seconds, targets = 0;
    for (guint i = first; i < end; i++)
        if (!of_groups || meter_at(metrics, i)->parent == metrics->all)
            targets += meter_at(metrics, i)->stats->target_seconds;
    for (guint i = first; i < end; i++) {
        JobStats *stats = meter_at(metrics, i)->stats;
        stats->share = fraction_of(stats->weight_seconds, delivered);
        stats->target_share = fraction_of(stats->target_seconds, MAX(delivered, targets));
    }
}

static int compare_submitters(const void *left, const void *right)
{
    const JobStats *a = *(const JobStats *const *)left, *b = *(const JobStats *const *)right;
    return (a->core_seconds < b->core_seconds) - (a->core_seconds > b->core_seconds)
               ?: strcmp(a->name, b->name);
}

static int compare_reasons(const void *left, const void *right)
{
    const Amount *a = *(const Amount *const *)left, *b = *(const Amount *const *)right;
    return (a->used < b->used) - (a->used > b->used) ?: strcmp(a->name, b->name);
}

static void drop_empty(GPtrArray *amounts, guint always_kept)
{
    for (guint i = amounts->len; i-- > always_kept;) {
        const Amount *amount = amounts->pdata[i];
        if (amount->used <= 0 && amount->offered <= 0)
            g_ptr_array_remove_index(amounts, i);
    }
}

Outcome *metrics_finish(Metrics *metrics)
{
    Outcome *outcome = metrics->outcome;
    metrics_close_bin(metrics);
    for (guint i = 0; i < first_submitter_meter(metrics); i++)
        meter_advance(meter_at(metrics, i), metrics->now);
    outcome->totals.end = metrics->now;
    outcome->totals.reserved_idle_core_hours = reservation_idle_core_hours(metrics->ledger, metrics->now);
    work_out_shares(metrics, 1, first_submitter_meter(metrics), true);
    work_out_shares(metrics, first_submitter_meter(metrics), metrics->meters->len, false);
    sum_up_waits(metrics);
    sum_up_cores(metrics);
    list_sizes(metrics);
    drop_empty(outcome->lists[LIST_RESOURCES], 1);
    drop_empty(outcome->lists[LIST_REASONS], 0);
    g_ptr_array_sort(outcome->lists[LIST_SUBMITTERS], compare_submitters);
    g_ptr_array_sort(outcome->lists[LIST_REASONS], compare_reasons);
    return g_steal_pointer(&metrics->outcome);
}
