/* Keeps every time in the store on one timeline with the service's clock, so that the difference of two is a
 * true duration whatever is done to the wall clock. The history alone keeps its dates as they were recorded.
 */
#pragma once

#include "negotiator/driver/clock-step.h"
#include "server/service.h"

/* Brings a state that has just been read in line with the clock. The caller commits. */
void timeline_start(Service *service);
/* Sets the service's `now`. If the wall clock has been set, first moves the stored times with it, and
 * commits. */
void timeline_read_clock(Service *service);

/* A new reference. */
const Ad *clock_step_job(ClockStep step, const Ad *job);

/* The latest time that any ad of a table has in this attribute; 0 if none has one. */
int64_t timeline_latest(const Store *store, StoreTable table, const Name *name);
