/* Machines as they join and leave, and the jobs that they run: the events, charges and metrics around the
 * claims of negotiator/driver/advertised-slots.h. */
#include "negotiator/driver/claim.h"
#include "simulator/daemons.h"

#include <math.h>

void machine_init(Simulation *simulation, SimMachine *machine, const PlannedMachine *plan)
{
    *machine = (SimMachine){.plan = plan, .ad = ad_ref(plan->ad), .period_start = simulation->now};
    /* Some defaults depend on the configuration. This cannot fail, as the ad has been completed before. */
    defaults_complete_slot(simulation->defaults, &machine->ad, NULL);
    if (simulation->daemons != NULL)
        machine->ad = daemons_slot_ad(simulation->daemons, machine->ad);
    machine->slot = advertised_slot_new(&simulation->slots,
                                        ad_string(simulation->evaluator, machine->ad, NAME("Name"), ""));
    event_queue_plan(&simulation->events, &machine->event, EVENT_MACHINE_JOINS,
                     simulation->now + plan->joins);
}

void machine_clear(SimMachine *machine)
{
    ad_unref(machine->ad);
    advertised_slot_free(machine->slot);
}

static void vacate(Simulation *simulation, SimJob *job, Ending ending)
{
    event_queue_cancel(&simulation->events, &job->event);
    ledger_charge(simulation->ledger, simulation->policy, job_metrics_submitter(&job->measured),
                  -job->measured.weight, -1, ledger_time(simulation));
    metrics_stop(simulation->metrics, &job->measured, slot_claim_claimed_ad(&job->claim), ending);
    slot_claim_close(&job->claim);
}

/* The job will start again from the beginning. */
static void requeue(Simulation *simulation, SimJob *job, Ending ending)
{
    if (job->ad == NULL) {
        event_queue_cancel(&simulation->events, &job->event);
        sim_job_free(simulation, job);
        return;
    }
    vacate(simulation, job, ending);
    g_autoptr(ConstAd) stopped = claim_stop_job(simulation->evaluator, job->ad, simulation->now);
    Interruption interruption = {.reason = ending == ENDING_PREEMPTED ? VACATED_BY_PREEMPTION
                                                                      : VACATED_BY_MACHINE_LOSS};
    sim_job_set_ad(simulation, job,
                   restart_job(&simulation->restarts, stopped, interruption, simulation->now));
    if (job->stream != NULL)
        job->stream->idle++;
}

void sim_job_finish(Simulation *simulation, SimJob *job)
{
    vacate(simulation, job,
           simulation->now - job->measured.started < job->run_seconds ? ENDING_CUT_SHORT : ENDING_COMPLETED);
    if (!job->is_copy)
        simulation->last_progress = simulation->now;
    sim_job_free(simulation, job);
}

void machine_join(Simulation *simulation, SimMachine *machine)
{
    advertised_slot_advertise(machine->slot, machine->ad);
    metrics_machine(simulation->metrics, machine->ad, 1);
    if (machine->plan->leaves != NEVER)
        event_queue_plan(&simulation->events, &machine->event, EVENT_MACHINE_LEAVES,
                         machine->period_start + machine->plan->leaves);
}

void machine_evict_jobs(Simulation *simulation, SimMachine *machine)
{
    while (machine->slot->claims.head != NULL)
        requeue(simulation, CONTAINER_OF(machine->slot->claims.head->data, SimJob, claim), ENDING_EVICTED);
}

void machine_leave(Simulation *simulation, SimMachine *machine)
{
    machine_evict_jobs(simulation, machine);
    advertised_slot_advertise(machine->slot, NULL);
    metrics_machine(simulation->metrics, machine->ad, -1);
    machine->period_start += machine->plan->period;
    if (machine->plan->period > 0)
        event_queue_plan(&simulation->events, &machine->event, EVENT_MACHINE_JOINS,
                         machine->period_start + machine->plan->joins);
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
    AdBuilder *claimed = ad_builder_new(slot_claim_claimed_ad(&job->claim));
    ad_builder_set(claimed, NAME("RetirementTimeRemaining"), value_integer(seconds));
    slot_claim_show(&job->claim, ad_builder_end(claimed));
}

int64_t sim_job_retirement(const Simulation *simulation, SimJob *job)
{
    return seconds_of(simulation, NAME("MaxJobRetirementTime"), slot_claim_claimed_ad(&job->claim), job->ad,
                      0);
}

static void plan_end(Simulation *simulation, SimJob *job)
{
    int64_t allowed = seconds_of(simulation, NAME("AllowedExecuteDuration"), job->ad,
                                 slot_claim_claimed_ad(&job->claim), NEVER);
    job->ends = simulation->now + MIN(job->run_seconds, allowed);
    int64_t retirement = sim_job_retirement(simulation, job);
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
    event_queue_plan(&simulation->events, &job->event, EVENT_JOB_ENDS, job->ends);
}

static void record_start(Simulation *simulation, SimJob *job)
{
    double weight = slot_weight(&simulation->policy->match, simulation->evaluator,
                                &(Scope){.ad = slot_claim_claimed_ad(&job->claim)}, false);
    ledger_charge(simulation->ledger, simulation->policy, job_metrics_submitter(&job->measured), weight, 1,
                  ledger_time(simulation));
    metrics_start(simulation->metrics, &job->measured, slot_claim_claimed_ad(&job->claim), weight);
    plan_end(simulation, job);
    if (job->stream != NULL) {
        job->stream->idle--;
        jobs_plan_stream(simulation, job->stream);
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
        SlotClaim *claim = slot_claim_of(match->victims[i]);
        if (claim == NULL)
            continue;
        SimJob *victim = CONTAINER_OF(claim, SimJob, claim);
        /* A later match may still take over the slot of a gang's member, with its name. */
        if (match->victims[i] != match->slot && victim->ad != NULL &&
            ad_lookup(victim->ad, NAME("GangName")) != NULL)
            slot_claim_reserve_number(claim);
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

    uint32_t number = match->slot->partitionable ? advertised_slot_take_number(match->slot->data) : 0;
    stop_victims(simulation, match);
    sim_job_set_ad(simulation, job, slot_claim_start(&job->claim, &made, number, simulation->now));
    record_start(simulation, job);
    if (simulation->watcher->started != NULL)
        simulation->watcher->started(
            simulation->now, &made,
            ad_string(simulation->evaluator, slot_claim_claimed_ad(&job->claim), NAME("Name"), ""),
            simulation->watcher->data);
}
