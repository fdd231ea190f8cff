/* Turns a cycle's matches into claims.
 *
 * The cycle ran on a copy, and the pool has moved on. A match is dropped if its job has changed, or its slot
 * no longer fits it; that change has already asked for the next cycle. */
#pragma once

#include "negotiator/result/result.h"
#include "server/service.h"

/* Sets, for each match, whether it was dropped, and gives how many were not. The caller has made no other
 * change in this transaction, and commits it. */
uint32_t starts_make(Service *service, const CycleResult *result, bool *dropped);
