/* The model's condor_defrag, and what a startd does while it drains: it takes no job, evicts those whose
 * retirement is over, and opens again once it is empty. */
#include "classad/literal.h"
#include "simulator/daemons-private.h"

#include <math.h>

enum {
    HOUR = 3600,
    DEFAULT_VACATE_SECONDS = 600,
    TOLERATED_BADPUT = 1200,
    /* From the end of its draining until a machine shows itself open. */
    OPENING_SECONDS = 1,
};
static const double TOLERATED_GROWTH = 1.25;

typedef struct {
    Event event; /* the next step of its draining */
    SimMachine *machine;
    double rank; /* in the present poll */
    /* When a claim last began or ended there, and the cores of those that began then. */
    int64_t changed_at;
    double new_cores;
} Drainable;

struct Defrag {
    Simulation *simulation;
    const DefragKnobs *knobs;
    EventQueue *timers;
    Event poll;
    int64_t last_poll;
    GPtrArray *machines; /* of Drainable: the partitionable slots */
    GHashTable *by_slot;
};

Defrag *defrag_new(Daemons *daemons)
{
    const DefragKnobs *knobs = &daemons->knobs.defrag;
    if (knobs->interval < 1 || knobs->machines_per_hour == 0)
        return NULL;
    Simulation *simulation = daemons->simulation;
    Defrag *defrag = g_new(Defrag, 1);
    *defrag = (Defrag){simulation,
                       knobs,
                       &daemons->timers,
                       .last_poll = simulation->now,
                       .machines = g_ptr_array_new_with_free_func(g_free),
                       .by_slot = g_hash_table_new(NULL, NULL)};
    for (guint i = 0; i < simulation->workload->machines->len; i++) {
        SimMachine *machine = &simulation->machines[i];
        if (!ad_boolean(simulation->evaluator, machine->ad, NAME("PartitionableSlot"), false))
            continue;
        Drainable *drainable = g_memdup2(&(Drainable){.machine = machine}, sizeof(Drainable));
        g_ptr_array_add(defrag->machines, drainable);
        g_hash_table_insert(defrag->by_slot, machine->slot, drainable);
    }
    event_queue_plan(defrag->timers, &defrag->poll, EVENT_DEFRAG_POLLS, simulation->now);
    return defrag;
}

void defrag_free(Defrag *defrag)
{
    g_ptr_array_unref(defrag->machines);
    g_hash_table_unref(defrag->by_slot);
    g_free(defrag);
}

/* What a startd expects of draining: core-seconds of lost work, and seconds until it is done. */
typedef struct {
    double cores, graceful_badput, quick_badput;
    int64_t retirement, vacating;
} DrainCost;

static DrainCost drain_cost(const Simulation *simulation, const AdvertisedSlot *slot)
{
    DrainCost cost = {0};
    double vacating = ad_number(simulation->evaluator, slot->advertised, NAME("MachineMaxVacateTime"),
                                DEFAULT_VACATE_SECONDS);
    for (const GList *link = slot->claims.head; link != NULL; link = link->next) {
        SimJob *job = CONTAINER_OF(link->data, SimJob, claim);
        if (job->ad == NULL)
            continue;
        int64_t run = simulation->now - job->measured.started;
        int64_t retirement = sim_job_retirement(simulation, job) - run;
        cost.vacating = vacating > 0 ? whole_seconds(vacating) : 0;
        cost.retirement = MAX(cost.retirement, retirement);
        cost.cores += job->measured.cores;
        cost.quick_badput += job->measured.cores * (double)(run + cost.vacating);
        cost.graceful_badput += job->measured.cores * (double)(run + MAX(retirement, cost.vacating));
    }
    return cost;
}

static void list_children(AdBuilder *ad, const AdvertisedSlot *slot, const Resource *resource)
{
    g_autoptr(GPtrArray) amounts = g_ptr_array_new();
    for (const GList *link = slot->claims.head; link != NULL; link = link->next) {
        const Expr *amount = ad_lookup(((const SlotClaim *)link->data)->ad, resource->name);
        g_ptr_array_add(amounts, (void *)(amount != NULL ? expr_ref(amount) : expr_from_integer(0)));
    }
    ad_builder_take(ad, resource->children, expr_new_list((const Expr *const *)amounts->pdata, amounts->len));
}

/* The partitionable slot's ad, with what condor_defrag's expressions read of it. */
static const Ad *describe(const Simulation *simulation, AdvertisedSlot *slot)
{
    g_autoptr(ConstAd) remainder = advertised_slot_remainder(slot, NULL);
    AdBuilder *ad = ad_builder_new(remainder);
    g_autoptr(ConstResourceList) resources = resource_list_of_slot(simulation->evaluator, remainder);
    for (uint32_t i = 0; i < resources->count; i++)
        list_children(ad, slot, &resources->items[i]);
    if (ad_lookup(remainder, NAME("TotalCpus")) == NULL)
        ad_builder_set(ad, NAME("TotalCpus"), ad_literal(slot->advertised, NAME("Cpus")));
    DrainCost cost = drain_cost(simulation, slot);
    ad_builder_set(ad, NAME("ExpectedMachineGracefulDrainingBadput"), quantity_value(cost.graceful_badput));
    ad_builder_set(ad, NAME("ExpectedMachineQuickDrainingBadput"), quantity_value(cost.quick_badput));
    ad_builder_set(ad, NAME("ExpectedMachineGracefulDrainingCompletion"),
                   value_integer(simulation->now + MAX(cost.retirement, cost.vacating)));
    ad_builder_set(ad, NAME("ExpectedMachineQuickDrainingCompletion"),
                   value_integer(simulation->now + cost.vacating));
    return ad_builder_end(ad);
}

static void plan_step(Defrag *defrag, Drainable *drainable, EventKind kind, int64_t seconds)
{
    event_queue_cancel(defrag->timers, &drainable->event);
    event_queue_plan(defrag->timers, &drainable->event, kind, defrag->simulation->now + seconds);
}

/* A startd with no claim looks at its state only once in UPDATE_INTERVAL. */
static void plan_resumption(Defrag *defrag, Drainable *drainable)
{
    int64_t interval = whole_seconds(defrag->knobs->update_interval);
    int64_t since = defrag->simulation->now - defrag->simulation->workload->start;
    plan_step(defrag, drainable, EVENT_DRAINING_ENDS,
              (interval - since % interval) % interval + OPENING_SECONDS);
}

/* A startd refuses if draining costs much more than its last ad said. It sends one as a claim begins, before
 * the job runs, and the next after UPDATE_INTERVAL. */
static bool refuses(const Defrag *defrag, const Drainable *drainable, const DrainCost *cost)
{
    double badput = defrag->knobs->is_graceful ? cost->graceful_badput : cost->quick_badput;
    double advertised = badput * (1 - fraction_of(drainable->new_cores, cost->cores));
    return (double)(defrag->simulation->now - drainable->changed_at) <= defrag->knobs->update_interval &&
           badput > TOLERATED_GROWTH * MAX(advertised, 0) + TOLERATED_BADPUT;
}

/* Gracefully, every job may run until the last retirement is over. */
static bool drain(Defrag *defrag, Drainable *drainable)
{
    const Simulation *simulation = defrag->simulation;
    AdvertisedSlot *slot = drainable->machine->slot;
    DrainCost cost = drain_cost(simulation, slot);
    if (refuses(defrag, drainable, &cost))
        return false;
    AdBuilder *ad = ad_builder_new(slot->advertised);
    ad_builder_set_string(ad, NAME("State"), "Drained");
    ad_builder_set(ad, NAME("Draining"), value_boolean(true));
    ad_builder_set_string(ad, NAME("DrainedBy"), "condor_defrag");
    g_autoptr(ConstAd) draining = ad_builder_end(ad);
    advertised_slot_advertise(slot, draining);
    plan_step(defrag, drainable, EVENT_DRAINING_EVICTS, defrag->knobs->is_graceful ? cost.retirement : 0);
    return true;
}

void defrag_note_claims(Defrag *defrag, const AdvertisedSlot *slot, double new_cores)
{
    Drainable *drainable = defrag != NULL ? g_hash_table_lookup(defrag->by_slot, slot) : NULL;
    if (drainable == NULL)
        return;
    drainable->new_cores =
        new_cores + (drainable->changed_at == defrag->simulation->now ? drainable->new_cores : 0);
    drainable->changed_at = defrag->simulation->now;
    if (slot->claims.length == 0 && slot_is_draining(slot) && drainable->event.kind == EVENT_DRAINING_EVICTS)
        plan_resumption(defrag, drainable);
}

/* Each poll gets a whole number of the hour's machines, and the first poll of an hour the rest. */
static double machines_due(const Defrag *defrag)
{
    double polls = HOUR / floor(defrag->knobs->interval);
    double each = floor(defrag->knobs->machines_per_hour / polls + TOLERANCE);
    double rest = MAX(0, defrag->knobs->machines_per_hour - each * polls);
    int64_t hour = defrag->simulation->now / HOUR, last_hour = defrag->last_poll / HOUR;
    return each + floor(rest * (double)hour + TOLERANCE) - floor(rest * (double)last_hour + TOLERANCE);
}

static int compare_best_first(const void *left, const void *right)
{
    double a = (*(const Drainable *const *)left)->rank, b = (*(const Drainable *const *)right)->rank;
    return (a < b) - (a > b);
}

static bool is_at_limit(guint count, double limit)
{
    return limit >= 0 && count >= limit;
}

static void poll_machines(Defrag *defrag)
{
    const DefragKnobs *knobs = defrag->knobs;
    Evaluator *evaluator = defrag->simulation->evaluator;
    double due = machines_due(defrag);
    guint draining = 0, whole = 0;
    g_autoptr(GPtrArray) candidates = g_ptr_array_new();
    for (guint i = 0; i < defrag->machines->len; i++) {
        Drainable *drainable = defrag->machines->pdata[i];
        AdvertisedSlot *slot = drainable->machine->slot;
        bool is_draining = slot_is_draining(slot);
        if (slot->advertised == NULL || (due == 0 && !is_draining))
            continue;
        g_autoptr(ConstAd) ad = describe(defrag->simulation, slot);
        const Scope *my = &(Scope){.ad = ad};
        bool is_whole = value_is_true(evaluate(evaluator, knobs->whole, my, NULL));
        draining += is_draining;
        whole += is_whole;
        if (is_draining && value_is_true(evaluate(evaluator, knobs->cancel, my, NULL)))
            plan_step(defrag, drainable, EVENT_DRAINING_ENDS, OPENING_SECONDS);
        if (is_draining || is_whole || !value_is_true(evaluate(evaluator, knobs->requirements, my, NULL)))
            continue;
        if (!value_to_number(evaluate(evaluator, knobs->rank, my, NULL), &drainable->rank) ||
            isnan(drainable->rank))
            drainable->rank = 0;
        g_ptr_array_add(candidates, drainable);
    }
    if (is_at_limit(draining, knobs->max_draining) || is_at_limit(whole, knobs->max_whole))
        return;
    g_ptr_array_sort(candidates, compare_best_first);
    for (guint i = 0; i < candidates->len && due > 0; i++)
        due -= drain(defrag, candidates->pdata[i]);
}

void defrag_handle(Defrag *defrag, Event *event)
{
    Simulation *simulation = defrag->simulation;
    if (event == &defrag->poll) {
        poll_machines(defrag);
        defrag->last_poll = simulation->now;
        event_queue_plan(defrag->timers, event, EVENT_DEFRAG_POLLS,
                         simulation->now + whole_seconds(defrag->knobs->interval));
        return;
    }
    Drainable *drainable = CONTAINER_OF(event, Drainable, event);
    SimMachine *machine = drainable->machine;
    /* It may have left meanwhile. */
    if (!slot_is_draining(machine->slot))
        return;
    if (event->kind == EVENT_DRAINING_EVICTS) {
        machine_evict_jobs(simulation, machine);
        plan_resumption(defrag, drainable);
    } else {
        advertised_slot_advertise(machine->slot, machine->ad);
        simulation->driver->schedule.changed = true;
    }
}

bool defrag_is_draining(const Defrag *defrag)
{
    for (guint i = 0; defrag != NULL && i < defrag->machines->len; i++)
        if (((const Drainable *)defrag->machines->pdata[i])->event.position != 0)
            return true;
    return false;
}
