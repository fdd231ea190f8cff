/* Runs several configurations on one workload at once, with a progress bar and Ctrl-C. */
#pragma once

#include "simulator/simulation.h"

typedef struct {
    const Workload *workload;
    Config *first;            /* already read, since the workload takes its defaults from it */
    const char *const *paths; /* of every configuration, NULL-terminated; NULL if `first` is from no file */
    /* In place of those, it runs `first` in each mode of switch-modes.h. */
    bool compares_modes;
    bool with_daemons; /* the model of HTCondor's */
    Engine engine;
    bool prints_starts; /* of the first, as tsv */
} ParallelRuns;

/* Of Outcome, in order. After Ctrl-C they all end at one time. */
GPtrArray *parallel_runs_perform(const ParallelRuns *runs, GError **error);
