/* The metrics while the simulation runs. A meter's sums are complete up to its `since`, and are brought up to
 * date just before what it counts changes, so an event costs the depth of its submitter's group. The idle
 * cores that a cycle leaves are shared among the causes that it found, when the next one looks again. */
#include "classad/invariant.h"
#include "negotiator/driver/claim.h"
#include "negotiator/pool/tallies.h"
#include "simulator/metrics-private.h"
#include "simulator/workload.h"

#include <math.h>

static StatsMeter *add_meter(Metrics *metrics, JobStats *stats, StatsMeter *parent)
{
    StatsMeter *meter = g_new(StatsMeter, 1);
    *meter = (StatsMeter){stats, parent, metrics->meters->len, .since = metrics->now};
    g_ptr_array_add(metrics->meters, meter);
    return meter;
}

static StatsMeter *group_meter(const Metrics *metrics, const Group *group)
{
    return meter_at(metrics, 1 + group->index);
}

/* An account that a user typed may leave out the domain. Charging would open a new one in its place. */
static void adopt_account(const Metrics *metrics, const char *name)
{
    g_autofree char *bare = g_strndup(name, strcspn(name, "@"));
    const Account *given = ledger_find(metrics->ledger, bare);
    if (given == NULL || given->is_group || ledger_find(metrics->ledger, name) != NULL)
        return;
    Account account = *given;
    account.name = name;
    g_autoptr(ConstAd) ad = account_to_ad(&account);
    ledger_put_ad(metrics->ledger, metrics->policy, ad, NULL);
}

static StatsMeter *submitter_meter(Metrics *metrics, const char *name)
{
    StatsMeter *meter = g_hash_table_lookup(metrics->by_submitter, name);
    if (meter != NULL)
        return meter;
    adopt_account(metrics, name);
    const Group *group = group_of_submitter(metrics->policy->groups, name);
    JobStats *stats = outcome_add(metrics->outcome, LIST_SUBMITTERS, name);
    stats->group = group->index;
    meter = add_meter(metrics, stats, group_meter(metrics, group));
    g_hash_table_insert(metrics->by_submitter, (void *)stats->name, meter);
    return meter;
}

static Amount *reason_named(Metrics *metrics, const char *name)
{
    Amount *reason = g_hash_table_lookup(metrics->reasons, name);
    if (reason == NULL) {
        reason = outcome_add(metrics->outcome, LIST_REASONS, name);
        g_hash_table_insert(metrics->reasons, (void *)reason->name, reason);
    }
    return reason;
}

static Gauge *gauge_at(const Metrics *metrics, guint index)
{
    return &g_array_index(metrics->gauges, Gauge, index);
}

static void add_gauges(Metrics *metrics, const char *list)
{
    g_auto(GStrv) names = macro_split_list(list);
    for (char **text = names; *text != NULL; text++) {
        bool known = g_ascii_strcasecmp(*text, "Swap") == 0;
        for (guint i = 0; i < metrics->gauges->len; i++)
            known |= g_ascii_strcasecmp(*text, gauge_at(metrics, i)->name->text) == 0;
        if (known)
            continue;
        Gauge gauge = {name_permanent(*text), .amount = outcome_add(metrics->outcome, LIST_RESOURCES, *text)};
        g_array_append_val(metrics->gauges, gauge);
    }
}

Metrics *metrics_new(Ledger *ledger, const Policy *policy, Evaluator *evaluator, int64_t start, int64_t end)
{
    Metrics *metrics = g_new0(Metrics, 1);
    metrics->outcome = outcome_new();
    metrics->ledger = ledger;
    metrics->policy = policy;
    metrics->evaluator = evaluator;
    metrics->now = metrics->bin_start = metrics->outcome->totals.start = start;
    metrics->outcome->totals.bin_seconds = end != NEVER ? (end - start + MAX_BINS - 1) / MAX_BINS : 1;
    metrics->meters = g_ptr_array_new_with_free_func(g_free);
    metrics->by_submitter = g_hash_table_new(g_str_hash, g_str_equal);
    metrics->known = g_array_new(FALSE, TRUE, sizeof(KnownMeter));
    metrics->gauges = g_array_new(FALSE, FALSE, sizeof(Gauge));
    metrics->waits = g_array_new(FALSE, FALSE, sizeof(WaitRecord));
    metrics->reasons = g_hash_table_new(g_str_hash, g_str_equal);
    metrics->causes = g_array_new(FALSE, FALSE, sizeof(IdleCause));
    metrics->cycle_delay = reason_named(metrics, "cycle-delay");
    metrics->no_slot = reason_named(metrics, obstacle_name(&(Obstacle){.reason = WAIT_NO_SLOT}));
    add_gauges(metrics, "Cpus Memory Disk GPUs");

    metrics->all = add_meter(metrics, &metrics->outcome->totals.all, NULL);
    for (uint32_t i = 0; i < policy->groups->count; i++) {
        const Group *group = &policy->groups->groups[i];
        add_meter(metrics, outcome_add(metrics->outcome, LIST_GROUPS, group->name),
                  group->depth > 1 ? group_meter(metrics, group->parent) : metrics->all);
    }
    const GPtrArray *accounts = ledger_accounts(ledger);
    for (guint i = 0; i < accounts->len; i++) {
        const Account *account = accounts->pdata[i];
        if (!account->is_group && strchr(account->name, '@') != NULL)
            submitter_meter(metrics, account->name);
    }
    return metrics;
}

void metrics_free(Metrics *metrics)
{
    outcome_free(metrics->outcome);
    g_ptr_array_unref(metrics->meters);
    g_hash_table_unref(metrics->by_submitter);
    g_array_unref(metrics->known);
    g_array_unref(metrics->gauges);
    g_array_unref(metrics->waits);
    g_hash_table_unref(metrics->reasons);
    g_array_unref(metrics->causes);
    g_free(metrics);
}

const JobStats *metrics_so_far(const Metrics *metrics)
{
    return metrics->all->stats;
}

void meter_advance(StatsMeter *meter, int64_t now)
{
    double seconds = (double)(now - meter->since);
    meter->since = now;
    meter->stats->core_seconds += meter->cores * seconds;
    meter->stats->weight_seconds += meter->weight * seconds;
    meter->stats->target_seconds += MIN(meter->entitled, meter->weight + meter->waiting_cpus) * seconds;
}

static double idle_cores_wanted(const Metrics *metrics)
{
    const Gauge *cpus = gauge_at(metrics, 0);
    double idle = MIN(cpus->capacity - cpus->in_use, metrics->all->waiting_cpus);
    return idle > TOLERANCE ? idle : 0;
}

static void pass_time(Metrics *metrics, int64_t now)
{
    double seconds = (double)(now - metrics->now);
    metrics->now = now;
    for (guint i = 0; i < metrics->gauges->len; i++) {
        const Gauge *gauge = gauge_at(metrics, i);
        gauge->amount->used += gauge->in_use * seconds;
        gauge->amount->offered += gauge->capacity * seconds;
    }
    /* What came free or arrived since the last cycle waits only for the next. */
    double idle = idle_cores_wanted(metrics), explained = MIN(idle, metrics->explained_cores);
    metrics->explained_core_seconds += explained * seconds;
    metrics->cycle_delay->used += (idle - explained) * seconds;
    metrics->bin.offered_cores += gauge_at(metrics, 0)->capacity * seconds;
    metrics->bin.waiting_jobs += (double)metrics->all->stats->waiting * seconds;
    metrics->bin.running_jobs += (double)metrics->all->stats->running * seconds;
}

void metrics_advance(Metrics *metrics, int64_t now)
{
    const Totals *totals = &metrics->outcome->totals;
    while (metrics->bin_start + totals->bin_seconds < now) {
        pass_time(metrics, metrics->bin_start + totals->bin_seconds);
        metrics_close_bin(metrics);
        if (totals->bin_count == MAX_BINS)
            metrics_widen_bins(metrics);
    }
    pass_time(metrics, now);
}

void metrics_machine(Metrics *metrics, const Ad *advertised, int sign)
{
    add_gauges(metrics, ad_string(metrics->evaluator, advertised, NAME("MachineResources"), ""));
    for (guint i = 0; i < metrics->gauges->len; i++)
        gauge_at(metrics, i)->capacity +=
            sign * usage_amount(metrics->evaluator, advertised, gauge_at(metrics, i)->name);
}

JobMetrics metrics_for_job(Metrics *metrics, const Ad *job)
{
    g_autofree char *name = job_submitter_name(metrics->evaluator, job);
    double cpus = usage_amount(metrics->evaluator, job, NAME("RequestCpus"));
    return (JobMetrics){.meter = submitter_meter(metrics, name), .requested_cpus = cpus > 0 ? cpus : 1};
}

const char *job_metrics_submitter(const JobMetrics *measured)
{
    return measured->meter->stats->name;
}

static uint8_t size_class(const JobMetrics *measured)
{
    guint cpus = (guint)ceil(fmin(measured->requested_cpus, INT32_MAX));
    return cpus > 1 ? g_bit_storage(cpus - 1) : 0;
}

/* What an event does to a job's submitter, its groups and the pool. */
typedef struct {
    int submitted, started, completed, running, waiting, preemptions, evictions;
    double lost_core_seconds;
} StatsChange;

static void apply(const Metrics *metrics, const JobMetrics *measured, StatsChange change)
{
    for (StatsMeter *meter = measured->meter; meter != NULL; meter = meter->parent) {
        meter_advance(meter, metrics->now);
        JobStats *stats = meter->stats;
        stats->submitted += change.submitted;
        stats->started += change.started;
        stats->completed += change.completed;
        stats->running += change.running;
        stats->waiting += change.waiting;
        stats->preemptions += change.preemptions;
        stats->evictions += change.evictions;
        stats->lost_core_seconds += change.lost_core_seconds;
        /* Fractions would otherwise leave a residue behind the last job. */
        meter->cores = stats->running > 0 ? meter->cores + change.running * measured->cores : 0;
        meter->weight = stats->running > 0 ? meter->weight + change.running * measured->weight : 0;
        meter->waiting_cpus =
            stats->waiting > 0 ? meter->waiting_cpus + change.waiting * measured->requested_cpus : 0;
    }
}

void metrics_arrival(Metrics *metrics, JobMetrics *measured)
{
    measured->arrived = metrics->now;
    metrics->sizes[size_class(measured)].submitted++;
    apply(metrics, measured, (StatsChange){.submitted = 1, .waiting = 1});
}

static double record_wait(Metrics *metrics, const JobMetrics *measured)
{
    WaitRecord record = {(uint32_t)MIN(metrics->now - measured->arrived, MAX_SECONDS), measured->meter->index,
                         size_class(measured)};
    g_array_append_val(metrics->waits, record);
    return record.seconds;
}

static void use_resources(Metrics *metrics, const Ad *claimed, int sign)
{
    for (guint i = 0; i < metrics->gauges->len; i++)
        gauge_at(metrics, i)->in_use +=
            sign * usage_amount(metrics->evaluator, claimed, gauge_at(metrics, i)->name);
}

void metrics_start(Metrics *metrics, JobMetrics *measured, const Ad *claimed, double weight)
{
    measured->started = metrics->now;
    measured->cores = usage_amount(metrics->evaluator, claimed, NAME("Cpus"));
    measured->weight = weight;
    metrics->no_slot->used += measured->idle_core_seconds;
    measured->idle_core_seconds = 0;
    IdleCause *cause = measured->cause < metrics->causes->len
                           ? &g_array_index(metrics->causes, IdleCause, measured->cause)
                           : NULL;
    if (cause != NULL && cause->core_seconds == &measured->idle_core_seconds)
        cause->core_seconds = &metrics->no_slot->used;
    use_resources(metrics, claimed, 1);
    apply(metrics, measured, (StatsChange){.started = !measured->has_started, .running = 1, .waiting = -1});
    if (measured->has_started)
        return;
    measured->has_started = true;
    metrics->sizes[size_class(measured)].started++;
    Totals *totals = &metrics->outcome->totals;
    double wait = record_wait(metrics, measured);
    totals->starts[totals->bin_count]++;
    totals->total_waits[totals->bin_count] += wait;
    totals->longest_waits[totals->bin_count] = MAX(totals->longest_waits[totals->bin_count], wait);
}

void metrics_stop(Metrics *metrics, JobMetrics *measured, const Ad *claimed, Ending ending)
{
    bool completed = ending <= ENDING_CUT_SHORT;
    use_resources(metrics, claimed, -1);
    metrics->outcome->totals.cut_short += ending == ENDING_CUT_SHORT;
    apply(metrics, measured,
          (StatsChange){.completed = completed,
                        .running = -1,
                        .waiting = !completed,
                        .preemptions = ending == ENDING_PREEMPTED,
                        .evictions = ending == ENDING_EVICTED,
                        .lost_core_seconds =
                            completed ? 0 : measured->cores * (double)(metrics->now - measured->started)});
}

bool metrics_wants_reasons(const Metrics *metrics)
{
    return metrics->cycles_unexplained == 0;
}

void metrics_settle_causes(Metrics *metrics)
{
    for (guint i = 0; i < metrics->causes->len; i++) {
        const IdleCause *cause = &g_array_index(metrics->causes, IdleCause, i);
        *cause->core_seconds += metrics->explained_core_seconds * cause->cpus / metrics->caused_cpus;
    }
    g_array_set_size(metrics->causes, 0);
    metrics->caused_cpus = metrics->explained_cores = metrics->explained_core_seconds = 0;
}

/* Whether no slot fits because none ever could is only known at the end, so the job keeps that time. */
static void attribute_to_waits(Metrics *metrics, const CycleResult *result)
{
    g_array_set_size(metrics->causes, result->wait_count);
    for (uint32_t i = 0; i < result->wait_count; i++) {
        const Wait *wait = &result->waits[i];
        JobMetrics *first = wait->jobs[0]->data;
        IdleCause *cause = &g_array_index(metrics->causes, IdleCause, i);
        cause->core_seconds = wait->obstacle.reason == WAIT_NO_SLOT
                                  ? &first->idle_core_seconds
                                  : &reason_named(metrics, obstacle_name(&wait->obstacle))->used;
        first->cause = i;
        cause->cpus = first->requested_cpus * wait->count;
        metrics->caused_cpus += cause->cpus;
    }
}

static void entitle(const Metrics *metrics, StatsMeter *meter, double weight)
{
    meter_advance(meter, metrics->now);
    meter->entitled = weight;
}

static StatsMeter *meter_of(Metrics *metrics, const Submitter *submitter)
{
    KnownMeter *known = &g_array_index(metrics->known, KnownMeter, submitter->index);
    if (known->stamp != submitter_stamp(submitter))
        *known = (KnownMeter){submitter_stamp(submitter), submitter_meter(metrics, submitter->name)};
    INVARIANT(known->meter == submitter_meter(metrics, submitter->name));
    return known->meter;
}

void metrics_after_cycle(Metrics *metrics, const CycleResult *result)
{
    metrics->outcome->totals.cycles++;
    g_array_set_size(metrics->known, result->submitter_count);
    for (uint32_t i = 0; i < result->submitter_count; i++)
        entitle(metrics, meter_of(metrics, result->submitters[i].submitter), result->submitters[i].entitled);
    for (uint32_t i = 0; i < result->group_count; i++) {
        const GroupRecord *record = &result->groups[i];
        entitle(metrics, group_meter(metrics, record->group), i > 0 ? record->subtree_quota : record->quota);
    }
    if (metrics_wants_reasons(metrics)) {
        metrics_settle_causes(metrics);
        metrics->cycles_unexplained = result->wait_count / WAITS_PER_CYCLE;
        if (idle_cores_wanted(metrics) > 0 || metrics->cycles_unexplained > 0)
            attribute_to_waits(metrics, result);
    } else {
        /* A queue that has shrunk is looked at again sooner. */
        metrics->cycles_unexplained =
            MIN(metrics->cycles_unexplained - 1, metrics->all->stats->waiting / WAITS_PER_CYCLE);
    }
    metrics->explained_cores = MIN(idle_cores_wanted(metrics), metrics->caused_cpus);
}

void metrics_left_waiting(Metrics *metrics, JobMetrics *measured, bool fits_no_machine)
{
    Obstacle obstacle = {.reason = fits_no_machine ? WAIT_NO_MACHINE : WAIT_NO_SLOT};
    reason_named(metrics, obstacle_name(&obstacle))->used += measured->idle_core_seconds;
    metrics->outcome->totals.fit_no_machine += fits_no_machine;
    if (!measured->has_started)
        record_wait(metrics, measured);
}
