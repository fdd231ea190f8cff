/* How busy the cycles' thread is and what the process uses, as HTCondor's daemons put it in their ads.
 * Times are seconds on steady_clock(). */
#pragma once

#include "classad/ad.h"

enum {
    /* HTCondor's "recent" is 20 minutes, in steps of 4. */
    MONITOR_SAMPLES = 5,
    MONITOR_SAMPLE_SECONDS = 240,
};

typedef struct {
    double time, busy, cpu; /* the last two are totals */
} MonitorSample;

typedef struct {
    double began;
    double busy_before; /* in all, before the present stretch of work */
    double busy_since;
    bool is_busy;
    MonitorSample samples[MONITOR_SAMPLES]; /* the latest first */
} SelfMonitor;

/* It starts out busy. */
SelfMonitor self_monitor_start(double now);
void self_monitor_set_busy(SelfMonitor *monitor, bool is_busy, double now);
/* The length of the present stretch of work, or 0. */
double self_monitor_busy_for(const SelfMonitor *monitor, double now);
void self_monitor_publish(const SelfMonitor *monitor, double now, AdBuilder *ad);
