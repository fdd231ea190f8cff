/* The lanes that each Bar has, so that a search passes over them a leaf at a time, and with bounds on the
 * other lanes (bounds.c) a branch at a time.
 *
 * A lane leaves a bar when a slot is inserted there, or when the matcher's undo log takes it out again. A bar
 * gets its memory only once its refusals have paid for it, since most classes of jobs meet only a few. */
#include "negotiator/match/index/search.h"

enum {
    LEAVES_PER_REFUSAL = 2,
    /* Nor has it bounds before so many walks have been long. */
    MANY_WALKS = 64,
};

struct BarredLanes {
    IdTable sections; /* each has an IdTable of BarredBranch */
    uint32_t long_walks;
};

/* NULL if the bar has never had a lane there. */
static BarredBranch *find_branch(const BarredLanes *barred, const Section *section, uint32_t branch)
{
    const IdTable *branches =
        section->index < barred->sections.room ? barred->sections.items[section->index] : NULL;
    return branches != NULL && branch < branches->room ? branches->items[branch] : NULL;
}

Mask barred_in_leaf(BarredBranch *branch, const Leaf *leaf)
{
    unsigned place = leaf->id % LANE_COUNT;
    if (branch->lanes[place] != 0)
        branch->lanes[place] &= ~inserted_since(leaf, branch->stamps[place]);
    branch->stamps[place] = leaf->inserted_at;
    return branch->lanes[place];
}

/* NULL if no lane is known to stand for the offer. */
static const LaneRef *lane_of_offer(const MatchIndex *index, const Offer *offer)
{
    uint32_t place = offer->slot->offering_at;
    if (offer->merged.count > 0)
        return offer == index->judged.offer ? index->judged.step : NULL;
    if (place == NOWHERE || index->lanes_of[place].changed)
        return NULL;
    return &index->lanes_of[place].refs[offer->kind == OFFER_PRIORITY_PREEMPTION];
}

BarEntry index_bar(MatchIndex *index, Bar *bar, const Offer *offer)
{
    const LaneRef *ref = lane_of_offer(index, offer);
    if (ref == NULL || ref->leaf == NULL || ref->leaf->section->kind != offer->kind)
        return (BarEntry){0};
    InternStore *store = &index->partial.store;
    const Section *section = ref->leaf->section;
    if (bar->lanes == NULL) {
        if (++bar->refusals * LEAVES_PER_REFUSAL < section->leaf_count)
            return (BarEntry){0};
        bar->lanes = intern_allocate(store, sizeof(BarredLanes));
    }
    IdTable *branches =
        id_table_get(&bar->lanes->sections, store, section->index, index->sections->len, sizeof *branches);
    BarEntry entry = {id_table_get(branches, store, ref->leaf->id / LANE_COUNT, section->branch_count,
                                   sizeof(BarredBranch)),
                      ref->leaf->id % LANE_COUNT, ref->lane};
    if (barred_in_leaf(entry.branch, ref->leaf) & lane_bit(entry.lane))
        return (BarEntry){0};
    entry.branch->lanes[entry.leaf] |= lane_bit(entry.lane);
    entry.branch->changes[entry.leaf] = ++entry.branch->clock;
    return entry;
}

void index_unbar(BarEntry entry)
{
    entry.branch->lanes[entry.leaf] &= ~lane_bit(entry.lane);
    entry.branch->changes[entry.leaf] = ++entry.branch->clock;
}

void recall_bars(IndexSearch *search)
{
    const Request *request = search->request;
    for (uint32_t i = 0; i < request->bar_count; i++)
        if (request->bars[i]->lanes != NULL)
            search->bars[search->bar_count++] = request->bars[i]->lanes;
}

Mask barred_lanes(const IndexSearch *search, const Leaf *leaf)
{
    Mask lanes = 0;
    for (uint32_t i = 0; i < search->bar_count; i++) {
        BarredBranch *branch = find_branch(search->bars[i], leaf->section, leaf->id / LANE_COUNT);
        lanes |= branch != NULL ? barred_in_leaf(branch, leaf) : 0;
    }
    return lanes;
}

void close_by_bars(IndexSearch *search)
{
    Section *section = search->plan->section;
    for (uint32_t i = 0; i < search->bar_count; i++) {
        if (search->bars[i]->long_walks < MANY_WALKS) {
            search->bars[i]->long_walks++;
            continue;
        }
        LeafSet set = {.section = section, .core_level = plan_core_level(search->plan)};
        for (; set.branch < section->branch_count; set.branch++) {
            Mask *closed = &search->closed->bits[set.branch];
            set.leaves = section->branches[set.branch].live & ~*closed;
            set.without = find_branch(search->bars[i], section, set.branch);
            if (set.without != NULL)
                *closed |= set.leaves & ~leaves_within_thresholds(search->index, search->plan, set);
        }
    }
}
