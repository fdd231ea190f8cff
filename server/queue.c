#include "server/queue.h"

#define HISTORY_COUNTER "history"

typedef struct {
    int64_t id;
    int64_t jobs;
    int64_t proc_limit;
} Cluster;

struct JobQueue {
    Store *store;
    GHashTable *clusters; /* the set of Cluster, by id */
    GHashTable *owners;   /* a name, to a size_t that counts its jobs */
    size_t in_status[JOB_SUSPENDED + 1];
    GPtrArray *retired;
};

StoreKey job_key(JobId id)
{
    StoreKey key = store_key(id.cluster);
    if (id.proc >= 0)
        stpcpy(stpcpy(strchr(key.text, '\0'), "."), store_key(id.proc).text);
    return key;
}

JobQueue *queue_new(Store *store)
{
    JobQueue *queue = g_new(JobQueue, 1);
    *queue = (JobQueue){.store = store,
                        .clusters = g_hash_table_new_full(g_int64_hash, g_int64_equal, g_free, NULL),
                        .owners = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free),
                        .retired = ad_array_new()};
    return queue;
}

void queue_free(JobQueue *queue)
{
    g_hash_table_unref(queue->clusters);
    g_hash_table_unref(queue->owners);
    g_ptr_array_unref(queue->retired);
    g_free(queue);
}

static void count_job(JobQueue *queue, const Ad *job, int step)
{
    JobId id = job_id(job);
    Cluster *cluster = g_hash_table_lookup(queue->clusters, &id.cluster);
    if (cluster == NULL) {
        cluster = g_memdup2(&(Cluster){.id = id.cluster}, sizeof(Cluster));
        g_hash_table_add(queue->clusters, cluster);
    }
    cluster->proc_limit = MAX(cluster->proc_limit, id.proc + 1);
    if ((cluster->jobs += step) == 0)
        g_hash_table_remove(queue->clusters, &id.cluster);

    const char *owner = job_owner(job);
    size_t *owned = g_hash_table_lookup(queue->owners, owner);
    if (owned == NULL)
        g_hash_table_insert(queue->owners, g_strdup(owner), owned = g_new0(size_t, 1));
    if ((*owned += step) == 0)
        g_hash_table_remove(queue->owners, owner);

    queue->in_status[MIN(job_status(job), JOB_SUSPENDED)] += step;
}

void queue_index(JobQueue *queue, const StoreChange *change)
{
    if (change->table == STORE_HISTORY && change->after != NULL) {
        JobId id = job_id(change->after);
        Cluster *cluster = g_hash_table_lookup(queue->clusters, &id.cluster);
        if (cluster != NULL)
            cluster->proc_limit = MAX(cluster->proc_limit, id.proc + 1);
    }
    if (change->table != STORE_JOBS)
        return;
    if (change->after != NULL)
        count_job(queue, change->after, 1);
    if (change->before != NULL)
        count_job(queue, change->before, -1);
}

size_t queue_count_of_owner(const JobQueue *queue, const char *owner)
{
    const size_t *owned = g_hash_table_lookup(queue->owners, owner);
    return owned != NULL ? *owned : 0;
}

size_t queue_count_in_status(const JobQueue *queue, JobStatus status)
{
    return queue->in_status[status];
}

bool queue_has(const JobQueue *queue, JobId id)
{
    return id.proc < 0 ? g_hash_table_contains(queue->clusters, &id.cluster)
                       : store_get(queue->store, STORE_JOBS, job_key(id).text) != NULL;
}

int64_t queue_next_proc(const JobQueue *queue, int64_t cluster)
{
    return ((const Cluster *)g_hash_table_lookup(queue->clusters, &cluster))->proc_limit;
}

static void add_job(const JobQueue *queue, JobId id, GPtrArray *jobs)
{
    const Ad *job = store_get(queue->store, STORE_JOBS, job_key(id).text);
    if (job != NULL)
        g_ptr_array_add(jobs, (void *)ad_ref(job));
}

static void add_by_id(const JobQueue *queue, const GArray *ids, GPtrArray *jobs)
{
    const JobId *last = NULL;
    for (guint i = 0; i < ids->len; i++) {
        const JobId *id = &g_array_index(ids, JobId, i);
        if (last != NULL && last->cluster == id->cluster && (last->proc < 0 || last->proc == id->proc))
            continue;
        last = id;
        const Cluster *cluster = g_hash_table_lookup(queue->clusters, &id->cluster);
        if (id->proc >= 0)
            add_job(queue, *id, jobs);
        for (int64_t proc = 0; id->proc < 0 && cluster != NULL && proc < cluster->proc_limit; proc++)
            add_job(queue, (JobId){id->cluster, proc}, jobs);
    }
}

GPtrArray *queue_select(const JobQueue *queue, const Selector *selector)
{
    GPtrArray *jobs = ad_array_new();
    if (selector->ids->len > 0 && g_hash_table_size(selector->owners) == 0) {
        add_by_id(queue, selector->ids, jobs);
        return jobs;
    }
    GHashTableIter iter;
    void *job;
    for (store_iterate(queue->store, STORE_JOBS, &iter); g_hash_table_iter_next(&iter, NULL, &job);)
        if (selector_names(selector, job))
            g_ptr_array_add(jobs, (void *)ad_ref(job));
    return jobs;
}

void jobs_sort(GPtrArray *jobs)
{
    struct {
        JobId id;
        void *job;
    } *rows = g_malloc_n(jobs->len + 1, sizeof *rows);
    for (guint i = 0; i < jobs->len; i++) {
        rows[i].job = jobs->pdata[i];
        rows[i].id = job_id(rows[i].job);
    }
    qsort(rows, jobs->len, sizeof *rows, job_id_compare);
    for (guint i = 0; i < jobs->len; i++)
        jobs->pdata[i] = rows[i].job;
    g_free(rows);
}

void queue_retire(JobQueue *queue, const Ad *job)
{
    store_put(queue->store, STORE_JOBS, job_key(job_id(job)).text, NULL);
    g_ptr_array_add(queue->retired, (void *)job);
}

void queue_file_history(JobQueue *queue, size_t limit)
{
    Store *store = queue->store;
    const GPtrArray *retired = queue->retired;
    if (retired->len == 0 && store_count(store, STORE_HISTORY) <= limit)
        return;
    int64_t latest = store_counter(store, HISTORY_COUNTER);
    for (size_t i = retired->len - MIN(retired->len, limit); i < retired->len; i++)
        store_put(store, STORE_HISTORY, store_key(++latest).text, retired->pdata[i]);
    store_set_counter(store, HISTORY_COUNTER, latest);
    for (size_t kept = store_count(store, STORE_HISTORY); kept > limit; kept--)
        store_put(store, STORE_HISTORY, store_key(latest + 1 - (int64_t)kept).text, NULL);
    queue_forget_retired(queue);
}

void queue_forget_retired(JobQueue *queue)
{
    g_ptr_array_set_size(queue->retired, 0);
}

GPtrArray *queue_history(const JobQueue *queue, const Selector *selector)
{
    GPtrArray *jobs = ad_array_new();
    int64_t number = store_counter(queue->store, HISTORY_COUNTER);
    for (const Ad *job; (job = store_get(queue->store, STORE_HISTORY, store_key(number).text)); number--)
        if (selector_names(selector, job))
            g_ptr_array_add(jobs, (void *)ad_ref(job));
    return jobs;
}
