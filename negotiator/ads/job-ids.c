#include "negotiator/ads/job-ids.h"

#include "negotiator/pool/running-jobs.h"

#include <inttypes.h>

static bool has_ids(const Ad *job)
{
    return ad_lookup(job, NAME("ClusterId")) != NULL && ad_lookup(job, NAME("ProcId")) != NULL;
}

typedef struct {
    int64_t cluster; /* first, as the key */
    int64_t last_proc;
} ClusterEnd;

static ClusterEnd *cluster_end(GHashTable *ends, int64_t cluster)
{
    ClusterEnd *end = g_hash_table_lookup(ends, &cluster);
    if (end == NULL) {
        end = g_new(ClusterEnd, 1);
        *end = (ClusterEnd){cluster, -1};
        g_hash_table_add(ends, end);
    }
    return end;
}

static int64_t id_of(Evaluator *evaluator, const Ad *job, const Name *name)
{
    return MIN(ad_integer(evaluator, job, name, -1), INT64_MAX / 2);
}

void jobs_supply_ids(GPtrArray *jobs)
{
    guint first = 0;
    while (first < jobs->len && has_ids(jobs->pdata[first]))
        first++;
    if (first == jobs->len)
        return;

    g_autoptr(Evaluator) evaluator = evaluator_new(0);
    g_autoptr(GHashTable) ends = g_hash_table_new_full(g_int64_hash, g_int64_equal, g_free, NULL);
    int64_t last_cluster = 0;
    for (guint i = 0; i < jobs->len; i++) {
        ClusterEnd *end = cluster_end(ends, id_of(evaluator, jobs->pdata[i], NAME("ClusterId")));
        int64_t proc = id_of(evaluator, jobs->pdata[i], NAME("ProcId"));
        end->last_proc = MAX(end->last_proc, proc);
        last_cluster = MAX(last_cluster, end->cluster);
    }
    for (guint i = first; i < jobs->len; i++) {
        const Ad *job = jobs->pdata[i];
        if (has_ids(job))
            continue;
        AdBuilder *builder = ad_builder_new(job);
        int64_t proc = 0;
        if (ad_lookup(job, NAME("ClusterId")) == NULL)
            ad_builder_set(builder, NAME("ClusterId"), value_integer(++last_cluster));
        else
            proc = ++cluster_end(ends, id_of(evaluator, job, NAME("ClusterId")))->last_proc;
        if (ad_lookup(job, NAME("ProcId")) == NULL)
            ad_builder_set(builder, NAME("ProcId"), value_integer(proc));
        jobs->pdata[i] = (void *)ad_builder_end(builder);
        ad_unref(job);
    }
}

/* Slots' names by their JobId. Borrows from the evaluator and the ads. */
static GHashTable *hosts_by_job_id(Evaluator *evaluator, const GPtrArray *slots)
{
    GHashTable *hosts = g_hash_table_new(g_str_hash, g_str_equal);
    for (guint i = 0; i < slots->len; i++) {
        const char *id = ad_string(evaluator, slots->pdata[i], NAME("JobId"), NULL);
        if (id == NULL)
            continue;
        /* Jobs of different schedds may share an id, which then says nothing. */
        const char *name = ad_string(evaluator, slots->pdata[i], NAME("Name"), NULL);
        g_hash_table_insert(hosts, (void *)id, g_hash_table_contains(hosts, id) ? NULL : (void *)name);
    }
    return hosts;
}

void jobs_supply_hosts(GPtrArray *jobs, const GPtrArray *slots)
{
    g_autoptr(Evaluator) evaluator = evaluator_new(0);
    g_autoptr(GHashTable) hosts = NULL;
    for (guint i = 0; i < jobs->len; i++) {
        const Ad *job = jobs->pdata[i];
        if (!job_is_running(evaluator, job) || ad_lookup(job, NAME("RemoteHost")) != NULL)
            continue;
        if (hosts == NULL)
            hosts = hosts_by_job_id(evaluator, slots);
        g_autofree char *id =
            g_strdup_printf("%" PRId64 ".%" PRId64, id_of(evaluator, job, NAME("ClusterId")),
                            id_of(evaluator, job, NAME("ProcId")));
        const char *host = g_hash_table_lookup(hosts, id);
        if (host == NULL)
            continue;
        AdBuilder *builder = ad_builder_new(job);
        ad_builder_set_string(builder, NAME("RemoteHost"), host);
        jobs->pdata[i] = (void *)ad_builder_end(builder);
        ad_unref(job);
    }
}
