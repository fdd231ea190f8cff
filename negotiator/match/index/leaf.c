/* Finding the best offer in one leaf.
 *
 * A mask of lanes is narrowed, the cheapest test first: thresholds; then the ranks, to see whether any lane
 * could win; then the other clauses; and last, lane by lane from the best, the cost and the admit function.
 *
 * The leaf's view remembers this for the last plan that came, so a run of like jobs pays only for the lanes
 * that were inserted in between. A lane that the view rules out has no offer for the plan's jobs. */
#include "negotiator/match/index/search.h"

#include <string.h>

static Mask meets_threshold(const Threshold *threshold, const LaneBlock *block)
{
    if (threshold->op == OP_GREATER_OR_EQUAL && threshold->number > block->greatest)
        return 0;
    if (threshold->op == OP_GREATER_OR_EQUAL && threshold->number <= block->least)
        return numeric_lanes(&block->types);
    return numeric_lanes(&block->types) & cells_compare_with(threshold->op, block->cells, threshold->number);
}

static Mask apply_thresholds(MatchIndex *index, const SectionPlan *plan, const Leaf *leaf, Mask lanes,
                             Mask *unresolved)
{
    for (const Threshold *threshold = plan->thresholds;
         lanes != 0 && threshold < plan->thresholds + plan->threshold_count; threshold++) {
        const LaneBlock *block = column_block(index, threshold->column, leaf, lanes);
        Mask unknown = (block->types.of[LANE_BOXED] | block->types.of[LANE_UNRESOLVED]) & lanes;
        *unresolved |= unknown;
        lanes &= meets_threshold(threshold, block) | unknown;
    }
    return lanes;
}

/* Those of the steps whose `before` passes the plan's thresholds. */
static Mask met_before(MatchIndex *index, const SectionPlan *plan, const Leaf *leaf, Mask lanes)
{
    for (uint32_t i = 0; lanes != 0 && i < plan->threshold_count; i++)
        lanes &= meets_threshold(&plan->before[i], column_block(index, plan->before[i].column, leaf, lanes));
    return lanes;
}

static Mask apply_clauses(MatchIndex *index, BoundProgram *const *clauses, uint32_t count, const Leaf *leaf,
                          Mask lanes, Mask *unresolved)
{
    for (uint32_t i = 0; lanes != 0 && i < count; i++)
        lanes = clause_run(index, clauses[i], leaf, lanes, unresolved);
    return lanes;
}

static void forget_ranks(LeafView *view, Mask lanes)
{
    view->top_of = 0;
    for (RankLevel level = 0; level < RANK_COUNT; level++)
        view->ranked[level] &= ~lanes;
}

static Mask without_set_aside(const MatchIndex *index, const Leaf *leaf, Mask lanes)
{
    for (Mask rest = index->matcher->pairs_set_aside ? lanes : 0; rest != 0;) {
        unsigned lane = take_lane(&rest);
        if (set_aside_has_pair(index->matcher->set_aside, leaf->lanes[lane].state->slot, index->job))
            lanes &= ~lane_bit(lane);
    }
    return lanes;
}

/* Brings the leaf's view up to date for this plan. */
static void refresh_view(MatchIndex *index, SectionPlan *plan, Leaf *leaf)
{
    LeafView *view = &leaf->view;
    Mask fresh = view->plan == plan->serial ? inserted_since(leaf, view->stamp) : ~(Mask)0;
    view->possible &= leaf->occupied & ~fresh;
    if (fresh == 0)
        return;
    view->plan = plan->serial;
    view->stamp = leaf->inserted_at;
    forget_ranks(view, fresh);

    Mask unresolved = leaf->unresolved;
    Mask lanes = apply_thresholds(index, plan, leaf, without_set_aside(index, leaf, fresh & leaf->occupied),
                                  &unresolved);
    if (lanes != 0 && !plan->bound) {
        plan_bind(index, plan);
        lanes = apply_thresholds(index, plan, leaf, lanes, &unresolved);
    }
    if (plan->before != NULL)
        lanes &= ~met_before(index, plan, leaf, lanes);
    view->possible |= plan->impossible ? 0 : lanes;
    view->untested |= fresh;
    view->unresolved = (view->unresolved & ~fresh) | (plan->unresolved ? fresh : unresolved & fresh);
}

bool lane_is_ruled_out(const IndexSearch *search, const LaneRef *ref)
{
    const SectionPlan *plan = search->plan;
    const Leaf *leaf = ref->leaf;
    Mask lane = lane_bit(ref->lane);
    if (leaf->view.plan == plan->serial && leaf->lane_stamps[ref->lane] <= leaf->view.stamp)
        return (leaf->view.possible & lane) == 0;
    for (const Threshold *test = plan->thresholds; test < plan->thresholds + plan->threshold_count; test++) {
        const LaneBlock *block = column_block(search->index, test->column, leaf, lane);
        if (is_lower_bound(test->op) && (numeric_lanes(&block->types) & lane) &&
            block->cells[ref->lane].number < test->number) {
            INVARIANT(lanes_offer_nothing(search, leaf, lane));
            return true;
        }
    }
    return false;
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

static const LaneCell *dynamic_ranks(IndexSearch *search, Leaf *leaf, RankLevel level, Mask lanes)
{
    LeafView *view = &leaf->view;
    if (view->ranks[level] == NULL)
        view->ranks[level] = intern_allocate(leaf->section->store, LANE_COUNT * sizeof(LaneCell));
    if (lanes & ~view->ranked[level]) {
        Mask missing = lanes & ~view->ranked[level];
        plan_rank(search->index, search->plan, leaf, level, missing, view->ranks[level]);
        view->ranked[level] |= missing;
    }
    return view->ranks[level];
}

/* Those of the lanes that tie with the first of them in a knob that the order gives. */
static Mask tied_for_first(const Leaf *leaf, RankKnob knob, Mask lanes)
{
    if (knob == KNOB_PRE_JOB && leaf->one_pre_job_rank)
        return lanes;
    double top = leaf->lanes[first_in_order(leaf, lanes)].ranks[knob];
    for (Mask rest = lanes; rest != 0;) {
        unsigned lane = take_lane(&rest);
        if (leaf->lanes[lane].ranks[knob] != top)
            lanes &= ~lane_bit(lane);
    }
    return lanes;
}

/* Leaves in the view the best of these lanes, and its ranks. If they are ranked for the first time and all
 * lose to the best offer so far, it gives false instead: no like job may follow to use the answer. */
static bool find_top(IndexSearch *search, Leaf *leaf, Mask lanes)
{
    LeafView *view = &leaf->view;
    if ((lanes & ~view->top_of) == 0 && (lanes & lane_bit(view->top)))
        return true;
    view->top_of = lanes;
    bool ties_with_best = search->found;
    for (RankLevel level = 0; search->dynamic >> level != 0; level++) {
        bool several = (lanes & (lanes - 1)) != 0;
        if (search->dynamic >> level & 1) {
            bool is_first_time = (lanes & view->ranked[level]) == 0;
            const LaneCell *ranks = dynamic_ranks(search, leaf, level, lanes);
            if (ties_with_best && is_first_time && several &&
                !(lanes & cells_compare_with(OP_GREATER_OR_EQUAL, ranks, search->best->ranks[level]))) {
                view->top_of = 0;
                return false;
            }
            ties_with_best = false;
            view->top_ranks[level] =
                several ? cells_extremes(ranks, lanes).greatest : ranks[first_lane(lanes)].number;
            if (several)
                lanes &= cells_compare_with(OP_EQUAL, ranks, view->top_ranks[level]);
        } else {
            ties_with_best =
                ties_with_best && static_rank(search, &leaf->first, level) == search->best->ranks[level];
            if (several && level != RANK_JOB && level != RANK_KIND)
                lanes = tied_for_first(leaf, level_knob(level), lanes);
        }
    }
    view->top = first_in_order(leaf, lanes);
    for (RankLevel level = 0; level < RANK_COUNT; level++)
        if (!(search->dynamic >> level & 1))
            view->top_ranks[level] = static_rank(search, &leaf->lanes[view->top], level);
    return true;
}

static bool top_could_win(IndexSearch *search, Leaf *leaf, Mask lanes)
{
    if (!find_top(search, leaf, lanes))
        return false;
    INVARIANT(top_is_best(search, leaf, lanes));
    if (!search->found)
        return true;
    const double *ranks = leaf->view.top_ranks;
    for (RankLevel level = 0; level < RANK_COUNT; level++)
        if (ranks[level] != search->best->ranks[level])
            return ranks[level] > search->best->ranks[level];
    return strcmp(leaf->lanes[leaf->view.top].name, search->best->slot->name) < 0;
}

/* All but the ranks. */
static bool make_offer(const IndexSearch *search, const SlotState *state, bool unresolved, Offer *offer)
{
    Matcher *matcher = search->index->matcher;
    const SectionPlan *plan = search->plan;
    const Section *section = plan->section;
    const Job *job = search->request->job;
    if (section->kind == OFFER_PRIORITY_PREEMPTION && state->slot->claimant == job->submitter)
        return false;
    if (unresolved || search->index->partial.near_limits) {
        bool offered = offer_make(matcher, job, state, offer) == REFUSAL_NONE && offer->kind == section->kind;
        evaluator_reset(matcher->evaluator);
        return offered;
    }
    plan_offer(matcher, plan, state, offer);
    return true;
}

/* The lanes of a leaf that may still have the offer, and what became of the others. */
typedef struct {
    Mask left;
    Mask unresolved;   /* which only the plain evaluator can pass */
    bool cacheable;    /* the others would fail the next like search too, */
    double least_cost; /* unless it allows this cost */
} LeafCandidates;

static void note_admission(IndexSearch *search, const Leaf *leaf, unsigned lane, Admission admission,
                           LeafCandidates *lanes)
{
    if (admission == ADMIT_NEVER && search->never != NULL)
        lane_results_at(search->index, search->never, leaf)->known |= lane_bit(lane);
    lanes->cacheable &= admission == ADMIT_NEVER;
}

static bool is_admitted(IndexSearch *search, const Leaf *leaf, unsigned lane, Offer *offer,
                        LeafCandidates *lanes)
{
    const Request *request = search->request;
    Admission admission = request->admit != NULL ? request->admit(offer, request->data) : ADMIT_YES;
    note_admission(search, leaf, lane, admission, lanes);
    return admission == ADMIT_YES;
}

static bool try_lane(IndexSearch *search, Leaf *leaf, unsigned lane, LeafCandidates *lanes)
{
    bool unresolved = (lanes->unresolved & lane_bit(lane)) != 0;
    Offer offer;
    bool offered = make_offer(search, leaf->lanes[lane].state, unresolved, &offer);
    if (!offered || offer.cost > search->request->max_cost[offer.kind]) {
        if (search->reads_usage && unresolved)
            lanes->cacheable = false;
        else if (offered)
            lanes->least_cost = MIN(lanes->least_cost, offer.cost);
        else
            leaf->view.possible &= ~lane_bit(lane);
        return false;
    }
    memcpy(offer.ranks, leaf->view.top_ranks, sizeof offer.ranks);
    if (!is_admitted(search, leaf, lane, &offer, lanes))
        return false;
    if (search->best != NULL) {
        search->winner = unresolved ? NULL : search->plan;
        memcpy(search->best, &offer, offsetof(Offer, cut));
        for (uint32_t i = 0; i < offer.cut_count; i++)
            search->best->cut[i] = offer.cut[i];
    }
    return true;
}

/* False unless the programs have told all of the step's offer. */
static bool foretell_offer(const IndexSearch *search, const IndexedSlot *step, bool unresolved, Offer *offer)
{
    if (unresolved || search->index->partial.near_limits || search->dynamic != 0 || search->best == NULL ||
        step->ranks[KNOB_PREEMPTION] == INFINITY)
        return false;
    plan_offer(search->index->matcher, search->plan, step->state, offer);
    for (RankLevel level = 0; level < RANK_COUNT; level++)
        offer->ranks[level] = static_rank(search, step, level);
    return true;
}

/* A step's ranks are only bounds, so its offer ends the search of the leaf only if any will do. */
static bool try_step(IndexSearch *search, Leaf *leaf, unsigned lane, LeafCandidates *lanes)
{
    const IndexedSlot *step = &leaf->lanes[lane];
    Offer offer;
    bool is_told = foretell_offer(search, step, (lanes->unresolved & lane_bit(lane)) != 0, &offer);
    const StepOutcome outcome =
        pslot_try_step(search, (const MergeStep *)step->state, is_told ? &offer : NULL);
    if (outcome.has_no_offer)
        leaf->view.possible &= ~lane_bit(lane);
    else if (outcome.cost > search->request->max_cost[leaf->section->kind])
        lanes->least_cost = MIN(lanes->least_cost, outcome.cost);
    else
        note_admission(search, leaf, lane, outcome.is_never_admitted ? ADMIT_NEVER : ADMIT_NO, lanes);
    return search->found && search->best == NULL;
}

/* Those of the lanes that pass the thresholds, and that no earlier search has ruled out. */
static Mask recall_lanes(IndexSearch *search, Leaf *leaf, Mask lanes)
{
    refresh_view(search->index, search->plan, leaf);
    if (search->reads_usage)
        forget_ranks(&leaf->view, ~(Mask)0);
    INVARIANT(lanes_offer_nothing(search, leaf, leaf->occupied & ~leaf->view.possible));
    lanes &= leaf->view.possible;
    if (lanes != 0 && search->bar_count > 0)
        lanes &= ~barred_lanes(search, leaf);
    if (lanes != 0 && search->never != NULL && search->never->room > 0)
        lanes &= ~lane_results_at(search->index, search->never, leaf)->known;
    return lanes;
}

/* Leaves as candidates those of the lanes that pass. The view keeps what the cacheable clauses say, also of
 * the lanes `along`. The others read usage, and so are run each time. */
static void pass_clauses(IndexSearch *search, Leaf *leaf, Mask lanes, Mask along, LeafCandidates *candidates)
{
    const SectionPlan *plan = search->plan;
    LeafView *view = &leaf->view;
    Mask untested = view->untested & view->possible & (lanes | along);
    if (untested & lanes) {
        view->possible &= ~untested | apply_clauses(search->index, plan->clauses, plan->cacheable_count, leaf,
                                                    untested, &view->unresolved);
        view->untested &= ~untested;
    }
    lanes &= view->possible;
    Mask unresolved = view->unresolved;
    Mask left = apply_clauses(search->index, plan->clauses + plan->cacheable_count,
                              plan->clause_count - plan->cacheable_count, leaf, lanes, &unresolved);
    INVARIANT(lanes_offer_nothing(search, leaf, (untested & ~view->possible) | (lanes & ~left)));
    candidates->left = left;
    candidates->unresolved = unresolved;
    candidates->cacheable &= left == lanes;
}

/* Tries them from the best. Returns false if each was tried in vain. */
static bool settle_candidates(IndexSearch *search, Leaf *leaf, LeafCandidates *lanes)
{
    while (lanes->left != 0) {
        if (search->best != NULL && !top_could_win(search, leaf, lanes->left))
            return true;
        unsigned lane = search->best != NULL ? leaf->view.top : first_lane(lanes->left);
        if (leaf->section->merged ? try_step(search, leaf, lane, lanes) : try_lane(search, leaf, lane, lanes))
            return search->found = true;
        lanes->left &= ~lane_bit(lane);
    }
    return false;
}

/* Where the evaluator is called for lane after lane, and for this plan alone, the best lane is worth a test
 * of its own: if it passes, the others need none. Gives that lane, or none. */
static Mask lane_to_test_first(const IndexSearch *search, const Leaf *leaf, Mask lanes)
{
    const SectionPlan *plan = search->plan;
    const BoundProgram *costliest =
        plan->cacheable_count > 0 ? plan->clauses[plan->cacheable_count - 1] : NULL;
    if (costliest == NULL || costliest->users > 1 || !costliest->folded.program->opaque ||
        search->dynamic != 0 || (lanes & leaf->view.untested) == 0)
        return 0;
    return lane_bit(first_in_order(leaf, lanes));
}

void search_leaf(IndexSearch *search, Leaf *leaf, Mask wanted)
{
    wanted = recall_lanes(search, leaf, wanted);
    if (wanted != 0 && search->found && !search->plan->costly_ranks && !top_could_win(search, leaf, wanted))
        return;

    LeafCandidates lanes = {.cacheable = true, .least_cost = INFINITY};
    Mask first = lane_to_test_first(search, leaf, wanted);
    if (first != 0) {
        pass_clauses(search, leaf, first, 0, &lanes);
        if (settle_candidates(search, leaf, &lanes))
            return;
    }
    pass_clauses(search, leaf, wanted & ~first, leaf->occupied, &lanes);
    if (settle_candidates(search, leaf, &lanes))
        return;

    /* Nothing here for this request; and if no lane is possible, nothing for any request of the plan. */
    if (search->closed == NULL || !lanes.cacheable)
        return;
    close_leaf(search->closed, leaf, lanes.least_cost);
    if (leaf->view.possible == 0)
        close_leaf(&search->plan->closed, leaf, INFINITY);
}
