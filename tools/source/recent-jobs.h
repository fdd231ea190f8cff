/* The work that one of HTCondor's schedds was given lately, for the simulator to replay. */
#pragma once

#include "htcondor/cedar/query.h"

/* Fills an empty ad_array_new() with the jobs submitted since a date, from the queue and the history, or
 * leaves it empty on failure. A running job's RemoteWallClockTime includes its present run. If the history
 * has jobs but none from before that date, `history_begins` gets the end of its oldest, and otherwise 0. */
bool recent_jobs_fetch(const Security *security, const Callee *schedd, int64_t since, GPtrArray *jobs,
                       int64_t *history_begins, GError **error);
