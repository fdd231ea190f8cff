/* The walk through one section: from the best leaf down, until no leaf that is left can beat what has been
 * found.
 *
 * Most walks end at the first open leaf. One that goes on rules out leaves a branch at a time: first those
 * that cannot fit, and then, if the job has a say in a rank, those whose ceiling on that rank is too low. So
 * it visits little more than the leaves that matter, and pays a few vector operations for each branch. */
#include "negotiator/match/index/search.h"

enum {
    /* Ruling out costs about as much as a few visits. */
    FEW_LEAVES = 2,
    /* So many positions are tried one by one, before the branches are asked for the next. */
    NEAR_POSITIONS = 16,
};

typedef struct {
    IndexSearch *search;
    Section *section;
    unsigned first_visits; /* to leaves of which the plan had no view */
    uint32_t thresholds_applied;
    bool clauses_applied;

    BranchCeilings *branches; /* NULL until there is an offer to beat */
    RankLevel level;          /* that the ceilings are on */
    double to_beat;           /* the best offer's rank at that level, when `outranked` was set */
    bool ties_lose;           /* to that offer, from here on */
} Walk;

/* Compares the slot with the best offer so far, and is positive if that offer is preferred. The slot's first
 * dynamic rank is taken to be *assumed. It gives 0 on reaching one that it does not know. */
static int compare_with_best(const IndexSearch *search, OfferKind kind, const IndexedSlot *indexed,
                             const double *assumed)
{
    for (RankLevel level = 0; level < RANK_COUNT; level++) {
        bool dynamic = search->dynamic >> level & 1;
        if (dynamic && assumed == NULL)
            return 0;
        double rank = dynamic              ? *g_steal_pointer(&assumed)
                      : level == RANK_KIND ? kind
                                           : static_rank(search, indexed, level);
        if (rank != search->best->ranks[level])
            return rank < search->best->ranks[level] ? 1 : -1;
    }
    return strcmp(indexed->name, search->best->slot->name);
}

bool is_settled(const IndexSearch *search, OfferKind kind, const IndexedSlot *indexed)
{
    if (!search->found || search->best == NULL)
        return search->found;
    return compare_with_best(search, kind, indexed, NULL) > 0;
}

static Mask passed_over(const Walk *walk, uint32_t branch)
{
    return walk->search->closed->bits[branch] |
           (walk->branches != NULL ? walk->branches[branch].outranked : 0);
}

/* The first position from this one on that is worth a visit, or the number of leaves. */
static uint32_t next_position(const Walk *walk, uint32_t position)
{
    const Section *section = walk->section;
    for (uint32_t near = position + NEAR_POSITIONS; position < near; position++) {
        if (position >= section->leaf_count)
            return section->leaf_count;
        uint32_t id = section->leaf_ids[position];
        if (!(passed_over(walk, id / LANE_COUNT) & lane_bit(id % LANE_COUNT)))
            return position;
    }
    double next = section->leaf_count;
    for (uint32_t i = 0; i < section->branch_count; i++) {
        const Branch *branch = &section->branches[i];
        Mask leaves = branch->live & ~passed_over(walk, i);
        if (leaves != 0)
            leaves &= cells_compare_with(OP_GREATER_OR_EQUAL, branch->positions, position);
        double least = leaves != 0 ? cells_minimum(branch->positions, leaves) : next;
        next = MIN(next, least);
    }
    return (uint32_t)next;
}

/* Whether the walk may go on for more than a few leaves after this one. */
static bool is_long(const Walk *walk, uint32_t position)
{
    const Section *section = walk->section;
    return position + FEW_LEAVES < section->leaf_count &&
           !is_settled(walk->search, section->kind, &section->leaves[position + FEW_LEAVES]->first);
}

/* A plan gains thresholds, and all its clauses, when it is bound. */
static void close_unfit_leaves(Walk *walk, uint32_t position)
{
    const SectionPlan *plan = walk->search->plan;
    bool thresholds_due = walk->first_visits > 0 && walk->thresholds_applied < plan->threshold_count;
    bool clauses_due = walk->first_visits > FEW_LEAVES && plan->bound && !walk->clauses_applied;
    if ((!thresholds_due && !clauses_due) || !is_long(walk, position))
        return;
    walk->thresholds_applied = plan->threshold_count;
    close_by_thresholds(walk->search);
    if (clauses_due)
        close_by_clauses(walk->search);
    walk->clauses_applied |= clauses_due;
}

/* Ceilings decide only from a leaf that ties with the best offer in the ranks before theirs. No later leaf is
 * higher in those. */
static void find_ceilings(Walk *walk, uint32_t position)
{
    IndexSearch *search = walk->search;
    const SectionPlan *plan = search->plan;
    Section *section = walk->section;
    walk->level = first_lane(search->dynamic);
    BoundProgram *rank = plan->ranks != NULL ? plan->ranks->of[walk->level] : NULL;
    if (rank == NULL || !is_long(walk, position) ||
        compare_with_best(search, section->kind, &section->leaves[position + 1]->first, NULL) != 0)
        return;
    GArray *scratch = search->index->ceilings;
    if (scratch->len < section->branch_count)
        g_array_set_size(scratch, section->branch_count);
    walk->branches = &g_array_index(scratch, BranchCeilings, 0);
    walk->to_beat = NAN;
    rank->ceilings_asked++;
    LeafSet set = {.section = section, .core_level = plan_core_level(plan)};
    for (; set.branch < section->branch_count; set.branch++) {
        const Branch *branch = &section->branches[set.branch];
        set.leaves = branch->live & ~search->closed->bits[set.branch] &
                     cells_compare_with(OP_GREATER, branch->positions, position);
        walk->branches[set.branch].outranked = ~set.leaves;
        if (set.leaves != 0)
            rank_ceilings(search->index, rank, &set, walk->branches[set.branch].ceilings);
    }
}

/* Marks those after the position that the best offer now beats. */
static void mark_outranked(Walk *walk, uint32_t position)
{
    walk->to_beat = walk->search->best->ranks[walk->level];
    for (uint32_t i = 0; i < walk->section->branch_count; i++) {
        BranchCeilings *of_branch = &walk->branches[i];
        const Branch *branch = &walk->section->branches[i];
        if (~of_branch->outranked == 0)
            continue;
        of_branch->outranked |= cells_compare_with(OP_LESS_OR_EQUAL, branch->positions, position);
        Mask lower = cells_compare_with(walk->ties_lose ? OP_LESS_OR_EQUAL : OP_LESS, of_branch->ceilings,
                                        walk->to_beat);
        INVARIANT(leaves_are_outranked(walk->search, branch, lower & ~of_branch->outranked));
        of_branch->outranked |= lower;
    }
}

/* Whether the leaf would lose even at its ceiling. In a section that is not sampled, all later leaves that
 * can at most tie then lose too. */
static bool loses_tie(Walk *walk, const Leaf *leaf)
{
    const double *ceiling = &walk->branches[leaf->id / LANE_COUNT].ceilings[leaf->id % LANE_COUNT].number;
    if (!order_breaks_ties(leaf) ||
        compare_with_best(walk->search, walk->section->kind, &leaf->first, ceiling) <= 0)
        return false;
    INVARIANT(leaves_are_outranked(walk->search, &walk->section->branches[leaf->id / LANE_COUNT],
                                   lane_bit(leaf->id % LANE_COUNT)));
    if (walk->section->sampled == KNOB_COUNT && !walk->ties_lose) {
        walk->ties_lose = true;
        mark_outranked(walk, leaf->position);
    }
    return true;
}

static void visit(Walk *walk, Leaf *leaf)
{
    IndexSearch *search = walk->search;
    if (walk->branches != NULL && loses_tie(walk, leaf))
        return;
    walk->first_visits += leaf->view.plan != search->plan->serial;
    search_leaf(search, leaf, ~(Mask)0);
    if (search->plan->impossible || (search->found && search->best == NULL))
        return;
    close_unfit_leaves(walk, leaf->position);
    if (search->found && search->dynamic != 0 && walk->branches == NULL)
        find_ceilings(walk, leaf->position);
    if (walk->branches != NULL && walk->to_beat != search->best->ranks[walk->level]) {
        walk->ties_lose = false;
        mark_outranked(walk, leaf->position);
    }
}

void walk_leaves(IndexSearch *search)
{
    Section *section = search->plan->section;
    ClosedLeaves *closed = search->closed;
    Walk walk = {.search = search, .section = section};
    bool all_closed = true; /* before the position */
    for (uint32_t position = closed->first_open;; position++) {
        position = next_position(&walk, position);
        if (all_closed && walk.branches == NULL)
            closed->first_open = position;
        if (position == section->leaf_count)
            return;
        Leaf *leaf = section->leaves[position];
        if (is_settled(search, section->kind, &leaf->first))
            return;
        visit(&walk, leaf);
        if (search->plan->impossible || (search->found && search->best == NULL))
            return;
        all_closed &= is_closed(closed, leaf->id);
    }
}
