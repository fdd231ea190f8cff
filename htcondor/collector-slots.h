/* The collector's slots with their claim ids, as one cycle sees them. */
#pragma once

#include "htcondor/issued-claims.h"
#include "htcondor/setup.h"
#include "negotiator/driver/driver.h"

/* The `data` of the pool's slots. */
typedef struct {
    const Ad *ad;      /* as a schedd is to get it */
    const Ad *secrets; /* the private ad, or NULL */
    GStrv claim_ids;   /* NULL if there are none */
    guint times_matched;
    int64_t heard;
    DriverEntry *entry; /* in the pool that was last filled */
} CollectorSlot;

typedef struct CollectorSlots CollectorSlots;

/* Without `for_matching`, fetches only what accounting and the review of issued claims need. */
CollectorSlots *collector_slots_fetch(const Setup *setup, bool for_matching, bool with_claim_ids,
                                      GError **error);
void collector_slots_free(CollectorSlots *fetched);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(CollectorSlots, collector_slots_free)

/* Replaces the pool's slots with these. Each can be matched once for each of its claim ids, and
 * not at all if it was matched in an earlier pool. */
void collector_slots_fill_pool(CollectorSlots *fetched, CycleDriver *driver, bool whole_slots);
/* In a pool that has been prepared since, shows each slot that has an issued claim as taken by that
 * submitter. Gives the issued claims, as const IssuedClaim, which are valid until the next change to them. */
GPtrArray *collector_slots_apply_issued(CollectorSlots *fetched, CycleDriver *driver, IssuedClaims *issued,
                                        double grace, int64_t now);

bool collector_slot_is_offline(const CollectorSlot *listed);
/* Gives the next unused id, or NULL if the slot is matched without one. False if the ids have run out. */
bool collector_slot_take_claim_id(CollectorSlot *listed, const char **claim_id);
/* The id of the claim on one of a partitionable slot's dynamic slots, or NULL. */
const char *collector_slot_child_claim_id(const CollectorSlot *listed, const char *child);
