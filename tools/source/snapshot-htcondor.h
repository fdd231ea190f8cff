/* A running HTCondor pool as the source of a snapshot. It is only read. */
#pragma once

#include "tools/source/snapshot-live.h"

/* As snapshot_load_live(). `hosts` lists collectors as COLLECTOR_HOST does. The security settings come from
 * this machine's HTCondor configuration, if it has one. `negotiator` names the one whose knobs and accounts
 * are read, and may be NULL. */
bool snapshot_load_htcondor(Snapshot *snapshot, SnapshotParts parts, const char *hosts,
                            const char *negotiator, const LiveFilter *filter, GError **error);
