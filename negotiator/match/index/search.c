/* The search for a job's best offer, section by section. It costs a look at each section, and a walk (walk.c)
 * through those that could beat what has been found. */
#include "negotiator/match/index/search.h"

#include "negotiator/match/index/claim-classes.h"
#include "negotiator/match/index/deferred-claims.h"

#include <string.h>

/* Past this, plans are forgotten and made again as they are needed. */
static const size_t MAX_PLAN_BYTES = (size_t)192 << 20;

static MatchIndex *index_new(Matcher *matcher)
{
    const PoolClasses *classes = matcher->classes;
    MatchIndex *index = g_new0(MatchIndex, 1);
    index->matcher = matcher;
    partial_init(&index->partial, matcher);
    index->folding = fold_state_new(&index->partial);
    index->programs = g_new0(SlotPrograms *, 2 * (size_t)classes->of_slots->len);
    index->lanes_of = g_new0(SlotLanes, classes->offering->len);
    index->sections = g_ptr_array_new();
    index->changed = g_ptr_array_new();
    index->among = g_ptr_array_new();
    index->job_plans = g_new0(JobPlan *, classes->of_jobs->len);
    index->thresholds = g_array_new(FALSE, FALSE, sizeof(Threshold));
    index->upper_bounds = g_array_new(FALSE, FALSE, sizeof(BranchUpperBounds));
    index->deferred = deferred_claims_new(index);
    index_insert_slots(index);
    return index;
}

void index_free(MatchIndex *index)
{
    intern_store_clear(&index->plan_store);
    fold_state_free(index->folding);
    partial_clear(&index->partial);
    g_ptr_array_unref(index->sections);
    g_ptr_array_unref(index->changed);
    g_ptr_array_unref(index->among);
    g_array_unref(index->thresholds);
    g_array_unref(index->upper_bounds);
    g_free(index->programs);
    g_free(index->lanes_of);
    g_free(index->job_plans);
    g_free(index->memos);
    g_free(index);
}

static bool enter_section(IndexSearch *search, Section *section, const IndexedSlot *best)
{
    double max_cost = search->request->max_cost[section->kind];
    if (max_cost < section->least_cost)
        return false;
    search->dynamic = section->dynamic_levels | (unsigned)search->job_plan->rank_varies << RANK_JOB;
    if (is_settled(search, section, best))
        return false;
    search->reads_usage = section->kind != OFFER_FREE && !section->merged &&
                          (search->index->matcher->slot_figures & FIGURES_OF_SLOT_USAGE);
    search->plan = section_plan_for(search->index, search->job_plan, section);
    return !search->plan->impossible && !(search->plan->cost > max_cost);
}

static void search_section(IndexSearch *search, Section *section)
{
    if (section->leaf_count == 0 || !enter_section(search, section, &section->leaves[0]->first))
        return;
    recall_closed_leaves(search);
    INVARIANT(closed_leaves_offer_nothing(search));
    walk_leaves(search);
}

static const IndexedSlot *slot_in_lane(const LaneRef *ref)
{
    return &ref->leaf->lanes[ref->lane];
}

/* Enters the lane's section, unless that is *entered already. */
static bool enter_lane(IndexSearch *search, const LaneRef *ref, const Section **entered)
{
    Section *section = ref->leaf->section;
    if (section == *entered)
        return !is_settled(search, section, slot_in_lane(ref));
    *entered = enter_section(search, section, slot_in_lane(ref)) ? section : NULL;
    return *entered != NULL;
}

static bool may_win(IndexSearch *search, const LaneRef *ref, const Section **entered)
{
    return enter_lane(search, ref, entered) && !lane_is_ruled_out(search, ref);
}

/* The likeliest winner goes first, and then most of the others need no test. */
static void search_among(IndexSearch *search, const GPtrArray *slots)
{
    GPtrArray *scratch = search->index->among;
    if (scratch->len < 2 * slots->len)
        g_ptr_array_set_size(scratch, (gint)(2 * slots->len));
    const LaneRef **others = (const LaneRef **)scratch->pdata, *first = NULL;
    uint32_t count = 0;
    const Section *entered = NULL;
    for (guint i = 0; i < slots->len; i++) {
        uint32_t place = ((const Slot *)slots->pdata[i])->offering_at;
        for (size_t which = 0; place != NOWHERE && which < 2; which++) {
            const LaneRef *ref = &search->index->lanes_of[place].refs[which];
            if (ref->leaf == NULL || search->request->max_cost[ref->leaf->section->kind] < 0)
                continue;
            if (first != NULL && compare_slots(slot_in_lane(ref), slot_in_lane(first)) >= 0) {
                others[count++] = ref;
            } else if (may_win(search, ref, &entered)) {
                others[count] = first;
                count += first != NULL;
                first = ref;
            }
        }
    }
    if (first == NULL || !enter_lane(search, first, &entered))
        return;
    search_leaf(search, first->leaf, lane_bit(first->lane));
    /* Where the job has no say in a rank, a section's order is that of its offers. */
    const Section *beaten = search->found && search->dynamic == 0 ? entered : NULL;
    for (uint32_t i = 0; i < count; i++)
        if (others[i]->leaf->section != beaten && may_win(search, others[i], &entered))
            search_leaf(search, others[i]->leaf, lane_bit(others[i]->lane));
}

MatchIndex *index_ready(Matcher *matcher, const Job *job)
{
    if (matcher->index == NULL)
        matcher->index = index_new(matcher);
    MatchIndex *index = matcher->index;
    streak_end(index);
    if (index->changed->len > 0)
        index_move_changed(index);
    if (index->plan_store.region.size > MAX_PLAN_BYTES) {
        intern_store_clear(&index->plan_store);
        memset(index->recent_bindings, 0, sizeof index->recent_bindings);
        memset(index->job_plans, 0, matcher->classes->of_jobs->len * sizeof(JobPlan *));
    }
    index->searches++;
    index->job = job;
    return index;
}

/* Most jobs of a long queue may preempt nobody, and then need no plan. The claim classes are asked here
 * only if they read usage, since a walk would then ask them anyway. */
static bool may_enter_any_section(const IndexSearch *search)
{
    const GPtrArray *sections = search->index->sections;
    bool by_priority = false;
    for (guint i = 0; i < sections->len; i++) {
        const Section *section = sections->pdata[i];
        if (section->leaf_count == 0 || search->request->max_cost[section->kind] < 0 ||
            section->merged != (search->pslots != NULL))
            continue;
        if (section->kind != OFFER_PRIORITY_PREEMPTION || section->merged)
            return true;
        by_priority = true;
    }
    ClaimClasses *claims = search->index->matcher->claims;
    if (!by_priority || claims == NULL)
        return by_priority;
    if (claims->usage_figures != 0)
        claim_classes_ask(claims, search->request->job);
    return !claim_classes_are_current(claims, search->request->job) || claims->any_open;
}

void search_run(IndexSearch *search)
{
    MatchIndex *index = search->index;
    const Request *request = search->request;
    if (!may_enter_any_section(search))
        return;
    search->job_plan = job_plan_for(index, request->job);
    recall_bars(search);
    if (search->best != NULL && !search->job_plan->ranked)
        job_plan_find_rank(index, search->job_plan);
    if (request->among != NULL) {
        search_among(search, request->among);
        return;
    }
    /* Free slots usually rank first, and then the others need no look. */
    for (int kind = OFFER_FREE; kind >= 0; kind--) {
        for (guint i = 0; request->max_cost[kind] >= 0 && i < index->sections->len; i++) {
            Section *section = index->sections->pdata[i];
            if ((int)section->kind == kind && section->merged == (search->pslots != NULL))
                search_section(search, section);
        }
    }
}

bool index_search(Matcher *matcher, const Request *request, Offer *best)
{
    if (matcher->streak != NULL && streak_continue(matcher->index, request, best))
        return true;
    IndexSearch search = {.index = index_ready(matcher, request->job), .request = request, .best = best};
    if (request->max_cost[OFFER_PRIORITY_PREEMPTION] >= 0)
        deferred_claims_admit(search.index);
    INVARIANT(offering_slots_have_lanes(search.index, request));
    search_run(&search);
    streak_start(&search);
    return search.found;
}

double matcher_highest_occupied_rank(Matcher *matcher)
{
    MatchIndex *index = matcher->index;
    if (index == NULL)
        return INFINITY;
    if (index->changed->len > 0)
        index_move_changed(index);
    deferred_claims_admit(index);
    double highest = -INFINITY;
    for (guint i = 0; i < index->sections->len; i++) {
        const Section *section = index->sections->pdata[i];
        if (section->kind != OFFER_FREE && !section->merged && section->leaf_count > 0)
            highest = MAX(highest, section->dynamic_levels >> RANK_PRE_JOB & 1
                                       ? INFINITY
                                       : section->leaves[0]->first.ranks[KNOB_PRE_JOB]);
    }
    return highest;
}
