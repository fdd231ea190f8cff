/* The time of a running pool. It runs with the time since boot, which nobody can set, and shows the wall
 * clock's time as of when it was taken. When the wall clock is set, its owner moves what it has recorded by
 * that step, and takes a new one. */
#pragma once

#include <stdint.h>

typedef struct {
    int64_t booted; /* when the machine was started, in microseconds since 1970 */
} PoolClock;

/* One that agrees with the wall clock now. */
PoolClock pool_clock_take(void);
/* Seconds since 1970. */
double pool_clock_read(PoolClock clock);
/* By how many seconds `later` is ahead of `earlier`; 0 if they differ by less than one. */
int64_t pool_clock_step(PoolClock earlier, PoolClock later);

/* Seconds on a clock that is never set, for timers. */
double steady_clock(void);
