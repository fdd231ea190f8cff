/* A slot's list of devices, such as AvailableGPUs, as countMatches() sees it.
 *
 * Each device has an attribute and an Id of its own, so no two slots have equal lists. But the count depends
 * only on those properties that some expression names, and in them most slots are alike. */
#pragma once

#include "negotiator/match/index/partial-eval.h"

/* The slot's attribute that the expression is a countMatches() over, or NULL. The ad is the expression's own.
 */
const Name *counted_list_name(const Expr *expr, const Ad *ad, MatchSide side);
/* The attribute, if it is a list of nested ads of literals that are the same for every job; or else NULL. */
const Expr *device_list(PartialEvaluator *partial, const Scope *slot, const Name *name);
/* Adds to the evaluator's key, from `length` on, the devices' properties that any job or knob or the
 * evaluator's `refs` can read. Returns the new length. */
size_t device_list_add_to_key(PartialEvaluator *partial, const Ad *slot, const Expr *list, size_t length);
