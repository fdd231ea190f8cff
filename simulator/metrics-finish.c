/* The tally's series over time, and the figures that only the end gives. */
#include "negotiator/rules/reservations.h"
#include "simulator/metrics-private.h"

#include <string.h>

void tally_close_bin(Tally *tally)
{
    Totals *totals = &tally->outcome->totals;
    uint32_t bin = totals->bin_count++;
    double seconds = (double)(tally->now - tally->bin_start);
    tally->bin_start = tally->now;
    totals->offered_cores[bin] = (float)fraction_of(tally->bin.offered_cores, seconds);
    totals->waiting_jobs[bin] = (float)fraction_of(tally->bin.waiting_jobs, seconds);
    totals->running_jobs[bin] = (float)fraction_of(tally->bin.running_jobs, seconds);
    memset(&tally->bin, 0, sizeof tally->bin);

    ledger_advance(tally->ledger, tally->policy, tally->now);
    for (guint i = first_submitter_meter(tally); i < tally->meters->len; i++) {
        Meter *meter = meter_at(tally, i);
        Party *party = meter->party;
        meter_advance(meter, tally->now);
        party->cores[bin] = (float)fraction_of(party->core_seconds - meter->binned_core_seconds, seconds);
        meter->binned_core_seconds = party->core_seconds;
        const Account *account = ledger_find(tally->ledger, party->name);
        party->real_priority = account != NULL ? account->real_priority : MIN_REAL_PRIORITY;
        party->priority = account != NULL
                              ? account->priority
                              : MIN_REAL_PRIORITY * policy_priority_factor(tally->policy, party->name);
        party->priorities[bin] = (float)CLAMP(party->priority, G_MINFLOAT, G_MAXFLOAT);
    }
}

static void halve_means(float *series)
{
    for (size_t i = 0; i < MAX_BINS; i++)
        series[i] = i < MAX_BINS / 2 ? (series[2 * i] + series[2 * i + 1]) / 2 : 0;
}

void tally_widen_bins(Tally *tally)
{
    Totals *totals = &tally->outcome->totals;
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
    for (guint i = first_submitter_meter(tally); i < tally->meters->len; i++) {
        Party *party = meter_at(tally, i)->party;
        halve_means(party->cores);
        for (size_t bin = 0; bin < MAX_BINS; bin++)
            party->priorities[bin] = bin < MAX_BINS / 2 ? party->priorities[2 * bin + 1] : 0;
    }
}

static int compare_waits(const void *left, const void *right)
{
    uint32_t a = ((const WaitRecord *)left)->seconds, b = ((const WaitRecord *)right)->seconds;
    return (a > b) - (a < b);
}

/* The waits come shortest first, one for each job submitted. A percentile is the wait at its nearest rank. */
static void add_wait(Party *party, uint32_t seconds)
{
    Waits *waits = &party->waits;
    uint64_t below = 100 * waits->jobs++;
    waits->total += seconds;
    waits->max = seconds;
    waits->p50 = below < 50 * party->submitted ? seconds : waits->p50;
    waits->p90 = below < 90 * party->submitted ? seconds : waits->p90;
    waits->p99 = below < 99 * party->submitted ? seconds : waits->p99;
}

static void sum_up_waits(Tally *tally)
{
    g_array_sort(tally->waits, compare_waits);
    for (guint i = 0; i < tally->waits->len; i++) {
        const WaitRecord *record = &g_array_index(tally->waits, WaitRecord, i);
        add_wait(&tally->sizes[record->size_class], record->seconds);
        for (const Meter *meter = meter_at(tally, record->meter); meter != NULL; meter = meter->parent)
            add_wait(meter->party, record->seconds);
    }
}

static void list_sizes(const Tally *tally)
{
    for (unsigned size = 0; size < SIZE_CLASSES; size++) {
        const Party *counted = &tally->sizes[size];
        if (counted->submitted == 0)
            continue;
        unsigned most = 1U << size;
        g_autofree char *name =
            most > 2 ? g_strdup_printf("%u-%u", most / 2 + 1, most) : g_strdup_printf("%u", most);
        Party *party = outcome_add(tally->outcome, LIST_SIZES, name);
        party->submitted = counted->submitted;
        party->started = counted->started;
        party->waits = counted->waits;
    }
}

static void sum_up_cores(const Tally *tally)
{
    for (guint i = first_submitter_meter(tally); i < tally->meters->len; i++) {
        const Meter *meter = meter_at(tally, i);
        for (size_t bin = 0; bin < MAX_BINS; bin++)
            meter->parent->party->cores[bin] += meter->party->cores[bin];
    }
}

/* Cores that stood idle are in the targets but in no share, so the targets are scaled down to add up to 1. */
static void work_out_shares(const Tally *tally, guint first, guint end, bool of_groups)
{
    double delivered = tally->all->party->weight_seconds, targets = 0;
    for (guint i = first; i < end; i++)
        if (!of_groups || meter_at(tally, i)->parent == tally->all)
            targets += meter_at(tally, i)->party->target_seconds;
    for (guint i = first; i < end; i++) {
        Party *party = meter_at(tally, i)->party;
        party->share = fraction_of(party->weight_seconds, delivered);
        party->target_share = fraction_of(party->target_seconds, MAX(delivered, targets));
    }
}

static int compare_submitters(const void *left, const void *right)
{
    const Party *a = *(const Party *const *)left, *b = *(const Party *const *)right;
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

Outcome *tally_finish(Tally *tally)
{
    Outcome *outcome = tally->outcome;
    tally_close_bin(tally);
    for (guint i = 0; i < first_submitter_meter(tally); i++)
        meter_advance(meter_at(tally, i), tally->now);
    outcome->totals.end = tally->now;
    outcome->totals.reserved_idle_core_hours = reservation_idle_core_hours(tally->ledger, tally->now);
    work_out_shares(tally, 1, first_submitter_meter(tally), true);
    work_out_shares(tally, first_submitter_meter(tally), tally->meters->len, false);
    sum_up_waits(tally);
    sum_up_cores(tally);
    list_sizes(tally);
    drop_empty(outcome->lists[LIST_RESOURCES], 1);
    drop_empty(outcome->lists[LIST_REASONS], 0);
    g_ptr_array_sort(outcome->lists[LIST_SUBMITTERS], compare_submitters);
    g_ptr_array_sort(outcome->lists[LIST_REASONS], compare_reasons);
    return g_steal_pointer(&tally->outcome);
}
