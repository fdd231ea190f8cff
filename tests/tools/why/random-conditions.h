/* Passing conditions for a random pool: owners at keyboards, load, draining, and rules on usage. */
#pragma once

#include "tests/support/random-pool.h"

/* The attributes that free a slot, or a job, of every such condition. */
#define SLOT_AT_REST "KeyboardIdle = 5000; LoadAvg = 0; ClockMin = 1200; UserLimit = 1e9"
#define JOB_AT_REST "OwnLimit = 1e9"

/* Changes the pool, and returns its machines as they would be if empty and free of those conditions. */
GPtrArray *random_conditions_add(RandomPool *pool);
/* Ends the draining or the owner's use of the slot at that place. */
void random_conditions_reopen(RandomPool *pool, guint slot);
