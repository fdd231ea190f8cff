/* Between the schedds' requests and the cycle: requests become jobs, and the result becomes answers. */
#pragma once

#include "htcondor/collector-slots.h"
#include "htcondor/request-list.h"

/* What every negotiation of the cycle opens with. The pool has the slots, and is prepared. */
const Ad *answers_terms(const Setup *setup, const Pool *pool);
/* Gives how many jobs the request lists ask for. */
uint64_t answers_add_jobs(CycleDriver *driver, const Policy *policy, const GPtrArray *request_lists);

/* Puts the match in its request list. False if the slot's private ad lacks an id that it takes. If an id goes
 * with it, adds an issued claim. Sets *charge to the weight that the job itself will occupy. */
bool answers_add_match(const Match *match, const Policy *policy, Evaluator *evaluator, int64_t now,
                       IssuedClaims *issued, double *charge);
/* Gives each request that is left waiting its reason, and says how many there are. */
uint32_t answers_reject(const CycleResult *result);
