/* A snapshot shows each slot as it stands, and not what its machine would advertise with no job on it. So
 * each slot, dynamic ones too, is taken as advertised as it is. Stopping one of the snapshot's jobs changes
 * those ads, which a failed try puts back; a job that moves gets a claim on top of them, and never moves
 * again.
 *
 * A try costs one warm cycle, and otherwise in proportion to the jobs that it stops. */
#include "negotiator/rebalance/what-if.h"

#include "negotiator/driver/claim.h"
#include "negotiator/explain/no-offer.h"
#include "negotiator/match/emptied.h"
#include "negotiator/pool/running-jobs.h"
#include "negotiator/pool/slot-names.h"

/* Numbers the dynamic slots that moves make, clear of any that a machine has. */
enum {
    FIRST_NUMBER = 1000000
};

static void movable_free(void *data)
{
    MovableJob *movable = data;
    ad_unref(movable->ad);
    g_free(movable->moved_to);
    g_free(movable);
}

/* Takes over the ad. */
static void put_job(WhatIf *what_if, MovableJob *movable, const Ad *ad)
{
    driver_put_at(what_if->slots.driver, ENTRY_JOB, &movable->entry, ad, movable);
    ad_unref(ad);
}

/* `movables` are all whose ads have been put. */
static void update_pool(WhatIf *what_if, const GPtrArray *movables)
{
    advertised_slots_flush(&what_if->slots, what_if->policy);
    what_if->pool = driver_prepare(what_if->slots.driver, what_if->now);
    for (guint i = 0; i < movables->len; i++) {
        MovableJob *movable = movables->pdata[i];
        movable->job = driver_entry_member(movable->entry);
    }
}

WhatIf *what_if_new(const GPtrArray *slots, const GPtrArray *jobs, const Ledger *ledger, const Policy *policy,
                    int64_t now)
{
    WhatIf *what_if = g_new(WhatIf, 1);
    *what_if = (WhatIf){
        .evaluator = evaluator_new_with_maps(now, policy->match.user_maps),
        .movables = g_ptr_array_new_with_free_func(movable_free),
        .policy = policy,
        .ledger = ledger_copy(ledger),
        .now = now,
        .given = g_ptr_array_new_with_free_func((GDestroyNotify)advertised_slot_free),
        .claims = g_ptr_array_new_with_free_func((GDestroyNotify)slot_claim_free),
        .undo = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)ad_unref),
    };
    what_if->slots = (AdvertisedSlots){what_if->evaluator, driver_new(NULL), .first_number = FIRST_NUMBER};
    for (guint i = 0; i < slots->len; i++) {
        AdvertisedSlot *slot = advertised_slot_new(
            &what_if->slots, ad_string(what_if->evaluator, slots->pdata[i], NAME("Name"), ""));
        advertised_slot_advertise(slot, slots->pdata[i]);
        g_ptr_array_add(what_if->given, slot);
    }
    for (guint i = 0; i < jobs->len; i++) {
        if (!job_is_running(what_if->evaluator, jobs->pdata[i]))
            continue;
        MovableJob *movable = g_new(MovableJob, 1);
        *movable = (MovableJob){.ad = ad_ref(jobs->pdata[i])};
        put_job(what_if, movable, ad_ref(movable->ad));
        g_ptr_array_add(what_if->movables, movable);
    }
    update_pool(what_if, what_if->movables);
    return what_if;
}

void what_if_free(WhatIf *what_if)
{
    g_ptr_array_unref(what_if->claims);
    g_ptr_array_unref(what_if->given);
    driver_free(what_if->slots.driver);
    evaluator_free(what_if->evaluator);
    g_ptr_array_unref(what_if->movables);
    ledger_free(what_if->ledger);
    g_hash_table_unref(what_if->undo);
    g_free(what_if);
}

/* Takes over the ad, which is NULL to remove the slot. */
static void change_slot(WhatIf *what_if, AdvertisedSlot *slot, const Ad *ad)
{
    if (!g_hash_table_contains(what_if->undo, slot))
        g_hash_table_insert(what_if->undo, slot, (void *)ad_ref(slot->advertised));
    advertised_slot_advertise(slot, ad);
    ad_unref(ad);
}

/* A snapshot may show two jobs on one slot, or one on a slot that another has since moved to. */
static void vacate(WhatIf *what_if, const Slot *slot)
{
    if (slot == NULL || slot->partitionable || slot_claim_of(slot) != NULL ||
        g_hash_table_contains(what_if->undo, slot->data))
        return;
    const Slot *parent = slot_parent(what_if->pool, slot->name);
    bool is_dynamic = parent != NULL || ad_boolean(what_if->evaluator, slot->ad, NAME("DynamicSlot"), false);
    AdvertisedSlot *own = slot->data, *whole = parent != NULL ? parent->data : NULL;
    if (whole != NULL)
        change_slot(what_if, whole, slot_without_child(what_if->evaluator, whole->advertised, slot->ad));
    change_slot(what_if, own, is_dynamic ? NULL : slot_vacated(own->advertised));
}

static void start_all(WhatIf *what_if, const CycleResult *result)
{
    for (const Match *match = result->matches; match < result->matches + result->match_count; match++) {
        MovableJob *movable = match->job->data;
        SlotClaim *claim = g_new0(SlotClaim, 1);
        g_ptr_array_add(what_if->claims, claim);
        uint32_t number = match->slot->partitionable ? advertised_slot_take_number(match->slot->data) : 0;
        put_job(what_if, movable, slot_claim_start(claim, match, number, what_if->now));
        g_free(movable->moved_to);
        movable->moved_to = g_strdup(
            ad_string(what_if->evaluator, slot_claim_claimed_ad(claim), NAME("Machine"), match->slot->name));
    }
}

static void undo_all(WhatIf *what_if, const GPtrArray *movables)
{
    GHashTableIter iter;
    void *slot, *before;
    for (g_hash_table_iter_init(&iter, what_if->undo); g_hash_table_iter_next(&iter, &slot, &before);)
        advertised_slot_advertise(slot, before);
    for (guint i = 0; i < movables->len; i++)
        put_job(what_if, movables->pdata[i], ad_ref(((const MovableJob *)movables->pdata[i])->ad));
}

static void stop_all(WhatIf *what_if, const GPtrArray *movables)
{
    for (guint i = 0; i < movables->len; i++) {
        MovableJob *movable = movables->pdata[i];
        vacate(what_if, job_slot(what_if->pool, what_if->evaluator, movable->job));
        put_job(what_if, movable, claim_stop_job(what_if->evaluator, movable->ad, what_if->now));
    }
    update_pool(what_if, movables);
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
        g_autoptr(CycleResult) result = driver_negotiate(what_if->slots.driver, what_if->ledger, what_if->now,
                                                         &(CycleOptions){.explain = EXPLAIN_NOTHING});
        settled = drop_unplaced(what_if, groups, result, accept);
        if (settled) {
            cycle_commit(result, what_if->policy, what_if->ledger);
            start_all(what_if, result);
        } else {
            undo_all(what_if, movables);
        }
        g_hash_table_remove_all(what_if->undo);
        update_pool(what_if, movables);
    }
}
