/* A list is fetched far more often than it changes, and then mostly by losing jobs from its head. So a
 * request that is listed again keeps its jobs in the pool, and an update costs only what differs. */
#include "htcondor/request-list.h"

#include "classad/job-status.h"

#include <string.h>

enum {
    LOOK_AHEAD = 64,
    /* With more, the pool's jobs keep the id of one that has left, which shows only in reasons. */
    MOST_JOBS_RENAMED = 1000,
};

RequestList *request_list_new(const Ad *submitter, bool advertised, double now)
{
    RequestList *list = g_new(RequestList, 1);
    *list = (RequestList){ad_ref(submitter), advertised, g_ptr_array_new(), .rejected_at = now,
                          .all_rejected_at = now};
    return list;
}

void request_list_free(RequestList *list)
{
    g_assert(list->requests->len == 0);
    ad_unref(list->submitter);
    g_ptr_array_unref(list->requests);
    g_clear_pointer(&list->answers, negotiate_call_free);
    g_free(list);
}

const char *request_list_submitter(const RequestList *list)
{
    return literal_text(list->submitter, NAME("Name"));
}

const char *submitter_schedd_address(const Ad *submitter)
{
    const char *address = literal_text(submitter, NAME("ScheddIpAddr"));
    return *address != '\0' ? address : literal_text(submitter, NAME("MyAddress"));
}

IpVersions request_list_ip_versions(const RequestList *list)
{
    return ip_versions_of(submitter_schedd_address(list->submitter));
}

NegotiateCall *request_list_answers(RequestList *list)
{
    if (list->answers == NULL)
        list->answers = negotiate_call_new(list->submitter, list->advertised);
    return list->answers;
}

static bool set_count(JobRequest *request, CycleDriver *driver, uint32_t count)
{
    GPtrArray *entries = request->entries;
    guint before = entries->len;
    for (guint i = count; i < before; i++)
        driver_put_at(driver, ENTRY_JOB, (DriverEntry **)&entries->pdata[i], NULL, NULL);
    g_ptr_array_set_size(entries, (gint)count);
    for (guint i = before; i < count; i++)
        driver_put_at(driver, ENTRY_JOB, (DriverEntry **)&entries->pdata[i], request->job, request);
    return count != before;
}

void request_take_job(JobRequest *request, CycleDriver *driver)
{
    g_assert(request->entries->len > 0);
    set_count(request, driver, request->entries->len - 1);
    request->list->expected_jobs -= request->list->expected_jobs > 0;
}

void request_list_drop_unsent(RequestList *list, CycleDriver *driver, const GPtrArray *matches)
{
    g_autoptr(GHashTable) gone = autocluster_table_new();
    for (guint i = 0; i < matches->len; i++)
        if (!((const MatchAnswer *)matches->pdata[i])->sent)
            autocluster_table_add(gone, ((const MatchAnswer *)matches->pdata[i])->request, list);
    for (guint i = 0; i < list->requests->len; i++)
        if (autocluster_table_find(gone, ((const JobRequest *)list->requests->pdata[i])->ad) != NULL)
            set_count(list->requests->pdata[i], driver, 0);
}

static bool request_drop(JobRequest *request, CycleDriver *driver)
{
    bool had_jobs = set_count(request, driver, 0);
    ad_unref(request->ad);
    ad_unref(request->job);
    g_ptr_array_unref(request->entries);
    g_free(request);
    return had_jobs;
}

/* A request always has its GlobalJobId, which by default ends in the time of submission. */
static int64_t submission_time(const Ad *request)
{
    const char *id = literal_text(request, NAME("GlobalJobId"));
    const char *last = strrchr(id, '#');
    guint64 seconds = 0;
    return last != NULL && g_ascii_string_to_unsigned(last + 1, 10, 1, INT64_MAX, &seconds, NULL)
               ? (int64_t)seconds
               : time(NULL);
}

static JobRequest *request_new(RequestList *list, const Ad *ad, int64_t place, bool in_order)
{
    AdBuilder *job = ad_builder_new(ad);
    ad_builder_set_string(job, NAME("HaggleSubmitter"), request_list_submitter(list));
    ip_versions_require(job, request_list_ip_versions(list));
    ad_builder_set(job, NAME("JobStatus"), value_integer(JOB_IDLE));
    if (ad_lookup(ad, NAME("QDate")) == NULL)
        ad_builder_set(job, NAME("QDate"), value_integer(submission_time(ad)));
    if (in_order)
        ad_builder_set(job, NAME("PreJobPrio1"), value_integer(-place));
    JobRequest request = {list, ad_ref(ad), ad_builder_end(job), g_ptr_array_new(), place, NULL};
    return g_memdup2(&request, sizeof request);
}

static bool is_same_request(const JobRequest *request, const ListedRequest *listed)
{
    if (!ads_agree_on(request->ad, listed->ad, NAME("ClusterId")) ||
        request_autocluster(request->ad) != request_autocluster(listed->ad) ||
        ad_size(request->ad) != ad_size(listed->ad))
        return false;
    const Name *name;
    const Expr *expr;
    for (AdIter iter = {.ad = listed->ad}; ad_iter_next(&iter, &name, &expr);) {
        bool names_job = name_equal(name, NAME("ProcId")) || name_equal(name, NAME("GlobalJobId"));
        if (!name_equal(name, NAME("_condor_RESOURCE_COUNT")) &&
            !(names_job && listed->count > MOST_JOBS_RENAMED) && !ads_agree_on(request->ad, listed->ad, name))
            return false;
    }
    return true;
}

bool request_list_update(RequestList *list, CycleDriver *driver, const GArray *listed, bool in_order)
{
    g_autoptr(GPtrArray) old = list->requests;
    list->requests = g_ptr_array_new();
    list->jobs = (IdleJobs){0};
    list->has_affinity = false;
    bool changed = false;
    guint next = 0; /* the old requests before this have been kept or dropped */
    int64_t place = 0;
    for (guint i = 0; listed != NULL && i < listed->len; i++) {
        const ListedRequest *fresh = &g_array_index(listed, ListedRequest, i);
        JobRequest *request = NULL;
        for (guint k = next; request == NULL && k < MIN(old->len, next + LOOK_AHEAD); k++)
            if (((JobRequest *)old->pdata[k])->place > place && is_same_request(old->pdata[k], fresh))
                request = old->pdata[k];
        if (request != NULL) {
            while (old->pdata[next++] != request)
                changed |= request_drop(old->pdata[next - 1], driver);
            ad_unref(request->ad);
            request->ad = ad_ref(fresh->ad);
        } else {
            request = request_new(list, fresh->ad, place + 1, in_order);
        }
        place = request->place;
        changed |= set_count(request, driver, fresh->count);
        g_ptr_array_add(list->requests, request);
        idle_jobs_add(&list->jobs, request->ad);
        list->has_affinity |= job_has_affinity(request->ad);
    }
    while (next < old->len)
        changed |= request_drop(old->pdata[next++], driver);
    return changed;
}
