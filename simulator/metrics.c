/* The tally while the simulation runs. */
#include "simulator/metrics-private.h"
#include "simulator/workload.h"

#include <math.h>

static Meter *add_meter(Tally *tally, Party *party, Meter *parent)
{
    Meter *meter = g_new(Meter, 1);
    *meter = (Meter){party, parent, tally->meters->len, .since = tally->now};
    g_ptr_array_add(tally->meters, meter);
    return meter;
}

static Meter *group_meter(const Tally *tally, const Group *group)
{
    return meter_at(tally, 1 + group->index);
}

/* An account that a user typed may leave out the domain. Charging would open a new one in its place. */
static void adopt_account(const Tally *tally, const char *name)
{
    g_autofree char *bare = g_strndup(name, strcspn(name, "@"));
    const Account *given = ledger_find(tally->ledger, bare);
    if (given == NULL || given->is_group || ledger_find(tally->ledger, name) != NULL)
        return;
    Account account = *given;
    account.name = name;
    g_autoptr(ConstAd) ad = account_to_ad(&account);
    ledger_put_ad(tally->ledger, tally->policy, ad, NULL);
}

static Meter *submitter_meter(Tally *tally, const char *name)
{
    Meter *meter = g_hash_table_lookup(tally->by_submitter, name);
    if (meter != NULL)
        return meter;
    adopt_account(tally, name);
    const Group *group = group_of_submitter(tally->policy->groups, name);
    Party *party = outcome_add(tally->outcome, LIST_SUBMITTERS, name);
    party->group = group->index;
    meter = add_meter(tally, party, group_meter(tally, group));
    g_hash_table_insert(tally->by_submitter, (void *)party->name, meter);
    return meter;
}

static Amount *reason_named(Tally *tally, const char *name)
{
    Amount *reason = g_hash_table_lookup(tally->reasons, name);
    if (reason == NULL) {
        reason = outcome_add(tally->outcome, LIST_REASONS, name);
        g_hash_table_insert(tally->reasons, (void *)reason->name, reason);
    }
    return reason;
}

static Gauge *gauge_at(const Tally *tally, guint index)
{
    return &g_array_index(tally->gauges, Gauge, index);
}

static void add_gauges(Tally *tally, const char *list)
{
    g_auto(GStrv) names = macro_split_list(list);
    for (char **text = names; *text != NULL; text++) {
        bool known = g_ascii_strcasecmp(*text, "Swap") == 0;
        for (guint i = 0; i < tally->gauges->len; i++)
            known |= g_ascii_strcasecmp(*text, gauge_at(tally, i)->name->text) == 0;
        if (known)
            continue;
        Gauge gauge = {name_permanent(*text), .amount = outcome_add(tally->outcome, LIST_RESOURCES, *text)};
        g_array_append_val(tally->gauges, gauge);
    }
}

Tally *tally_new(Ledger *ledger, const Policy *policy, Evaluator *evaluator, int64_t start, int64_t end)
{
    Tally *tally = g_new0(Tally, 1);
    tally->outcome = outcome_new();
    tally->ledger = ledger;
    tally->policy = policy;
    tally->evaluator = evaluator;
    tally->now = tally->bin_start = tally->outcome->totals.start = start;
    tally->outcome->totals.bin_seconds = end != NEVER ? (end - start + MAX_BINS - 1) / MAX_BINS : 1;
    tally->meters = g_ptr_array_new_with_free_func(g_free);
    tally->by_submitter = g_hash_table_new(g_str_hash, g_str_equal);
    tally->gauges = g_array_new(FALSE, FALSE, sizeof(Gauge));
    tally->waits = g_array_new(FALSE, FALSE, sizeof(WaitRecord));
    tally->reasons = g_hash_table_new(g_str_hash, g_str_equal);
    tally->blames = g_array_new(FALSE, FALSE, sizeof(Blame));
    tally->cycle_delay = reason_named(tally, "cycle-delay");
    tally->no_slot = reason_named(tally, obstacle_name(&(Obstacle){.reason = WAIT_NO_SLOT}));
    add_gauges(tally, "Cpus Memory Disk GPUs");

    tally->all = add_meter(tally, &tally->outcome->totals.all, NULL);
    for (uint32_t i = 0; i < policy->groups->count; i++) {
        const Group *group = &policy->groups->groups[i];
        add_meter(tally, outcome_add(tally->outcome, LIST_GROUPS, group->name),
                  group->depth > 1 ? group_meter(tally, group->parent) : tally->all);
    }
    const GPtrArray *accounts = ledger_accounts(ledger);
    for (guint i = 0; i < accounts->len; i++) {
        const Account *account = accounts->pdata[i];
        if (!account->is_group && strchr(account->name, '@') != NULL)
            submitter_meter(tally, account->name);
    }
    return tally;
}

void tally_free(Tally *tally)
{
    outcome_free(tally->outcome);
    g_ptr_array_unref(tally->meters);
    g_hash_table_unref(tally->by_submitter);
    g_array_unref(tally->gauges);
    g_array_unref(tally->waits);
    g_hash_table_unref(tally->reasons);
    g_array_unref(tally->blames);
    g_free(tally);
}

const Party *tally_so_far(const Tally *tally)
{
    return tally->all->party;
}

void meter_advance(Meter *meter, int64_t now)
{
    double seconds = (double)(now - meter->since);
    meter->since = now;
    meter->party->core_seconds += meter->cores * seconds;
    meter->party->weight_seconds += meter->weight * seconds;
    meter->party->target_seconds += MIN(meter->entitled, meter->weight + meter->waiting_cpus) * seconds;
}

static double idle_cores_wanted(const Tally *tally)
{
    const Gauge *cpus = gauge_at(tally, 0);
    double idle = MIN(cpus->on_offer - cpus->in_use, tally->all->waiting_cpus);
    return idle > TOLERANCE ? idle : 0;
}

static void pass_time(Tally *tally, int64_t now)
{
    double seconds = (double)(now - tally->now);
    tally->now = now;
    for (guint i = 0; i < tally->gauges->len; i++) {
        const Gauge *gauge = gauge_at(tally, i);
        gauge->amount->used += gauge->in_use * seconds;
        gauge->amount->offered += gauge->on_offer * seconds;
    }
    /* What came free or arrived since the last cycle waits only for the next. */
    double idle = idle_cores_wanted(tally), explained = MIN(idle, tally->explained_cores);
    tally->explained_core_seconds += explained * seconds;
    tally->cycle_delay->used += (idle - explained) * seconds;
    tally->bin.offered_cores += gauge_at(tally, 0)->on_offer * seconds;
    tally->bin.waiting_jobs += (double)tally->all->party->waiting * seconds;
    tally->bin.running_jobs += (double)tally->all->party->running * seconds;
}

void tally_advance(Tally *tally, int64_t now)
{
    const Totals *totals = &tally->outcome->totals;
    while (tally->bin_start + totals->bin_seconds < now) {
        pass_time(tally, tally->bin_start + totals->bin_seconds);
        tally_close_bin(tally);
        if (totals->bin_count == MAX_BINS)
            tally_widen_bins(tally);
    }
    pass_time(tally, now);
}

static double amount_in(const Tally *tally, const Ad *ad, const Name *name)
{
    double amount = ad_number(tally->evaluator, ad, name, 0);
    return isfinite(amount) && amount > 0 ? amount : 0;
}

void tally_machine(Tally *tally, const Ad *offered, int sign)
{
    add_gauges(tally, ad_string(tally->evaluator, offered, NAME("MachineResources"), ""));
    for (guint i = 0; i < tally->gauges->len; i++)
        gauge_at(tally, i)->on_offer += sign * amount_in(tally, offered, gauge_at(tally, i)->name);
}

Stub tally_stub(Tally *tally, const Ad *job)
{
    g_autofree char *name = job_submitter_name(tally->evaluator, job);
    double cpus = amount_in(tally, job, NAME("RequestCpus"));
    return (Stub){.meter = submitter_meter(tally, name), .requested_cpus = cpus > 0 ? cpus : 1};
}

const char *stub_submitter(const Stub *stub)
{
    return stub->meter->party->name;
}

static uint8_t size_class(const Stub *stub)
{
    guint cpus = (guint)ceil(fmin(stub->requested_cpus, INT32_MAX));
    return cpus > 1 ? g_bit_storage(cpus - 1) : 0;
}

/* What an event does to a job's submitter, its groups and the pool. */
typedef struct {
    int submitted, started, completed, running, waiting, preemptions, evictions;
    double lost_core_seconds;
} Change;

static void apply(const Tally *tally, const Stub *stub, Change change)
{
    for (Meter *meter = stub->meter; meter != NULL; meter = meter->parent) {
        meter_advance(meter, tally->now);
        Party *party = meter->party;
        party->submitted += change.submitted;
        party->started += change.started;
        party->completed += change.completed;
        party->running += change.running;
        party->waiting += change.waiting;
        party->preemptions += change.preemptions;
        party->evictions += change.evictions;
        party->lost_core_seconds += change.lost_core_seconds;
        /* Fractions would otherwise leave a residue behind the last job. */
        meter->cores = party->running > 0 ? meter->cores + change.running * stub->cores : 0;
        meter->weight = party->running > 0 ? meter->weight + change.running * stub->weight : 0;
        meter->waiting_cpus =
            party->waiting > 0 ? meter->waiting_cpus + change.waiting * stub->requested_cpus : 0;
    }
}

void tally_arrival(Tally *tally, Stub *stub)
{
    stub->arrived = tally->now;
    tally->sizes[size_class(stub)].submitted++;
    apply(tally, stub, (Change){.submitted = 1, .waiting = 1});
}

static double record_wait(Tally *tally, const Stub *stub)
{
    WaitRecord record = {(uint32_t)MIN(tally->now - stub->arrived, MAX_SECONDS), stub->meter->index,
                         size_class(stub)};
    g_array_append_val(tally->waits, record);
    return record.seconds;
}

static void use_resources(Tally *tally, const Ad *claimed, int sign)
{
    for (guint i = 0; i < tally->gauges->len; i++)
        gauge_at(tally, i)->in_use += sign * amount_in(tally, claimed, gauge_at(tally, i)->name);
}

void tally_start(Tally *tally, Stub *stub, const Ad *claimed, double weight)
{
    stub->started = tally->now;
    stub->cores = amount_in(tally, claimed, NAME("Cpus"));
    stub->weight = weight;
    tally->no_slot->used += stub->idle_core_seconds;
    stub->idle_core_seconds = 0;
    Blame *blame =
        stub->blame < tally->blames->len ? &g_array_index(tally->blames, Blame, stub->blame) : NULL;
    if (blame != NULL && blame->core_seconds == &stub->idle_core_seconds)
        blame->core_seconds = &tally->no_slot->used;
    use_resources(tally, claimed, 1);
    apply(tally, stub, (Change){.started = !stub->has_started, .running = 1, .waiting = -1});
    if (stub->has_started)
        return;
    stub->has_started = true;
    tally->sizes[size_class(stub)].started++;
    Totals *totals = &tally->outcome->totals;
    double wait = record_wait(tally, stub);
    totals->starts[totals->bin_count]++;
    totals->total_waits[totals->bin_count] += wait;
    totals->longest_waits[totals->bin_count] = MAX(totals->longest_waits[totals->bin_count], wait);
}

void tally_stop(Tally *tally, Stub *stub, const Ad *claimed, Ending ending)
{
    bool completed = ending <= ENDING_CUT_SHORT;
    use_resources(tally, claimed, -1);
    tally->outcome->totals.cut_short += ending == ENDING_CUT_SHORT;
    apply(tally, stub,
          (Change){.completed = completed,
                   .running = -1,
                   .waiting = !completed,
                   .preemptions = ending == ENDING_PREEMPTED,
                   .evictions = ending == ENDING_EVICTED,
                   .lost_core_seconds = completed ? 0 : stub->cores * (double)(tally->now - stub->started)});
}

bool tally_wants_reasons(const Tally *tally)
{
    return tally->cycles_unexplained == 0;
}

void tally_settle_blame(Tally *tally)
{
    for (guint i = 0; i < tally->blames->len; i++) {
        const Blame *blame = &g_array_index(tally->blames, Blame, i);
        *blame->core_seconds += tally->explained_core_seconds * blame->cpus / tally->blamed_cpus;
    }
    g_array_set_size(tally->blames, 0);
    tally->blamed_cpus = tally->explained_cores = tally->explained_core_seconds = 0;
}

/* Whether no slot fits because none ever could is only known at the end, so the job keeps that blame. */
static void blame_waits(Tally *tally, const CycleResult *result)
{
    g_array_set_size(tally->blames, result->wait_count);
    for (uint32_t i = 0; i < result->wait_count; i++) {
        const Wait *wait = &result->waits[i];
        Stub *first = wait->jobs[0]->data;
        Blame *blame = &g_array_index(tally->blames, Blame, i);
        blame->core_seconds = wait->obstacle.reason == WAIT_NO_SLOT
                                  ? &first->idle_core_seconds
                                  : &reason_named(tally, obstacle_name(&wait->obstacle))->used;
        first->blame = i;
        blame->cpus = first->requested_cpus * wait->count;
        tally->blamed_cpus += blame->cpus;
    }
}

static void entitle(const Tally *tally, Meter *meter, double weight)
{
    meter_advance(meter, tally->now);
    meter->entitled = weight;
}

void tally_after_cycle(Tally *tally, const CycleResult *result)
{
    tally->outcome->totals.cycles++;
    for (uint32_t i = 0; i < result->submitter_count; i++)
        entitle(tally, submitter_meter(tally, result->submitters[i].name), result->submitters[i].entitled);
    for (uint32_t i = 0; i < result->group_count; i++) {
        const GroupRecord *record = &result->groups[i];
        entitle(tally, group_meter(tally, record->group), i > 0 ? record->subtree_quota : record->quota);
    }
    if (tally_wants_reasons(tally)) {
        tally_settle_blame(tally);
        tally->cycles_unexplained = result->wait_count / WAITS_PER_CYCLE;
        if (idle_cores_wanted(tally) > 0 || tally->cycles_unexplained > 0)
            blame_waits(tally, result);
    } else {
        /* A queue that has shrunk is looked at again sooner. */
        tally->cycles_unexplained =
            MIN(tally->cycles_unexplained - 1, tally->all->party->waiting / WAITS_PER_CYCLE);
    }
    tally->explained_cores = MIN(idle_cores_wanted(tally), tally->blamed_cpus);
}

void tally_left_waiting(Tally *tally, Stub *stub, bool hopeless)
{
    Obstacle obstacle = {.reason = hopeless ? WAIT_NO_MACHINE : WAIT_NO_SLOT};
    reason_named(tally, obstacle_name(&obstacle))->used += stub->idle_core_seconds;
    tally->outcome->totals.hopeless += hopeless;
    if (!stub->has_started)
        record_wait(tally, stub);
}
