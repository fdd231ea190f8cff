/* The cycle driver and its advertised slots, against a pool that is built afresh. */
#include "classad/literal.h"
#include "negotiator/driver/advertised-slots.h"
#include "tests/support/random-pool.h"
#include "tests/support/suite.h"

enum {
    KEYS = 12,
    STEPS = 300,
};

static const Ad *slot_ad(const char *name, int cpus)
{
    return ad_printf(
        "Name = \"%s\"; Cpus = %d; SlotWeight = Cpus; State = \"Unclaimed\"; Requirements = true;"
        "PartitionableSlot = true; MachineResources = \"Cpus\"",
        name, cpus);
}

static const Ad *job_ad(int proc)
{
    return ad_printf("Owner = \"ana\"; User = \"ana@x\"; ClusterId = 1; ProcId = %d; JobStatus = 1;"
                     "RequestCpus = 1; Requirements = true",
                     proc);
}

static Policy *usual_policy(void)
{
    g_autoptr(Config) config = config_new();
    return policy_new(config, NULL);
}

static void check_slots(Pool *pool, const int *cpus)
{
    guint count = 0;
    for (int key = 0; key < KEYS; key++) {
        const Slot *slot = pool_find_slot(pool, (char[]){(char)('a' + key), '\0'});
        ck_assert_int_eq(slot != NULL ? literal_integer(slot->ad, NAME("Cpus")) : 0, cpus[key]);
        ck_assert_int_eq(slot != NULL ? GPOINTER_TO_INT(slot->data) : 0, cpus[key]);
        count += slot != NULL;
    }
    ck_assert_uint_eq(pool_slots(pool)->len, count);
}

static void put_some(CycleDriver *driver, GRand *random, int *cpus)
{
    for (int left = g_rand_int_range(random, 0, 6); left > 0; left--) {
        int key = g_rand_int_range(random, 0, KEYS);
        const char name[] = {(char)('a' + key), '\0'};
        cpus[key] = g_rand_int_range(random, 0, 3);
        g_autoptr(ConstAd) ad = cpus[key] > 0 ? slot_ad(name, cpus[key]) : NULL;
        driver_put(driver, ENTRY_SLOT, name, ad, GINT_TO_POINTER(cpus[key]));
    }
}

START_TEST(the_pool_has_what_was_put_when_the_puts_were_taken)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(_i);
    Policy *policies[] = {usual_policy(), usual_policy()};
    CycleDriver *driver = driver_new(NULL);
    int cpus[KEYS] = {0}, taken[KEYS] = {0};
    for (int step = 0; step < STEPS; step++) {
        put_some(driver, random, cpus);
        if (step > 0)
            check_slots(driver->pool, taken);
        driver_take_puts(driver, policies[g_rand_int_range(random, 0, 5) == 0]);
        memcpy(taken, cpus, sizeof cpus);
        put_some(driver, random, cpus);
        check_slots(driver_prepare(driver, 1), taken);
    }
    driver_free(driver);
    policy_free(policies[0]);
    policy_free(policies[1]);
}
END_TEST

typedef struct {
    SlotClaim claim; /* first */
    DriverEntry *entry;
} TestJob;

static void run_cycle(AdvertisedSlots *all, const Policy *policy)
{
    g_autoptr(Ledger) ledger = ledger_new();
    advertised_slots_flush(all, policy);
    g_autoptr(CycleResult) result = driver_negotiate(all->driver, ledger, 1, NULL);
    advertised_slots_begin_cycle(all);
    for (const Match *match = result->matches; match < result->matches + result->match_count; match++) {
        TestJob *job = match->job->data;
        g_autoptr(ConstAd) running =
            slot_claim_start(&job->claim, match, advertised_slot_take_number(match->slot->data), 1);
        driver_put_at(all->driver, ENTRY_JOB, &job->entry, running, job);
    }
}

static void check_claims(AdvertisedSlots *all, const Policy *policy, const TestJob *jobs, int cpus)
{
    advertised_slots_flush(all, policy);
    Pool *pool = driver_prepare(all->driver, 1);
    int running = 0, idle = 0;
    for (const TestJob *job = jobs; job < jobs + KEYS; job++) {
        idle += job->entry != NULL && job->claim.on == NULL;
        if (job->claim.on == NULL)
            continue;
        running++;
        g_autofree char *name = g_strdup_printf("slot1_%u@m", job->claim.number);
        ck_assert_ptr_eq(slot_claim_of(pool_find_slot(pool, name)), &job->claim);
        ck_assert_uint_le(job->claim.number, cpus);
    }
    ck_assert(idle == 0 || running == cpus);
    ck_assert_int_eq(literal_integer(pool_find_slot(pool, "slot1@m")->ad, NAME("Cpus")), cpus - running);
    ck_assert_uint_eq(pool_slots(pool)->len, 1 + running);
}

START_TEST(claims_and_their_remainder_add_up_to_the_slot)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(_i);
    g_autoptr(Policy) policy = usual_policy();
    g_autoptr(Evaluator) evaluator = evaluator_new(1);
    g_autoptr(CycleDriver) driver = driver_new(NULL);
    AdvertisedSlots all = {.evaluator = evaluator, .driver = driver};
    AdvertisedSlot *slot = advertised_slot_new(&all, "slot1@m");
    int cpus = 3 + _i;
    g_autoptr(ConstAd) advertised = slot_ad(slot->name, cpus);
    advertised_slot_advertise(slot, advertised);
    TestJob jobs[KEYS] = {0};
    for (int step = 0; step < STEPS; step++) {
        int proc = g_rand_int_range(random, 0, KEYS);
        TestJob *job = &jobs[proc];
        if (job->claim.on != NULL)
            slot_claim_close(&job->claim);
        g_autoptr(ConstAd) ad = job->entry == NULL ? job_ad(proc) : NULL;
        driver_put_at(driver, ENTRY_JOB, &job->entry, ad, job);
        if (g_rand_int_range(random, 0, 3) > 0)
            continue;
        run_cycle(&all, policy);
        check_claims(&all, policy, jobs, cpus);
    }
    while (slot->claims.head != NULL)
        slot_claim_close(slot->claims.head->data);
    advertised_slot_free(slot);
}
END_TEST

START_TEST(a_cycle_is_due_for_victims_and_for_rules)
{
    Schedule schedule = {.interval = 60, .last = 100};
    const CycleResult result = {.now = 5000, .next_cycle = 5020};
    ck_assert_double_eq(schedule_due(&schedule), 160);
    schedule_follow_up(&schedule, &result, false, 100, 5002);
    ck_assert_double_eq(schedule_due(&schedule), 118);
    schedule_follow_up(&schedule, &result, true, 100, 5002);
    ck_assert_double_eq(schedule_due(&schedule), 101);
    schedule.delay = 10;
    ck_assert_double_eq(schedule_due(&schedule), 110);
    schedule_begin_cycle(&schedule);
    ck_assert_double_eq(schedule_due(&schedule), 160);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("cycle driver");
    TCase *tests = tcase_create("driver");
    tcase_set_timeout(tests, 60);
    tcase_add_loop_test(tests, the_pool_has_what_was_put_when_the_puts_were_taken, 0, 5);
    tcase_add_loop_test(tests, claims_and_their_remainder_add_up_to_the_slot, 0, 5);
    tcase_add_test(tests, a_cycle_is_due_for_victims_and_for_rules);
    suite_add_tcase(suite, tests);
    return suite;
}
