/* When a running pool starts its next cycle. Times are seconds on any one clock. */
#pragma once

#include "config/config.h"

/* Before the victims of a preemption look for a slot. At once, two submitters could trade one for ever. */
#define VICTIM_SECONDS 1

typedef struct {
    double delay, interval; /* NEGOTIATOR_CYCLE_DELAY and NEGOTIATOR_INTERVAL */
    double last;            /* when the last cycle ended, or the pool started */
    double wake;            /* when a rule wants a cycle; 0 if none does */
    bool changed;           /* since the last cycle began, other than by its matches */
} Schedule;

/* Reads the two knobs, and leaves the rest. */
bool schedule_configure(Schedule *schedule, const Config *config, GError **error);
/* When the next cycle is due as things stand, which may be in the past. The delay outranks the interval. */
double schedule_due(const Schedule *schedule);

/* Gives a configuration the defaults in which a running pool differs from one cycle on files. */
bool schedule_set_running_defaults(Config *config, GError **error);
