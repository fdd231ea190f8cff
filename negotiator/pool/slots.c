/* Finding each new slot's place: its weight, its occupant and whether it can make offers. What examine() adds
 * to the pool's sums and lists, slot_withdraw() takes back exactly. Each costs the same for any size of pool.
 */
#include "negotiator/pool/pool-private.h"
#include "negotiator/pool/prefetch.h"

#include <math.h>
#include <string.h>

enum {
    /* So many slots are read before any is examined, so that their expressions are fetched together. */
    SLOTS_AT_ONCE = 8
};

typedef enum {
    ATTR_ACCOUNTING_GROUP,
    ATTR_REMOTE_USER,
    ATTR_PENDING_GROUP,
    ATTR_PENDING_USER,
    ATTR_NAME,
    ATTR_PARTITIONABLE,
    ATTR_DYNAMIC,
    ATTR_WEIGHT,
    ATTR_STATE,
    ATTR_RETIREMENT,
    ATTR_RANK,
    ATTR_CURRENT_RANK,
    ATTR_LIMITS,
    ATTR_PENDING_LIMITS,
    ATTR_COUNT,
} SlotAttr;
G_STATIC_ASSERT((int)ATTR_COUNT <= (int)MAX_READER_ATTRS);

const Ad *slot_ad_for_matching(const MatchPolicy *policy, const Ad *slot)
{
    const Expr *requirements = ad_lookup(slot, NAME("NegotiatorRequirements"));
    const Expr *rank = ad_lookup(slot, NAME("PreemptingRank"));
    if (requirements != NULL && ad_lookup(slot, NAME("DrainedBy")) != NULL)
        requirements = NULL;
    double number = 0;
    if (rank != NULL && expr_kind(rank) == EXPR_LITERAL && !value_to_number(expr_literal(rank), &number))
        rank = NULL;
    if (policy->match_exprs == NULL && requirements == NULL && rank == NULL)
        return ad_ref(slot);
    AdBuilder *builder = ad_builder_new(slot);
    if (policy->match_exprs != NULL)
        ad_builder_merge(builder, policy->match_exprs);
    if (requirements != NULL) {
        ad_builder_take(builder, NAME("Requirements"), expr_ref(requirements));
        ad_builder_remove(builder, NAME("NegotiatorRequirements"));
    }
    if (rank != NULL)
        ad_builder_take(builder, NAME("CurrentRank"), expr_ref(rank));
    return ad_builder_end(builder);
}

int slots_compare_names(const void *a, const void *b)
{
    return strcmp((*(const Slot *const *)a)->name, (*(const Slot *const *)b)->name);
}

static const Expr *choose_weight(const MatchPolicy *policy, const Expr *own)
{
    if (!policy->use_slot_weights)
        return NULL;
    return own != NULL && !policy->force_slot_weight ? own : policy->slot_weight;
}

const Expr *slot_weight_expr(const MatchPolicy *policy, const Ad *ad)
{
    return choose_weight(policy, ad_lookup(ad, NAME("SlotWeight")));
}

static double weigh(Evaluator *evaluator, const Expr *expr, const Scope *slot, bool partitionable)
{
    const Expr *named = expr != NULL && expr_kind(expr) == EXPR_REFERENCE && slot->override_count == 0
                            ? ad_lookup(slot->ad, expr_name(expr))
                            : NULL;
    double weight = 1;
    if (named != NULL) {
        value_to_number(value_in_ad(evaluator, slot->ad, named), &weight);
    } else if (expr != NULL) {
        evaluator_seed(evaluator, 0);
        value_to_number(evaluate(evaluator, expr, slot, NULL), &weight);
    }
    return isfinite(weight) && (weight > 0 || (partitionable && weight == 0)) ? weight : 1;
}

double slot_weight(const MatchPolicy *policy, Evaluator *evaluator, const Scope *slot, bool partitionable)
{
    return weigh(evaluator, slot_weight_expr(policy, slot->ad), slot, partitionable);
}

static bool is_state(Value state, const char *name)
{
    return state.type == VALUE_STRING && (state.string[0] | ' ') == (name[0] | ' ') &&
           g_ascii_strcasecmp(state.string, name) == 0;
}

bool slot_is_discounted(const MatchPolicy *policy, Evaluator *evaluator, const Ad *slot)
{
    return policy->discount_suspended &&
           is_state(value_in_ad(evaluator, slot, ad_lookup(slot, NAME("Activity"))), "Suspended");
}

/* While HTCondor drains a machine, its Requirements say which jobs may fill it. `haggle drain`, which signs
 * with DrainedBy, allows none. */
static bool state_allows_matches(const Ad *slot, Value state)
{
    if (is_state(state, "Drained"))
        return ad_lookup(slot, NAME("DrainedBy")) == NULL;
    return !is_state(state, "Owner") && !is_state(state, "Matched") && !is_state(state, "Preempting");
}

/* The startd's own tests are put to it as at a later time. */
static bool shuts_down_soon(Pool *pool, SlotEntry *entry)
{
    const Ad *slot = entry->slot.ad;
    const Expr *graceful = ad_lookup(slot, NAME("DaemonShutdown"));
    const Expr *fast = ad_lookup(slot, NAME("DaemonShutdownFast"));
    if (graceful == NULL && fast == NULL)
        return false;
    double now = (double)pool->now;
    if (!value_to_number(value_in_ad(pool->evaluator, slot, ad_lookup(slot, NAME("MyCurrentTime"))), &now))
        g_hash_table_add(pool->slots.clock_readers, entry);
    evaluator_seed(pool->evaluator, 0);
    const Override later = {NAME("CurrentTime"), value_truncated(now + pool->policy->shutdown_threshold)};
    const Scope then = {slot, &later, 1};
    return (graceful != NULL && value_is_true(evaluate(pool->evaluator, graceful, &then, NULL))) ||
           (fast != NULL && value_is_true(evaluate(pool->evaluator, fast, &then, NULL)));
}

static bool is_candidate(Pool *pool, const Slot *slot, const Expr *const *exprs)
{
    if (slot->claimant != NULL && (slot->occupant == NULL || !pool->policy->preemption))
        return false;
    if (slot->shutting_down)
        return false;
    double retirement = 0;
    if (!pool->policy->early_preemption)
        value_to_number(value_in_ad(pool->evaluator, slot->ad, exprs[ATTR_RETIREMENT]), &retirement);
    return retirement <= 0 &&
           state_allows_matches(slot->ad, value_in_ad(pool->evaluator, slot->ad, exprs[ATTR_STATE]));
}

/* False if the attribute reads anything. */
static bool constant_rank(Pool *pool, const Expr *expr, double *rank)
{
    if (expr != NULL && expr_traits(expr) != 0)
        return false;
    value_to_number(value_in_ad(pool->evaluator, NULL, expr), rank);
    return !isnan(*rank);
}

/* Under the default policy most slots are busy, and no job can preempt them. They then cost a cycle nothing.
 */
static bool is_beyond_preemption(Pool *pool, const Expr *const *exprs)
{
    double rank = 0;
    double current = 0;
    return !policy_may_preempt_by_priority(pool->policy) && constant_rank(pool, exprs[ATTR_RANK], &rank) &&
           constant_rank(pool, exprs[ATTR_CURRENT_RANK], &current) && rank <= current;
}

/* The expressions are an accounting group and a user, of which the first that is there counts. */
static Submitter *find_submitter(PoolBatch *batch, const Ad *ad, const Expr *const *exprs)
{
    if (exprs[0] == NULL && exprs[1] == NULL)
        return NULL;
    Submitter **submitter = batch_submitter(batch, (const Expr *[NAMING_ATTRS]){exprs[0], exprs[1]});
    for (size_t i = 0; *submitter == NULL && i < 2; i++) {
        Value name = value_in_ad(batch->pool->evaluator, ad, exprs[i]);
        if (name.type == VALUE_STRING && name.length > 0)
            *submitter = &pool_submitter(batch->pool, name.string)->submitter;
    }
    return *submitter;
}

static void name_slot(Pool *pool, SlotEntry *entry, const Expr *expr)
{
    Value name = value_in_ad(pool->evaluator, entry->slot.ad, expr);
    entry->slot.name = name.type == VALUE_STRING ? name.string : "";
    if (hash_unless_literal(expr) != 0)
        entry->slot.name = entry->computed_name = g_strdup(entry->slot.name);
    if (pool->slots.by_name != NULL)
        g_hash_table_replace(pool->slots.by_name, (void *)entry->slot.name, entry);
}

/* `sign` is 1 as the slot comes and -1 as it goes. */
static void account(Pool *pool, const Slot *slot, int sign)
{
    if (slot->counted)
        sum_add(&pool->slots.size, slot->weight, sign);
    SubmitterEntry *occupant = (SubmitterEntry *)slot->occupant;
    if (occupant != NULL) {
        sum_add(&occupant->usage, slot_charge(slot), sign);
        occupant->submitter.slot_count += sign;
        pool_touch_submitter(pool, occupant);
    }
    if (slot->claimant != slot->occupant) {
        SubmitterEntry *claimant = (SubmitterEntry *)slot->claimant;
        claimant->pending_claims += sign;
        pool_touch_submitter(pool, claimant);
    }
}

static void examine(PoolBatch *batch, SlotEntry *entry, const Expr *const *exprs)
{
    Pool *pool = batch->pool;
    const MatchPolicy *policy = pool->policy;
    Slot *slot = &entry->slot;
    const Ad *ad = slot->ad;
    entry->pending_at = NOWHERE;
    name_slot(pool, entry, exprs[ATTR_NAME]);
    slot->match_exprs = policy->match_exprs;
    slot->partitionable = value_is_true(value_in_ad(pool->evaluator, ad, exprs[ATTR_PARTITIONABLE]));
    slot->dynamic = value_is_true(value_in_ad(pool->evaluator, ad, exprs[ATTR_DYNAMIC]));
    slot->weight = weigh(pool->evaluator, choose_weight(policy, exprs[ATTR_WEIGHT]), &(Scope){.ad = ad},
                         slot->partitionable);
    slot->visible = pool_meets(pool, policy->slot_constraint, ad);
    if (slot->visible) {
        slot->counted = pool_meets(pool, policy->pool_size_constraint, ad);
        slot->occupant = find_submitter(batch, ad, &exprs[ATTR_ACCOUNTING_GROUP]);
        Submitter *pending = find_submitter(batch, ad, &exprs[ATTR_PENDING_GROUP]);
        slot->claimant = pending != NULL ? pending : slot->occupant;
        slot->shutting_down = policy->shutdown_threshold > 0 && shuts_down_soon(pool, entry);
        slot->discounted = slot_is_discounted(policy, pool->evaluator, ad);
        slot->candidate = is_candidate(pool, slot, exprs);
        slot->through_parent =
            policy->follow_rollups && slot->dynamic && slot->occupant != NULL &&
            value_is_true(value_in_ad(pool->evaluator, ad, ad_lookup(ad, NAME("PslotRollupInformation"))));
    }
    account(pool, slot, 1);
    if ((slot->occupant != NULL && exprs[ATTR_LIMITS] != NULL) ||
        (slot->visible && exprs[ATTR_PENDING_LIMITS] != NULL))
        list_add(pool->slots.limit_holders, entry, offsetof(SlotEntry, holder_at));
    if (slot->candidate && !slot->through_parent &&
        (slot->occupant == NULL || !is_beyond_preemption(pool, exprs)))
        slot_class_join(batch, entry);
    pool_note_clock(pool, pool->slots.clock_readers, entry);
}

void slots_index_pending(Pool *pool)
{
    GPtrArray *pending = pool->slots.pending;
    if (pending->len == 0)
        return;
    const Name *const names[ATTR_COUNT] = {
        [ATTR_ACCOUNTING_GROUP] = NAME("AccountingGroup"),
        [ATTR_REMOTE_USER] = NAME("RemoteUser"),
        [ATTR_PENDING_GROUP] = NAME("PreemptingAccountingGroup"),
        [ATTR_PENDING_USER] = NAME("PreemptingUser"),
        [ATTR_NAME] = NAME("Name"),
        [ATTR_PARTITIONABLE] = NAME("PartitionableSlot"),
        [ATTR_DYNAMIC] = NAME("DynamicSlot"),
        [ATTR_WEIGHT] = NAME("SlotWeight"),
        [ATTR_STATE] = NAME("State"),
        [ATTR_RETIREMENT] = NAME("RetirementTimeRemaining"),
        [ATTR_RANK] = NAME("Rank"),
        [ATTR_CURRENT_RANK] = NAME("CurrentRank"),
        [ATTR_LIMITS] = NAME("ConcurrencyLimits"),
        [ATTR_PENDING_LIMITS] = NAME("PreemptingConcurrencyLimits"),
    };
    g_autoptr(PoolBatch) batch = batch_new(pool, names, ATTR_COUNT);
    for (guint first = 0; first < pending->len; first += SLOTS_AT_ONCE) {
        const Expr *exprs[SLOTS_AT_ONCE][ATTR_COUNT];
        guint count = MIN(SLOTS_AT_ONCE, pending->len - first);
        for (guint i = 0; i < count; i++) {
            prefetch_slots_after(pending, first + i);
            attrs_read(&batch->attrs, ((const Slot *)pending->pdata[first + i])->ad, exprs[i]);
            prefetch_expr(exprs[i][ATTR_NAME]);
            prefetch_expr(exprs[i][ATTR_ACCOUNTING_GROUP]);
            prefetch_expr(exprs[i][ATTR_REMOTE_USER]);
        }
        for (guint i = 0; i < count; i++)
            examine(batch, pending->pdata[first + i], exprs[i]);
    }
    g_ptr_array_set_size(pending, 0);
}

void slot_withdraw(Pool *pool, SlotEntry *entry)
{
    Slot *slot = &entry->slot;
    if (entry->pending_at != NOWHERE)
        return;
    account(pool, slot, -1);
    list_remove(pool->slots.limit_holders, entry, offsetof(SlotEntry, holder_at));
    slot_class_leave(pool, entry);
    if (pool->slots.by_name != NULL && g_hash_table_lookup(pool->slots.by_name, slot->name) == entry)
        g_hash_table_remove(pool->slots.by_name, slot->name);
    if (g_hash_table_size(pool->slots.clock_readers) > 0)
        g_hash_table_remove(pool->slots.clock_readers, entry);
    g_clear_pointer(&entry->computed_name, g_free);
    *slot = (Slot){.ad = slot->ad, .data = slot->data, .index = slot->index, .offering_at = NOWHERE};
}

KeptRanks *slot_kept_ranks(const Slot *slot)
{
    return &slot_entry(slot)->ranks;
}
