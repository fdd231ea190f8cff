/* Gives each job on a slot with a CpuTopology its own hardware threads, as its CpuPlacement asks.
 * Thread ids belong to the machine, so slots that share one never give out the same thread.
 * A match only sets `busy` flags, and take_back() clears just those that it set. */
#include "negotiator/pool/running-jobs.h"
#include "negotiator/rules/support.h"
#include "negotiator/rules/topology.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

typedef struct {
    const Topology *counted; /* that `vacancy` is of; NULL once a thread has changed hands */
    Vacancy vacancy;
    uint32_t id_limit;
    bool busy[]; /* by thread id */
} MachineThreads;

typedef struct {
    Placement placement; /* PLACEMENT_COUNT for one that is unknown */
    double cpus;         /* its RequestCpus; 0 if that depends on the slot */
} WantedThreads;

typedef struct {
    const RuleContext *context;
    Domains machines;
    GHashTable *by_text;         /* of Topology, by the expression */
    const Topology **topologies; /* by slot; set when its machine is loaded */
    WantedThreads *wanted;       /* by autocluster */
    GPtrArray *flips;            /* the changes to `busy`, for flips_undo() */
    uint16_t chosen[MAX_THREADS];
    bool others[MAX_THREADS]; /* stands in for `busy` where a slot or a victim has threads of its own */
} Threads;

static const Topology *topology_of(Threads *state, const Slot *slot)
{
    const Expr *list = ad_lookup(slot->ad, NAME("CpuTopology"));
    void *topology = NULL;
    if (list != NULL && !g_hash_table_lookup_extended(state->by_text, list, NULL, &topology)) {
        topology = topology_new(list);
        g_hash_table_insert(state->by_text, (void *)list, topology);
    }
    return topology;
}

/* Sets the flag of each thread that an attribute names. */
static bool mark_threads(Threads *state, const Ad *ad, const Name *name, bool *flags, uint32_t limit,
                         bool value)
{
    if (ad_lookup(ad, name) == NULL)
        return false;
    g_auto(GStrv) ids = ad_ids(state->context->evaluator, ad, name);
    for (GStrv id = ids; *id != NULL; id++) {
        guint64 thread = 0;
        if (limit > 0 && g_ascii_string_to_unsigned(*id, 10, 0, limit - 1, &thread, NULL))
            flags[thread] = value;
    }
    return *ids != NULL;
}

/* The same for the threads that belong to a static or dynamic slot, which it or its job names. */
static bool mark_own_threads(Threads *state, const Slot *slot, bool *flags, uint32_t limit, bool value)
{
    if (!slot->partitionable && mark_threads(state, slot->ad, NAME("AssignedCpus"), flags, limit, value))
        return true;
    if (ad_index_count(pool_other_job_index(state->context->pool), NAME("AssignedCpus")) == 0)
        return false;
    g_autoptr(GArray) jobs = running_jobs_of_slot(state->context->pool, state->context->evaluator, slot);
    bool any = false;
    for (guint i = 0; i < jobs->len; i++) {
        const Job *job = g_array_index(jobs, RunningJob, i).job;
        any |= job != NULL && mark_threads(state, job->ad, NAME("AssignedCpus"), flags, limit, value);
    }
    return any;
}

static void *load_machine(const AdGroup *group, void *data)
{
    Threads *state = data;
    const GPtrArray *slots = group->members;
    uint32_t limit = 0;
    for (guint i = 0; i < slots->len; i++) {
        const Slot *slot = slots->pdata[i];
        const Topology *topology = state->topologies[slot->index] = topology_of(state, slot);
        limit = MAX(limit, topology != NULL ? topology->id_limit : 0);
    }
    MachineThreads *machine = g_malloc0(sizeof(MachineThreads) + limit);
    machine->id_limit = limit;
    for (guint i = 0; i < slots->len && limit > 0; i++) {
        const Slot *slot = slots->pdata[i];
        mark_threads(state, slot->ad, NAME("ClaimedCpus"), machine->busy, limit, true);
        mark_own_threads(state, slot, machine->busy, limit, true);
    }
    return machine;
}

static void *begin(const RuleContext *context, G_GNUC_UNUSED const void *settings,
                   G_GNUC_UNUSED const GPtrArray *notes)
{
    if (ad_index_count(pool_slot_index(context->pool), NAME("CpuTopology")) == 0 &&
        !any_autocluster_has(context->pool, NAME("CpuPlacement")))
        return NULL;
    Threads *state = context_new0(context, Threads, 1);
    state->context = context;
    domains_init(&state->machines, context, NAME("Machine"), load_machine, g_free, state);
    state->by_text =
        context_table(context, expr_table_hash, expr_table_equal, NULL, (GDestroyNotify)topology_free);
    state->topologies = context_new0(context, const Topology *, pool_slots(context->pool)->len);
    state->wanted = context_new0(context, WantedThreads, pool_autocluster_limit(context->pool));
    state->flips = context_list(context, NULL);
    return state;
}

static Concern concern(void *data, const Job *job)
{
    Threads *state = data;
    Scope scope = {.ad = job->ad};
    Value value = evaluate_attribute(state->context->evaluator, NAME("CpuPlacement"), &scope, NULL);
    const char *name = value.type == VALUE_STRING ? value.string : "";
    if (job_attribute(job->ad, NAME("CpuPlacement")) == NULL)
        name = placement_names[PLACEMENT_ANY];
    uint8_t placement = 0;
    while (placement < PLACEMENT_COUNT && g_ascii_strcasecmp(name, placement_names[placement]) != 0)
        placement++;
    state->wanted[job->autocluster->index] =
        (WantedThreads){placement, job_size(state->context->evaluator, job).cpus};
    return placement == PLACEMENT_COUNT ? CONCERN_JOB : CONCERN_OFFER | CONCERN_RECORD;
}

static bool admit_job(G_GNUC_UNUSED void *state, const Job *job, Obstacle *why)
{
    if (why != NULL) {
        g_autoptr(GString) written = g_string_new("");
        expr_print(written, ad_lookup(job->ad, NAME("CpuPlacement")), SYNTAX_NEW);
        obstacle_fill(why, NULL, 0, 0, 0,
                      "CpuPlacement is %s, and must be \"any\", \"pack\", \"scatter\" or \"exclusive\"",
                      written->str);
    }
    return false;
}

/* What one job asks of one slot's threads. */
typedef struct {
    MachineThreads *machine;
    const Topology *topology; /* NULL if the slot has none */
    const bool *busy;
    Placement placement;
    uint32_t cpus;
} ThreadRequest;

/* The threads that a job may not have. A victim's go to the job that preempts it, and to no other. */
static const bool *busy_for(Threads *state, const MachineThreads *machine, const Slot *slot, Victims victims)
{
    uint32_t limit = machine->id_limit;
    if (!slot->partitionable && (slot->dynamic || ad_lookup(slot->ad, NAME("AssignedCpus")) != NULL)) {
        memset(state->others, true, limit);
        if (mark_own_threads(state, slot, state->others, limit, false))
            return state->others;
    }
    if (victims.count == 0)
        return machine->busy;
    memcpy(state->others, machine->busy, limit);
    for (uint32_t i = 0; i < victims.count; i++)
        mark_own_threads(state, victims.slots[i], state->others, limit, false);
    return state->others;
}

static ThreadRequest request_of(Threads *state, const Job *job, const Slot *slot, double cut, Victims victims)
{
    Evaluator *evaluator = state->context->evaluator;
    ThreadRequest request = {.machine = domain_of(&state->machines, slot)};
    const WantedThreads *wanted = &state->wanted[job->autocluster->index];
    request.placement = wanted->placement;
    request.topology = state->topologies[slot->index];
    if (request.topology == NULL)
        return request;

    request.busy = busy_for(state, request.machine, slot, victims);
    double cpus = cut;
    if (cut == WHOLE_SLOT && request.placement == PLACEMENT_ANY) {
        cpus = fmin(ad_number(evaluator, slot->ad, NAME("Cpus"), 1),
                    fmax(1, topology_vacancy(request.topology, request.busy).threads));
    } else if (cut == WHOLE_SLOT || request.placement == PLACEMENT_EXCLUSIVE) {
        Scope my = {.ad = job->ad}, target = {.ad = slot->ad};
        cpus = wanted->cpus > 0 ? wanted->cpus : 1;
        if (wanted->cpus <= 0)
            value_to_number(evaluate_attribute(evaluator, NAME("RequestCpus"), &my, &target), &cpus);
    }
    request.cpus = cpus > 0 ? (uint32_t)(MIN(cpus, MAX_THREADS + 1) + 1 - TOLERANCE) : 0;
    return request;
}

static Vacancy vacancy_for(const ThreadRequest *request)
{
    MachineThreads *machine = request->machine;
    if (request->busy != machine->busy)
        return topology_vacancy(request->topology, request->busy);
    if (machine->counted != request->topology)
        machine->vacancy = topology_vacancy(request->topology, request->busy);
    machine->counted = request->topology;
    return machine->vacancy;
}

/* What topology_choose() would return. The vacancy alone nearly always tells. */
static uint32_t threads_available(Threads *state, const ThreadRequest *request)
{
    const Topology *topology = request->topology;
    if (topology == NULL)
        return 0;
    Vacancy free = vacancy_for(request);
    uint32_t cpus = request->cpus;
    switch (request->placement) {
    case PLACEMENT_SCATTER:
        return cpus <= free.cores ? cpus : 0;
    case PLACEMENT_EXCLUSIVE:
        if (cpus > free.whole_cores || topology_is_even(topology))
            return cpus <= free.whole_cores ? cpus * topology->widest : 0;
        break;
    case PLACEMENT_PACK:
        if (cpus > free.threads)
            return 0;
        if (topology_is_even(topology) && cpus <= free.whole_cores * topology->widest)
            return cpus;
        if (topology_is_even(topology) && cpus % topology->widest == 0)
            return 0;
        break;
    default:
        return cpus <= free.threads ? cpus : 0;
    }
    return topology_choose(topology, request->busy, request->placement, cpus, state->chosen);
}

static void describe(const ThreadRequest *request, const Slot *slot, Obstacle *why)
{
    const char *placement = placement_names[request->placement];
    if (request->topology == NULL) {
        obstacle_fill(why, slot->name, 0, 0, 0, "CpuPlacement \"%s\" needs a CpuTopology, and %s has %s",
                      placement, slot->name,
                      ad_lookup(slot->ad, NAME("CpuTopology")) == NULL
                          ? "none"
                          : "one that is not a list of lists of distinct thread ids");
        return;
    }
    Vacancy free = vacancy_for(request);
    g_autoptr(GString) need = g_string_new("");
    g_string_printf(need, request->placement == PLACEMENT_EXCLUSIVE ? "%g whole core%s" : "%g thread%s",
                    COUNTED(request->cpus));
    uint32_t fewest = topology_fewest_cores(request->topology, request->cpus);
    if (request->placement == PLACEMENT_PACK)
        g_string_append_printf(need, " on %g core%s", COUNTED(fewest));
    else if (request->placement == PLACEMENT_SCATTER)
        g_string_append(need, " on different cores");
    obstacle_fill(why, slot->name, request->topology->thread_count - free.threads,
                  request->topology->thread_count, request->cpus,
                  "CpuPlacement \"%s\" needs %s, and %s has %g free thread%s on %g core%s, %u of them whole",
                  placement, need->str, slot->name, COUNTED(free.threads), COUNTED(free.cores),
                  free.whole_cores);
}

/* An exclusive job takes, and pays for, every thread of its cores. */
static bool charge_in_full(Threads *state, Offer *offer, uint32_t threads, Obstacle *why)
{
    double left = slot_amount(state->context, offer->slot, NAME("Cpus"));
    if (threads > left + TOLERANCE) {
        if (why != NULL)
            obstacle_fill(why, offer->slot->name, 0, left, threads,
                          "CpuPlacement \"exclusive\" takes %u threads, and %s has %g Cpus left", threads,
                          offer->slot->name, left);
        return false;
    }
    for (Portion *part = offer->cut; part < offer->cut + offer->cut_count; part++) {
        if (name_equal(part->name, NAME("Cpus")) && part->amount < threads) {
            part->amount = threads;
            matcher_price(state->context->matcher, offer);
        }
    }
    return true;
}

static Admission admit_offer(void *data, const Job *job, Offer *offer, Obstacle *why)
{
    Threads *state = data;
    ThreadRequest request =
        request_of(state, job, offer->slot, cut_amount(offer->cut, offer->cut_count, NAME("Cpus")),
                   offer_victims(offer));
    if (request.placement == PLACEMENT_ANY && (request.topology == NULL || offer->kind != OFFER_FREE))
        return ADMIT_YES;
    if (request.topology != NULL && request.cpus == 0)
        return ADMIT_YES;
    uint32_t threads = threads_available(state, &request);
    if (threads == 0) {
        if (why != NULL)
            describe(&request, offer->slot, why);
        return ADMIT_NEVER;
    }
    if (request.placement == PLACEMENT_EXCLUSIVE && !charge_in_full(state, offer, threads, why))
        return ADMIT_NEVER;
    return ADMIT_YES;
}

static int compare_ids(const void *a, const void *b)
{
    return *(const uint16_t *)a - *(const uint16_t *)b;
}

static const Expr *list_threads(uint16_t *threads, uint32_t count)
{
    qsort(threads, count, sizeof *threads, compare_ids);
    char text[MAX_THREADS * sizeof "8191"];
    char *start = text + sizeof text;
    for (uint32_t i = count; i-- > 0;) {
        *--start = i == count - 1 ? '\0' : ',';
        unsigned id = threads[i];
        do
            *--start = (char)('0' + id % 10);
        while ((id /= 10) > 0);
    }
    return expr_from_string(start);
}

static void record(void *data, Match *match)
{
    Threads *state = data;
    g_ptr_array_add(state->flips, NULL);
    ThreadRequest request =
        request_of(state, match->job, match->slot, cut_amount(match->cut, match->cut_count, NAME("Cpus")),
                   match_victims(match));
    if (request.topology == NULL)
        return;
    MachineThreads *machine = request.machine;
    machine->counted = NULL;
    uint32_t count =
        topology_choose(request.topology, request.busy, request.placement, request.cpus, state->chosen);
    for (uint32_t i = 0; i < count; i++) {
        bool *busy = &machine->busy[state->chosen[i]];
        if (!*busy)
            g_ptr_array_add(state->flips, busy);
        *busy = true;
    }
    if (count > 0)
        match_assign(match, NAME("AssignedCpus"), list_threads(state->chosen, count));
}

static void take_back(void *data, const Match *match)
{
    Threads *state = data;
    flips_undo(state->flips);
    MachineThreads *machine = domain_of(&state->machines, match->slot);
    if (machine != NULL)
        machine->counted = NULL;
}

const Rule rule_threads = {
    .name = "cpu-placement",
    .reads = {"MY.CpuPlacement", "MY.RequestCpus"},
    .begin = begin,
    .concern = concern,
    .admit_job = admit_job,
    .admit_offer = admit_offer,
    .may_raise_cost = true,
    .record = record,
    .take_back = take_back,
};
