#include "server/queue.h"

#define HISTORY_COUNTER "history"

struct JobQueue {
    Store *store;
    JobIndex *index;
    GHashTable *owners; /* a name, to a size_t that counts its jobs */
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
                        .index = job_index_new(),
                        .owners = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free),
                        .retired = ad_array_new()};
    return queue;
}

void queue_free(JobQueue *queue)
{
    job_index_free(queue->index);
    g_hash_table_unref(queue->owners);
    g_ptr_array_unref(queue->retired);
    g_free(queue);
}

static void count_for_owner(JobQueue *queue, const Ad *job, int step)
{
    const char *owner = job_owner(job);
    size_t *owned = g_hash_table_lookup(queue->owners, owner);
    if (owned == NULL)
        g_hash_table_insert(queue->owners, g_strdup(owner), owned = g_new0(size_t, 1));
    if ((*owned += step) == 0)
        g_hash_table_remove(queue->owners, owner);
}

void queue_index(JobQueue *queue, const StoreChange *change)
{
    if (change->table == STORE_HISTORY && change->after != NULL)
        job_index_note_used(queue->index, job_id(change->after));
    if (change->table == STORE_JOBS)
        job_index_put(queue->index, change->before, change->after);
    else if (change->table != STORE_ARRIVING)
        return;
    if (change->after != NULL)
        count_for_owner(queue, change->after, 1);
    if (change->before != NULL)
        count_for_owner(queue, change->before, -1);
}

JobIndex *queue_job_index(const JobQueue *queue)
{
    return queue->index;
}

size_t queue_count_of_owner(const JobQueue *queue, const char *owner)
{
    const size_t *owned = g_hash_table_lookup(queue->owners, owner);
    return owned != NULL ? *owned : 0;
}

size_t queue_count_in_status(const JobQueue *queue, JobStatus status)
{
    return job_index_count_in_status(queue->index, status);
}

int64_t queue_next_proc(const JobQueue *queue, int64_t cluster)
{
    return job_index_proc_limit(queue->index, cluster);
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
