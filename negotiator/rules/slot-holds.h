/* Which machines are held for which starving jobs; a hold here is of a slot, and is not HTCondor's hold of a
 * job. It is worked out afresh in each cycle, for debts first and then for the longest waits; a submitter's
 * earlier machines come before all others, so that they go on emptying. */
#pragma once

#include "negotiator/pool/running-jobs.h"
#include "negotiator/rules/debts.h"
#include "negotiator/rules/windows.h"

typedef struct {
    double delay, debt_delay; /* negative or NAN if those reservations are off */
    double max_fraction;
    bool fraction_bounds_debts; /* it was set */
    double backfill_horizon;
} ReservationSettings;

/* The jobs of one run, or a gang, that may reserve. */
typedef struct {
    const Job *job; /* the first */
    const JobRun *run;
    int64_t since;
    bool is_gang;
    bool deferred; /* its submitter has had its part of the limit */
    GPtrArray *holds;
    uint32_t places; /* the sum of their `jobs` */
    guint open;      /* those from this one on have no jobs left */
    double ready;    /* for a gang, the latest of its holds'; 0 until that is needed */
} Reservation;

typedef struct {
    const Name *name, *request;
    double each; /* what one job takes */
    double free; /* at the start of the cycle */
} HeldResource;

typedef struct {
    Reservation *reservation;
    const Slot *slot;
    const JobRun *run; /* whom it is for: in a gang, one of the members' runs */
    uint32_t jobs;     /* how many of them; falls as they start */
    uint32_t first_jobs;
    bool whole;       /* nothing else may start here, whatever it leaves */
    bool needs_empty; /* its jobs may not be able to start until all that run here have ended */
    bool contested;   /* other jobs have kept them out while they had room, and so it is whole from then on */
    double weight, cost; /* towards the limit, and towards the submitter's share */
    Debt *debt;          /* NULL if it is for a long wait */
    double owed_each;    /* what each of its jobs counts towards that */
    GArray *resources;   /* of HeldResource; empty unless the slot is cut */
    double ready;        /* when enough should be free; 0 until hold_ready_time() is called */
    const char *refusal; /* the words for a job that it keeps off; made when needed */
} SlotHold;

/* How many of its jobs must fit before any can start. */
static inline uint32_t hold_least_jobs(const SlotHold *hold)
{
    return hold->reservation->is_gang ? hold->first_jobs : 1;
}

/* Whether the submitter is below its share with `promised` more. A crumb of a share is not worth a hold. */
bool submitter_may_reserve(const SubmitterRecord *record, double promised);
/* When the job last became idle. */
int64_t job_idle_since(const RuleContext *context, const Job *job);

typedef struct ReservationLine ReservationLine;
typedef struct SlotHolds SlotHolds;

/* Who may reserve. */
typedef struct {
    GArray *creditors;     /* from debts_find(); may be NULL */
    ReservationLine *line; /* may be NULL */
    Windows *paused;
} Claimants;

/* Lists in `chosen` the reservations that get holds. `earlier` are the notes of the last cycle's. */
SlotHolds *holds_choose(const RuleContext *context, const ReservationSettings *settings,
                        const Claimants *claimants, GPtrArray *chosen, const GPtrArray *earlier);
/* NULL if the slot is not held. */
SlotHold *hold_on(const SlotHolds *holds, const Slot *slot);
/* The last cycle's note of the slot, if that held it for this submitter; else NULL. */
const Ad *hold_earlier_note(const SlotHolds *holds, const Slot *slot, const Submitter *submitter);

/* Of its AllowedExecuteDuration; INFINITY if it has none. */
double running_job_seconds_left(const RuleContext *context, const RunningJob *running);
/* When the hold's jobs could start, if those in their way run for as long as they are allowed. One with no
 * AllowedExecuteDuration is taken to have the backfill horizon left. */
double hold_ready_time(const RuleContext *context, const ReservationSettings *settings, SlotHold *hold);
