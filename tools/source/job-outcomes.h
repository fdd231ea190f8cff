/* What became of jobs that a live pool is done with. */
#pragma once

#include "tools/source/job-selection.h"

/* Whether the job, or the cluster, is in the history and not in the queue. */
bool job_has_left_queue(JobId id);

/* Whether each selected job exited with its success code. Names the first few that did not on standard error.
 * It is also a failure if the history has dropped a job that the selection names. */
bool jobs_succeeded(Haggle__Selection *selection, GError **error);
