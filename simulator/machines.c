/* Machines as they join and leave, and the jobs that they run. A slot's data is its SimMachine if it is free,
 * and otherwise its SimJob. */
#include "negotiator/live/claim.h"
#include "simulator/simulation-private.h"

#include <math.h>

void machine_init(Simulation *simulation, SimMachine *machine, const PlannedMachine *plan)
{
    *machine = (SimMachine){.plan = plan,
                            .offered = ad_ref(plan->ad),
                            .period_start = simulation->now,
                            .tenants = g_ptr_array_new()};
    /* Some defaults depend on the configuration. This cannot fail, as the ad has been completed before. */
    defaults_complete_slot(simulation->defaults, &machine->offered, NULL);
    machine->partitionable = ad_boolean(simulation->evaluator, plan->ad, NAME("PartitionableSlot"), false);
    event_queue_plan(&simulation->events, &machine->event, EVENT_MACHINE_JOINS,
                     simulation->now + plan->joins);
}

void machine_clear(SimMachine *machine)
{
    ad_unref(machine->offered);
    ad_unref(machine->remainder);
    g_ptr_array_unref(machine->tenants);
}

static void mark_outdated(Simulation *simulation, SimMachine *machine)
{
    if (!machine->outdated)
        g_ptr_array_add(simulation->outdated_machines, machine);
    machine->outdated = true;
}

static const Ad *remainder_of(Simulation *simulation, SimMachine *machine)
{
    if (machine->remainder != NULL)
        return machine->remainder;
    GPtrArray *claims = simulation->claims;
    g_ptr_array_set_size(claims, 0);
    for (guint i = 1; claims->len < machine->tenant_count; i++)
        if (machine->tenants->pdata[i] != NULL)
            g_ptr_array_add(claims, (void *)((const SimJob *)machine->tenants->pdata[i])->claim);
    machine->remainder = claim_remainder(simulation->evaluator, machine->offered,
                                         (const Ad *const *)claims->pdata, claims->len);
    return machine->remainder;
}

void machines_update_pool(Simulation *simulation)
{
    Pool *pool = simulation->pool;
    for (guint i = 0; i < simulation->outdated_slots->len; i++)
        pool_remove_slot(pool, simulation->outdated_slots->pdata[i]);
    g_ptr_array_set_size(simulation->outdated_slots, 0);
    for (guint i = 0; i < simulation->outdated_machines->len; i++) {
        SimMachine *machine = simulation->outdated_machines->pdata[i];
        machine->outdated = false;
        if (machine->slot != NULL)
            pool_remove_slot(pool, g_steal_pointer(&machine->slot));
        if (machine->present && (machine->partitionable || machine->tenant_count == 0))
            machine->slot = pool_add_slot(pool, remainder_of(simulation, machine), machine);
    }
    g_ptr_array_set_size(simulation->outdated_machines, 0);
}

static void withdraw_slot(Simulation *simulation, SimJob *job)
{
    if (job->slot != NULL)
        g_ptr_array_add(simulation->outdated_slots, g_steal_pointer(&job->slot));
}

static void vacate(Simulation *simulation, SimJob *job, Ending ending)
{
    SimMachine *machine = job->machine;
    machine->tenants->pdata[job->number] = NULL;
    machine->tenant_count--;
    g_clear_pointer(&machine->remainder, ad_unref);
    mark_outdated(simulation, machine);
    withdraw_slot(simulation, job);
    event_queue_cancel(&simulation->events, &job->event);
    ledger_charge(simulation->ledger, simulation->policy, job_metrics_submitter(&job->measured),
                  -job->measured.weight, -1, ledger_time(simulation));
    metrics_stop(simulation->metrics, &job->measured, job->claimed, ending);
    g_clear_pointer(&job->claim, ad_unref);
    g_clear_pointer(&job->claimed, ad_unref);
}

/* The job will start again from the beginning. */
static void requeue(Simulation *simulation, SimJob *job, Ending ending)
{
    vacate(simulation, job, ending);
    g_autoptr(ConstAd) stopped = claim_stop_job(simulation->evaluator, job->ad, simulation->now);
    Interruption interruption = {.reason = ending == ENDING_PREEMPTED ? VACATED_BY_PREEMPTION
                                                                      : VACATED_BY_MACHINE_LOSS};
    sim_job_set_ad(simulation, job,
                   restart_job(&simulation->restarts, stopped, interruption, simulation->now));
    if (job->stream != NULL)
        job->stream->jobs.idle++;
}

void sim_job_finish(Simulation *simulation, SimJob *job)
{
    vacate(simulation, job,
           simulation->now - job->measured.started < job->run_seconds ? ENDING_CUT_SHORT : ENDING_COMPLETED);
    sim_job_set_ad(simulation, job, NULL);
    if (!job->is_copy)
        simulation->last_progress = simulation->now;
}

void machine_join(Simulation *simulation, SimMachine *machine)
{
    machine->present = true;
    mark_outdated(simulation, machine);
    metrics_machine(simulation->metrics, machine->offered, 1);
    if (machine->plan->leaves != NEVER)
        event_queue_plan(&simulation->events, &machine->event, EVENT_MACHINE_LEAVES,
                         machine->period_start + machine->plan->leaves);
}

void machine_leave(Simulation *simulation, SimMachine *machine)
{
    for (guint i = 0; i < machine->tenants->len; i++)
        if (machine->tenants->pdata[i] != NULL)
            requeue(simulation, machine->tenants->pdata[i], ENDING_EVICTED);
    machine->present = false;
    mark_outdated(simulation, machine);
    metrics_machine(simulation->metrics, machine->offered, -1);
    machine->period_start += machine->plan->period;
    if (machine->plan->period > 0)
        event_queue_plan(&simulation->events, &machine->event, EVENT_MACHINE_JOINS,
                         machine->period_start + machine->plan->joins);
}

/* The highest so far in this cycle, and at least `number`. */
static uint32_t spend_number(const Simulation *simulation, SimMachine *machine, uint32_t number)
{
    if (machine->numbered_in != simulation->cycle_number)
        machine->last_number = 0;
    machine->numbered_in = simulation->cycle_number;
    return machine->last_number = MAX(machine->last_number, number);
}

static uint32_t free_number(const Simulation *simulation, SimMachine *machine)
{
    uint32_t number = spend_number(simulation, machine, 0) + 1;
    while (number < machine->tenants->len && machine->tenants->pdata[number] != NULL)
        number++;
    return spend_number(simulation, machine, number);
}

/* An attribute that counts seconds, or `otherwise` if it is no positive number. */
static int64_t seconds_of(const Simulation *simulation, const Name *name, const Ad *my, const Ad *target,
                          int64_t otherwise)
{
    double seconds = 0;
    if (ad_lookup(my, name) != NULL)
        value_to_number(
            evaluate_attribute(simulation->evaluator, name, &(Scope){.ad = my}, &(Scope){.ad = target}),
            &seconds);
    return seconds > 0 ? (int64_t)ceil(fmin(seconds, MAX_SECONDS)) : otherwise;
}

static void show_retirement(SimJob *job, int64_t seconds)
{
    AdBuilder *claimed = ad_builder_new(job->claimed);
    ad_builder_set(claimed, NAME("RetirementTimeRemaining"), value_integer(seconds));
    ad_unref(job->claimed);
    job->claimed = ad_builder_end(claimed);
}

static void plan_end(Simulation *simulation, SimJob *job)
{
    int64_t allowed = seconds_of(simulation, NAME("AllowedExecuteDuration"), job->ad, job->claimed, NEVER);
    job->ends = simulation->now + MIN(job->run_seconds, allowed);
    int64_t retirement = seconds_of(simulation, NAME("MaxJobRetirementTime"), job->claimed, job->ad, 0);
    if (retirement > 0)
        show_retirement(job, retirement);
    if (retirement > 0 && simulation->now + retirement < job->ends)
        event_queue_plan(&simulation->events, &job->event, EVENT_RETIREMENT_ENDS,
                         simulation->now + retirement);
    else
        event_queue_plan(&simulation->events, &job->event, EVENT_JOB_ENDS, job->ends);
}

void sim_job_end_retirement(Simulation *simulation, SimJob *job)
{
    show_retirement(job, 0);
    withdraw_slot(simulation, job);
    sim_job_set_ad(simulation, job, ad_ref(job->ad));
    event_queue_plan(&simulation->events, &job->event, EVENT_JOB_ENDS, job->ends);
}

static void occupy(Simulation *simulation, SimMachine *machine, SimJob *job)
{
    Evaluator *evaluator = simulation->evaluator;
    if (job->number >= machine->tenants->len)
        g_ptr_array_set_size(machine->tenants, (int)job->number + 1);
    machine->tenants->pdata[job->number] = job;
    machine->tenant_count++;
    g_autoptr(ConstAd) before = g_steal_pointer(&machine->remainder);
    if (before != NULL && machine->partitionable)
        machine->remainder = claim_remainder(evaluator, before, &job->claim, 1);
    mark_outdated(simulation, machine);

    job->machine = machine;
    job->claimed = claim_slot_ad(evaluator, machine->offered, job->claim);
    sim_job_set_ad(simulation, job, claim_start_job(evaluator, job->ad, job->claimed, simulation->now));
    double weight = slot_weight(&simulation->policy->match, evaluator, &(Scope){.ad = job->claimed}, false);
    ledger_charge(simulation->ledger, simulation->policy, job_metrics_submitter(&job->measured), weight, 1,
                  ledger_time(simulation));
    metrics_start(simulation->metrics, &job->measured, job->claimed, weight);
    plan_end(simulation, job);
    if (job->stream != NULL) {
        job->stream->jobs.idle--;
        sim_stream_plan(simulation, job->stream);
    }
}

static SimJob *copy_of(Simulation *simulation, SimJob *model, int64_t proc)
{
    AdBuilder *ad = ad_builder_new(model->ad);
    ad_builder_set(ad, NAME("ProcId"), value_integer(proc));
    SimJob *copy =
        sim_job_add(simulation, ad, metrics_for_job(simulation->metrics, model->ad), model->run_seconds);
    copy->is_copy = true;
    return copy;
}

static void stop_victims(Simulation *simulation, const Match *match)
{
    for (uint32_t i = 0; i < match->victim_count; i++) {
        SimJob *victim = match->victims[i]->data;
        if (victim->slot != match->victims[i])
            continue;
        /* A later match may still take over the slot of a gang's member, with its name. */
        if (victim->slot != match->slot && ad_lookup(victim->ad, NAME("GangName")) != NULL)
            spend_number(simulation, victim->machine, victim->number);
        requeue(simulation, victim, ENDING_PREEMPTED);
    }
}

void match_start(Simulation *simulation, const Match *match)
{
    SimJob *job = match->job->data;
    Job started = *match->job;
    if (match->copy) {
        started.proc += ++job->copies;
        job = copy_of(simulation, job, started.proc);
        started.ad = job->ad;
    }
    Match made = *match;
    made.job = &started;

    SimMachine *machine = match->slot->data;
    if (match->slot->occupant != NULL) {
        const SimJob *occupant = match->slot->data;
        machine = occupant->machine;
        job->number = occupant->number;
    } else {
        job->number = machine->partitionable ? free_number(simulation, machine) : 0;
    }
    stop_victims(simulation, match);
    const Ad *slot = match->slot->partitionable ? remainder_of(simulation, machine) : match->slot->ad;
    job->claim = ad_builder_end(claim_new(simulation->evaluator, &made, slot, job->number, simulation->now));
    occupy(simulation, machine, job);
    if (simulation->watcher->started != NULL)
        simulation->watcher->started(simulation->now, &made,
                                     ad_string(simulation->evaluator, job->claimed, NAME("Name"), ""),
                                     simulation->watcher->data);
}
