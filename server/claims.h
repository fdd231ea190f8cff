/* Indexes over the store's claims.
 *
 * A claim that preempts others on a machine whose executor confirms stops WAITs, as their heir, until they
 * have ended. Its job is idle meanwhile, but has a RemoteHost, as does every job that has a claim. */
#pragma once

#include "negotiator/driver/advertised-slots.h"
#include "server/service.h"

typedef enum {
    CLAIM_RUN = HAGGLE__CLAIM__STATE__RUN,
    CLAIM_SUSPEND = HAGGLE__CLAIM__STATE__SUSPEND,
    CLAIM_RETIRE = HAGGLE__CLAIM__STATE__RETIRE,
    CLAIM_STOP = HAGGLE__CLAIM__STATE__STOP,
    CLAIM_WAIT,
} ClaimState;

/* Follows the claim's ad in the store, and is freed when that goes. */
typedef struct {
    SlotClaim base;       /* first, so that an AdvertisedSlot's claims are a list of Claim */
    int64_t number, heir; /* heir is 0 if there is none */
    ClaimState state;
    const char *name, *machine, *job; /* borrowed from the ad; `job` is a key */
    GList on_machine;
} Claim;

typedef struct Claims {
    AdvertisedSlots slots; /* first, so that a claim leads back here */
    GHashTable *vacated;   /* the set of names that claims have given up in this transaction */

    /* Private. */
    GHashTable *by_number, *by_job;
    GHashTable *by_advertised; /* to an AdvertisedSlot */
    GHashTable *by_machine;    /* to a GQueue */
    GHashTable *names;         /* to a count */
} Claims;

Claims *claims_new(Evaluator *evaluator);
void claims_free(Claims *claims);
void claims_index(Claims *claims, const StoreChange *change);
/* At the end of a transaction: empties `vacated` and the outdated slots. */
void claims_forget_changes(Claims *claims);

ClaimState claim_state(const Ad *claim);
const char *claim_state_name(ClaimState state);
/* NULL if there is none. */
Claim *claims_find(const Claims *claims, int64_t number);
Claim *claims_of_job(const Claims *claims, const char *job);
/* NULL if it has been neither advertised nor claimed in this transaction. */
AdvertisedSlot *claims_find_slot(const Claims *claims, const char *advertised);
/* A list of Claim. */
GList *claims_on_machine(const Claims *claims, const char *machine);
/* Whether any claim shows as a slot of this name. */
bool claims_hold_name(const Claims *claims, const char *name);
/* An heir that takes over a slot shows in place of the claim that it waits for. */
bool claim_is_superseded(const SlotClaim *claim);
