#include "negotiator/hopeless.h"

#include "negotiator/explain/analysis.h"

#include <math.h>

const Ad *slot_vacated(const Ad *slot)
{
    const Name *const marks[] = {NAME("State"),
                                 NAME("RemoteUser"),
                                 NAME("RemoteOwner"),
                                 NAME("AccountingGroup"),
                                 NAME("PreemptingUser"),
                                 NAME("PreemptingAccountingGroup"),
                                 NAME("RetirementTimeRemaining")};
    AdBuilder *builder = ad_builder_new(slot);
    for (size_t i = 0; i < G_N_ELEMENTS(marks); i++)
        ad_builder_remove(builder, marks[i]);
    ad_builder_set_string(builder, NAME("State"), "Unclaimed");
    /* A cycle gives slots this, and no recent start adds to it here. */
    const Expr *load = ad_lookup(slot, NAME("LoadAvg"));
    ad_builder_take(builder, NAME("AdjustedLoadAvg"), load != NULL ? expr_ref(load) : expr_from_integer(0));
    return ad_builder_end(builder);
}

GPtrArray *empty_machines(const Pool *pool, int64_t now)
{
    const GPtrArray *slots = pool_slots(pool);
    g_autoptr(GPtrArray) visible = g_ptr_array_sized_new(slots->len);
    for (guint i = 0; i < slots->len; i++) {
        const Slot *slot = slots->pdata[i];
        if (slot->visible)
            g_ptr_array_add(visible, (void *)slot->ad);
    }
    g_autoptr(Evaluator) evaluator = evaluator_new(now);
    GPtrArray *machines = slots_emptied(evaluator, (const Ad *const *)visible->pdata, visible->len);
    for (guint i = 0; i < machines->len; i++) {
        g_autoptr(ConstAd) emptied = machines->pdata[i];
        machines->pdata[i] = (void *)slot_vacated(emptied);
    }
    return machines;
}

/* `data` points to the record of the submitter being asked about, since no slot has an occupant. */
static void tell_standing(G_GNUC_UNUSED const Submitter *submitter, Standing *standing, void *data)
{
    const SubmitterRecord *record = *(const SubmitterRecord **)data;
    *standing = (Standing){
        .priority = record->priority, .group = record->group->name, .negotiating_group = record->group->name};
}

/* One job that stands for a submitter's waiting jobs of one shape. */
typedef struct {
    const SubmitterRecord *submitter;
    const Job *job;
} Sample;

void result_mark_hopeless(CycleResult *result, const Pool *pool, const Policy *policy)
{
    MatchPolicy match = policy->match;
    match.slot_constraint = match.job_constraint = NULL;
    g_autoptr(Pool) empty = NULL;
    g_autofree Sample *by_shape = g_new0(Sample, pool_shape_limit(pool));
    g_autofree const Job **samples = g_new0(const Job *, result->wait_count);
    for (uint32_t i = 0; i < result->wait_count; i++) {
        const Wait *wait = &result->waits[i];
        if (wait->obstacle.reason != WAIT_NO_SLOT)
            continue;
        if (empty == NULL)
            empty = pool_new(&match);
        Sample *sample = &by_shape[wait->jobs[0]->shape->index];
        if (sample->submitter != wait->submitter)
            *sample = (Sample){wait->submitter, pool_add_job(empty, wait->jobs[0]->ad, NULL)};
        samples[i] = sample->job;
    }
    if (empty == NULL)
        return;
    g_autoptr(GPtrArray) machines = empty_machines(pool, result->now);
    for (guint i = 0; i < machines->len; i++)
        pool_add_slot(empty, machines->pdata[i], NULL);
    pool_prepare(empty, result->now);

    const SubmitterRecord *asking = result->submitters;
    g_autoptr(Matcher) matcher = matcher_new(empty, result->now, tell_standing, &asking);
    for (uint32_t i = 0; i < result->wait_count; i++) {
        asking = result->waits[i].submitter;
        const Request request = {.job = samples[i], .max_cost = {-1, -1, [OFFER_FREE] = INFINITY}};
        if (samples[i] != NULL && !matcher_any(matcher, &request))
            result->waits[i].obstacle.reason = WAIT_NO_MACHINE;
    }
}
