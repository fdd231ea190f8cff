/* The model's schedds: whose jobs each has, when it tells the negotiator of them, and which it picks for a
 * claim. A job's schedd is the one in its GlobalJobId. */
#include "classad/literal.h"
#include "config/htcondor-version.h"
#include "simulator/daemons-private.h"

#include <math.h>

static void schedd_free(void *data)
{
    SimSchedd *schedd = data;
    g_ptr_array_unref(schedd->queues);
    g_free(schedd);
}

void schedds_init(Daemons *daemons)
{
    daemons->schedds = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, schedd_free);
    daemons->queues = g_ptr_array_new_with_free_func(g_free);
    daemons->queues_by_name = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    daemons->limits = (ScheddLimits){.schedds = g_array_new(FALSE, FALSE, sizeof(ScheddLoad)),
                                     .queues = g_array_new(FALSE, FALSE, sizeof(SubmitterQueue))};
    daemons->tester = fit_tester_new(daemons->simulation->evaluator, false);
    daemons->tried = g_array_new(FALSE, TRUE, sizeof(uint64_t));
}

void schedds_clear(Daemons *daemons)
{
    g_hash_table_unref(daemons->schedds);
    g_ptr_array_unref(daemons->queues);
    g_hash_table_unref(daemons->queues_by_name);
    g_array_unref(daemons->limits.schedds);
    g_array_unref(daemons->limits.queues);
    fit_tester_free(daemons->tester);
    g_array_unref(daemons->tried);
}

static SimSchedd *schedd_named(Daemons *daemons, const char *name)
{
    SimSchedd *schedd = g_hash_table_lookup(daemons->schedds, name);
    if (schedd != NULL)
        return schedd;
    schedd = g_new(SimSchedd, 1);
    *schedd = (SimSchedd){
        .place = daemons->limits.schedds->len, .advertised_at = -MAX_SECONDS, .queues = g_ptr_array_new()};
    ScheddLoad load = {g_strdup(name), 0, INFINITY};
    g_hash_table_insert(daemons->schedds, (char *)load.name, schedd);
    g_array_append_val(daemons->limits.schedds, load);
    return schedd;
}

static SimQueue *queue_named(Daemons *daemons, const char *global_id, const char *submitter)
{
    int length = (int)strcspn(global_id, "#");
    g_autofree char *key = g_strdup_printf("%.*s#%s", length, global_id, submitter);
    SimQueue *queue = g_hash_table_lookup(daemons->queues_by_name, key);
    if (queue != NULL)
        return queue;
    g_autofree char *name = g_strndup(global_id, length);
    queue = g_new(SimQueue, 1);
    *queue = (SimQueue){schedd_named(daemons, name), submitter, .place = daemons->queues->len};
    g_ptr_array_add(daemons->queues, queue);
    g_ptr_array_add(queue->schedd->queues, queue);
    g_hash_table_insert(daemons->queues_by_name, g_steal_pointer(&key), queue);
    SubmitterQueue unheard_of = {queue->schedd->place, true, {WAIT_WITHHELD, .rule = "not-advertised"}};
    g_array_append_val(daemons->limits.queues, unheard_of);
    return queue;
}

SimQueue *queue_of_job(const Daemons *daemons, const Ad *job)
{
    return daemons->queues->pdata[literal_integer(job, NAME(QUEUE_ATTRIBUTE))];
}

static void plan_advertisement(Daemons *daemons, SimSchedd *schedd, double interval)
{
    int64_t due = MAX(daemons->simulation->now, schedd->advertised_at + whole_seconds(interval));
    if (schedd->event.position != 0 && schedd->due <= due)
        return;
    event_queue_cancel(&daemons->timers, &schedd->event);
    event_queue_plan(&daemons->timers, &schedd->event, EVENT_SCHEDD_ADVERTISES, schedd->due = due);
}

static const char *text_in(const AdBuilder *ad, const Name *name)
{
    const Expr *expr = ad_builder_lookup(ad, name);
    bool is_text = expr != NULL && expr_kind(expr) == EXPR_LITERAL && expr_literal(expr).type == VALUE_STRING;
    return is_text ? expr_literal(expr).string : "";
}

void daemons_accept_job(Daemons *daemons, AdBuilder *ad, const char *submitter)
{
    const SimQueue *queue = queue_named(daemons, text_in(ad, NAME("GlobalJobId")), submitter);
    ad_builder_set(ad, NAME(QUEUE_ATTRIBUTE), value_integer(queue->place));
    /* A schedd starts a job once. */
    if (ad_builder_lookup(ad, NAME("OnePerMachine")) != NULL)
        ad_builder_remove(ad, NAME("OnePerMachine"));

    /* Since 25.14, new jobs wait for the timer of a schedd that has advertised idle ones. Haggle's negotiator
     * finds them without an advertisement. */
    const char *version = text_in(ad, NAME("CondorVersion"));
    bool always_asks = *version != '\0' && !htcondor_version_is_since(version, 25, 14);
    if (!daemons->knobs.is_haggle && (always_asks || !queue->schedd->advertised_idle_jobs)) {
        queue->schedd->asks_for_cycle = true;
        plan_advertisement(daemons, queue->schedd, daemons->knobs.schedd_min_interval);
    }
}

/* Steps through the runs of a queue's idle jobs. */
typedef struct {
    const SimQueue *queue;
    const JobRun *next, *end;
} RunIter;

static RunIter runs_of(const Daemons *daemons, const SimQueue *queue)
{
    const Submitter *submitter = pool_find_submitter(daemons->simulation->driver->pool, queue->submitter);
    if (submitter == NULL || submitter->run_count == 0)
        return (RunIter){0};
    return (RunIter){queue, submitter->runs, submitter->runs + submitter->run_count};
}

static const JobRun *next_run(RunIter *runs)
{
    while (runs->next != runs->end) {
        const JobRun *run = runs->next++;
        if (literal_integer(run->jobs[0]->ad, NAME(QUEUE_ATTRIBUTE)) == runs->queue->place)
            return run;
    }
    return NULL;
}

/* Brings the pool's jobs up to date. */
static void prepare(const Daemons *daemons)
{
    const Simulation *simulation = daemons->simulation;
    driver_take_puts(simulation->driver, simulation->policy);
    driver_prepare(simulation->driver, simulation->now);
}

void schedd_advertise(Daemons *daemons, SimSchedd *schedd)
{
    prepare(daemons);
    bool has_idle_jobs = false;
    for (guint i = 0; i < schedd->queues->len; i++) {
        const SimQueue *queue = schedd->queues->pdata[i];
        RunIter runs = runs_of(daemons, queue);
        bool is_idle = next_run(&runs) != NULL;
        g_array_index(daemons->limits.queues, SubmitterQueue, queue->place).withheld = !is_idle;
        has_idle_jobs |= is_idle;
    }
    if (schedd->asks_for_cycle || (has_idle_jobs && !schedd->advertised_idle_jobs))
        schedule_wake(&daemons->simulation->driver->schedule, (double)ledger_time(daemons->simulation));
    schedd->asks_for_cycle = false;
    schedd->advertised_idle_jobs = has_idle_jobs;
    schedd->advertised_at = daemons->simulation->now;
    plan_advertisement(daemons, schedd, daemons->knobs.schedd_interval);
}

const IdleJobs *queue_idle_jobs(const Daemons *daemons, SimQueue *queue)
{
    if (queue->idle_as_of == daemons->simulation->slots.cycle)
        return &queue->idle;
    queue->idle_as_of = daemons->simulation->slots.cycle;
    queue->idle = (IdleJobs){0};
    RunIter runs = runs_of(daemons, queue);
    for (const JobRun *run; (run = next_run(&runs)) != NULL;)
        idle_jobs_add(&queue->idle, run->jobs[0]->ad);
    return &queue->idle;
}

static bool is_new_to_search(const Daemons *daemons, const Autocluster *autocluster)
{
    uint64_t *tried = &g_array_index(daemons->tried, uint64_t, autocluster->index);
    bool is_new = *tried != daemons->searches;
    *tried = daemons->searches;
    return is_new;
}

/* Requirements need not say so, and it spares most evaluations of them. */
static bool has_room(Evaluator *evaluator, const Ad *slot, const ResourceList *resources, const Ad *job)
{
    for (const Resource *each = resources->items; each < resources->items + resources->count; each++)
        if (ad_number(evaluator, job, each->request, 0) - TOLERANCE >
            ad_number(evaluator, slot, each->name, 0))
            return false;
    return true;
}

/* Only the negotiator counts limits, so a claim serves just those that it was matched for. */
static bool has_same_limits(Evaluator *evaluator, const Ad *slot, const Ad *job)
{
    g_autofree char *limits = job_limits_on(evaluator, job, slot);
    return g_ascii_strcasecmp(limits, literal_text(slot, NAME("ConcurrencyLimits"))) == 0;
}

const Job *queue_find_job(Daemons *daemons, const SimQueue *queue, const Ad *slot)
{
    prepare(daemons);
    Evaluator *evaluator = daemons->simulation->evaluator;
    g_array_set_size(daemons->tried, pool_autocluster_limit(daemons->simulation->driver->pool));
    daemons->searches++;
    g_autoptr(ConstResourceList) resources = resource_list_of_slot(evaluator, slot);
    RunIter runs = runs_of(daemons, queue);
    for (const JobRun *run; (run = next_run(&runs)) != NULL;) {
        const Ad *job = run->jobs[0]->ad;
        if (is_new_to_search(daemons, run->autocluster) && has_room(evaluator, slot, resources, job) &&
            has_same_limits(evaluator, slot, job) &&
            fit_tester_fits(daemons->tester, &(Scope){.ad = job}, slot))
            return run->jobs[0];
    }
    return NULL;
}
