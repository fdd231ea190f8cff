#include "htcondor/request-list.h"

static void request_free(gpointer data)
{
    JobRequest *request = data;
    ad_unref(request->ad);
    g_free(request->rejection);
    g_free(request);
}

static void grant_free(gpointer data)
{
    Grant *grant = data;
    ad_unref(grant->slot);
    g_free(grant->claim_ids);
    g_free(grant->digest);
    g_free(grant);
}

Docket *docket_new(const Ad *submitter)
{
    Docket *docket = g_new(Docket, 1);
    docket->submitter = ad_ref(submitter);
    docket->requests = g_ptr_array_new_with_free_func(request_free);
    docket->grants = g_ptr_array_new_with_free_func(grant_free);
    return docket;
}

void docket_free(Docket *docket)
{
    ad_unref(docket->submitter);
    g_ptr_array_unref(docket->requests);
    g_ptr_array_unref(docket->grants);
    g_free(docket);
}

const char *docket_submitter(const Docket *docket)
{
    return literal_text(docket->submitter, NAME("Name"));
}

bool docket_has_answers(const Docket *docket)
{
    for (guint i = 0; i < docket->requests->len; i++)
        if (((const JobRequest *)docket->requests->pdata[i])->rejection != NULL)
            return true;
    return docket->grants->len > 0;
}

static void open_negotiation(const Docket *docket, CedarStream *stream, const Ad *terms)
{
    AdBuilder *opening = ad_builder_new(terms);
    ad_builder_set_string(opening, NAME("Owner"), docket_submitter(docket));
    ad_builder_set_string(opening, NAME("SubmitterTag"),
                          literal_text(docket->submitter, NAME("SubmitterTag")));
    cedar_put_last_ad(stream, opening);
}

static bool read_request(Docket *docket, CedarStream *stream, AdCache *cache, Ration *ration)
{
    g_autoptr(ConstAd) ad = cedar_get_ad(stream, cache, AD_PUBLIC);
    int64_t count = cedar_ad_integer(ad, NAME("_condor_RESOURCE_COUNT"), 1);
    if (!cedar_get_end(stream) || ad_lookup(ad, NAME("ClusterId")) == NULL ||
        ad_lookup(ad, NAME("ProcId")) == NULL)
        return cedar_fail(stream, CEDAR_ERROR_PROTOCOL, "a request names no job");
    ration->requests--;
    if (count > 0 && ration->jobs > 0) {
        JobRequest request = {g_steal_pointer(&ad), (uint32_t)MIN(count, ration->jobs), docket, NULL};
        ration->jobs -= request.count;
        g_ptr_array_add(docket->requests, g_memdup2(&request, sizeof request));
    }
    return true;
}

bool docket_fetch(Docket *docket, CedarStream *stream, const Ad *terms, AdCache *cache, Ration *ration)
{
    open_negotiation(docket, stream, terms);
    /* One list, since the schedd applies its bound on running jobs to each list afresh. */
    uint32_t wanted = ration->requests;
    cedar_put_integer(stream, CEDAR_SEND_REQUESTS);
    cedar_put_lone_integer(stream, wanted);
    while (ration->requests > 0) {
        int64_t reply = cedar_get_integer(stream);
        if (reply == CEDAR_NO_MORE_REQUESTS && cedar_get_end(stream))
            break;
        if (reply != CEDAR_REQUEST || !read_request(docket, stream, cache, ration))
            return cedar_fail(stream, CEDAR_ERROR_PROTOCOL, "it sent something other than requests");
    }
    /* An empty list has ended the negotiation already. */
    if (ration->requests < wanted)
        cedar_put_lone_integer(stream, CEDAR_END_NEGOTIATE);
    return cedar_flush(stream);
}

static void put_rejection(CedarStream *stream, const JobRequest *request)
{
    g_autofree char *reason = g_strdelimit(g_strdup(request->rejection), "|\r\n", ' ');
    g_autofree char *text =
        g_strdup_printf("%s |%" G_GINT64_FORMAT "|%" G_GINT64_FORMAT ".%" G_GINT64_FORMAT "|", reason,
                        cedar_ad_integer(request->ad, NAME("AutoClusterId"), -1),
                        cedar_ad_integer(request->ad, NAME("ClusterId"), -1),
                        cedar_ad_integer(request->ad, NAME("ProcId"), -1));
    cedar_put_integer(stream, CEDAR_REJECTION);
    cedar_put_string(stream, text);
    cedar_put_end(stream);
}

bool docket_deliver(Docket *docket, CedarStream *stream, const Ad *terms, GHashTable *texts)
{
    open_negotiation(docket, stream, terms);
    for (guint i = 0; i < docket->grants->len && cedar_check(stream, NULL); i++) {
        Grant *grant = docket->grants->pdata[i];
        grant->sent = true;
        cedar_put_integer(stream, CEDAR_MATCH);
        cedar_put_string(stream, grant->claim_ids);
        cedar_put_ad(stream, grant->slot, texts, AD_PUBLIC);
        cedar_put_end(stream);
    }
    /* Last, because a schedd passes over the rest of an autocluster once it is rejected. */
    for (guint i = 0; i < docket->requests->len; i++)
        if (((const JobRequest *)docket->requests->pdata[i])->rejection != NULL)
            put_rejection(stream, docket->requests->pdata[i]);
    cedar_put_lone_integer(stream, CEDAR_END_NEGOTIATE);
    return cedar_flush(stream);
}
