/* The steps of a cycle, in order, and the figures that are worked out before and after the matching. */
#include "negotiator/cycle/batch.h"
#include "negotiator/cycle/pie.h"
#include "negotiator/cycle/quota.h"
#include "negotiator/cycle/room.h"

static void tell_figures(const Submitter *submitter, SubmitterFigures *figures, void *data)
{
    const Cycle *cycle = data;
    *figures = submitter_figures(cycle->result, cycle_submitter(cycle, submitter), NULL);
}

static void open_group_records(Cycle *cycle)
{
    const GroupTree *tree = cycle->policy->groups;
    CycleResult *result = cycle->result;
    result->group_count = tree->count;
    result->groups = g_new0(GroupRecord, tree->count);
    for (uint32_t i = 0; i < tree->count; i++)
        result->groups[i].group = &tree->groups[i];
    quotas_assign(cycle->policy, result->pool_size, result->groups);
}

static void work_out_entitlements(Cycle *cycle)
{
    CycleResult *result = cycle->result;
    quotas_allocate(cycle->policy, result->pool_size, result->groups);
    for (uint32_t i = 0; i < result->group_count; i++)
        result->groups[i].first_allocated = result->groups[i].allocated;

    quotas_find_attainable(cycle->policy, result->pool_size, cycle->free_gpu_weight, result->groups);

    g_autofree double *sums = g_new0(double, result->group_count);
    for (uint32_t i = 0; i < result->submitter_count; i++) {
        const SubmitterRecord *record = &result->submitters[i];
        if (!takes_part(record))
            continue;
        sums[record->group->index] += cycle->submitters[i].inverse_priority;
        if (regroups(record->group))
            sums[0] += cycle->submitters[i].inverse_priority;
    }
    for (uint32_t i = 0; i < result->submitter_count; i++) {
        SubmitterRecord *record = &result->submitters[i];
        if (!takes_part(record))
            continue;
        const GroupRecord *group = group_record(cycle, record->group);
        record->share = cycle->submitters[i].inverse_priority / sums[record->group->index];
        record->entitled =
            record->share * lesser(result->pool_size - cycle->free_gpu_weight, group->attainable);
    }
}

void cycle_match_jobs(Cycle *cycle)
{
    if (cycle->result->group_count > 1) {
        groups_negotiate(cycle);
        return;
    }
    PieTerms everything = {.allowance = INFINITY, .preemption = cycle->policy->match.preemption};
    cycle->result->groups[0].allowance = cycle->result->pool_size;
    cycle->result->groups[0].place = 1;
    pie_slice(cycle, &cycle->line, &everything);
}

static void find_group_bounds(Cycle *cycle)
{
    CycleResult *result = cycle->result;
    for (uint32_t i = 0; i < result->submitter_count; i++) {
        const SubmitterRecord *record = &result->submitters[i];
        group_record(cycle, record->group)->waiting += submitter_waiting(record);
    }
    for (uint32_t i = 0; i < result->group_count; i++) {
        GroupRecord *record = &result->groups[i];
        const GroupRecord *cap = tightest_cap(cycle, record->group, NULL);
        if (record->waiting == 0) {
            record->bound = BOUND_DEMAND;
        } else if (cap != NULL && cap->subtree_usage >= floor(cap->cap + TOLERANCE)) {
            /* No job's reason names a cap that is reached just as the slots run out. */
            record->bound = BOUND_CAP;
            record->capped_by = cap->group;
        } else if (result->group_count > 1 && record->usage >= floor(record->first_allocated + TOLERANCE)) {
            record->bound = BOUND_ALLOCATION;
        } else {
            record->bound = BOUND_SLOTS;
        }
    }
    for (uint32_t i = 0; i < result->wait_count; i++) {
        const Wait *wait = &result->waits[i];
        if (wait->obstacle.reason == WAIT_GROUP_CAP) {
            GroupRecord *record = group_record(cycle, wait->submitter->group);
            record->bound = BOUND_CAP;
            record->capped_by = group_tree_find(cycle->policy->groups, wait->obstacle.subject);
        }
    }
}

/* Without slot weights a job costs 1, so a partitionable slot counts for as many jobs as it has cores. Like
 * HTCondor, a pool with no groups that matches such a slot only once counts it once. */
static double size_to_share(const RuleContext *context)
{
    const Policy *policy = context->policy;
    double size = pool_size(context->pool);
    if (policy->match.use_slot_weights || (policy->match.whole_slots && policy->groups->count == 1))
        return size;
    const GPtrArray *slots = pool_slots(context->pool);
    for (guint i = 0; i < slots->len; i++) {
        const Slot *slot = slots->pdata[i];
        if (slot->partitionable && slot->counted)
            size += greater(0, ad_number(context->evaluator, slot->ad, NAME("Cpus"), 1)) - slot->weight;
    }
    return size;
}

static double weight_of_lightest(const GPtrArray *slots)
{
    double lightest = INFINITY;
    for (guint i = 0; i < slots->len; i++) {
        const Slot *slot = slots->pdata[i];
        if (slot->visible)
            lightest = lesser(lightest, slot->weight);
    }
    return isinf(lightest) ? 0 : lightest;
}

static void cycle_begin(Cycle *cycle, const Ledger *ledger)
{
    RuleContext *context = &cycle->context;
    pool_prepare(context->pool, context->now);
    cycle->result = cycle_result_new(context->now);
    cycle->result->pool_size = size_to_share(context);
    cycle_weigh_gpus(cycle);
    cycle->autoclusters = context_new0(context, AutoclusterState, pool_autocluster_limit(context->pool));
    if (cycle->policy->match.whole_slots)
        cycle->lightest_slot = weight_of_lightest(pool_slots(context->pool));

    open_group_records(cycle);
    cycle_line_up(cycle, ledger);
    work_out_entitlements(cycle);

    cycle->matcher = context->matcher = matcher_new(context->pool, context->now, tell_figures, cycle);
    context_own(context, cycle->matcher, (GDestroyNotify)matcher_free);
    GPtrArray *warnings = matcher_warnings(cycle->matcher);
    cycle->result->warnings = warnings != NULL ? g_ptr_array_ref(warnings) : NULL;
    searches_begin(cycle);
    schedds_begin(cycle);
    cycle->log = match_log_new(); /* a rule may charge for running jobs as it begins */
    rules_begin(cycle, ledger);
    if (cycle->options.explain != EXPLAIN_NOTHING || rules_may_place(cycle))
        match_log_allow_undo(&cycle->log);
    cycle->room = room_new(cycle);
}

CycleResult *cycle_run(Pool *pool, const Ledger *ledger, const Policy *policy, int64_t now,
                       const CycleOptions *options)
{
    Cycle cycle = {.context = context_new(&cycle, pool, policy, now), .policy = policy};
    if (options != NULL)
        cycle.options = *options;

    cycle_begin(&cycle, ledger);
    if (policy->optimize_batch && cycle.options.mimic != MIMIC_HTCONDOR)
        batch_match_jobs(&cycle);
    else
        cycle_match_jobs(&cycle);
    rules_finish(&cycle);
    if (cycle.options.explain != EXPLAIN_NOTHING)
        cycle_find_reasons(&cycle);
    find_group_bounds(&cycle);
    match_log_end(&cycle.log, cycle.result);
    context_clear(&cycle.context);
    return cycle.result;
}

void cycle_commit(const CycleResult *result, const Policy *policy, Ledger *ledger)
{
    for (uint32_t i = 0; i < RULE_COUNT; i++)
        ledger_set_notes(ledger, all_rules[i]->name, g_hash_table_lookup(result->notes, all_rules[i]->name));
    ledger_clear_surcharges(ledger, policy, result->now);
    for (uint32_t i = 0; i < result->submitter_count; i++) {
        const SubmitterRecord *record = &result->submitters[i];
        if (record->surcharge > TOLERANCE)
            ledger_set_surcharge(ledger, policy, record->name, record->surcharge, result->now);
    }
}
