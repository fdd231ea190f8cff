/* haggle negotiate: what the next cycle does. It changes nothing. */
#include "negotiator/driver/schedule.h"
#include "negotiator/explain/no-offer.h"
#include "tools/command/command.h"
#include "tools/negotiate/print.h"
#include "tools/output/output.h"
#include "tools/source/negotiation.h"
#include "tools/source/snapshot.h"

typedef enum {
    FORMAT_TABLE,
    FORMAT_TSV,
    FORMAT_JSON,
} ResultFormat;

static const char *const formats[] = {"table", "tsv", "json", NULL};
static void (*const comparers[])(const CycleResult *, const CycleResult *, const char *) = {
    results_compare_table, results_compare_tsv, results_compare_json};

typedef struct {
    int format, engine;
    gboolean stats;
    char *against;
} NegotiateOptions;

static bool parse_options(NegotiateOptions *options, int argc, char **argv, GError **error)
{
    g_autofree char *format = NULL;
    g_autofree char *engine = NULL;
    gboolean json = FALSE;
    const GOptionEntry entries[] = {
        {"format", 0, 0, G_OPTION_ARG_STRING, &format, "Print a table (the default), tsv or json", "FORMAT"},
        {"json", 0, 0, G_OPTION_ARG_NONE, &json, "The same as --format json", NULL},
        {"engine", 0, 0, G_OPTION_ARG_STRING, &engine,
         "Match with the indexed engine (the default) or the reference scan", "ENGINE"},
        {"against", 0, 0, G_OPTION_ARG_FILENAME, &options->against,
         "Show who gains and who loses under this other configuration", "FILE"},
        {"stats", 0, 0, G_OPTION_ARG_NONE, &options->stats,
         "End standard error with counts and times, as JSON", NULL},
        G_OPTION_ENTRY_NULL,
    };
    const GOptionEntry *const tables[] = {snapshot_options(EVERY_PART), entries, slot_mode_options, NULL};
    if (!command_parse(&command_negotiate, tables, &argc, &argv, error))
        return false;
    options->format =
        json && format == NULL ? FORMAT_JSON : command_choice("--format", format, formats, error);
    if (options->format < 0)
        return false;
    options->engine = command_choice("--engine", engine, engine_names, error);
    return options->engine >= 0;
}

static void print_stats(const Snapshot *snapshot, const Negotiation *negotiation, double cycle_seconds)
{
    output_flush();
    output_note("{\"slots\": %u, \"jobs\": %u, \"shapes\": %u, \"submitters\": %u, \"matches\": %u, "
                "\"load_seconds\": %.6f, \"cycle_seconds\": %.6f}",
                snapshot->slots->len, snapshot->jobs->len, pool_autoclusters(negotiation->pool)->len,
                negotiation->result->submitter_count, negotiation->result->match_count,
                snapshot->load_seconds, cycle_seconds);
}

static Negotiation *negotiate(const Snapshot *snapshot, const Config *config, const NegotiateOptions *options,
                              GError **error)
{
    Negotiation *negotiation = negotiation_of_snapshot(snapshot, config, error);
    if (negotiation == NULL)
        return NULL;
    negotiation->policy->match.engine = options->engine;
    bool shows_reasons = options->format != FORMAT_TSV && options->against == NULL;
    const CycleOptions cycle = {.explain = shows_reasons ? EXPLAIN_FULLY : EXPLAIN_NOTHING};
    negotiation_run(negotiation, snapshot->slots, snapshot->jobs, snapshot->now, &cycle);
    return negotiation;
}

static bool compare(const Snapshot *snapshot, const CycleResult *result, const NegotiateOptions *options,
                    GError **error)
{
    g_autoptr(Config) config = snapshot_read_config(options->against, error);
    if (config == NULL || (snapshot_is_live() && !schedule_set_running_defaults(config, error)))
        return false;
    g_autoptr(Negotiation) other = negotiate(snapshot, config, options, error);
    if (other != NULL)
        comparers[options->format](result, other->result, options->against);
    return other != NULL;
}

static void print_result(const Negotiation *negotiation, ResultFormat format)
{
    if (format != FORMAT_JSON) {
        (format == FORMAT_TSV ? result_print_tsv : result_print_table)(negotiation->result);
        return;
    }
    g_autoptr(Json) json = json_new_object();
    pool_model_print_json(negotiation->model, json);
    result_print_json(negotiation->result, json);
}

static bool run(int argc, char **argv, GError **error)
{
    static NegotiateOptions options;
    if (!parse_options(&options, argc, argv, error))
        return false;
    /* These two last until the process ends: freeing a large pool takes longer than its cycle. */
    static Snapshot *volatile snapshot;
    static Negotiation *volatile negotiation;
    snapshot = snapshot_load(EVERY_PART | SNAPSHOT_DAEMONS, error);
    if (snapshot == NULL)
        return false;

    int64_t start = g_get_monotonic_time();
    negotiation = negotiate(snapshot, snapshot->config, &options, error);
    if (negotiation == NULL)
        return false;
    double cycle_seconds = (double)(g_get_monotonic_time() - start) / G_USEC_PER_SEC;

    if (options.against == NULL) {
        result_explain_no_offer(negotiation->result, negotiation->pool, negotiation->policy);
        print_result(negotiation, options.format);
    } else if (!compare(snapshot, negotiation->result, &options, error)) {
        return false;
    }
    if (options.format == FORMAT_TABLE)
        pool_model_print(negotiation->model);
    else if (options.format == FORMAT_TSV || options.against != NULL)
        pool_model_note(negotiation->model);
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
