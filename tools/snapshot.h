/* The ads and configuration that a command works on: from files, a live pool or an HTCondor pool. */
#pragma once

#include "classad/ad.h"
#include "config/config.h"

typedef enum {
    SNAPSHOT_SLOTS = 1 << 0,
    SNAPSHOT_JOBS = 1 << 1,
    SNAPSHOT_ACCOUNTS = 1 << 2,
    SNAPSHOT_CONFIG = 1 << 3,
} SnapshotParts;

typedef struct {
    GPtrArray *slots, *jobs, *accounts; /* of const Ad; slots and jobs are unique and have their defaults */
    Config *config;
    int64_t now;
    double load_seconds;
} Snapshot;

/* --slots, --jobs, --userprio, --config, --set, --now, --home and --pool, as far as the parts need them.
 * The table is for command_parse(), and snapshot_load() acts on what it parsed. */
const GOptionEntry *snapshot_options(SnapshotParts parts);

Snapshot *snapshot_load(SnapshotParts parts, GError **error);
void snapshot_free(Snapshot *snapshot);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Snapshot, snapshot_free)
