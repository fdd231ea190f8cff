/* The ads and configuration that a command works on: from files, a live pool or an HTCondor pool. */
#pragma once

#include "classad/ad.h"
#include "config/config.h"

typedef enum {
    SNAPSHOT_SLOTS = 1 << 0,
    SNAPSHOT_JOBS = 1 << 1,
    SNAPSHOT_ACCOUNTS = 1 << 2,
    SNAPSHOT_CONFIG = 1 << 3,
    /* No part: ads from files get no defaults, and those that repeat a name or an id stay. */
    SNAPSHOT_AS_WRITTEN = 1 << 4,
    /* No part: files of slots may hold ads of any MyType. */
    SNAPSHOT_ANY_TYPE = 1 << 5,
    /* No part: with --pool, `daemons` is filled in too. */
    SNAPSHOT_DAEMONS = 1 << 6,
    /* No part: the ads lose their environments and claim ids. */
    SNAPSHOT_WITHOUT_SECRETS = 1 << 7,
} SnapshotParts;

#define EVERY_PART (SNAPSHOT_SLOTS | SNAPSHOT_JOBS | SNAPSHOT_ACCOUNTS | SNAPSHOT_CONFIG)

typedef struct {
    GPtrArray *slots, *jobs, *accounts; /* of const Ad; slots and jobs are unique and have their defaults */
    Config *config;
    int64_t now;
    double load_seconds;
    SnapshotParts live;              /* those that came from a live Haggle pool */
    const char *home;                /* its folder, if one was named */
    struct HTCondorDaemons *daemons; /* or NULL */
} Snapshot;

/* --slots, --jobs, --userprio, --config, --set, --now, --home and --pool, listed if the parts need them.
 * The table is for command_parse(), and snapshot_load() acts on what it parsed. */
const GOptionEntry *snapshot_options(SnapshotParts parts);

/* The parts that the options name files for; all of them with --home or --pool. */
SnapshotParts snapshot_given(void);
/* The parts that the options name files for. */
SnapshotParts snapshot_in_files(void);
/* Whether all ads come from Haggle's own live pool, the one that client_connect(snapshot_home()) reaches. */
bool snapshot_is_live(void);
const char *snapshot_home(void);
/* Whether --pool names an HTCondor pool. */
bool snapshot_is_htcondor(void);
/* Whether --config, --set or --now puts a pool under other terms than its own. */
bool snapshot_is_amended(void);
/* Whether any part comes from a pool, of either kind. */
bool snapshot_asks_a_pool(void);
/* Of char *, borrowed: each file that the options name for those parts. The caller frees the array. */
GPtrArray *snapshot_paths(SnapshotParts parts);
/* False if any file is a pipe or standard input. */
bool snapshot_can_be_read_again(void);
/* The seconds between the readings of a command that follows the source: as given, or if that is NULL, the
 * usual. */
bool snapshot_parse_interval(const char *text, int64_t *seconds, GError **error);
/* The first file of --jobs, or NULL. */
const char *snapshot_jobs_path(void);
/* Each file of --jobs, NULL-terminated; and --now. Either is NULL if not given. */
const char *const *snapshot_job_paths(void);
const int64_t *snapshot_now(void);
/* That file, or none if NULL, under --set and the other options. Prints its warnings. */
Config *snapshot_read_config(const char *path, GError **error);

/* With no file of ads, the parts come from the live pool. Otherwise slots and jobs each need a file, unless
 * --home names a pool for the rest. There is always a config, if only the defaults. */
Snapshot *snapshot_load(SnapshotParts parts, GError **error);
/* The same for a command that only prints: a live pool need send no more than the filter, which may be NULL,
 * and the snapshot is never freed, as that would only cost time. Once in a process. */
typedef struct LiveFilter LiveFilter;
const Snapshot *snapshot_load_until_exit(SnapshotParts parts, const LiveFilter *filter, GError **error);
/* The same with a filter, to be freed. */
Snapshot *snapshot_load_filtered(SnapshotParts parts, const LiveFilter *filter, GError **error);
void snapshot_free(Snapshot *snapshot);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Snapshot, snapshot_free)
