#include "htcondor/cedar/query.h"

#include <string.h>

#define MAX_ANSWER_BYTES ((size_t)1 << (sizeof(size_t) >= 8 ? 35 : 31))

enum {
    /* An answer that keeps coming may take this many timeouts in all. */
    TIMEOUTS_PER_ANSWER = 20,
    MAX_KNOBS = 100000,
};

static const char *target_type(CedarCommand command)
{
    switch (command) {
    case CEDAR_QUERY_SLOTS:
    case CEDAR_QUERY_PRIVATE_SLOTS:
        return "Machine";
    case CEDAR_QUERY_SCHEDDS:
        return "Scheduler";
    case CEDAR_QUERY_SUBMITTERS:
        return "Submitter";
    case CEDAR_QUERY_COLLECTORS:
        return "Collector";
    case CEDAR_QUERY_NEGOTIATORS:
        return "Negotiator";
    case CEDAR_QUERY_ACCOUNTS:
        return "Accounting";
    default:
        return "Job";
    }
}

static void put_query(CedarStream *stream, const AdQuery *query)
{
    AdBuilder *ad = ad_builder_new(NULL);
    ad_builder_set_string(ad, NAME("MyType"), "Query");
    ad_builder_set_string(ad, NAME("TargetType"), target_type(query->command));
    ad_builder_set(ad, NAME("Requirements"), value_boolean(true));
    if (query->constraint != NULL)
        ad_builder_take(ad, NAME("Requirements"), expr_ref(query->constraint));
    if (query->projection != NULL)
        ad_builder_take(ad, NAME("Projection"), expr_ref(query->projection));
    if (query->limit > 0)
        ad_builder_set(ad,
                       query->command == CEDAR_QUERY_HISTORY ? NAME("NumJobMatches") : NAME("LimitResults"),
                       value_integer(query->limit));
    if (query->manner & AD_WITH_SECRETS)
        ad_builder_set(ad, NAME("SendPrivateAttributes"), value_boolean(true));
    if (query->command == CEDAR_QUERY_JOBS)
        ad_builder_set(ad, NAME("SendServerTime"), value_boolean(false));
    if (query->command == CEDAR_QUERY_HISTORY)
        ad_builder_set(ad, NAME("StreamResults"), value_boolean(true));
    if (query->with_demand)
        ad_builder_set(ad, NAME("SendScarcityDemand"), value_boolean(true));
    if (query->until != NULL)
        ad_builder_take(ad, NAME("Since"), expr_ref(query->until));
    cedar_put_last_ad(stream, ad);
}

/* A schedd sends a message for each job, and last a summary whose Owner is 0. A history begins with
 * an ad whose Owner is 1. */
static void get_jobs(CedarStream *stream, AdCache *cache, GPtrArray *ads)
{
    for (;;) {
        g_autoptr(ConstAd) ad = cedar_get_ad(stream, cache, AD_PUBLIC);
        if (!cedar_get_end(stream))
            return;
        if (literal_number_or(ad, NAME("Owner"), 1) == 0) {
            if (literal_number_or(ad, NAME("ErrorCode"), 0) != 0)
                cedar_fail(stream, CEDAR_ERROR_INVALID, "%.200s", literal_text(ad, NAME("ErrorString")));
            return;
        }
        if (literal_integer(ad, NAME("Owner")) != 1)
            g_ptr_array_add(ads, (gpointer)g_steal_pointer(&ad));
    }
}

typedef struct {
    const Security *security;
    const AdQuery *query;
    double timeout; /* once the command has started */
    GPtrArray *ads;
} AdQuestion;

static bool ask_for_ads(const Callee *daemon, void *data, GError **error)
{
    const AdQuestion *question = data;
    const AdQuery *query = question->query;
    GPtrArray *ads = question->ads;
    g_autoptr(CedarStream) stream = cedar_call(question->security, daemon, query->command, error);
    if (stream == NULL)
        return false;
    cedar_set_timeouts(stream, question->timeout, TIMEOUTS_PER_ANSWER * question->timeout);
    cedar_set_allowance(stream, MAX_ANSWER_BYTES);
    put_query(stream, query);
    g_autoptr(AdCache) cache = ad_cache_new(SYNTAX_OLD);
    guint before = ads->len;
    if (query->command == CEDAR_QUERY_JOBS || query->command == CEDAR_QUERY_HISTORY)
        get_jobs(stream, cache, ads);
    else
        while (cedar_get_integer(stream) != 0)
            g_ptr_array_add(ads, (gpointer)cedar_get_ad(stream, cache, query->manner));
    if (cedar_check(stream, error))
        return true;
    g_ptr_array_set_size(ads, (gint)before);
    return false;
}

bool cedar_query(const Security *security, const Callee *daemon, const AdQuery *query, GPtrArray *ads,
                 GError **error)
{
    return ask_for_ads(daemon, &(AdQuestion){security, query, daemon->timeout, ads}, error);
}

bool cedar_query_pool(const Security *security, GStrv collectors, double timeout, const AdQuery *query,
                      GPtrArray *ads, GError **error)
{
    return cedar_ask_collectors(collectors, timeout, ask_for_ads,
                                &(AdQuestion){security, query, timeout, ads}, error);
}

/* The strings of the answer, of which the first is the value if the question is a knob's name. */
static GStrv ask_config(const Security *security, const Callee *daemon, const char *question, GError **error)
{
    g_autoptr(CedarStream) stream = cedar_call(security, daemon, CEDAR_CONFIG_VALUE, error);
    if (stream == NULL)
        return NULL;
    cedar_set_allowance(stream, CEDAR_MAX_STRING);
    cedar_put_string(stream, question);
    cedar_put_end(stream);
    g_autoptr(GStrvBuilder) answer = g_strv_builder_new();
    for (int i = 0; i < MAX_KNOBS && cedar_has_more(stream); i++)
        g_strv_builder_add(answer, cedar_get_string(stream, NULL));
    return cedar_check(stream, error) ? g_strv_builder_end(answer) : NULL;
}

char *cedar_query_knob(const Security *security, const Callee *daemon, const char *name, GError **error)
{
    g_auto(GStrv) answer = ask_config(security, daemon, name, error);
    if (answer == NULL)
        return NULL;
    return g_strdup(g_strv_length(answer) >= 3 ? answer[0] : "");
}

static bool is_knob_name(const char *text)
{
    return g_regex_match_simple("^[A-Za-z0-9_.]+\\z", text, G_REGEX_RAW, 0);
}

bool cedar_query_config(const Security *security, const Callee *daemon, const char *pattern, Config *config,
                        GError **error)
{
    g_autofree char *question = g_strconcat("?names:", pattern, NULL);
    g_auto(GStrv) names = ask_config(security, daemon, question, error);
    g_autoptr(GRegex) regex = g_regex_new(pattern, G_REGEX_CASELESS | G_REGEX_RAW, 0, NULL);
    for (char **listed = names; names != NULL && *listed != NULL; listed++) {
        g_autoptr(GMatchInfo) match = NULL;
        if (!is_knob_name(*listed) || !g_regex_match(regex, *listed, 0, &match))
            continue;
        g_autofree char *name = g_match_info_fetch(match, 1);
        g_auto(GStrv) answer = ask_config(security, daemon, name, error);
        if (answer == NULL)
            return false;
        /* The third string is where the value comes from. Haggle has the defaults already. */
        if (g_strv_length(answer) < 3 || g_str_equal(answer[2], "<Default>"))
            continue;
        /* The value is expanded, so nothing in it may act as a statement or a macro here. */
        g_autoptr(GString) line = g_string_new(g_strdelimit(answer[0], "\r\n", ' '));
        g_string_replace(line, "$", "$(DOLLAR)", 0);
        g_string_prepend(g_string_prepend(line, " = "), name);
        if (!config_read_text(config, "the pool's configuration", line->str, error))
            return false;
    }
    return names != NULL;
}
