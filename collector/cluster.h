/* Numbers submitted jobs, and makes each a small difference from a base, which is then stored once. */
#pragma once

#include "classad/ad.h"

enum {
    MAX_JOB_ATTRIBUTES = 10000,
    /* The attributes that one request may store, counting those that jobs share once. */
    MAX_STORED_ATTRIBUTES = 50000000,
};

/* Replaces the jobs of an ad_array_new(), which divide into clusters of these sizes. Each gets its
 * ClusterId and ProcId, a GlobalJobId of this host, and the attributes of `stamp`. */
bool clusters_form(GPtrArray *jobs, const uint32_t *sizes, size_t count, int64_t first_cluster, const char *host,
                   const Ad *stamp, GError **error);
