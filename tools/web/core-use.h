/* What each machine's cores do now, and why those that are idle stand so. */
#pragma once

#include "tools/web/idle-causes.h"

typedef enum {
    IDLE_FREE,
    IDLE_HELD, /* by a reservation */
    IDLE_DRAINING,
    IDLE_CLOSED,
    IDLE_STATES,
} IdleState;

typedef struct {
    const Submitter *user;
    double cores;
} Occupancy;

typedef struct {
    char *name;
    GArray *occupancies; /* of Occupancy, one for each slot in use */
    double used, idle[IDLE_STATES];
    bool has_idle_cores, is_draining;
} Machine;

typedef struct {
    char *label;
    double cores;
    const Machine *example; /* the one with the most */
    double example_cores;
} IdleReason;

typedef struct {
    GPtrArray *machines; /* of Machine, in the order of machine_names_compare() */
    GPtrArray *reasons;  /* of IdleReason, the largest first */
    double used, idle;
} CoreUse;

/* After the cycle that found the causes. It borrows from the pool, and is never freed. */
CoreUse *core_use_new(const Inquiry *inquiry, const IdleCauses *causes);

/* By domain, and then by host, so that a site's machines are neighbours. */
int machine_names_compare(const char *a, const char *b);
