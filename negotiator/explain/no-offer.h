/* Why a job got no offer: for now, or for good. */
#pragma once

#include "negotiator/explain/empty-machines.h"
#include "negotiator/policy/policy.h"
#include "negotiator/result/result.h"

/* Tries the waiting jobs on empty machines. That tells WAIT_CLOSED, WAIT_CONDITION and WAIT_NO_MACHINE from
 * WAIT_NO_SLOT, and whether a ceiling or a cap is permanent. It takes further pools, so it is no part of the
 * cycle. `pool` is as the cycle left it. */
void result_explain_no_offer(CycleResult *result, const Pool *pool, const Policy *policy);
/* The same with the pool's empty machines from *kept, where it leaves them if it has to make them. */
void result_explain_no_offer_keeping(CycleResult *result, const Pool *pool, const Policy *policy,
                                     EmptyMachines **kept);
