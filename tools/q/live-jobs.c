#include "tools/q/live-jobs.h"

#include "collector/rpc/ad-list.h"
#include "collector/rpc/client.h"
#include "server/queue.h"
#include "tools/source/job-selection.h"

static Haggle__Query job_query(const LiveFilter *filter, Haggle__Selection *selection)
{
    Haggle__Query query = HAGGLE__QUERY__INIT;
    query.source = HAGGLE__QUERY__SOURCE__JOBS;
    query.selection = selection;
    selection->constraint = (char *)(filter->constraint ?: "");
    query.projection = (char **)filter->projection;
    query.n_projection = query.projection != NULL ? g_strv_length(query.projection) : 0;
    return query;
}

static GPtrArray *fetch(const Haggle__Query *query, int64_t *now, GError **error)
{
    g_autoptr(Client) client = client_connect(snapshot_home(), error);
    g_autoptr(GPtrArray) ads = ad_array_new();
    return client != NULL && client_query(client, query, ads, now, error) ? g_steal_pointer(&ads) : NULL;
}

static JobTally tally_of(const uint32_t *in_status, size_t count, int64_t last_proc)
{
    JobTally tally = {.last_proc = last_proc};
    for (size_t status = 0; status < count; status++)
        tally.in_status[status < JOB_STATUS_COUNT ? status : 0] += in_status[status];
    return tally;
}

/* A server of an earlier release sends each job and no totals, so they are counted here until those come. */
static bool add_reply(JobSummary *summary, const Haggle__Reply *reply, GError **error)
{
    guint first = summary->jobs->len;
    if (!ad_list_unpack(reply->ads, summary->jobs, error))
        return false;
    for (guint i = first; i < summary->jobs->len; i++) {
        const Ad *job = summary->jobs->pdata[i];
        JobTally tally = tally_of_job(job_id(job).proc, MIN(job_status(job), JOB_SUSPENDED));
        g_array_append_val(summary->tallies, tally);
        tally_add(&summary->totals, &tally);
    }
    for (size_t i = 0; i < reply->n_tallies; i++) {
        const Haggle__Tally *sent = reply->tallies[i];
        if (sent->ad >= summary->jobs->len - first)
            return REFUSE(error, INVALID, "the pool counted a job that it did not send");
        g_array_index(summary->tallies, JobTally, first + sent->ad) =
            tally_of(sent->in_status, sent->n_in_status, sent->last_proc);
    }
    if (reply->totals != NULL) {
        summary->totals = tally_of(reply->totals->in_status, reply->totals->n_in_status, 0);
        summary->cooling_down = reply->totals->cooling_down;
    }
    return true;
}

JobSummary *live_jobs_summary(const LiveFilter *filter, JobView view, int64_t *now, GError **error)
{
    Haggle__Selection selection = HAGGLE__SELECTION__INIT;
    Haggle__Query query = job_query(filter, &selection);
    query.detail = view == JOB_VIEW_TOTALS ? HAGGLE__QUERY__DETAIL__TOTALS : HAGGLE__QUERY__DETAIL__CLUSTERS;
    g_autoptr(JobSummary) summary = job_summary_new(ad_array_new());
    g_autoptr(Client) client = client_connect(snapshot_home(), error);
    g_autoptr(Haggle__Reply) reply = client != NULL ? client_call(client, &query.base, error) : NULL;
    while (reply != NULL && add_reply(summary, reply, error)) {
        *now = reply->now;
        if (!reply->more)
            return g_steal_pointer(&summary);
        message_free(reply);
        reply = client_receive(client, error);
    }
    return NULL;
}

GPtrArray *live_jobs_first(const LiveFilter *filter, uint32_t limit, int64_t *now, GError **error)
{
    Haggle__Selection selection = HAGGLE__SELECTION__INIT;
    Haggle__Query query = job_query(filter, &selection);
    query.limit = limit;
    return fetch(&query, now, error);
}

GPtrArray *live_jobs_similar(const char *word)
{
    Haggle__Selection selection = HAGGLE__SELECTION__INIT;
    Haggle__Selection__Id message = HAGGLE__SELECTION__ID__INIT, *ids[] = {&message};
    JobId id;
    selection.n_ids = job_id_parse(word, &id);
    selection.ids = ids;
    message.cluster = id.cluster;
    message.proc = id.proc;
    LiveFilter names = {.projection = job_name_attributes};
    Haggle__Query query = job_query(&names, &selection);
    query.detail = HAGGLE__QUERY__DETAIL__SIMILAR;
    return fetch(&query, NULL, NULL);
}
