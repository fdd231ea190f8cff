/* Where PREEMPTION_REQUIREMENTS reads usage, its results cannot be kept by lane, since each match changes
 * them. A leaf has few claim classes, though, so their permissions rule it out with no program run. */
#pragma once

#include "negotiator/match/index/search.h"

/* Of one section, for the job being searched for. */
typedef struct {
    bool all;
    Mask *by_branch; /* those that leaf_is_refused() has found so far */

    /* Private. */
    uint32_t branch_count, clock;
    uint64_t version; /* of the permissions */
    IdTable classes;  /* by leaf id */
} RefusedLeaves;

/* For the search's section. NULL if there is nothing to gain. */
RefusedLeaves *recall_refused_leaves(const IndexSearch *search);
/* Whether the job may preempt none of its slots by priority. */
bool leaf_is_refused(const IndexSearch *search, RefusedLeaves *refused, const Leaf *leaf);
