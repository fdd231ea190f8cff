/* What the daemon asks of a startd's ads, what it reads in them, and how it shows them to the cycle. */
#pragma once

#include "htcondor/collector-slots.h"

typedef struct {
    AdQuery slots, secrets;
    AdQuery names; /* with their addresses and LastHeardFrom */
} SlotQueries;

SlotQueries slot_queries_new(const Setup *setup);
void slot_queries_clear(SlotQueries *queries);
bool slot_queries_equal(const SlotQueries *a, const SlotQueries *b);

const char *slot_ad_address(const Ad *slot);
/* The submitter that a slot is claimed for, or NULL. */
const char *slot_ad_occupant(const Ad *slot);
/* Each once, from a private ad; NULL if there are none. */
GStrv slot_ad_claim_ids(const Ad *secrets);
/* By the name of each dynamic slot that a parent lists, an int64_t of when that entered its state. NULL if it
 * lists none. Valid for as long as the ad. */
GHashTable *slot_ad_children(const Ad *parent);

/* A new reference to the ad that the pool gets. */
const Ad *slot_ad_for_pool(const CollectorSlot *slot, const Setup *setup);

bool collector_slot_is_offline(const CollectorSlot *slot);
bool collector_slot_needs_claim_id(const CollectorSlot *slot);
/* Whether it has a claim id for each job, as under a consumption policy, and not one for them all. */
bool collector_slot_has_id_list(const CollectorSlot *slot);
/* The id of the claim on one of a partitionable slot's dynamic slots, or NULL. */
const char *collector_slot_child_claim_id(const CollectorSlot *slot, const char *child);
