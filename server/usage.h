/* What each submitter was given, by the hour: an ad in STORE_USAGE for each, with its Name and Hour. */
#pragma once

#include "collector/store.h"
#include "negotiator/driver/clock-step.h"

#define HOUR 3600

typedef enum {
    USAGE_WEIGHT,
    USAGE_CPUS,
    USAGE_GPUS,
    USAGE_MEMORY,
    USAGE_ENTITLED,
    USAGE_WAITING,
    USAGE_KIND_COUNT,
} UsageKind;

/* Where an hour's ad has its seconds of that kind. */
const Name *usage_attribute(UsageKind kind);

/* Sums that have yet to be put in the store. */
typedef struct HourlyUsage HourlyUsage;

HourlyUsage *usage_new(void);
void usage_free(HourlyUsage *usage);

/* The submitter held these amounts from one time to the other. */
void usage_add(HourlyUsage *usage, const char *submitter, const double amounts[USAGE_KIND_COUNT],
               int64_t from, int64_t to);
/* Adds the sums to the store's, and starts afresh. */
void usage_flush(HourlyUsage *usage, Store *store);
/* Removes the hours that began before a time. */
void usage_trim(HourlyUsage *usage, Store *store, int64_t before);
/* Moves each of the store's hours to the one nearest to where the step takes it, and none past `now`. */
void usage_step(Store *store, ClockStep step, int64_t now);
