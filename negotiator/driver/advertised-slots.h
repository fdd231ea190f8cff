/* Advertised slots with the claims on them, in memory: where a match becomes a claim, and a claim ends.
 *
 * claim.h says what a claim does to ads. This keeps the books: which claims a slot has, what they leave of
 * it, which numbers its dynamic slots have, and what the pool is to show of all that. The simulator and
 * rebalancing give it a pool. The server gives none: it opens and closes claims as its store changes, so that
 * a rollback undoes them too, and shows the slots through the store.
 *
 * The owner may embed LiveSlots and LiveClaim in structs of its own, and only reads the fields. */
#pragma once

#include "negotiator/driver/driver.h"

typedef struct LiveClaim LiveClaim;

/* What the slots of one pool share. The owner sets the first four fields, and the rest start as zeroes. */
typedef struct {
    Evaluator *evaluator;
    LivePool *pool;        /* may be NULL. The data of each of its slots is a LiveSlot. */
    uint32_t first_number; /* dynamic slots are numbered above it */
    /* Optional: whether a later claim of the same name has taken over this one's resources. */
    bool (*is_superseded)(const LiveClaim *claim);
    uint64_t cycle;
    GQueue outdated; /* of LiveSlot: those that have changed since they were last shown */
} LiveSlots;

typedef struct {
    LiveSlots *all;
    char *name;
    const Ad *advertised; /* NULL while its machine is away */
    GQueue claims;        /* of LiveClaim, oldest first */

    const Ad *remainder; /* NULL until it is next asked for */
    GArray *holders;     /* for each number, how many claims have it; NULL if none ever had */
    uint32_t last_number;
    uint64_t numbered_in; /* the cycle that last_number is of */
    LiveEntry *entry;
    GList outdated; /* its data is NULL unless it is in that queue */
} LiveSlot;

/* Starts as zeroes. */
struct LiveClaim {
    LiveSlot *on; /* NULL unless it is open */
    const Ad *ad;
    uint32_t number; /* of its dynamic slot, less first_number; 0 if it has the slot whole */
    const Ad *shown; /* NULL until it is next asked for */
    LiveEntry *entry;
    GList link;
};

/* Before a cycle's matches are applied. Within one cycle, the numbers given on a slot only rise. */
void live_slots_begin_cycle(LiveSlots *all);
/* Takes the next one out of `outdated`; NULL if there is none. */
LiveSlot *live_slots_next_outdated(LiveSlots *all);
/* Puts what has changed in the pool, and takes the pool's puts. */
void live_slots_flush(LiveSlots *all, const Policy *policy);

LiveSlot *live_slot_new(LiveSlots *all, const char *name);
/* Its claims have been closed. */
void live_slot_free(LiveSlot *slot);
void live_slot_outdate(LiveSlot *slot);
/* The machine's own ad, without these claims; NULL when it leaves. */
void live_slot_advertise(LiveSlot *slot, const Ad *ad);
/* A new reference to what the claims leave of it, as if those in `gone`, which may be NULL, had ended. */
const Ad *live_slot_remainder(LiveSlot *slot, GPtrArray *gone);
/* The DSlotId for its next dynamic slot. Ask before stopping the match's victims, whose names may linger. */
uint32_t live_slot_take_number(LiveSlot *slot);

/* Makes the match's claim, on a slot of the pool, and gives the job as it then runs. The victims have been
 * stopped. `number` is from live_slot_take_number() if the slot is partitionable. */
const Ad *live_claim_start(LiveClaim *claim, const Match *match, uint32_t number, int64_t now);
/* For an ad from claim_new(). A claim that is open keeps its slot and name, and takes the new ad. */
void live_claim_open(LiveClaim *claim, LiveSlot *on, const Ad *ad);
void live_claim_close(LiveClaim *claim);
/* Closes one that begins a block of memory, and frees that. */
void live_claim_free(LiveClaim *claim);
/* Keeps its number from the rest of this cycle's dynamic slots, even once it is closed. */
void live_claim_reserve_number(const LiveClaim *claim);

/* The claimed slot. Borrowed until the claim or what the machine advertises changes. */
const Ad *live_claim_slot(LiveClaim *claim);
/* Takes over an ad to show in place of that. */
void live_claim_show(LiveClaim *claim, const Ad *slot);
/* The open claim that the pool shows as this slot, or NULL. */
LiveClaim *live_claim_of(const Slot *slot);
