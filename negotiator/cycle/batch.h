/* NEGOTIATOR_OPTIMIZE_BATCH: rearranging the matches of the plain cycle, so that more jobs start. */
#pragma once

#include "negotiator/cycle/cycle-private.h"
#include "negotiator/packing/packing.h"

/* Work is counted in the units of packing_improve(). These are what the cycle's own steps count for. */
enum {
    WORK_PER_OFFER = 2000, /* by the plain evaluator, with its ranks */
    WORK_PER_REPLAY = 2 * WORK_PER_OFFER,
};

/* A match, and what it takes to make it again. */
typedef struct {
    Match match;           /* with nothing `assigned` */
    uint32_t *run_matched; /* as for cycle_make_match() */
} SavedMatch;

/* What lasts from one attempt to the next. */
typedef struct {
    Cycle *cycle;
    GArray *standing; /* of SavedMatch: the best outcome so far */
    /* Where a plan failed, the next leaves things as they are. */
    bool *fixed_slots;        /* by Slot.index */
    bool *fixed_autoclusters; /* by Autocluster.index */
    uint32_t attempt;
    double work; /* that is left */
} Batch;

/* batch.c: in place of cycle_match_jobs(), which it calls. */
void batch_match_jobs(Cycle *cycle);

/* batch-waiting.c: which jobs to make room for. */

/* Neighbours in a submitter's queue. */
typedef struct {
    const Job *first;
    uint32_t count;
} JobSpan;

/* Of JobSpan: the jobs that only lack a slot, in about the order in which fair share would serve them. */
GArray *batch_list_waiting(Cycle *cycle);

/* batch-model.c: the slots and jobs as numbers. */

typedef struct {
    Packing packing;
    GPtrArray *slots;          /* of const Slot, by their numbers in the packing */
    uint32_t *slot_numbers;    /* by Slot.index; NOWHERE if it is left out */
    uint32_t *item_of_match;   /* by place in Batch.standing; NOWHERE if it must stay where it is */
    uint32_t *item_of_waiting; /* by Autocluster.index; NOWHERE if it is left out */
    bool is_partial;           /* it is at a limit on its size, and another attempt would take other slots */
} BatchModel;

/* Whether the match, by itself, may be moved. */
bool batch_may_move(const Batch *batch, const Match *match);
/* A move must not take a submitter past a ceiling or a cap, so under one it costs no more than the match. */
double batch_most_cost(const Cycle *cycle, const Match *match);
/* The cycle has been rolled back to its start. `waiting` is from batch_list_waiting(). */
BatchModel *batch_model_new(Batch *batch, const GArray *waiting);
void batch_model_free(BatchModel *model);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(BatchModel, batch_model_free)
/* Whether the model lets the job of that standing match go to the slot. */
bool batch_model_allows(const BatchModel *model, uint32_t match, const Slot *slot);

/* batch-plan.c: carrying out a packing, with every check of the cycle's own. */

/* Takes over the packing's places. */
BatchPlan *batch_plan_new(const Batch *batch, BatchModel *model);
void batch_plan_free(BatchPlan *plan);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(BatchPlan, batch_plan_free)
/* From the start of the cycle, matches the job of each standing match again. If some cannot be, it fails, and
 * notes in the batch what the next attempt must leave alone. */
bool batch_plan_carry_out(BatchPlan *plan, Batch *batch);
/* From the start of the cycle, makes the standing matches again just as they were. */
void batch_restore(const Batch *batch);
/* For a job that waits: a place that the plan has left for it, within the search's limits. The offer must
 * then be taken. */
bool batch_plan_find(BatchPlan *plan, const JobSearch *search, Offer *offer);
