/* The two engines make the same preemptions, and give the same reasons, on pools of full machines. The
 * expressions are chosen so that each thing that the index works out ahead is sometimes known to it, and
 * sometimes not. */
#include "classad/literal.h"
#include "negotiator/explain/no-offer.h"
#include "tests/support/random-pool.h"
#include "tests/support/suite.h"

enum {
    BATCHES = 4,
    SEEDS_PER_BATCH = 100,
    SEEDS_PER_LARGE_POOL = 10,
};

static void choose_knob(RandomPool *pool, double probability, const char *knob, const char *choices)
{
    if (!random_chance(pool, probability))
        return;
    /* The choices are parted by "|", so an "or" is written "!!". */
    g_autoptr(GString) value = g_string_new(random_pick(pool, choices));
    g_string_replace(value, "!!", "||", 0);
    g_string_append_printf(pool->config, "\n%s = %s\n", knob, value->str);
}

static void choose_policy(RandomPool *pool)
{
    choose_knob(pool, 1, "NEGOTIATOR_CONSIDER_PREEMPTION", "true");
    choose_knob(pool, 1, "ALLOW_PSLOT_PREEMPTION", "true|true|true|false");
    choose_knob(pool, 1, "PREEMPTION_REQUIREMENTS",
                "true|false|time() - Since > 3600 && RemoteUserPrio > TARGET.SubmitterUserPrio * 1.2|"
                "(CurrentTime - Since > 3600 && RemoteUserPrio > SubmitterUserPrio) !! MY.Nice =?= true|"
                "RemoteUserPrio > SubmitterUserPrio|(TARGET.RequestMemory <= Memory) != (Cpus > 1)|"
                "GPUs < TARGET.RequestCpus !! Cpus >= RequestCpus|(Memory + TARGET.RequestMemory) % 3 > 0|"
                "RemoteUserResourcesInUse > SubmitterUserResourcesInUse + 3|"
                "Since > 0 && MY.RemoteUserResourcesInUse - Cpus >= TARGET.SubmitterUserResourcesInUse|"
                "RemoteGroupResourcesInUse > RemoteGroupQuota !! isUndefined(RemoteGroupResourcesInUse)|"
                "SubmitterNegotiatingGroup =!= RemoteGroup && RemoteUserResourcesInUse > 6|"
                "TARGET.RequestMemory > Memory && RemoteUserResourcesInUse > 4|"
                "ifThenElse(Urgent =?= true, RemoteUserResourcesInUse > 2, RemoteUserResourcesInUse > 20)|"
                "Yields && RemoteUserResourcesInUse > 3|random(3) > 0|"
                "AdjustedLoadAvg < 2 && RemoteUserResourcesInUse > 3|eval(strcat(\"Cp\", \"us\")) < 3");
    choose_knob(pool, 0.6, "NEGOTIATOR_PRE_JOB_RANK",
                "0|Memory|-Cpus|10 * MY.Rank - Cpus|Cpus % 3|TARGET.RequestMemory - Memory|Missing|"
                "(RemoteUser =?= undefined) - GPUs|-AdjustedLoadAvg|random(3)|Urgent ? Cpus : -Cpus|0|0|"
                "isString(RemoteUser) ? TARGET.RequestMemory - Memory : -9999");
    choose_knob(pool, 0.6, "NEGOTIATOR_POST_JOB_RANK", "0|Mips|-Disk|TARGET.RequestCpus * Mips|TARGET.Mips");
    choose_knob(pool, 0.5, "PREEMPTION_RANK", "0|-Since|RemoteUserResourcesInUse|TARGET.RequestCpus - Cpus");
    choose_knob(pool, 0.15, "JOB_LOAD_ADJUSTMENT", "0.7");
}

static void add_child(RandomPool *pool, const char *machine, int number, int child)
{
    const Ad *job = pool->jobs->pdata[random_between(pool, 0, (int)pool->jobs->len - 1)];
    const char *user = random_chance(pool, 0.3) ? literal_string(job, NAME("AccountingGroup"))
                                                : random_pick(pool, "hog|hog|phys.hog|bio.hog");
    int cpus = random_between(pool, 1, 3);
    int memory = 512 * random_between(pool, 1, 6);
    int age = 3000 * random_between(pool, 1, 4);
    const char *more = random_pick(pool, "CurrentRank = 0|CurrentRank = 0|CurrentRank = 1|CurrentRank = -1|"
                                         "Nice = true|GPUs = 1|Urgent = true|PslotRollupInformation = true");
    const char *yields = random_pick(pool, "true|true|false|TARGET.RequestCpus > 1");
    g_ptr_array_add(pool->slots,
                    (void *)ad_printf("%s; Name = \"slot1_%d@full%d\"; DynamicSlot = true; Cpus = %d; "
                                      "Memory = %d; Disk = 2048; State = \"Claimed\"; Since = time() - %d; "
                                      "RemoteUser = \"%s@example.org\"; Yields = %s; %s",
                                      machine, child, number, cpus, memory, age, user, yields, more));
}

static void add_full_machine(RandomPool *pool, int number, const char *ranks)
{
    const char *rank = random_pick(pool, ranks);
    const char *start = random_pick(pool, "true|true|true|Cpus > 4|Cpus != 2|TARGET.Owner != \"bo\"|"
                                          "Cpus > TARGET.RequestCpus * 2|RemoteUser =?= undefined");
    const char *score = random_pick(pool, "1|7|7|Cpus * 2|9 * isString(RemoteUser)");
    int mips = 1000 * random_between(pool, 1, 3);
    g_autofree char *machine =
        g_strdup_printf("Machine = \"full%d\"; SlotID = 1; Site = \"east\"; "
                        "LoadAvg = 0; Mips = %d; Rank = %s; Requirements = %s; Score = %s",
                        number, mips, rank, start, score);
    const char *cpus = random_pick(pool, "0|0|0|1");
    const char *memory = random_pick(pool, "0|100|4096");
    const char *more = random_pick(pool, "GPUs = 0|MaxJobs = 4|GPUs = 1|ConsumptionMemory = 256");
    g_ptr_array_add(pool->slots,
                    (void *)ad_printf("%s; Name = \"slot1@full%d\"; PartitionableSlot = true; Cpus = %s; "
                                      "Memory = %s; Disk = 0; State = \"Unclaimed\"; "
                                      "MachineResources = \"Cpus Memory Disk GPUs\"; %s",
                                      machine, number, cpus, memory, more));
    for (int child = random_between(pool, 1, 9); child > 0; child--)
        add_child(pool, machine, number, child);
}

static void give_job_a_say(RandomPool *pool, guint job, int machines)
{
    ads_amend(pool->jobs, job, "Home = \"full%d\"; Hosts = \"full%d,full%d\"; Rank = %s",
              random_between(pool, 1, machines), random_between(pool, 1, machines),
              random_between(pool, 1, machines),
              random_pick(pool, "0|TARGET.Mips + TARGET.Memory|-TARGET.Cpus|TARGET.Machine == Home|random(9)|"
                                "stringListMember(TARGET.Machine, Hosts)|TARGET.Score|"
                                "(TARGET.RemoteUser =!= undefined) * TARGET.Mips"));
    ads_amend(pool->jobs, job, "Requirements = %s",
              random_pick(pool,
                          "true|true|TARGET.Machine == Home|stringListMember(TARGET.Machine, Hosts)|"
                          "TARGET.Cpus % 2 == 0|TARGET.Cpus > 3 && TARGET.Memory < 9000|TARGET.Score > 6|"
                          "int(TARGET.Cpus) > 3|string(TARGET.Cpus) == \"4\"|"
                          "max({TARGET.Cpus, 2}) > RequestCpus|TARGET.RemoteUser =?= undefined|"
                          "TARGET.Mips > 1000 && TARGET.Memory >= RequestMemory"));
}

/* A large one has enough steps for several leaves of the index. */
static RandomPool *full_pool_new(uint32_t seed, bool is_large)
{
    RandomPool *pool = random_pool_new(seed);
    choose_policy(pool);
    g_ptr_array_set_size(pool->slots, random_between(pool, 0, 2));
    g_ptr_array_add(pool->accounts, (void *)ad_printf("Name = \"hog@example.org\"; Priority = 1e5"));
    const char *ranks = random_chance(pool, 0.5)
                            ? "0|0|0|1"
                            : "0|TARGET.Owner == \"ana\"|TARGET.RequestMemory > 1500|Cpus|"
                              "SubmitterUserResourcesInUse < 5";
    int machines = is_large ? 150 : random_between(pool, 3, 20);
    for (int number = machines; number > 0; number--)
        add_full_machine(pool, number, ranks);
    bool all_small = random_chance(pool, 0.3);
    bool have_a_say = is_large || random_chance(pool, 0.5);
    bool has_gangs = random_chance(pool, 0.2);
    for (guint i = 0; i < pool->jobs->len; i++) {
        if (has_gangs && i % 6 < 3)
            ads_amend(pool->jobs, i, "GangName = \"g%u\"; GangKey = \"Machine\"", i / 6);
        if (random_chance(pool, 0.5))
            ads_amend(pool->jobs, i, "WantPslotPreemption = true; Requirements = true; RequestCpus = 3");
        if (random_chance(pool, 0.3))
            ads_amend(pool->jobs, i, "RequestMemory = %d", random_between(pool, 100, 7000));
        if (random_chance(pool, 0.2))
            ads_amend(pool->jobs, i, "%s",
                      random_pick(pool, "Urgent = true|Urgent = TARGET.Mips > 1000|RequestDisk = 5000|"
                                        "RequestMemory = RequestCpus * 700|RequestMemory = TARGET.Memory / 2|"
                                        "RequestMemory = (RequestGPUs ?: 50) * 100 + 100"));
        if (have_a_say && random_chance(pool, 0.8))
            give_job_a_say(pool, i, machines);
        if (all_small)
            ads_amend(pool->jobs, i, "RequestCpus = 1; RequestMemory = 128; RequestDisk = 1024");
    }
    return pool;
}

START_TEST(engines_preempt_alike)
{
    uint32_t merges = 0;
    for (uint32_t seed = _i * SEEDS_PER_BATCH; seed < (uint32_t)(_i + 1) * SEEDS_PER_BATCH; seed++) {
        g_autoptr(RandomPool) pool = full_pool_new(seed, seed % SEEDS_PER_LARGE_POOL == 0);
        g_autoptr(Negotiation) indexed = random_pool_negotiate(pool, ENGINE_INDEXED);
        g_autoptr(Negotiation) reference = random_pool_negotiate(pool, ENGINE_REFERENCE);
        result_explain_no_offer(indexed->result, indexed->pool, indexed->policy);
        result_explain_no_offer(reference->result, reference->pool, reference->policy);
        g_autofree char *found = result_to_text(indexed->result);
        g_autofree char *expected = result_to_text(reference->result);
        size_t same = 0;
        while (found[same] != '\0' && found[same] == expected[same])
            same++;
        if (found[same] != expected[same])
            ck_abort_msg("seed %u, from byte %zu:\n%.300s\nagainst\n%.300s\n%.1500s", seed, same,
                         found + same, expected + same, pool->config->str);
        const Match *matches = indexed->result->matches;
        for (uint32_t i = 0; i < indexed->result->match_count; i++)
            merges += matches[i].victim_count > 0 && matches[i].victims[0] != matches[i].slot;
    }
    ck_assert_uint_gt(merges, SEEDS_PER_BATCH);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("preemption");
    TCase *random = tcase_create("random pools");
    tcase_set_timeout(random, 300);
    tcase_add_loop_test(random, engines_preempt_alike, 0, test_batches(BATCHES));
    suite_add_tcase(suite, random);
    return suite;
}
