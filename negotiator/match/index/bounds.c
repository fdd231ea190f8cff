/* Bounds on a column, or on a rank, in each leaf of a branch. They are exact, and are worked out again for a
 * leaf when it has changed and a search asks about it.
 *
 * In a busy pool one slot of a leaf has cores left and another has memory, so bounds over all its slots would
 * rule out little. There is therefore a set of bounds for each power of two of cores, over the slots that
 * have that many. */
#include "negotiator/match/index/index-private.h"

enum {
    CORE_LEVELS = 8
};

/* As a cut's threshold has it. */
static double cores_at(unsigned core_level)
{
    return (1U << core_level) - TOLERANCE;
}

unsigned plan_core_level(const SectionPlan *plan)
{
    unsigned level = 0;
    for (const Threshold *threshold = plan->thresholds; threshold < plan->thresholds + plan->threshold_count;
         threshold++) {
        if (threshold->column != plan->section->cores || !is_lower_bound(threshold->op))
            continue;
        while (level + 1 < CORE_LEVELS && cores_at(level + 1) <= threshold->number)
            level++;
    }
    return level;
}

static Mask lanes_with_cores(MatchIndex *index, const LeafSet *set, const Leaf *leaf)
{
    if (set->core_level == 0)
        return leaf->occupied;
    const LaneBlock *cores = column_block(index, set->section->cores, leaf, leaf->occupied);
    Mask enough = numeric_lanes(&cores->types) &
                  cells_compare_with(OP_GREATER_OR_EQUAL, cores->cells, cores_at(set->core_level));
    return leaf->occupied & (enough | cores->types.of[LANE_BOXED] | cores->types.of[LANE_UNRESOLVED]);
}

/* Sets *missing to the leaves of the set that the caller must now fill in. */
static BranchBounds *recall_bounds(IdTable *table, InternStore *store, const LeafSet *set, Mask *missing)
{
    const Branch *branch = &set->section->branches[set->branch];
    BranchBounds *bounds = NULL;
    if (set->without == NULL) {
        bounds = id_table_get(table, store, set->branch * CORE_LEVELS + set->core_level,
                              set->section->branch_count * CORE_LEVELS, sizeof *bounds);
    } else {
        const uintptr_t key[] = {(uintptr_t)set->without, (uintptr_t)table, set->core_level};
        bounds = intern_record(store, key, G_N_ELEMENTS(key), sizeof *bounds);
        if (bounds->bar_stamp != set->without->clock)
            bounds->known &= ~stamps_after(set->without->changes, bounds->bar_stamp);
        bounds->bar_stamp = set->without->clock;
    }
    bounds->known &= ~leaves_changed_since(branch, bounds->stamp);
    bounds->stamp = branch->changed_at;
    *missing = set->leaves & ~bounds->known;
    bounds->known |= *missing;
    return bounds;
}

static void set_bit(Mask *mask, unsigned place, bool value)
{
    *mask = (*mask & ~lane_bit(place)) | (Mask)value << place;
}

const BranchBounds *column_bounds(MatchIndex *index, SlotColumn *column, const LeafSet *set)
{
    Mask missing = 0;
    BranchBounds *bounds = recall_bounds(&column->bounds, set->section->store, set, &missing);
    while (missing != 0) {
        unsigned place = take_lane(&missing);
        const Leaf *leaf = set->section->branches[set->branch].leaves[place];
        Mask lanes = lanes_with_cores(index, set, leaf);
        if (set->without != NULL)
            lanes &= ~barred_in_leaf(set->without, leaf);
        const LaneBlock *block = column_block(index, column, leaf, lanes);
        Mask numbers = numeric_lanes(&block->types) & lanes;
        if (numbers & block->types.of[LANE_REAL])
            numbers &= cells_compare(OP_EQUAL, block->cells, block->cells);
        set_bit(&bounds->numbers, place, numbers == lanes);
        set_bit(&bounds->strings, place, (lanes & ~block->strings) == 0);
        set_bit(&bounds->booleans, place, (lanes & block->types.of[LANE_BOOLEAN]) != 0);
        set_bit(&bounds->boxed, place, (lanes & block->types.of[LANE_BOXED]) != 0);
        set_bit(&bounds->unresolved, place, (lanes & block->types.of[LANE_UNRESOLVED]) != 0);
        Extremes extremes =
            numbers != 0 ? cells_extremes(block->cells, numbers) : (Extremes){INFINITY, -INFINITY};
        bounds->least[place].number = extremes.least;
        bounds->greatest[place].number = extremes.greatest;
    }
    return bounds;
}

const BranchBounds *rank_bounds(MatchIndex *index, BoundProgram *rank, const LeafSet *set)
{
    if (rank->bounds == NULL)
        rank->bounds = intern_allocate(&index->plan_store, sizeof *rank->bounds);
    Mask missing = 0;
    BranchBounds *bounds = recall_bounds(rank->bounds, &index->plan_store, set, &missing);
    while (missing != 0) {
        unsigned place = take_lane(&missing);
        const Leaf *leaf = set->section->branches[set->branch].leaves[place];
        Mask lanes = lanes_with_cores(index, set, leaf);
        Lanes result;
        LaneCell ranks[LANE_COUNT] = {0};
        rank_run(index, rank, leaf, lanes, &result);
        Mask numbers = lanes_numbers(&result, lanes, ranks);
        /* A job's Rank that is no number is 0, but a knob is then tried with the ads exchanged. */
        Mask unknown = rank->root == ROOT_JOB_RANK ? result.types.of[LANE_UNRESOLVED] : ~numbers;
        bounds->greatest[place].number = lanes & unknown ? INFINITY : cells_extremes(ranks, lanes).greatest;
    }
    return bounds;
}

/* Those of the leaves in which every step has one before it that passes the plan's thresholds. */
static Mask leaves_met_before(MatchIndex *index, const SectionPlan *plan, LeafSet set)
{
    for (uint32_t i = 0; set.leaves != 0 && i < plan->threshold_count; i++) {
        const Threshold *threshold = &plan->before[i];
        const BranchBounds *bounds = column_bounds(index, threshold->column, &set);
        const LaneCell *farthest = is_lower_bound(threshold->op) ? bounds->least : bounds->greatest;
        set.leaves &= bounds->numbers & cells_compare_with(threshold->op, farthest, threshold->number);
    }
    return set.leaves;
}

Mask leaves_within_thresholds(MatchIndex *index, const SectionPlan *plan, LeafSet set)
{
    for (const Threshold *threshold = plan->thresholds;
         set.leaves != 0 && threshold < plan->thresholds + plan->threshold_count; threshold++) {
        const BranchBounds *bounds = column_bounds(index, threshold->column, &set);
        const LaneCell *nearest = is_lower_bound(threshold->op) ? bounds->greatest : bounds->least;
        set.leaves &= bounds->boxed | bounds->unresolved |
                      cells_compare_with(threshold->op, nearest, threshold->number);
    }
    return set.leaves & ~(plan->before != NULL ? leaves_met_before(index, plan, set) : 0);
}
