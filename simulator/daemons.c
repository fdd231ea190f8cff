/* The model as a whole: its knobs, and when cycles run. */
#include "negotiator/rules/scarcity.h"
#include "simulator/daemons-private.h"

/* HTCondor's negotiator runs on its timer or when a schedd asks, and Haggle's also whenever a slot or a queue
 * has changed. Neither runs twice in one second here. */
static void set_cycle_delay(const Daemons *daemons, const Config *config)
{
    Schedule *schedule = &daemons->simulation->driver->schedule;
    double own = config_is_set(config, "NEGOTIATOR_CYCLE_DELAY") ? schedule->delay : HTCONDOR_CYCLE_DELAY;
    double delay = daemons->knobs.is_haggle
                       ? schedule_delay_in_htcondor_pool(config, schedule->delay, schedule->interval)
                       : MAX(own, daemons->knobs.negotiator_min_interval);
    schedule->delay = MAX(delay, 1);
}

Daemons *daemons_new(Simulation *simulation, Config *config, GError **error)
{
    Daemons *daemons = g_new(Daemons, 1);
    *daemons = (Daemons){.simulation = simulation, .leftovers = g_array_new(FALSE, FALSE, sizeof(Leftovers))};
    event_queue_init(&daemons->timers);
    schedds_init(daemons);
    if (!daemon_knobs_read(&daemons->knobs, config, error) ||
        (!daemons->knobs.is_haggle && !config_drop_haggles_own(config, error))) {
        daemons_free(daemons);
        return NULL;
    }
    daemons->counts_starts = config_counts_starts(config);
    set_cycle_delay(daemons, config);
    return daemons;
}

void daemons_start(Daemons *daemons)
{
    Simulation *simulation = daemons->simulation;
    /* A schedd starts an evicted job again as soon as it can. */
    simulation->restarts.delay = 0;
    MatchPolicy *match = &simulation->policy->match;
    g_ptr_array_add(match->job_exprs, (void *)expr_parse_trusted("MY." QUEUE_ATTRIBUTE));
    match->jobs_are_requests = true;
    match->whole_slots = !daemons->knobs.is_haggle;
    if (!daemons->knobs.is_haggle) {
        simulation->cycle_options =
            (CycleOptions){.mimic = MIMIC_HTCONDOR, .schedd_limits = &daemons->limits};
        scarcity_turn_off(simulation->policy);
    }
    schedule_wake(&simulation->driver->schedule, (double)ledger_time(simulation));
    daemons->defrag = defrag_new(daemons);
}

void daemons_free(Daemons *daemons)
{
    g_clear_pointer(&daemons->defrag, defrag_free);
    g_array_unref(daemons->leftovers);
    schedds_clear(daemons);
    event_queue_clear(&daemons->timers);
    daemon_knobs_clear(&daemons->knobs);
    g_free(daemons);
}

const Ad *daemons_slot_ad(const Daemons *daemons, const Ad *ad)
{
    g_autoptr(ConstAd) given = ad;
    const DaemonKnobs *knobs = &daemons->knobs;
    Evaluator *evaluator = daemons->simulation->evaluator;
    AdBuilder *slot = ad_builder_new_flat(given);
    ad_builder_merge(slot, knobs->of_slots);
    if (knobs->consumption_policy && ad_boolean(evaluator, given, NAME("PartitionableSlot"), false)) {
        g_autoptr(ConstResourceList) resources = resource_list_of_slot(evaluator, given);
        for (const Resource *each = resources->items; each < resources->items + resources->count; each++)
            ad_builder_take(
                slot, each->consumption,
                expr_ref(ad_lookup(knobs->consumption, each->consumption) ?: amount_expr(each, given)));
    }
    return ad_builder_end(slot);
}

int64_t daemons_next_time(const Daemons *daemons)
{
    return event_queue_next_time(&daemons->timers);
}

bool daemons_will_open_machines(const Daemons *daemons)
{
    return defrag_is_draining(daemons->defrag);
}

void daemons_step(Daemons *daemons)
{
    Simulation *simulation = daemons->simulation;
    for (Event *event; (event = event_queue_take(&daemons->timers, simulation->now)) != NULL;) {
        if (event->kind == EVENT_SCHEDD_ADVERTISES)
            schedd_advertise(daemons, CONTAINER_OF(event, SimSchedd, event));
        else
            defrag_handle(daemons->defrag, event);
    }
    simulation->driver->schedule.changed &= daemons->knobs.is_haggle;
}
