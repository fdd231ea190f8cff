#include "negotiator/match/index/section.h"

#include <stdlib.h>
#include <string.h>

enum {
    /* Leaves start, and are merged, no fuller than this if their slots move about. */
    ROOMY_COUNT = 48
};

static Branch *branch_of(const Leaf *leaf)
{
    return &leaf->section->branches[leaf->id / LANE_COUNT];
}

static void renumber(Section *section, uint32_t from)
{
    for (uint32_t position = from; position < section->leaf_count; position++) {
        Leaf *leaf = section->leaves[position];
        leaf->position = position;
        section->leaf_ids[position] = leaf->id;
        branch_of(leaf)->positions[leaf->id % LANE_COUNT].number = position;
    }
    section->renumbered_at = ++section->clock;
}

static Leaf *leaf_new(Section *section)
{
    Leaf *leaf = intern_allocate(section->store, sizeof *leaf);
    leaf->section = section;
    leaf->id = section->id_limit++;
    if (leaf->id % LANE_COUNT == 0) {
        uint32_t count = section->branch_count++;
        /* The room doubles at each power of two. */
        if ((count & (count - 1)) == 0)
            section->branches = intern_enlarge(section->store, section->branches, count * sizeof(Branch),
                                               MAX(1, 2 * (size_t)count) * sizeof(Branch));
    }
    return branch_of(leaf)->leaves[leaf->id % LANE_COUNT] = leaf;
}

static Leaf *add_leaf(Section *section, uint32_t position)
{
    uint32_t count = section->leaf_count++;
    if (count == section->leaf_room) {
        section->leaf_room = count * 2 + 1;
        section->leaves = intern_enlarge(section->store, section->leaves, count * sizeof(Leaf *),
                                         section->leaf_room * sizeof(Leaf *));
        section->leaf_ids = intern_enlarge(section->store, section->leaf_ids, count * sizeof(uint32_t),
                                           section->leaf_room * sizeof(uint32_t));
    }
    Leaf *leaf = section->unused != NULL ? section->unused : leaf_new(section);
    section->unused = g_steal_pointer(&leaf->next_unused);
    branch_of(leaf)->live |= lane_bit(leaf->id % LANE_COUNT);
    memmove(section->leaves + position + 1, section->leaves + position, (count - position) * sizeof(Leaf *));
    section->leaves[position] = leaf;
    renumber(section, position);
    return leaf;
}

static void drop_leaf(Leaf *leaf)
{
    Section *section = leaf->section;
    Leaf **place = section->leaves + leaf->position;
    memmove(place, place + 1, (--section->leaf_count - leaf->position) * sizeof(Leaf *));
    renumber(section, leaf->position);
    branch_of(leaf)->live &= ~lane_bit(leaf->id % LANE_COUNT);
    leaf->next_unused = section->unused;
    section->unused = leaf;
}

/* For a leaf that is not empty. */
static void note_change(Leaf *leaf)
{
    leaf->first = leaf->lanes[leaf->order[0]];
    leaf->one_pre_job_rank =
        leaf->first.ranks[KNOB_PRE_JOB] == leaf->lanes[leaf->order[leaf->count - 1]].ranks[KNOB_PRE_JOB];
    Branch *branch = branch_of(leaf);
    branch->changes[leaf->id % LANE_COUNT] = branch->changed_at = ++leaf->section->clock;
}

static void give_lane(Leaf *leaf, uint32_t place, const IndexedSlot *indexed)
{
    Section *section = leaf->section;
    g_assert(leaf->count < LANE_COUNT);
    unsigned lane = first_lane(~leaf->occupied);
    leaf->lanes[lane] = *indexed;
    leaf->occupied |= lane_bit(lane);
    leaf->unresolved =
        indexed->unresolved ? leaf->unresolved | lane_bit(lane) : leaf->unresolved & ~lane_bit(lane);
    if (place < leaf->count)
        memmove(leaf->order + place + 1, leaf->order + place, leaf->count - place);
    leaf->order[place] = (uint8_t)lane;
    leaf->count++;
    *indexed->ref = (LaneRef){leaf, lane};
    note_change(leaf);

    leaf->inserted_before = leaf->inserted_at;
    leaf->lane_stamps[lane] = leaf->inserted_at = section->clock;
    branch_of(leaf)->insertions[leaf->id % LANE_COUNT] = section->clock;
    leaf->last_inserted = lane;
}

/* The last leaf that starts no later than the slot, or else the first. */
static Leaf *find_leaf(const Section *section, const IndexedSlot *indexed)
{
    uint32_t low = 0;
    for (uint32_t high = section->leaf_count; high - low > 1;) {
        uint32_t middle = (low + high) / 2;
        if (compare_places(&section->leaves[middle]->start, indexed) <= 0)
            low = middle;
        else
            high = middle;
    }
    return section->leaves[low];
}

static uint32_t find_place(const Leaf *leaf, const IndexedSlot *indexed)
{
    uint32_t low = 0;
    for (uint32_t high = leaf->count; low < high;) {
        uint32_t middle = (low + high) / 2;
        if (compare_slots(&leaf->lanes[leaf->order[middle]], indexed) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static int compare_addresses(const void *a, const void *b)
{
    return compare_places(*(const IndexedSlot *const *)a, *(const IndexedSlot *const *)b);
}

/* Most slots that come in a batch are in order. */
static void append_or_insert(Leaf *leaf, const IndexedSlot *indexed)
{
    bool is_last = leaf->count == 0 || compare_slots(&leaf->lanes[leaf->order[leaf->count - 1]], indexed) < 0;
    give_lane(leaf, is_last ? leaf->count : find_place(leaf, indexed), indexed);
}

static void move_lanes(Leaf *from, Mask lanes, Leaf *to)
{
    uint32_t kept = 0;
    for (uint32_t i = 0; i < from->count; i++) {
        unsigned lane = from->order[i];
        if (lanes & lane_bit(lane))
            append_or_insert(to, &from->lanes[lane]);
        else
            from->order[kept++] = (uint8_t)lane;
    }
    from->count = kept;
    from->occupied &= ~lanes;
}

static void split(Leaf *leaf)
{
    const IndexedSlot *sorted[LANE_COUNT];
    for (uint32_t i = 0; i < LANE_COUNT; i++)
        sorted[i] = &leaf->lanes[leaf->order[i]];
    if (leaf->section->grouping != NULL)
        qsort(sorted, LANE_COUNT, sizeof(IndexedSlot *), compare_addresses);
    Leaf *next = add_leaf(leaf->section, leaf->position + 1);
    next->start = *sorted[LANE_COUNT / 2];
    Mask later = 0;
    for (uint32_t i = LANE_COUNT / 2; i < LANE_COUNT; i++)
        later |= lane_bit((unsigned)(sorted[i] - leaf->lanes));
    move_lanes(leaf, later, next);
    note_change(leaf);
}

void section_add(Section *section, const IndexedSlot *indexed)
{
    if (section->consumption == NULL)
        section->least_cost = MIN(section->least_cost, indexed->state->slot->weight);
    if (section->waiting != NULL) {
        g_array_append_vals(section->waiting, indexed, 1);
        return;
    }
    Leaf *leaf = section->leaf_count > 0 ? find_leaf(section, indexed) : add_leaf(section, 0);
    if (leaf->count == LANE_COUNT) {
        split(leaf);
        leaf = find_leaf(section, indexed);
    }
    give_lane(leaf, find_place(leaf, indexed), indexed);
}

void section_build(Section *section)
{
    g_autoptr(GArray) waiting = g_steal_pointer(&section->waiting);
    g_autofree const IndexedSlot **sorted = g_new(const IndexedSlot *, waiting->len + 1);
    for (guint i = 0; i < waiting->len; i++)
        sorted[i] = &g_array_index(waiting, IndexedSlot, i);
    qsort(sorted, waiting->len, sizeof(IndexedSlot *), compare_addresses);
    uint32_t fill = section->consumption != NULL ? ROOMY_COUNT : LANE_COUNT;
    Leaf *leaf = NULL;
    for (guint i = 0; i < waiting->len; i++) {
        if (leaf == NULL || leaf->count == fill) {
            leaf = add_leaf(section, section->leaf_count);
            leaf->start = *sorted[i];
        }
        append_or_insert(leaf, sorted[i]);
    }
}

void section_unbuild(Section *section)
{
    section->waiting = g_array_new(FALSE, FALSE, sizeof(IndexedSlot));
    while (section->leaf_count > 0) {
        Leaf *leaf = section->leaves[section->leaf_count - 1];
        while (leaf->occupied != 0)
            g_array_append_vals(section->waiting, &leaf->lanes[take_lane(&leaf->occupied)], 1);
        leaf->count = 0;
        drop_leaf(leaf);
    }
}

static bool merge_into(Leaf *leaf, uint32_t position)
{
    Section *section = leaf->section;
    Leaf *neighbour = position < section->leaf_count ? section->leaves[position] : NULL;
    if (neighbour == NULL || leaf->count > neighbour->count || leaf->count + neighbour->count > ROOMY_COUNT)
        return false;
    move_lanes(leaf, leaf->occupied, neighbour);
    if (position > leaf->position)
        neighbour->start = leaf->start;
    return true;
}

void section_remove(LaneRef *ref)
{
    Leaf *leaf = g_steal_pointer(&ref->leaf);
    if (leaf == NULL)
        return;
    uint8_t *place = memchr(leaf->order, (int)ref->lane, leaf->count);
    memmove(place, place + 1, (size_t)(leaf->order + --leaf->count - place));
    leaf->occupied &= ~lane_bit(ref->lane);
    if (leaf->count == 0 || merge_into(leaf, leaf->position - 1) || merge_into(leaf, leaf->position + 1))
        drop_leaf(leaf);
    else
        note_change(leaf);
}
