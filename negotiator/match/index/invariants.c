/* The index's caches, checked against the slots' states and the plain evaluator. For test builds only.
 *
 * Checking everything would make a search as slow as a scan. So each kind of check has an allowance, which
 * covers a small pool's cycle in full and then grows a little with each search. No check changes a result. */
#include "negotiator/match/index/search.h"

#include <string.h>

#ifdef CHECK_INVARIANTS

enum {
    /* In evaluations, or leaves looked over. */
    FIRST_ALLOWANCE = 4000,
    ALLOWANCE_PER_SEARCH = 4,
    STEPS_PER_EVALUATION = 50,
};

bool index_may_check(MatchIndex *index, IndexCheck kind)
{
    if (index->work_on_checks[kind] > FIRST_ALLOWANCE + (uint64_t)index->searches * ALLOWANCE_PER_SEARCH)
        return false;
    /* The last evaluation tells whether these ads are costly ones. */
    index->work_on_checks[kind] += 1 + evaluator_steps(index->matcher->evaluator) / STEPS_PER_EVALUATION;
    return true;
}

static void check_leaf(const Leaf *leaf)
{
    const Section *section = leaf->section;
    Mask seen = 0;
    for (uint32_t i = 0; i < leaf->count; i++) {
        unsigned lane = leaf->order[i];
        const IndexedSlot *indexed = &leaf->lanes[lane];
        g_assert(i == 0 || compare_slots(&leaf->lanes[leaf->order[i - 1]], indexed) <= 0);
        g_assert(indexed->ref->leaf == leaf && indexed->ref->lane == lane);
        g_assert(!indexed->state->removed && (section->merged || indexed->programs->kind == section->kind));
        g_assert(indexed->unresolved == ((leaf->unresolved & lane_bit(lane)) != 0));
        g_assert(leaf->lane_stamps[lane] <=
                 (lane == leaf->last_inserted ? leaf->inserted_at : leaf->inserted_before));
        g_assert(!leaf->one_pre_job_rank || indexed->ranks[KNOB_PRE_JOB] == leaf->first.ranks[KNOB_PRE_JOB]);
        g_assert(leaf->position == 0 || compare_places(&leaf->start, indexed) <= 0);
        g_assert(leaf->position + 1 == section->leaf_count ||
                 compare_places(indexed, &section->leaves[leaf->position + 1]->start) <= 0);
        seen |= lane_bit(lane);
    }
    g_assert(leaf->count > 0 && seen == leaf->occupied &&
             leaf->count == (uint32_t)__builtin_popcountll(seen));
    g_assert(compare_slots(&leaf->first, &leaf->lanes[leaf->order[0]]) == 0);
}

static void check_section(const Section *section)
{
    for (uint32_t position = 0; position < section->leaf_count; position++) {
        const Leaf *leaf = section->leaves[position];
        g_assert(leaf->position == position && section->leaf_ids[position] == leaf->id);
        check_leaf(leaf);
        const Branch *branch = &section->branches[leaf->id / LANE_COUNT];
        unsigned place = leaf->id % LANE_COUNT;
        g_assert(branch->leaves[place] == leaf && (branch->live & lane_bit(place)));
        g_assert(branch->positions[place].number == position &&
                 branch->insertions[place] == leaf->inserted_at);
        g_assert(leaf->inserted_at <= branch->changes[place] && branch->changes[place] <= branch->changed_at);
    }
    uint32_t live = 0;
    for (uint32_t i = 0; i < section->branch_count; i++)
        live += (uint32_t)__builtin_popcountll(section->branches[i].live);
    g_assert(live == section->leaf_count);
}

bool sections_are_sound(MatchIndex *index)
{
    for (guint i = 0; i < index->sections->len && index_may_check(index, CHECK_SECTIONS); i++) {
        const Section *section = index->sections->pdata[i];
        index->work_on_checks[CHECK_SECTIONS] += section->leaf_count;
        check_section(section);
    }
    return true;
}

static bool makes_offer(MatchIndex *index, const Job *job, const SlotState *state, OfferKind kind,
                        Offer *offer)
{
    bool offered = offer_make(index->matcher, job, state, offer) == REFUSAL_NONE && offer->kind == kind;
    evaluator_reset(index->matcher->evaluator);
    return offered;
}

/* It starts at another slot for each search, since the allowance may not cover them all. */
bool offering_slots_have_lanes(MatchIndex *index, const Request *request)
{
    guint count = index->matcher->classes->offering->len;
    for (guint i = 0; i < count && index_may_check(index, CHECK_LANELESS); i++) {
        guint place = (i + index->searches) % count;
        const SlotState *state = &index->matcher->states[place];
        const LaneRef *refs = index->lanes_of[place].refs;
        bool occupied = state->slot->occupant != NULL;
        for (int which = 0; which <= occupied; which++) {
            OfferKind kind = which == 1 ? OFFER_PRIORITY_PREEMPTION
                             : occupied ? OFFER_RANK_PREEMPTION
                                        : OFFER_FREE;
            Offer offer;
            if (refs[which].leaf == NULL)
                g_assert(request->max_cost[kind] < 0 ||
                         !makes_offer(index, request->job, state, kind, &offer));
            else
                g_assert(!state->removed && refs[which].leaf->lanes[refs[which].lane].state == state);
        }
    }
    return true;
}

static bool lane_offers(const IndexSearch *search, const Leaf *leaf, unsigned lane, Offer *offer)
{
    const SlotState *state = leaf->lanes[lane].state;
    if (leaf->section->merged)
        return step_offers(search, (const MergeStep *)state, offer) && offer->kind == leaf->section->kind;
    return makes_offer(search->index, search->request->job, state, leaf->section->kind, offer);
}

/* A step's offer comes with its ranks. */
static bool lane_offers_with_ranks(const IndexSearch *search, const Leaf *leaf, unsigned lane, Offer *offer)
{
    bool offers = lane_offers(search, leaf, lane, offer);
    if (offers && !leaf->section->merged)
        offer_add_ranks(search->index->matcher, search->request->job, leaf->lanes[lane].state, offer);
    return offers;
}

bool lanes_offer_nothing(const IndexSearch *search, const Leaf *leaf, Mask lanes)
{
    Offer offer;
    while (lanes != 0 && index_may_check(search->index, CHECK_RULED_OUT))
        g_assert(!lane_offers(search, leaf, take_lane(&lanes), &offer));
    return true;
}

bool closed_leaves_offer_nothing(const IndexSearch *search)
{
    MatchIndex *index = search->index;
    const Section *section = search->plan->section;
    for (uint32_t i = 0; i < section->leaf_count && index_may_check(index, CHECK_CLOSED); i++) {
        const Leaf *leaf = section->leaves[(i + index->searches) % section->leaf_count];
        if (!is_closed(search->closed, leaf->id)) {
            g_assert(leaf->position >= search->closed->first_open);
            continue;
        }
        Mask lanes = leaf->occupied & ~barred_lanes(search, leaf);
        if (search->never != NULL)
            lanes &= ~lane_results_at(index, search->never, leaf)->known;
        Offer offer;
        while (lanes != 0 && index_may_check(index, CHECK_CLOSED))
            g_assert(!lane_offers(search, leaf, take_lane(&lanes), &offer) ||
                     offer.cost > search->request->max_cost[section->kind]);
    }
    return true;
}

bool leaves_are_outranked(const IndexSearch *search, const Branch *branch, Mask leaves)
{
    while (leaves != 0) {
        const Leaf *leaf = branch->leaves[take_lane(&leaves)];
        for (Mask lanes = leaf->occupied; lanes != 0 && index_may_check(search->index, CHECK_OUTRANKED);) {
            unsigned lane = take_lane(&lanes);
            Offer offer;
            if (!lane_offers_with_ranks(search, leaf, lane, &offer))
                continue;
            g_assert(offer_compare(search->best, &offer) < 0);
        }
    }
    return true;
}

/* This covers every kind of remembered rank: the lane's own, a binding's and the view's. */
bool top_is_best(const IndexSearch *search, const Leaf *leaf, Mask lanes)
{
    const LeafView *view = &leaf->view;
    Offer top = {.slot = leaf->lanes[view->top].state->slot};
    memcpy(top.ranks, view->top_ranks, sizeof top.ranks);
    while (lanes != 0 && index_may_check(search->index, CHECK_RANKS)) {
        unsigned lane = take_lane(&lanes);
        Offer offer;
        if (!lane_offers_with_ranks(search, leaf, lane, &offer))
            continue;
        g_assert(lane == view->top && !leaf->section->merged ? offer_compare(&top, &offer) == 0
                                                             : offer_compare(&top, &offer) <= 0);
    }
    return true;
}

#endif
