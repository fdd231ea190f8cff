#include "tools/source/job-outcomes.h"

#include "server/queue.h"
#include "tools/command/connect.h"
#include "tools/output/output.h"

enum {
    MAX_FAILURES_SHOWN = 10
};

static bool fetch(Haggle__Query__Source source, Haggle__Selection *selection, GPtrArray *jobs, GError **error)
{
    static char *names[] = {"ClusterId", "ProcId",     "JobStatus",         "TotalSubmitProcs",
                            "ExitCode",  "ExitSignal", "JobSuccessExitCode"};
    Haggle__Query query = HAGGLE__QUERY__INIT;
    query.source = source;
    query.selection = selection;
    query.projection = names;
    query.n_projection = G_N_ELEMENTS(names);
    g_autoptr(Client) client = client_connect(live_home(), error);
    return client != NULL && client_query(client, &query, jobs, NULL, error);
}

bool job_has_left_queue(JobId id)
{
    Haggle__Selection__Id message = HAGGLE__SELECTION__ID__INIT, *ids[] = {&message};
    message.cluster = id.cluster;
    message.proc = id.proc;
    Haggle__Selection selection = HAGGLE__SELECTION__INIT;
    selection.ids = ids;
    selection.n_ids = 1;
    g_autoptr(GPtrArray) jobs = ad_array_new();
    return fetch(HAGGLE__QUERY__SOURCE__JOBS, &selection, jobs, NULL) && jobs->len == 0 &&
           fetch(HAGGLE__QUERY__SOURCE__HISTORY, &selection, jobs, NULL) && jobs->len > 0;
}

/* Completes "job 12.0 ...". NULL if it succeeded. */
static char *failure_of(const Ad *job)
{
    if (job_status(job) != JOB_COMPLETED)
        return g_strdup(job_status(job) == JOB_REMOVED ? "was removed" : "has not ended");
    if (ad_lookup(job, NAME("ExitSignal")) != NULL)
        return g_strdup_printf("was killed by signal %" G_GINT64_FORMAT,
                               literal_integer(job, NAME("ExitSignal")));
    int64_t code = literal_integer(job, NAME("ExitCode"));
    return code == literal_integer(job, NAME("JobSuccessExitCode"))
               ? NULL
               : g_strdup_printf("exited with status %" G_GINT64_FORMAT, code);
}

/* `seen` has an ad for the key of each job, and for that of each cluster. */
static bool has_all_of(GHashTable *seen, JobId id)
{
    const Ad *job = g_hash_table_lookup(seen, job_key(id).text);
    int64_t size = job != NULL && id.proc < 0 ? literal_integer(job, NAME("TotalSubmitProcs")) : 0;
    for (id.proc = 0; id.proc < size; id.proc++)
        if (!g_hash_table_contains(seen, job_key(id).text))
            return false;
    return job != NULL;
}

bool jobs_succeeded(Haggle__Selection *selection, GError **error)
{
    /* In this order, a job that leaves the queue meanwhile is not missed. */
    g_autoptr(GPtrArray) jobs = ad_array_new();
    if (!fetch(HAGGLE__QUERY__SOURCE__JOBS, selection, jobs, error) ||
        !fetch(HAGGLE__QUERY__SOURCE__HISTORY, selection, jobs, error))
        return false;
    g_autoptr(GHashTable) seen = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    size_t failures = 0;
    for (guint i = 0; i < jobs->len; i++) {
        JobId id = job_id(jobs->pdata[i]);
        g_hash_table_insert(seen, g_strdup(job_key((JobId){id.cluster, -1}).text), jobs->pdata[i]);
        bool is_new = g_hash_table_insert(seen, g_strdup(job_key(id).text), jobs->pdata[i]);
        g_autofree char *failure = is_new ? failure_of(jobs->pdata[i]) : NULL;
        if (failure != NULL && failures++ < MAX_FAILURES_SHOWN)
            output_warning("job %s %s", job_key(id).text, failure);
    }
    if (failures > 0)
        return REFUSE(error, CONFLICT, "%zu job%s failed", failures, failures == 1 ? "" : "s");
    for (size_t i = 0; i < selection->n_ids && *selection->constraint == '\0'; i++) {
        JobId id = {selection->ids[i]->cluster, selection->ids[i]->proc};
        if (!has_all_of(seen, id))
            return REFUSE(error, NOT_FOUND, "the history no longer tells whether all of %s succeeded",
                          job_key(id).text);
    }
    return true;
}
