/* A streak: like jobs that fill one partitionable slot, one after another.
 *
 * If the slot that won the last search is the only one to have changed, no other makes a like job a better
 * offer than it did then. So the slot wins again if the job still fits and its ranks have not fallen. Telling
 * that costs the plan's thresholds, and those preconditions and ranks that read what has changed; the other
 * clauses must read nothing that has changed. The slot stays in its old lane, noted as changed, until a
 * search has to be made.
 */
#include "negotiator/match/index/search.h"

#include <string.h>

struct Streak {
    const SectionPlan *plan; /* NULL between streaks */
    IndexedSlot indexed;
    double max_cost[OFFER_KIND_COUNT]; /* of the search that began it */
    double ranks[RANK_COUNT];          /* of the last offer */
    uint32_t rollbacks;
    uint32_t changed_count; /* the slot's, when `changed` was found */
    Variables changed;
};

/* The slots of a class agree in every expression that a column can reach. */
static Variables variables_read(MatchIndex *index, const SlotColumn *column, const IndexedSlot *indexed)
{
    const uintptr_t key[] = {(uintptr_t)indexed->programs, (uintptr_t)column};
    struct {
        bool is_known;
        Variables read;
    } *known = intern_record(&index->partial.store, key, G_N_ELEMENTS(key), sizeof *known);
    if (known->is_known)
        return known->read;
    const Slot *slot = indexed->state->slot;
    References *refs = &index->partial.refs;
    references_start(refs, slot->ad);
    if (column->kind == COLUMN_ATTRIBUTE) {
        references_add_attribute(refs, column->operand, FOLLOW_BOTH_ADS);
    } else if (column->kind == COLUMN_EXPRESSION) {
        references_add_expr(refs, column->operand, FOLLOW_BOTH_ADS);
    } else if (column->kind == COLUMN_JOB_READS) {
        const NameList *list = column->operand;
        references_add_attributes(refs, list->names, list->count, FOLLOW_BOTH_ADS);
    } else {
        references_add_expr(refs, program_at(indexed->programs, column->root)->exprs[column->term],
                            FOLLOW_BOTH_ADS);
    }
    known->is_known = true;
    return known->read = variables_reached(&index->partial, slot->slot_class, refs);
}

/* Accepts NULL. */
static Variables program_reads(MatchIndex *index, const BoundProgram *binding, const IndexedSlot *indexed)
{
    Variables read = 0;
    for (uint32_t i = 0; binding != NULL && i < binding->folded.program->count; i++) {
        if (binding->folded.program->terms[i].kind == TERM_TRACED)
            return UINT64_MAX;
        if (binding->inputs[i].column != NULL)
            read |= variables_read(index, binding->inputs[i].column, indexed);
    }
    return read;
}

static Variables plan_reads(MatchIndex *index, const SectionPlan *plan, const IndexedSlot *indexed)
{
    Variables read = 0;
    for (uint32_t i = 0; i < plan->clause_count; i++)
        read |= program_reads(index, plan->clauses[i], indexed);
    for (RankLevel level = 0; plan->ranks != NULL && level < RANK_COUNT; level++)
        read |= program_reads(index, plan->ranks->of[level], indexed) |
                program_reads(index, plan->ranks->exchanged[level], indexed);
    return read;
}

void streak_start(const IndexSearch *search)
{
    MatchIndex *index = search->index;
    Matcher *matcher = index->matcher;
    const SectionPlan *plan = search->winner;
    if (plan == NULL || plan->section->consumption == NULL || plan->section->kind != OFFER_FREE ||
        plan->costly_ranks || search->request->admit != NULL || search->request->among != NULL ||
        matcher->uses_random || matcher->pairs_set_aside || (matcher->slot_figures & FIGURES_OF_SLOT_USAGE))
        return;
    const LaneRef *ref = &index->lanes_of[search->best->slot->offering_at].refs[0];
    if (matcher->streak == NULL)
        matcher->streak = intern_allocate(&index->partial.store, sizeof(Streak));
    Streak *streak = matcher->streak;
    streak->plan = plan;
    streak->indexed = ref->leaf->lanes[ref->lane];
    streak->rollbacks = matcher->rollbacks;
    streak->changed_count = 0;
    streak->changed = 0;
    memcpy(streak->max_cost, search->request->max_cost, sizeof streak->max_cost);
    memcpy(streak->ranks, search->best->ranks, sizeof streak->ranks);
}

/* Whether no other slot can make this request an offer that it did not make the streak's first. */
static bool is_like_the_last(MatchIndex *index, const Request *request)
{
    const Streak *streak = index->matcher->streak;
    if (streak->plan == NULL || index->changed->len != 1 ||
        index->changed->pdata[0] != streak->indexed.state || index->matcher->rollbacks != streak->rollbacks ||
        request->admit != NULL || request->among != NULL)
        return false;
    for (OfferKind kind = 0; kind < OFFER_KIND_COUNT; kind++)
        if (request->max_cost[kind] > streak->max_cost[kind])
            return false;
    return job_plan_for(index, request->job) == streak->plan->job_plan;
}

static bool passes(const Threshold *test, Value left)
{
    if (left.type == VALUE_INTEGER && test->op == OP_GREATER_OR_EQUAL)
        return (double)left.integer >= test->number;
    return value_is_true(value_apply(test->op, left, value_real(test->number)));
}

static bool meets_thresholds(MatchIndex *index, const SectionPlan *plan, const PartialScope *slot)
{
    for (const Threshold *test = plan->thresholds; test < plan->thresholds + plan->threshold_count; test++) {
        const Override *left = find_override(&slot->scope, test->column->operand);
        if (left != NULL ? !passes(test, left->value)
                         : (variables_read(index, test->column, &index->matcher->streak->indexed) &
                            index->matcher->streak->changed) != 0)
            return false;
    }
    return true;
}

static bool still_fits(MatchIndex *index, const PartialScope *slot)
{
    Streak *streak = index->matcher->streak;
    const SlotState *state = streak->indexed.state;
    /* With no rollback, the changed attributes only grow in number. */
    if (streak->changed_count != state->changed_count) {
        streak->changed_count = state->changed_count;
        streak->changed = variables_changed(state);
        if (plan_reads(index, streak->plan, &streak->indexed) & streak->changed)
            return false;
    }
    return !state->removed && meets_thresholds(index, streak->plan, slot) &&
           slot_examine_again(index, slot, &streak->indexed, streak->changed);
}

/* False if the ranks have fallen. */
static bool update_ranks(Streak *streak)
{
    bool risen = false;
    for (RankKnob knob = 0; knob < KNOB_COUNT; knob++) {
        RankLevel level = knob_level(knob);
        if (streak->plan->section->dynamic_levels >> level & 1)
            continue;
        if (!risen && streak->indexed.ranks[knob] < streak->ranks[level])
            return false;
        risen |= streak->indexed.ranks[knob] > streak->ranks[level];
        streak->ranks[level] = streak->indexed.ranks[knob];
    }
    return true;
}

static bool offers_again(MatchIndex *index, const Request *request, Offer *best)
{
    if (!is_like_the_last(index, request))
        return false;
    Streak *streak = index->matcher->streak;
    const SlotState *state = streak->indexed.state;
    const PartialScope slot = {.scope = slot_scope(index->matcher, state, index->matcher->slot_figures),
                               .side = SIDE_SLOT};
    if (!still_fits(index, &slot) || !update_ranks(streak))
        return false;
    plan_offer(index->matcher, streak->plan, state, best);
    memcpy(best->ranks, streak->ranks, sizeof best->ranks);
    return best->cost <= request->max_cost[OFFER_FREE];
}

bool streak_continue(MatchIndex *index, const Request *request, Offer *best)
{
    if (best != NULL && offers_again(index, request, best))
        return true;
    streak_end(index);
    return false;
}

void streak_end(MatchIndex *index)
{
    if (index->matcher->streak != NULL)
        index->matcher->streak->plan = NULL;
}
