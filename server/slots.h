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
