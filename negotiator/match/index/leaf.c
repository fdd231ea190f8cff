/* Finding the best offer in one leaf: limits first, then ranks, and the other clauses only if a lane could
 * win. */
#include "negotiator/match/index/search.h"

#include <string.h>

static Mask within_limit(const Limit *limit, const Block *block)
{
    if (limit->op == OP_GREATER_OR_EQUAL && limit->number > block->greatest)
        return 0;
    if (limit->op == OP_GREATER_OR_EQUAL && limit->number <= block->least)
        return numeric_lanes(&block->types);
    return numeric_lanes(&block->types) & cells_compare_with(limit->op, block->cells, limit->number);
}

static Mask apply_limits(Index *index, const Track *track, const Leaf *leaf, Mask lanes, Mask *unsure)
{
    for (const Limit *limit = track->limits; lanes != 0 && limit < track->limits + track->limit_count;
         limit++) {
        const Block *block = column_block(index, limit->column, leaf, lanes);
        Mask unknown = (block->types.of[LANE_BOXED] | block->types.of[LANE_UNSURE]) & lanes;
        *unsure |= unknown;
        lanes &= within_limit(limit, block) | unknown;
    }
    return lanes;
}

static Mask apply_clauses(Index *index, Binding *const *clauses, uint32_t count, const Leaf *leaf, Mask lanes,
                          Mask *unsure)
{
    for (uint32_t i = 0; lanes != 0 && i < count; i++)
        lanes = clause_run(index, clauses[i], leaf, lanes, unsure);
    return lanes;
}

static void forget_ranks(LeafView *view, Mask lanes)
{
    view->top_of = 0;
    for (RankLevel level = 0; level < RANK_COUNT; level++)
        view->ranked[level] &= ~lanes;
}

static Mask without_set_aside(const Index *index, const Leaf *leaf, Mask lanes)
{
    for (Mask rest = index_bars_pairs(index) ? lanes : 0; rest != 0;) {
        unsigned lane = take_lane(&rest);
        if (screen_bars_slot_from(index->matcher->screen, leaf->lanes[lane].state->slot, index->job))
            lanes &= ~lane_bit(lane);
    }
    return lanes;
}

/* Brings the leaf's view up to date for this track. */
static void look_at(Index *index, Track *track, Leaf *leaf)
{
    LeafView *view = &leaf->view;
    Mask fresh = view->track == track->serial ? born_since(leaf, view->stamp) : ~(Mask)0;
    view->alive &= leaf->occupied & ~fresh;
    if (fresh == 0)
        return;
    view->track = track->serial;
    view->stamp = leaf->born_at;
    forget_ranks(view, fresh);

    Mask unsure = leaf->doubtful;
    Mask lanes =
        apply_limits(index, track, leaf, without_set_aside(index, leaf, fresh & leaf->occupied), &unsure);
    if (lanes != 0 && !track->bound) {
        track_bind(index, track);
        lanes = apply_limits(index, track, leaf, lanes, &unsure);
    }
    view->alive |= track->hopeless ? 0 : lanes;
    view->untested |= fresh;
    view->unsure = (view->unsure & ~fresh) | (track->doubtful ? fresh : unsure & fresh);
}

static unsigned first_in_order(const Leaf *leaf, Mask lanes)
{
    if ((lanes & (lanes - 1)) == 0)
        return first_lane(lanes);
    const uint8_t *lane = leaf->order;
    while (!(lanes & lane_bit(*lane)))
        lane++;
    return *lane;
}

static const Cell *dynamic_ranks(Search *search, Leaf *leaf, RankLevel level, Mask lanes)
{
    LeafView *view = &leaf->view;
    if (view->ranks[level] == NULL)
        view->ranks[level] = intern_allocate(leaf->section->store, LANE_COUNT * sizeof(Cell));
    if (lanes & ~view->ranked[level]) {
        Mask missing = lanes & ~view->ranked[level];
        track_rank(search->index, search->track, leaf, level, missing, view->ranks[level]);
        view->ranked[level] |= missing;
    }
    return view->ranks[level];
}

/* Those of the lanes that tie with the first of them in a knob that the order gives. */
static Mask tied_for_first(const Leaf *leaf, RankKnob knob, Mask lanes)
{
    if (knob == KNOB_PRE_JOB && leaf->is_level)
        return lanes;
    double top = leaf->lanes[first_in_order(leaf, lanes)].ranks[knob];
    for (Mask rest = lanes; rest != 0;) {
        unsigned lane = take_lane(&rest);
        if (leaf->lanes[lane].ranks[knob] != top)
            lanes &= ~lane_bit(lane);
    }
    return lanes;
}

/* Leaves in the view the best of these lanes, and its ranks. */
static void find_top(Search *search, Leaf *leaf, Mask lanes)
{
    LeafView *view = &leaf->view;
    if ((lanes & ~view->top_of) == 0 && (lanes & lane_bit(view->top)))
        return;
    view->top_of = lanes;
    for (RankLevel level = 0; search->dynamic >> level != 0; level++) {
        bool several = (lanes & (lanes - 1)) != 0;
        if (search->dynamic >> level & 1) {
            const Cell *ranks = dynamic_ranks(search, leaf, level, lanes);
            view->top_ranks[level] = several ? cells_maximum(ranks, lanes) : ranks[first_lane(lanes)].number;
            if (several)
                lanes &= cells_compare_with(OP_EQUAL, ranks, view->top_ranks[level]);
        } else if (several && level != RANK_JOB && level != RANK_KIND) {
            lanes = tied_for_first(leaf, level_knob(level), lanes);
        }
    }
    view->top = first_in_order(leaf, lanes);
    for (RankLevel level = 0; level < RANK_COUNT; level++)
        if (!(search->dynamic >> level & 1))
            view->top_ranks[level] = static_rank(search, &leaf->lanes[view->top], level);
}

static bool top_could_win(Search *search, Leaf *leaf, Mask lanes)
{
    find_top(search, leaf, lanes);
    if (!search->found)
        return true;
    const double *ranks = leaf->view.top_ranks;
    for (RankLevel level = 0; level < RANK_COUNT; level++)
        if (ranks[level] != search->best->ranks[level])
            return ranks[level] > search->best->ranks[level];
    return strcmp(leaf->lanes[leaf->view.top].name, search->best->slot->name) < 0;
}

/* All but the ranks. */
static bool make_offer(const Search *search, const SlotState *state, bool unsure, Offer *offer)
{
    Matcher *matcher = search->index->matcher;
    const Track *track = search->track;
    const Section *section = track->section;
    const Job *job = search->request->job;
    if (section->kind == OFFER_PRIORITY_PREEMPTION && state->slot->claimant == job->submitter)
        return false;
    if (unsure || search->index->sides.near_limits) {
        bool offered = offer_make(matcher, job, state, offer) == REFUSAL_NONE && offer->kind == section->kind;
        evaluator_reset(matcher->evaluator);
        return offered;
    }
    offer->slot = state->slot;
    offer->merged = (Victims){0};
    offer->kind = section->kind;
    offer->cut_count = section->cutter != NULL ? section->cutter->resources->count : 0;
    for (uint32_t i = 0; i < offer->cut_count; i++)
        offer->cut[i] = track->cut->portions[i];
    offer->cost = isnan(track->cost) ? offer_cost(matcher, state, offer) : track->cost;
    return true;
}

/* What a leaf's refusals mean for later searches. */
typedef struct {
    bool lasting;
    double least_cost;
} Refusals;

static bool is_admitted(Search *search, const Leaf *leaf, unsigned lane, Offer *offer, Refusals *refusals)
{
    const Request *request = search->request;
    Admission admission = request->admit != NULL ? request->admit(offer, request->data) : ADMIT_YES;
    if (admission == ADMIT_NEVER && search->progress != NULL)
        verdict_at(search->index, &search->progress->never, leaf)->known |= lane_bit(lane);
    refusals->lasting &= admission != ADMIT_NO;
    return admission == ADMIT_YES;
}

static bool try_lane(Search *search, Leaf *leaf, unsigned lane, bool unsure, Refusals *refusals)
{
    Offer offer;
    bool offered = make_offer(search, leaf->lanes[lane].state, unsure, &offer);
    if (!offered || offer.cost > search->request->max_cost[offer.kind]) {
        if (search->fleeting && unsure)
            refusals->lasting = false;
        else if (offered)
            refusals->least_cost = MIN(refusals->least_cost, offer.cost);
        else
            leaf->view.alive &= ~lane_bit(lane);
        return false;
    }
    memcpy(offer.ranks, leaf->view.top_ranks, sizeof offer.ranks);
    if (!is_admitted(search, leaf, lane, &offer, refusals))
        return false;
    if (search->best != NULL) {
        memcpy(search->best, &offer, offsetof(Offer, cut));
        for (uint32_t i = 0; i < offer.cut_count; i++)
            search->best->cut[i] = offer.cut[i];
    }
    return true;
}

static Mask test_lanes(Search *search, Leaf *leaf, Mask lanes)
{
    LeafView *view = &leaf->view;
    Mask untested = view->untested & view->alive;
    if (untested & lanes) {
        const Track *track = search->track;
        view->alive &= ~untested | apply_clauses(search->index, track->clauses, track->lasting_count, leaf,
                                                 untested, &view->unsure);
        view->untested = 0;
    }
    return lanes & view->alive;
}

void search_leaf(Search *search, Leaf *leaf, Mask lanes)
{
    Track *track = search->track;
    LeafView *view = &leaf->view;
    look_at(search->index, track, leaf);
    lanes &= view->alive;
    if (lanes != 0 && search->progress != NULL && search->progress->never.room > 0)
        lanes &= ~verdict_at(search->index, &search->progress->never, leaf)->known;
    if (search->fleeting)
        forget_ranks(view, ~(Mask)0);
    if (lanes != 0 && search->found && !track->costly_ranks && !top_could_win(search, leaf, lanes))
        return;

    Mask tested = test_lanes(search, leaf, lanes);
    Mask unsure = view->unsure;
    lanes = apply_clauses(search->index, track->clauses + track->lasting_count,
                          track->clause_count - track->lasting_count, leaf, tested, &unsure);
    Refusals refusals = {.lasting = lanes == tested, .least_cost = INFINITY};
    while (lanes != 0) {
        if (search->best != NULL && !top_could_win(search, leaf, lanes))
            return;
        unsigned lane = search->best != NULL ? view->top : first_lane(lanes);
        if (try_lane(search, leaf, lane, (unsure & lane_bit(lane)) != 0, &refusals)) {
            search->found = true;
            return;
        }
        lanes &= ~lane_bit(lane);
    }
    if (search->progress == NULL || !refusals.lasting)
        return;
    progress_close(search->progress, leaf, refusals.least_cost);
    if (view->alive == 0)
        progress_close(&track->progress, leaf, INFINITY);
}
