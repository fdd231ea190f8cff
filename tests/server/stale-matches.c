/* The pool changes while a cycle runs. Real processes cannot choose that moment, so this stands in for the
 * cycle's thread. */
#include "classad/formats/reader.h"
#include "collector/database.h"
#include "collector/state-files.h"
#include "negotiator/ads/defaults.h"
#include "negotiator/driver/driver.h"
#include "server/starts.h"
#include "tests/support/suite.h"

#include <glib/gstdio.h>

#define SLOT(name, rest) "[Name = \"" name "\"; PartitionableSlot = true; Memory = 4096; " rest "]"
#define JOB(cluster, proc, rest) "[Owner = \"ana\"; ClusterId = " #cluster "; ProcId = " #proc "; " rest "]"
#define GANG "GangName = \"g\"; GangSize = 2; Requirements = TARGET.Name == \"b\""

/* Unchanged, 1.0 and 1.1 take a, and the gang takes b. */
static const char start[] =
    SLOT("a", "Cpus = 2") SLOT("b", "Cpus = 2") JOB(1, 0, "") JOB(1, 1, "") JOB(2, 0, GANG) JOB(2, 1, GANG);

static const struct {
    const char *change, *running;
} cases[] = {
    {"", "1.0 1.1 2.0 2.1 "},
    {SLOT("a", "Cpus = 2; LoadAvg = 1") SLOT("b", "Cpus = 3"), "1.0 1.1 2.0 2.1 "},
    {SLOT("a", "Cpus = 1"), "1.0 2.0 2.1 "},
    {SLOT("a", "Cpus = 2; Start = false"), "2.0 2.1 "},
    {SLOT("a", "Cpus = 2; State = \"Owner\""), "2.0 2.1 "},
    {JOB(1, 0, "JobStatus = 5"), "1.1 2.0 2.1 "},
    {SLOT("b", "Cpus = 1"), "1.0 1.1 "},
    {JOB(2, 0, "JobStatus = 5"), "1.0 1.1 "},
    {JOB(2, 1, "JobStatus = 5"), "1.0 1.1 "},
};

static void put_ads(Service *service, const char *text)
{
    g_autoptr(GPtrArray) ads = ad_array_new();
    g_autoptr(Defaults) defaults = defaults_new(service->settings->config, NULL);
    ck_assert(ads_read_text("ads", text, strlen(text), ads_collect, ads, NULL));
    for (guint i = 0; i < ads->len; i++) {
        const Ad **ad = (const Ad **)&ads->pdata[i];
        bool is_job = job_owner(*ad) != NULL;
        ck_assert((is_job ? defaults_complete_job : defaults_complete_slot)(defaults, ad, NULL));
        if (is_job)
            store_put(service->store, STORE_JOBS, job_key(job_id(*ad)).text, *ad);
        else
            store_put(service->store, STORE_ADVERTISED, literal_string(*ad, NAME("Name")), *ad);
    }
    ck_assert(service_commit(service, COMMIT_UNSYNCED, NULL));
}

static void check_running(const Service *service, const char *expected, uint32_t started)
{
    g_autoptr(GPtrArray) jobs = store_ads(service->store, STORE_JOBS);
    jobs_sort(jobs);
    g_autoptr(GString) running = g_string_new(NULL);
    for (guint i = 0; i < jobs->len; i++)
        if (job_status(jobs->pdata[i]) == JOB_RUNNING)
            g_string_append_printf(running, "%s ", job_key(job_id(jobs->pdata[i])).text);
    ck_assert_str_eq(running->str, expected);
    ck_assert_uint_eq(started, running->len / strlen("1.0 "));
    ck_assert_uint_eq(store_count(service->store, STORE_CLAIMS), started);
    ck_assert_uint_eq(store_count(service->store, STORE_SLOTS), 2 + started);
    ck_assert_uint_eq(service->counts.jobs_started, started);
}

static void put_table(CycleDriver *driver, EntryKind kind, const Store *store, StoreTable table)
{
    GHashTableIter iter;
    void *key, *ad;
    for (store_iterate(store, table, &iter); g_hash_table_iter_next(&iter, &key, &ad);)
        driver_put(driver, kind, key, ad, ad);
}

static void run_case(Service *service, const char *change, const char *expected)
{
    WITH_LOCK(service);
    put_ads(service, start);
    g_autoptr(CycleDriver) driver = driver_new(NULL);
    put_table(driver, ENTRY_SLOT, service->store, STORE_SLOTS);
    put_table(driver, ENTRY_JOB, service->store, STORE_JOBS);
    driver_take_puts(driver, service->settings->policy);
    g_autoptr(Ledger) ledger = ledger_new();
    g_autoptr(CycleResult) result = driver_negotiate(driver, ledger, service->now, NULL);
    ck_assert_uint_eq(result->match_count, 4);

    put_ads(service, change);
    bool dropped[4] = {0};
    g_autoptr(StartPass) pass = starts_begin(service, result, dropped);
    uint32_t started = starts_make_some(pass);
    ck_assert(service_commit(service, COMMIT_UNSYNCED, NULL));
    check_running(service, expected, started);
}

START_TEST(only_matches_that_still_hold_are_made)
{
    g_autofree char *home = g_dir_make_tmp("haggle-XXXXXX", NULL);
    g_autoptr(Settings) settings = settings_load(
        &(ConfigSources){.settings = (const char *[]){"NEGOTIATOR_CYCLE_DELAY = 1e6", NULL}}, NULL);
    Service *service = service_open(home, settings, NULL);
    ck_assert_ptr_nonnull(service);
    run_case(service, cases[_i].change, cases[_i].running);
    service_free(service);
    g_autofree char *database = g_build_filename(home, DATABASE_FILE, NULL);
    ck_assert(g_remove(database) == 0 && g_rmdir(home) == 0);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("stale matches");
    TCase *tests = tcase_create("starts");
    tcase_add_loop_test(tests, only_matches_that_still_hold_are_made, 0, G_N_ELEMENTS(cases));
    suite_add_tcase(suite, tests);
    return suite;
}
