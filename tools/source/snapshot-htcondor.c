#include "tools/source/snapshot-htcondor.h"

#include "htcondor/cedar/query.h"
#include "simulator/daemon-knobs.h"
#include "tools/output/duration.h"
#include "tools/output/output.h"
#include "tools/source/htcondor-daemons.h"
#include "tools/source/negotiator-choice.h"
#include "tools/source/recent-jobs.h"
#include "tools/source/secrets.h"

#include <string.h>

enum {
    MAX_SCHEDDS_AT_ONCE = 32,
    /* HTCondor's negotiator answers nothing while its cycle runs, which may be for minutes. */
    NEGOTIATOR_TIMEOUT = 10,
    /* A firewall often stands before a startd. */
    DAEMON_KNOBS_TIMEOUT = 3,
};

typedef struct {
    Security *security;
    GStrv collectors;
    double timeout;
    AdQuery filter;     /* for slots and jobs; the command is unset */
    int64_t jobs_since; /* as in a LiveFilter */
} HTCondorSource;

static void source_clear(HTCondorSource *source)
{
    g_clear_pointer(&source->security, security_unref);
    g_strfreev(source->collectors);
    expr_unref(source->filter.constraint);
    expr_unref(source->filter.projection);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(HTCondorSource, source_clear)

static Config *load_local_config(GError **error)
{
    /* As for HTCondor's tools, TOOL.KNOB comes before KNOB. */
    ConfigSources sources = {
        .local_name = "TOOL", .run_commands = true, .in_htcondor_pool = true, .without_user_maps = true};
    g_autoptr(GError) failure = NULL;
    Config *config = config_load(&sources, &failure);
    sources.path = "ONLY_ENV";
    if (g_error_matches(failure, CONFIG_ERROR, CONFIG_ERROR_NOT_FOUND))
        return config_load(&sources, error);
    if (config == NULL)
        g_propagate_error(error, g_steal_pointer(&failure));
    return config;
}

static bool source_open(HTCondorSource *source, const char *hosts, const LiveFilter *filter, GError **error)
{
    g_autoptr(Config) config = load_local_config(error);
    if (config == NULL || !config_get_number(config, "QUERY_TIMEOUT", &source->timeout, error) ||
        (source->security = security_new(config, true, error)) == NULL ||
        (source->collectors = cedar_collectors(config, hosts, error)) == NULL)
        return false;
    if (filter != NULL && filter->constraint != NULL)
        source->filter.constraint =
            expr_parse(filter->constraint, strlen(filter->constraint), SYNTAX_NEW, NULL, NULL);
    if (filter != NULL && filter->projection != NULL) {
        g_autofree char *names = g_strjoinv(" ", (char **)filter->projection);
        source->filter.projection = expr_from_string(names);
    }
    return true;
}

static bool ask_collector(const HTCondorSource *source, AdQuery query, GPtrArray *ads, GError **error)
{
    return cedar_query_pool(source->security, source->collectors, source->timeout, &query, ads, error);
}

static bool locate(const HTCondorSource *source, CedarCommand kind, GPtrArray *daemons, GError **error)
{
    return ask_collector(source, (AdQuery){.command = kind}, daemons, error);
}

typedef struct {
    const Ad *schedd;
    GPtrArray *jobs;
    int64_t history_begins; /* as for recent_jobs_fetch() */
    GError *failure;
} ScheddJobs;

static void fetch_queue(gpointer task, gpointer data)
{
    ScheddJobs *queue = task;
    const HTCondorSource *source = data;
    AdQuery query = source->filter;
    query.command = CEDAR_QUERY_JOBS;
    Callee schedd = {.address = literal_text(queue->schedd, NAME("MyAddress")), .timeout = source->timeout};
    if (source->jobs_since != 0)
        recent_jobs_fetch(source->security, &schedd, source->jobs_since, queue->jobs, &queue->history_begins,
                          &queue->failure);
    else
        cedar_query(source->security, &schedd, &query, queue->jobs, &queue->failure);
}

static bool fetch_jobs(HTCondorSource *source, Snapshot *snapshot, SnapshotParts parts, GError **error)
{
    g_autoptr(GPtrArray) schedds = ad_array_new();
    if (!locate(source, CEDAR_QUERY_SCHEDDS, schedds, error))
        return false;
    cedar_sort_by_name(schedds);
    g_autofree ScheddJobs *queues = g_new(ScheddJobs, schedds->len);
    GThreadPool *threads = g_thread_pool_new(fetch_queue, source, MAX_SCHEDDS_AT_ONCE, false, NULL);
    for (guint i = 0; i < schedds->len; i++) {
        queues[i] = (ScheddJobs){.schedd = schedds->pdata[i], .jobs = ad_array_new()};
        g_thread_pool_push(threads, &queues[i], NULL);
    }
    g_thread_pool_free(threads, false, true);
    guint failures = 0;
    for (guint i = 0; i < schedds->len; i++) {
        g_autoptr(GError) failure = queues[i].failure;
        if (failure != NULL)
            output_warning("the jobs of the schedd %s are left out: %s",
                           literal_text(queues[i].schedd, NAME("Name")), failure->message);
        if (queues[i].history_begins > source->jobs_since)
            output_warning(
                "the history of the schedd %s reaches back only %s, so any earlier work is missing",
                literal_text(queues[i].schedd, NAME("Name")),
                duration_format(MAX(1, snapshot->now - queues[i].history_begins)).text);
        failures += failure != NULL;
        /* Here, because the daemons' record knows each job by its ad. */
        if (parts & SNAPSHOT_WITHOUT_SECRETS)
            jobs_drop_secrets(queues[i].jobs);
        if (failure == NULL && snapshot->daemons != NULL)
            htcondor_daemons_add_schedd(snapshot->daemons, queues[i].schedd, queues[i].jobs);
        g_ptr_array_extend_and_steal(snapshot->jobs, queues[i].jobs);
    }
    if (failures > 0 && failures == schedds->len)
        g_set_error(error, CEDAR_ERROR, CEDAR_ERROR_CLOSED, "no schedd gave its jobs");
    return failures == 0 || failures < schedds->len;
}

/* The knobs that Haggle knows. A negotiator is asked for each by its plain name, and applies its own
 * prefixes. */
static char *knob_pattern(bool for_negotiator)
{
    size_t count = 0;
    const Knob *knobs = knob_table(&count);
    GString *pattern = g_string_new(for_negotiator ? "^(?:\\w+[.])*?((?:" : "^((?:NEGOTIATOR[.])?(?:");
    for (const Knob *knob = knobs; knob < knobs + count; knob++) {
        g_string_append_len(pattern, knob->name, (gssize)knob_prefix_length(knob));
        g_string_append_printf(pattern, "%s%s|", knob_is_family(knob) ? ".+" : "", knob_suffix(knob));
    }
    return g_string_free(g_string_append(pattern, "UID_DOMAIN))$"), false);
}

static bool fetch_from_negotiator(const HTCondorSource *source, const Ad *located, Snapshot *snapshot,
                                  SnapshotParts parts, GError **error)
{
    g_autofree char *knobs = knob_pattern(true);
    Callee negotiator = {.address = literal_text(located, NAME("MyAddress")), .timeout = NEGOTIATOR_TIMEOUT};
    /* Only a command that foresees the next cycle needs the demand. */
    AdQuery accounts = {CEDAR_QUERY_ACCOUNTS, .with_demand = (parts & SNAPSHOT_DAEMONS) != 0};
    return (!(parts & SNAPSHOT_CONFIG) ||
            cedar_query_config(source->security, &negotiator, knobs, snapshot->config, error)) &&
           (!(parts & SNAPSHOT_ACCOUNTS) ||
            cedar_query(source->security, &negotiator, &accounts, snapshot->accounts, error));
}

typedef struct {
    const Security *security;
    const char *knobs;
    Config *config;
} KnobQuestion;

static bool ask_for_knobs(const Callee *collector, void *data, GError **error)
{
    const KnobQuestion *question = data;
    return cedar_query_config(question->security, collector, question->knobs, question->config, error);
}

/* The collector is the second best: it has only recent accounts, but it reads the same files as a rule. */
static bool fetch_from_collector(const HTCondorSource *source, const char *negotiator, Snapshot *snapshot,
                                 SnapshotParts parts, GError **error)
{
    g_autofree char *knobs = knob_pattern(false);
    g_autoptr(ConstExpr) its_own =
        negotiator != NULL
            ? expr_new_binary(OP_IS, expr_parse_trusted("NegotiatorName"), expr_from_string(negotiator))
            : NULL;
    KnobQuestion question = {source->security, knobs, snapshot->config};
    if ((parts & SNAPSHOT_CONFIG) &&
        !cedar_ask_collectors(source->collectors, source->timeout, ask_for_knobs, &question, error)) {
        g_prefix_error(error, "cannot read the pool's configuration (--config can stand in for it): ");
        return false;
    }
    return !(parts & SNAPSHOT_ACCOUNTS) ||
           ask_collector(source, (AdQuery){.command = CEDAR_QUERY_ACCOUNTS, .constraint = its_own},
                         snapshot->accounts, error);
}

/* A shared port takes the connection for a daemon that is gone, and then closes it. */
static bool means_no_daemon(const GError *failure)
{
    return g_error_matches(failure, G_IO_ERROR, G_IO_ERROR_CONNECTION_REFUSED) ||
           g_error_matches(failure, G_IO_ERROR, G_IO_ERROR_CONNECTION_CLOSED) ||
           g_error_matches(failure, CEDAR_ERROR, CEDAR_ERROR_CLOSED);
}

static bool fetch_policy(const HTCondorSource *source, const char *wanted, Snapshot *snapshot,
                         SnapshotParts parts, GError **error)
{
    g_autoptr(GPtrArray) negotiators = ad_array_new();
    const Ad *chosen = NULL;
    if (!locate(source, CEDAR_QUERY_NEGOTIATORS, negotiators, error) ||
        !negotiator_choose(negotiators, wanted, &chosen, error))
        return false;
    if (chosen != NULL && snapshot->daemons != NULL)
        snapshot->daemons->negotiator = ad_ref(chosen);
    g_autoptr(GError) failure = NULL;
    if (chosen != NULL && fetch_from_negotiator(source, chosen, snapshot, parts, &failure))
        return true;
    const char *one_of_several = negotiators->len > 1 ? literal_text(chosen, NAME("Name")) : NULL;
    if (failure != NULL && wanted != NULL && one_of_several != NULL && (parts & SNAPSHOT_CONFIG))
        return CEDAR_REFUSE(error, CLOSED,
                            "cannot read that negotiator's knobs (--config can stand in for them): %s",
                            failure->message);
    if (failure != NULL)
        output_warning("the collector stands in for the negotiator: %s", failure->message);
    if (snapshot->daemons != NULL)
        snapshot->daemons->negotiator_gone = means_no_daemon(failure);
    return fetch_from_collector(source, one_of_several, snapshot, parts, error);
}

/* The first by name, or NULL if there is none. Free with g_free(). */
static char *address_of_one(const HTCondorSource *source, CedarCommand kind)
{
    g_autoptr(GPtrArray) ads = ad_array_new();
    g_autoptr(ConstExpr) names = expr_from_string("Name MyAddress");
    ask_collector(source, (AdQuery){kind, .projection = names}, ads, NULL);
    cedar_sort_by_name(ads);
    return ads->len > 0 ? g_strdup(literal_text(ads->pdata[0], NAME("MyAddress"))) : NULL;
}

/* One daemon of each kind speaks for all. For one that does not answer, the central manager's files may. */
static void fetch_daemon_knobs(const HTCondorSource *source, Config *config)
{
    static const CedarCommand kinds[DAEMON_KIND_COUNT] = {[DAEMON_MANAGER] = CEDAR_QUERY_NEGOTIATORS,
                                                          [DAEMON_SCHEDD] = CEDAR_QUERY_SCHEDDS,
                                                          [DAEMON_STARTD] = CEDAR_QUERY_SLOTS};
    for (DaemonKind kind = 0; kind < DAEMON_KIND_COUNT; kind++) {
        g_autofree char *knobs = g_strdup_printf("^(?:\\w+[.])*?(%s)$", daemon_knobs_pattern(kind));
        g_autofree char *address = address_of_one(source, kinds[kind]);
        KnobQuestion question = {source->security, knobs, config};
        g_autoptr(GError) failure = NULL;
        if (address != NULL && ask_for_knobs(&(Callee){.address = address, .timeout = DAEMON_KNOBS_TIMEOUT},
                                             &question, &failure))
            continue;
        if (failure != NULL)
            output_warning("the collector's knobs stand in for a daemon's: %s", failure->message);
        cedar_ask_collectors(source->collectors, DAEMON_KNOBS_TIMEOUT, ask_for_knobs, &question, NULL);
    }
}

bool snapshot_load_htcondor(Snapshot *snapshot, SnapshotParts parts, const char *hosts,
                            const char *negotiator, const LiveFilter *filter, GError **error)
{
    g_auto(HTCondorSource) source = {0};
    if (!source_open(&source, hosts, filter, error))
        return false;
    source.jobs_since = filter != NULL ? filter->jobs_since : 0;
    AdQuery slots = source.filter;
    slots.command = CEDAR_QUERY_SLOTS;
    if (parts & SNAPSHOT_DAEMONS)
        snapshot->daemons = htcondor_daemons_new(source.security, source.collectors);
    if ((parts & (SNAPSHOT_CONFIG | SNAPSHOT_ACCOUNTS | SNAPSHOT_DAEMONS)) &&
        !fetch_policy(&source, negotiator, snapshot, parts, error))
        return false;
    if ((parts & SNAPSHOT_CONFIG) && filter != NULL && filter->wants_daemon_knobs)
        fetch_daemon_knobs(&source, snapshot->config);
    return (!(parts & SNAPSHOT_SLOTS) || ask_collector(&source, slots, snapshot->slots, error)) &&
           (!(parts & SNAPSHOT_JOBS) || fetch_jobs(&source, snapshot, parts, error)) &&
           (!(parts & SNAPSHOT_DAEMONS) || !(parts & SNAPSHOT_JOBS) ||
            locate(&source, CEDAR_QUERY_SUBMITTERS, snapshot->daemons->submitters, error));
}
