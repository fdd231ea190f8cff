/* Starting the jobs of the scheduler and local universes (negotiator/driver/local-universes.h). Each gets a
 * claim on the server's own worker that shows as no slot, and so is charged to nobody. From then on it is as
 * any other job. */
#pragma once

#include "server/session.h"

typedef struct LocalJobs LocalJobs;

LocalJobs *local_jobs_new(const char *home);
void local_jobs_free(LocalJobs *local);
void local_jobs_index(LocalJobs *local, const StoreChange *change);

/* Fails if only an evaluation shows the job to be local, since nothing would start it. */
bool local_jobs_check_universe(Evaluator *evaluator, const Ad *job, GError **error);
/* Fails if one of these new jobs is local and could not be run. Takes the lock itself. */
bool local_jobs_check_submit(const Session *session, const GPtrArray *jobs, GError **error);

/* Starts those that may start, and commits. The caller has the bulk lock and the service's, and this leaves
 * the second meanwhile. Gives the seconds after which to call it again even if nothing changes, or INFINITY.
 */
double local_jobs_start(Service *service);
