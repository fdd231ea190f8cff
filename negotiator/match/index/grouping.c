/* Grouping a section's slots by the numbers that a job's rank reads.
 *
 * A section's order puts like slots in one leaf only by chance, so for a rank such as `Mips - Memory` every
 * leaf may have a high upper bound. Where walks keep visiting many leaves, the slots that tie in the pre-job
 * rank are dealt into leaves anew, along a Z-order curve through those numbers. Each leaf then has narrow
 * bounds. No result depends on a slot's group; but the leaves no longer follow the later ranks, so a walk
 * looks at each. */
#include "negotiator/match/index/index-private.h"

enum {
    MOST_AXES = 4,
    BITS_PER_AXIS = 16,
};

typedef struct {
    SlotColumn *column;
    Extremes span; /* when the section was grouped */
} Axis;

struct Grouping {
    uint32_t count;
    Axis axes[MOST_AXES];
};

static Extremes span_of(MatchIndex *index, Section *section, SlotColumn *column)
{
    Extremes span = {INFINITY, -INFINITY};
    for (LeafSet set = {.section = section}; set.branch < section->branch_count; set.branch++) {
        set.leaves = section->branches[set.branch].live;
        const BranchBounds *bounds = column_bounds(index, column, &set);
        double least = cells_extremes(bounds->least, set.leaves).least;
        double greatest = cells_extremes(bounds->greatest, set.leaves).greatest;
        span = (Extremes){MIN(least, span.least), MAX(greatest, span.greatest)};
    }
    return span;
}

static void add_axis(MatchIndex *index, Section *section, Grouping *grouping, SlotColumn *column)
{
    if (column == NULL || column->kind > COLUMN_PARAMETER || column->reads_usage)
        return;
    for (uint32_t i = 0; i < grouping->count; i++)
        if (grouping->axes[i].column == column)
            return;
    Extremes span = span_of(index, section, column);
    if (span.least < span.greatest && isfinite(span.greatest - span.least))
        grouping->axes[grouping->count++] = (Axis){column, span};
}

static uint32_t coordinate(const Axis *axis, Atom atom)
{
    if (atom.type < LANE_BOOLEAN || atom.type > LANE_REAL)
        return 0;
    double part = (atom.cell.number - axis->span.least) / (axis->span.greatest - axis->span.least);
    return part > 0 ? (uint32_t)(MIN(part, 1) * ((1 << BITS_PER_AXIS) - 1)) : 0;
}

uint64_t group_of(MatchIndex *index, const Section *section, const IndexedSlot *indexed)
{
    const Grouping *grouping = section->grouping;
    uint64_t group = 0;
    for (uint32_t i = 0; i < grouping->count; i++) {
        const Axis *axis = &grouping->axes[i];
        for (Mask bits = coordinate(axis, column_value(index, axis->column, indexed)); bits != 0;)
            group |= lane_bit(take_lane(&bits) * MOST_AXES + i);
    }
    return group;
}

void section_group(MatchIndex *index, Section *section, const BoundProgram *rank)
{
    Grouping grouping = {0};
    for (uint32_t i = 0; i < rank->folded.program->count && grouping.count < MOST_AXES; i++)
        add_axis(index, section, &grouping, rank->inputs[i].column);
    if (grouping.count == 0)
        return;
    section->grouping = intern_enlarge(section->store, &grouping, sizeof grouping, sizeof grouping);
    section_unbuild(section);
    for (guint i = 0; i < section->waiting->len; i++) {
        IndexedSlot *indexed = &g_array_index(section->waiting, IndexedSlot, i);
        indexed->group = group_of(index, section, indexed);
    }
    section_build(section);
}
