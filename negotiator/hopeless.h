#pragma once

#include "negotiator/policy.h"
#include "negotiator/result.h"

/* Turns WAIT_NO_SLOT into WAIT_NO_MACHINE for the jobs that would fit no machine even if it were empty. This
 * takes a second pool, so it is no part of the cycle. `pool` is as the cycle left it. */
void result_mark_hopeless(CycleResult *result, const Pool *pool, const Policy *policy);

/* Those machines, unclaimed, in a new ad_array_new(). The pool is prepared. */
GPtrArray *empty_machines(const Pool *pool, int64_t now);
/* The slot with no occupant. */
const Ad *slot_vacated(const Ad *slot);
