/* haggle rank: the order in which a job would choose slots. */
#include "classad/formats/arguments.h"
#include "negotiator/ads/defaults.h"
#include "negotiator/explain/no-offer.h"
#include "negotiator/rules/scarcity.h"
#include "tools/command/command.h"
#include "tools/output/phrases.h"
#include "tools/ranking/dear-machines.h"
#include "tools/source/inquiry.h"

#include <unistd.h>

enum {
    ROWS_ON_A_TERMINAL = 20
};

static gboolean as_json, emptied;
static gint64 limit = INT64_MIN;

static const GOptionEntry options[] = {
    {"empty", 0, 0, G_OPTION_ARG_NONE, &emptied, "Rank the machines as they would be with no job on them",
     NULL},
    {"limit", 0, 0, G_OPTION_ARG_INT64, &limit, "At most this many slots (default: all, or 20 on a terminal)",
     "N"},
    {"json", 0, 0, G_OPTION_ARG_NONE, &as_json, "Print JSON", NULL},
    G_OPTION_ENTRY_NULL,
};

static const Ad *typed_job(const Inquiry *inquiry, const char *text, GError **error)
{
    g_autoptr(ConstAd) typed = ad_read_one("the job", text, error);
    g_autoptr(Defaults) defaults = typed != NULL ? defaults_new(inquiry->snapshot->config, error) : NULL;
    if (defaults == NULL)
        return NULL;
    AdBuilder *builder = ad_builder_new(NULL);
    if (ad_lookup(typed, NAME("User")) == NULL)
        ad_builder_set_string(builder, NAME("Owner"), g_get_user_name());
    ad_builder_set(builder, NAME("ClusterId"), value_integer(0));
    ad_builder_set(builder, NAME("ProcId"), value_integer(0));
    ad_builder_merge(builder, typed);
    g_autoptr(ConstAd) job = ad_builder_end(builder);
    return defaults_complete_job(defaults, &job, error) ? g_steal_pointer(&job) : NULL;
}

static const Ad *queued_job(Inquiry *inquiry, char *word, GError **error)
{
    g_autoptr(GPtrArray) jobs = inquiry_find_jobs(inquiry, &word, 1, error);
    return jobs != NULL ? ad_ref(jobs->pdata[0]) : NULL;
}

static GPtrArray *machines_of(const Inquiry *inquiry)
{
    const Snapshot *snapshot = inquiry->snapshot;
    g_autoptr(Pool) pool = pool_new(&inquiry->negotiation->policy->match);
    for (guint i = 0; i < snapshot->slots->len; i++)
        pool_add_slot(pool, snapshot->slots->pdata[i], NULL);
    pool_prepare(pool, snapshot->now);
    g_autoptr(EmptyMachines) machines =
        empty_machines_new(pool, &inquiry->negotiation->policy->match, snapshot->now);
    return g_ptr_array_ref(machines->ads);
}

/* By RankLevel; NULL for one that is not set. */
static GPtrArray *rank_sources(const MatchPolicy *policy, const Ad *job)
{
    const Expr *exprs[RANK_COUNT] = {[RANK_PRE_JOB] = policy->pre_job_rank,
                                     [RANK_JOB] = ad_lookup(job, NAME("Rank")),
                                     [RANK_POST_JOB] = policy->post_job_rank,
                                     [RANK_PREEMPTION] = policy->preemption_rank};
    GPtrArray *sources = g_ptr_array_new_with_free_func(g_free);
    for (RankLevel level = 0; level < RANK_COUNT; level++) {
        GString *text = g_string_new(NULL);
        if (exprs[level] != NULL)
            expr_print(text, exprs[level], SYNTAX_OLD);
        g_ptr_array_add(sources, g_string_free(text, exprs[level] == NULL));
    }
    return sources;
}

/* A cycle with one job in it knows little of the demand. So if it turns out to read prices, it is run again
 * with those that the whole queue gives, and this sets *dear. */
static GArray *rank_slots(const Inquiry *inquiry, const Ad *job, DearMachines **dear)
{
    const Snapshot *snapshot = inquiry->snapshot;
    Negotiation *negotiation = inquiry->negotiation;
    g_autoptr(GPtrArray) slots = emptied ? machines_of(inquiry) : g_ptr_array_ref(snapshot->slots);
    g_autoptr(GPtrArray) others = emptied ? ad_array_new() : g_ptr_array_ref(snapshot->jobs);
    g_autoptr(GArray) ranking = ranking_alone(negotiation, slots, others, job, snapshot->now);
    if (!scarcity_is_read(negotiation->pool))
        return g_steal_pointer(&ranking);
    negotiation_empty(negotiation);
    *dear = dear_machines_new(negotiation, snapshot->slots, snapshot->jobs, snapshot->now);
    g_autoptr(GPtrArray) labelled = dear_machines_label(*dear, slots);
    return ranking_alone(negotiation, labelled, others, job, snapshot->now);
}

static void print_json(const char *id, const GPtrArray *sources, const GArray *ranking, size_t shown,
                       DearMachines *dear)
{
    g_autoptr(Json) json = json_new_object();
    json_string(json, "job", id);
    json_begin_object(json, "expressions");
    for (RankLevel level = 0; level < RANK_COUNT; level++)
        if (level != RANK_KIND)
            json_string(json, rank_key(level), sources->pdata[level]);
    json_end_object(json);
    json_integer(json, "offers", ranking->len);
    json_begin_array(json, "slots");
    for (guint i = 0; i < MIN(ranking->len, shown); i++)
        ranked_offer_print_json(json, NULL, &g_array_index(ranking, RankedOffer, i));
    json_end_array(json);
    if (dear != NULL)
        dear_machines_print_json(dear, ranking, shown, json);
}

static void print_text(const char *id, const GPtrArray *sources, const GArray *ranking, size_t shown,
                       DearMachines *dear)
{
    g_autofree char *job = id != NULL ? g_strconcat("job ", id, NULL) : g_strdup("the job");
    if (ranking->len == 0) {
        print_prose(STYLE_BOLD, "No slot makes %s an offer%s.", job,
                    emptied ? ", even when empty" : " now; --empty ranks the machines as if they were empty");
        return;
    }
    print_prose(STYLE_BOLD, "Of %s that would take %s, it prefers %s.", counted(ranking->len, "slot").text,
                job, g_array_index(ranking, RankedOffer, 0).slot->name);
    print_heading("The ranks, in the order in which they count, higher first:");
    static const char *const labels[] = {"NEGOTIATOR_PRE_JOB_RANK", "The job's Rank",
                                         "NEGOTIATOR_POST_JOB_RANK", NULL, "PREEMPTION_RANK"};
    bool preempts = false;
    for (guint i = 0; i < MIN(ranking->len, shown); i++)
        preempts |= g_array_index(ranking, RankedOffer, i).kind != OFFER_FREE;
    g_autoptr(Table) table = table_new((const TableColumn[]){{NULL, ALIGN_RIGHT}, {NULL, ALIGN_PROSE}}, 2);
    for (RankLevel level = 0; level < (preempts ? RANK_COUNT : RANK_KIND); level++) {
        if (labels[level] == NULL)
            continue;
        table_add(table, labels[level]);
        table_add(table, sources->pdata[level] != NULL ? sources->pdata[level] : "(not set)");
    }
    table_print(table);
    print_prose(STYLE_PLAIN, "%s", "");
    ranking_print(ranking, shown, NULL);
    if (dear != NULL)
        dear_machines_print(dear, ranking);
}

static bool run(int argc, char **argv, GError **error)
{
    const GOptionEntry *const tables[] = {snapshot_options(EVERY_PART), options, slot_mode_options, NULL};
    if (!command_parse(&command_rank, tables, &argc, &argv, error))
        return false;
    if (argc > 2)
        return usage_error(error, "one job at a time, not also '%s'", argv[2]);
    if (limit < 0 && limit != INT64_MIN)
        return usage_error(error, "-limit cannot be negative");
    bool queued = argc == 2 && argv[1][0] != '[';
    bool slots_alone = !queued && !(snapshot_in_files() & SNAPSHOT_JOBS) && !snapshot_is_live();
    Inquiry *inquiry = inquiry_open(slots_alone ? EVERY_PART & ~SNAPSHOT_JOBS : EVERY_PART, error);
    if (inquiry == NULL)
        return false;
    const Snapshot *snapshot = inquiry->snapshot;
    bool only_job = argc == 1 && (snapshot_in_files() & SNAPSHOT_JOBS) && snapshot->jobs->len == 1;
    g_autoptr(ConstAd) job = queued     ? queued_job(inquiry, argv[1], error)
                             : only_job ? ad_ref(snapshot->jobs->pdata[0])
                                        : typed_job(inquiry, argc == 2 ? argv[1] : "[JobStatus = 1]", error);
    if (job == NULL)
        return false;

    g_autoptr(DearMachines) dear = NULL;
    g_autoptr(GArray) ranking = rank_slots(inquiry, job, &dear);
    g_autoptr(GPtrArray) sources = rank_sources(&inquiry->negotiation->policy->match, job);
    Phrase id = job_ad_name(inquiry->evaluator, job);
    bool brief = !as_json && terminal_columns(STDOUT_FILENO) > 0;
    size_t shown = limit >= 0 ? (size_t)limit : brief ? ROWS_ON_A_TERMINAL : SIZE_MAX;
    (as_json ? print_json : print_text)(queued || only_job ? id.text : NULL, sources, ranking, shown, dear);
    (as_json ? pool_model_note : pool_model_print)(inquiry->negotiation->model);
    return true;
}

const Command command_rank = {
    .name = "rank",
    .arguments = "[OPTION...] [CLUSTER.PROC | AD]",
    .summary = "Show the order in which a job would choose slots",
    .example = "haggle rank --slots slots.ads --set NEGOTIATOR_PRE_JOB_RANK=Mips '[RequestMemory = 4096]'",
    .run = run,
};
