#include "htcondor/request-list.h"

static void request_free(gpointer data)
{
    JobRequest *request = data;
    ad_unref(request->ad);
    g_free(request->rejection);
    g_free(request);
}

static void match_answer_free(gpointer data)
{
    MatchAnswer *answer = data;
    ad_unref(answer->slot);
    g_free(answer->claim_ids);
    g_free(answer->digest);
    g_free(answer);
}

RequestList *request_list_new(const Ad *submitter)
{
    RequestList *list = g_new(RequestList, 1);
    list->submitter = ad_ref(submitter);
    list->requests = g_ptr_array_new_with_free_func(request_free);
    list->matches = g_ptr_array_new_with_free_func(match_answer_free);
    return list;
}

void request_list_free(RequestList *list)
{
    ad_unref(list->submitter);
    g_ptr_array_unref(list->requests);
    g_ptr_array_unref(list->matches);
    g_free(list);
}

const char *request_list_submitter(const RequestList *list)
{
    return literal_text(list->submitter, NAME("Name"));
}

bool request_list_has_answers(const RequestList *list)
{
    for (guint i = 0; i < list->requests->len; i++)
        if (((const JobRequest *)list->requests->pdata[i])->rejection != NULL)
            return true;
    return list->matches->len > 0;
}

static void open_negotiation(const RequestList *list, CedarStream *stream, const Ad *terms)
{
    AdBuilder *opening = ad_builder_new(terms);
    ad_builder_set_string(opening, NAME("Owner"), request_list_submitter(list));
    ad_builder_set_string(opening, NAME("SubmitterTag"), literal_text(list->submitter, NAME("SubmitterTag")));
    cedar_put_last_ad(stream, opening);
}

static bool read_request(RequestList *list, CedarStream *stream, AdCache *cache, RequestBudget *budget)
{
    g_autoptr(ConstAd) ad = cedar_get_ad(stream, cache, AD_PUBLIC);
    int64_t count = literal_integer_or(ad, NAME("_condor_RESOURCE_COUNT"), 1);
    if (!cedar_get_end(stream) || ad_lookup(ad, NAME("ClusterId")) == NULL ||
        ad_lookup(ad, NAME("ProcId")) == NULL)
        return cedar_fail(stream, CEDAR_ERROR_PROTOCOL, "a request names no job");
    budget->requests--;
    if (count > 0 && budget->jobs > 0) {
        JobRequest request = {g_steal_pointer(&ad), (uint32_t)MIN(count, budget->jobs), list, NULL};
        budget->jobs -= request.count;
        g_ptr_array_add(list->requests, g_memdup2(&request, sizeof request));
    }
    return true;
}

bool request_list_fetch(RequestList *list, CedarStream *stream, const Ad *terms, AdCache *cache,
                        RequestBudget *budget)
{
    open_negotiation(list, stream, terms);
    /* One list, since the schedd applies its bound on running jobs to each list afresh. */
    uint32_t wanted = budget->requests;
    cedar_put_integer(stream, CEDAR_SEND_REQUESTS);
    cedar_put_lone_integer(stream, wanted);
    while (budget->requests > 0) {
        int64_t reply = cedar_get_integer(stream);
        if (reply == CEDAR_NO_MORE_REQUESTS && cedar_get_end(stream))
            break;
        if (reply != CEDAR_REQUEST || !read_request(list, stream, cache, budget))
            return cedar_fail(stream, CEDAR_ERROR_PROTOCOL, "it sent something other than requests");
    }
    /* An empty list has ended the negotiation already. */
    if (budget->requests < wanted)
        cedar_put_lone_integer(stream, CEDAR_END_NEGOTIATE);
    return cedar_flush(stream);
}

static void put_rejection(CedarStream *stream, const JobRequest *request)
{
    g_autofree char *reason = g_strdelimit(g_strdup(request->rejection), "|\r\n", ' ');
    g_autofree char *text =
        g_strdup_printf("%s |%" G_GINT64_FORMAT "|%" G_GINT64_FORMAT ".%" G_GINT64_FORMAT "|", reason,
                        literal_integer_or(request->ad, NAME("AutoClusterId"), -1),
                        literal_integer_or(request->ad, NAME("ClusterId"), -1),
                        literal_integer_or(request->ad, NAME("ProcId"), -1));
    cedar_put_integer(stream, CEDAR_REJECTION);
    cedar_put_string(stream, text);
    cedar_put_end(stream);
}

bool request_list_deliver(RequestList *list, CedarStream *stream, const Ad *terms, GHashTable *texts)
{
    open_negotiation(list, stream, terms);
    for (guint i = 0; i < list->matches->len && cedar_check(stream, NULL); i++) {
        MatchAnswer *answer = list->matches->pdata[i];
        answer->sent = true;
        cedar_put_integer(stream, CEDAR_MATCH);
        cedar_put_string(stream, answer->claim_ids);
        cedar_put_ad(stream, answer->slot, texts, AD_PUBLIC);
        cedar_put_end(stream);
    }
    /* Last, because a schedd passes over the rest of an autocluster once it is rejected. */
    for (guint i = 0; i < list->requests->len; i++)
        if (((const JobRequest *)list->requests->pdata[i])->rejection != NULL)
            put_rejection(stream, list->requests->pdata[i]);
    cedar_put_lone_integer(stream, CEDAR_END_NEGOTIATE);
    return cedar_flush(stream);
}
