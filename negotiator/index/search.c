/* The search for a job's best offer: section by section, and in each from the best leaf down, until no
 * leaf that is left can beat what has been found. */
#include "negotiator/index/index-private.h"

#include <string.h>

/* Past this, plans are forgotten and made again as they are needed. */
static const size_t MAX_PLAN_BYTES = (size_t)192 << 20;

typedef struct {
    Index *index;
    const Request *request;
    Plan *plan;
    Offer *best; /* NULL if any offer will do */
    bool found;

    Track *track;
    Progress *progress; /* NULL if only some slots are looked at */
    unsigned dynamic;   /* a bit for each rank level that the section's order does not give */
    bool fleeting;      /* what the plain evaluator says may not hold for the next search */
} Search;

static Index *index_new(Matcher *matcher)
{
    const Pool *pool = matcher->pool;
    Index *index = g_new0(Index, 1);
    index->matcher = matcher;
    sides_init(&index->sides, matcher);
    index->folder = folder_new(&index->sides);
    index->seatings = g_new0(Seating *, 2 * (size_t)pool->families->len);
    index->seats = g_new0(SlotSeats, pool->offering->len);
    index->sections = g_ptr_array_new();
    index->changed = g_ptr_array_new();
    index->plans = g_new0(Plan *, pool->profiles->len);
    index->key = g_array_new(FALSE, FALSE, sizeof(uintptr_t));
    index_seat_slots(index);
    return index;
}

void index_free(Index *index)
{
    intern_store_clear(&index->plan_store);
    folder_free(index->folder);
    sides_clear(&index->sides);
    g_ptr_array_unref(index->sections);
    g_ptr_array_unref(index->changed);
    g_array_unref(index->key);
    g_free(index->seatings);
    g_free(index->seats);
    g_free(index->plans);
    g_free(index->memos);
    g_free(index);
}

static Mask apply_limits(Index *index, const Track *track, const Leaf *leaf, Mask lanes, Mask *unsure)
{
    for (const Limit *limit = track->limits; lanes != 0 && limit < track->limits + track->limit_count;
         limit++) {
        const Block *block = column_block(index, limit->column, leaf, lanes);
        Mask unknown = (block->types.of[LANE_BOXED] | block->types.of[LANE_UNSURE]) & lanes;
        *unsure |= unknown;
        lanes &= (numeric_lanes(&block->types) & cells_compare_with(limit->op, block->cells, limit->number)) |
                 unknown;
    }
    return lanes;
}

static Mask apply_clauses(Index *index, const Track *track, const Leaf *leaf, uint32_t first, uint32_t end,
                          Mask lanes, Mask *unsure)
{
    for (uint32_t i = first; lanes != 0 && i < end; i++)
        lanes = clause_run(index, track->clauses[i], &track->cut->job, leaf, lanes, unsure);
    return lanes;
}

/* Brings the leaf's view up to date for this track. */
static void look_at(Index *index, Track *track, Leaf *leaf)
{
    LeafView *view = &leaf->view;
    Mask fresh = view->track == track->serial ? born_since(leaf, view->stamp) : ~(Mask)0;
    view->track = track->serial;
    view->stamp = leaf->born_at;
    view->alive &= leaf->occupied & ~fresh;
    if (fresh == 0)
        return;
    view->top_of = 0;
    view->never &= ~fresh;
    for (RankLevel level = 0; level < RANK_COUNT; level++)
        view->ranked[level] &= ~fresh;

    Mask unsure = leaf->doubtful;
    Mask lanes = apply_limits(index, track, leaf, fresh & leaf->occupied, &unsure);
    if (lanes != 0 && !track->bound) {
        track_bind(index, track);
        lanes = apply_limits(index, track, leaf, lanes, &unsure);
    }
    if (!track->hopeless)
        view->alive |= apply_clauses(index, track, leaf, 0, track->lasting_count, lanes, &unsure);
    view->unsure = (view->unsure & ~fresh) | (track->doubtful ? fresh : unsure & fresh);
}

static double static_rank(const Search *search, const Entrant *entrant, RankLevel level)
{
    if (level == RANK_JOB)
        return search->plan->rank_varies ? INFINITY : search->plan->fixed_rank;
    return level == RANK_KIND ? entrant->seating->kind : entrant->ranks[level_knob(level)];
}

/* Whether the best offer so far is preferred to this lane's, and to those of all that come after it. */
static bool outranks_the_rest(const Search *search, const Entrant *entrant)
{
    for (RankLevel level = 0; level < RANK_COUNT; level++) {
        if (search->dynamic >> level & 1)
            return false;
        double rank = static_rank(search, entrant, level);
        if (rank != search->best->ranks[level])
            return rank < search->best->ranks[level];
    }
    return strcmp(entrant->name, search->best->slot->name) > 0;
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
    Mask missing = lanes & ~view->ranked[level];
    if (missing != 0)
        track_rank(search->index, search->track, leaf, level, missing, view->ranks[level]);
    view->ranked[level] |= missing;
    return view->ranks[level];
}

/* Those of the lanes that tie with the first of them in a knob that the order gives. */
static Mask tied_for_first(const Leaf *leaf, RankKnob knob, Mask lanes)
{
    if (knob == KNOB_PRE_JOB &&
        leaf->lanes[leaf->order[0]].ranks[knob] == leaf->lanes[leaf->order[leaf->count - 1]].ranks[knob])
        return lanes;
    double top = leaf->lanes[first_in_order(leaf, lanes)].ranks[knob];
    for (Mask rest = lanes; rest != 0;) {
        unsigned lane = take_lane(&rest);
        if (leaf->lanes[lane].ranks[knob] != top)
            lanes &= ~lane_bit(lane);
    }
    return lanes;
}

static unsigned best_lane(Search *search, Leaf *leaf, Mask lanes)
{
    LeafView *view = &leaf->view;
    if (search->dynamic == 0)
        return first_in_order(leaf, lanes);
    if ((lanes & ~view->top_of) == 0 && (lanes & view->top) != 0)
        return first_lane(view->top);
    view->top_of = lanes;
    for (RankLevel level = 0; search->dynamic >> level != 0 && (lanes & (lanes - 1)) != 0; level++) {
        if (search->dynamic >> level & 1) {
            const Cell *ranks = dynamic_ranks(search, leaf, level, lanes);
            lanes &= cells_compare_with(OP_EQUAL, ranks, cells_maximum(ranks, lanes));
        } else if (level != RANK_JOB && level != RANK_KIND) {
            lanes = tied_for_first(leaf, level_knob(level), lanes);
        }
    }
    view->top = lane_bit(first_in_order(leaf, lanes));
    return first_lane(view->top);
}

/* Fills in the ranks, unless the best offer so far is preferred. */
static bool rank_lane(Search *search, Leaf *leaf, unsigned lane, double *ranks)
{
    const Entrant *entrant = &leaf->lanes[lane];
    bool ahead = !search->found;
    for (RankLevel level = 0; level < RANK_COUNT; level++) {
        ranks[level] = search->dynamic >> level & 1
                           ? dynamic_ranks(search, leaf, level, lane_bit(lane))[lane].number
                           : static_rank(search, entrant, level);
        if (!ahead && ranks[level] < search->best->ranks[level])
            return false;
        ahead = ahead || ranks[level] > search->best->ranks[level];
    }
    return ahead || strcmp(entrant->name, search->best->slot->name) < 0;
}

/* All but the ranks. */
static bool make_offer(const Search *search, const SlotState *state, bool unsure, Offer *offer)
{
    Matcher *matcher = search->index->matcher;
    const Track *track = search->track;
    const Section *section = track->section;
    const Job *job = search->request->job;
    if (section->kind == OFFER_PRIORITY_PREEMPTION && state->slot->occupant == job->submitter)
        return false;
    if (unsure || search->index->sides.near_limits) {
        bool offered = offer_make(matcher, job, state, offer) == REFUSAL_NONE && offer->kind == section->kind;
        evaluator_reset(matcher->evaluator);
        return offered;
    }
    offer->slot = state->slot;
    offer->kind = section->kind;
    offer->cut_count = section->cutter != NULL ? section->cutter->resources->count : 0;
    for (uint32_t i = 0; i < offer->cut_count; i++)
        offer->cut[i] = track->cut->portions[i];
    offer->cost = isnan(track->cost) ? offer_cost(matcher, state, offer) : track->cost;
    return true;
}

static void close_leaf(Progress *progress, const Leaf *leaf, double least_refused)
{
    progress->closed[leaf->id / LANE_COUNT] |= lane_bit(leaf->id % LANE_COUNT);
    progress->least_refused = MIN(progress->least_refused, least_refused);
}

/* What a leaf's refusals mean for later searches. */
typedef struct {
    bool lasting;
    double least_cost;
} Refusals;

static bool try_lane(Search *search, Leaf *leaf, unsigned lane, bool unsure, Offer *offer, Refusals *refusals)
{
    const Request *request = search->request;
    if (!make_offer(search, leaf->lanes[lane].state, unsure, offer)) {
        if (search->fleeting && unsure)
            refusals->lasting = false;
        else
            leaf->view.alive &= ~lane_bit(lane);
        return false;
    }
    if (offer->cost > request->max_cost[offer->kind]) {
        refusals->least_cost = MIN(refusals->least_cost, offer->cost);
        refusals->lasting &= !(search->fleeting && unsure);
        return false;
    }
    Admission admission = request->admit != NULL ? request->admit(offer, request->data) : ADMIT_YES;
    if (admission == ADMIT_NEVER && search->progress != NULL)
        leaf->view.never |= lane_bit(lane);
    refusals->lasting &= admission != ADMIT_NO;
    return admission == ADMIT_YES;
}

static Mask open_lanes(Search *search, Leaf *leaf, Mask lanes, Mask *unsure, Refusals *refusals)
{
    Track *track = search->track;
    LeafView *view = &leaf->view;
    look_at(search->index, track, leaf);
    lanes &= view->alive;
    if (lanes != 0 && search->progress != NULL) {
        if (view->never_for != search->progress->serial)
            view->never = 0;
        view->never_for = search->progress->serial;
        lanes &= ~view->never;
    }
    *unsure = view->unsure;
    if (lanes != 0 && search->fleeting) {
        memset(view->ranked, 0, sizeof view->ranked);
        view->top_of = 0;
    }
    Mask passing =
        apply_clauses(search->index, track, leaf, track->lasting_count, track->clause_count, lanes, unsure);
    refusals->lasting = passing == lanes;
    return passing;
}

static void search_leaf(Search *search, Leaf *leaf, Mask lanes)
{
    Mask unsure = 0;
    Refusals refusals = {.least_cost = INFINITY};
    for (lanes = open_lanes(search, leaf, lanes, &unsure, &refusals); lanes != 0;) {
        Offer offer;
        unsigned lane = search->best != NULL ? best_lane(search, leaf, lanes) : first_lane(lanes);
        if (search->best != NULL && !rank_lane(search, leaf, lane, offer.ranks))
            return;
        if (try_lane(search, leaf, lane, (unsure & lane_bit(lane)) != 0, &offer, &refusals)) {
            if (search->best != NULL)
                memcpy(search->best, &offer, offsetof(Offer, cut) + offer.cut_count * sizeof(Portion));
            search->found = true;
            return;
        }
        lanes &= ~lane_bit(lane);
    }
    if (search->progress == NULL || !refusals.lasting)
        return;
    close_leaf(search->progress, leaf, refusals.least_cost);
    if (leaf->view.alive == 0)
        close_leaf(&search->track->progress, leaf, INFINITY);
}

static bool is_settled(const Search *search, const Entrant *entrant)
{
    return search->found && (search->best == NULL || outranks_the_rest(search, entrant));
}

static bool enter_section(Search *search, Section *section, const Entrant *best_entrant)
{
    double max_cost = search->request->max_cost[section->kind];
    if (max_cost < section->least_cost)
        return false;
    search->dynamic = (unsigned)search->plan->rank_varies << RANK_JOB;
    for (RankKnob knob = 0; knob < KNOB_COUNT; knob++)
        search->dynamic |= (section->dynamic >> knob & 1) << knob_level(knob);
    if (is_settled(search, best_entrant))
        return false;
    search->fleeting =
        section->kind != OFFER_FREE && (search->index->matcher->slot_figures & STANDING_OF_SLOT_LIVE);
    search->track = plan_track(search->index, search->plan, section);
    return !search->track->hopeless && !(search->track->cost > max_cost);
}

static const Entrant *best_of(const Leaf *leaf)
{
    return &leaf->lanes[leaf->order[0]];
}

static bool is_closed(const Progress *progress, uint32_t leaf_id)
{
    return progress->closed[leaf_id / LANE_COUNT] & lane_bit(leaf_id % LANE_COUNT);
}

static void search_section(Search *search, Section *section)
{
    if (section->leaf_count == 0 || !enter_section(search, section, best_of(section->leaves[0])))
        return;
    Progress *progress = search->progress = track_progress(search->index, search->track, search->request);
    for (uint32_t position = progress->first_open; position < section->leaf_count; position++) {
        uint32_t id = section->leaf_ids[position];
        if (!is_closed(progress, id)) {
            Leaf *leaf = section->leaves[position];
            if (is_settled(search, best_of(leaf)) || search->track->hopeless)
                return;
            search_leaf(search, leaf, ~(Mask)0);
        }
        if (position == progress->first_open && is_closed(progress, id))
            progress->first_open++;
    }
}

static void search_among(Search *search, const GPtrArray *slots)
{
    for (guint i = 0; i < slots->len; i++) {
        uint32_t place = slot_entry(slots->pdata[i])->offering_at;
        for (size_t which = 0; place != NOWHERE && which < 2; which++) {
            const Seat *seat = &search->index->seats[place].seats[which];
            if (seat->leaf != NULL &&
                enter_section(search, seat->leaf->section, &seat->leaf->lanes[seat->lane]))
                search_leaf(search, seat->leaf, lane_bit(seat->lane));
        }
    }
}

static Index *ready_index(Matcher *matcher)
{
    if (matcher->index == NULL)
        matcher->index = index_new(matcher);
    Index *index = matcher->index;
    if (index->changed->len > 0)
        index_reseat_changed(index);
    if (index->plan_store.size > MAX_PLAN_BYTES) {
        intern_store_clear(&index->plan_store);
        memset(index->plans, 0, matcher->pool->profiles->len * sizeof(Plan *));
    }
    index->searches++;
    return index;
}

bool index_search(Matcher *matcher, const Request *request, Offer *best)
{
    Index *index = ready_index(matcher);
    if (index->sections->len == 0)
        return false;
    index->job = request->job;
    Search search = {.index = index, .request = request, .plan = plan_for(index, request->job), .best = best};
    if (best != NULL && !search.plan->ranked)
        plan_find_rank(index, search.plan);
    if (request->among != NULL) {
        search_among(&search, request->among);
        return search.found;
    }
    /* Free slots usually rank first, and then the others need no look. */
    for (int kind = OFFER_FREE; kind >= 0; kind--) {
        for (guint i = 0; request->max_cost[kind] >= 0 && i < index->sections->len; i++) {
            Section *section = index->sections->pdata[i];
            if ((int)section->kind == kind)
                search_section(&search, section);
        }
    }
    return search.found;
}
