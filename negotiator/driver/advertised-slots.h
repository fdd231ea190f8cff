/* Advertised slots with the claims on them, in memory: where a match becomes a claim, and a claim ends.
 *
 * claim.h says what a claim does to ads. This keeps the books: which claims a slot has, what they leave of
 * it, which numbers its dynamic slots have, and what the pool is to show of all that. The simulator and
 * rebalancing give it a pool. The server gives none: it opens and closes claims as its store changes, so that
 * a rollback undoes them too, and shows the slots through the store.
 *
 * The owner may embed AdvertisedSlots and SlotClaim in structs of its own, and only reads the fields. */
#pragma once

#include "negotiator/driver/driver.h"

typedef struct SlotClaim SlotClaim;

/* What the slots of one pool share. The owner sets the first four fields, and the rest start as zeroes. */
typedef struct {
    Evaluator *evaluator;
    CycleDriver *driver;   /* may be NULL. The data of each of its slots is an AdvertisedSlot. */
    uint32_t first_number; /* dynamic slots are numbered above it */
    /* Optional: whether a later claim of the same name has taken over this one's resources. */
    bool (*is_superseded)(const SlotClaim *claim);
    uint64_t cycle;
    GQueue outdated; /* of AdvertisedSlot: those that have changed since they were last shown */
} AdvertisedSlots;

typedef struct {
    AdvertisedSlots *all;
    char *name;
    const Ad *advertised; /* NULL while its machine is away */
    GQueue claims;        /* of SlotClaim, oldest first */
    GQueue local_claims;  /* likewise: those from local_claim_new(), which take nothing of it */

    const Ad *remainder; /* NULL until it is next asked for */
    GArray *holders;     /* for each number, how many claims have it; NULL if none ever had */
    uint32_t last_number;
    uint64_t numbered_in; /* the cycle that last_number is of */
    DriverEntry *entry;
    GList outdated; /* its data is NULL unless it is in that queue */
} AdvertisedSlot;

/* Starts as zeroes. */
struct SlotClaim {
    AdvertisedSlot *on; /* NULL unless it is open */
    const Ad *ad;
    uint32_t number; /* of its dynamic slot, less first_number; 0 if it has the slot whole */
    bool is_local;
    const Ad *shown; /* NULL until it is next asked for */
    DriverEntry *entry;
    GList link;
};

/* Before a cycle's matches are applied. Within one cycle, the numbers given on a slot only rise. */
void advertised_slots_begin_cycle(AdvertisedSlots *all);
/* Takes the next one out of `outdated`; NULL if there is none. */
AdvertisedSlot *advertised_slots_next_outdated(AdvertisedSlots *all);
/* Puts what has changed in the pool, and takes the pool's puts. */
void advertised_slots_flush(AdvertisedSlots *all, const Policy *policy);

AdvertisedSlot *advertised_slot_new(AdvertisedSlots *all, const char *name);
/* Its claims have been closed. */
void advertised_slot_free(AdvertisedSlot *slot);
/* Of both kinds. */
guint advertised_slot_count_claims(const AdvertisedSlot *slot);
void advertised_slot_outdate(AdvertisedSlot *slot);
/* The machine's own ad, without these claims; NULL when it leaves. */
void advertised_slot_advertise(AdvertisedSlot *slot, const Ad *ad);
/* A new reference to what the claims leave of it, as if those in `gone`, which may be NULL, had ended. */
const Ad *advertised_slot_remainder(AdvertisedSlot *slot, GPtrArray *gone);
/* The DSlotId for its next dynamic slot. Ask before stopping the match's victims, whose names may linger. */
uint32_t advertised_slot_take_number(AdvertisedSlot *slot);

/* Makes the match's claim, on a slot of the pool, and gives the job as it then runs. The victims have been
 * stopped. `number` is from advertised_slot_take_number() if the slot is partitionable. */
const Ad *slot_claim_start(SlotClaim *claim, const Match *match, uint32_t number, int64_t now);
/* For an ad from claim_new(). A claim that is open keeps its slot and name, and takes the new ad. */
void slot_claim_open(SlotClaim *claim, AdvertisedSlot *on, const Ad *ad);
void slot_claim_close(SlotClaim *claim);
/* Closes one that begins a block of memory, and frees that. */
void slot_claim_free(SlotClaim *claim);
/* Keeps its number from the rest of this cycle's dynamic slots, even once it is closed. */
void slot_claim_reserve_number(const SlotClaim *claim);

/* The claimed slot. Borrowed until the claim or what the machine advertises changes. */
const Ad *slot_claim_claimed_ad(SlotClaim *claim);
/* Takes over an ad to show in place of that. */
void slot_claim_show(SlotClaim *claim, const Ad *slot);
/* The open claim that the pool shows as this slot, or NULL. */
SlotClaim *slot_claim_of(const Slot *slot);
