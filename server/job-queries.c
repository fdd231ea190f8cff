#include "server/job-queries.h"

#include "collector/privacy.h"

enum {
    JOBS_PER_STEP = 8192,
    NEIGHBOURS = 1000,
};

GPtrArray *jobs_select(Service *service, const Selector *selector)
{
    g_autoptr(JobScope) scope = job_scope_new(selector);
    GPtrArray *jobs = ad_array_new();
    for (JobWalk walk = {.scope = scope}; !walk.is_over;) {
        g_autoptr(GPtrArray) some = ad_array_new();
        job_index_walk(queue_job_index(service_lock(service)->queue), &walk, JOBS_PER_STEP, some, NULL);
        service_unlock(service);
        for (guint i = 0; i < some->len; i++)
            if (selector_names(selector, some->pdata[i]))
                g_ptr_array_add(jobs, (void *)g_steal_pointer(&some->pdata[i]));
    }
    return jobs;
}

typedef struct {
    const Session *session;
    const Haggle__Query *query;
    const Selector *selector;
    const JobScope *scope;
    uint64_t sent;
    JobTally totals;
} JobQuery;

/* Keeps the first `most` of the jobs that the user's selection takes, as the user may see them. `tallies` may
 * be NULL. */
static void keep_selected(const JobQuery *asked, GPtrArray *jobs, GArray *tallies, uint64_t most)
{
    if (!asked->session->is_administrator)
        jobs_censor(jobs, asked->session->user);
    guint kept = 0;
    for (guint i = 0; i < jobs->len && kept < most; i++) {
        const Ad *job = jobs->pdata[i];
        if (!selector_names(asked->selector, job) || !selector_admits(asked->selector, job))
            continue;
        jobs->pdata[i] = jobs->pdata[kept];
        jobs->pdata[kept] = (void *)job;
        if (tallies != NULL)
            g_array_index(tallies, JobTally, kept) = g_array_index(tallies, JobTally, i);
        kept++;
    }
    g_ptr_array_set_size(jobs, (gint)kept);
    if (tallies != NULL)
        g_array_set_size(tallies, kept);
}

static bool send_each(JobQuery *asked, GError **error)
{
    Service *service = asked->session->service;
    uint64_t limit = asked->query->limit > 0 ? asked->query->limit : UINT64_MAX;
    JobWalk walk = {.scope = asked->scope};
    for (size_t most = MIN(limit, JOBS_PER_STEP); !walk.is_over && asked->sent < limit;
         most = MIN(2 * most, JOBS_PER_STEP)) {
        g_autoptr(GPtrArray) jobs = ad_array_new();
        job_index_walk(queue_job_index(service_lock(service)->queue), &walk, most, jobs, NULL);
        service_unlock(service);
        keep_selected(asked, jobs, NULL, limit - asked->sent);
        asked->sent += jobs->len;
        if (!session_send_ads(asked->session, asked->query, jobs, (Haggle__Reply)HAGGLE__REPLY__INIT, error))
            return false;
    }
    return true;
}

static bool go_together(const Ad *first, const Ad *job)
{
    return job_id(first).cluster == job_id(job).cluster && !job_may_be_of_dag(first) &&
           !job_may_be_of_dag(job);
}

/* Changes the tallies. */
static bool send_clusters(JobQuery *asked, const GPtrArray *jobs, JobTally *tallies, GError **error)
{
    g_autoptr(GPtrArray) firsts = g_ptr_array_new();
    g_autofree Haggle__Tally *messages = g_new(Haggle__Tally, jobs->len);
    g_autoptr(GPtrArray) listed = g_ptr_array_new();
    for (guint first = 0, end; first < jobs->len; first = end) {
        JobTally *tally = &tallies[first];
        for (end = first + 1; end < jobs->len && go_together(jobs->pdata[first], jobs->pdata[end]); end++)
            tally_add(tally, &tallies[end]);
        if (tally_jobs(tally) > 1) {
            Haggle__Tally *message = &messages[listed->len];
            haggle__tally__init(message);
            message->ad = firsts->len;
            message->last_proc = tally->last_proc;
            message->in_status = tally->in_status;
            message->n_in_status = JOB_STATUS_COUNT;
            g_ptr_array_add(listed, message);
        }
        g_ptr_array_add(firsts, jobs->pdata[first]);
    }
    asked->sent += firsts->len;
    Haggle__Reply part = HAGGLE__REPLY__INIT;
    part.tallies = (Haggle__Tally **)listed->pdata;
    part.n_tallies = listed->len;
    return session_send_ads(asked->session, asked->query, firsts, part, error);
}

static bool send_summary(JobQuery *asked, GError **error)
{
    Service *service = asked->session->service;
    bool lists = asked->query->detail == HAGGLE__QUERY__DETAIL__CLUSTERS;
    g_autoptr(GPtrArray) cooling = ad_array_new();
    const JobIndex *index = queue_job_index(service_lock(service)->queue);
    job_index_cooling_down(index, service->now, cooling);
    JobWalk walk = {asked->scope, .is_over = !lists && job_index_count(index, asked->scope, &asked->totals)};
    service_unlock(service);
    keep_selected(asked, cooling, NULL, UINT64_MAX);
    while (!walk.is_over) {
        g_autoptr(GPtrArray) jobs = ad_array_new();
        g_autoptr(GArray) tallies = g_array_new(FALSE, FALSE, sizeof(JobTally));
        service_lock(service);
        job_index_walk(index, &walk, JOBS_PER_STEP, jobs, tallies);
        service_unlock(service);
        keep_selected(asked, jobs, tallies, UINT64_MAX);
        for (guint i = 0; i < tallies->len; i++)
            tally_add(&asked->totals, &g_array_index(tallies, JobTally, i));
        if (lists && !send_clusters(asked, jobs, (JobTally *)tallies->data, error))
            return false;
    }
    Haggle__Totals totals = HAGGLE__TOTALS__INIT;
    totals.in_status = asked->totals.in_status;
    totals.n_in_status = JOB_STATUS_COUNT;
    totals.cooling_down = cooling->len;
    Haggle__Reply part = HAGGLE__REPLY__INIT;
    part.totals = &totals;
    part.more = true;
    return connection_reply(asked->session->connection, &part, error);
}

static bool send_similar(JobQuery *asked, GError **error)
{
    const Session *session = asked->session;
    const GArray *ids = asked->selector->ids;
    g_autoptr(GPtrArray) ads = ad_array_new();
    const JobIndex *index = queue_job_index(service_lock(session->service)->queue);
    if (ids->len > 0)
        job_index_around(index, g_array_index(ids, JobId, 0), NEIGHBOURS, ads);
    else
        job_index_users(index, ads);
    service_unlock(session->service);
    if (ids->len > 0)
        jobs_sort(ads);
    if (!session->is_administrator)
        jobs_censor(ads, session->user);
    asked->sent = ads->len;
    return session_send_ads(session, asked->query, ads, (Haggle__Reply)HAGGLE__REPLY__INIT, error);
}

bool answer_job_query(const Session *session, const Haggle__Query *query, const Selector *selector,
                      Haggle__Reply *reply, GError **error)
{
    static bool (*const senders[])(JobQuery *, GError **) = {[HAGGLE__QUERY__DETAIL__EACH] = send_each,
                                                             [HAGGLE__QUERY__DETAIL__CLUSTERS] = send_summary,
                                                             [HAGGLE__QUERY__DETAIL__TOTALS] = send_summary,
                                                             [HAGGLE__QUERY__DETAIL__SIMILAR] = send_similar};
    if ((size_t)query->detail >= G_N_ELEMENTS(senders))
        return REFUSE(error, INVALID, "this server knows no detail %d", query->detail);
    g_autoptr(JobScope) scope = job_scope_new(selector);
    JobQuery asked = {session, query, selector, .scope = scope};
    bool answered = senders[query->detail](&asked, error);
    reply->count = asked.sent;
    return answered;
}
