/* Derives the slots as they stand from the offers, their claims and the drains. */
#pragma once

#include "server/claims.h"

typedef struct Slots Slots;

Slots *slots_new(void);
void slots_free(Slots *slots);
/* Notes the offers that a put to offers or claims touches. */
void slots_index(Slots *slots, const StoreChange *change);
/* The same for one that a drain touches. */
void slots_mark(Slots *slots, const char *offer);

/* Brings STORE_SLOTS up to date, in proportion to the claims on the offers that were touched. */
void slots_derive(Service *service);
/* After a rollback. */
void slots_forget_changes(Slots *slots);

/* The claim's slot as its executor is told it, without a word of draining or stopping. Borrowed until the
 * claim or its offer changes. */
const Ad *slots_claimed(Service *service, Claim *claim);
/* What the claims leave of a partitionable offer, as if those in `gone`, which may be NULL, had ended. */
const Ad *slots_remainder(Service *service, const char *offer, GPtrArray *gone);
