/* Putting a submit's jobs in the queue, all or none. */
#pragma once

#include "server/service.h"

/* The highest cluster id on disk. */
#define CLUSTER_COUNTER "cluster"

/* The jobs are in the order of their ids, their clusters are no one else's, and their times are on `clock`.
 * Takes the lock itself. */
bool arrivals_enqueue(Service *service, const GPtrArray *jobs, PoolClock clock, GError **error);
/* At the start: takes out the jobs of a submit that the last server had written only in part. */
void arrivals_drop_unfinished(Store *store);

/* Gives false. */
bool refuse_too_many_jobs(const Settings *settings, const char *owner, GError **error);
