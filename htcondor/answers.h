/* What the schedds are told of a cycle: a slot's ad for each grant, and why the other requests wait. */
#pragma once

#include "htcondor/grants.h"
#include "htcondor/request-list.h"

/* NULL if the id of a dynamic slot that it preempts is missing. `limits` are match_limits(). */
MatchAnswer *answer_for_grant(const Grant *grant, const Policy *policy, const char *limits);

typedef struct {
    uint32_t waiting; /* requests */
    uint32_t news;    /* those of them whose schedd is given a new reason */
} Rejections;

/* Adds rejections to the lists' answers: the new ones, and all once in NEGOTIATOR_INTERVAL. While the pool is
 * `in_flux`, a request may only be waiting for a slot's next ad, and new ones are put off for a while. */
Rejections answers_reject(const CycleResult *result, const Setup *setup, const CollectorSlots *slots,
                          bool in_flux);
