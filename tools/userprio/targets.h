/* What fair share would have given each submitter of the use that there was. */
#pragma once

#include <stddef.h>

/* One submitter in one stretch of time, in slot weight times seconds. */
typedef struct {
    double used;
    double waited;   /* what its waiting jobs asked for besides */
    double entitled; /* only the proportions between submitters count */
    double target;
} SliceDemand;

/* Divides all that was used in proportion to the entitlements, but gives no one more than it used and waited
 * for. The targets then add up to the use, and whoever never waited has at least its target. Reorders the
 * array. */
void demands_set_targets(SliceDemand **demands, size_t count);
