/* When a running pool starts its next cycle. Times are seconds on any one clock. */
#pragma once

#include "config/config.h"
#include "negotiator/result/result.h"

enum {
    HTCONDOR_CYCLE_DELAY = 20, /* its default */
};

typedef struct {
    double delay, interval; /* NEGOTIATOR_CYCLE_DELAY and NEGOTIATOR_INTERVAL */
    double last;            /* when the last cycle ended, or the pool started */
    double wake;            /* when a rule wants a cycle; 0 if none does */
    bool changed;           /* since the last cycle began, other than by its matches */
} Schedule;

/* Reads the two knobs, and leaves the rest. */
bool schedule_configure(Schedule *schedule, const Config *config, GError **error);
/* The delay that `haggle htcondor` keeps, given the values of the two knobs. */
double schedule_delay_in_htcondor_pool(const Config *config, double delay, double interval);
/* When the next cycle is due as things stand, which may be in the past. The delay outranks the interval. */
double schedule_due(const Schedule *schedule);
/* A cycle begins, and will see to whatever has asked for one. */
void schedule_begin_cycle(Schedule *schedule);
/* Asks for a cycle by this time. */
void schedule_wake(Schedule *schedule, double time);
/* Asks for the cycles that a result calls for, once its matches have started and `preempted` jobs or not. It
 * is now `now`, and `pool_time` on the clock that the cycle was told. */
void schedule_follow_up(Schedule *schedule, const CycleResult *result, bool preempted, double now,
                        double pool_time);

/* Gives a configuration the defaults in which a running pool differs from one cycle on files. */
bool schedule_set_running_defaults(Config *config, GError **error);
