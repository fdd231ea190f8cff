/* The thread that runs cycles when they are due, expires ads and meters usage. */
#pragma once

#include "server/records.h"
#include "server/session.h"

typedef struct Cycles Cycles;

Cycles *cycles_new(Service *service);
void cycles_start(Cycles *cycles);
/* Waits for a cycle under way. The caller does not hold the lock, which the rest need. */
void cycles_free(Cycles *cycles);

/* For the store's observer. */
void cycles_index(Cycles *cycles, const StoreChange *change);
void cycles_announce(Cycles *cycles, const StoreChange *change);
/* Something other than slots and jobs has changed. */
void cycles_ask(Cycles *cycles);
/* Whether a cycle would begin at once, and is likely to end within that many seconds. */
bool cycles_are_quick(const Cycles *cycles, double seconds);
/* An ad may now expire sooner than any did. */
void cycles_look_again(Cycles *cycles);

/* A new reference; NULL before the first cycle. */
CycleRecord *cycles_last(const Cycles *cycles);

bool answer_cycle(Session *session, Haggle__Reply *reply, GError **error);
