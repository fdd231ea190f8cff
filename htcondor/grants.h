/* The grants of negotiator/driver/grants.h, for the daemon's own slots and requests. */
#pragma once

#include "htcondor/collector-slots.h"
#include "negotiator/driver/grants.h"

/* The pool's jobs are JobRequests. */
Grants grants_for_requests(const CycleResult *result, Pool *pool, const Setup *setup, CollectorSlots *slots);
/* NULL if the slot is matched without one. */
const char *grant_claim_id(const Grant *grant);
