/* What a selection says of its jobs' ids, owners and statuses, which are the things that the queue's index
 * can look up. The scope holds every job that is selected, and perhaps others. */
#pragma once

#include "collector/selector.h"

typedef struct {
    /* Unless `names_all`, a job must be named in one of these three. */
    bool names_all;
    GArray *ids;           /* of JobId, in order */
    GTree *owners, *users; /* sets of names, in any letter case, borrowed from the selector */
    unsigned statuses;     /* a bit for each JobStatus */
    bool is_exact;         /* it holds no others */
} JobScope;

/* If the selector has ids or owners, the scope holds all that they name, whatever the constraint. */
JobScope *job_scope_new(const Selector *selector);
void job_scope_free(JobScope *scope);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(JobScope, job_scope_free)
