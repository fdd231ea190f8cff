#include "tools/source/recent-jobs.h"

#include "classad/job-status.h"
#include "classad/literal.h"

#include <inttypes.h>

/* A schedd adds a run to the job's time only as it ends. */
static void count_present_runs(GPtrArray *queue)
{
    int64_t now = g_get_real_time() / G_USEC_PER_SEC;
    for (guint i = 0; i < queue->len; i++) {
        const Ad *job = queue->pdata[i];
        int64_t began = literal_integer(job, NAME("ShadowBday"));
        if (began <= 0 || !status_holds_slot(literal_integer(job, NAME("JobStatus"))))
            continue;
        AdBuilder *ad = ad_builder_new(job);
        double seconds = literal_number(job, NAME("RemoteWallClockTime")) + (double)MAX(now - began, 1);
        ad_builder_set(ad, NAME("RemoteWallClockTime"), value_real(seconds));
        queue->pdata[i] = (void *)ad_builder_end(ad);
        ad_unref(job);
    }
}

/* 0 if there is no job. */
static int64_t first_end(const GPtrArray *history)
{
    int64_t first = 0;
    for (guint i = 0; i < history->len; i++) {
        int64_t end = literal_integer(history->pdata[i], NAME("EnteredCurrentStatus"));
        if (end > 0 && (first == 0 || end < first))
            first = end;
    }
    return first;
}

static bool has_job(const Security *security, const Callee *schedd, const Expr *constraint)
{
    g_autoptr(GPtrArray) found = ad_array_new();
    AdQuery query = {CEDAR_QUERY_HISTORY, .constraint = constraint, .limit = 1};
    return cedar_query(security, schedd, &query, found, NULL) && found->len > 0;
}

bool recent_jobs_fetch(const Security *security, const Callee *schedd, int64_t since, GPtrArray *jobs,
                       int64_t *history_begins, GError **error)
{
    g_autofree char *recent_text = g_strdup_printf("QDate >= %" PRId64, since);
    /* A job that lingered in the queue is out of order in the history. */
    g_autofree char *earlier_text =
        g_strdup_printf("EnteredCurrentStatus < %" PRId64 " && LeaveJobInQueue =?= false", since);
    g_autoptr(ConstExpr) recent = expr_parse_trusted(recent_text);
    g_autoptr(ConstExpr) earlier = expr_parse_trusted(earlier_text);

    /* The queue comes first, so that a job that ends meanwhile is not missed. */
    if (!cedar_query(security, schedd, &(AdQuery){CEDAR_QUERY_JOBS, .constraint = recent}, jobs, error))
        return false;
    count_present_runs(jobs);
    g_autoptr(GPtrArray) history = ad_array_new();
    if (!cedar_query(security, schedd,
                     &(AdQuery){CEDAR_QUERY_HISTORY, .constraint = recent, .until = earlier}, history,
                     error)) {
        g_prefix_error(error, "it gives no history: ");
        g_ptr_array_set_size(jobs, 0);
        return false;
    }
    *history_begins = history->len > 0 && !has_job(security, schedd, earlier) ? first_end(history) : 0;
    g_ptr_array_extend_and_steal(jobs, g_steal_pointer(&history));
    return true;
}
