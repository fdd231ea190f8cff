/* The starter: a process that stands between the worker and one job at a time.
 *
 * It starts the job, enforces its limits, stops it when told, and writes its end into the claim's file
 * once no process of it is left. It kills the job if the worker dies or the lease runs out. */
#pragma once

#include <glib.h>
#include <stdbool.h>

/* The descriptors that a starter starts with. The first is a socket, on which Claim messages arrive: one with
 * the slot and the job, and then one for each change of state. The starter answers with bytes of StarterNews.
 */
enum {
    STARTER_ORDERS = 3,
    STARTER_CLAIM_FILE,
    STARTER_LEASE,
};

typedef enum {
    STARTER_IS_READY, /* nothing of the job is left, and it can take another */
    STARTER_JOB_HAS_BEGUN,
} StarterNews;

/* Makes each job's scratch folder in `scratch_base`, and its cgroup in `cgroup_base` unless that is NULL.
 * Returns when the worker closes the socket, or after a signal to stop. */
bool starter_run(const char *scratch_base, const char *cgroup_base, GError **error);
