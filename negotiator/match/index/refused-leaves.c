#include "negotiator/match/index/refused-leaves.h"

#include "negotiator/match/index/claim-classes.h"

/* The claim classes that a leaf had at its last insertion, and their lanes. */
typedef struct {
    uint32_t stamp, count;
    struct {
        uint32_t number;
        Mask lanes;
    } items[LANE_COUNT];
} LeafClasses;

RefusedLeaves *recall_refused_leaves(const IndexSearch *search)
{
    Section *section = search->plan->section;
    if (!search->reads_usage || section->kind != OFFER_PRIORITY_PREEMPTION)
        return NULL;
    ClaimClasses *claims = matcher_claim_classes(search->index->matcher);
    if (claims->usage_figures == 0 || claims->count == FIRST_CLAIM_CLASS)
        return NULL;
    claim_classes_ask(claims, search->request->job);
    const uintptr_t key[] = {(uintptr_t)claims, (uintptr_t)section};
    RefusedLeaves *refused = intern_record(section->store, key, G_N_ELEMENTS(key), sizeof *refused);
    if (refused->branch_count < section->branch_count) {
        refused->branch_count = section->branch_count;
        refused->by_branch = intern_allocate(section->store, refused->branch_count * sizeof(Mask));
    }
    if (refused->version != claims->version || refused->clock != section->clock)
        memset(refused->by_branch, 0, refused->branch_count * sizeof(Mask));
    refused->version = claims->version;
    refused->clock = section->clock;
    refused->all = !claims->any_open;
    return refused;
}

static void list_classes(LeafClasses *classes, const ClaimClasses *claims, const Leaf *leaf)
{
    classes->stamp = leaf->inserted_at;
    classes->count = 0;
    for (Mask rest = leaf->occupied; rest != 0;) {
        unsigned lane = take_lane(&rest);
        uint32_t number = claims->class_of[leaf->lanes[lane].state->slot->index], place = 0;
        while (place < classes->count && classes->items[place].number != number)
            place++;
        if (place == classes->count) {
            classes->items[classes->count++].number = number;
            classes->items[place].lanes = 0;
        }
        classes->items[place].lanes |= lane_bit(lane);
    }
}

bool leaf_is_refused(const IndexSearch *search, RefusedLeaves *refused, const Leaf *leaf)
{
    const Section *section = leaf->section;
    const ClaimClasses *claims = search->index->matcher->claims;
    LeafClasses *classes =
        id_table_get(&refused->classes, section->store, leaf->id, section->id_limit, sizeof *classes);
    if (classes->count == 0 || classes->stamp != leaf->inserted_at)
        list_classes(classes, claims, leaf);
    for (uint32_t i = 0; i < classes->count; i++)
        if (claims->permissions[classes->items[i].number] != PERMISSION_REFUSED &&
            (classes->items[i].lanes & leaf->occupied) != 0)
            return false;
    INVARIANT(lanes_offer_nothing(search, leaf, leaf->occupied));
    refused->by_branch[leaf->id / LANE_COUNT] |= lane_bit(leaf->id % LANE_COUNT);
    return true;
}
