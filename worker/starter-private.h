/* Data. The job's first process (its leader), and the times at which the job is overdue, is to be asked to
 * stop, and is to be killed. The lease, which the worker renews, has two more such times.
 *
 * What holds:
 *  - The starter is a subreaper, so every process of the job stays its descendant, and the job is over
 *    exactly when it has no child left. Only then is the end written.
 *  - The claim's file names the scratch folder, the cgroup and the job's tag before any of them exists, so
 *    the worker or the cleaner can undo them if the starter is killed.
 *  - Orders only bring those times forward. Losing the worker counts as an order to kill.
 *  - A job's steps (copying its input, its command, copying its output) each have a leader, one at a time.
 *    Orders hold across them, but preemption does not cut short the copying of the output.
 *  - Output that could not be copied stays in the scratch folder, which the claim's file then stops naming.
 *  - A job that has been asked to stop is not suspended, so it can use its grace.
 *  - Each job has a new Starter, so nothing of one bears on the next.
 *
 * Cost. With a job, it wakes at least every TICK_SECONDS. Measuring memory reads /proc, and is put off
 * so as to keep within MEASURING_SHARE. */
#pragma once

#include "worker/claim-file.h"
#include "worker/lease.h"
#include "worker/spawn.h"
#include "worker/starter.h"

#include <sys/time.h>
#include <time.h>

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Haggle__Claim, message_free)

#define MEBIBYTE (1024.0 * 1024)
#define TICK_SECONDS 0.2

typedef struct {
    Evaluator *evaluator;
    Scope job, slot;
    const char *scratch, *cgroup;
    ClaimNotes notes;
    const Lease *lease;
    GInputStream *orders; /* NULL once the worker is gone */
    int signals;

    JobStep step;
    Spawn *spawn;
    GPid leader;     /* 0 once it has ended */
    int status;      /* the leader's */
    int stop_signal; /* that the order to stop named, or 0 */
    bool suspended;
    bool has_begun;      /* its command */
    bool owes_report;    /* of that, to the worker */
    bool signalled;      /* the starter itself, perhaps by its job */
    bool asked_to_stop;  /* before the leader ended */
    bool killed;         /* likewise */
    GError *failure;     /* why the job is to be held */
    ChildFailure detail; /* of that, if a leader told of it */

    /* On system_clock(). */
    double started, overdue_at, retire_at, stop_at, kill_at, measure_at, note_at;
    double allowed_seconds;
    gint64 memory_limit, memory_peak;
    bool memory_requested;

    struct timeval user_cpu, system_cpu; /* of the processes that have been reaped */
    double own_cpu_before;               /* the seconds that the starter had used by `started` */
} Starter;

static inline double own_cpu_seconds(void)
{
    return (double)clock() / CLOCKS_PER_SEC;
}

static inline double seconds_in(struct timeval time)
{
    return (double)time.tv_sec + (double)time.tv_usec / 1e6;
}

/* starter-watch.c */

/* Until the step in hand has no process left. */
void starter_watch(Starter *starter);
void starter_signal_job(const Starter *starter, int signal);
void starter_fail_for_memory(Starter *starter);
double starter_seconds_of(Starter *starter, const Name *name, const Scope *my, const Scope *target,
                          double fallback);
Haggle__Claim *starter_read_order(GInputStream *orders, GError **error);
/* Returns whether any that had arrived was a signal to stop. */
bool starter_take_signals(int signals);
bool starter_tell_worker(StarterNews news);

/* starter-steps.c */

void starter_run_job(Starter *starter);
bool starter_write_end(const Starter *starter, guint64 claim, GError **error);
