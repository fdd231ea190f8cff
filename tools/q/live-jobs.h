/* Asks a live pool for no more than a view of its jobs shows. */
#pragma once

#include "tools/q/job-tables.h"
#include "tools/source/snapshot-live.h"

/* The jobs for a table of batches or of totals, which the pool has selected and counted. Sets `now`. */
JobSummary *live_jobs_summary(const LiveFilter *filter, JobView view, int64_t *now, GError **error);
/* A new ad_array_new() of the first `limit` jobs that pass the filter. */
GPtrArray *live_jobs_first(const LiveFilter *filter, uint32_t limit, int64_t *now, GError **error);
/* A new ad_array_new() of the ids or the owners that the word may be a slip for. NULL if the pool fails. */
GPtrArray *live_jobs_similar(const char *word);
