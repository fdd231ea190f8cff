/* One submitter's idle jobs in queue order, as runs of equal jobs.
 *
 * The jobs are in one array, with NULL where one has left, and each knows its position. Once settled, they
 * are sorted, the runs cover them all, no run is empty or continues the one before, and the gaps are at most
 * half. Adding at the end, or removing at either end of a run, keeps the runs; any other change costs a pass
 * at the next idle_queue_settle(), and a sort of what came out of order. */
#include "negotiator/pool/pool-private.h"

#include <stdlib.h>
#include <string.h>

void idle_queue_init(IdleQueue *queue)
{
    *queue = (IdleQueue){.runs = g_array_new(FALSE, FALSE, sizeof(JobRun))};
}

void idle_queue_clear(IdleQueue *queue)
{
    g_free(queue->jobs);
    g_array_unref(queue->runs);
}

static const char *global_id(const Job *job)
{
    const Expr *id = ad_lookup(job->ad, NAME("GlobalJobId"));
    bool is_text = id != NULL && expr_kind(id) == EXPR_LITERAL && expr_literal(id).type == VALUE_STRING;
    return is_text ? expr_literal(id).string : "";
}

/* Of two pairs of priorities that differ, the higher comes first. */
static inline int compare_pairs(const int32_t *a, const int32_t *b)
{
    size_t deciding = a[0] == b[0];
    return a[deciding] > b[deciding] ? -1 : 1;
}

static inline int compare_jobs(const Job *a, const Job *b)
{
    if (memcmp(a->pre_priority, b->pre_priority, sizeof a->pre_priority) != 0)
        return compare_pairs(a->pre_priority, b->pre_priority);
    if (a->priority != b->priority)
        return a->priority > b->priority ? -1 : 1;
    if (memcmp(a->post_priority, b->post_priority, sizeof a->post_priority) != 0)
        return compare_pairs(a->post_priority, b->post_priority);
    int order = job_compare_ids(a, b);
    return order != 0 || a->ad == b->ad ? order : strcmp(global_id(a), global_id(b));
}

static int compare_places(const void *a, const void *b)
{
    return compare_jobs(*(Job *const *)a, *(Job *const *)b);
}

static JobRun *run_at(const IdleQueue *queue, guint index)
{
    return &g_array_index(queue->runs, JobRun, index);
}

static void put(IdleQueue *queue, uint32_t position, Job *job)
{
    queue->jobs[position] = job;
    job_entry(job)->position = position;
}

static bool continues(const JobRun *run, const Job *job)
{
    return run->autocluster == job->autocluster && run->jobs[run->count - 1]->priority == job->priority;
}

static void extend_runs(IdleQueue *queue, uint32_t position)
{
    Job *const *place = &queue->jobs[position];
    JobRun *last = queue->runs->len > 0 ? run_at(queue, queue->runs->len - 1) : NULL;
    if (last != NULL && last->count > 0 && last->jobs + last->count == place && continues(last, *place))
        last->count++;
    else
        g_array_append_vals(queue->runs, &(JobRun){(*place)->autocluster, place, 1}, 1);
}

static void close_gaps(IdleQueue *queue)
{
    uint32_t kept = 0;
    for (uint32_t i = 0; i < queue->length; i++)
        if (queue->jobs[i] != NULL)
            put(queue, kept++, queue->jobs[i]);
    queue->length = kept;
}

/* Runs point into the array, so they move with it. */
static void grow(IdleQueue *queue)
{
    g_autofree Job **old = queue->jobs;
    queue->room = MAX(queue->room * 2, 16);
    queue->jobs = g_new(Job *, queue->room);
    if (old != NULL)
        memcpy(queue->jobs, old, queue->length * sizeof(Job *));
    for (guint i = 0; !queue->rebuild && i < queue->runs->len; i++)
        run_at(queue, i)->jobs = queue->jobs + (run_at(queue, i)->jobs - old);
}

void idle_queue_add(IdleQueue *queue, Job *job)
{
    if (queue->length == queue->room)
        grow(queue);
    if (queue->length > 0 && compare_jobs(queue->jobs[queue->length - 1], job) > 0)
        queue->rebuild = queue->unsorted = true;
    put(queue, queue->length++, job);
    if (!queue->rebuild)
        extend_runs(queue, queue->length - 1);
}

void idle_queue_add_like_last(IdleQueue *queue, Job *job)
{
    if (queue->length == queue->room || queue->jobs[queue->length - 1]->proc >= job->proc) {
        idle_queue_add(queue, job);
        return;
    }
    put(queue, queue->length++, job);
    if (!queue->rebuild)
        run_at(queue, queue->runs->len - 1)->count++;
}

static JobRun *run_holding(const IdleQueue *queue, Job *const *place)
{
    guint low = 0;
    for (guint high = queue->runs->len; high - low > 1;) {
        guint middle = (low + high) / 2;
        if (run_at(queue, middle)->jobs <= place)
            low = middle;
        else
            high = middle;
    }
    return run_at(queue, low);
}

static void remove_from_run(IdleQueue *queue, Job *const *place)
{
    JobRun *run = run_holding(queue, place);
    run->count--;
    if (place == run->jobs && run->count > 0)
        run->jobs++;
    else if (place != run->jobs + run->count)
        queue->rebuild = true;
}

void idle_queue_remove(IdleQueue *queue, Job *job)
{
    Job **place = &queue->jobs[job_entry(job)->position];
    *place = NULL;
    if (!queue->rebuild)
        remove_from_run(queue, place);
    while (queue->length > 0 && queue->jobs[queue->length - 1] == NULL)
        queue->length--;
    while (!queue->rebuild && queue->runs->len > 0 && run_at(queue, queue->runs->len - 1)->count == 0)
        g_array_set_size(queue->runs, queue->runs->len - 1);
}

/* Sorts what is out of order at the end, and merges it in. */
static void sort(IdleQueue *queue)
{
    uint32_t sorted = MIN(queue->length, 1);
    while (sorted < queue->length && compare_jobs(queue->jobs[sorted - 1], queue->jobs[sorted]) <= 0)
        sorted++;
    uint32_t rest = queue->length - sorted;
    if (rest == 0)
        return;
    g_autofree Job **tail = g_memdup2(queue->jobs + sorted, rest * sizeof(Job *));
    qsort(tail, rest, sizeof(Job *), compare_places);
    for (uint32_t end = queue->length; rest > 0;) {
        bool from_tail = sorted == 0 || compare_jobs(queue->jobs[sorted - 1], tail[rest - 1]) <= 0;
        put(queue, --end, from_tail ? tail[--rest] : queue->jobs[--sorted]);
    }
}

static void rebuild(IdleQueue *queue)
{
    close_gaps(queue);
    if (queue->unsorted)
        sort(queue);
    g_array_set_size(queue->runs, 0);
    for (uint32_t i = 0; i < queue->length; i++)
        extend_runs(queue, i);
    queue->rebuild = queue->unsorted = false;
}

static void move(IdleQueue *queue, Job *const *from, Job *const *to)
{
    Job *job = *from;
    queue->jobs[from - queue->jobs] = NULL;
    put(queue, (uint32_t)(to - queue->jobs), job);
}

/* Moves the shorter of two runs across the gap between them. */
static void join(IdleQueue *queue, JobRun *first, const JobRun *second)
{
    if (first->count <= second->count) {
        for (uint32_t i = 1; i <= first->count; i++)
            move(queue, first->jobs + first->count - i, second->jobs - i);
        first->jobs = second->jobs - first->count;
    } else {
        for (uint32_t i = 0; i < second->count; i++)
            move(queue, second->jobs + i, first->jobs + first->count + i);
    }
    first->count += second->count;
}

void idle_queue_settle(IdleQueue *queue)
{
    guint kept = 0;
    size_t job_count = 0;
    for (guint i = 0; !queue->rebuild && i < queue->runs->len; i++) {
        JobRun run = *run_at(queue, i);
        job_count += run.count;
        if (run.count == 0)
            continue;
        JobRun *last = kept > 0 ? run_at(queue, kept - 1) : NULL;
        if (last != NULL && last->autocluster == run.autocluster && continues(last, run.jobs[0]))
            join(queue, last, &run);
        else
            *run_at(queue, kept++) = run;
    }
    if (queue->rebuild || queue->length > 2 * job_count) {
        rebuild(queue);
        return;
    }
    g_array_set_size(queue->runs, kept);
    while (queue->length > 0 && queue->jobs[queue->length - 1] == NULL)
        queue->length--;
}

#ifdef CHECK_INVARIANTS
bool idle_queue_is_sound(const IdleQueue *queue)
{
    const Job *last = NULL;
    uint32_t job_count = 0, gaps = 0;
    for (guint i = 0; i < queue->runs->len; i++) {
        const JobRun *run = run_at(queue, i);
        g_assert(run->count > 0 && (i == 0 || !continues(run - 1, run->jobs[0])));
        for (Job *const *place = run->jobs; place < run->jobs + run->count; last = *place++) {
            g_assert(continues(run, *place) && place == &queue->jobs[job_entry(*place)->position]);
            g_assert(last == NULL || compare_jobs(last, *place) <= 0);
        }
        job_count += run->count;
    }
    for (uint32_t i = 0; i < queue->length; i++)
        gaps += queue->jobs[i] == NULL;
    g_assert(job_count + gaps == queue->length && gaps <= job_count);
    return true;
}
#endif
