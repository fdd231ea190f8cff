/* The state that the gang rule shares with its attempts. */
#pragma once

#include "negotiator/rules/gang-domains.h"
#include "negotiator/rules/gang-leaders.h"
#include "negotiator/rules/gangs.h"

typedef struct {
    const Gang *gang;
    GangKey *key; /* NULL without a GangKey */
    GangDomain *home;
    Size smallest; /* of its members; known once it is attempted under a key */
    uint32_t started;
    uint32_t best; /* the most that any attempt matched, or that one which was spared could have */
    bool attempted;
    bool fits_apart;             /* an attempt that failed would have done but for its members' Affinity */
    uint32_t victims, first_hit; /* members preempted, and the match that took the first */
    Obstacle reason;             /* once it has been worded */
} GangProgress;

struct Gangs {
    const RuleContext *context;
    GangTable *table;
    GPtrArray *progress; /* by gang */
    GPtrArray *keys;     /* of GangKey */
    GPtrArray *changed;  /* the slots of matches that the keys have not been told of */
    PoolDomain *pool_domain;
    bool any_key;
    Affinity *affinity;
    GangLeaders *leaders;  /* NULL unless some job has an Affinity */
    const char **mistakes; /* by autocluster */
    uint32_t *shields;     /* by slot: gangs there that have new members. NULL if there can be none. */

    /* Of the attempt under way. */
    const GangProgress *placing;
    GPtrArray *order, *next_order; /* of JobRun */
    GangDemand demand;
    GangNeed *need;
    uint64_t stamp;  /* numbers the orders */
    Bar tried;       /* the domains that this order has no more use for */
    bool past_first; /* its first attempt, which gives the next order */
    bool ignore_key;
    bool after_many_failures; /* of other gangs, with no match since */
};

static inline uint32_t still_needed(const GangProgress *progress)
{
    uint32_t shortfall = gang_shortfall(progress->gang);
    return shortfall - MIN(shortfall, progress->started);
}

static inline Prospect prospect_of(const Gangs *state, const GangDomain *domain)
{
    return domain->surveyed_in == state->stamp ? domain->prospect : PROSPECT_OPEN;
}

/* Matches at least as many members as the gang still needs, or none. */
void gang_start_together(Gangs *state, Turn *turn, GangProgress *progress);
