/* Files as the source of a snapshot. */
#pragma once

#include "tools/source/snapshot.h"

/* Each is a NULL-terminated list of paths, or NULL. */
typedef struct {
    char **slots, **jobs, **accounts;
} SnapshotFiles;

/* Appends to the snapshot's arrays, with defaults from its config. A file that is named for several parts is
 * read once, and ads of types that it is not named for are passed over. */
bool snapshot_load_files(Snapshot *snapshot, SnapshotParts parts, const SnapshotFiles *files, GError **error);
