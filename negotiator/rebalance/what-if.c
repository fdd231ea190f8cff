#include "negotiator/rebalance/what-if.h"

#include "config/macros.h"
#include "negotiator/explain/no-offer.h"
#include "negotiator/live/claim.h"
#include "negotiator/pool/running-jobs.h"
#include "negotiator/pool/slot-names.h"
#include "negotiator/rules/support.h"

#include <string.h>

/* Numbers the dynamic slots that moves make, clear of any that a machine has. */
enum {
    FIRST_NUMBER = 1000000
};

/* A slot was replaced or removed, or with no `before` added. */
typedef struct {
    const Ad *before;
    char *name;
} SlotChange;

static void movable_free(void *data)
{
    MovableJob *movable = data;
    ad_unref(movable->ad);
    g_free(movable->moved_to);
    g_free(movable);
}

static void change_clear(void *data)
{
    ad_unref(((SlotChange *)data)->before);
    g_free(((SlotChange *)data)->name);
}

WhatIf *what_if_new(const GPtrArray *slots, const GPtrArray *jobs, const Ledger *ledger, const Policy *policy,
                    int64_t now)
{
    WhatIf *what_if = g_new(WhatIf, 1);
    *what_if = (WhatIf){
        .pool = pool_new(&policy->match),
        .evaluator = evaluator_new_with_maps(now, policy->match.user_maps),
        .movables = g_ptr_array_new_with_free_func(movable_free),
        .policy = policy,
        .ledger = ledger_copy(ledger),
        .now = now,
        .last_number = FIRST_NUMBER,
        .undo = g_array_new(FALSE, FALSE, sizeof(SlotChange)),
    };
    g_array_set_clear_func(what_if->undo, change_clear);
    for (guint i = 0; i < slots->len; i++)
        pool_add_slot(what_if->pool, slots->pdata[i], NULL);
    for (guint i = 0; i < jobs->len; i++) {
        if (!job_is_running(what_if->evaluator, jobs->pdata[i]))
            continue;
        MovableJob *movable = g_new(MovableJob, 1);
        *movable = (MovableJob){.ad = ad_ref(jobs->pdata[i]),
                                .job = pool_add_job(what_if->pool, jobs->pdata[i], movable)};
        g_ptr_array_add(what_if->movables, movable);
    }
    pool_prepare(what_if->pool, now);
    return what_if;
}

void what_if_free(WhatIf *what_if)
{
    pool_free(what_if->pool);
    evaluator_free(what_if->evaluator);
    g_ptr_array_unref(what_if->movables);
    ledger_free(what_if->ledger);
    g_array_unref(what_if->undo);
    g_free(what_if);
}

/* Takes over the ad, which is NULL to remove the slot. */
static void put_slot(WhatIf *what_if, const char *name, const Ad *ad)
{
    SlotChange change = {.name = g_strdup(name)};
    Slot *old = pool_find_slot(what_if->pool, name);
    if (old != NULL) {
        change.before = ad_ref(old->ad);
        pool_remove_slot(what_if->pool, old);
    }
    if (ad != NULL)
        pool_add_slot(what_if->pool, ad, NULL);
    ad_unref(ad);
    g_array_append_val(what_if->undo, change);
    pool_prepare(what_if->pool, what_if->now);
}

/* Takes over the ad. */
static void put_job(WhatIf *what_if, MovableJob *movable, const Ad *ad)
{
    pool_remove_job(what_if->pool, movable->job);
    movable->job = pool_add_job(what_if->pool, ad, movable);
    ad_unref(ad);
}

static void release_ids(AdBuilder *parent, Evaluator *evaluator, const Ad *slot, const Name *claimed,
                        const Name *assigned)
{
    const Expr *ids = ad_builder_lookup(parent, claimed);
    if (ids == NULL || expr_kind(ids) != EXPR_LITERAL || expr_literal(ids).type != VALUE_STRING)
        return;
    g_auto(GStrv) taken = macro_split_list(expr_literal(ids).string);
    g_auto(GStrv) own = ad_ids(evaluator, slot, assigned);
    g_autoptr(GString) left = g_string_new("");
    for (GStrv id = taken; *id != NULL; id++)
        if (!g_strv_contains((const char *const *)own, *id))
            g_string_append(g_string_append(left, left->len > 0 ? "," : ""), *id);
    ad_builder_set_string(parent, claimed, left->str);
}

static const Ad *with_resources_back(Evaluator *evaluator, const Ad *parent, const Ad *dynamic)
{
    AdBuilder *builder = ad_builder_new(parent);
    g_auto(GStrv) resources = ad_ids(evaluator, parent, NAME("MachineResources"));
    for (GStrv word = resources; *word != NULL; word++) {
        const Name *name = name_intern(*word, strlen(*word));
        double amount = ad_number(evaluator, parent, name, 0) + ad_number(evaluator, dynamic, name, 0);
        ad_builder_set(builder, name, quantity_value(amount));
        name_unref(name);
    }
    release_ids(builder, evaluator, dynamic, NAME("ClaimedCpus"), NAME("AssignedCpus"));
    release_ids(builder, evaluator, dynamic, NAME("ClaimedGPUs"), NAME("AssignedGPUs"));
    double children = ad_number(evaluator, parent, NAME("NumDynamicSlots"), 0);
    ad_builder_set(builder, NAME("NumDynamicSlots"), quantity_value(MAX(0, children - 1)));
    return ad_builder_end(builder);
}

static void vacate(WhatIf *what_if, const Slot *slot)
{
    if (slot == NULL || slot->partitionable)
        return;
    const Slot *parent = slot_parent(what_if->pool, slot->name);
    bool is_dynamic = parent != NULL || ad_boolean(what_if->evaluator, slot->ad, NAME("DynamicSlot"), false);
    if (parent != NULL)
        put_slot(what_if, parent->name, with_resources_back(what_if->evaluator, parent->ad, slot->ad));
    put_slot(what_if, slot->name, is_dynamic ? NULL : slot_vacated(slot->ad));
}

/* A match as ads, which outlast the changes to the pool that they lead to. */
typedef struct {
    MovableJob *movable;
    char *slot;
    const Ad *claim;
} Start;

static void start_all(WhatIf *what_if, const CycleResult *result)
{
    Evaluator *evaluator = what_if->evaluator;
    g_autofree Start *starts = g_new(Start, result->match_count);
    for (uint32_t i = 0; i < result->match_count; i++) {
        const Match *match = &result->matches[i];
        AdBuilder *claim = claim_new(evaluator, match, match->slot->ad, ++what_if->last_number, what_if->now);
        starts[i] = (Start){match->job->data, g_strdup(match->slot->name), ad_builder_end(claim)};
    }
    for (Start *start = starts; start < starts + result->match_count; start++) {
        const Slot *slot = pool_find_slot(what_if->pool, start->slot);
        const Ad *claimed = claim_slot_ad(evaluator, slot->ad, start->claim);
        start->movable->moved_to = g_strdup(ad_string(evaluator, claimed, NAME("Machine"), start->slot));
        put_job(what_if, start->movable,
                claim_start_job(evaluator, start->movable->job->ad, claimed, what_if->now));
        if (slot->partitionable)
            put_slot(what_if, start->slot, claim_remainder(evaluator, slot->ad, &start->claim, 1));
        put_slot(what_if, ad_string(evaluator, claimed, NAME("Name"), ""), claimed);
        g_free(start->slot);
        ad_unref(start->claim);
    }
}

static void undo_all(WhatIf *what_if, const GPtrArray *movables)
{
    for (guint i = what_if->undo->len; i-- > 0;) {
        SlotChange change = g_array_index(what_if->undo, SlotChange, i);
        put_slot(what_if, change.name, change.before != NULL ? ad_ref(change.before) : NULL);
    }
    for (guint i = 0; i < movables->len; i++)
        put_job(what_if, movables->pdata[i], ad_ref(((const MovableJob *)movables->pdata[i])->ad));
}

static void stop_all(WhatIf *what_if, const GPtrArray *movables)
{
    for (guint i = 0; i < movables->len; i++)
        vacate(what_if,
               job_slot(what_if->pool, what_if->evaluator, ((const MovableJob *)movables->pdata[i])->job));
    for (guint i = 0; i < movables->len; i++) {
        MovableJob *movable = movables->pdata[i];
        put_job(what_if, movable, claim_stop_job(what_if->evaluator, movable->ad, what_if->now));
    }
}

/* Returns whether there was none to drop. */
static bool drop_unplaced(WhatIf *what_if, GPtrArray *groups, const CycleResult *result, AcceptFunc accept)
{
    g_autoptr(GHashTable) placed = g_hash_table_new(NULL, NULL);
    for (const Match *match = result->matches; match < result->matches + result->match_count; match++)
        if (!match->copy && (accept == NULL || accept(what_if, match->slot)))
            g_hash_table_add(placed, match->job->data);
    guint count = groups->len;
    for (guint g = count; g-- > 0;) {
        const GPtrArray *group = groups->pdata[g];
        bool complete = true;
        for (guint i = 0; i < group->len; i++)
            complete &= g_hash_table_contains(placed, group->pdata[i]);
        if (!complete)
            g_ptr_array_remove_index(groups, g);
    }
    return groups->len == count;
}

/* The groups that stay take their room back, so the rest must be tried again. */
void what_if_move(WhatIf *what_if, GPtrArray *groups, AcceptFunc accept)
{
    for (bool settled = false; !settled && groups->len > 0;) {
        g_autoptr(GPtrArray) movables = g_ptr_array_new();
        for (guint i = 0; i < groups->len; i++)
            g_ptr_array_extend(movables, groups->pdata[i], NULL, NULL);
        stop_all(what_if, movables);
        g_autoptr(CycleResult) result = cycle_run(what_if->pool, what_if->ledger, what_if->policy,
                                                  what_if->now, &(CycleOptions){.explain = EXPLAIN_NOTHING});
        settled = drop_unplaced(what_if, groups, result, accept);
        if (settled) {
            cycle_commit(result, what_if->policy, what_if->ledger);
            start_all(what_if, result);
        } else {
            undo_all(what_if, movables);
        }
        g_array_set_size(what_if->undo, 0);
        pool_prepare(what_if->pool, what_if->now);
    }
}
