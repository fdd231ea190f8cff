/* The walk through one section: from the best leaf down, until no leaf that is left can beat what has been
 * found.
 *
 * Most walks end at the first open leaf. One that goes on rules out leaves a branch at a time: first those
 * that cannot fit, and then, if the job has a say in a rank, those whose upper bound on that rank is too low.
 * So it visits little more than the leaves that matter, and pays a few vector operations for each branch. */
#include "negotiator/match/index/refused-leaves.h"

enum {
    /* Ruling out costs about as much as a few visits, and one more for so many branches. */
    FEW_LEAVES = 2,
    THRESHOLD_BRANCHES_PER_VISIT = 4,
    CLAUSE_BRANCHES_PER_VISIT = 2,
    /* So many positions are tried one by one, before the branches are asked for the next. */
    NEAR_POSITIONS = 16,
    /* So many of the leaves with the highest upper bounds are visited ahead of their turn. */
    PROMISING_LEAVES = 2,
    /* A section is grouped once its walks have paid, beyond a few visits each, about what that costs. */
    USUAL_VISITS = 8,
    VISITS_PER_LEAF_TO_GROUP = 24,
};

typedef struct {
    IndexSearch *search;
    Section *section;
    unsigned first_visits; /* to leaves of which the plan had no view */
    uint32_t thresholds_applied;
    bool clauses_applied;
    IdTable *lightest;      /* the section's, by leaf id; found on demand */
    RefusedLeaves *refused; /* NULL unless PREEMPTION_REQUIREMENTS applies, and reads usage */

    BranchUpperBounds *branches; /* NULL until there is an offer to beat */
    RankLevel level;             /* that the upper bounds are on */
    double to_beat;              /* the best offer's rank at that level, when `outranked` was set */
    bool ties_lose;              /* to that offer, from here on */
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

bool is_settled(const IndexSearch *search, const Section *section, const IndexedSlot *indexed)
{
    if (!search->found || search->best == NULL)
        return search->found;
    if (section->grouping != NULL)
        return indexed->ranks[KNOB_PRE_JOB] < search->best->ranks[RANK_PRE_JOB];
    return compare_with_best(search, section->kind, indexed, NULL) > 0;
}

static Mask passed_over(const Walk *walk, uint32_t branch)
{
    return walk->search->closed->bits[branch] |
           (walk->refused != NULL ? walk->refused->by_branch[branch] : 0) |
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
        double least = leaves != 0 ? cells_extremes(branch->positions, leaves).least : next;
        next = MIN(next, least);
    }
    return (uint32_t)next;
}

/* Whether the walk may go on for more than a few leaves after this one. */
static bool is_long(const Walk *walk, uint32_t position)
{
    const Section *section = walk->section;
    return position + FEW_LEAVES < section->leaf_count &&
           !is_settled(walk->search, section, &section->leaves[position + FEW_LEAVES]->first);
}

/* A plan gains thresholds, and all its clauses, when it is bound. A walk that ends soon must not pay for each
 * branch of a large section, unless it has ranks to compare in all of them. */
static void close_unfit_leaves(Walk *walk, uint32_t position)
{
    const SectionPlan *plan = walk->search->plan;
    uint32_t branches = walk->search->dynamic == 0 ? walk->section->branch_count : 0;
    bool thresholds_due = walk->first_visits > branches / THRESHOLD_BRANCHES_PER_VISIT &&
                          walk->thresholds_applied < plan->threshold_count;
    bool clauses_due = walk->first_visits > FEW_LEAVES + branches / CLAUSE_BRANCHES_PER_VISIT &&
                       plan->bound && !walk->clauses_applied;
    if ((!thresholds_due && !clauses_due) || !is_long(walk, position))
        return;
    walk->thresholds_applied = plan->threshold_count;
    close_by_thresholds(walk->search);
    if (clauses_due)
        close_by_clauses(walk->search);
    walk->clauses_applied |= clauses_due;
}

/* The first position from this one on at which the search is settled, or the number of leaves. */
static uint32_t end_of_walk(const Walk *walk, uint32_t low)
{
    const Section *section = walk->section;
    for (uint32_t high = section->leaf_count; low < high;) {
        uint32_t middle = (low + high) / 2;
        if (is_settled(walk->search, section, &section->leaves[middle]->first))
            high = middle;
        else
            low = middle + 1;
    }
    return low;
}

/* NULL unless the first dynamic rank has been run as a program. */
static BoundProgram *first_dynamic_rank(const IndexSearch *search)
{
    const RankBindings *ranks = search->plan->ranks;
    return search->dynamic != 0 && ranks != NULL ? ranks->of[first_lane(search->dynamic)] : NULL;
}

/* Upper bounds decide only from a leaf that ties with the best offer in the ranks before theirs. No later
 * leaf is higher in those. Returns whether they do. */
static bool find_upper_bounds(Walk *walk, uint32_t position)
{
    IndexSearch *search = walk->search;
    Section *section = walk->section;
    BoundProgram *rank = first_dynamic_rank(search);
    if (rank == NULL || !is_long(walk, position))
        return false;
    walk->level = first_lane(search->dynamic);
    if ((section->grouping != NULL && walk->level > RANK_POST_JOB) ||
        compare_with_best(search, section->kind, &section->leaves[position + 1]->first, NULL) != 0)
        return false;
    GArray *scratch = search->index->upper_bounds;
    if (scratch->len < section->branch_count)
        g_array_set_size(scratch, section->branch_count);
    walk->branches = &g_array_index(scratch, BranchUpperBounds, 0);
    walk->to_beat = NAN;
    rank->upper_bounds_asked++;
    uint32_t end = end_of_walk(walk, position);
    LeafSet set = {.section = section, .core_level = plan_core_level(search->plan)};
    for (; set.branch < section->branch_count; set.branch++) {
        const Branch *branch = &section->branches[set.branch];
        set.leaves = branch->live & ~search->closed->bits[set.branch] &
                     cells_compare_with(OP_GREATER, branch->positions, position) &
                     cells_compare_with(OP_LESS, branch->positions, end);
        walk->branches[set.branch].outranked = ~set.leaves;
        if (set.leaves != 0)
            rank_upper_bounds(search->index, search->plan, rank, &set,
                              walk->branches[set.branch].upper_bounds);
    }
    return true;
}

/* The leaf with the highest upper bound, which is then passed over; NULL if that is no higher than the best
 * offer. */
static Leaf *take_most_promising(Walk *walk)
{
    double highest = walk->search->best->ranks[walk->level];
    uint32_t best = NOWHERE;
    for (uint32_t i = 0; i < walk->section->branch_count; i++) {
        double upper_bound =
            cells_extremes(walk->branches[i].upper_bounds, ~walk->branches[i].outranked).greatest;
        best = upper_bound > highest ? i : best;
        highest = MAX(upper_bound, highest);
    }
    if (best == NOWHERE)
        return NULL;
    BranchUpperBounds *branch = &walk->branches[best];
    unsigned place =
        first_lane(~branch->outranked & cells_compare_with(OP_EQUAL, branch->upper_bounds, highest));
    branch->outranked |= lane_bit(place);
    return walk->section->branches[best].leaves[place];
}

/* Marks those after the position that the best offer now beats. */
static void mark_outranked(Walk *walk, uint32_t position)
{
    walk->to_beat = walk->search->best->ranks[walk->level];
    for (uint32_t i = 0; i < walk->section->branch_count; i++) {
        BranchUpperBounds *of_branch = &walk->branches[i];
        const Branch *branch = &walk->section->branches[i];
        if (~of_branch->outranked == 0)
            continue;
        of_branch->outranked |= cells_compare_with(OP_LESS_OR_EQUAL, branch->positions, position);
        Mask lower = cells_compare_with(walk->ties_lose ? OP_LESS_OR_EQUAL : OP_LESS, of_branch->upper_bounds,
                                        walk->to_beat);
        INVARIANT(leaves_are_outranked(walk->search, branch, lower & ~of_branch->outranked));
        of_branch->outranked |= lower;
    }
}

/* Whether the leaf's best slot would lose even at its upper bound. */
static bool is_outranked(const Walk *walk, const Leaf *leaf)
{
    const double *upper_bound = NULL;
    if (walk->branches != NULL)
        upper_bound = &walk->branches[leaf->id / LANE_COUNT].upper_bounds[leaf->id % LANE_COUNT].number;
    if (compare_with_best(walk->search, walk->section->kind, &leaf->first, upper_bound) <= 0)
        return false;
    INVARIANT(leaves_are_outranked(walk->search, &walk->section->branches[leaf->id / LANE_COUNT],
                                   lane_bit(leaf->id % LANE_COUNT)));
    return true;
}

/* The least weight that a leaf had at its last insertion. */
typedef struct {
    uint32_t stamp;
    double weight; /* 0 until it is known */
} Lightest;

/* A slot that is taken whole costs its weight. At the end of a turn, most weigh too much. */
static bool close_if_too_costly(Walk *walk, const Leaf *leaf)
{
    Section *section = walk->section;
    double max_cost = walk->search->request->max_cost[section->kind];
    if (walk->first_visits == 0 || isinf(max_cost) || section->model == NULL || section->consumption != NULL)
        return false;
    const uintptr_t key[] = {(uintptr_t)section};
    if (walk->lightest == NULL)
        walk->lightest = intern_record(section->store, key, G_N_ELEMENTS(key), sizeof(IdTable));
    Lightest *lightest =
        id_table_get(walk->lightest, section->store, leaf->id, section->id_limit, sizeof *lightest);
    if (lightest->weight == 0 || lightest->stamp != leaf->inserted_at) {
        *lightest = (Lightest){leaf->inserted_at, INFINITY};
        for (Mask rest = leaf->occupied; rest != 0;)
            lightest->weight = lesser(lightest->weight, leaf->lanes[take_lane(&rest)].state->slot->weight);
    }
    if (lightest->weight > max_cost)
        close_leaf(walk->search->closed, leaf, lightest->weight);
    return lightest->weight > max_cost;
}

static void visit(Walk *walk, Leaf *leaf)
{
    if ((walk->refused != NULL && leaf_is_refused(walk->search, walk->refused, leaf)) ||
        close_if_too_costly(walk, leaf))
        return;
    walk->first_visits += leaf->view.plan != walk->search->plan->serial;
    search_leaf(walk->search, leaf, ~(Mask)0);
}

/* Returns false if the walk is over. */
static bool step(Walk *walk, Leaf *leaf)
{
    IndexSearch *search = walk->search;
    bool is_grouped = walk->section->grouping != NULL;
    if (search->found && (is_grouped || walk->branches != NULL) && is_outranked(walk, leaf)) {
        /* It lost a tie, and so do the slots that come after it in order. */
        if (!is_grouped && !walk->ties_lose) {
            walk->ties_lose = true;
            mark_outranked(walk, leaf->position);
        }
        return true;
    }
    visit(walk, leaf);
    if (search->plan->impossible || (search->found && search->best == NULL))
        return false;
    close_unfit_leaves(walk, leaf->position);
    if (search->found && walk->branches == NULL && find_upper_bounds(walk, leaf->position)) {
        Leaf *promising = NULL;
        for (int i = 0; i < PROMISING_LEAVES && (promising = take_most_promising(walk)) != NULL; i++)
            visit(walk, promising);
    }
    if (walk->branches != NULL && walk->to_beat != search->best->ranks[walk->level]) {
        walk->ties_lose = false;
        mark_outranked(walk, leaf->position);
    }
    return true;
}

static void consider_grouping(const Walk *walk)
{
    Section *section = walk->section;
    if (walk->first_visits <= USUAL_VISITS || walk->branches == NULL || section->grouping != NULL ||
        walk->level > RANK_POST_JOB)
        return;
    section->extra_visits += walk->first_visits - USUAL_VISITS;
    if (section->extra_visits > section->leaf_count * VISITS_PER_LEAF_TO_GROUP) {
        section->extra_visits = 0;
        section_group(walk->search->index, section, first_dynamic_rank(walk->search));
    }
}

void walk_leaves(IndexSearch *search)
{
    Section *section = search->plan->section;
    ClosedLeaves *closed = search->closed;
    Walk walk = {.search = search, .section = section, .refused = recall_refused_leaves(search)};
    if (walk.refused != NULL && walk.refused->all)
        return;
    bool all_closed = walk.refused == NULL; /* before the position */
    for (uint32_t position = closed->first_open;; position++) {
        position = next_position(&walk, position);
        if (all_closed && walk.branches == NULL)
            closed->first_open = position;
        Leaf *leaf = position < section->leaf_count ? section->leaves[position] : NULL;
        if (leaf == NULL || is_settled(search, section, &leaf->first) || !step(&walk, leaf))
            break;
        all_closed &= is_closed(closed, leaf->id);
    }
    consider_grouping(&walk);
}
