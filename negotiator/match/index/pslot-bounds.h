/* Bounds on what each pslot can offer the job that is being asked about, kept in order of rank. */
#pragma once

#include "negotiator/match/index/bound-tree.h"
#include "negotiator/match/index/partial-eval.h"

typedef struct PslotBounds PslotBounds;

/* No job asks for more than `largest`, or else it is only found more slowly. Borrows the evaluator. */
PslotBounds *pslot_bounds_new(Pslots *pslots, PartialEvaluator *partial, RoundedRoom largest);
void pslot_bounds_free(PslotBounds *bounds);
/* `child` is NOWHERE if it is the parent that has changed. */
void pslot_bounds_note_change(PslotBounds *bounds, uint32_t pslot, uint32_t child);

/* Brings the bounds up to date for this job, and with `by_priority` the children's permissions too. */
void pslot_bounds_update(PslotBounds *bounds, const Job *job, bool by_priority);
/* The tree for one kind of preemption. That for rank also has the pslots whose kind of offer is not known. */
const BoundNode *pslot_bounds_tree(const PslotBounds *bounds, OfferKind kind);
/* Moves whenever an update finds that the pslot's offers may have changed. */
uint32_t pslot_bounds_version(const PslotBounds *bounds, uint32_t pslot);
