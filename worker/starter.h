/* The starter: a process that stands between the worker and one job.
 *
 * It starts the job, enforces its limits, stops it when told, and writes its end into the claim's file
 * once no process of it is left. It kills the job if the worker dies or the lease runs out. */
#pragma once

#include <glib.h>
#include <stdbool.h>

/* The descriptors that a starter starts with. Claim messages arrive on the first: one with the slot and the
 * job, and then one for each change of state. */
enum {
    STARTER_ORDERS = 3,
    STARTER_CLAIM_FILE,
    STARTER_LEASE,
};

/* Makes the scratch folder for the job, and the cgroup unless that is NULL. */
bool starter_run(const char *scratch, const char *cgroup, GError **error);
