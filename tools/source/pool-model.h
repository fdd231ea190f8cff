/* How an HTCondor pool negotiates: which negotiator runs, and which jobs its schedds bring to it. */
#pragma once

#include "negotiator/cycle/cycle.h"
#include "tools/output/json.h"
#include "tools/source/htcondor-daemons.h"

typedef enum {
    NEGOTIATOR_NONE,
    NEGOTIATOR_HTCONDOR,
    NEGOTIATOR_WHOLE_SLOT_HAGGLE,
    NEGOTIATOR_CUTTING_HAGGLE,
} NegotiatorKind;

/* How partitionable slots are matched. */
typedef enum {
    SLOTS_AS_IN_POOL,
    SLOTS_WHOLE,
    SLOTS_CUT,
} SlotMode;

typedef struct {
    const HTCondorDaemons *daemons;
    NegotiatorKind negotiator;
    bool whole_slots;
    Mimic mimic;
    ScheddLimits limits;

    /* Private. */
    GHashTable *place_of_job; /* by an idle job's ad: the place of its queue, plus 1 */
    GPtrArray *submitters;    /* by that place: the submitter's name */
    GStringChunk *texts;
} PoolModel;

/* Sets the policy to match as the model says. Borrows the daemons. */
PoolModel *pool_model_new(const HTCondorDaemons *daemons, SlotMode mode, Policy *policy, int64_t now);
/* Accepts NULL. */
void pool_model_free(PoolModel *model);

/* From now on no job starts unless a negotiator runs. Until then the cycle is the one that would run. */
void pool_model_require_negotiator(PoolModel *model);

/* A new reference to `ad`, which stands for the snapshot's `job`, with its submitter and its queue. */
const Ad *pool_model_label_job(const PoolModel *model, const Ad *job, const Ad *ad);
/* A new reference to the slot, as the pool's negotiator sees it. */
const Ad *pool_model_label_slot(const Ad *slot);

/* Each says which cycle a report shows, and nothing if the model is NULL: as the last paragraph, as a line on
 * standard error for output that has no place for it, and as members of the open JSON object. */
void pool_model_print(const PoolModel *model);
void pool_model_note(const PoolModel *model);
void pool_model_print_json(const PoolModel *model, Json *json);
