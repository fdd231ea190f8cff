/* A starter, as its worker sees it. Making one costs far more than a short job, so it serves one claim after
 * another, all with the same claim file. */
#pragma once

#include "worker/claim-file.h"

typedef struct {
    int lease;          /* for lease_open() */
    char *scratch_base; /* where jobs get their scratch folders */
    char *cgroup_base;  /* and their cgroups, unless it is NULL */
    /* Called from the main loop when a starter ceases to be busy. */
    void (*on_end)(void *data);
    /* Likewise when starter_process_has_begun() becomes true. */
    void (*on_beginning)(void *data);
    void *data;
} StarterSetup;

typedef struct StarterProcess StarterProcess;

/* The setup and the file must outlast it. */
StarterProcess *starter_process_new(const StarterSetup *setup, const ClaimFile *file, GError **error);
/* It must not be busy. The process then exits by itself. */
void starter_process_free(StarterProcess *starter);

/* Alive, and waiting for a claim. */
bool starter_process_is_ready(const StarterProcess *starter);
/* From starter_process_run() until all of that job is gone, even if the starter dies first. */
bool starter_process_is_busy(const StarterProcess *starter);
/* Whether it has said that its job runs. It does so only for a claim with WantsStartReport. */
bool starter_process_has_begun(const StarterProcess *starter);

/* It must be ready, and its file must be this claim's. */
void starter_process_run(StarterProcess *starter, const Haggle__Claim *claim);
/* Passes on the claim's new state and signal. */
void starter_process_order(StarterProcess *starter, Haggle__Claim__State state, const char *signal);
