/* The hours that each submitter was given in a period, and its target. A live pool meters them by the hour.
 * Elsewhere they come from the jobs' own dates. */
#pragma once

#include "classad/user-map.h"
#include "tools/source/inquiry.h"
#include "tools/userprio/targets.h"

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

typedef enum {
    METER_CPUS,
    METER_GPUS,
    METER_MEMORY,
    METER_WEIGHT,
    METER_TARGET,
    METER_COUNT,
} DeliveryMeter;

typedef struct {
    double seconds[METER_COUNT];
    SliceDemand *demands; /* by slice */
} Recipient;

typedef struct {
    GHashTable *recipients; /* by submitter */
    double totals[METER_COUNT];
    int64_t from, now;
    const UserMaps *user_maps; /* the configuration's, until the process ends; may be NULL */
    GPtrArray *blind_spots;    /* of char *: a sentence on each thing that the source could not show */

    /* Targets are set slice by slice, since a share that is not asked for at the time is not owed later. */
    double slices_from, slice_seconds;
    size_t slice_count;
} Delivery;

/* For the last `length` seconds, from the snapshot's source. */
Delivery *delivery_read(int64_t length, GError **error);
/* The same from the jobs of an inquiry whose pool is not filled, and is left so. */
Delivery *delivery_of_jobs(Inquiry *inquiry, int64_t length);
void delivery_free(Delivery *delivery);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Delivery, delivery_free)
