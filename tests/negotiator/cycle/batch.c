/* What NEGOTIATOR_OPTIMIZE_BATCH promises beside the plain cycle on the same pool. That its matches keep to
 * Requirements, limits and rules, under both engines, is checked by the properties of the cycle and of the
 * rules. */
#include "tests/support/random-rules.h"
#include "tests/support/suite.h"

#include <math.h>
#include <string.h>

enum {
    BATCHES = 2,
    SEEDS_PER_BATCH = 150,
    MAX_RIVALS = 4,
};

/* Check writes to a file for each assertion that passes, which would be most of the run time. */
#define REQUIRE(seed, condition) ((condition) ? (void)0 : (void)ck_abort_msg("seed %u: %s", seed, #condition))

static Negotiation *negotiate_plainly(const RandomPool *pool)
{
    Negotiation *negotiation = random_pool_prepare(pool, ENGINE_INDEXED);
    negotiation->policy->optimize_batch = false;
    negotiation_run(negotiation, pool->slots, pool->jobs, RANDOM_POOL_NOW, NULL);
    return negotiation;
}

/* Of two pools. */
static bool is_same(const Slot *a, const Slot *b)
{
    return g_str_equal(a->name, b->name);
}

/* On the slot as it was before the cycle. */
static double rank_of(Evaluator *evaluator, const Match *match)
{
    double rank = 0;
    value_to_number(evaluate_attribute(evaluator, NAME("Rank"), &(Scope){.ad = match->job->ad},
                                       &(Scope){.ad = match->slot->ad}),
                    &rank);
    return rank;
}

static void check_still_starts(uint32_t seed, Evaluator *evaluator, const Match *before, const Match *after)
{
    REQUIRE(seed, after->job->ad == before->job->ad && after->kind == before->kind);
    REQUIRE(seed, after->ranks[RANK_JOB] >= before->ranks[RANK_JOB]);
    REQUIRE(seed, rank_of(evaluator, after) >= rank_of(evaluator, before));
    REQUIRE(seed, after->batch == (is_same(after->slot, before->slot) ? BATCH_KEPT : BATCH_MOVED));
    REQUIRE(seed, is_same(after->plain_slot, before->slot));
    REQUIRE(seed, after->with_previous == before->with_previous);
    REQUIRE(seed, after->victim_count == before->victim_count);
    for (uint32_t i = 0; i < before->victim_count; i++)
        REQUIRE(seed, is_same(after->victims[i], before->victims[i]));
}

static void check_same_notes(uint32_t seed, const CycleResult *before, const CycleResult *after)
{
    for (uint32_t i = 0; i < RULE_COUNT; i++) {
        const GPtrArray *ours = g_hash_table_lookup(after->notes, all_rules[i]->name);
        const GPtrArray *theirs = g_hash_table_lookup(before->notes, all_rules[i]->name);
        REQUIRE(seed, ours == NULL ? theirs == NULL : ours->len == theirs->len);
    }
    REQUIRE(seed, after->next_cycle == before->next_cycle);
}

/* Returns whether more jobs started. */
static bool check_against_plain(uint32_t seed, const RandomPool *pool)
{
    g_autoptr(Negotiation) plain = negotiate_plainly(pool);
    g_autoptr(Negotiation) batch = random_pool_negotiate(pool, ENGINE_INDEXED);
    const CycleResult *before = plain->result, *after = batch->result;
    REQUIRE(seed, after->match_count >= before->match_count);
    if (after->match_count == before->match_count) {
        g_autofree char *expected = result_to_text(before);
        g_autofree char *actual = result_to_text(after);
        REQUIRE(seed, g_str_equal(expected, actual));
        check_same_notes(seed, before, after);
        return false;
    }
    g_autoptr(Evaluator) evaluator = evaluator_new(RANDOM_POOL_NOW);
    for (uint32_t i = 0; i < before->match_count; i++)
        check_still_starts(seed, evaluator, &before->matches[i], &after->matches[i]);
    for (uint32_t i = before->match_count; i < after->match_count; i++)
        REQUIRE(seed, after->matches[i].batch == BATCH_ADDED && after->matches[i].victim_count == 0);

    /* As the live pool runs it. */
    g_autoptr(Negotiation) quiet = random_pool_prepare(pool, ENGINE_INDEXED);
    negotiation_run(quiet, pool->slots, pool->jobs, RANDOM_POOL_NOW,
                    &(CycleOptions){.explain = EXPLAIN_NOTHING});
    REQUIRE(seed, quiet->result->match_count == after->match_count);
    for (uint32_t i = 0; i < after->match_count; i++)
        REQUIRE(seed, quiet->result->matches[i].job->ad == after->matches[i].job->ad &&
                          is_same(quiet->result->matches[i].slot, after->matches[i].slot));
    return true;
}

START_TEST(the_plain_cycles_jobs_still_start)
{
    uint32_t first = _i / 2 * SEEDS_PER_BATCH, gains = 0;
    for (uint32_t seed = first; seed < first + SEEDS_PER_BATCH; seed++) {
        unsigned uses =
            seed % 4 != 0 ? 1U << seed % USES_COUNT : (seed * 0x9E3779B1U >> 16) % (1U << USES_COUNT);
        g_autoptr(RandomPool) pool = _i % 2 == 0 ? random_pool_new(seed | SEED_FOR_BATCH)
                                                 : random_rules_new(seed | SEED_FOR_BATCH, uses);
        gains += check_against_plain(seed, pool);
    }
    ck_assert_uint_ge(gains, SEEDS_PER_BATCH / 30);
}
END_TEST

static void add_slots(RandomPool *pool, int count, int site)
{
    for (int i = 0; i < count; i++)
        g_ptr_array_add(pool->slots,
                        (void *)ad_printf("Name = \"slot1@n%u\"; State = \"Unclaimed\"; Cpus = 1; "
                                          "Requirements = true; Site = %d",
                                          pool->slots->len, site));
}

static void add_jobs(RandomPool *pool, int count, int user, const char *requirements)
{
    for (int proc = 0; proc < count; proc++)
        g_ptr_array_add(pool->jobs,
                        (void *)ad_printf("JobStatus = 1; ClusterId = %d; ProcId = %d; RequestCpus = 1; "
                                          "User = \"u%d@example.org\"; Requirements = %s",
                                          user + 1, proc, user, requirements));
}

/* The first submitter's jobs run anywhere, and fill the sites that its rivals need. Only `spare` of them can
 * move, to site 0. The rivals all need one site, or one each. */
static RandomPool *contested_pool(uint32_t seed, int *spare)
{
    RandomPool *pool = random_pool_empty(seed);
    g_string_append(pool->config, "NEGOTIATOR_OPTIMIZE_BATCH = true\nNEGOTIATOR_PRE_JOB_RANK = MY.Site\n");
    int rivals = random_between(pool, 2, MAX_RIVALS), each = random_between(pool, 3, 12);
    bool apart = random_chance(pool, 0.7);
    *spare = random_between(pool, 1, each);
    add_slots(pool, *spare, 0);
    add_jobs(pool, rivals * each, 0, "true");
    g_ptr_array_add(pool->accounts,
                    (void *)ad_printf("Name = \"u0@example.org\"; Priority = 500; Floor = 1000"));
    for (int rival = 1; rival <= rivals; rival++) {
        g_autofree char *requirements = g_strdup_printf("TARGET.Site == %d", apart ? rival : 1);
        add_slots(pool, each, apart ? rival : 1);
        add_jobs(pool, each, rival, requirements);
        g_ptr_array_add(pool->accounts, (void *)ad_printf("Name = \"u%d@example.org\"; Priority = %d", rival,
                                                          1000 * random_between(pool, 20, 200)));
    }
    return pool;
}

START_TEST(room_goes_by_fair_share)
{
    for (uint32_t seed = 0; seed < SEEDS_PER_BATCH; seed++) {
        int spare = 0;
        g_autoptr(RandomPool) pool = contested_pool(seed, &spare);
        g_autoptr(Negotiation) batch = random_pool_negotiate(pool, ENGINE_INDEXED);
        const CycleResult *result = batch->result;
        REQUIRE(seed, result->match_count == pool->slots->len);
        /* They are in order of priority. */
        const SubmitterRecord *first = result->submitters + 1,
                              *end = result->submitters + result->submitter_count;
        for (const SubmitterRecord *better = first; better < end; better++) {
            for (const SubmitterRecord *worse = better + 1; submitter_waiting(better) > 0 && worse < end;
                 worse++) {
                REQUIRE(seed, worse->matched == 0 || better->usage >= better->entitled);
                REQUIRE(seed, worse->matched <= better->matched);
                REQUIRE(seed, worse->matched > 0 || better->usage <= ceil(better->entitled));
            }
        }
    }
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("batch");
    TCase *random = tcase_create("random pools");
    tcase_add_loop_test(random, the_plain_cycles_jobs_still_start, 0, 2 * test_batches(BATCHES));
    tcase_add_test(random, room_goes_by_fair_share);
    suite_add_tcase(suite, random);
    return suite;
}
