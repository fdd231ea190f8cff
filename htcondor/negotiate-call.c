/* A negotiation opens with a constraint on the jobs, takes at most one list, and ends with an empty list or
 * with END_NEGOTIATE. A schedd applies its limits to each negotiation afresh, so more are had by opening
 * another.
 *
 * Matches are planned on lists that may be seconds old. So they are sent only against a list from the same
 * negotiation, and a claim id for which no job is left never leaves the process. */
#include "htcondor/negotiate-call.h"

#include "classad/eval.h"

#include "negotiator/driver/pool-clock.h"

#include <string.h>

enum {
    /* A fifth of the default MAX_CONCURRENT_UPLOADS: all that a schedd lists at once since 25.11. */
    USUAL_CURB = 20,
    MAX_PAGES = 8,
    /* A schedd compares each run of jobs with each autocluster that a constraint names. */
    MAX_NAMED_AUTOCLUSTERS = 64,
    SPARE_REQUESTS = 100,
};

void match_answer_free(MatchAnswer *answer)
{
    ad_unref(answer->request);
    ad_unref(answer->slot);
    g_free(answer->claim_ids);
    g_free(answer->digest);
    g_free(answer->preempted);
    g_free(answer);
}

NegotiateCall *negotiate_call_new(const Ad *submitter, bool advertised)
{
    NegotiateCall *negotiation = g_new(NegotiateCall, 1);
    *negotiation = (NegotiateCall){ad_ref(submitter), advertised,
                                   g_ptr_array_new_with_free_func((GDestroyNotify)match_answer_free),
                                   .rejections = g_ptr_array_new_with_free_func(g_free)};
    return negotiation;
}

void negotiate_call_free(NegotiateCall *negotiation)
{
    ad_unref(negotiation->submitter);
    g_ptr_array_unref(negotiation->matches);
    g_ptr_array_unref(negotiation->rejections);
    g_clear_pointer(&negotiation->requests, g_array_unref);
    g_free(negotiation);
}

int64_t request_autocluster(const Ad *request)
{
    /* The dedicated scheduler's requests have none. */
    int64_t id = literal_integer_or(request, NAME("AutoClusterId"), -1);
    int64_t cluster = CLAMP(literal_integer(request, NAME("ClusterId")), 0, INT32_MAX);
    return id >= 0 ? id
                   : -1 - (cluster << 31 | CLAMP(literal_integer(request, NAME("ProcId")), 0, INT32_MAX));
}

bool submitter_may_be_curbed(const Ad *submitter)
{
    return cedar_version_is_since(literal_text(submitter, NAME("CondorVersion")), 25, 11);
}

char *rejection_text(const Ad *request, const char *reason)
{
    g_autofree char *plain = g_strdelimit(g_strdup(reason), "|\r\n", ' ');
    return g_strdup_printf("%s |%" G_GINT64_FORMAT "|%" G_GINT64_FORMAT ".%" G_GINT64_FORMAT "|", plain,
                           literal_integer_or(request, NAME("AutoClusterId"), -1),
                           literal_integer_or(request, NAME("ClusterId"), -1),
                           literal_integer_or(request, NAME("ProcId"), -1));
}

/* Takes the clause. */
static void narrow(AdBuilder *opening, const Expr *clause)
{
    const Name *name = NAME("NegotiatorJobConstraint");
    const Expr *before = ad_builder_lookup(opening, name);
    ad_builder_take(opening, name, before ? expr_new_binary(OP_AND, expr_ref(before), clause) : clause);
}

char *job_account(const Ad *job)
{
    const char *group = literal_text(job, NAME("AccountingGroup")), *user = literal_text(job, NAME("User"));
    const char *end = strrchr(user, '@') ?: strchr(user, '\0');
    return *group != '\0' ? g_strdup(group) : g_strndup(user, (size_t)(end - user));
}

static char *submitter_account(const Ad *submitter)
{
    const char *name = literal_text(submitter, NAME("Name"));
    return g_strndup(name, (size_t)(strrchr(name, '@') - name));
}

/* As job_account(). */
static const Expr *select_account(const char *account)
{
    const Expr *of_job = expr_parse_trusted("ifThenElse((AccountingGroup ?: \"\") != \"\", AccountingGroup, "
                                            "regexps(\"^(.*)@\", User, \"\\\\1\"))");
    return expr_new_binary(OP_IS, of_job, expr_from_string(account));
}

/* Takes `clause`, which may be NULL. */
static bool open_negotiation(const NegotiateCall *negotiation, ScheddLine *line, const Expr *clause,
                             GError **error)
{
    const Ad *submitter = negotiation->submitter;
    AdBuilder *opening = ad_builder_new(line->terms);
    ad_builder_set_string(opening, NAME("Owner"), literal_text(submitter, NAME("Name")));
    ad_builder_set_string(opening, NAME("SubmitterTag"), literal_text(submitter, NAME("SubmitterTag")));
    /* A schedd takes a name that it has not advertised only from a negotiator that asks for all its jobs. It
     * then keeps the name as it comes, and its own have no domain. */
    if (!negotiation->advertised) {
        g_autofree char *account = submitter_account(submitter);
        ad_builder_set_string(opening, NAME("Owner"), account);
        ad_builder_set(opening, NAME("ScheddsAreSubmitters"), value_boolean(true));
    }
    if (clause != NULL)
        narrow(opening, clause);

    if (line->stream != NULL && !cedar_stream_is_idle(line->stream))
        g_clear_pointer(&line->stream, cedar_stream_free);
    Callee callee = {.address = line->address,
                     .capability = literal_text(submitter, NAME("Capability")),
                     .timeout = line->setup->schedd_timeout};
    if (line->stream != NULL)
        cedar_put_integer(line->stream, CEDAR_NEGOTIATE);
    else
        line->stream = cedar_call(line->setup->security, &callee, CEDAR_NEGOTIATE, error);
    if (line->stream == NULL) {
        ad_builder_free(opening);
        return false;
    }
    cedar_set_timeouts(line->stream, callee.timeout, line->deadline - steady_clock());
    cedar_set_allowance(line->stream, line->bytes_left);
    cedar_put_last_ad(line->stream, opening);
    return true;
}

/* A schedd hangs up on a submitter that it no longer has. That is no reason to give up on its others. */
static bool end_negotiation(ScheddLine *line, bool is_open, GError **error)
{
    if (is_open)
        cedar_put_lone_integer(line->stream, CEDAR_END_NEGOTIATE);
    cedar_flush(line->stream);
    line->bytes_left = cedar_allowance(line->stream);
    g_autoptr(GError) failure = NULL;
    if (cedar_check(line->stream, &failure))
        return true;
    g_clear_pointer(&line->stream, cedar_stream_free);
    if (g_error_matches(failure, CEDAR_ERROR, CEDAR_ERROR_CLOSED))
        return true;
    g_propagate_error(error, g_steal_pointer(&failure));
    return false;
}

static void listed_request_clear(gpointer request)
{
    ad_unref(((ListedRequest *)request)->ad);
}

static GArray *listed_requests_new(void)
{
    GArray *requests = g_array_new(false, false, sizeof(ListedRequest));
    g_array_set_clear_func(requests, listed_request_clear);
    return requests;
}

GArray *negotiate_call_take_list(CedarStream *stream, uint32_t wanted)
{
    GArray *requests = listed_requests_new();
    g_autoptr(AdCache) cache = ad_cache_new(SYNTAX_OLD);
    cedar_put_integer(stream, CEDAR_SEND_REQUESTS);
    cedar_put_lone_integer(stream, wanted);
    while (requests->len < wanted && cedar_check(stream, NULL)) {
        int64_t reply = cedar_get_integer(stream);
        if (reply == CEDAR_NO_MORE_REQUESTS && cedar_get_end(stream))
            break;
        if (reply != CEDAR_REQUEST) {
            cedar_fail(stream, CEDAR_ERROR_PROTOCOL, "it sent something other than requests");
            break;
        }
        const Ad *ad = cedar_get_ad(stream, cache, AD_PUBLIC);
        int64_t count = literal_integer_or(ad, NAME("_condor_RESOURCE_COUNT"), 1);
        g_array_append_vals(requests, &(ListedRequest){ad, (uint32_t)CLAMP(count, 0, MAX_SCHEDD_JOBS)}, 1);
        if (!cedar_get_end(stream) || !ad_lookup(ad, NAME("ClusterId")) || !ad_lookup(ad, NAME("ProcId")))
            cedar_fail(stream, CEDAR_ERROR_PROTOCOL, "a request names no job");
    }
    if (!cedar_check(stream, NULL))
        g_array_set_size(requests, 0);
    return requests;
}

/* Opens a negotiation and takes a list, with `selection` if that is not NULL. NULL if the schedd fails. */
static GArray *open_with_list(const NegotiateCall *negotiation, ScheddLine *line, const Expr *selection,
                              uint32_t wanted, bool *is_open, GError **error)
{
    g_autofree char *account = negotiation->advertised ? NULL : submitter_account(negotiation->submitter);
    const Expr *clause = account != NULL     ? select_account(account)
                         : selection != NULL ? expr_ref(selection)
                                             : NULL;
    if (!open_negotiation(negotiation, line, clause, error))
        return NULL;
    g_autoptr(GArray) list =
        negotiate_call_take_list(line->stream, account != NULL ? MAX_SCHEDD_REQUESTS : wanted);
    /* A schedd may leave out a whole run under any constraint, if the run's first job has left the queue. */
    if (account != NULL && list->len == 0) {
        if (!end_negotiation(line, false, error) || !open_negotiation(negotiation, line, NULL, error))
            return NULL;
        g_array_unref(list);
        list = negotiate_call_take_list(line->stream, MAX_SCHEDD_REQUESTS);
    }
    *is_open = list->len > 0;
    if (account == NULL)
        return g_steal_pointer(&list);
    GArray *own = listed_requests_new();
    for (guint i = 0; i < list->len; i++) {
        const ListedRequest *request = &g_array_index(list, ListedRequest, i);
        g_autofree char *whose = job_account(request->ad);
        if (g_str_equal(whose, account))
            g_array_append_vals(own, &(ListedRequest){ad_ref(request->ad), request->count}, 1);
    }
    return own;
}

/* Only an advertised submitter is curbed. */
static bool may_be_curbed(const NegotiateCall *negotiation)
{
    return negotiation->advertised && submitter_may_be_curbed(negotiation->submitter);
}

GHashTable *autocluster_table_new(void)
{
    return g_hash_table_new_full(g_int64_hash, g_int64_equal, g_free, NULL);
}

void *autocluster_table_add(GHashTable *table, const Ad *request, void *value)
{
    int64_t id = request_autocluster(request);
    void *first = g_hash_table_lookup(table, &id);
    if (first == NULL)
        g_hash_table_insert(table, g_memdup2(&id, sizeof id), value);
    return first ?: value;
}

void *autocluster_table_find(GHashTable *table, const Ad *request)
{
    int64_t id = request_autocluster(request);
    return g_hash_table_lookup(table, &id);
}

/* A schedd tests only the first job of a run, which may have started since and so lost its AutoClusterId.
 * Such a run is let through either way. */
static const Expr *select_autoclusters(GHashTable *table, bool wanted)
{
    g_autoptr(GPtrArray) ids = g_ptr_array_new();
    GHashTableIter iter;
    const int64_t *id;
    for (g_hash_table_iter_init(&iter, table); g_hash_table_iter_next(&iter, (gpointer *)&id, NULL);)
        g_ptr_array_add(ids, (void *)expr_from_integer(*id));
    const Expr *arguments[] = {expr_new_reference(NAME("AutoClusterId")),
                               expr_new_list((const Expr *const *)ids->pdata, ids->len)};
    const Expr *is_named = expr_new_call(NAME("member"), arguments, G_N_ELEMENTS(arguments));
    return expr_new_binary(OP_OR, expr_parse_trusted("AutoClusterId =?= undefined"),
                           wanted ? is_named : expr_new_unary(OP_NOT, is_named));
}

static uint64_t count_jobs(const GArray *requests)
{
    uint64_t jobs = 0;
    for (guint i = 0; i < requests->len; i++)
        jobs += g_array_index(requests, ListedRequest, i).count;
    return jobs;
}

/* What the pages so far have listed. */
typedef struct {
    GArray *requests;
    uint32_t jobs, most_jobs;
    GHashTable *finished; /* autoclusters that later pages are to leave out */
    int64_t unfinished; /* the autocluster at the end of the last page, which the next lists from its start */
    uint32_t repeated;  /* its jobs that have been listed */
} Pages;

/* The page's last autocluster may go on. If it has a page to itself, it is taken to have all the jobs that
 * are not accounted for: too many only costs a cycle, and too few would give the submitter's share away. */
static void add_page(Pages *pages, GArray *page, bool is_full, int64_t unlisted)
{
    int64_t last =
        page->len > 0 ? request_autocluster(g_array_index(page, ListedRequest, page->len - 1).ad) : 0;
    uint32_t of_last = 0, all = 0;
    for (guint i = 0; i < page->len; i++) {
        const ListedRequest *request = &g_array_index(page, ListedRequest, i);
        of_last += request_autocluster(request->ad) == last ? request->count : 0;
        all += request->count;
    }
    bool is_alone = is_full && of_last == all;
    if (is_alone) {
        ListedRequest *request = &g_array_index(page, ListedRequest, page->len - 1);
        /* A gang must not seem whole before it is. */
        int64_t least = ad_lookup(request->ad, NAME("GangName")) != NULL ? 0 : USUAL_CURB;
        request->count += (uint32_t)CLAMP(unlisted, least, MAX_SCHEDD_JOBS);
    }
    for (guint i = 0; i < page->len; i++) {
        const ListedRequest *request = &g_array_index(page, ListedRequest, i);
        int64_t autocluster = request_autocluster(request->ad);
        uint32_t repeated = autocluster == pages->unfinished ? MIN(pages->repeated, request->count) : 0;
        uint32_t count = MIN(request->count - repeated, pages->most_jobs - pages->jobs);
        pages->repeated -= repeated;
        pages->jobs += count;
        if (count > 0)
            g_array_append_vals(pages->requests, &(ListedRequest){ad_ref(request->ad), count}, 1);
        if (is_full && (is_alone || autocluster != last))
            autocluster_table_add(pages->finished, request->ad, pages);
    }
    pages->unfinished = last;
    pages->repeated = of_last;
}

bool negotiate_call_fetch(NegotiateCall *negotiation, ScheddLine *line, bool others_follow, GError **error)
{
    uint32_t most_requests = MAX(line->requests_left >> others_follow, 1);
    g_autoptr(GArray) requests = listed_requests_new();
    g_autoptr(GHashTable) finished = autocluster_table_new();
    Pages pages = {requests, .most_jobs = MAX(line->jobs_left >> others_follow, 1), .finished = finished};
    bool is_full = true;
    for (int number = 0; is_full && number < MAX_PAGES && requests->len < most_requests; number++) {
        g_autoptr(ConstExpr) selection = number > 0 ? select_autoclusters(finished, false) : NULL;
        bool is_open = false;
        g_autoptr(GArray) page =
            open_with_list(negotiation, line, selection, most_requests - requests->len, &is_open, error);
        if (page == NULL || !end_negotiation(line, is_open, error))
            return false;
        int64_t listed = (int64_t)count_jobs(page);
        int64_t unlisted = (int64_t)negotiation->expected_jobs - pages.jobs - listed;
        for (guint i = page->len; i-- > 0;)
            if (autocluster_table_find(finished, g_array_index(page, ListedRequest, i).ad) != NULL)
                g_array_remove_index(page, i);
        is_full = may_be_curbed(negotiation) && listed >= USUAL_CURB &&
                  (listed == USUAL_CURB || unlisted > 0) && page->len > 0 &&
                  request_autocluster(g_array_index(page, ListedRequest, 0).ad) >= 0;
        add_page(&pages, page, is_full, unlisted);
    }
    line->requests_left -= MIN(line->requests_left, requests->len);
    line->jobs_left -= MIN(line->jobs_left, pages.jobs);
    negotiation->requests = g_steal_pointer(&requests);
    return true;
}

/* Only the first match for a request goes to the job that it names. For the others the schedd picks any job
 * that fits, unless the slot asks for the same autocluster. The startd's own ad then replaces this one. */
static void put_match(CedarStream *stream, MatchAnswer *answer, const Ad *request, bool is_first,
                      GHashTable *texts)
{
    AdBuilder *builder = ad_builder_new(answer->slot);
    ad_builder_take(builder, NAME("_condor_RESOURCE_CLUSTER"),
                    expr_ref(ad_lookup(request, NAME("ClusterId"))));
    ad_builder_take(builder, NAME("_condor_RESOURCE_PROC"), expr_ref(ad_lookup(request, NAME("ProcId"))));
    if (!is_first && request_autocluster(request) >= 0) {
        const Expr *is_same = expr_new_binary(OP_IS, expr_parse_trusted("TARGET.AutoClusterId"),
                                              expr_from_integer(request_autocluster(request)));
        const Expr *own = expr_ref(ad_lookup(answer->slot, NAME("Requirements")));
        ad_builder_take(builder, NAME("Requirements"), expr_new_binary(OP_AND, is_same, own));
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
    g_autoptr(GHashTable) listed = autocluster_table_new(), answered = autocluster_table_new();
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
        put_match(stream, answer, request->ad, autocluster_table_add(answered, request->ad, answer) == answer,
                  texts);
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
            open_with_list(delivery->negotiation, line, selection, wanted, &is_open, error);
        if (list == NULL)
            return false;
        delivery->saw_all = list->len == 0 || (list->len < wanted && !may_be_curbed(delivery->negotiation));
        uint64_t jobs = count_jobs(list);
        put_matches(line, list, pending, delivery->texts);
        /* Only a schedd that runs out of requests takes the submitter to be satisfied, and flocks less. */
        if (is_open && selection == NULL && jobs == before && pending->len == 0 &&
            delivery->negotiation->rejections->len == 0) {
            g_autoptr(GArray) more = negotiate_call_take_list(line->stream, SPARE_REQUESTS);
            is_open = more->len > 0;
        }
        if (pending->len == 0)
            put_rejections(line->stream, delivery->negotiation->rejections);
        if (!end_negotiation(line, is_open, error))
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
    while (may_be_curbed(negotiation) || pending->len <= MAX_NAMED_AUTOCLUSTERS) {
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
    if (!open_negotiation(negotiation, line, NULL, error))
        return false;
    put_rejections(line->stream, negotiation->rejections);
    return end_negotiation(line, true, error);
}

bool submitter_is_skipped(const Ad *submitter)
{
    if (ad_lookup(submitter, NAME("SkipMatchmaking")) == NULL)
        return false;
    g_autoptr(Evaluator) evaluator = evaluator_new(time(NULL));
    return ad_boolean(evaluator, submitter, NAME("SkipMatchmaking"), false);
}
