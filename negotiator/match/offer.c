/* What one slot offers one job, by the plain evaluator: whether the job fits (fit.h), whether it may displace
 * an occupant, the cost and the ranks. This is the definition that the index must agree with. */
#include "negotiator/match/draws.h"

#include <math.h>
#include <string.h>

/* What is being evaluated, so that each draws its own random numbers. */
enum {
    DRAW_OFFER = RANK_COUNT
};

static JobAndSlot pair_up(Matcher *matcher, const Job *job, const SlotState *state, unsigned draw)
{
    if (matcher->uses_random)
        evaluator_seed(matcher->evaluator,
                       draw_seed(job_draw_key(job), slot_draw_key(state), matcher->now, draw));
    return (JobAndSlot){matcher->evaluator, job_scope(matcher, job, job_figures(job)),
                        slot_scope(matcher, state, matcher->slot_figures), NULL};
}

/* NULL is undefined. */
static Value evaluate_in(const JobAndSlot *pair, const Expr *expr, const Scope *my, const Scope *target)
{
    return expr != NULL ? evaluate(pair->evaluator, expr, my, target) : VALUE_OF_UNDEFINED;
}

double amount_left(Matcher *matcher, const SlotState *state, const Name *resource)
{
    const Scope slot = {state->slot->ad, state->changed, state->changed_count};
    double left = 0;
    value_to_number(amount_free_in(matcher->evaluator, &slot, resource), &left);
    return left;
}

Value amount_after(Matcher *matcher, const SlotState *state, const Portion *portion)
{
    return amount_less(value_real(amount_left(matcher, state, portion->name)), portion);
}

const Name *weighing_attribute(const MatchPolicy *policy, const Ad *slot)
{
    const Expr *weight = slot_weight_expr(policy, slot);
    return weight != NULL && expr_kind(weight) == EXPR_REFERENCE ? expr_name(weight) : NULL;
}

static double weight_lost(Matcher *matcher, const SlotState *state, const Offer *offer)
{
    const Ad *ad = state->slot->ad;
    const Name *weighing = weighing_attribute(matcher->policy, ad);
    for (uint32_t i = 0; weighing != NULL && i < offer->cut_count; i++)
        if (name_equal(offer->cut[i].name, weighing))
            return offer->cut[i].amount;

    Override *overrides = matcher->price_overrides;
    for (uint32_t i = 0; i < offer->cut_count; i++)
        overrides[i] = (Override){offer->cut[i].name, amount_after(matcher, state, &offer->cut[i])};
    for (uint32_t i = 0; i < state->changed_count; i++)
        overrides[offer->cut_count + i] = state->changed[i];
    const Scope before = {ad, state->changed, state->changed_count};
    const Scope after = {ad, overrides, offer->cut_count + state->changed_count};
    double weight = state->changed_count > 0 ? slot_weight(matcher->policy, matcher->evaluator, &before, true)
                                             : state->slot->weight;
    return weight - slot_weight(matcher->policy, matcher->evaluator, &after, true);
}

double offer_cost(Matcher *matcher, const SlotState *state, const Offer *offer)
{
    return offer->cut_count > 0 ? cost_of_cut(weight_lost(matcher, state, offer)) : state->slot->weight;
}

void matcher_price(Matcher *matcher, Offer *offer)
{
    const SlotState state = matcher_state(matcher, offer->slot);
    offer->cost = offer_cost(matcher, &state, offer);
}

static double own_rank(const JobAndSlot *pair, const Name *name, const Scope *my, const Scope *target)
{
    double rank = 0;
    rank_of(evaluate_in(pair, ad_lookup(my->ad, name), my, target), &rank);
    return rank;
}

static bool may_preempt(const MatchPolicy *policy, const JobAndSlot *pair, const Job *job, Offer *offer)
{
    double rank = own_rank(pair, NAME("Rank"), &pair->slot, &pair->job);
    double current = own_rank(pair, NAME("CurrentRank"), &pair->slot, &pair->job);
    offer->kind = rank > current ? OFFER_RANK_PREEMPTION : OFFER_PRIORITY_PREEMPTION;
    if (rank != current)
        return rank > current;
    return offer->slot->claimant != job->submitter &&
           value_is_true(evaluate_in(pair, policy->preemption_requirements, &pair->slot, &pair->job));
}

bool slot_prefers(Matcher *matcher, const Job *job, const SlotState *state)
{
    const JobAndSlot pair = pair_up(matcher, job, state, DRAW_OFFER);
    return own_rank(&pair, NAME("Rank"), &pair.slot, &pair.job) >
           own_rank(&pair, NAME("CurrentRank"), &pair.slot, &pair.job);
}

Refusal offer_make(Matcher *matcher, const Job *job, const SlotState *state, Offer *offer)
{
    const Slot *slot = offer->slot = state->slot;
    offer->merged = (Victims){0};
    offer->kind = OFFER_FREE;
    offer->cost = 0;
    offer->cut_count = 0;
    if (state->removed)
        return REFUSAL_NOT_CANDIDATE;
    if (matcher->set_aside != NULL && set_aside_has_job(matcher->set_aside, job))
        return REFUSAL_JOB_REQUIREMENTS;
    if (matcher->set_aside != NULL && set_aside_has_pair(matcher->set_aside, slot, job))
        return REFUSAL_SLOT_REQUIREMENTS;
    const JobAndSlot pair = pair_up(matcher, job, state, DRAW_OFFER);
    Refusal refusal = fit_check(&pair, slot->slot_class != NULL ? slot->slot_class->resources : NULL, offer);
    if (refusal == REFUSAL_CUT)
        return refusal;
    if (refusal == REFUSAL_NONE &&
        (slot->through_parent ||
         (slot->occupant != NULL && !may_preempt(matcher->policy, &pair, job, offer))))
        refusal = REFUSAL_OCCUPIED;
    offer->cost = offer_cost(matcher, state, offer);
    return refusal;
}

const Expr *rank_knob(const MatchPolicy *policy, RankLevel level)
{
    if (level == RANK_PRE_JOB)
        return policy->pre_job_rank;
    return level == RANK_POST_JOB ? policy->post_job_rank : policy->preemption_rank;
}

double offer_rank(Matcher *matcher, const Job *job, const SlotState *state, RankLevel level)
{
    const JobAndSlot pair = pair_up(matcher, job, state, level);
    if (level == RANK_JOB)
        return own_rank(&pair, NAME("Rank"), &pair.job, &pair.slot);
    const Expr *knob = rank_knob(matcher->policy, level);
    if (knob == NULL || (level == RANK_PREEMPTION && state->slot->occupant == NULL))
        return 0;
    double rank = -INFINITY;
    if (!rank_of(evaluate_in(&pair, knob, &pair.slot, &pair.job), &rank))
        rank_of(evaluate_in(&pair, knob, &pair.job, &pair.slot), &rank);
    return rank;
}

void offer_add_ranks(Matcher *matcher, const Job *job, const SlotState *state, Offer *offer)
{
    for (RankLevel level = 0; level < RANK_COUNT; level++)
        offer->ranks[level] = level == RANK_KIND ? offer->kind : offer_rank(matcher, job, state, level);
}

Refusal matcher_fit(Matcher *matcher, const Job *job, const Slot *slot, Offer *offer)
{
    const SlotState state = matcher_state(matcher, slot);
    Refusal refusal = offer_make(matcher, job, &state, offer);
    evaluator_reset(matcher->evaluator);
    return refusal;
}

Refusal matcher_consider(Matcher *matcher, const Job *job, const Slot *slot, Offer *offer)
{
    const SlotState state = matcher_state(matcher, slot);
    memset(offer->ranks, 0, sizeof offer->ranks);
    Refusal refusal = offer_make(matcher, job, &state, offer);
    if (refusal == REFUSAL_NONE)
        offer_add_ranks(matcher, job, &state, offer);
    return refusal;
}

int offer_compare(const Offer *a, const Offer *b)
{
    for (RankLevel level = 0; level < RANK_COUNT; level++)
        if (a->ranks[level] != b->ranks[level])
            return a->ranks[level] > b->ranks[level] ? -1 : 1;
    return strcmp(a->slot->name, b->slot->name);
}
