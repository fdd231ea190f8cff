/* A request's Selection, parsed. Using one takes no lock, and is for one thread. */
#pragma once

#include "classad/eval.h"
#include "collector/rpc/protocol.h"

typedef struct {
    int64_t cluster;
    int64_t proc; /* -1 for the whole cluster */
} JobId;

JobId job_id(const Ad *job);
int job_id_compare(const void *a, const void *b);

typedef struct {
    GArray *ids; /* of JobId, in order */
    GHashTable *owners;
    const Expr *constraint; /* or NULL */
    Evaluator *evaluator;
} Selector;

/* A NULL selection takes everything. */
Selector *selector_new(const Haggle__Selection *selection, GError **error);
void selector_free(Selector *selector);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Selector, selector_free)

/* Whether exactly this id is among those given. */
bool selector_has_id(const Selector *selector, JobId id);
/* Whether the ids or the owners name the job, or there are none of either. */
bool selector_names(const Selector *selector, const Ad *job);
/* Whether the constraint is true of the ad, or there is none. */
bool selector_admits(const Selector *selector, const Ad *ad);
