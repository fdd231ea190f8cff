/* A bulk submit (bulk.h) first writes its jobs to STORE_ARRIVING, where nobody sees them, under a note of
 * their clusters. The commit that removes the note decides it. The jobs then move to the queue, in memory
 * alone. */
#include "server/arrivals.h"

#include "server/bulk.h"
#include "server/event-outbox.h"
#include "server/events.h"
#include "server/timeline.h"

#define FIRST_ARRIVING_COUNTER "first arriving cluster"
#define LAST_ARRIVING_COUNTER "last arriving cluster"

typedef struct {
    Service *service;
    const GPtrArray *jobs;
    PoolClock clock;
    guint step;
} Arrival;

bool refuse_too_many_jobs(const Settings *settings, const char *owner, GError **error)
{
    return REFUSE(error, LIMIT, "%s may have at most %u jobs in the queue (MAX_JOBS_PER_OWNER)", owner,
                  settings->jobs_per_owner);
}

static StoreKey key_at(const Arrival *arrival, guint position)
{
    return job_key(job_id(arrival->jobs->pdata[position]));
}

static int64_t last_cluster(const Arrival *arrival)
{
    return job_id(arrival->jobs->pdata[arrival->jobs->len - 1]).cluster;
}

/* One step's jobs. */
static bool put_jobs(const Arrival *arrival, StoreTable table, guint first, GError **error)
{
    Service *service = arrival->service;
    ClockStep clock_step = clock_step_by(pool_clock_step(arrival->clock, service->clock));
    for (guint i = first; i < MIN(first + arrival->step, arrival->jobs->len); i++) {
        const Ad *job = arrival->jobs->pdata[i];
        if (queue_count_of_owner(service->queue, job_owner(job)) >= service->settings->jobs_per_owner)
            return refuse_too_many_jobs(service->settings, job_owner(job), error);
        store_take(service->store, table, key_at(arrival, i).text,
                   clock_step.seconds != 0 ? clock_step_job(clock_step, job) : ad_ref(job));
    }
    return true;
}

static bool decide(const Arrival *arrival, GError **error)
{
    Service *service = arrival->service;
    store_set_counter(service->store, CLUSTER_COUNTER,
                      MAX(last_cluster(arrival), store_counter(service->store, CLUSTER_COUNTER)));
    events_note_submits(service, (const Ad *const *)arrival->jobs->pdata, arrival->jobs->len);
    service->counts.jobs_submitted += arrival->jobs->len;
    return service_commit(service, COMMIT_BOUNDED, error);
}

static void remove_note(Store *store)
{
    store_put(store, STORE_COUNTERS, FIRST_ARRIVING_COUNTER, NULL);
    store_put(store, STORE_COUNTERS, LAST_ARRIVING_COUNTER, NULL);
}

static bool write_arriving(const Arrival *arrival, GError **error)
{
    Service *service = arrival->service;
    store_set_counter(service->store, FIRST_ARRIVING_COUNTER, job_id(arrival->jobs->pdata[0]).cluster);
    store_set_counter(service->store, LAST_ARRIVING_COUNTER, last_cluster(arrival));
    for (guint first = 0; first < arrival->jobs->len; first += arrival->step) {
        if (!put_jobs(arrival, STORE_ARRIVING, first, error) ||
            !service_commit(service, COMMIT_UNSYNCED, error))
            return false;
        service_yield(service);
    }
    remove_note(service->store);
    return decide(arrival, error);
}

static bool enqueue_in_steps(const Arrival *arrival, GError **error)
{
    Service *service = arrival->service;
    bool decided = write_arriving(arrival, error);
    if (store_is_changed(service->store))
        service_rollback(service);
    for (guint i = 0; store_count(service->store, STORE_ARRIVING) > 0; i++) {
        if (decided)
            store_move(service->store, STORE_ARRIVING, STORE_JOBS, key_at(arrival, i).text);
        else
            store_put(service->store, STORE_ARRIVING, key_at(arrival, i).text, NULL);
        if ((i + 1) % arrival->step == 0)
            bulk_end_step(service);
    }
    remove_note(service->store);
    bulk_end_step(service);
    return decided;
}

static bool enqueue(Service *service, const GPtrArray *jobs, PoolClock clock, GError **error)
{
    ChangeSize size = {.jobs = jobs->len, .weight = jobs->len};
    const Ad *base = NULL;
    /* One job is never a bulk change. */
    for (guint i = 0; jobs->len > 1 && i < jobs->len; i++) {
        const Ad *job = jobs->pdata[i];
        if (!change_size_add(&size, job, error) ||
            (job->base != NULL && job->base != base && !change_size_add(&size, job->base, error)))
            return false;
        base = job->base;
    }
    if (change_is_bulk(size)) {
        IN_BULK(service);
        WITH_LOCK(service);
        return store_has_room(service->store, size.bytes, error) &&
               enqueue_in_steps(&(Arrival){service, jobs, clock, change_step(size)}, error);
    }
    Arrival arrival = {service, jobs, clock, jobs->len};
    WITH_LOCK(service);
    return put_jobs(&arrival, STORE_JOBS, 0, error) && decide(&arrival, error);
}

/* A reader that starts right after the submit must find the jobs in their log. */
bool arrivals_enqueue(Service *service, const GPtrArray *jobs, PoolClock clock, GError **error)
{
    if (!job_has_log(jobs->pdata[0]) && !job_has_log(jobs->pdata[jobs->len - 1]))
        return enqueue(service, jobs, clock, error);
    int64_t earlier = events_latest(service_join(service));
    service_unlock(service);
    if (!enqueue(service, jobs, clock, error))
        return false;
    WITH_LOCK(service);
    event_outbox_await(service, earlier);
    return true;
}

void arrivals_drop_unfinished(Store *store)
{
    int64_t first = store_counter(store, FIRST_ARRIVING_COUNTER),
            last = store_counter(store, LAST_ARRIVING_COUNTER);
    if (last == 0)
        return;
    g_autoptr(GPtrArray) jobs = store_ads(store, STORE_JOBS);
    for (guint i = 0; i < jobs->len; i++) {
        JobId id = job_id(jobs->pdata[i]);
        if (id.cluster >= first && id.cluster <= last)
            store_put(store, STORE_JOBS, job_key(id).text, NULL);
    }
    remove_note(store);
    g_message("dropped a submit that the last server had not finished");
}
