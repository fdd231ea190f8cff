/* A cycle on a snapshot, for the commands that show or explain one. */
#pragma once

#include "negotiator/cycle/cycle.h"
#include "negotiator/driver/warnings.h"
#include "negotiator/explain/empty-machines.h"
#include "tools/source/pool-model.h"
#include "tools/source/snapshot.h"

/* For --engine: by Engine, NULL-terminated. */
extern const char *const engine_names[];

typedef struct {
    Policy *policy;   /* its engine may be set until the first run */
    PoolModel *model; /* of an HTCondor pool; else NULL */
    Ledger *ledger;
    Pool *pool;          /* NULL until the first run */
    GPtrArray *jobs;     /* of Job, in the order of the ads; the data of each is the ad as given */
    CycleResult *result; /* of the last run */
    Warnings warnings;
    EmptyMachines *empty_machines; /* of the pool; NULL until they are needed */
} Negotiation;

/* `accounts` may be NULL. Prints the policy's warnings. */
Negotiation *negotiation_new(const Config *config, const GPtrArray *accounts, GError **error);
/* --whole-slots and --cut-slots, for command_parse(). */
extern const GOptionEntry slot_mode_options[];
/* The same under those options, and as the snapshot's pool negotiates if it has SNAPSHOT_DAEMONS. */
Negotiation *negotiation_of_snapshot(const Snapshot *snapshot, const Config *config, GError **error);
/* Drops its pool and result, so that it can be filled again. */
void negotiation_empty(Negotiation *negotiation);
void negotiation_free(Negotiation *negotiation);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Negotiation, negotiation_free)

/* In a live pool, a job that is matched stays idle until its slot is vacated. It needs no second slot. */
bool job_awaits_its_slot(const Ad *job);

/* Makes the pool, unless there is one. The jobs must outlast it. */
void negotiation_fill(Negotiation *negotiation, const GPtrArray *slots, const GPtrArray *jobs);
/* Adds `ad` to the pool in the place of the snapshot's `job`. */
Job *negotiation_add_job(Negotiation *negotiation, const Ad *job, const Ad *ad);
/* The first run puts the ads in the pool, and later ones only replace the result. `options` may be NULL.
 * Prints the cycle's warnings. */
void negotiation_run(Negotiation *negotiation, const GPtrArray *slots, const GPtrArray *jobs, int64_t now,
                     const CycleOptions *options);

/* These two are for after a run. The result is its own, or a copy with fewer waits. */
void negotiation_explain_no_offer(Negotiation *negotiation, CycleResult *result);
const EmptyMachines *negotiation_empty_machines(Negotiation *negotiation);
