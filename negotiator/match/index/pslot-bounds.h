/* Bounds on what each pslot can offer the job that is being asked about, as lanes of the index. */
#pragma once

#include "negotiator/match/index/index-private.h"
#include "negotiator/match/pslots-private.h"

typedef struct PslotBounds PslotBounds;

PslotBounds *pslot_bounds_new(Pslots *pslots, MatchIndex *index);
void pslot_bounds_free(PslotBounds *bounds);
/* `child` is NOWHERE if it is the parent that has changed. */
void pslot_bounds_note_change(PslotBounds *bounds, uint32_t pslot, uint32_t child);

/* Brings the versions up to date for this job, and with `by_priority` the children's permissions too. */
void pslot_bounds_ask(PslotBounds *bounds, const Job *job, bool by_priority);
/* And then the lanes. */
void pslot_bounds_renew_lanes(PslotBounds *bounds);
/* The step that takes in so many children; NULL if those are not known, or its lane is out of date. */
const MergeStep *pslot_bounds_step(const PslotBounds *bounds, uint32_t pslot, uint32_t victims);
/* Moves whenever the pslot's offers may have changed. */
uint32_t pslot_bounds_version(const PslotBounds *bounds, uint32_t pslot);
