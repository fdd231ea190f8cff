/* The snapshot options, and the choice of a source for each part. */
#include "tools/source/snapshot.h"

#include "tools/command/command.h"
#include "tools/command/config-options.h"
#include "tools/output/duration.h"
#include "tools/source/htcondor-daemons.h"
#include "tools/source/secrets.h"
#include "tools/source/snapshot-files.h"
#include "tools/source/snapshot-htcondor.h"
#include "tools/source/snapshot-live.h"

#include <sys/stat.h>

#define AD_PARTS (SNAPSHOT_SLOTS | SNAPSHOT_JOBS | SNAPSHOT_ACCOUNTS)
#define NO_TIME INT64_MIN
#define LONGEST_INTERVAL 86400

static struct {
    SnapshotFiles files;
    char *local_name, *home, *pool, *negotiator;
    gint64 now;
} given = {.now = NO_TIME};

static const struct {
    SnapshotParts parts; /* any of which needs it */
    GOptionEntry entry;
} options[] = {
    {SNAPSHOT_SLOTS,
     {"slots", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &given.files.slots, "Slot ads, as from condor_status -long",
      "FILE"}},
    {SNAPSHOT_JOBS,
     {"jobs", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &given.files.jobs, "Job ads, as from condor_q -long",
      "FILE"}},
    {SNAPSHOT_ACCOUNTS,
     {"userprio", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &given.files.accounts,
      "Accounts, from condor_userprio -long or Accountantnew.log", "FILE"}},
    {SNAPSHOT_ACCOUNTS,
     {"inputfile", 0, G_OPTION_FLAG_HIDDEN, G_OPTION_ARG_FILENAME_ARRAY, &given.files.accounts, NULL,
      "FILE"}},
    {SNAPSHOT_CONFIG,
     {"local-name", 0, 0, G_OPTION_ARG_FILENAME, &given.local_name, "Prefer knobs that start with NAME.",
      "NAME"}},
    {AD_PARTS, {"now", 0, 0, G_OPTION_ARG_INT64, &given.now, "The time, in seconds since 1970", "EPOCH"}},
    {EVERY_PART, {"home", 0, 0, G_OPTION_ARG_FILENAME, &given.home, "The live pool's state folder", "DIR"}},
    {EVERY_PART,
     {"pool", 0, 0, G_OPTION_ARG_FILENAME, &given.pool, "Read the HTCondor pool with this collector",
      "HOST[:PORT]"}},
    /* It would otherwise be taken for a start of -print-format too. */
    {SNAPSHOT_SLOTS | SNAPSHOT_JOBS,
     {"p", 0, G_OPTION_FLAG_HIDDEN, G_OPTION_ARG_FILENAME, &given.pool, NULL, "HOST"}},
    {SNAPSHOT_CONFIG | SNAPSHOT_ACCOUNTS,
     {"pool-negotiator", 0, 0, G_OPTION_ARG_FILENAME, &given.negotiator,
      "Take the knobs and accounts of this one of its negotiators", "NAME"}},
};

/* Options for parts that a command does not need are taken in silence, so that one list serves all. */
static GOptionEntry hidden_unless(bool is_needed, GOptionEntry entry)
{
    entry.flags |= is_needed ? 0 : G_OPTION_FLAG_HIDDEN;
    return entry;
}

const GOptionEntry *snapshot_options(SnapshotParts parts)
{
    static GOptionEntry entries[G_N_ELEMENTS(options) + CONFIG_OPTION_COUNT + 3];
    size_t count = 0;
    for (size_t i = 0; i < G_N_ELEMENTS(options); i++)
        entries[count++] = hidden_unless(options[i].parts & parts, options[i].entry);
    for (size_t i = 0; i < CONFIG_OPTION_COUNT; i++)
        entries[count++] = hidden_unless(parts & SNAPSHOT_CONFIG, config_options[i]);
    /* As condor_status and condor_q spell them. A format after a colon is not needed. */
    if (parts == SNAPSHOT_SLOTS || parts == SNAPSHOT_JOBS) {
        static char *format;
        bool slots = parts == SNAPSHOT_SLOTS;
        entries[count++] = (GOptionEntry){slots ? "ads" : "jobads",
                                          0,
                                          G_OPTION_FLAG_HIDDEN,
                                          G_OPTION_ARG_FILENAME_ARRAY,
                                          slots ? &given.files.slots : &given.files.jobs,
                                          NULL,
                                          "FILE"};
        entries[count++] = (GOptionEntry){
            slots ? "ads:" : "jobads:", 0, G_OPTION_FLAG_HIDDEN, G_OPTION_ARG_FILENAME, &format, NULL, NULL};
    }
    entries[count] = (GOptionEntry)G_OPTION_ENTRY_NULL;
    return entries;
}

static SnapshotParts parts_in_files(void)
{
    return (given.files.slots ? SNAPSHOT_SLOTS : 0) | (given.files.jobs ? SNAPSHOT_JOBS : 0) |
           (given.files.accounts ? SNAPSHOT_ACCOUNTS : 0) |
           (config_options_given().path ? SNAPSHOT_CONFIG : 0);
}

static bool names_a_pool(void)
{
    return given.home != NULL || given.pool != NULL;
}

SnapshotParts snapshot_given(void)
{
    return names_a_pool() ? EVERY_PART : parts_in_files();
}

SnapshotParts snapshot_in_files(void)
{
    return parts_in_files();
}

bool snapshot_is_live(void)
{
    return !(parts_in_files() & AD_PARTS) && (given.home != NULL || !names_a_pool());
}

const char *snapshot_home(void)
{
    return given.home;
}

bool snapshot_is_htcondor(void)
{
    return given.pool != NULL;
}

bool snapshot_is_amended(void)
{
    ConfigSources config = config_options_given();
    return config.path != NULL || config.settings != NULL || given.now != NO_TIME;
}

bool snapshot_asks_a_pool(void)
{
    return names_a_pool() || !(parts_in_files() & AD_PARTS);
}

GPtrArray *snapshot_paths(SnapshotParts parts)
{
    char *config[] = {(char *)config_options_given().path, NULL};
    const struct {
        SnapshotParts part;
        char **paths;
    } lists[] = {{SNAPSHOT_SLOTS, given.files.slots},
                 {SNAPSHOT_JOBS, given.files.jobs},
                 {SNAPSHOT_ACCOUNTS, given.files.accounts},
                 {SNAPSHOT_CONFIG, config}};
    GPtrArray *paths = g_ptr_array_new();
    for (size_t i = 0; i < G_N_ELEMENTS(lists); i++)
        for (char **path = lists[i].paths; (parts & lists[i].part) && path != NULL && *path != NULL; path++)
            g_ptr_array_add(paths, *path);
    return paths;
}

bool snapshot_can_be_read_again(void)
{
    g_autoptr(GPtrArray) paths = snapshot_paths(EVERY_PART);
    for (guint i = 0; i < paths->len; i++) {
        struct stat file;
        if (g_str_equal(paths->pdata[i], "-") ||
            (stat(paths->pdata[i], &file) == 0 && S_ISFIFO(file.st_mode)))
            return false;
    }
    return true;
}

bool snapshot_parse_interval(const char *text, int64_t *seconds, GError **error)
{
    /* Listing a whole queue is costly for a schedd. */
    if (!duration_parse(text ?: snapshot_is_htcondor() ? "1m" : "2s", seconds, error))
        return false;
    return (*seconds >= 1 && *seconds <= LONGEST_INTERVAL) ||
           usage_error(error, "the interval must be from 1s to 1d");
}

const char *snapshot_jobs_path(void)
{
    return given.files.jobs != NULL ? *given.files.jobs : NULL;
}

const char *const *snapshot_job_paths(void)
{
    return (const char *const *)given.files.jobs;
}

const int64_t *snapshot_now(void)
{
    return given.now != NO_TIME ? &given.now : NULL;
}

static bool load_from_pool(Snapshot *snapshot, SnapshotParts parts, const LiveFilter *filter, GError **error)
{
    if (given.pool != NULL && given.home != NULL)
        return usage_error(error, "give --pool or --home, not both");
    if (given.pool != NULL)
        return snapshot_load_htcondor(snapshot, parts, given.pool, given.negotiator, filter, error);
    return snapshot_load_live(snapshot, parts, given.home, filter, error);
}

static bool amend_config(Config *config, GError **error)
{
    return config_apply_settings(config, config_options_given().settings, error);
}

Config *snapshot_read_config(const char *path, GError **error)
{
    ConfigSources sources = config_options_given();
    sources.path = path;
    sources.local_name = given.local_name;
    return config_load_and_warn(&sources, error);
}

static Config *load_config(GError **error)
{
    return snapshot_read_config(config_options_given().path, error);
}

static bool check_files_suffice(SnapshotParts parts, GError **error)
{
    SnapshotParts missing = parts & ~parts_in_files();
    if (missing & (SNAPSHOT_SLOTS | SNAPSHOT_JOBS))
        return usage_error(error, "%s FILE is needed too", missing & SNAPSHOT_SLOTS ? "--slots" : "--jobs");
    return true;
}

/* A command that needs only knobs takes those of a pool that happens to run, and otherwise the defaults. */
static bool load_config_of_any_pool(Snapshot *snapshot, GError **error)
{
    g_autoptr(Config) defaults = g_steal_pointer(&snapshot->config);
    snapshot->config = config_new();
    if (load_from_pool(snapshot, SNAPSHOT_CONFIG, NULL, NULL))
        return amend_config(snapshot->config, error);
    config_free(snapshot->config);
    snapshot->config = g_steal_pointer(&defaults);
    return true;
}

static bool load(Snapshot *snapshot, SnapshotParts parts, const LiveFilter *filter, GError **error)
{
    SnapshotParts in_files = parts_in_files();
    if (given.negotiator != NULL && given.pool == NULL)
        return usage_error(error, "--pool-negotiator needs --pool");
    bool asks_pool = names_a_pool() || ((parts & AD_PARTS) && !(in_files & AD_PARTS));
    SnapshotParts live = asks_pool ? parts & EVERY_PART & ~in_files : 0;
    SnapshotParts extras = given.pool != NULL ? parts & (SNAPSHOT_DAEMONS | SNAPSHOT_WITHOUT_SECRETS) : 0;
    if (!asks_pool && !check_files_suffice(parts, error))
        return false;
    snapshot->config = (parts & ~live & SNAPSHOT_CONFIG) ? load_config(error) : config_new();
    if (snapshot->config == NULL || (live != 0 && !load_from_pool(snapshot, live | extras, filter, error)) ||
        ((live & SNAPSHOT_CONFIG) && !amend_config(snapshot->config, error)))
        return false;
    if (parts == SNAPSHOT_CONFIG && snapshot_given() == 0 && !load_config_of_any_pool(snapshot, error))
        return false;
    if (given.now != NO_TIME)
        snapshot->now = given.now;
    return !(parts & in_files & AD_PARTS) || snapshot_load_files(snapshot, parts, &given.files, error);
}

Snapshot *snapshot_load_filtered(SnapshotParts parts, const LiveFilter *filter, GError **error)
{
    int64_t start = g_get_monotonic_time();
    g_autoptr(Snapshot) snapshot = g_new(Snapshot, 1);
    *snapshot = (Snapshot){
        .slots = ad_array_new(),
        .jobs = ad_array_new(),
        .accounts = ad_array_new(),
        .now = g_get_real_time() / G_USEC_PER_SEC,
    };
    if (!load(snapshot, parts, filter, error))
        return NULL;
    if (parts & SNAPSHOT_WITHOUT_SECRETS) {
        slots_drop_secrets(snapshot->slots);
        jobs_drop_secrets(snapshot->jobs);
    }
    snapshot->load_seconds = (double)(g_get_monotonic_time() - start) / G_USEC_PER_SEC;
    return g_steal_pointer(&snapshot);
}

Snapshot *snapshot_load(SnapshotParts parts, GError **error)
{
    return snapshot_load_filtered(parts, NULL, error);
}

const Snapshot *snapshot_load_until_exit(SnapshotParts parts, const LiveFilter *filter, GError **error)
{
    /* Reachable, so that leak checkers pass over it. */
    static const Snapshot *volatile kept;
    return kept = snapshot_load_filtered(parts, filter, error);
}

void snapshot_free(Snapshot *snapshot)
{
    if (snapshot == NULL)
        return;
    g_ptr_array_unref(snapshot->slots);
    g_ptr_array_unref(snapshot->jobs);
    g_ptr_array_unref(snapshot->accounts);
    config_free(snapshot->config);
    htcondor_daemons_free(snapshot->daemons);
    g_free(snapshot);
}
