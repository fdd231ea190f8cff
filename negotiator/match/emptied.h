/* A partitionable slot with resources back from its children, the dynamic slots that are cut from it. */
#pragma once

#include "classad/eval.h"

/* The ads of a slot's children, or NULL if they are not known. */
typedef const GPtrArray *(*ChildSlotsFunc)(const Ad *slot, void *data);

/* A new ad with all of them back; a slot of another kind stays as it is. `children` is asked only if the slot
 * does not state its totals. */
const Ad *slot_emptied(Evaluator *evaluator, const Ad *slot, ChildSlotsFunc children, void *data);
/* A new ad with one child's amounts, ids and devices back. */
const Ad *slot_without_child(Evaluator *evaluator, const Ad *slot, const Ad *child);
