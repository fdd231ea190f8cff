#include "server/service.h"

#include "classad/invariant.h"
#include "classad/literal.h"
#include "negotiator/ads/requests.h"
#include "server/accounts.h"
#include "server/actions.h"
#include "server/arrivals.h"
#include "server/claims.h"
#include "server/cycles.h"
#include "server/event-outbox.h"
#include "server/leases.h"
#include "server/local-jobs.h"
#include "server/materialize.h"
#include "server/other-removals.h"
#include "server/periodic.h"
#include "server/slots.h"
#include "server/streams.h"
#include "server/timeline.h"
#include "server/waiters.h"

#include <math.h>

typedef struct {
    bool ended, committed;
} DeferredCommit;

static void index_change(const StoreChange *change, void *data)
{
    Service *service = data;
    cycles_index(service->cycles, change); /* while a job that leaves still has its place in the queue */
    queue_index(service->queue, change);
    claims_index(service->claims, change);
    accounts_index(service->accounts, change);
    periodic_index(service->periodic, change);
    factories_index(service->factories, change);
    local_jobs_index(service->local_jobs, change);
    other_removals_index(service->removers, change);
    event_outbox_index(service->outbox, change);
}

static void announce_change(const StoreChange *change, void *data)
{
    Service *service = data;
    streams_announce(service->subscribers, change);
    waiters_announce(service, change);
    cycles_announce(service->cycles, change);
    event_outbox_announce(service->outbox, change);
}

Service *service_join(Service *service)
{
    g_atomic_int_inc(&service->lock_calls);
    pthread_mutex_lock(&service->lock);
    service->admissions++;
    pthread_cond_broadcast(&service->admitted);
    INVARIANT(service->deferred.length > 0 || !store_is_changed(service->store));
    timeline_read_clock(service);
    return service;
}

static void commit_what_is_deferred(Service *service)
{
    if (service->deferred.length > 0)
        service_commit(service, COMMIT_SYNCED, NULL);
}

Service *service_lock(Service *service)
{
    commit_what_is_deferred(service_join(service));
    return service;
}

void service_unlock(Service *service)
{
    if (service->deferred.length == 0 && store_is_changed(service->store))
        service_rollback(service);
    evaluator_reset(service->evaluator);
    pthread_mutex_unlock(&service->lock);
}

/* A mutex is not fair: a thread that unlocks it and locks it again gets ahead of those that sleep on it. */
void service_yield(Service *service)
{
    g_assert(!store_is_changed(service->store));
    evaluator_reset(service->evaluator);
    guint calls = g_atomic_int_get(&service->lock_calls);
    while ((int)(calls - service->admissions) > 0)
        pthread_cond_wait(&service->admitted, &service->lock);
    timeline_read_clock(service);
    commit_what_is_deferred(service);
}

static void end_deferred(Service *service, bool committed)
{
    for (DeferredCommit *deferred; (deferred = g_queue_pop_head(&service->deferred)) != NULL;)
        *deferred = (DeferredCommit){.ended = true, .committed = committed};
    pthread_cond_broadcast(&service->ended);
}

void service_rollback(Service *service)
{
    store_rollback(service->store);
    queue_forget_retired(service->queue);
    claims_forget_changes(service->claims);
    accounts_roll_back(service);
    service->counts = service->committed_counts;
    end_deferred(service, false);
}

static void derive(Service *service)
{
    materialize_due_jobs(service);
    queue_file_history(service->queue, service->settings->history_jobs);
    slots_derive(service);
    accounts_settle(service);
}

bool service_commit(Service *service, Durability durability, GError **error)
{
    derive(service);
    g_autoptr(GError) failure = NULL;
    if (store_commit(service->store, service->deferred.length > 0 ? COMMIT_SYNCED : durability, &failure)) {
        INVARIANT(g_hash_table_size(service->claims->by_number) == store_count(service->store, STORE_CLAIMS));
        g_assert(service->claims->slots.outdated.length == 0);
        accounts_committed(service->accounts);
        service->committed_counts = service->counts;
        end_deferred(service, true);
        return true;
    }
    service_rollback(service);
    if (failure->code == HAGGLE__REPLY__STATUS__STORAGE) {
        service->failed_writes++;
        g_warning("%s", failure->message);
    }
    g_propagate_error(error, g_steal_pointer(&failure));
    return false;
}

bool service_commit_deferred(Service *service, double seconds)
{
    derive(service);
    evaluator_reset(service->evaluator);
    DeferredCommit own = {0};
    g_queue_push_tail(&service->deferred, &own);
    double deadline = steady_clock() + seconds;
    while (!own.ended && steady_clock() < deadline)
        service_sleep(service, &service->ended, deadline);
    timeline_read_clock(service);
    if (!own.ended)
        commit_what_is_deferred(service);
    return own.committed;
}

void service_sleep(Service *service, pthread_cond_t *condition, double until)
{
    struct timespec deadline = {.tv_sec = (time_t)until, .tv_nsec = (long)(fmod(until, 1) * 1e9)};
    pthread_cond_clockwait(condition, &service->lock, CLOCK_MONOTONIC, &deadline);
}

void service_keep_on_disk(Service *service)
{
    g_autoptr(GError) error = NULL;
    if (store_keep_on_disk(service->store, &error))
        return;
    service->failed_writes++;
    g_warning("the pool's state is not on disk: %s", error->message);
}

/* A state that 0.1.0 wrote may hold jobs that lack the clauses. */
static void enforce_requests(Store *store)
{
    g_autoptr(GPtrArray) jobs = store_ads(store, STORE_JOBS);
    for (guint i = 0; i < jobs->len; i++)
        if (requests_enforce((const Ad **)&jobs->pdata[i]))
            store_put(store, STORE_JOBS, job_key(job_id(jobs->pdata[i])).text, jobs->pdata[i]);
}

/* Jobs that got the default FileSystemDomain would wait for ever once the host is renamed or the knob is set,
 * so they take the new name. The counter has a hash of that default, -1 if the knob was set, and 0 from
 * 0.1.0. */
static void follow_file_system_domain(Store *store, const Config *config)
{
    static const char counter[] = "default file system domain";
    g_autofree char *domain = NULL;
    g_autofree char *host = NULL;
    if (!config_get_string(config, "FILESYSTEM_DOMAIN", &domain, NULL) || domain == NULL ||
        !config_get_string(config, "FULL_HOSTNAME", &host, NULL) || host == NULL)
        return;
    int64_t former = store_counter(store, counter) ?: g_str_hash(host), hash = g_str_hash(domain);
    store_set_counter(store, counter, config_is_set(config, "FILESYSTEM_DOMAIN") ? -1 : hash);
    if (former == hash || former < 0)
        return;
    g_autoptr(GPtrArray) jobs = store_ads(store, STORE_JOBS);
    for (guint i = 0; i < jobs->len; i++) {
        const Ad *job = jobs->pdata[i];
        if (g_str_hash(literal_text(job, NAME("FileSystemDomain"))) != former)
            continue;
        AdBuilder *builder = ad_builder_new(job);
        ad_builder_set_string(builder, NAME("FileSystemDomain"), domain);
        store_take(store, STORE_JOBS, job_key(job_id(job)).text, ad_builder_end(builder));
    }
}

static bool restore(Service *service, GError **error)
{
    WITH_LOCK(service);
    store_observe(service->store, &(StoreObserver){index_change, announce_change, service});
    service->started = service->now;
    timeline_start(service);
    service->last_cluster = store_counter(service->store, CLUSTER_COUNTER);
    GHashTableIter iter;
    void *name, *advertised;
    for (store_iterate(service->store, STORE_CLAIMED_SLOTS, &iter);
         g_hash_table_iter_next(&iter, &name, &advertised);) {
        store_put(service->store, STORE_ADVERTISED, name, advertised);
        leases_renew(service->leases, STORE_ADVERTISED, name, advertised);
    }
    arrivals_drop_unfinished(service->store);
    enforce_requests(service->store);
    follow_file_system_domain(service->store, service->settings->config);
    slots_derive(service);
    if (!store_commit(service->store, COMMIT_UNSYNCED, error) || !accounts_start(service, error))
        return false;
    service->follows_clock_from = 0;
    return true;
}

Service *service_open(const char *home, Settings *settings, GError **error)
{
    Store *store = store_open(home, error);
    if (store == NULL)
        return NULL;
    Evaluator *evaluator = evaluator_new_with_maps(0, config_user_maps(settings->config));
    g_autoptr(Service) service = g_new(Service, 1);
    *service = (Service){.lock = PTHREAD_MUTEX_INITIALIZER,
                         .admitted = PTHREAD_COND_INITIALIZER,
                         .ended = PTHREAD_COND_INITIALIZER,
                         .bulk_lock = TICKET_LOCK_INITIALIZER,
                         .settings = settings_ref(settings),
                         .published_lock = PTHREAD_MUTEX_INITIALIZER,
                         .published = settings_ref(settings),
                         .store = store,
                         .queue = queue_new(store),
                         .expressions = expr_cache_new(),
                         .leases = leases_new(),
                         .claims = claims_new(evaluator),
                         .accounts = accounts_new(),
                         .subscribers = g_hash_table_new(g_str_hash, g_str_equal),
                         .cycles = cycles_new(service),
                         .periodic = periodic_new(service),
                         .factories = factories_new(),
                         .local_jobs = local_jobs_new(home),
                         .removers = g_hash_table_new(NULL, NULL),
                         .outbox = event_outbox_new(),
                         .clock = pool_clock_take(),
                         .follows_clock_from = INFINITY,
                         .evaluator = evaluator};
    if (!restore(service, error) || !actions_resume(service, error))
        return NULL;
    cycles_start(service->cycles);
    periodic_start(service->periodic);
    return g_steal_pointer(&service);
}

void service_free(Service *service)
{
    periodic_stop(service->periodic);
    cycles_free(service->cycles);
    periodic_free(service->periodic);
    factories_free(service->factories);
    event_outbox_free(service->outbox);
    service_keep_on_disk(service);
    local_jobs_free(service->local_jobs);
    g_hash_table_unref(service->removers);
    g_hash_table_unref(service->subscribers);
    accounts_free(service->accounts);
    claims_free(service->claims);
    leases_free(service->leases);
    expr_cache_free(service->expressions);
    queue_free(service->queue);
    store_free(service->store);
    settings_unref(service->settings);
    settings_unref(service->published);
    evaluator_free(service->evaluator);
    g_free(service);
}

Settings *service_settings(Service *service)
{
    pthread_mutex_lock(&service->published_lock);
    Settings *settings = settings_ref(service->published);
    pthread_mutex_unlock(&service->published_lock);
    return settings;
}

static void publish_settings(Service *service)
{
    pthread_mutex_lock(&service->published_lock);
    Settings *old = service->published;
    service->published = settings_ref(service->settings);
    pthread_mutex_unlock(&service->published_lock);
    settings_unref(old);
}

/* Gives the reference to the settings that were in force. */
static Settings *exchange_settings(Service *service, Settings *settings)
{
    Settings *old = service->settings;
    service->settings = settings_ref(settings);
    evaluator_set_user_maps(service->evaluator, config_user_maps(settings->config));
    return old;
}

bool service_reconfigure(Service *service, Settings *settings, GError **error)
{
    WITH_LOCK(service);
    g_autoptr(Settings) old = exchange_settings(service, settings);
    accounts_change_policy(service, old->policy);
    follow_file_system_domain(service->store, settings->config);
    if (service_commit(service, COMMIT_SYNCED, error)) {
        publish_settings(service);
        cycles_ask(service->cycles);
        periodic_review_all(service->periodic);
        return true;
    }
    settings_unref(exchange_settings(service, old));
    accounts_reload(service, NULL);
    return false;
}
