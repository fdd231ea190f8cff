#include "server/submissions.h"

#include "collector/rpc/ad-list.h"
#include "negotiator/ads/defaults.h"
#include "negotiator/ads/requests.h"
#include "server/arrivals.h"
#include "server/cluster.h"
#include "server/hold-counts.h"
#include "server/jobs.h"
#include "server/local-jobs.h"
#include "server/materialize.h"
#include "server/other-removals.h"

void session_release_clusters(Session *session)
{
    if (session->reserved == 0)
        return;
    WITH_LOCK(session->service);
    if (session->service->last_cluster == session->first_reserved + session->reserved - 1)
        session->service->last_cluster -= session->reserved;
    session->reserved = 0;
}

static void reserve(Session *session, uint32_t clusters)
{
    session_release_clusters(session);
    WITH_LOCK(session->service);
    session->first_reserved = session->service->last_cluster + 1;
    session->reserved = clusters;
    session->service->last_cluster += clusters;
}

bool answer_reserve(Session *session, const Haggle__Reserve *request, Haggle__Reply *reply, GError **error)
{
    if (request->clusters > session->settings->jobs_per_owner && !session->is_administrator)
        return refuse_too_many_jobs(session->settings, session->user, error);
    reserve(session, request->clusters);
    reply->first_cluster = session->first_reserved;
    return true;
}

typedef struct {
    const Session *session;
    Defaults *defaults;
    Evaluator *evaluator;
    const Expr *owner;
    GHashTable *warnings;
} Admitter;

/* An ad may come from `haggle q -long`, with the marks of an earlier life. */
static const Ad *as_new(const Admitter *admitter, const Ad *job)
{
    AdBuilder *builder = ad_builder_new(job);
    if (ad_lookup(job, NAME("Owner")) == NULL &&
        (ad_lookup(job, NAME("User")) == NULL || !admitter->session->is_administrator))
        ad_builder_take(builder, NAME("Owner"), expr_ref(admitter->owner));
    bool held = ad_integer(admitter->evaluator, job, NAME("JobStatus"), JOB_IDLE) == JOB_HELD;
    JobStatus status = held ? JOB_HELD : JOB_IDLE;
    if (job_status(job) != status || ad_literal(job, NAME("JobStatus")).type != VALUE_INTEGER)
        ad_builder_set(builder, NAME("JobStatus"), value_integer(status));
    bool has_reason = ad_lookup(job, NAME("HoldReason")) != NULL;
    if (held && !has_reason)
        ad_builder_set_string(builder, NAME("HoldReason"), "submitted on hold at user's request");
    if (held && (!has_reason || ad_lookup(job, NAME("HoldReasonCode")) == NULL))
        ad_builder_set(builder, NAME("HoldReasonCode"), value_integer(HOLD_CODE_SUBMITTED_ON_HOLD));
    restart_forget(builder);
    materialize_mark(builder, admitter->evaluator, job);
    const Name *of_run[] = {NAME("RemoteHost"),       NAME("JobCurrentStartDate"), NAME("AssignedCpus"),
                            NAME("AssignedGPUs"),     NAME("NumJobCompletions"),   NAME("NumHolds"),
                            NAME("NumHoldsByReason"), NAME("TotalSuspensions")};
    for (size_t i = 0; i < G_N_ELEMENTS(of_run); i++)
        if (ad_lookup(job, of_run[i]) != NULL)
            ad_builder_remove(builder, of_run[i]);
    if (held)
        hold_counts_add(builder, HOLD_CODE_SUBMITTED_ON_HOLD);
    return ad_builder_end(builder);
}

static bool admit(const Admitter *admitter, const Ad **job, GError **error)
{
    evaluator_reset(admitter->evaluator);
    g_autoptr(ConstAd) sent = ad_ref(*job);
    if (ad_size(sent) > MAX_JOB_ATTRIBUTES)
        return REFUSE(error, LIMIT, "a job may have at most %d attributes", MAX_JOB_ATTRIBUTES);
    if (g_ascii_strcasecmp(literal_string(sent, NAME("MyType")) ?: "Job", "Machine") == 0)
        return REFUSE(error, INVALID, "it is a slot; `haggle advertise` takes those");
    ad_unref(*job);
    *job = as_new(admitter, sent);
    requests_enforce(job);
    return defaults_complete_job(admitter->defaults, job, error) &&
           job_check_identity(admitter->session, job, error) &&
           local_jobs_check_universe(admitter->evaluator, *job, error) && other_removals_check(*job, error) &&
           job_policy_admits(admitter->session->settings->job_policy, admitter->evaluator, *job,
                             admitter->warnings, error);
}

static bool admit_all(const Session *session, GPtrArray *jobs, GHashTable *warnings, GError **error)
{
    if (jobs->len > session->settings->jobs_per_owner && !session->is_administrator)
        return refuse_too_many_jobs(session->settings, session->user, error);
    g_autoptr(Defaults) defaults = defaults_new(session->settings->config, error);
    g_autoptr(Evaluator) evaluator =
        evaluator_new_with_maps(time(NULL), config_user_maps(session->settings->config));
    g_autoptr(ConstExpr) owner = expr_from_string(session->user);
    Admitter admitter = {session, defaults, evaluator, owner, warnings};
    for (guint i = 0; defaults != NULL && i < jobs->len; i++) {
        if (!admit(&admitter, (const Ad **)&jobs->pdata[i], error)) {
            if (jobs->len > 1)
                g_prefix_error(error, "job %u of %u: ", i + 1, jobs->len);
            return false;
        }
    }
    return defaults != NULL;
}

static const Ad *stamp_new(PoolClock clock)
{
    Value now = value_integer((int64_t)pool_clock_read(clock));
    AdBuilder *stamp = ad_builder_new(NULL);
    ad_builder_set_string(stamp, NAME("MyType"), "Job");
    ad_builder_set(stamp, NAME("QDate"), now);
    ad_builder_set(stamp, NAME("EnteredCurrentStatus"), now);
    return ad_builder_end(stamp);
}

static bool sizes_add_up(const uint32_t *sizes, size_t count, size_t total)
{
    uint64_t sum = 0;
    for (size_t i = 0; i < count; i++) {
        if (sizes[i] == 0)
            return false;
        sum += sizes[i];
    }
    return sum == total;
}

static void add_warning(G_GNUC_UNUSED void *name, void *words, void *text)
{
    g_string_append_printf(text, "%s\n", (const char *)words);
}

static bool submit(Session *session, const Haggle__Submit *request, Haggle__Reply *reply, GString *text,
                   GError **error)
{
    g_autoptr(GPtrArray) jobs = ad_array_new();
    if (!ad_list_unpack_cached(request->jobs, session->service->expressions, jobs, error))
        return false;
    uint32_t all = jobs->len;
    const uint32_t *sizes = request->n_cluster_sizes > 0 ? request->cluster_sizes : &all;
    size_t clusters = MAX(request->n_cluster_sizes, 1);
    if (all == 0)
        return REFUSE(error, INVALID, "there is no job to submit");
    if (!sizes_add_up(sizes, clusters, all))
        return REFUSE(error, INVALID, "the clusters' sizes do not divide the %u jobs", all);
    if (session->reserved > 0 && session->reserved < clusters)
        return REFUSE(error, INVALID, "there are %zu clusters, but ids were reserved for %u", clusters,
                      session->reserved);
    g_autoptr(GHashTable) warnings = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, g_free);
    if (!admit_all(session, jobs, warnings, error) || !local_jobs_check_submit(session, jobs, error))
        return false;
    if (session->reserved == 0)
        reserve(session, clusters);
    int64_t first = session->first_reserved;
    PoolClock clock = pool_clock_take();
    g_autoptr(ConstAd) stamp = stamp_new(clock);
    if (!clusters_form(jobs, sizes, clusters, first, stamp, error) ||
        !arrivals_enqueue(session->service, jobs, clock, error))
        return false;
    session->first_reserved += (int64_t)clusters;
    session->reserved -= clusters;
    reply->first_cluster = first;
    reply->count = all;
    g_hash_table_foreach(warnings, add_warning, text);
    reply->text = text->str;
    g_message("%s submitted %u job%s from cluster %s", session->user, all, all == 1 ? "" : "s",
              store_key(first).text);
    return true;
}

bool answer_submit(Session *session, const Haggle__Submit *request, Haggle__Reply *reply, GString *text,
                   GError **error)
{
    bool queued = submit(session, request, reply, text, error);
    session_release_clusters(session);
    return queued;
}
