/* Numbers submitted jobs, and makes each a small difference from a base, which is then stored once. */
#pragma once

#include "classad/ad.h"

enum {
    MAX_JOB_ATTRIBUTES = 10000,
    /* The attributes that one request may store, counting those that jobs share once. */
    MAX_STORED_ATTRIBUTES = 50000000,
};

/* Sets ProcId, and a GlobalJobId of this host. */
void job_set_proc(AdBuilder *job, int64_t cluster, int64_t proc, int64_t queued);

/* Replaces the jobs of an ad_array_new(), which divide into clusters of these sizes. Each gets its
 * ids, and the attributes of `stamp`. */
bool clusters_form(GPtrArray *jobs, const uint32_t *sizes, size_t count, int64_t first_cluster,
                   const Ad *stamp, GError **error);
