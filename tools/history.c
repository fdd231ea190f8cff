#include "classad/formats/reader.h"
#include "tools/command/command.h"
#include "tools/command/connect.h"
#include "tools/listing/ad-output.h"
#include "tools/listing/cells.h"
#include "tools/listing/fields.h"
#include "tools/source/ad-file.h"
#include "tools/source/job-selection.h"
#include "tools/source/operands.h"

static gboolean forwards, backwards;
static char *path, *since;
static gint64 completed_since;

static const GOptionEntry options[] = {
    {"file", 0, 0, G_OPTION_ARG_FILENAME, &path, "Read a history file in place of the live pool", "FILE"},
    {"completedsince", 0, 0, G_OPTION_ARG_INT64, &completed_since, "Only jobs that completed after this time",
     "EPOCH"},
    {"since", 0, 0, G_OPTION_ARG_STRING, &since,
     "Only jobs that left after this one, or after the last for which this is true", "JOB|EXPR"},
    {"forwards", 0, 0, G_OPTION_ARG_NONE, &forwards, "The oldest first", NULL},
    {"backwards", 0, G_OPTION_FLAG_HIDDEN, G_OPTION_ARG_NONE, &backwards, NULL, NULL},
    G_OPTION_ENTRY_NULL,
};

static const char table_attributes[] = "ClusterId ProcId Owner QDate RemoteWallClockTime JobStatus "
                                       "CompletionDate JobDescription Cmd Args Arguments";

static void print_table(const GPtrArray *jobs, int64_t now)
{
    static const TableColumn columns[] = {{" ID", ALIGN_LEFT},        {"OWNER", ALIGN_LEFT},
                                          {"SUBMITTED", ALIGN_RIGHT}, {"RUN_TIME", ALIGN_RIGHT},
                                          {"ST", ALIGN_LEFT},         {"COMPLETED", ALIGN_RIGHT},
                                          {"CMD", ALIGN_LEFT}};
    g_autoptr(Table) table = table_new(columns, G_N_ELEMENTS(columns));
    g_autoptr(Evaluator) evaluator = evaluator_new(now);
    int width = job_id_width(evaluator, jobs);
    for (guint i = 0; i < jobs->len; i++) {
        const Ad *job = jobs->pdata[i];
        table_add_job_id(table, evaluator, job, width);
        table_add(table, ad_string(evaluator, job, NAME("Owner"), ""));
        table_add_date(table, ad_integer(evaluator, job, NAME("QDate"), 0));
        table_add_elapsed(table,
                          value_truncated(ad_number(evaluator, job, NAME("RemoteWallClockTime"), 0)).integer);
        table_add(table, job_status_letter(evaluator, job));
        table_add_date(table, ad_integer(evaluator, job, NAME("CompletionDate"), 0));
        table_add_job_command(table, evaluator, job);
        evaluator_reset(evaluator);
    }
    listing_print_table(table);
}

/* In the order in which the jobs left the queue, or its reverse if `latest_first`. */
static GPtrArray *fetch(const LiveFilter *filter, int64_t *now, bool *latest_first, GError **error)
{
    *latest_first = path == NULL;
    if (path != NULL) {
        g_autoptr(GPtrArray) jobs = ad_array_new();
        AdFile file = {.path = path, .wanted = AD_JOB, .jobs = JOBS_IN_HISTORY};
        return ad_file_read(&file, ads_collect, jobs, error) ? g_steal_pointer(&jobs) : NULL;
    }
    return live_query(live_home(), HAGGLE__QUERY__SOURCE__HISTORY, filter, now, error);
}

static void reverse(GPtrArray *jobs)
{
    for (guint i = 0; i < jobs->len / 2; i++) {
        void *last = jobs->pdata[jobs->len - 1 - i];
        jobs->pdata[jobs->len - 1 - i] = jobs->pdata[i];
        jobs->pdata[i] = last;
    }
}

/* Drops the latest job for which -since is true, and all before it. */
static void cut_at(GPtrArray *latest_first, const Expr *stop, int64_t now)
{
    g_autoptr(Evaluator) evaluator = evaluator_new(now);
    guint kept = 0;
    for (; kept < latest_first->len; kept++, evaluator_reset(evaluator))
        if (value_is_true(evaluate(evaluator, stop, &(Scope){.ad = latest_first->pdata[kept]}, NULL)))
            break;
    g_ptr_array_set_size(latest_first, (gint)kept);
}

static const Expr *read_since(GError **error)
{
    JobId id;
    return job_id_parse(since, &id) ? jobs_named(&since, 1, error)
                                    : option_expression("-since", since, error);
}

static bool run(int argc, char **argv, GError **error)
{
    const GOptionEntry *const tables[] = {options, ad_output_options, listing_options, live_options, NULL};
    if (!command_parse(&command_history, tables, &argc, &argv, error))
        return false;
    g_autoptr(AdOutput) output = ad_output_new(error);
    if (output == NULL)
        return false;
    if (argc > 1) {
        const Expr *named = jobs_named(argv + 1, argc - 1, error);
        if (named == NULL)
            return false;
        ad_output_require(output, named);
    }
    if (completed_since > 0) {
        g_autofree char *later = g_strdup_printf("CompletionDate > %" G_GINT64_FORMAT, completed_since);
        ad_output_require(output, expr_parse_trusted(later));
    }
    g_autoptr(ConstExpr) stop = since != NULL ? read_since(error) : NULL;
    if (since != NULL && stop == NULL)
        return false;
    bool prints_ads = ad_output_prints_ads(output), latest_first = true;
    int64_t now = g_get_real_time() / G_USEC_PER_SEC;
    /* The job to stop at need not be one of those to show. */
    const LiveFilter *filter =
        stop != NULL ? NULL : ad_output_filter(output, prints_ads ? "" : table_attributes);
    g_autoptr(GPtrArray) all = fetch(filter, &now, &latest_first, error);
    if (all == NULL)
        return false;
    if (!latest_first)
        reverse(all);
    if (stop != NULL)
        cut_at(all, stop, now);
    if (forwards)
        reverse(all);
    g_autoptr(GPtrArray) jobs = ad_output_select(output, all, now, NULL);
    if (prints_ads)
        ad_output_print(output, jobs, now);
    else
        print_table(jobs, now);
    return true;
}

const Command command_history = {
    .name = "history",
    .arguments = "[OPTION...] [JOB | CLUSTER | OWNER]...",
    .summary = "List the jobs that have left the queue, latest first",
    .example = "haggle history 12 -af ProcId ExitCode RemoteWallClockTime",
    .run = run,
};
