/* One job beside one slot at a time, as Requirements see them: with each request read as the amount cut. */
#pragma once

#include "negotiator/match/runaway.h"

typedef struct {
    const Name *name, *request, *consumption, *total, *available;
    const Expr *usual_amount; /* with MY the slot, for one that has no Consumption of its own */
    const Expr *clause;       /* RequestX <= X */
    Value wanted, offered;    /* on the present slot */
    bool suffices;
} SlotResource;

typedef struct {
    Evaluator *evaluator;
    Scope job, slot;
    GArray *resources; /* of SlotResource: what is cut from the present slot; empty if it is taken whole */
    bool whole_slots;  /* as in the MatchPolicy; may be set after pairing_init() */

    const Scope *plain_job;
    GArray *overrides;
    GHashTable *resources_by_list;
    Runaways runaways;
} Pairing;

/* The job may be NULL if only pairing_resources() is called. */
void pairing_init(Pairing *pairing, Evaluator *evaluator, const Scope *job);
void pairing_clear(Pairing *pairing);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Pairing, pairing_clear)

/* What jobs cut from the slot, with nothing worked out. Borrowed from the pairing. */
GArray *pairing_resources(Pairing *pairing, const Ad *slot);
/* Resets the evaluator. Returns whether every resource suffices. */
bool pairing_set_slot(Pairing *pairing, const Ad *slot);
/* An expression of the job, or of the slot. One that has run away through the job's fault on so many slots
 * that a cycle would set the job aside is given up, and is an error on the rest. */
Value pairing_evaluate(Pairing *pairing, const Expr *expr, bool of_job);
bool pairing_gave_up(const Pairing *pairing, const Expr *expr);
/* Sets the slot, and returns whether every resource suffices and both Requirements hold. */
bool pairing_fits(Pairing *pairing, const Ad *slot);

/* The ads of the dynamic slots that are cut from a slot, or NULL. */
typedef const GPtrArray *(*FamilyFunc)(const Ad *slot, void *data);
/* One slot as slots_emptied() gives it. `family` is asked only if the slot does not state its totals. */
const Ad *slot_emptied(Pairing *pairing, const Ad *slot, FamilyFunc family, void *data);
