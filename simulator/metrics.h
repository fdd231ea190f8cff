/* Measures a simulation as it runs. Each figure is an exact sum over the time between events. */
#pragma once

#include "negotiator/accountant/ledger.h"
#include "negotiator/result/result.h"
#include "simulator/outcome.h"

typedef struct Tally Tally;
typedef struct Meter Meter;

/* What the tally keeps with each job. */
typedef struct {
    Meter *meter; /* its submitter's */
    int64_t arrived, started;
    double requested_cpus;
    double cores, weight;     /* while it runs */
    double idle_core_seconds; /* for which it headed jobs that no slot fitted */
    uint32_t blame;           /* its place in the last list of those, if it is there */
    bool has_started;
} Stub;

typedef enum {
    ENDING_COMPLETED,
    ENDING_CUT_SHORT,
    ENDING_PREEMPTED,
    ENDING_EVICTED,
} Ending;

/* `end` may be NEVER. It advances the ledger to read priorities. */
Tally *tally_new(Ledger *ledger, const Policy *policy, Evaluator *evaluator, int64_t start, int64_t end);
void tally_free(Tally *tally);

/* The calls below happen at this time. */
void tally_advance(Tally *tally, int64_t now);

/* `sign` is 1 as it joins and -1 as it leaves. */
void tally_machine(Tally *tally, const Ad *offered, int sign);

Stub tally_stub(Tally *tally, const Ad *job);
const char *stub_submitter(const Stub *stub);
void tally_arrival(Tally *tally, Stub *stub);
void tally_start(Tally *tally, Stub *stub, const Ad *claimed, double weight);
/* Unless it is complete, the job waits again. */
void tally_stop(Tally *tally, Stub *stub, const Ad *claimed, Ending ending);

/* Finding reasons takes time in proportion to the queue, so behind a long one only some cycles need to. */
bool tally_wants_reasons(const Tally *tally);
/* Once its matches have started. The data of each Job starts with a Stub. */
void tally_after_cycle(Tally *tally, const CycleResult *result);

/* At the end: the first once, and then the second for each job that waits. */
void tally_settle_blame(Tally *tally);
void tally_left_waiting(Tally *tally, Stub *stub, bool hopeless);
/* The caller's to free, and the last call but tally_free(). */
Outcome *tally_finish(Tally *tally);

/* Its counts of jobs are always current. */
const Party *tally_so_far(const Tally *tally);
