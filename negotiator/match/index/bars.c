/* The lanes that each Bar has, so that a search passes over them a leaf at a time.
 *
 * A lane leaves a bar when a slot is inserted there, or when the matcher's undo log takes it out again. A bar
 * gets its memory only once its refusals have paid for it, since most classes of jobs meet only a few. */
#include "negotiator/match/index/search.h"

enum {
    LEAVES_PER_PAGE = 16,
    LEAVES_PER_REFUSAL = 2,
};

typedef struct {
    Mask lanes;
    uint32_t stamp;
} BarredInLeaf;

struct BarredLanes {
    IdTable sections; /* each has an IdTable of pages of BarredInLeaf */
};

static Mask *barred_in(MatchIndex *index, BarredLanes *barred, const Leaf *leaf)
{
    InternStore *store = &index->partial.store;
    const Section *section = leaf->section;
    IdTable *pages =
        id_table_get(&barred->sections, store, section->index, index->sections->len, sizeof *pages);
    BarredInLeaf *page =
        id_table_get(pages, store, leaf->id / LEAVES_PER_PAGE, section->id_limit / LEAVES_PER_PAGE + 1,
                     LEAVES_PER_PAGE * sizeof *page);
    BarredInLeaf *here = &page[leaf->id % LEAVES_PER_PAGE];
    if (here->lanes != 0)
        here->lanes &= ~inserted_since(leaf, here->stamp);
    here->stamp = leaf->inserted_at;
    return &here->lanes;
}

BarEntry index_bar(MatchIndex *index, Bar *bar, const Offer *offer)
{
    uint32_t place = offer->slot->offering_at;
    if (place == NOWHERE || index->lanes_of[place].changed || offer->merged.count > 0)
        return (BarEntry){0};
    const LaneRef *ref = &index->lanes_of[place].refs[offer->kind == OFFER_PRIORITY_PREEMPTION];
    if (ref->leaf == NULL || ref->leaf->section->kind != offer->kind)
        return (BarEntry){0};
    if (bar->lanes == NULL) {
        if (++bar->refusals * LEAVES_PER_REFUSAL < ref->leaf->section->leaf_count)
            return (BarEntry){0};
        bar->lanes = intern_allocate(&index->partial.store, sizeof(BarredLanes));
    }
    Mask *lanes = barred_in(index, bar->lanes, ref->leaf);
    if (*lanes & lane_bit(ref->lane))
        return (BarEntry){0};
    *lanes |= lane_bit(ref->lane);
    return (BarEntry){lanes, lane_bit(ref->lane)};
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
    for (uint32_t i = 0; i < search->bar_count; i++)
        lanes |= *barred_in(search->index, search->bars[i], leaf);
    return lanes;
}
