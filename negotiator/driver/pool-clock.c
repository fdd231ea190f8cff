#include "negotiator/driver/pool-clock.h"

#include <glib.h>
#include <math.h>
#include <time.h>

enum {
    MAX_READING_MICROSECONDS = 10000
};

/* Unlike CLOCK_MONOTONIC it counts a suspension, which would otherwise look like a step. */
static int64_t since_boot(void)
{
    struct timespec now;
    clock_gettime(CLOCK_BOOTTIME, &now);
    return (int64_t)now.tv_sec * G_USEC_PER_SEC + now.tv_nsec / 1000;
}

PoolClock pool_clock_take(void)
{
    /* So would a pause between reading one clock and the other. */
    for (;;) {
        int64_t before = since_boot(), wall = g_get_real_time(), after = since_boot();
        if (after - before < MAX_READING_MICROSECONDS)
            return (PoolClock){wall - after};
    }
}

double pool_clock_read(PoolClock clock)
{
    return (double)(clock.booted + since_boot()) / G_USEC_PER_SEC;
}

int64_t pool_clock_step(PoolClock earlier, PoolClock later)
{
    double seconds = (double)(later.booted - earlier.booted) / G_USEC_PER_SEC;
    return fabs(seconds) < 1 ? 0 : llround(seconds);
}

double steady_clock(void)
{
    return (double)g_get_monotonic_time() / G_USEC_PER_SEC;
}
