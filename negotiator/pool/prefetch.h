/* For loops over many slots or jobs, which mostly wait for memory: an item, its ad and that ad's base lie far
 * apart. Each step of a call needs what the step before has fetched, at an earlier call. */
#pragma once

#include "negotiator/pool/classes.h"

/* GCC thinks that a function that only prefetches has no effect, and drops calls that it has not inlined. */
#define PREFETCHER static inline __attribute__((always_inline))

PREFETCHER void prefetch_bytes(const void *start, size_t size)
{
    enum {
        CACHE_LINE = 64,
        /* Of more than this, too little would be read. */
        MOST_BYTES = 4096,
    };
    for (size_t offset = 0; offset < MIN(size + CACHE_LINE - 1, MOST_BYTES); offset += CACHE_LINE)
        __builtin_prefetch((const char *)start + offset);
}

/* Accepts NULL. */
PREFETCHER void prefetch_expr(const Expr *expr)
{
    if (expr != NULL && expr_is_node(expr))
        __builtin_prefetch(expr);
}

/* This one waits for the ad. But in a loop that does nothing else, the processor waits for many at once. */
PREFETCHER void prefetch_attribute(const Ad *ad, const Name *name)
{
    prefetch_expr(ad_lookup(ad, name));
}

/* Most layouts are in the cache, but a machine that names its GPUs has its own. */
PREFETCHER void prefetch_if_rare(const AdLayout *layout)
{
    enum {
        FEW_USERS = 4
    };
    if (g_atomic_int_get(&layout->refs) <= FEW_USERS)
        prefetch_bytes(layout, (size_t)((const char *)&layout->buckets[layout->mask] - (const char *)layout));
}

PREFETCHER void prefetch_values(const Ad *ad)
{
    prefetch_bytes(ad, sizeof *ad + ad->count * sizeof(Expr *));
    __builtin_prefetch(ad->layout);
}

PREFETCHER void prefetch_slots_after(const GPtrArray *slots, guint position)
{
    enum {
        DISTANCE = 3
    };
    if (position + 5 * DISTANCE >= slots->len)
        return;
    Slot *const *here = (Slot *const *)slots->pdata + position;
    Slot *const *first = here + DISTANCE, *const *second = first + DISTANCE,
                *const *third = second + DISTANCE;
    Slot *const *fourth = third + DISTANCE;
    __builtin_prefetch(fourth[DISTANCE]);
    __builtin_prefetch(&fourth[DISTANCE]->slot_class);
    __builtin_prefetch(fourth[0]->ad);
    prefetch_values(third[0]->ad);
    __builtin_prefetch(third[0]->ad->base);
    prefetch_if_rare(second[0]->ad->layout);
    if (second[0]->ad->base != NULL && second[0]->ad->base != second[-1]->ad->base)
        prefetch_values(second[0]->ad->base);
    if (first[0]->ad->base != NULL && first[0]->ad->base != first[-1]->ad->base)
        prefetch_if_rare(first[0]->ad->base->layout);
}

PREFETCHER void prefetch_classes_after(const JobRun *run, const JobRun *end)
{
    enum {
        SIGNATURE_BYTES = 192
    };
    if (run + 3 < end)
        __builtin_prefetch(&run[3].autocluster->job_class);
    if (run + 2 < end) {
        __builtin_prefetch(run[2].autocluster->job_class);
        __builtin_prefetch(run[2].autocluster->ad);
    }
    if (run + 1 < end) {
        const Ad *ad = run[1].autocluster->ad;
        prefetch_bytes(run[1].autocluster->job_class->signature, SIGNATURE_BYTES);
        prefetch_ad(ad->base ?: ad);
    }
}
