#pragma once

#include "negotiator/cycle/cycle.h"
#include "negotiator/live/restart.h"
#include "negotiator/live/schedule.h"
#include "negotiator/live/warnings.h"
#include "simulator/event-queue.h"
#include "simulator/metrics.h"
#include "simulator/simulation.h"
#include "simulator/stream.h"

#define CONTAINER_OF(pointer, type, member) ((type *)(void *)((char *)(pointer)-offsetof(type, member)))

typedef struct {
    Event event;
    JobStream jobs;
} SimStream;

typedef struct {
    Event event;
    const PlannedMachine *plan;
    const Ad *offered;
    bool partitionable, present;
    int64_t period_start; /* from which its times count */
    /* Of SimJob or NULL, by the number of the dynamic slot. One that has the slot whole is at 0. */
    GPtrArray *tenants;
    uint32_t tenant_count;
    const Ad *remainder; /* NULL when it must be worked out again */
    Slot *slot;          /* in the pool: the remainder, or the slot while it is free */
    bool outdated;       /* `slot` is to be replaced before the next cycle */
    /* As in the live pool, the numbers given in one cycle only rise. */
    uint64_t numbered_in;
    uint32_t last_number;
} SimMachine;

typedef struct {
    JobMetrics measured;
    Event event;
    GList link;
    const Ad *ad;
    Job *job; /* in the pool */
    SimStream *stream;
    int32_t run_seconds;
    uint32_t copies; /* of a OnePerMachine job, so far */
    bool is_copy;
    bool outdated; /* `job` is to be replaced before the next cycle */

    /* Of its last start. The ads are NULL unless it runs. */
    SimMachine *machine;
    uint32_t number;
    const Ad *claim, *claimed;
    Slot *slot; /* in the pool; NULL until the first cycle after its start */
    int64_t ends;
} SimJob;

struct Simulation {
    const Workload *workload;
    const Watcher *watcher;
    Policy *policy;
    Defaults *defaults;
    Warnings warnings;
    Ledger *ledger;
    Pool *pool;
    Schedule schedule;
    RestartPolicy restarts;
    Evaluator *evaluator;
    Metrics *metrics;
    EventQueue events;
    int64_t now;

    SimMachine *machines;
    SimStream *streams;
    GQueue jobs;
    guint next_planned;
    int64_t last_cluster;

    /* A cycle's result points into the pool, so changes reach the pool in one batch before the next. */
    GPtrArray *outdated_machines, *outdated_jobs, *outdated_slots;
    GPtrArray *claims; /* scratch */

    uint64_t cycle_number;
    int64_t last_cycle;       /* that was run and not passed over */
    bool last_cycle_had_jobs; /* that were idle */
    int64_t last_progress;    /* when a job last arrived or completed, copies aside */
    int64_t longest_run;
};

/* The ledger takes a time of 0 for unknown. */
static inline int64_t ledger_time(const Simulation *simulation)
{
    return MAX(simulation->now, 1);
}

/* jobs.c */
/* Queues a job whose ad is complete. `measured` comes from metrics_for_job(). */
SimJob *sim_job_add(Simulation *simulation, AdBuilder *ad, JobMetrics measured, int32_t run_seconds);
/* Takes over the reference to the ad. With NULL the job has left the queue, and is freed in time. */
void sim_job_set_ad(Simulation *simulation, SimJob *job, const Ad *ad);
void sim_job_free(Simulation *simulation, SimJob *job);
void jobs_update_pool(Simulation *simulation);
/* Those of the trace that are due. */
void jobs_arrive(Simulation *simulation);
int64_t jobs_next_arrival(const Simulation *simulation);
void sim_stream_plan(Simulation *simulation, SimStream *stream);
bool sim_stream_submit(Simulation *simulation, SimStream *stream, GError **error);

/* machines.c */
void machine_init(Simulation *simulation, SimMachine *machine, const PlannedMachine *plan);
void machine_clear(SimMachine *machine);
void machine_join(Simulation *simulation, SimMachine *machine);
void machine_leave(Simulation *simulation, SimMachine *machine);
void machines_update_pool(Simulation *simulation);
void match_start(Simulation *simulation, const Match *match);
void sim_job_end_retirement(Simulation *simulation, SimJob *job);
void sim_job_finish(Simulation *simulation, SimJob *job);
