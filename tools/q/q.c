/* haggle q */
#include "collector/rpc/client.h"
#include "tools/command/command.h"
#include "tools/listing/ad-output.h"
#include "tools/listing/cells.h"
#include "tools/output/output.h"
#include "tools/q/live-jobs.h"
#include "tools/q/watch.h"
#include "tools/source/nearest-job.h"
#include "tools/source/operands.h"

#include <string.h>

static gboolean each_job, running, idle, held, totals_only, all_users, is_default;
static gboolean by_dag;
static char *submitter;

static const GOptionEntry options[] = {
    {"nobatch", 0, 0, G_OPTION_ARG_NONE, &each_job, "One line for each job", NULL},
    {"dag", 0, 0, G_OPTION_ARG_NONE, &by_dag, "One line for each job, with nodes under their DAG", NULL},
    {"run", 0, 0, G_OPTION_ARG_NONE, &running, "Only running jobs, with their slots", NULL},
    {"idle", 0, 0, G_OPTION_ARG_NONE, &idle, "Only idle jobs, with their requests", NULL},
    {"hold", 0, 0, G_OPTION_ARG_NONE, &held, "Only held jobs, with the reasons", NULL},
    {"totals", 0, 0, G_OPTION_ARG_NONE, &totals_only, "Only the totals", NULL},
    {"submitter", 0, 0, G_OPTION_ARG_STRING, &submitter, "Only the jobs of this user or account", "NAME"},
    {"better-analyze", 0, 0, G_OPTION_ARG_NONE, &is_default, "The same as haggle why", NULL},
    {"held", 0, G_OPTION_FLAG_HIDDEN, G_OPTION_ARG_NONE, &held, NULL, NULL},
    {"batch", 0, G_OPTION_FLAG_HIDDEN, G_OPTION_ARG_NONE, &is_default, NULL, NULL},
    {"compact", 0, G_OPTION_FLAG_HIDDEN, G_OPTION_ARG_NONE, &is_default, NULL, NULL},
    {"allusers", 0, G_OPTION_FLAG_HIDDEN, G_OPTION_ARG_NONE, &all_users, NULL, NULL},
    {"stream-results", 0, G_OPTION_FLAG_HIDDEN, G_OPTION_ARG_NONE, &is_default, NULL, NULL},
    {"global", 0, G_OPTION_FLAG_HIDDEN, G_OPTION_ARG_NONE, &is_default, NULL, NULL},
    G_OPTION_ENTRY_NULL,
};

static AdOrder job_order(Evaluator *evaluator, const Ad *job)
{
    return (AdOrder){.numbers = {ad_integer(evaluator, job, NAME("ClusterId"), 0),
                                 ad_integer(evaluator, job, NAME("ProcId"), 0)}};
}

static bool choose_view(AdOutput *output, JobView *view, GError **error)
{
    if (running + idle + held > 1)
        return usage_error(error, "choose one of -run, -idle and -hold");
    if (running || idle || held)
        ad_output_require(output,
                          expr_parse_trusted(running ? "JobStatus == 2 || JobStatus == 6 || JobStatus == 7"
                                             : idle  ? "JobStatus == 1"
                                                     : "JobStatus == 5"));
    *view = totals_only          ? JOB_VIEW_TOTALS
            : running            ? JOB_VIEW_RUNNING
            : idle               ? JOB_VIEW_IDLE
            : held               ? JOB_VIEW_HELD
            : each_job || by_dag ? JOB_VIEW_JOBS
                                 : JOB_VIEW_BATCHES;
    return true;
}

static bool require_operands(AdOutput *output, int argc, char **argv, JobListing *listing, GError **error)
{
    if (argc == 1)
        return true;
    const Expr *named = jobs_named(argv + 1, argc - 1, error);
    if (named == NULL)
        return false;
    ad_output_require(output, named);
    for (int i = 1; i < argc; i++)
        listing->partial |= g_ascii_isdigit(*argv[i]) && strchr(argv[i], '.') != NULL;
    return true;
}

/* condor_q shows others' jobs only on request, or to an administrator. */
static bool require_own_jobs(AdOutput *output, GError **error)
{
    Haggle__Ping request = HAGGLE__PING__INIT;
    g_autoptr(Client) client = client_connect(snapshot_home(), error);
    g_autoptr(Haggle__Reply) reply = client != NULL ? client_call(client, &request.base, error) : NULL;
    if (reply != NULL && reply->identity != NULL && !reply->identity->administrator)
        ad_output_require(output, jobs_of_owner(reply->identity->user));
    return reply != NULL;
}

/* As with condor_q, a job that is not there is no failure. `snapshot` is needed only for files. */
static void warn_of_no_job(const Snapshot *snapshot, const char *word)
{
    g_autoptr(Snapshot) whole = NULL;
    if (snapshot_jobs_path() == NULL && !snapshot_is_live())
        snapshot = whole =
            snapshot_load_filtered(SNAPSHOT_JOBS, &(LiveFilter){.projection = job_name_attributes}, NULL);
    g_autoptr(GPtrArray) jobs = snapshot_is_live() ? live_jobs_similar(word)
                                : snapshot != NULL ? g_ptr_array_ref(snapshot->jobs)
                                                   : NULL;
    g_autofree char *message = jobs != NULL ? no_such_job_message(jobs, word) : NULL;
    if (message != NULL)
        output_warning("%s", message);
}

static char *source_name(void)
{
    const char *path = snapshot_jobs_path();
    return g_strconcat(path != NULL ? "Jobads: " : "Schedd: ", path != NULL ? path : g_get_host_name(), NULL);
}

static void print_ads(const AdOutput *output, GPtrArray *jobs, int64_t now)
{
    if (ad_output_wants_title(output)) {
        g_autofree char *source = source_name();
        job_tables_print_banner(source, now);
    }
    ad_output_print(output, jobs, now);
    if (ad_output_wants_summary(output)) {
        g_autoptr(JobSummary) summary = job_summary_count(g_ptr_array_ref(jobs), now);
        output_text("\n");
        job_tables_print_totals(&summary->totals);
    }
}

/* `operand` is the only thing that selected the jobs, or NULL. */
static void print_table(const JobSummary *summary, JobListing listing, const Snapshot *snapshot,
                        const char *operand)
{
    g_autofree char *source = source_name();
    listing.source = source;
    job_tables_print(summary, &listing);
    if (operand != NULL && tally_jobs(&summary->totals) == 0)
        warn_of_no_job(snapshot, operand);
}

static bool print_live_summary(AdOutput *output, JobListing listing, const char *operand, GError **error)
{
    g_autoptr(JobSummary) summary = live_jobs_summary(ad_output_filter(output, batch_table_attributes),
                                                      listing.view, &listing.now, error);
    if (summary != NULL)
        print_table(summary, listing, NULL, operand);
    return summary != NULL;
}

/* `live_limit` is how many jobs to take from the live pool, or 0 for all that the source has. */
static bool print_jobs(AdOutput *output, JobListing listing, uint32_t live_limit, const char *operand,
                       GError **error)
{
    bool prints_ads = ad_output_prints_ads(output);
    const LiveFilter *filter = ad_output_filter(
        output, prints_ads && !ad_output_wants_summary(output) ? "ClusterId ProcId" : job_table_attributes);
    const Snapshot *snapshot = NULL;
    g_autoptr(GPtrArray) first = NULL;
    if (live_limit > 0)
        first = live_jobs_first(filter, live_limit, &listing.now, error);
    else
        snapshot =
            snapshot_load_until_exit(SNAPSHOT_JOBS | (prints_ads ? SNAPSHOT_AS_WRITTEN : 0), filter, error);
    if (first == NULL && snapshot == NULL)
        return false;
    listing.now = snapshot != NULL ? snapshot->now : listing.now;
    g_autoptr(GPtrArray) jobs =
        ad_output_select(output, snapshot != NULL ? snapshot->jobs : first, listing.now,
                         prints_ads && snapshot_jobs_path() != NULL ? NULL : job_order);
    if (prints_ads) {
        print_ads(output, jobs, listing.now);
        return true;
    }
    g_autoptr(JobSummary) summary = job_summary_count(g_steal_pointer(&jobs), listing.now);
    print_table(summary, listing, snapshot, operand);
    return true;
}

/* Whether the word is the option, or a start of it that has at least `shortest` letters. */
static bool spells(const char *word, const char *option, size_t shortest)
{
    const char *name = word + strspn(word, "-");
    size_t length = strcspn(name, ":");
    return name > word && length >= shortest && g_ascii_strncasecmp(name, option, length) == 0;
}

static bool asks_for_analysis(const char *word)
{
    return spells(word, "better-analyze", 2) || spells(word, "better-analyse", 2) ||
           spells(word, "analyze", 2) || spells(word, "analyse", 2);
}

/* Whether the arguments ask for -better-analyze. If so, they become those of haggle why. */
static bool why_takes_over(int *argc, char **argv)
{
    /* condor_q's options, and what they are here. */
    static const char *const others[][2] = {
        {"jobads", "--jobs"},  {"slotads", "--slots"}, {"userprios", "--userprio"},
        {"machine", "--slot"}, {"reverse", NULL},      {"allusers", NULL},
        {"global", NULL},      {"nobatch", NULL},      {"wide", NULL}};
    bool asked = false;
    for (int i = 1; i < *argc; i++)
        asked |= asks_for_analysis(argv[i]);
    if (!asked)
        return false;
    int kept = 1;
    for (int i = 1; i < *argc; i++) {
        const char *word = asks_for_analysis(argv[i]) ? NULL : argv[i];
        for (size_t j = 0; j < G_N_ELEMENTS(others); j++)
            if (spells(argv[i], others[j][0], strlen(others[j][0])))
                word = others[j][1];
        if (word != NULL)
            argv[kept++] = (char *)word;
    }
    argv[ *argc = kept] = NULL;
    return true;
}

/* Refuses an option that only a listing has, which haggle why would call unknown. */
static bool check_analysis_option(const char *word, GError **error)
{
    const GOptionEntry *const tables[] = {options, ad_output_options, watch_options};
    const char *start = word + strspn(word, "-");
    g_autofree char *name = g_ascii_strdown(start, (gssize)strcspn(start, ":="));
    if (start == word || g_str_equal(name, "constraint") || g_str_equal(name, "json"))
        return true;
    for (size_t i = 0; i < G_N_ELEMENTS(tables); i++)
        for (const GOptionEntry *entry = tables[i]; entry->long_name != NULL; entry++)
            if (g_str_equal(name, entry->long_name))
                return usage_error(error, "-%s does not go with -better-analyze", name);
    return true;
}

static bool analyze(int argc, char **argv, GError **error)
{
    for (int i = 1; i < argc; i++)
        if (!check_analysis_option(argv[i], error))
            return false;
    return command_why.run(argc, argv, error);
}

static bool run(int argc, char **argv, GError **error)
{
    if (why_takes_over(&argc, argv))
        return analyze(argc, argv, error);
    const GOptionEntry *const tables[] = {
        snapshot_options(SNAPSHOT_JOBS), options, ad_output_options, listing_options, watch_options, NULL};
    if (!command_parse(&command_q, tables, &argc, &argv, error) || !watch_if_asked(argv + 1, error))
        return false;
    g_autoptr(AdOutput) output = ad_output_new(error);
    if (output == NULL)
        return false;
    JobListing listing = {.partial = ad_output_may_omit(output), .by_dag = by_dag};
    bool names_one = argc == 2 && !listing.partial && !(running || idle || held);
    if (!choose_view(output, &listing.view, error) || !require_operands(output, argc, argv, &listing, error))
        return false;
    if (submitter != NULL)
        ad_output_require(output, jobs_of_submitter(submitter));
    else if (command_condor_name != NULL && argc == 1 && !all_users && snapshot_is_live() &&
             !snapshot_is_htcondor() && !require_own_jobs(output, error))
        return false;

    const char *operand = names_one ? argv[1] : NULL;
    /* A live pool lists jobs in this command's own order, so it can apply the limit, or count them. */
    bool pool_decides =
        snapshot_is_live() && !snapshot_is_htcondor() && !snapshot_is_amended() && !ad_output_sorts(output);
    int64_t limit = ad_output_limit(output);
    if (pool_decides && limit == INT64_MAX && !ad_output_prints_ads(output) &&
        (listing.view == JOB_VIEW_BATCHES || listing.view == JOB_VIEW_TOTALS))
        return print_live_summary(output, listing, operand, error);
    return print_jobs(output, listing, pool_decides && limit <= UINT32_MAX ? MAX(limit, 1) : 0, operand,
                      error);
}

const Command command_q = {
    .name = "q",
    .arguments = "[OPTION...] [OWNER | CLUSTER | CLUSTER.PROC]...",
    .summary = "List jobs, as condor_q does",
    .example = "haggle q --jobs jobs.ads -constraint 'RequestGPUs > 0' -af:j Owner RequestGPUs",
    .run = run,
};
