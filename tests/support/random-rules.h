/* Random pools that use placement rules. Every occupied slot has its running job. */
#pragma once

#include "tests/support/random-pool.h"

typedef enum {
    USES_START_LIMITS = 1 << 0,
    USES_LOAD = 1 << 1,
    USES_THREADS = 1 << 2,
    USES_GPUS = 1 << 3,
    USES_AFFINITY = 1 << 4,
    USES_MAX_JOBS = 1 << 5,
    USES_ONE_PER_MACHINE = 1 << 6,
    USES_GANGS = 1 << 7,
    USES_RESERVATIONS = 1 << 8,
} Uses;

enum {
    USES_COUNT = 9,

    /* Of the jobs with Heavy, no more than this many start at a Site in a window. */
    STARTS_PER_SITE = 2,
    START_WINDOW = 100,
    /* Nor of one Owner's in a cycle. */
    STARTS_PER_OWNER = 9,
    /* Each start adds 1 to a load that begins at 0 and must be below this. */
    MAX_LOAD = 3,
};

#define HELD_FRACTION 0.3

/* Core n has the threads 2n and 2n + 1, and GPU "n" has Capability n % 3. */
RandomPool *random_rules_new(uint32_t seed, unsigned uses);
