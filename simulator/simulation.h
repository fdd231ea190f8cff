/* One configuration run on a workload, with the live pool's cycle, ledger and schedule on a virtual clock. */
#pragma once

#include "negotiator/driver/warnings.h"
#include "negotiator/result/result.h"
#include "simulator/outcome.h"
#include "simulator/workload.h"

typedef struct {
    /* Called before time moves on to `next`. Gives the time at which the run is to stop early, or NEVER.
     * `done` is the fraction of the run that is behind. */
    int64_t (*pace)(int64_t now, int64_t next, double done, void *data);
    /* Optional: a job starts on the slot of this name. */
    void (*started)(int64_t now, const Match *match, const char *slot, void *data);
    void *data;
} Watcher;

typedef struct Simulation Simulation;

/* `warn` is told the policy's warnings, and later the cycles'. The workload must outlast it, and the
 * configuration need not. `with_daemons` adds the model of HTCondor's, in daemons.h. */
Simulation *simulation_new(const Workload *workload, Config *config, Engine engine, bool with_daemons,
                           WarnFunc warn, GError **error);
void simulation_free(Simulation *simulation);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Simulation, simulation_free)

/* Once only. */
Outcome *simulation_run(Simulation *simulation, const Watcher *watcher, GError **error);
