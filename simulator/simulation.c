/* The virtual clock: it jumps to the next event or cycle, whichever is first. */
#include "negotiator/accountant/leases.h"
#include "negotiator/explain/no-offer.h"
#include "simulator/daemons.h"

#include <math.h>

enum {
    /* Without a duration, how long jobs that do not start or never complete are given. */
    PATIENCE_SECONDS = 7 * 86400,
    LOOK_AHEAD_STEP_SECONDS = 1800,
};

/* The accounts as they stand, but as of the start and with nothing in use. */
static Ledger *opening_ledger(const Simulation *simulation, GError **error)
{
    g_autoptr(Ledger) given = ledger_from_ads(simulation->workload->accounts, simulation->policy, error);
    if (given == NULL)
        return NULL;
    g_autoptr(GPtrArray) ads = ad_array_new();
    const GPtrArray *accounts = ledger_accounts(given);
    for (guint i = 0; i < accounts->len; i++) {
        Account account = *(const Account *)accounts->pdata[i];
        for (Lease *lease = account.leases; lease < account.leases + LEASE_KINDS; lease++)
            if (lease->expiration != 0 && account.updated != 0)
                lease->expiration = ledger_time(simulation) + MAX(0, lease->expiration - account.updated);
        account.updated = ledger_time(simulation);
        account.weight_in_use = account.surcharge = 0;
        account.slots_in_use = 0;
        account.source = NULL;
        g_ptr_array_add(ads, (void *)account_to_ad(&account));
    }
    return ledger_from_ads(ads, simulation->policy, error);
}

static bool configure(Simulation *simulation, Config *config, bool with_daemons, GError **error)
{
    if ((!with_daemons && !schedule_set_running_defaults(config, error)) ||
        !schedule_configure(&simulation->driver->schedule, config, error) ||
        !restart_configure(&simulation->restarts, config, error))
        return false;
    if (with_daemons && (simulation->daemons = daemons_new(simulation, config, error)) == NULL)
        return false;
    Policy *policy = simulation->policy = policy_new(config, error);
    if (policy == NULL)
        return false;
    for (guint i = 0; i < policy->warnings->len; i++)
        simulation->driver->warn("%s", (const char *)policy->warnings->pdata[i]);
    simulation->defaults = defaults_new(config, error);
    simulation->ledger = simulation->defaults != NULL ? opening_ledger(simulation, error) : NULL;
    return simulation->ledger != NULL;
}

Simulation *simulation_new(const Workload *workload, Config *config, Engine engine, bool with_daemons,
                           WarnFunc warn, GError **error)
{
    g_autoptr(Simulation) simulation = g_new(Simulation, 1);
    *simulation = (Simulation){
        .workload = workload,
        .evaluator = evaluator_new_with_maps(workload->start, config_user_maps(config)),
        .now = workload->start,
        .last_cluster = workload->last_cluster,
        .driver = driver_new(warn),
        .last_cycle_had_jobs = true,
        .last_progress = workload->start,
    };
    event_queue_init(&simulation->events);
    if (!configure(simulation, config, with_daemons, error))
        return NULL;
    simulation->policy->match.engine = engine;
    simulation->slots = (AdvertisedSlots){.evaluator = simulation->evaluator, .driver = simulation->driver};
    simulation->metrics = metrics_new(simulation->ledger, simulation->policy, simulation->evaluator,
                                      workload->start, workload->end);
    /* So the first cycle is at the start. */
    simulation->driver->schedule.last = (double)workload->start - simulation->driver->schedule.delay;

    simulation->machines = g_new(SimMachine, workload->machines->len);
    for (guint i = 0; i < workload->machines->len; i++)
        machine_init(simulation, &simulation->machines[i],
                     &g_array_index(workload->machines, PlannedMachine, i));
    if (with_daemons)
        daemons_start(simulation->daemons);
    simulation->streams = g_new0(JobStream, workload->streams->len);
    for (guint i = 0; i < workload->streams->len; i++) {
        if (!job_stream_open(&simulation->streams[i], workload, i, error))
            return NULL;
        jobs_plan_stream(simulation, &simulation->streams[i]);
    }
    return g_steal_pointer(&simulation);
}

void simulation_free(Simulation *simulation)
{
    while (simulation->jobs.head != NULL)
        sim_job_free(simulation, simulation->jobs.head->data);
    for (guint i = 0; simulation->machines != NULL && i < simulation->workload->machines->len; i++)
        machine_clear(&simulation->machines[i]);
    for (guint i = 0; simulation->streams != NULL && i < simulation->workload->streams->len; i++)
        job_stream_clear(&simulation->streams[i]);
    g_free(simulation->machines);
    g_free(simulation->streams);
    g_clear_pointer(&simulation->daemons, daemons_free);
    driver_free(simulation->driver);
    event_queue_clear(&simulation->events);
    g_clear_pointer(&simulation->metrics, metrics_free);
    evaluator_free(simulation->evaluator);
    ledger_free(simulation->ledger);
    defaults_free(simulation->defaults);
    policy_free(simulation->policy);
    g_free(simulation);
}

static bool handle(Simulation *simulation, Event *event, GError **error)
{
    simulation->driver->schedule.changed = true;
    switch (event->kind) {
    case EVENT_JOB_ENDS:
        if (simulation->daemons != NULL)
            daemons_finish_job(simulation->daemons, CONTAINER_OF(event, SimJob, event));
        else
            sim_job_finish(simulation, CONTAINER_OF(event, SimJob, event));
        break;
    case EVENT_CLAIM_ENDS:
        daemons_end_claim(simulation->daemons, CONTAINER_OF(event, SimJob, event));
        break;
    case EVENT_RETIREMENT_ENDS:
        sim_job_end_retirement(simulation, CONTAINER_OF(event, SimJob, event));
        break;
    case EVENT_MACHINE_LEAVES:
        machine_leave(simulation, CONTAINER_OF(event, SimMachine, event));
        break;
    case EVENT_MACHINE_JOINS:
        machine_join(simulation, CONTAINER_OF(event, SimMachine, event));
        break;
    case EVENT_STREAM_SUBMITS:
        return jobs_submit_stream(simulation, CONTAINER_OF(event, JobStream, event), error);
    default:
        g_assert_not_reached();
    }
    return true;
}

static CycleResult *negotiate(Simulation *simulation, Ledger *ledger, int64_t now, bool explained)
{
    advertised_slots_flush(&simulation->slots, simulation->policy);
    ledger_advance(ledger, simulation->policy, now);
    ledger_end_leases(ledger, simulation->policy, now, NULL);
    CycleOptions options = simulation->cycle_options;
    options.explain = explained ? EXPLAIN_BY_NAME : EXPLAIN_NOTHING;
    /* In time, the schedds advertise every job. */
    options.schedd_limits = now == simulation->now ? options.schedd_limits : NULL;
    return driver_negotiate(simulation->driver, ledger, now, &options);
}

/* With no job waiting a cycle starts nothing. One in each interval keeps the targets fresh. */
static bool cycle_would_be_idle(const Simulation *simulation)
{
    const JobStats *all = metrics_so_far(simulation->metrics);
    return all->waiting == 0 && !simulation->last_cycle_had_jobs &&
           (all->running == 0 ||
            (double)(simulation->now - simulation->last_cycle) < simulation->driver->schedule.interval);
}

static void run_cycle(Simulation *simulation)
{
    Schedule *schedule = &simulation->driver->schedule;
    int64_t now = simulation->now;
    schedule_begin_cycle(schedule);
    schedule->last = (double)now;
    if (cycle_would_be_idle(simulation))
        return;
    const JobStats *all = metrics_so_far(simulation->metrics);
    simulation->last_cycle = now;
    simulation->last_cycle_had_jobs = all->waiting > 0;
    advertised_slots_begin_cycle(&simulation->slots);
    g_autoptr(CycleResult) result =
        negotiate(simulation, simulation->ledger, now, metrics_wants_reasons(simulation->metrics));
    uint64_t preemptions = all->preemptions;
    if (simulation->daemons != NULL)
        daemons_take_matches(simulation->daemons, result);
    for (uint32_t i = 0; simulation->daemons == NULL && i < result->match_count; i++)
        match_start(simulation, &result->matches[i]);
    cycle_commit(result, simulation->policy, simulation->ledger);
    metrics_after_cycle(simulation->metrics, result);
    schedule_follow_up(schedule, result, all->preemptions > preemptions, (double)now, (double)now);
    if (simulation->daemons != NULL)
        daemons_after_cycle(simulation->daemons);
}

static int64_t cycle_due(const Simulation *simulation)
{
    return (int64_t)ceil(
        fmin(schedule_due(&simulation->driver->schedule), (double)simulation->now + MAX_SECONDS));
}

/* An empty pool's cycles are passed over at once, but they decide when the one after an event may start. */
static void pass_empty_cycles(Simulation *simulation, int64_t until)
{
    Schedule *schedule = &simulation->driver->schedule;
    double period = ceil(fmax(schedule->delay, schedule->interval));
    if (metrics_so_far(simulation->metrics)->running == 0 && cycle_would_be_idle(simulation) &&
        !schedule->changed)
        schedule->last += period * fmax(0, floor(((double)until - 1 - schedule->last) / period));
}

/* Whether any job would start if nothing but time went on. */
static bool time_alone_helps(Simulation *simulation)
{
    g_autoptr(Ledger) ledger = ledger_copy(simulation->ledger);
    for (int64_t ahead = 0; ahead <= PATIENCE_SECONDS; ahead += LOOK_AHEAD_STEP_SECONDS) {
        g_autoptr(CycleResult) result = negotiate(simulation, ledger, simulation->now + ahead, false);
        if (result->match_count > 0)
            return true;
    }
    return false;
}

static bool more_will_arrive(const Simulation *simulation)
{
    for (guint i = 0; i < simulation->workload->streams->len; i++)
        if (simulation->streams[i].event.position != 0)
            return true;
    return false;
}

/* For a run without a duration. `next` is the time of the next event. */
static bool work_is_done(Simulation *simulation, int64_t next, int64_t *looked_ahead_at)
{
    const JobStats *all = metrics_so_far(simulation->metrics);
    bool overdue = simulation->now > simulation->last_progress + simulation->longest_run + PATIENCE_SECONDS;
    if (jobs_next_arrival(simulation) != NEVER || (all->running > 0 && !overdue) ||
        more_will_arrive(simulation))
        return false;
    if (all->waiting == 0 || overdue)
        return true;
    if (next != NEVER || simulation->driver->schedule.changed ||
        *looked_ahead_at == simulation->last_progress ||
        (simulation->daemons != NULL && daemons_will_open_machines(simulation->daemons)))
        return false;
    *looked_ahead_at = simulation->last_progress;
    return !time_alone_helps(simulation);
}

static double fraction_done(const Simulation *simulation)
{
    const Workload *workload = simulation->workload;
    if (workload->end != NEVER)
        return (double)(simulation->now - workload->start) / (double)(workload->end - workload->start);
    const JobStats *all = metrics_so_far(simulation->metrics);
    double expected = (double)all->submitted + workload->jobs->len - simulation->next_planned;
    for (guint i = 0; i < workload->streams->len; i++)
        expected += job_stream_expected(&simulation->streams[i], simulation->now);
    return fraction_of((double)all->completed, expected);
}

static void set_clock(Simulation *simulation, int64_t now)
{
    simulation->now = now;
    evaluator_reset(simulation->evaluator);
    evaluator_set_now(simulation->evaluator, now);
    metrics_advance(simulation->metrics, now);
}

static void count_waiting_jobs(Simulation *simulation)
{
    metrics_settle_causes(simulation->metrics);
    g_autoptr(CycleResult) result = negotiate(simulation, simulation->ledger, simulation->now, true);
    result_explain_no_offer(result, simulation->driver->pool, simulation->policy);
    g_autoptr(GHashTable) unfit = g_hash_table_new(NULL, NULL);
    for (const Wait *wait = result->waits; wait < result->waits + result->wait_count; wait++)
        for (uint32_t i = 0; wait->obstacle.reason == WAIT_NO_MACHINE && i < wait->count; i++)
            g_hash_table_add(unfit, wait->jobs[i]->data);
    for (const GList *link = simulation->jobs.head; link != NULL; link = link->next) {
        SimJob *job = link->data;
        if (job->claim.on == NULL)
            metrics_left_waiting(simulation->metrics, &job->measured,
                                 !job->measured.has_started && g_hash_table_contains(unfit, job));
    }
}

/* Everything that is due now. Nothing arrives or starts in the last instant of a run. */
static bool take_step(Simulation *simulation, bool is_last, GError **error)
{
    for (Event *event; (event = event_queue_take(&simulation->events, simulation->now)) != NULL;)
        if ((!is_last || event->kind == EVENT_JOB_ENDS) && !handle(simulation, event, error))
            return false;
    if (is_last)
        return true;
    jobs_arrive(simulation);
    if (simulation->daemons != NULL)
        daemons_step(simulation->daemons);
    if (cycle_due(simulation) <= simulation->now)
        run_cycle(simulation);
    return true;
}

Outcome *simulation_run(Simulation *simulation, const Watcher *watcher, GError **error)
{
    simulation->watcher = watcher;
    int64_t end = simulation->workload->end, stop = NEVER, looked_ahead_at = NEVER;
    for (bool is_last = false;;) {
        if (!take_step(simulation, is_last, error))
            return NULL;
        int64_t next = MIN(event_queue_next_time(&simulation->events), jobs_next_arrival(simulation));
        if (is_last || (end == NEVER && work_is_done(simulation, next, &looked_ahead_at)))
            break;
        if (simulation->daemons != NULL)
            next = MIN(next, daemons_next_time(simulation->daemons));
        pass_empty_cycles(simulation, MIN(next, end));
        next = MAX(simulation->now, MIN(MIN(next, end), cycle_due(simulation)));
        stop = watcher->pace(simulation->now, next, fraction_done(simulation), watcher->data);
        is_last = next >= MIN(stop, end);
        set_clock(simulation, MAX(simulation->now, MIN(next, stop)));
    }
    count_waiting_jobs(simulation);
    Outcome *outcome = metrics_finish(simulation->metrics);
    outcome->totals.interrupted = stop <= simulation->now && simulation->now < end;
    return outcome;
}
