/* The live pool as the source of a snapshot. */
#pragma once

#include "collector/rpc/protocol.h"
#include "tools/source/snapshot.h"

/* What a command will look at, so that the server need send no more. It applies to slots and jobs, and the
 * command still filters for itself. */
struct LiveFilter {
    const char *constraint; /* in the bracketed syntax; or NULL */
    /* Attribute names, NULL-terminated; NULL for all. Those that they refer to come too. */
    const char *const *projection;
    unsigned timeout; /* for live_query(): the seconds of silence after which it fails, or 0 for no limit */
    /* These two are for an HTCondor pool alone. Unless the first is 0, the jobs are those submitted since
     * that date, with those that have left the queue. */
    int64_t jobs_since;
    bool wants_daemon_knobs; /* those of simulator/daemon-knobs.h */
};

/* A new ad_array_new() with the whole answer. `now` gets the server's time. It, `home` and `filter` may be
 * NULL. */
GPtrArray *live_query(const char *home, Haggle__Query__Source source, const LiveFilter *filter, int64_t *now,
                      GError **error);

/* Appends the parts to the snapshot's arrays (rules' notes go with the accounts), reads the server's
 * configuration into its config, and sets `now` to the server's time. `home` and `filter` may be NULL. */
bool snapshot_load_live(Snapshot *snapshot, SnapshotParts parts, const char *home, const LiveFilter *filter,
                        GError **error);
