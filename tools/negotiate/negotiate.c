/* haggle negotiate: what the next cycle does. It changes nothing. */
#include "negotiator/hopeless.h"
#include "tools/command.h"
#include "tools/negotiate/negotiation.h"
#include "tools/negotiate/print.h"
#include "tools/output/output.h"
#include "tools/snapshot.h"

typedef enum {
    FORMAT_TABLE,
    FORMAT_TSV,
    FORMAT_JSON,
} Format;

static const char *const formats[] = {"table", "tsv", "json", NULL};
static const char *const engines[] = {[ENGINE_INDEXED] = "indexed", [ENGINE_REFERENCE] = "reference", NULL};
static void (*const printers[])(const CycleResult *) = {result_print_table, result_print_tsv,
                                                        result_print_json};

static const SnapshotParts parts = SNAPSHOT_SLOTS | SNAPSHOT_JOBS | SNAPSHOT_ACCOUNTS | SNAPSHOT_CONFIG;

typedef struct {
    int format, engine;
    gboolean whole_slots, stats;
} Options;

static bool parse_options(Options *options, int argc, char **argv, GError **error)
{
    g_autofree char *format = NULL;
    g_autofree char *engine = NULL;
    gboolean json = FALSE;
    const GOptionEntry entries[] = {
        {"format", 0, 0, G_OPTION_ARG_STRING, &format, "Print a table (the default), tsv or json", "FORMAT"},
        {"json", 0, 0, G_OPTION_ARG_NONE, &json, "The same as --format json", NULL},
        {"engine", 0, 0, G_OPTION_ARG_STRING, &engine,
         "Match with the indexed engine (the default) or the reference scan", "ENGINE"},
        {"whole-slots", 0, 0, G_OPTION_ARG_NONE, &options->whole_slots,
         "Match a partitionable slot once, unless it has a consumption policy", NULL},
        {"stats", 0, 0, G_OPTION_ARG_NONE, &options->stats,
         "End standard error with counts and times, as JSON", NULL},
        G_OPTION_ENTRY_NULL,
    };
    const GOptionEntry *const tables[] = {snapshot_options(parts), entries, NULL};
    if (!command_parse(&command_negotiate, tables, &argc, &argv, error))
        return false;
    options->format =
        json && format == NULL ? FORMAT_JSON : command_choice("--format", format, formats, error);
    if (options->format < 0)
        return false;
    options->engine = command_choice("--engine", engine, engines, error);
    return options->engine >= 0;
}

static void print_stats(const Snapshot *snapshot, const Negotiation *negotiation, double cycle_seconds)
{
    output_flush();
    output_note("{\"slots\": %u, \"jobs\": %u, \"shapes\": %u, \"submitters\": %u, \"matches\": %u, "
                "\"load_seconds\": %.6f, \"cycle_seconds\": %.6f}",
                snapshot->slots->len, snapshot->jobs->len, pool_shapes(negotiation->pool)->len,
                negotiation->result->submitter_count, negotiation->result->match_count,
                snapshot->load_seconds, cycle_seconds);
}

static bool run(int argc, char **argv, GError **error)
{
    Options options = {0};
    if (!parse_options(&options, argc, argv, error))
        return false;
    /* These two last until the process ends: freeing a large pool takes longer than its cycle. */
    static Snapshot *volatile snapshot;
    static Negotiation *volatile negotiation;
    snapshot = snapshot_load(parts, error);
    if (snapshot == NULL)
        return false;

    int64_t start = g_get_monotonic_time();
    negotiation = negotiation_new(snapshot->config, snapshot->accounts, error);
    if (negotiation == NULL)
        return false;
    negotiation->policy->match.engine = options.engine;
    negotiation->policy->match.whole_slots = options.whole_slots;
    const CycleOptions cycle = {.explain = options.format == FORMAT_TSV ? EXPLAIN_NOTHING : EXPLAIN_FULLY};
    negotiation_run(negotiation, snapshot->slots, snapshot->jobs, snapshot->now, &cycle);
    double cycle_seconds = (double)(g_get_monotonic_time() - start) / G_USEC_PER_SEC;

    result_mark_hopeless(negotiation->result, negotiation->pool, negotiation->policy);
    printers[options.format](negotiation->result);
    if (options.stats)
        print_stats(snapshot, negotiation, cycle_seconds);
    return true;
}

const Command command_negotiate = {
    .name = "negotiate",
    .arguments = "[OPTION...]",
    .summary = "Show what the next negotiation cycle does",
    .example =
        "haggle negotiate --slots slots.ads --jobs jobs.ads --userprio userprio.ads --config condor_config",
    .run = run,
};
