/* The thread that acts on jobs' periodic expressions (job-policy.h). */
#pragma once

#include "server/service.h"

typedef struct Periodic Periodic;

Periodic *periodic_new(Service *service);
void periodic_start(Periodic *periodic);
/* The caller does not hold the lock. */
void periodic_stop(Periodic *periodic);
void periodic_free(Periodic *periodic);

/* These two need the lock. The first is for the store's observer. */
void periodic_index(Periodic *periodic, const StoreChange *change);
/* After the pool's expressions have changed. */
void periodic_review_all(Periodic *periodic);
