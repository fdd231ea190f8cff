/* The search for a job's best offer: section by section, and in each from the best leaf down, until no
 * leaf that is left can beat what has been found. */
#include "negotiator/match/index/search.h"

#include <string.h>

/* Past this, plans are forgotten and made again as they are needed. */
static const size_t MAX_PLAN_BYTES = (size_t)192 << 20;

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
    index->limits = g_array_new(FALSE, FALSE, sizeof(Limit));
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
    g_array_unref(index->limits);
    g_free(index->seatings);
    g_free(index->seats);
    g_free(index->plans);
    g_free(index->memos);
    g_free(index);
}

/* Whether the best offer so far is preferred to this slot's, and to those of all that come after it. */
static bool is_settled(const Search *search, OfferKind kind, const Entrant *entrant)
{
    if (!search->found || search->best == NULL)
        return search->found;
    for (RankLevel level = 0; level < RANK_COUNT; level++) {
        if (search->dynamic >> level & 1)
            return false;
        double rank = level == RANK_KIND ? kind : static_rank(search, entrant, level);
        if (rank != search->best->ranks[level])
            return rank < search->best->ranks[level];
    }
    return strcmp(entrant->name, search->best->slot->name) > 0;
}

static bool enter_section(Search *search, Section *section, const Entrant *best_entrant)
{
    double max_cost = search->request->max_cost[section->kind];
    if (max_cost < section->least_cost)
        return false;
    search->dynamic = section->dynamic_levels | (unsigned)search->plan->rank_varies << RANK_JOB;
    if (is_settled(search, section->kind, best_entrant))
        return false;
    search->fleeting =
        section->kind != OFFER_FREE && (search->index->matcher->slot_figures & FIGURES_OF_SLOT_USAGE);
    search->track = plan_track(search->index, search->plan, section);
    return !search->track->hopeless && !(search->track->cost > max_cost);
}

static bool is_closed(const Progress *progress, uint32_t leaf_id)
{
    return progress->closed[leaf_id / LANE_COUNT] & lane_bit(leaf_id % LANE_COUNT);
}

static void search_section(Search *search, Section *section)
{
    if (section->leaf_count == 0 || !enter_section(search, section, &section->leaves[0]->first))
        return;
    Progress *progress = search->progress = track_progress(search->index, search->track, search->request);
    for (uint32_t position = progress->first_open; position < section->leaf_count; position++) {
        uint32_t id = section->leaf_ids[position];
        if (!is_closed(progress, id)) {
            Leaf *leaf = section->leaves[position];
            if (is_settled(search, section->kind, &leaf->first) || search->track->hopeless)
                return;
            search_leaf(search, leaf, ~(Mask)0);
            if (search->track->bound && !search->track->has_learnt)
                track_learn_failures(search->index, search->track, progress);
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
    if (index->plan_store.region.size > MAX_PLAN_BYTES) {
        intern_store_clear(&index->plan_store);
        memset(index->recent_bindings, 0, sizeof index->recent_bindings);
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
