/* The thread holds the service's lock except while it sleeps or negotiates. The driver follows the store's
 * slots and jobs; a cycle takes those puts and a copy of the ledger, lets go of the lock to match, and takes
 * it again to start what still fits (starts.c), a few matches to a transaction. So the pool that it sees is
 * the store as of one moment. That may include ends of jobs whose commit was deferred, and which then go to
 * disk with the matches. A result is thrown away if the settings or the clock changed meanwhile. */
#include "server/cycles.h"

#include "collector/privacy.h"
#include "negotiator/driver/driver.h"
#include "server/accounts.h"
#include "server/leases.h"
#include "server/local-jobs.h"
#include "server/other-removals.h"
#include "server/starts.h"

#include <math.h>

static const double METER_SECONDS = 60;
static const double RETRY_SECONDS = 5;

/* A client that waits for a cycle. */
typedef struct {
    Connection *connection;
    bool taken, done; /* by a cycle that began after it asked */
    uint32_t matches;
    GError *error;
} Caller;

struct Cycles {
    Service *service;
    pthread_t thread;
    pthread_cond_t alarm;
    bool running, stopping;
    CycleDriver *driver; /* the data of its slots and jobs is the store's ad */
    bool forced;         /* an administrator wants a cycle, whatever the delay */
    double sleeps_until, next_metering;
    GQueue callers;
    CycleRecord *last;
    Settings *settings; /* of the driver's policy; the thread's own */
    PoolClock clock;    /* that the last cycle began on */
};

/* Others' expressions, such as AntiAffinity, read this ad. An idle job that has a claim must not get another.
 */
static const Ad *job_for_cycle(const Ad *stored)
{
    g_autoptr(ConstAd) job = job_hide_environment(stored);
    if (ad_lookup(job, NAME("RemoteHost")) == NULL || job_status(job) != JOB_IDLE)
        return g_steal_pointer(&job);
    AdBuilder *builder = ad_builder_new(job);
    ad_builder_set(builder, NAME("JobStatus"), value_integer(JOB_RUNNING));
    return ad_builder_end(builder);
}

Cycles *cycles_new(Service *service)
{
    Cycles *cycles = g_new(Cycles, 1);
    *cycles =
        (Cycles){.service = service, .alarm = PTHREAD_COND_INITIALIZER, .driver = driver_new(warn_in_log)};
    cycles->driver->job_for_cycle = job_for_cycle;
    cycles->driver->schedule = (Schedule){.last = steady_clock(), .changed = true};
    return cycles;
}

void cycles_free(Cycles *cycles)
{
    service_lock(cycles->service);
    cycles->stopping = true;
    pthread_cond_signal(&cycles->alarm);
    service_unlock(cycles->service);
    if (cycles->running)
        pthread_join(cycles->thread, NULL);
    pthread_cond_destroy(&cycles->alarm);
    cycle_record_unref(cycles->last);
    driver_free(cycles->driver);
    settings_unref(cycles->settings);
    g_free(cycles);
}

void cycles_ask(Cycles *cycles)
{
    cycles->driver->schedule.changed = true;
    pthread_cond_signal(&cycles->alarm);
}

void cycles_index(Cycles *cycles, const StoreChange *change)
{
    const Ad *ad = change->after;
    if (change->table == STORE_SLOTS)
        driver_put(cycles->driver, ENTRY_SLOT, change->key, ad, (void *)ad);
    if (change->table != STORE_JOBS)
        return;
    JobIndex *index = queue_job_index(cycles->service->queue);
    driver_put_at(cycles->driver, ENTRY_JOB, job_index_driver_entry(index, job_id(ad ?: change->before)), ad,
                  (void *)ad);
}

void cycles_announce(Cycles *cycles, const StoreChange *change)
{
    if ((change->table == STORE_SLOTS || change->table == STORE_JOBS) && !cycles->driver->schedule.changed)
        cycles_ask(cycles);
}

void cycles_look_again(Cycles *cycles)
{
    if (leases_next_expiry(cycles->service->leases) < cycles->sleeps_until)
        pthread_cond_signal(&cycles->alarm);
}

CycleRecord *cycles_last(const Cycles *cycles)
{
    return cycles->last != NULL ? cycle_record_ref(cycles->last) : NULL;
}

static void tell_callers(Cycles *cycles, uint32_t matches, const GError *error)
{
    for (GList *link = cycles->callers.head; link != NULL; link = link->next) {
        Caller *caller = link->data;
        if (!caller->taken || caller->done)
            continue;
        caller->done = true;
        caller->matches = matches;
        caller->error = error != NULL ? g_error_copy(error) : NULL;
        connection_wake(caller->connection);
    }
}

/* Leaves the service's lock if it has to wait. */
static void take_bulk_lock(Service *service)
{
    if (ticket_try_lock(&service->bulk_lock))
        return;
    service_unlock(service);
    ticket_lock(&service->bulk_lock);
    service_join(service);
}

/* Leaves the lock, and the bulk lock, while it negotiates. */
static CycleRecord *negotiate(Cycles *cycles)
{
    Service *service = cycles->service;
    double began = steady_clock();
    G_GNUC_UNUSED g_autoptr(Settings) previous = cycles->settings;
    cycles->settings = settings_ref(service->settings);
    driver_take_puts(cycles->driver, cycles->settings->policy);
    g_autoptr(Ledger) ledger = accounts_ledger(service);
    int64_t now = service->now;
    service_unlock(service);
    ticket_unlock(&service->bulk_lock);

    CycleResult *result =
        driver_negotiate(cycles->driver, ledger, now, &(CycleOptions){.explain = EXPLAIN_AT_END});
    CycleRecord *record =
        cycle_record_new(result, cycles->driver->pool, cycles->settings, steady_clock() - began);
    ticket_lock(&service->bulk_lock);
    service_join(service);
    return record;
}

/* Whatever outdated the cycle has asked for another. */
static bool is_outdated(const Cycles *cycles)
{
    return cycles->settings != cycles->service->settings ||
           cycles->clock.booted != cycles->service->clock.booted;
}

/* What the rules remember goes to disk with the first starts, so that no start is ever unknown to them. */
static bool commit_starts(Cycles *cycles, CycleRecord *record, StartPass *pass, bool is_first, GError **error)
{
    Service *service = cycles->service;
    Schedule *schedule = &cycles->driver->schedule;
    /* Its own matches ask for no cycle, and a deferred commit has asked already. */
    bool changed = schedule->changed;
    uint64_t materialized = service->counts.jobs_materialized;
    uint32_t started = starts_make_some(pass);
    if (is_first)
        accounts_record_cycle(service, record->result);
    bool committed = service_commit(service, started > 0 ? COMMIT_SYNCED : COMMIT_UNSYNCED, error);
    schedule->changed = changed || service->counts.jobs_materialized > materialized;
    if (committed) {
        record->started += started;
        starts_note_commit(pass);
    }
    return committed;
}

static bool record_cycle(Cycles *cycles, CycleRecord *record, GError **error)
{
    Service *service = cycles->service;
    double began = steady_clock();
    Schedule *schedule = &cycles->driver->schedule;
    uint64_t preempted = service->counts.jobs_preempted;
    g_autoptr(StartPass) pass = starts_begin(service, record->result, record->dropped);
    bool committed = commit_starts(cycles, record, pass, true, error);
    while (committed && starts_remain(pass)) {
        service_yield(service);
        if (is_outdated(cycles))
            starts_drop_rest(pass);
        else
            committed = commit_starts(cycles, record, pass, false, error);
    }
    if (!committed) {
        schedule_wake(schedule, steady_clock() + RETRY_SECONDS);
        return false;
    }
    /* A millisecond late, so that the pool's clock has surely reached the second that a rule asked for. */
    double pool_time = pool_clock_read(service->clock) - 0.001;
    schedule_follow_up(schedule, record->result, service->counts.jobs_preempted > preempted, steady_clock(),
                       pool_time);
    record->commit_seconds = steady_clock() - began;
    record->number = cycles->last != NULL ? cycles->last->number + 1 : 1;
    record->total_seconds = record->seconds + (cycles->last != NULL ? cycles->last->total_seconds : 0);
    cycle_record_unref(cycles->last);
    cycles->last = cycle_record_ref(record);
    return true;
}

static void do_what_needs_no_match(Cycles *cycles)
{
    double again = other_removals_carry_out(cycles->service);
    again = fmin(again, local_jobs_start(cycles->service));
    if (isfinite(again))
        schedule_wake(&cycles->driver->schedule, steady_clock() + again);
}

static void run_cycle(Cycles *cycles)
{
    bool forced = cycles->forced;
    cycles->forced = false;
    schedule_begin_cycle(&cycles->driver->schedule);
    for (GList *link = cycles->callers.head; link != NULL; link = link->next)
        ((Caller *)link->data)->taken = true;
    do_what_needs_no_match(cycles);
    cycles->clock = cycles->service->clock;
    g_autoptr(CycleRecord) record = negotiate(cycles);
    if (is_outdated(cycles)) {
        cycles->forced |= forced;
        return;
    }
    g_autoptr(GError) error = NULL;
    if (record_cycle(cycles, record, &error) && record->started > 0)
        g_message("cycle %" G_GUINT64_FORMAT ": %u matched, %u left idle, in %.1f ms", record->number,
                  record->started, record->idle_jobs - MIN(record->idle_jobs, record->started),
                  1000 * record->seconds);
    tell_callers(cycles, record->started, error);
    cycles->driver->schedule.last = steady_clock();
}

static double cycle_due(Cycles *cycles)
{
    cycles->driver->schedule.delay = cycles->service->settings->schedule.delay;
    cycles->driver->schedule.interval = cycles->service->settings->schedule.interval;
    return cycles->forced ? 0 : schedule_due(&cycles->driver->schedule);
}

bool cycles_are_quick(const Cycles *cycles, double seconds)
{
    return cycles->service->settings->schedule.delay == 0 && cycles->last != NULL &&
           cycles->last->seconds < seconds;
}

static void sleep_until(Cycles *cycles, double until)
{
    cycles->sleeps_until = until;
    service_sleep(cycles->service, &cycles->alarm, until);
}

/* False once the thread is to end. */
static bool take_step(Cycles *cycles)
{
    Service *service = cycles->service;
    WITH_JOINED_LOCK(service);
    if (cycles->stopping)
        return false;
    leases_expire(service);
    if (steady_clock() >= cycles->next_metering) {
        service_keep_on_disk(service);
        accounts_meter(service);
        cycles->next_metering = steady_clock() + METER_SECONDS;
    }
    double due = cycle_due(cycles);
    if (due <= steady_clock()) {
        take_bulk_lock(service);
        run_cycle(cycles);
        ticket_unlock(&service->bulk_lock);
    } else {
        sleep_until(cycles, fmin(due, fmin(cycles->next_metering, leases_next_expiry(service->leases))));
    }
    return true;
}

static void *run_thread(void *cycles)
{
    while (take_step(cycles))
        continue;
    return NULL;
}

void cycles_start(Cycles *cycles)
{
    int failure = pthread_create(&cycles->thread, NULL, run_thread, cycles);
    if (failure != 0)
        g_error("cannot start a thread: %s", g_strerror(failure));
    cycles->running = true;
}

bool answer_cycle(Session *session, Haggle__Reply *reply, GError **error)
{
    Service *service = session->service;
    Cycles *cycles = service->cycles;
    Caller caller = {.connection = session->connection};
    WITH_LOCK(service);
    g_queue_push_tail(&cycles->callers, &caller);
    cycles->forced |= session->is_administrator;
    cycles_ask(cycles);
    bool present = true;
    while (present && !caller.done)
        present = session_sleep(session, INFINITY, error);
    g_queue_remove(&cycles->callers, &caller);
    reply->count = caller.matches;
    if (present && caller.error != NULL)
        g_propagate_error(error, g_error_copy(caller.error));
    bool recorded = present && caller.error == NULL;
    g_clear_error(&caller.error);
    return recorded;
}
