/* Cost. Each cycle looks at every local job that is idle or runs, outside the lock, and at no other job. */
#include "server/local-jobs.h"

#include "server/bulk.h"
#include "server/claim-lifecycle.h"
#include "server/starts.h"

#include <math.h>

enum {
    STARTS_PER_STEP = 100
};

/* A worker that was started with the server, or has lost it, connects within this time. */
static const double WORKER_WAIT_SECONDS = 3;
static const double POLL_SECONDS = 0.05;

struct LocalJobs {
    char *home;
    GHashTable *jobs; /* a set of the store's ads */
    GTree *hosts;     /* a name, to the store's ad */
};

static int compare_names(const void *a, const void *b, G_GNUC_UNUSED void *data)
{
    return strcmp(a, b);
}

LocalJobs *local_jobs_new(const char *home)
{
    LocalJobs *local = g_new(LocalJobs, 1);
    *local = (LocalJobs){g_canonicalize_filename(home, NULL), g_hash_table_new(NULL, NULL),
                         g_tree_new_full(compare_names, NULL, g_free, NULL)};
    return local;
}

void local_jobs_free(LocalJobs *local)
{
    g_free(local->home);
    g_hash_table_unref(local->jobs);
    g_tree_unref(local->hosts);
    g_free(local);
}

void local_jobs_index(LocalJobs *local, const StoreChange *change)
{
    if (change->table == STORE_JOBS) {
        g_hash_table_remove(local->jobs, change->before);
        if (change->after != NULL && job_is_local(change->after))
            g_hash_table_add(local->jobs, (void *)change->after);
    } else if (change->table == STORE_ADVERTISED) {
        g_tree_remove(local->hosts, change->key);
        if (change->after != NULL && slot_is_local_host(change->after))
            g_tree_insert(local->hosts, g_strdup(change->key), (void *)change->after);
    }
}

static GPtrArray *hosts_of(const LocalJobs *local)
{
    GPtrArray *hosts = ad_array_new();
    for (GTreeNode *node = g_tree_node_first(local->hosts); node != NULL; node = g_tree_node_next(node))
        g_ptr_array_add(hosts, (void *)ad_ref(g_tree_node_value(node)));
    return hosts;
}

static GPtrArray *await_hosts(const Session *session, GError **error)
{
    const LocalJobs *local = session->service->local_jobs;
    WITH_LOCK(session->service);
    double deadline = steady_clock() + WORKER_WAIT_SECONDS;
    while (g_tree_nnodes(local->hosts) == 0 && steady_clock() < deadline)
        if (!session_sleep(session, POLL_SECONDS, error))
            return NULL;
    return hosts_of(local);
}

bool local_jobs_check_universe(Evaluator *evaluator, const Ad *job, GError **error)
{
    return job_is_local(job) || !universe_is_local(ad_integer(evaluator, job, NAME("JobUniverse"), 0)) ||
           REFUSE(error, INVALID, "the JobUniverse of a scheduler or local job must be a plain integer");
}

static bool check_job(Evaluator *evaluator, const GPtrArray *hosts, const Ad *job, GError **error)
{
    evaluator_reset(evaluator);
    g_autoptr(GString) why = g_string_new(NULL);
    if (ad_number(evaluator, job, NAME("RequestGPUs"), 0) > 0)
        g_string_append(why, "it takes no slot, and so gets no GPU");
    else if (local_host_for(evaluator, hosts, job, why) != NULL)
        return true;
    return REFUSE(error, CONFLICT, "cannot run a job of the scheduler or local universe: %s", why->str);
}

bool local_jobs_check_submit(const Session *session, const GPtrArray *jobs, GError **error)
{
    guint first = 0;
    while (first < jobs->len && !job_is_local(jobs->pdata[first]))
        first++;
    bool is_allowed = first == jobs->len;
    if (!is_allowed &&
        !config_get_boolean(session->settings->config, "SUBMIT_UNSUPPORTED_JOBS", &is_allowed, error))
        return false;
    if (is_allowed)
        return true;
    g_autoptr(GPtrArray) hosts = await_hosts(session, error);
    g_autoptr(Evaluator) evaluator = evaluator_new(time(NULL));
    for (guint i = first; hosts != NULL && i < jobs->len; i++)
        if (job_is_local(jobs->pdata[i]) && !check_job(evaluator, hosts, jobs->pdata[i], error))
            return false;
    return hosts != NULL;
}

typedef struct {
    const Ad *job, *host;
} LocalStart;

/* Needs no lock. Gives the seconds until a job's pause is over. */
static double choose(const Settings *settings, const GPtrArray *hosts, GPtrArray *jobs, int64_t now,
                     GArray *starts)
{
    jobs_sort(jobs);
    g_autoptr(Evaluator) evaluator = evaluator_new_with_maps(now, config_user_maps(settings->config));
    g_autoptr(LocalPass) pass = local_pass_new(&settings->local_policy, evaluator, hosts, jobs, now);
    double again = INFINITY;
    for (guint i = 0; i < jobs->len; i++) {
        const Ad *job = jobs->pdata[i];
        const Ad *host = local_job_waits(job) ? local_pass_admit(pass, job, NULL) : NULL;
        int64_t expiration = literal_integer(job, NAME("JobCoolDownExpiration"));
        if (host != NULL)
            g_array_append_vals(starts, &(LocalStart){job, host}, 1);
        else if (expiration > now)
            again = fmin(again, (double)(expiration - now));
        evaluator_reset(evaluator);
    }
    return again;
}

/* A job or a host that has changed meanwhile has asked for another cycle. */
static void start(Service *service, const LocalStart *chosen)
{
    const Ad *host = store_get(service->store, STORE_ADVERTISED, literal_text(chosen->host, NAME("Name")));
    if (host != chosen->host || !g_hash_table_contains(service->local_jobs->jobs, chosen->job))
        return;
    AdBuilder *claim = local_claim_new(service->evaluator, host, chosen->job, service->now);
    ad_builder_set_string(claim, NAME("PoolHome"), service->local_jobs->home);
    claims_open(service, claim, starts_take_claim_number(service), host, chosen->job, false);
}

double local_jobs_start(Service *service)
{
    const LocalJobs *local = service->local_jobs;
    if (g_hash_table_size(local->jobs) == 0 || g_tree_nnodes(local->hosts) == 0)
        return INFINITY;
    g_autoptr(Settings) settings = settings_ref(service->settings);
    g_autoptr(GPtrArray) hosts = hosts_of(local);
    g_autoptr(GPtrArray) jobs = ad_array_new();
    GHashTableIter iter;
    void *job;
    for (g_hash_table_iter_init(&iter, local->jobs); g_hash_table_iter_next(&iter, &job, NULL);)
        g_ptr_array_add(jobs, (void *)ad_ref(job));
    int64_t now = service->now;

    service_unlock(service);
    g_autoptr(GArray) starts = g_array_new(FALSE, FALSE, sizeof(LocalStart));
    double again = choose(settings, hosts, jobs, now, starts);
    service_join(service);

    for (guint i = 0; i < starts->len && settings == service->settings; i++) {
        start(service, &g_array_index(starts, LocalStart, i));
        if (((i + 1) % STARTS_PER_STEP == 0 || i + 1 == starts->len) && !bulk_try_step(service))
            return BULK_RETRY_SECONDS;
    }
    return again;
}
