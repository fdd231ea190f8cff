/* What one slot offers one job, by the plain evaluator. This is the definition that the index must agree
 * with. */
#include "classad/quantity.h"
#include "negotiator/match/matcher-private.h"
#include "negotiator/pool/hash.h"

#include <math.h>
#include <string.h>

/* What is being evaluated, so that each draws its own random numbers. */
enum {
    DRAW_OFFER = RANK_COUNT
};

typedef struct {
    Matcher *matcher;
    Scope job, slot;
} Pair;

/* random() depends on the pair and the time alone, and so not on the engine or the order of the search. */
static Pair pair_up(Matcher *matcher, const Job *job, const SlotState *state, unsigned draw)
{
    if (matcher->uses_random) {
        uint64_t seed = job->autocluster != NULL ? job->autocluster->job_class->signature->hash : 0;
        seed = hash_step(hash_step(seed, g_str_hash(state->slot->name)), (uint64_t)matcher->now);
        evaluator_seed(matcher->evaluator, hash_step(hash_step(seed, state->changes), draw));
    }
    return (Pair){matcher, job_scope(matcher, job, job_figures(job)),
                  slot_scope(matcher, state, matcher->slot_figures)};
}

/* NULL is undefined. */
static Value evaluate_in(const Pair *pair, const Expr *expr, const Scope *my, const Scope *target)
{
    return expr != NULL ? evaluate(pair->matcher->evaluator, expr, my, target) : VALUE_OF_UNDEFINED;
}

static void ask(Asking *asking, const Scope *job, size_t count)
{
    for (size_t i = 0; i < job->override_count; i++)
        asking->overrides[count++] = job->overrides[i];
    asking->scope = (Scope){job->ad, asking->overrides, count};
}

void asking_for_amounts(Asking *asking, const Scope *job, const ResourceList *resources)
{
    size_t count = 0;
    for (uint32_t i = 0; i < resources->count; i++)
        if (ad_lookup(job->ad, resources->items[i].request) == NULL)
            asking->overrides[count++] = (Override){resources->items[i].request, value_integer(0)};
    ask(asking, job, count);
}

void asking_for_requirements(Asking *asking, const Scope *job, const ResourceList *resources,
                             const Portion *cut)
{
    size_t count = 0;
    for (uint32_t i = 0; resources != NULL && i < resources->count; i++)
        if (ad_lookup(job->ad, resources->items[i].request) != NULL)
            asking->overrides[count++] =
                (Override){resources->items[i].request, quantity_value(cut[i].amount)};
    ask(asking, job, count);
}

const Expr *amount_expr(const Resource *resource, const Ad *slot)
{
    const Expr *own = ad_lookup(slot, resource->consumption);
    return own != NULL ? own : resource->usual_amount;
}

double amount_left(Matcher *matcher, const SlotState *state, const Name *resource)
{
    double left = 0;
    for (uint32_t i = 0; i < state->changed_count; i++) {
        if (name_equal(state->changed[i].name, resource)) {
            value_to_number(state->changed[i].value, &left);
            return left;
        }
    }
    value_to_number(value_in_ad(matcher->evaluator, state->slot->ad, ad_lookup(state->slot->ad, resource)),
                    &left);
    return left;
}

Value amount_after(Matcher *matcher, const SlotState *state, const Portion *portion)
{
    return quantity_left(amount_left(matcher, state, portion->name) - portion->amount);
}

static bool make_cut(const Pair *pair, const SlotState *state, const ResourceList *resources, Offer *offer)
{
    if (resources->count > MAX_SLOT_RESOURCES)
        return false;
    Asking asking;
    asking_for_amounts(&asking, &pair->job, resources);
    for (uint32_t i = 0; i < resources->count; i++) {
        const Resource *resource = &resources->items[i];
        Portion *portion = &offer->cut[offer->cut_count++];
        *portion = (Portion){resource->name, NAN};
        const Expr *amount = amount_expr(resource, state->slot->ad);
        value_to_number(evaluate_in(pair, amount, &pair->slot, &asking.scope), &portion->amount);
        if (!amount_fits(portion->amount, amount_left(pair->matcher, state, resource->name)))
            return false;
    }
    return true;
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

static bool accepts(const Pair *pair, const Scope *my, const Scope *target)
{
    return value_is_true(evaluate_in(pair, ad_lookup(my->ad, NAME("Requirements")), my, target));
}

static double own_rank(const Pair *pair, const Name *name, const Scope *my, const Scope *target)
{
    double rank = 0;
    rank_of(evaluate_in(pair, ad_lookup(my->ad, name), my, target), &rank);
    return rank;
}

static bool may_preempt(const Pair *pair, const Job *job, Offer *offer)
{
    double rank = own_rank(pair, NAME("Rank"), &pair->slot, &pair->job);
    double current = own_rank(pair, NAME("CurrentRank"), &pair->slot, &pair->job);
    offer->kind = rank > current ? OFFER_RANK_PREEMPTION : OFFER_PRIORITY_PREEMPTION;
    if (rank != current)
        return rank > current;
    const Expr *allowed = pair->matcher->policy->preemption_requirements;
    return offer->slot->claimant != job->submitter &&
           value_is_true(evaluate_in(pair, allowed, &pair->slot, &pair->job));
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
    const Pair pair = pair_up(matcher, job, state, DRAW_OFFER);
    const SlotClass *slot_class = slot->slot_class;
    const ResourceList *resources = slot_class != NULL ? slot_class->resources : NULL;
    if (resources != NULL && !make_cut(&pair, state, resources, offer))
        return REFUSAL_CUT;

    Asking asking;
    asking_for_requirements(&asking, &pair.job, resources, offer->cut);
    Refusal refusal = REFUSAL_NONE;
    if (!accepts(&pair, &asking.scope, &pair.slot))
        refusal = REFUSAL_JOB_REQUIREMENTS;
    else if (!accepts(&pair, &pair.slot, &asking.scope))
        refusal = REFUSAL_SLOT_REQUIREMENTS;
    else if (slot->through_parent || (slot->occupant != NULL && !may_preempt(&pair, job, offer)))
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
    const Pair pair = pair_up(matcher, job, state, level);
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

Refusal matcher_consider(Matcher *matcher, const Job *job, const Slot *slot, Offer *offer)
{
    const SlotState state = matcher_state(matcher, slot);
    memset(offer->ranks, 0, sizeof offer->ranks);
    Refusal refusal = offer_make(matcher, job, &state, offer);
    if (refusal == REFUSAL_NONE)
        offer_add_ranks(matcher, job, &state, offer);
    return refusal;
}

Refusal matcher_consider_merged(Matcher *matcher, const Job *job, const Slot *slot, Offer *offer)
{
    static const char victims[] = "various_dSlot_users";
    SlotState state = matcher_state(matcher, slot);
    Refusal refusal = offer_make(matcher, job, &state, offer);
    if (refusal != REFUSAL_NONE)
        return refusal;
    Override *changed = g_newa(Override, state.changed_count + 1);
    for (uint32_t i = 0; i < state.changed_count; i++)
        changed[i] = state.changed[i];
    if (slot->claimant == NULL)
        changed[state.changed_count++] =
            (Override){NAME("RemoteUser"), value_string(victims, strlen(victims))};
    state.changed = changed;
    offer_add_ranks(matcher, job, &state, offer);
    return REFUSAL_NONE;
}

int offer_compare(const Offer *a, const Offer *b)
{
    for (RankLevel level = 0; level < RANK_COUNT; level++)
        if (a->ranks[level] != b->ranks[level])
            return a->ranks[level] > b->ranks[level] ? -1 : 1;
    return strcmp(a->slot->name, b->slot->name);
}
