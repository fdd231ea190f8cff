/* What a hold of one slot would keep for one job, and whether waiting there would let the job start. */
#pragma once

#include "negotiator/rules/slot-holds.h"

typedef struct HoldPlanner HoldPlanner;

/* What is asked of one slot. */
typedef struct {
    Reservation *reservation;
    const JobRun *run;
    uint32_t jobs;     /* the most that it may be held for */
    const Ad *earlier; /* the last cycle's note, if it was held for this submitter */
    Debt *debt;        /* NULL for a long wait */
    double room;       /* with a debt: the weight within which it may be held for more than one job */
} HoldRequest;

/* The context owns it. */
HoldPlanner *planner_new(const RuleContext *context);
/* NULL if the job could not start there even once the slot's jobs have ended. A gang packs each machine.
 * A debt holds it for the jobs that fit now and one more, so that the cores which have gathered for that one
 * are not lost each time that another starts. Other jobs each wait for a machine of their own. */
SlotHold *hold_plan(HoldPlanner *planner, const HoldRequest *request, const Slot *slot);
void hold_free(void *data);

/* Whether free resources alone may not be enough for the job. */
bool job_needs_machine_to_itself(Evaluator *evaluator, const Job *job);
/* Whether the resources for hold_least_jobs() were all free at the start of the cycle. */
bool hold_has_room(const SlotHold *hold);
/* Whether Requirements and the other rules would let its jobs start, as the slot now stands. */
bool hold_is_usable(const RuleContext *context, const SlotHold *hold);
