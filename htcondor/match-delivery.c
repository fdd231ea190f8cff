/* Matches are planned on lists that may be seconds old. So they are sent only against a list from the same
 * negotiation, and a claim id for which no job is left never leaves the process. */
#include "htcondor/negotiate-call-private.h"

#include "classad/job-status.h"

#include <string.h>

enum {
    /* A schedd compares each run of jobs with each autocluster that a constraint names. */
    MAX_NAMED_AUTOCLUSTERS = 64,
    SPARE_REQUESTS = 100,
};

char *rejection_text(const Ad *request, const char *reason)
{
    g_autofree char *plain = g_strdelimit(g_strdup(reason), "|\r\n", ' ');
    return g_strdup_printf("%s |%" G_GINT64_FORMAT "|%" G_GINT64_FORMAT ".%" G_GINT64_FORMAT "|", plain,
                           literal_integer_or(request, NAME("AutoClusterId"), -1),
                           literal_integer_or(request, NAME("ClusterId"), -1),
                           literal_integer_or(request, NAME("ProcId"), -1));
}

/* When the significant attributes change, jobs have no autocluster until the schedd has time to sort them. */
static const Expr *select_alike(const Ad *request)
{
    bool is_sorted = request_autocluster(request) >= 0;
    int64_t id = is_sorted ? request_autocluster(request) : literal_integer(request, NAME("ClusterId"));
    return expr_new_binary(OP_IS, expr_parse_trusted(is_sorted ? "TARGET.AutoClusterId" : "TARGET.ClusterId"),
                           expr_from_integer(id));
}

/* A match goes to the job that it names only if that is still idle: an earlier match or a reused claim may
 * have started it. Otherwise the schedd picks any job that fits, perhaps a larger one than was charged,
 * unless the slot asks for one that is alike. The startd's own ad then replaces this one. */
static void put_match(CedarStream *stream, MatchAnswer *answer, const Ad *request, GHashTable *texts)
{
    AdBuilder *builder = ad_builder_new(answer->slot);
    ad_builder_take(builder, NAME("_condor_RESOURCE_CLUSTER"),
                    expr_ref(ad_lookup(request, NAME("ClusterId"))));
    ad_builder_take(builder, NAME("_condor_RESOURCE_PROC"), expr_ref(ad_lookup(request, NAME("ProcId"))));
    if (literal_integer(request, NAME("JobUniverse")) != UNIVERSE_PARALLEL) {
        const Expr *own = expr_ref(ad_lookup(answer->slot, NAME("Requirements")));
        ad_builder_take(builder, NAME("Requirements"), expr_new_binary(OP_AND, select_alike(request), own));
    }
    g_autoptr(ConstAd) slot = ad_builder_end(builder);
    answer->sent = true;
    answer->cluster = literal_integer(request, NAME("ClusterId"));
    answer->proc = literal_integer(request, NAME("ProcId"));
    cedar_put_integer(stream, CEDAR_MATCH);
    cedar_put_string(stream, answer->claim_ids);
    cedar_put_ad(stream, slot, texts, AD_PUBLIC);
    cedar_put_end(stream);
}

/* A schedd numbers its autoclusters anew when any negotiator adds a significant attribute. */
static bool are_alike(const Ad *planned, const Ad *listed, GStrv significant)
{
    for (char **text = significant; *text != NULL; text++) {
        const Name *name = name_intern(*text, strlen(*text));
        bool agree = ads_agree_on(planned, listed, name);
        name_unref(name);
        if (!agree)
            return false;
    }
    return ads_agree_on(planned, listed, NAME("ConcurrencyLimits"));
}

/* Takes those that it sends out of `pending`. */
static void put_matches(const ScheddLine *line, GArray *list, GPtrArray *pending, GHashTable *texts)
{
    CedarStream *stream = line->stream;
    g_auto(GStrv) significant = g_strsplit(literal_text(line->terms, NAME("AutoClusterAttrs")), ",", 0);
    const Ad *checked = NULL;
    g_autoptr(GHashTable) listed = autocluster_table_new();
    for (guint i = 0; i < list->len; i++) {
        ListedRequest *request = &g_array_index(list, ListedRequest, i);
        ListedRequest *first = autocluster_table_add(listed, request->ad, request);
        if (first != request)
            first->count = MIN(first->count + request->count, MAX_SCHEDD_JOBS);
    }
    guint kept = 0;
    for (guint i = 0; i < pending->len; i++) {
        MatchAnswer *answer = pending->pdata[i];
        ListedRequest *request = autocluster_table_find(listed, answer->request);
        if (request == NULL || request->count == 0 || !cedar_check(stream, NULL) ||
            (answer->request != checked && !are_alike(answer->request, request->ad, significant))) {
            pending->pdata[kept++] = answer;
            continue;
        }
        checked = answer->request;
        request->count--;
        put_match(stream, answer, request->ad, texts);
    }
    g_ptr_array_set_size(pending, (gint)kept);
}

/* Last, because a schedd passes over the rest of an autocluster once it is rejected. */
static void put_rejections(CedarStream *stream, GPtrArray *rejections)
{
    for (guint i = 0; i < rejections->len; i++) {
        cedar_put_integer(stream, CEDAR_REJECTION);
        cedar_put_string(stream, rejections->pdata[i]);
        cedar_put_end(stream);
    }
    g_ptr_array_set_size(rejections, 0);
}

typedef struct {
    NegotiateCall *negotiation;
    ScheddLine *line;
    GPtrArray *pending; /* of MatchAnswer */
    GHashTable *texts;
    bool saw_all; /* the last list had all the jobs that it was to show */
} Delivery;

/* Sends matches against lists of up to `wanted` requests, until one has a job for none. `selection` may be
 * NULL. */
static bool deliver(Delivery *delivery, const Expr *selection, uint32_t wanted, GError **error)
{
    GPtrArray *pending = delivery->pending;
    ScheddLine *line = delivery->line;
    for (guint before = 0; pending->len > 0 && pending->len != before;) {
        before = pending->len;
        bool is_open = false;
        g_autoptr(GArray) list =
            negotiate_call_open_with_list(delivery->negotiation, line, selection, wanted, &is_open, error);
        if (list == NULL)
            return false;
        delivery->saw_all =
            list->len == 0 || (list->len < wanted && !negotiate_call_may_be_curbed(delivery->negotiation));
        uint64_t jobs = listed_requests_count_jobs(list);
        put_matches(line, list, pending, delivery->texts);
        /* Only a schedd that runs out of requests takes the submitter to be satisfied, and flocks less. */
        if (is_open && selection == NULL && jobs == before && pending->len == 0 &&
            delivery->negotiation->rejections->len == 0) {
            g_autoptr(GArray) more = negotiate_call_take_list(line->stream, SPARE_REQUESTS);
            is_open = more->len > 0;
        }
        if (pending->len == 0)
            put_rejections(line->stream, delivery->negotiation->rejections);
        if (!negotiate_call_end(line, is_open, error))
            return false;
        if (delivery->saw_all)
            break;
    }
    return true;
}

/* The next of the pending matches' autoclusters that are not in `asked`; NULL if there are none. */
static const Expr *select_unasked(const GPtrArray *pending, GHashTable *asked)
{
    g_autoptr(GHashTable) next = autocluster_table_new();
    for (guint i = 0; i < pending->len && g_hash_table_size(next) < MAX_NAMED_AUTOCLUSTERS; i++) {
        MatchAnswer *answer = pending->pdata[i];
        if (request_autocluster(answer->request) >= 0 &&
            autocluster_table_find(asked, answer->request) == NULL)
            autocluster_table_add(next, answer->request,
                                  autocluster_table_add(asked, answer->request, answer));
    }
    return g_hash_table_size(next) > 0 ? select_autoclusters(next, true) : NULL;
}

/* Most matches are for the head of the list. For the rest, a constraint spares the schedd a long list and
 * gets past a curb, but may hide jobs. */
static bool deliver_matches(NegotiateCall *negotiation, ScheddLine *line, GError **error)
{
    g_autoptr(GHashTable) texts = cedar_texts_new(), asked = autocluster_table_new();
    g_autoptr(GPtrArray) pending = g_ptr_array_new();
    g_ptr_array_extend(pending, negotiation->matches, NULL, NULL);
    Delivery delivery = {negotiation, line, pending, texts, false};
    if (!deliver(&delivery, NULL, pending->len + SPARE_REQUESTS, error))
        return false;
    if (delivery.saw_all)
        return true;
    while (negotiate_call_may_be_curbed(negotiation) || pending->len <= MAX_NAMED_AUTOCLUSTERS) {
        g_autoptr(ConstExpr) selection = select_unasked(pending, asked);
        if (selection == NULL)
            break;
        if (!deliver(&delivery, selection, pending->len + SPARE_REQUESTS, error))
            return false;
    }
    return deliver(&delivery, NULL, MAX_SCHEDD_REQUESTS, error);
}

bool negotiate_call_answer(NegotiateCall *negotiation, ScheddLine *line, GError **error)
{
    if (!deliver_matches(negotiation, line, error))
        return false;
    if (negotiation->rejections->len == 0)
        return true;
    if (!negotiate_call_open(negotiation, line, NULL, error))
        return false;
    put_rejections(line->stream, negotiation->rejections);
    return negotiate_call_end(line, true, error);
}
