/* haggle simulate: a pool's work on a virtual clock, under one configuration or several. */
#include "tools/command/command.h"
#include "tools/command/config-options.h"
#include "tools/output/duration.h"
#include "tools/output/output.h"
#include "tools/simulate/parallel-runs.h"
#include "tools/simulate/report.h"
#include "tools/simulate/sheets.h"
#include "tools/source/ad-file.h"
#include "tools/source/negotiation.h"
#include "tools/source/snapshot-live.h"

#include <errno.h>
#include <unistd.h>

#define LAST_START 100000000000
#define USUAL_HISTORY "7d"
#define NOT_GIVEN (-1)

typedef enum {
    FORMAT_TABLE,
    FORMAT_JSON,
    FORMAT_TSV,
} OutcomeFormat;

static const char *const formats[] = {"table", "json", "tsv", NULL};

static struct {
    char **scenarios;
    char *duration, *format, *engine, *report, *plot, *history;
    gint64 seed;
    gboolean json, compare, htcondor;
} given = {.seed = 1, .htcondor = NOT_GIVEN};

static const GOptionEntry options[] = {
    {"scenario", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &given.scenarios, "Ads of machine types and job streams",
     "FILE"},
    {"duration", 0, 0, G_OPTION_ARG_STRING, &given.duration,
     "How long to simulate, such as 12h or 30d; by default until the work is done", "TIME"},
    {"htcondor", 0, 0, G_OPTION_ARG_NONE, &given.htcondor,
     "Model HTCondor's schedds, startds and timers; the default with --pool", NULL},
    {"no-htcondor", 0, G_OPTION_FLAG_REVERSE, G_OPTION_ARG_NONE, &given.htcondor,
     "Simulate Haggle's live pool, even with --pool", NULL},
    {"compare", 0, 0, G_OPTION_ARG_NONE, &given.compare,
     "In that model, compare HTCondor's negotiator with Haggle's drop-in and exact modes", NULL},
    {"history", 0, 0, G_OPTION_ARG_STRING, &given.history,
     "With --pool, replay the jobs submitted in this last stretch of time (" USUAL_HISTORY ")", "TIME"},
    {"seed", 0, 0, G_OPTION_ARG_INT64, &given.seed, "For a scenario's random numbers (1)", "NUMBER"},
    {"format", 0, 0, G_OPTION_ARG_STRING, &given.format,
     "Print a table (the default), json, or tsv with a line for each start", "FORMAT"},
    {"json", 0, 0, G_OPTION_ARG_NONE, &given.json, "The same as --format json", NULL},
    {"report", 0, 0, G_OPTION_ARG_FILENAME, &given.report, "Write a page of plots and tables", "FILE.html"},
    {"plot", 0, 0, G_OPTION_ARG_FILENAME, &given.plot, "Write the plot of cores in use", "FILE.svg"},
    {"engine", 0, 0, G_OPTION_ARG_STRING, &given.engine,
     "Match with the indexed engine (the default) or the reference scan", "ENGINE"},
    G_OPTION_ENTRY_NULL,
};

static bool read_span(WorkloadSources *sources, GError **error)
{
    if (sources->start != NULL && (*sources->start < 0 || *sources->start > LAST_START))
        return usage_error(error, "--now must be from 0 to %" G_GINT64_FORMAT, (gint64)LAST_START);
    if (given.duration == NULL)
        return true;
    return duration_parse(given.duration, &sources->duration, error) &&
           ((sources->duration > 0 && sources->duration <= MAX_SECONDS) ||
            usage_error(error, "--duration must be from 1s to 68y"));
}

/* So that a long run does not end in finding that its report cannot be written. */
static bool check_writable(const char *path, GError **error)
{
    g_autofree char *folder = path != NULL ? g_path_get_dirname(path) : NULL;
    if (path == NULL || (!g_file_test(path, G_FILE_TEST_IS_DIR) &&
                         (access(path, W_OK) == 0 || (errno == ENOENT && access(folder, W_OK | X_OK) == 0))))
        return true;
    int cause = g_file_test(path, G_FILE_TEST_IS_DIR) ? EISDIR : errno;
    g_set_error(error, G_FILE_ERROR, g_file_error_from_errno(cause), "%s: %s", path, g_strerror(cause));
    return false;
}

static bool choose_model(ParallelRuns *runs, GError **error)
{
    runs->compares_modes = given.compare;
    runs->with_daemons =
        given.htcondor == NOT_GIVEN ? given.compare || snapshot_is_htcondor() : given.htcondor;
    bool has_several = runs->paths != NULL && runs->paths[1] != NULL;
    if (given.compare && !runs->with_daemons)
        return usage_error(error, "--compare needs the model that --no-htcondor turns off");
    if (given.compare && has_several)
        return usage_error(error, "--compare takes one configuration, and adds Haggle's files to it");
    return !(runs->prints_starts && (has_several || given.compare)) ||
           usage_error(error, "--format tsv lists the starts of one configuration");
}

static bool read_history_span(LiveFilter *filter, bool has_work, GError **error)
{
    if (given.history != NULL && (has_work || !snapshot_is_htcondor()))
        return usage_error(error, "--history needs --pool, and neither --jobs nor --scenario");
    int64_t span = 0;
    if (!duration_parse(given.history ?: USUAL_HISTORY, &span, error))
        return false;
    /* Jobs from before the start would all arrive at once. */
    bool is_from_start = given.history == NULL && snapshot_now() != NULL;
    filter->jobs_since = MAX(1, is_from_start ? *snapshot_now() : g_get_real_time() / G_USEC_PER_SEC - span);
    return span > 0 || usage_error(error, "--history must be at least 1s");
}

/* Files of jobs are read as a stream, by the workload. */
static Snapshot *load_snapshot(GError **error)
{
    bool has_work = snapshot_job_paths() != NULL || given.scenarios != NULL;
    SnapshotParts parts = snapshot_given() & ~(has_work ? SNAPSHOT_JOBS : 0);
    if (!has_work && !(parts & SNAPSHOT_JOBS)) {
        usage_error(error, "there is no work: give --jobs FILE, such as the output of condor_history -long, "
                           "or --scenario FILE");
        return NULL;
    }
    /* A run without the model names those knobs. */
    LiveFilter filter = {.wants_daemon_knobs = true};
    if (!read_history_span(&filter, has_work, error))
        return NULL;
    /* A snapshot has the last of several configurations, which may be a pipe that can be read only once. And
     * with no option at all it has that of any pool that runs. */
    const char *const *paths = config_options_paths();
    bool brings_config = parts != 0 && (paths == NULL || paths[1] == NULL);
    g_autoptr(Snapshot) snapshot = snapshot_load_filtered(
        brings_config ? parts | SNAPSHOT_CONFIG : parts & ~SNAPSHOT_CONFIG, &filter, error);
    if (snapshot != NULL && !brings_config) {
        config_free(snapshot->config);
        snapshot->config = snapshot_read_config(paths != NULL ? paths[0] : NULL, error);
    }
    return snapshot != NULL && snapshot->config != NULL ? g_steal_pointer(&snapshot) : NULL;
}

static bool read_file(const char *path, bool is_scenario, AdChecker *checker, AdSink sink, void *data,
                      GError **error)
{
    AdFile file = {.path = path,
                   .wanted = is_scenario ? AD_SCENARIO : AD_JOB,
                   .stand_ins = is_scenario ? AD_SLOT | AD_JOB | AD_ACCOUNT : AD_SCENARIO,
                   .jobs = JOBS_IN_HISTORY,
                   .checker = checker};
    return ad_file_read(&file, sink, data, error);
}

static bool check_replayable(const Workload *workload, bool is_shown_later, GError **error)
{
    bool is_empty = workload->jobs->len == 0 && workload->streams->len == 0;
    bool any_skipped = false;
    for (int cause = 0; cause < SKIP_COUNT; cause++) {
        if (workload->skipped[cause].jobs == 0)
            continue;
        any_skipped |= cause != SKIP_TOO_LATE;
        g_autofree char *text = skipped_describe(workload, cause);
        if (is_empty || !is_shown_later)
            output_warning("%s", text);
    }
    if (is_empty && !any_skipped) {
        g_autofree char *paths = given.scenarios != NULL ? g_strjoinv(", ", given.scenarios) : NULL;
        output_warning("there are no jobs to run%s%s", paths != NULL ? " in " : "", paths ?: "");
    }
    if (is_empty && any_skipped)
        g_set_error(error, CLASSAD_ERROR, CLASSAD_ERROR_INVALID, "none of the jobs can be replayed");
    return !(is_empty && any_skipped);
}

/* In place, so that the path may be a link or a device. */
static bool write_file(const char *path, GString *taken, GError **error)
{
    g_autoptr(GString) text = taken;
    FILE *file = fopen(path, "we");
    bool written = file != NULL && fwrite(text->str, 1, text->len, file) == text->len;
    if (file != NULL && fclose(file) == 0 && written)
        return true;
    g_set_error(error, G_FILE_ERROR, g_file_error_from_errno(errno), "%s: %s", path, g_strerror(errno));
    return false;
}

static bool simulate(ParallelRuns *runs, WorkloadSources *sources, OutcomeFormat format, GError **error)
{
    g_autoptr(Snapshot) snapshot = load_snapshot(error);
    if (snapshot == NULL)
        return false;
    sources->slots = snapshot->slots;
    sources->queued = snapshot->jobs;
    sources->accounts = snapshot->accounts;
    sources->read = read_file;
    sources->checked = warn_of_wrong_types;
    g_autoptr(Workload) workload = workload_load(sources, snapshot->config, error);
    if (workload == NULL && (*error)->domain == G_OPTION_ERROR)
        (*error)->domain = USAGE_ERROR;
    if (workload == NULL || !check_replayable(workload, format == FORMAT_TABLE, error))
        return false;
    runs->workload = workload;
    runs->first = snapshot->config;
    g_autoptr(GPtrArray) outcomes = parallel_runs_perform(runs, error);
    if (outcomes == NULL)
        return false;
    if (format == FORMAT_TABLE)
        results_print_table(workload, outcomes);
    else if (format == FORMAT_JSON)
        results_print_json(workload, outcomes);
    return (given.report == NULL || write_file(given.report, report_page(workload, outcomes), error)) &&
           (given.plot == NULL || write_file(given.plot, report_plot(outcomes), error));
}

static bool run(int argc, char **argv, GError **error)
{
    const GOptionEntry *const tables[] = {snapshot_options(EVERY_PART), options, NULL};
    if (!command_parse(&command_simulate, tables, &argc, &argv, error))
        return false;
    int format = given.json && given.format == NULL
                     ? FORMAT_JSON
                     : command_choice("--format", given.format, formats, error);
    int engine = format >= 0 ? command_choice("--engine", given.engine, engine_names, error) : -1;
    if (engine < 0)
        return false;
    ParallelRuns runs = {
        .paths = config_options_paths(), .engine = engine, .prints_starts = format == FORMAT_TSV};
    WorkloadSources sources = {.jobs = snapshot_job_paths(),
                               .scenarios = (const char *const *)given.scenarios,
                               .start = snapshot_now(),
                               .seed = (uint64_t)given.seed};
    return choose_model(&runs, error) && read_span(&sources, error) && check_writable(given.report, error) &&
           check_writable(given.plot, error) && simulate(&runs, &sources, format, error);
}

const Command command_simulate = {
    .name = "simulate",
    .arguments = "[OPTION...]",
    .summary = "Replay a pool's work under one configuration, or compare several",
    .example = "haggle simulate --slots slots.ads --jobs history.ads --config now.config --config new.config "
               "--report out.html",
    .run = run,
};
