/* Derives the slots as they stand from the advertised slots, their claims and the drains. */
#pragma once

#include "server/claims.h"

typedef struct StaleSlots StaleSlots;

StaleSlots *slots_new(void);
void slots_free(StaleSlots *slots);
/* Notes the advertised slots that a put to advertised slots or claims touches. */
void slots_index(StaleSlots *slots, const StoreChange *change);
/* The same for one that a drain touches. */
void slots_mark(StaleSlots *slots, const char *advertised);

/* Brings STORE_SLOTS up to date, in proportion to the claims on the advertised slots that were touched. */
void slots_derive(Service *service);
/* After a rollback. */
void slots_forget_changes(StaleSlots *slots);

/* The claim's slot as its executor is told it, without a word of draining or stopping. Borrowed until the
 * claim or its advertised slot changes. */
const Ad *slots_claimed(Service *service, Claim *claim);
/* What the claims leave of a partitionable advertised slot, as if those in `gone`, which may be NULL, had
 * ended. */
const Ad *slots_remainder(Service *service, const char *advertised, GPtrArray *gone);
