/* What a pool keeps from one cycle to the next must never go stale: as ads come, go and are edited and time
 * passes, each cycle equals that of the reference engine on a pool that is built afresh. */
#include "tests/support/random-rules.h"
#include "tests/support/suite.h"

#include <inttypes.h>
#include <string.h>

enum {
    BATCHES = 4,
    SEEDS_PER_BATCH = 20,
    CYCLES = 25,
    SECONDS_APART = 20,
};

/* Each answer may change while both ads stay as they are, or reads what none did before. */
static const char slot_edits[] =
    "Start = time() % 120 < 40|Start = CurrentTime % 100 < 30|Start = random(4) == 0|"
    "Start = TARGET.SubmitterUserResourcesInUse < 4|Start = TARGET.Colour =?= 1|Start = true|"
    "Start = eval(strcat(\"Ph\", \"ase\")) =?= 0|Start = Cpus < 4|Start = TARGET.Phase =?= 1|"
    "Rank = Phase =?= 0|Rank = TARGET.Colour|CurrentRank = Phase|Rank = RemoteUserResourcesInUse > 4";
/* Slots that accept few jobs stay free, and whole queues are passed over. */
static const char choosy_slot_edits[] =
    "Start = time() + TARGET.Number < Retire|Start = time() - Retire > TARGET.Number && TARGET.Number > 9|"
    "Start = TARGET.Number < Cpus + 1|Start = TARGET.Number % 17 == 0|Start = TARGET.RequestDisk > 1100|"
    "Start = Number > 40|Start = TARGET.Number < Phase * 4|Start = TARGET.Colour > 1|Start = TARGET.Phase > "
    "1";
static const char job_edits[] =
    "Requirements = TARGET.Phase =?= 0|Requirements = time() % 140 < 40|Requirements = random(9) == 0|"
    "Requirements = TARGET.Cpus == 1|Requirements = TARGET.RemoteUserResourcesInUse > 4|"
    "Requirements = TARGET.Site == \"north\"|Requirements = TARGET.Mips < 1000|Phase = time() / 60 % 3|"
    "Colour = 1|Colour = 2|JobStatus = 5|JobStatus = 1|RequestMemory = 64|ConcurrencyLimits = \"db:0.5\"";
static const char affinity_edits[] =
    "AntiAffinity = TARGET.Colour == MY.Colour|AntiAffinity = TARGET.Phase =?= 1|AntiAffinity = false|"
    "AntiAffinity = TARGET.Number + MY.Number > 60|AntiAffinityKey = \"Site\"|App = \"web\"|"
    "Affinity = TARGET.Colour =?= 2|Number = time() / 20 % 50";
static const char gang_edits[] =
    "GangName = time() % 80 < 40 ? \"x\" : \"y\"|GangSize = 1 + time() / 20 % 4|GangName = \"X\"";

/* Opens, changes or deletes an account, which may be one whose name leaves out the domain. */
static void edit_account(RandomPool *random, Negotiation *negotiation)
{
    const GPtrArray *submitters = pool_submitters(negotiation->pool);
    if (submitters->len == 0)
        return;
    const Submitter *submitter = submitters->pdata[random_between(random, 0, (int)submitters->len - 1)];
    g_autofree char *name =
        g_strndup(submitter->name, strcspn(submitter->name, random_chance(random, 0.3) ? "@" : ""));
    ledger_edit(negotiation->ledger, negotiation->policy, name,
                random_chance(random, 0.4) ? EDIT_DELETE : EDIT_REAL_PRIORITY, random_between(random, 1, 50),
                RANDOM_POOL_NOW, NULL);
}

/* An edited ad is out of the pool until it next comes in. */
static void edit(RandomPool *random, Pool *pool, GPtrArray *ads, void **handles, const char *edits,
                 double probability)
{
    for (guint i = 0; i < ads->len; i++) {
        if (!random_chance(random, probability))
            continue;
        if (handles[i] != NULL && ads == random->slots)
            pool_remove_slot(pool, g_steal_pointer(&handles[i]));
        else if (handles[i] != NULL)
            pool_remove_job(pool, g_steal_pointer(&handles[i]));
        ads_amend(ads, i, "%s", random_pick(random, edits));
    }
}

/* A search is remembered only in a cycle that has many in vain, so the jobs all differ. */
static RandomPool *pool_of_distinct_jobs(uint32_t seed, unsigned uses)
{
    RandomPool *pool = random_rules_new(seed, uses);
    for (guint i = 0; i < pool->slots->len; i++)
        ads_amend(pool->slots, i, "Phase = time() / 40 %% 4; Retire = %" PRId64,
                  (int64_t)RANDOM_POOL_NOW + i % CYCLES * SECONDS_APART);
    for (guint i = 0; i < pool->jobs->len; i++)
        ads_amend(pool->jobs, i, "Number = %u; RequestDisk = %u", i, 1024 + i);
    return pool;
}

static void check_cycles(uint32_t seed, unsigned uses, bool slots_are_choosy)
{
    g_autoptr(RandomPool) pool = pool_of_distinct_jobs(seed, uses);
    g_autoptr(Negotiation) warm = random_pool_prepare(pool, ENGINE_INDEXED);
    warm->pool = pool_new(&warm->policy->match);
    g_autofree void **slot_handles = g_new0(void *, pool->slots->len);
    g_autofree void **job_handles = g_new0(void *, pool->jobs->len);
    for (int cycle = 0; cycle < CYCLES; cycle++) {
        double edited = cycle == 0 ? 0.6 : 0.02, comes = cycle == 0 ? 0.9 : 0.3;
        if (slots_are_choosy)
            edit(pool, warm->pool, pool->slots, slot_handles, choosy_slot_edits, cycle == 0 ? 1 : edited);
        else
            edit(pool, warm->pool, pool->slots, slot_handles, slot_edits, edited);
        edit(pool, warm->pool, pool->jobs, job_handles, job_edits, edited);
        edit(pool, warm->pool, pool->jobs, job_handles, affinity_edits, uses & USES_AFFINITY ? 0.01 : 0);
        edit(pool, warm->pool, pool->jobs, job_handles, gang_edits, uses & USES_GANGS ? 0.01 : 0);
        edit_account(pool, warm);
        /* Idle and running jobs come to read a name that none did, in one cycle. */
        if ((uses & USES_AFFINITY) && cycle == CYCLES - 3)
            edit(pool, warm->pool, pool->jobs, job_handles, "AntiAffinity = TARGET.Late == 1", 0.3);
        g_autoptr(GPtrArray) slots = random_churn(pool, warm->pool, pool->slots, slot_handles, 0.05, comes);
        g_autoptr(GPtrArray) jobs = random_churn(pool, warm->pool, pool->jobs, job_handles, 0.02, comes);
        g_autoptr(Negotiation) fresh = random_pool_prepare(pool, ENGINE_REFERENCE);
        ledger_free(fresh->ledger);
        fresh->ledger = ledger_copy(warm->ledger);
        int64_t now = RANDOM_POOL_NOW + (int64_t)cycle * SECONDS_APART;
        negotiation_run(warm, slots, jobs, now, NULL);
        negotiation_run(fresh, slots, jobs, now, NULL);
        g_autofree char *expected = result_to_text(fresh->result), *actual = result_to_text(warm->result);
        if (!g_str_equal(expected, actual)) {
            g_printerr("Expected:\n%s\nGot:\n%s\n", expected, actual);
            ck_abort_msg("seed %u, uses %#x: cycle %d differs", seed, uses, cycle);
        }
    }
}

START_TEST(a_warm_cycle_equals_a_cold_one)
{
    for (uint32_t seed = _i * SEEDS_PER_BATCH; seed < (_i + 1U) * SEEDS_PER_BATCH; seed++) {
        const unsigned uses[] = {0, USES_AFFINITY, USES_GANGS | USES_RESERVATIONS,
                                 (seed * 0x9E3779B1U >> 16) % (1 << USES_COUNT)};
        check_cycles(seed, uses[seed % G_N_ELEMENTS(uses)], false);
        check_cycles(seed, uses[seed % G_N_ELEMENTS(uses)], true);
    }
}
END_TEST

/* Here a slot with a price and a Rank that reads the clock is indexed twice running. */
START_TEST(a_rank_that_reads_the_clock_is_not_kept)
{
    check_cycles(106, USES_GANGS | USES_RESERVATIONS, false);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("warm cycles");
    TCase *random = tcase_create("random pools");
    tcase_set_timeout(random, 0);
    tcase_add_loop_test(random, a_warm_cycle_equals_a_cold_one, 0, test_batches(BATCHES));
    tcase_add_test(random, a_rank_that_reads_the_clock_is_not_kept);
    suite_add_tcase(suite, random);
    return suite;
}
