/* The state of the thread that watches the pool and runs its cycles. */
#pragma once

#include "htcondor/in-flight.h"
#include "htcondor/negotiator.h"
#include "htcondor/pace.h"
#include "htcondor/terms.h"
#include "htcondor/unseen-usage.h"

/* The steps whose time the Negotiator ad shows, in HTCondor's order. */
typedef enum {
    PHASE_SLOTS,
    PHASE_ACCOUNTS,
    PHASE_REQUESTS,
    PHASE_MATCHES,
    PHASE_COUNT,
} Phase;

typedef struct {
    double seconds, cpu_seconds;
} Duration;

/* Times are on steady_clock(). */
typedef struct {
    Negotiator *negotiator;
    Setup *setup; /* keeps the pool's policy alive */
    CollectorSlots *slots;
    Schedds *schedds;
    InFlight in_flight;
    UnseenUsage *unseen;
    Terms terms;
    int64_t now; /* on the pool's clock, as of the last step */

    bool has_looked;  /* at the collector, and the last look succeeded */
    char *complaint;  /* about the collector, as last logged */
    bool cannot_save; /* likewise about the accounts */
    double looked_at, schedds_looked_at, submitters_at, reread_at, saved_at;
    bool wants_submitters;
    Pace submitters_pace;
    double submitters_seconds; /* that the last query took */
    double due_since;          /* of the cycle that is waiting for schedds; 0 if none is */
    double hurry_until;        /* while matches are still to be carried out, the site's timers do not apply */
    bool is_amid_batch;        /* those matches are of a rearranged batch */
    double cycle_seconds;      /* that the last took */
    bool is_asked_for;         /* the next cycle is, so it is logged whatever it does */
    double advertised_at;
    bool has_news;                /* for the collector, since then */
    Duration phases[PHASE_COUNT]; /* since the last cycle */
} Cycles;

/* Adds the time since `*clock`, which is then now, to the phase; with PHASE_COUNT to none. */
void cycles_time_phase(Cycles *cycles, Phase phase, Duration *clock);

/* cycle.c. Runs one on the pool as it is, and leaves the answers in the request lists. True if another has
 * work to do at once. */
bool cycles_run_one(Cycles *cycles);

/* cycle-reports.c. */
typedef struct {
    int64_t began;
    ScheddsFigures requests;
    uint32_t slots, candidates, matches, rejections;
} CycleFigures;

/* With the lock held, adds the cycle to those in the Negotiator ad. */
void cycles_publish(Cycles *cycles, const CycleFigures *figures, const CycleResult *result);
/* Logs the matches that were sent, of an array of NegotiateCall, and tells the collector of offline ones. */
void cycles_report_matches(const Cycles *cycles, const GPtrArray *answered);
