#include "server/timeline.h"

#include "server/accounts.h"
#include "server/cycles.h"

/* The clock that the stored times are on, which means something only until the machine is restarted. */
#define BOOT_ID_COUNTER "boot id"
#define BOOTED_COUNTER "booted"

static const double RETRY_SECONDS = 5;

const Ad *clock_step_job(ClockStep step, const Ad *job)
{
    const Name *times[] = {NAME("QDate"),
                           NAME("EnteredCurrentStatus"),
                           NAME("JobStartDate"),
                           NAME("JobCurrentStartDate"),
                           NAME("ShadowBday"),
                           NAME("LastVacateTime"),
                           NULL};
    g_autoptr(ConstAd) moved = clock_step_ad(step, job, times);
    /* This one is rightly in the future, so it goes with the time that it was counted from. */
    int64_t seconds = literal_integer(moved, NAME("EnteredCurrentStatus")) -
                      literal_integer(job, NAME("EnteredCurrentStatus"));
    return clock_step_ad(clock_step_by(seconds), moved,
                         (const Name *[]){NAME("JobCoolDownExpiration"), NULL});
}

/* Stands on no base, so that it is one row on disk. */
static const Ad *flattened(const Ad *given)
{
    g_autoptr(ConstAd) ad = given;
    return ad_builder_end(ad_builder_new_flat(ad));
}

static const Ad *step_row(ClockStep step, StoreTable table, const Ad *ad)
{
    if (table == STORE_JOBS || table == STORE_ARRIVING)
        return clock_step_job(step, ad);
    if (table == STORE_ACCOUNTS || table == STORE_NOTES)
        return flattened(clock_step_ledger_ad(step, ad));
    return flattened(
        clock_step_ad(step, ad, (const Name *[]){NAME("JobStart"), NAME("LastDrainStartTime"), NULL}));
}

static void step_store(Service *service, ClockStep step)
{
    static const StoreTable tables[] = {STORE_JOBS,   STORE_ARRIVING, STORE_CLAIMS,
                                        STORE_DRAINS, STORE_ACCOUNTS, STORE_NOTES};
    Store *store = service->store;
    for (const StoreTable *table = tables; table < tables + G_N_ELEMENTS(tables); table++) {
        g_autoptr(GPtrArray) keys = store_keys(store, *table);
        for (guint i = 0; i < keys->len; i++)
            store_take(store, *table, keys->pdata[i],
                       step_row(step, *table, store_get(store, *table, keys->pdata[i])));
    }
    accounts_step_usage(service, step);
}

int64_t timeline_latest(const Store *store, StoreTable table, const Name *name)
{
    int64_t latest = 0;
    GHashTableIter iter;
    void *ad;
    for (store_iterate(store, table, &iter); g_hash_table_iter_next(&iter, NULL, &ad);)
        latest = MAX(latest, literal_integer(ad, name));
    return latest;
}

/* Of the times that only the server sets. */
static int64_t latest_stored(const Service *service)
{
    int64_t of_jobs = timeline_latest(service->store, STORE_JOBS, NAME("EnteredCurrentStatus"));
    int64_t of_usage = timeline_latest(service->store, STORE_USAGE, NAME("Hour"));
    int64_t of_accounts = accounts_last_written(service);
    return MAX(MAX(of_jobs, of_usage), of_accounts);
}

/* 0 if the system does not tell. */
static int64_t boot_id(void)
{
    g_autofree char *text = NULL;
    return g_file_get_contents("/proc/sys/kernel/random/boot_id", &text, NULL, NULL) ? g_str_hash(text) : 0;
}

void timeline_start(Service *service)
{
    Store *store = service->store;
    int64_t boot = boot_id();
    bool same_boot = boot != 0 && boot == store_counter(store, BOOT_ID_COUNTER);
    int64_t seconds =
        same_boot ? pool_clock_step((PoolClock){store_counter(store, BOOTED_COUNTER)}, service->clock) : 0;
    if (seconds != 0) {
        step_store(service, clock_step_by(seconds));
        g_warning("the clock was set by %+" G_GINT64_FORMAT
                  " s while no server ran; the pool's times move with it",
                  seconds);
    }
    if (!same_boot || seconds != 0) {
        store_set_counter(store, BOOT_ID_COUNTER, boot);
        store_set_counter(store, BOOTED_COUNTER, service->clock.booted);
    }
    ClockStep back = clock_step_back_to(service->now, latest_stored(service));
    if (back.seconds != 0) {
        step_store(service, back);
        g_warning("the state was %" G_GINT64_FORMAT " s ahead of the clock, and has been moved back",
                  -back.seconds);
    }
}

static void use_clock(Service *service, PoolClock clock)
{
    service->clock = clock;
    service->now = (int64_t)pool_clock_read(clock);
    evaluator_set_now(service->evaluator, service->now);
}

void timeline_read_clock(Service *service)
{
    PoolClock old = service->clock, new = pool_clock_take();
    use_clock(service, old);
    ClockStep step = clock_step_by(pool_clock_step(old, new));
    if (step.seconds == 0 || steady_clock() < service->follows_clock_from)
        return;
    accounts_meter(service);
    use_clock(service, new);
    step_store(service, step);
    store_set_counter(service->store, BOOTED_COUNTER, new.booted);
    if (!service_commit(service, COMMIT_SYNCED, NULL)) {
        use_clock(service, old);
        service->follows_clock_from = steady_clock() + RETRY_SECONDS;
        return;
    }
    accounts_follow_step(service, step);
    cycles_ask(service->cycles);
    g_warning("the clock was set by %+" G_GINT64_FORMAT " s; the pool's times move with it", step.seconds);
}
