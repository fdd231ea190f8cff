#pragma once

#include "negotiator/driver/advertised-slots.h"
#include "negotiator/driver/restart.h"
#include "simulator/event-queue.h"
#include "simulator/metrics.h"
#include "simulator/simulation.h"
#include "simulator/stream.h"

#define CONTAINER_OF(pointer, type, member) ((type *)(void *)((char *)(pointer)-offsetof(type, member)))

typedef struct {
    Event event;
    const PlannedMachine *plan;
    const Ad *ad;         /* what it advertises while it is there */
    int64_t period_start; /* from which its times count */
    AdvertisedSlot *slot;
} SimMachine;

/* Under the model of daemons.h, one with no ad is only a claim whose last job has ended. */
typedef struct {
    JobMetrics measured;
    Event event;
    GList link;
    const Ad *ad;
    DriverEntry *entry; /* the data of its Job is the SimJob */
    JobStream *stream;
    int32_t run_seconds;
    uint32_t copies; /* of a OnePerMachine job, so far */
    bool is_copy;
    SlotClaim claim; /* open while it runs */
    int64_t ends;
    int64_t claim_expires; /* under that model: from when its claim takes no further job */
} SimJob;

typedef struct Daemons Daemons;

struct Simulation {
    const Workload *workload;
    const Watcher *watcher;
    Policy *policy;
    Defaults *defaults;
    Ledger *ledger;
    CycleDriver *driver;
    Daemons *daemons; /* NULL without the model */
    CycleOptions cycle_options;
    AdvertisedSlots slots;
    RestartPolicy restarts;
    Evaluator *evaluator;
    Metrics *metrics;
    EventQueue events;
    int64_t now;

    SimMachine *machines;
    JobStream *streams;
    GQueue jobs;
    guint next_planned;
    int64_t last_cluster;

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
/* Takes over the reference to the ad. */
void sim_job_set_ad(Simulation *simulation, SimJob *job, const Ad *ad);
/* Takes it out of the queue. */
void sim_job_free(Simulation *simulation, SimJob *job);
/* Those of the trace that are due. */
void jobs_arrive(Simulation *simulation);
int64_t jobs_next_arrival(const Simulation *simulation);
void jobs_plan_stream(Simulation *simulation, JobStream *stream);
bool jobs_submit_stream(Simulation *simulation, JobStream *stream, GError **error);

/* machines.c */
void machine_init(Simulation *simulation, SimMachine *machine, const PlannedMachine *plan);
void machine_clear(SimMachine *machine);
void machine_join(Simulation *simulation, SimMachine *machine);
void machine_leave(Simulation *simulation, SimMachine *machine);
void machine_evict_jobs(Simulation *simulation, SimMachine *machine);
void match_start(Simulation *simulation, const Match *match);
/* The seconds from a running job's start for which its slot lets it finish. */
int64_t sim_job_retirement(const Simulation *simulation, SimJob *job);
void sim_job_end_retirement(Simulation *simulation, SimJob *job);
void sim_job_finish(Simulation *simulation, SimJob *job);
