/* A negotiation opens with a constraint on the jobs, takes a list, and ends with an empty list or with
 * END_NEGOTIATE. A schedd applies its limits to each negotiation afresh, so more are had by opening another.
 */
#include "htcondor/negotiate-call-private.h"

#include "negotiator/driver/pool-clock.h"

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
    *negotiation = (NegotiateCall){ad_ref(submitter), advertised && submitter_is_found_by_name(submitter),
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

/* Takes the clause. */
static void narrow(AdBuilder *opening, const Expr *clause)
{
    const Name *name = NAME("NegotiatorJobConstraint");
    const Expr *before = ad_builder_lookup(opening, name);
    ad_builder_take(opening, name, before ? expr_new_binary(OP_AND, expr_ref(before), clause) : clause);
}

/* As job_account(). */
static const Expr *select_account(const char *account)
{
    const Expr *of_job = expr_parse_trusted("ifThenElse((AccountingGroup ?: \"\") != \"\", AccountingGroup, "
                                            "regexps(\"^(.*)@\", User, \"\\\\1\"))");
    return expr_new_binary(OP_IS, of_job, expr_from_string(account));
}

bool negotiate_call_open(const NegotiateCall *negotiation, ScheddLine *line, const Expr *clause,
                         GError **error)
{
    const Ad *submitter = negotiation->submitter;
    AdBuilder *opening = ad_builder_new(line->terms);
    ad_builder_set_string(opening, NAME("Owner"), literal_text(submitter, NAME("Name")));
    ad_builder_set_string(opening, NAME("SubmitterTag"), literal_text(submitter, NAME("SubmitterTag")));
    /* A schedd takes any name from a negotiator that asks for all its jobs. It then keeps the name as it
     * comes, and its own have no domain. */
    if (!negotiation->is_asked_by_name) {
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
bool negotiate_call_end(ScheddLine *line, bool is_open, GError **error)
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

GArray *listed_requests_new(void)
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

GArray *negotiate_call_open_with_list(const NegotiateCall *negotiation, ScheddLine *line,
                                      const Expr *selection, uint32_t wanted, bool *is_open, GError **error)
{
    g_autofree char *account =
        negotiation->is_asked_by_name ? NULL : submitter_account(negotiation->submitter);
    const Expr *clause = account != NULL     ? select_account(account)
                         : selection != NULL ? expr_ref(selection)
                                             : NULL;
    if (!negotiate_call_open(negotiation, line, clause, error))
        return NULL;
    g_autoptr(GArray) list =
        negotiate_call_take_list(line->stream, account != NULL ? MAX_SCHEDD_REQUESTS : wanted);
    /* A schedd may leave out a whole run under any constraint, if the run's first job has left the queue. */
    if (account != NULL && list->len == 0) {
        if (!negotiate_call_end(line, false, error) || !negotiate_call_open(negotiation, line, NULL, error))
            return NULL;
        g_array_unref(list);
        list = negotiate_call_take_list(line->stream, MAX_SCHEDD_REQUESTS);
    }
    *is_open = list->len > 0;
    if (account == NULL)
        return g_steal_pointer(&list);
    g_autoptr(Evaluator) evaluator = evaluator_new(time(NULL));
    GArray *own = listed_requests_new();
    for (guint i = 0; i < list->len; i++) {
        const ListedRequest *request = &g_array_index(list, ListedRequest, i);
        g_autofree char *whose = job_account(evaluator, request->ad);
        if (g_str_equal(whose, account))
            g_array_append_vals(own, &(ListedRequest){ad_ref(request->ad), request->count}, 1);
    }
    return own;
}

bool negotiate_call_may_be_curbed(const NegotiateCall *negotiation)
{
    return negotiation->is_asked_by_name && submitter_may_be_curbed(negotiation->submitter);
}

/* A schedd tests only the first job of a run, which may have started since and so lost its AutoClusterId.
 * Such a run is let through either way. */
const Expr *select_autoclusters(GHashTable *table, bool wanted)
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

uint64_t listed_requests_count_jobs(const GArray *requests)
{
    uint64_t jobs = 0;
    for (guint i = 0; i < requests->len; i++)
        jobs += g_array_index(requests, ListedRequest, i).count;
    return jobs;
}
