/* Bounds on what each pslot can offer the job that is being asked about, as lanes of the index. */
#pragma once

#include "negotiator/match/index/index-private.h"
#include "negotiator/match/pslots-private.h"

typedef struct PslotBounds PslotBounds;

PslotBounds *pslot_bounds_new(Pslots *pslots, MatchIndex *index);
void pslot_bounds_free(PslotBounds *bounds);
/* `child` is NOWHERE if it is the parent that has changed. */
void pslot_bounds_note_change(PslotBounds *bounds, uint32_t pslot, uint32_t child);

/* Brings the lanes up to date for this job, and with `by_priority` the children's permissions too. */
void pslot_bounds_update(PslotBounds *bounds, const Job *job, bool by_priority);
/* The step that takes in so many children; NULL if it is not known which those are. */
const MergeStep *pslot_bounds_step(const PslotBounds *bounds, uint32_t pslot, uint32_t victims);
/* Moves whenever an update finds that the pslot's offers may have changed. */
uint32_t pslot_bounds_version(const PslotBounds *bounds, uint32_t pslot);
