/* Keeps the time that a peer spends on Haggle's questions within a share of its time. The time to its answer
 * stands for that, so a peer that is slow for any reason is asked less often. Times are on steady_clock(). */
#pragma once

#include <glib.h>
#include <stdbool.h>

/* A peer is asked for news, and has a routine; the collector's has two halves. Together they are under 5%. */
#define SHARE_FOR_NEWS 0.04
#define SHARE_FOR_ROUTINE 0.008
#define SUDDEN_SECONDS 0.02

enum {
    /* What has gone unused in this long may be spent at once. */
    PACE_MEMORY_SECONDS = 5,
    /* As often as HTCondor's negotiator asks for everything, whatever that costs. */
    LONGEST_PAUSE_SECONDS = 60,
};

typedef struct {
    double paid_off; /* when the time taken so far is within the share */
} Pace;

static inline bool pace_allows(const Pace *pace, double now)
{
    return now >= pace->paid_off;
}

/* What an answer is taken to have cost, given how long the last to that question took, which it updates. One
 * that is suddenly slow has more likely waited behind the peer's other work. If the next is as slow, that one
 * counts. */
static inline double pace_cost(double *last_seconds, double seconds)
{
    double most = *last_seconds + SUDDEN_SECONDS;
    *last_seconds = seconds;
    return MIN(seconds, most);
}

static inline void pace_charge(Pace *pace, double share, double seconds, double now)
{
    pace->paid_off = MAX(pace->paid_off, now - seconds - PACE_MEMORY_SECONDS) + seconds / share;
    pace->paid_off = MIN(pace->paid_off, now + LONGEST_PAUSE_SECONDS);
}
