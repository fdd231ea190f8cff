/* Finding each new slot's place: its weight, its occupant and whether it can make offers. */
#include "negotiator/pool/pool-private.h"

#include <math.h>
#include <string.h>

enum {
    PREFETCH_DISTANCE = 4
};

const Expr *slot_weight_expr(const MatchPolicy *policy, const Ad *ad)
{
    if (!policy->use_slot_weights)
        return NULL;
    const Expr *own = policy->force_slot_weight ? NULL : ad_lookup(ad, NAME("SlotWeight"));
    return own != NULL ? own : policy->slot_weight;
}

double slot_weight(const MatchPolicy *policy, Evaluator *evaluator, const Scope *slot, bool partitionable)
{
    const Expr *expr = slot_weight_expr(policy, slot->ad);
    double weight = 1;
    evaluator_seed(evaluator, 0);
    if (expr != NULL)
        value_to_number(evaluate(evaluator, expr, slot, NULL), &weight);
    return isfinite(weight) && (weight > 0 || (partitionable && weight == 0)) ? weight : 1;
}

static bool state_allows_matches(Value state)
{
    static const char *const closed[] = {"Owner", "Matched", "Preempting", "Drained"};
    for (size_t i = 0; state.type == VALUE_STRING && i < G_N_ELEMENTS(closed); i++)
        if ((state.string[0] | ' ') == (closed[i][0] | ' ') &&
            g_ascii_strcasecmp(state.string, closed[i]) == 0)
            return false;
    return true;
}

static bool is_candidate(Pool *pool, const Slot *slot)
{
    if (slot->occupant != NULL && !pool->policy->preemption)
        return false;
    double retirement = 0;
    if (!pool->policy->early_preemption)
        value_to_number(own_value(pool->evaluator, slot->ad, NAME("RetirementTimeRemaining")), &retirement);
    return retirement <= 0 && state_allows_matches(own_value(pool->evaluator, slot->ad, NAME("State")));
}

/* False if the attribute reads anything. */
static bool constant_rank(Pool *pool, const Ad *ad, const Name *name, double *rank)
{
    const Expr *expr = ad_lookup(ad, name);
    if (expr != NULL && expr_traits(expr) != 0)
        return false;
    value_to_number(own_value(pool->evaluator, ad, name), rank);
    return !isnan(*rank);
}

/* Under the default policy most slots are busy, and no job can preempt them. They then cost a cycle nothing.
 */
static bool is_beyond_preemption(Pool *pool, const Ad *ad)
{
    if (policy_may_preempt_by_priority(pool->policy))
        return false;
    double rank = 0;
    double current = 0;
    return constant_rank(pool, ad, NAME("Rank"), &rank) &&
           constant_rank(pool, ad, NAME("CurrentRank"), &current) && rank <= current;
}

static Submitter *find_occupant(Pool *pool, const Ad *ad)
{
    Value name = own_value(pool->evaluator, ad, NAME("AccountingGroup"));
    if (name.type != VALUE_STRING || name.length == 0)
        name = own_value(pool->evaluator, ad, NAME("RemoteUser"));
    return name.type == VALUE_STRING && name.length > 0 ? &pool_submitter(pool, name.string)->submitter
                                                        : NULL;
}

static void name_slot(Pool *pool, SlotEntry *entry)
{
    const Expr *expr = ad_lookup(entry->slot.ad, NAME("Name"));
    if (expr != NULL && expr_kind(expr) == EXPR_LITERAL && expr_literal(expr).type == VALUE_STRING)
        entry->slot.name = expr_literal(expr).string;
    else
        entry->slot.name = entry->computed_name =
            g_strdup(ad_string(pool->evaluator, entry->slot.ad, NAME("Name"), ""));
    if (pool->slots_by_name != NULL)
        g_hash_table_replace(pool->slots_by_name, (void *)entry->slot.name, entry);
}

/* `sign` is 1 as the slot comes and -1 as it goes. */
static void account(Pool *pool, const Slot *slot, int sign)
{
    if (slot->counted)
        tally_add(&pool->size, slot->weight, sign);
    if (slot->candidate)
        pool->candidate_count += sign;
    SubmitterEntry *occupant = (SubmitterEntry *)slot->occupant;
    if (occupant != NULL) {
        tally_add(&occupant->usage, slot->weight, sign);
        occupant->submitter.slot_count += sign;
        pool_touch_submitter(pool, occupant);
    }
}

static void examine(Pool *pool, SlotEntry *entry)
{
    const MatchPolicy *policy = pool->policy;
    Slot *slot = &entry->slot;
    const Ad *ad = slot->ad;
    name_slot(pool, entry);
    slot->partitionable = value_is_true(own_value(pool->evaluator, ad, NAME("PartitionableSlot")));
    slot->weight = slot_weight(policy, pool->evaluator, &(Scope){.ad = ad}, slot->partitionable);
    slot->visible = pool_meets(pool, policy->slot_constraint, ad);
    if (slot->visible) {
        slot->counted = pool_meets(pool, policy->pool_size_constraint, ad);
        slot->occupant = find_occupant(pool, ad);
        slot->candidate = is_candidate(pool, slot);
    }
    account(pool, slot, 1);
    if (slot->occupant != NULL && ad_lookup(ad, NAME("ConcurrencyLimits")) != NULL)
        list_add(pool->limit_holders, entry, offsetof(SlotEntry, holder_at));
    if (slot->candidate && (slot->occupant == NULL || !is_beyond_preemption(pool, ad)))
        family_join(pool, entry);
    pool_note_clock(pool, pool->clocked_slots, entry);
}

void slots_index_pending(Pool *pool)
{
    GPtrArray *pending = pool->pending_slots;
    for (guint i = 0; i < pending->len; i++) {
        if (i + PREFETCH_DISTANCE < pending->len)
            prefetch_ad(((const Slot *)pending->pdata[i + PREFETCH_DISTANCE])->ad);
        SlotEntry *entry = pending->pdata[i];
        entry->pending_at = NOWHERE;
        examine(pool, entry);
    }
    g_ptr_array_set_size(pending, 0);
}

void slot_withdraw(Pool *pool, SlotEntry *entry)
{
    Slot *slot = &entry->slot;
    if (entry->pending_at != NOWHERE)
        return;
    account(pool, slot, -1);
    list_remove(pool->limit_holders, entry, offsetof(SlotEntry, holder_at));
    family_leave(pool, entry);
    if (pool->slots_by_name != NULL && g_hash_table_lookup(pool->slots_by_name, slot->name) == entry)
        g_hash_table_remove(pool->slots_by_name, slot->name);
    if (g_hash_table_size(pool->clocked_slots) > 0)
        g_hash_table_remove(pool->clocked_slots, entry);
    g_clear_pointer(&entry->computed_name, g_free);
    *slot = (Slot){.ad = slot->ad, .data = slot->data, .index = slot->index};
}
