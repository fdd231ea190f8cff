/* The jobs that a pool keeps for each slot, against running_jobs_within(), as slots and jobs come and go. */
#include "negotiator/pool/sized-jobs.h"
#include "tests/support/random-pool.h"
#include "tests/support/suite.h"

#include <string.h>

enum {
    SEEDS = 40,
    ADS = 24,
    CYCLES = 60,
};

/* Some are named for one host and belong to another. */
static const char *const SLOT_NAMES[] = {"slot1@a",   "slot1@b",   "slot1",     "slot1_1@a", "slot1_2@a",
                                         "slot1_3@A", "slot1_1@b", "slot1_2@b", "slot1_1",   "slot1_1@c"};

static void add_ad(GPtrArray *ads, char *text)
{
    g_ptr_array_add(ads, (void *)ad_parse(text, strlen(text), NULL, NULL));
    g_free(text);
}

static void fill(RandomPool *random)
{
    g_ptr_array_set_size(random->slots, 0);
    g_ptr_array_set_size(random->jobs, 0);
    for (size_t i = 0; i < G_N_ELEMENTS(SLOT_NAMES); i++) {
        const char *name = SLOT_NAMES[i];
        bool is_child = strchr(name, '_') != NULL;
        char machine = random_chance(random, 0.1) == (strchr(name, 'b') != NULL) ? 'a' : 'b';
        const char *user = !is_child                     ? "undefined"
                           : random_chance(random, 0.03) ? "time() % 2 == 0 ? \"u\" : 0"
                                                         : "\"u\"";
        add_ad(random->slots,
               g_strdup_printf("[Name = \"%s\"; Machine = \"%c\"; PartitionableSlot = %s; RemoteUser = %s; "
                               "Cpus = %zu; Memory = %s]",
                               name, machine, is_child ? "false" : "true", user, i + 1,
                               random_chance(random, 0.1) ? "time()" : "64"));
    }
    for (int i = 0; i < ADS; i++)
        add_ad(random->jobs,
               g_strdup_printf("[JobStatus = 2; RemoteHost = \"%s\"; RequestMemory = %d]",
                               SLOT_NAMES[random_between(random, 0, G_N_ELEMENTS(SLOT_NAMES) - 1)], i));
}

static bool lists_job(const GArray *sized, Evaluator *evaluator, const RunningJob *running)
{
    for (guint i = 0; i < sized->len; i++) {
        const SizedJob *job = &g_array_index(sized, SizedJob, i);
        if (job->running.slot == running->slot && job->running.job == running->job)
            return job->amounts[1] ==
                   running_job_amount(evaluator, running, NAME("Memory"), NAME("RequestMemory"));
    }
    return false;
}

START_TEST(kept_jobs_never_go_stale)
{
    g_autoptr(RandomPool) random = random_pool_new(_i);
    fill(random);
    const MatchPolicy policy = {0};
    g_autoptr(Pool) pool = pool_new(&policy);
    void *slots[G_N_ELEMENTS(SLOT_NAMES)] = {0}, *jobs[ADS] = {0};
    for (int now = 1; now <= CYCLES; now++) {
        g_ptr_array_unref(random_churn(random, pool, random->slots, slots, 0.04, 0.2));
        g_ptr_array_unref(random_churn(random, pool, random->jobs, jobs, 0.04, 0.02));
        pool_prepare(pool, now);
        g_autoptr(Evaluator) evaluator = evaluator_new(now);
        for (guint i = 0; i < pool_slots(pool)->len; i++) {
            const Slot *slot = pool_slots(pool)->pdata[i];
            const GArray *sized = sized_jobs_within(pool, evaluator, slot);
            g_autoptr(GArray) fresh = running_jobs_within(pool, evaluator, slot);
            ck_assert_uint_eq(sized->len, fresh->len);
            for (guint k = 0; k < fresh->len; k++)
                ck_assert(lists_job(sized, evaluator, &g_array_index(fresh, RunningJob, k)));
        }
    }
}
END_TEST

Suite *test_suite(void)
{
    TCase *tests = tcase_create("churn");
    tcase_add_loop_test(tests, kept_jobs_never_go_stale, 0, SEEDS);
    Suite *suite = suite_create("sized jobs");
    suite_add_tcase(suite, tests);
    return suite;
}
