/* The classes of a pool that is prepared at once, against those of one that is prepared after each ad, and so
 * remembers nothing of one ad for the next. */
#include "negotiator/pool/classes.h"
#include "tests/negotiator/match/random-ads.h"
#include "tests/support/suite.h"

enum {
    SEEDS = 40,
    MOST_SLOTS = 40,
};

/* Constants that do and do not change what is read, and attributes that only one slot names. */
static void add_near_misses(RandomPool *random)
{
    for (guint i = 0, count = random->jobs->len; i < 3 * count; i++)
        g_ptr_array_add(random->jobs, (void *)ad_ref(random->jobs->pdata[i / 3]));
    for (guint i = 0; i < random->jobs->len; i++) {
        ads_amend(
            random->jobs, i, "Rank = TARGET.Size * %d + %s; Extra = %u; Only%d = %u",
            random_between(random, 1, 9),
            random_pick(
                random,
                "1|2.5|time()|Extra|Extra|ProcId|ProcId|Tag|TARGET.Extra|eval(\"Tag\")|eval(\"Extra\")"),
            i, random_chance(random, 0.3) * random_between(random, 0, MOST_SLOTS), i);
    }
    for (guint i = 0; i < random->slots->len; i++) {
        ads_amend(random->slots, i, "Unread%u = 1; %s", i,
                  random_pick(random, "Other = 1|Other = 2|Other = 3|Extra = 1|Extra = TARGET.ProcId"));
        if (random_chance(random, 0.1))
            ads_amend(random->slots, i, "Requirements = TARGET.Only%u =!= 3", i);
    }
}

static void check_alike(const Signature *a, const Signature *b)
{
    ck_assert_uint_eq(a->hash, b->hash);
    ck_assert_uint_eq(a->traits, b->traits);
    ck_assert_uint_eq(a->figures, b->figures);
}

START_TEST(classes_do_not_depend_on_the_batches)
{
    g_autoptr(RandomPool) random = random_pool_new(_i);
    g_ptr_array_set_size(random->slots, 0);
    g_ptr_array_set_size(random->jobs, 0);
    MatchPolicy policy = {.preemption = true};
    random_ads_fill(random, &policy);
    g_ptr_array_set_size(random->slots, MIN(random->slots->len, MOST_SLOTS));
    add_near_misses(random);

    Pool *pools[] = {pool_new(&policy), pool_new(&policy)};
    g_autoptr(GPtrArray) jobs = g_ptr_array_new(), slots = g_ptr_array_new();
    for (guint i = 0; i < 2 * random->jobs->len; i++) {
        g_ptr_array_add(jobs, pool_add_job(pools[i % 2], random->jobs->pdata[i / 2], NULL));
        pool_prepare(pools[0], RANDOM_POOL_NOW);
    }
    for (guint i = 0; i < 2 * random->slots->len; i++) {
        g_ptr_array_add(slots, pool_add_slot(pools[i % 2], random->slots->pdata[i / 2], NULL));
        pool_prepare(pools[0], RANDOM_POOL_NOW);
    }
    pool_prepare(pools[1], RANDOM_POOL_NOW);

    for (guint i = 0; i < jobs->len; i += 2) {
        const Job *a = jobs->pdata[i], *b = jobs->pdata[i + 1];
        check_alike(a->autocluster->job_class->signature, b->autocluster->job_class->signature);
    }
    for (guint i = 0; i < slots->len; i += 2) {
        const Slot *a = slots->pdata[i], *b = slots->pdata[i + 1];
        ck_assert((a->slot_class == NULL) == (b->slot_class == NULL));
        if (a->slot_class != NULL)
            check_alike(a->slot_class->signature, b->slot_class->signature);
    }
    pool_free(pools[0]);
    pool_free(pools[1]);
    const Expr *knobs[] = {policy.slot_weight, policy.pre_job_rank, policy.post_job_rank,
                           policy.preemption_rank, policy.preemption_requirements};
    for (size_t i = 0; i < G_N_ELEMENTS(knobs); i++)
        expr_unref(knobs[i]);
}
END_TEST

static const Slot *add_gpu_slot(Pool *pool, const char *device, const char *speed)
{
    g_autofree char *text =
        g_strdup_printf("[Name = \"%s\"; Requirements = true; %s = [Speed = %s]; AvailableGPUs = {%s}]",
                        device, device, speed, device);
    g_autoptr(ConstAd) ad = ad_parse(text, strlen(text), NULL, NULL);
    return pool_add_slot(pool, ad, NULL);
}

static const Job *add_gpu_job(Pool *pool, const char *more)
{
    g_autofree char *text = g_strdup_printf(
        "[JobStatus = 1; Requirements = countMatches(Speed > 1, TARGET.AvailableGPUs) > 0; %s]", more);
    g_autoptr(ConstAd) ad = ad_parse(text, strlen(text), NULL, NULL);
    const Job *job = pool_add_job(pool, ad, NULL);
    pool_prepare(pool, RANDOM_POOL_NOW);
    return job;
}

START_TEST(gpu_slots_share_a_class_until_a_job_has_a_devices_name)
{
    const MatchPolicy policy = {0};
    g_autoptr(Pool) pool = pool_new(&policy);
    const Slot *a = add_gpu_slot(pool, "GPUs_a", "1"), *b = add_gpu_slot(pool, "GPUs_b", "2");
    const Slot *computed = add_gpu_slot(pool, "GPUs_c", "Cpus");
    const Job *plain = add_gpu_job(pool, "ProcId = 0");
    ck_assert_ptr_eq(a->slot_class, b->slot_class);
    ck_assert_ptr_ne(a->slot_class, computed->slot_class);

    const Job *hiding = add_gpu_job(pool, "GPUs_a = [Speed = 2]");
    ck_assert_ptr_ne(a->slot_class, b->slot_class);
    ck_assert_ptr_ne(plain->autocluster, hiding->autocluster);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("classes");
    TCase *random = tcase_create("random ads");
    tcase_set_timeout(random, 120);
    tcase_add_loop_test(random, classes_do_not_depend_on_the_batches, 0, SEEDS);
    tcase_add_test(random, gpu_slots_share_a_class_until_a_job_has_a_devices_name);
    suite_add_tcase(suite, random);
    return suite;
}
