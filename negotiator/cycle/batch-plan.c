/* A job stays on its slot if the packing still has a place for its item there. The other places are for the
 * jobs that move, and then for those that waited. */
#include "negotiator/cycle/batch.h"

#include "negotiator/pool/classes.h"

enum {
    /* A job that so many of the places refuse is unlike the others of its item. */
    MAX_TRIES = 8
};

struct BatchPlan {
    BatchModel *model;
    bool *moves;       /* by standing match */
    GPtrArray *vacant; /* by item, a GArray: the numbers of the slots that have a place for it */
};

BatchPlan *batch_plan_new(const Batch *batch, BatchModel *model)
{
    const Packing *packing = &model->packing;
    BatchPlan *plan = g_new(BatchPlan, 1);
    *plan = (BatchPlan){model, g_new0(bool, batch->standing->len),
                        g_ptr_array_new_with_free_func((GDestroyNotify)g_array_unref)};
    for (guint i = 0; i < batch->standing->len; i++) {
        uint32_t item = model->item_of_match[i];
        if (item == NOWHERE)
            continue;
        const Slot *slot = g_array_index(batch->standing, SavedMatch, i).match.slot;
        uint32_t *places = &packing_places(packing, model->slot_numbers[slot->index])[item];
        plan->moves[i] = *places == 0;
        *places -= !plan->moves[i];
    }
    for (uint32_t item = 0; item < packing->item_count; item++)
        g_ptr_array_add(plan->vacant, g_array_new(FALSE, FALSE, sizeof(uint32_t)));
    for (uint32_t slot = 0; slot < packing->slot_count; slot++)
        for (uint32_t item = 0; item < packing->item_count; item++)
            if (packing_places(packing, slot)[item] > 0)
                g_array_append_val(plan->vacant->pdata[item], slot);
    return plan;
}

void batch_plan_free(BatchPlan *plan)
{
    g_free(plan->moves);
    g_ptr_array_unref(plan->vacant);
    g_free(plan);
}

/* The search, on one slot. */
static bool find_on(const JobSearch *search, const Slot *slot, Offer *offer)
{
    const Request *request = &search->request;
    Refusal refusal = matcher_consider(search->cycle->matcher, request->job, slot, offer);
    evaluator_reset(pool_evaluator(search->cycle->context.pool));
    return refusal == REFUSAL_NONE && offer->cost <= request->max_cost[offer->kind] &&
           (request->admit == NULL || request->admit(offer, request->data) == ADMIT_YES);
}

static bool take_place(BatchPlan *plan, uint32_t item, const JobSearch *search, double least_rank,
                       Offer *offer)
{
    GArray *vacant = plan->vacant->pdata[item];
    for (guint i = vacant->len; i-- > 0 && vacant->len - i <= MAX_TRIES;) {
        uint32_t slot = g_array_index(vacant, uint32_t, i);
        if (!find_on(search, plan->model->slots->pdata[slot], offer) || offer->ranks[RANK_JOB] < least_rank)
            continue;
        if (--packing_places(&plan->model->packing, slot)[item] == 0)
            g_array_remove_index_fast(vacant, i);
        return true;
    }
    return false;
}

bool batch_plan_find(BatchPlan *plan, const JobSearch *search, Offer *offer)
{
    uint32_t item = plan->model->item_of_waiting[search->request.job->autocluster->index];
    return item != NOWHERE && take_place(plan, item, search, -INFINITY, offer);
}

static bool merges_slots(const Match *match)
{
    return match->victim_count > 0 && match->victims[0] != match->slot;
}

static void offer_of_match(const Match *match, Offer *offer)
{
    offer->slot = match->slot;
    offer->merged = merges_slots(match) ? (Victims){match->victims, match->victim_count} : (Victims){0};
    offer->kind = match->kind;
    offer->cost = match->cost;
    memcpy(offer->ranks, match->ranks, sizeof offer->ranks);
    offer->cut_count = match->cut_count;
    for (uint32_t i = 0; i < match->cut_count; i++)
        offer->cut[i] = match->cut[i];
}

static void open_search(JobSearch *search, Cycle *cycle, const Match *match)
{
    cycle_enter_pie(cycle, &(PieTerms){.group = match->negotiating_group});
    search_init(search, cycle, match->job, cycle->policy->match.preemption);
    search_limit_by_rules(search);
}

static Match *make_again(JobSearch *search, const SavedMatch *saved, const Offer *offer)
{
    Cycle *cycle = search->cycle;
    search->batch = saved->match.batch;
    cycle_make_match(search, offer, saved->match.negotiating_group, saved->run_matched);
    Match *match = &g_array_index(cycle->log.matches, Match, cycle->log.matches_made - 1);
    match->with_previous = saved->match.with_previous;
    match->plain_slot = saved->match.plain_slot;
    return match;
}

void batch_restore(const Batch *batch)
{
    for (guint i = 0; i < batch->standing->len; i++) {
        const SavedMatch *saved = &g_array_index(batch->standing, SavedMatch, i);
        JobSearch search;
        open_search(&search, batch->cycle, &saved->match);
        Offer offer;
        offer_of_match(&saved->match, &offer);
        make_again(&search, saved, &offer);
    }
}

static bool is_as_good(const Offer *offer, const Match *match)
{
    return offer->kind == match->kind && offer->ranks[RANK_JOB] >= match->ranks[RANK_JOB];
}

/* The slots of a preemption are not in the plan, so they stand as they did. */
static bool find_same(JobSearch *search, const Match *match, Offer *offer)
{
    if (!merges_slots(match))
        return find_on(search, match->slot, offer) && is_as_good(offer, match);
    offer_of_match(match, offer);
    return rules_admit_offer(search->cycle, match->job, offer, NULL) == ADMIT_YES;
}

/* A job that the plan fails, as where its Rank reads what a slot has left, may still find a slot. */
static bool find_again(BatchPlan *plan, uint32_t number, const Match *match, JobSearch *search, Offer *offer)
{
    uint32_t item = plan->model->item_of_match[number];
    search->request.max_cost[OFFER_FREE] = batch_most_cost(search->cycle, match) + TOLERANCE;
    if (item == NOWHERE)
        return find_same(search, match, offer);
    search->request.max_cost[OFFER_RANK_PREEMPTION] = search->request.max_cost[OFFER_PRIORITY_PREEMPTION] =
        -1;
    return (plan->moves[number] && take_place(plan, item, search, match->ranks[RANK_JOB], offer)) ||
           find_same(search, match, offer) ||
           (search_find(search, offer) && is_as_good(offer, match) &&
            batch_model_allows(plan->model, number, offer->slot));
}

/* After a failure it goes on, to learn of the others too, but for the jobs behind a failed one in its run. */
bool batch_plan_carry_out(BatchPlan *plan, Batch *batch)
{
    g_autoptr(GHashTable) failed_runs = g_hash_table_new(NULL, NULL);
    for (guint i = 0; i < batch->standing->len; i++) {
        const SavedMatch *saved = &g_array_index(batch->standing, SavedMatch, i);
        const Match *before = &saved->match;
        if (g_hash_table_contains(failed_runs, saved->run_matched))
            continue;
        JobSearch search;
        open_search(&search, batch->cycle, before);
        Offer offer;
        if (!rules_admit_job(batch->cycle, before->job, NULL) ||
            !find_again(plan, i, before, &search, &offer)) {
            batch->fixed_slots[before->slot->index] = true;
            batch->fixed_autoclusters[before->job->autocluster->index] = true;
            g_hash_table_add(failed_runs, saved->run_matched);
            continue;
        }
        Match *match = make_again(&search, saved, &offer);
        if (before->batch != BATCH_ADDED) {
            match->plain_slot = before->plain_slot ?: before->slot;
            match->batch = match->slot == match->plain_slot ? BATCH_KEPT : BATCH_MOVED;
        }
    }
    return g_hash_table_size(failed_runs) == 0;
}
