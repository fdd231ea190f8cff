/* What must hold of a cycle on any pool. The checks replay the matches on the ads with the plain evaluator,
 * and share no code with the cycle. */
#include "classad/job-status.h"
#include "tests/support/random-pool.h"
#include "tests/support/suite.h"

#include <math.h>

enum {
    BATCHES = 6,
    SEEDS_PER_BATCH = 100,
};

static const char *const resource_names[] = {"Cpus", "Memory", "Disk", "GPUs"};
static const char *const request_names[] = {"RequestCpus", "RequestMemory", "RequestDisk", "RequestGPUs"};
enum {
    RESOURCE_COUNT = G_N_ELEMENTS(resource_names)
};

typedef struct {
    double left[RESOURCE_COUNT];
    bool gone;
} ReplayedSlot;

typedef struct {
    uint32_t seed;
    const Negotiation *negotiation;
    Evaluator *evaluator;
    ReplayedSlot *slots;
    double *usage;       /* by Submitter.index */
    double *group_usage; /* of the subtree */
    GHashTable *held;    /* concurrency limit -> its count */
    GHashTable *matched; /* of Job */
    double db_limit, io_limit;
} Replay;

/* Check writes to a file for each assertion that passes, which would be most of the run time. */
#define REQUIRE(replay, condition) \
    ((condition) ? (void)0 : (void)ck_abort_msg("seed %u: %s", (replay)->seed, #condition))

static double amount(const Replay *replay, const Ad *ad, const char *name)
{
    return ad_number(replay->evaluator, ad, name_permanent(name), 0);
}

static const SubmitterRecord *record_of(const Replay *replay, const Submitter *submitter)
{
    const SubmitterRecord *record = replay->negotiation->result->submitters;
    while (record->submitter != submitter)
        record++;
    return record;
}

static void charge(Replay *replay, const Submitter *submitter, double weight)
{
    replay->usage[submitter->index] += weight;
    for (const Group *group = record_of(replay, submitter)->group; group != NULL; group = group->parent)
        replay->group_usage[group->index] += weight;
}

/* Returns whether the limits allow it. */
static bool hold_listed(Replay *replay, const Name *name, const Ad *holder, const Slot *slot, bool take)
{
    Value list =
        evaluate_attribute(replay->evaluator, name, &(Scope){.ad = holder}, &(Scope){.ad = slot->ad});
    g_autofree char *lower = g_ascii_strdown(list.type == VALUE_STRING ? list.string : "", -1);
    g_auto(GStrv) items = macro_split_list(lower);
    bool allowed = true;
    for (char **item = items; *item != NULL; item++) {
        bool is_db = g_str_has_prefix(*item, "db");
        void *key = (void *)g_intern_string(is_db ? "db" : *item);
        int count =
            GPOINTER_TO_INT(g_hash_table_lookup(replay->held, key)) + (g_str_has_suffix(*item, ":2") ? 2 : 1);
        allowed &= count <= (is_db ? replay->db_limit : replay->io_limit);
        if (take)
            g_hash_table_insert(replay->held, key, GINT_TO_POINTER(count));
    }
    return allowed;
}

static bool hold_limits(Replay *replay, const Ad *holder, const Slot *slot, bool take)
{
    return hold_listed(replay, NAME("ConcurrencyLimits"), holder, slot, take);
}

static bool is_parallel(const Replay *replay, const Job *job)
{
    return amount(replay, job->ad, "JobUniverse") == UNIVERSE_PARALLEL;
}

static const char *claimant_of(const Replay *replay, const Slot *slot)
{
    const char *user = ad_string(replay->evaluator, slot->ad, NAME("PreemptingUser"), slot->occupant->name);
    return ad_string(replay->evaluator, slot->ad, NAME("PreemptingAccountingGroup"), user);
}

static bool fits(const Replay *replay, const Job *job, const Slot *slot, const ReplayedSlot *state)
{
    Override left[RESOURCE_COUNT];
    for (size_t i = 0; i < RESOURCE_COUNT; i++) {
        left[i] = (Override){name_permanent(resource_names[i]), value_real(state->left[i])};
        if (amount(replay, job->ad, request_names[i]) > state->left[i])
            return false;
    }
    const Scope my = {.ad = job->ad}, target = {slot->ad, left, RESOURCE_COUNT};
    return slot->candidate && !state->gone &&
           value_is_true(evaluate_attribute(replay->evaluator, NAME("Requirements"), &my, &target)) &&
           value_is_true(evaluate_attribute(replay->evaluator, NAME("Requirements"), &target, &my));
}

static double cost_of(const Replay *replay, const Job *job, const Slot *slot)
{
    return slot->partitionable ? amount(replay, job->ad, "RequestCpus") : amount(replay, slot->ad, "Cpus");
}

static bool within_caps(const Replay *replay, const SubmitterRecord *record, double cost, const Group *spared)
{
    bool within = true;
    for (const Group *group = record->group; group != NULL && !record->group->autoregroup;
         group = group->parent) {
        if (group->accepts_surplus || (spared != NULL && group_is_within(spared, group)))
            continue;
        const GroupRecord *figures = &replay->negotiation->result->groups[group->index];
        double cap = group->quota_kind == QUOTA_STATIC ? group->configured : figures->subtree_quota;
        within &= replay->group_usage[group->index] + cost <= cap + TOLERANCE;
    }
    return within;
}

static void replay_limits(Replay *replay, const Match *match)
{
    const Submitter *submitter = match->job->submitter;
    REQUIRE(replay, match->cost == cost_of(replay, match->job, match->slot));
    REQUIRE(replay, hold_limits(replay, match->job->ad, match->slot, true));
    if (match->kind != OFFER_RANK_PREEMPTION) {
        const Group *spared = match->preempted != NULL ? match->preempted->group : NULL;
        REQUIRE(replay, replay->usage[submitter->index] + match->cost <= match->submitter->ceiling);
        REQUIRE(replay, !replay->negotiation->policy->strict_quota ||
                            within_caps(replay, match->submitter, match->cost, spared));
    }
    charge(replay, submitter, match->cost);
}

static void replay_match(Replay *replay, const Match *match)
{
    REQUIRE(replay, g_hash_table_add(replay->matched, (void *)match->job));
    REQUIRE(replay, !is_parallel(replay, match->job));
    REQUIRE(replay, (match->kind == OFFER_FREE) == (match->victim_count == 0));
    REQUIRE(replay,
            match->slot->occupant == NULL || (match->victim_count == 1 && match->victims[0] == match->slot));
    replay_limits(replay, match);

    ReplayedSlot *state = &replay->slots[match->slot->index];
    ReplayedSlot enlarged = *state;
    for (uint32_t i = 0; i < match->victim_count; i++) {
        const Slot *victim = match->victims[i];
        ReplayedSlot *lost = &replay->slots[victim->index];
        REQUIRE(replay, !lost->gone && replay->negotiation->policy->match.preemption);
        REQUIRE(replay, match->kind == OFFER_RANK_PREEMPTION ||
                            strcmp(claimant_of(replay, victim), match->submitter->name) != 0);
        double rank = -1;
        value_to_number(evaluate_attribute(replay->evaluator, NAME("Rank"), &(Scope){.ad = victim->ad},
                                           &(Scope){.ad = match->job->ad}),
                        &rank);
        REQUIRE(replay, rank >= amount(replay, victim->ad, "PreemptingRank"));
        for (size_t r = 0; victim != match->slot && r < RESOURCE_COUNT; r++)
            enlarged.left[r] += lost->left[r];
        lost->gone = true;
        charge(replay, victim->occupant, -victim->weight);
    }
    REQUIRE(replay, fits(replay, match->job, match->slot, &enlarged));
    state->gone = !match->slot->partitionable;
    for (size_t r = 0; r < RESOURCE_COUNT; r++)
        state->left[r] = fmax(0, state->left[r] - amount(replay, match->job->ad, request_names[r]));
}

static void check_no_slot_is_wasted(Replay *replay, const Wait *wait)
{
    const Job *job = wait->jobs[0];
    const GPtrArray *slots = pool_slots(replay->negotiation->pool);
    for (guint i = 0; i < slots->len; i++) {
        const Slot *slot = slots->pdata[i];
        if (slot->occupant != NULL || !fits(replay, job, slot, &replay->slots[i]))
            continue;
        double cost = cost_of(replay, job, slot);
        REQUIRE(replay, wait->obstacle.reason != WAIT_NO_SLOT);
        /* What a submitter loses to preemption after its turn gives it no new one. */
        double peak = replay->usage[job->submitter->index] + wait->submitter->lost;
        bool allowed = !is_parallel(replay, job) && peak + cost <= wait->submitter->ceiling &&
                       within_caps(replay, wait->submitter, cost, NULL) &&
                       hold_limits(replay, job->ad, slot, false);
        /* A pool size that leaves slots out is a limit of its own. */
        REQUIRE(replay, !allowed || replay->negotiation->policy->match.pool_size_constraint != NULL);
    }
}

static void check_queue_order(const Replay *replay, const Submitter *submitter)
{
    static const char *const keys[] = {"PreJobPrio1", "PreJobPrio2", "JobPrio", "PostJobPrio1",
                                       "PostJobPrio2"};
    const Job *last = NULL;
    for (const JobRun *run = submitter->runs; run < submitter->runs + submitter->run_count; run++) {
        for (uint32_t i = 0; i < run->count; last = run->jobs[i++]) {
            double lead = 0;
            for (size_t key = 0; last != NULL && lead == 0 && key < G_N_ELEMENTS(keys); key++)
                lead = amount(replay, last->ad, keys[key]) - amount(replay, run->jobs[i]->ad, keys[key]);
            REQUIRE(replay,
                    last == NULL || lead > 0 || (lead == 0 && last->cluster <= run->jobs[i]->cluster));
        }
    }
}

static void check_reason(const Replay *replay, const Obstacle *obstacle)
{
    if (obstacle->reason != WAIT_NO_SLOT && obstacle->reason != WAIT_AFTER_TURN)
        REQUIRE(replay, obstacle->needed > 0 && obstacle->used + obstacle->needed > obstacle->limit);
}

static double knob_in(const RandomPool *pool, const char *knob)
{
    const char *line = strstr(pool->config->str, knob);
    return line != NULL ? g_ascii_strtod(strchr(line, '=') + 1, NULL) : INFINITY;
}

static RandomPool *pool_with_parallel_jobs(uint32_t seed)
{
    RandomPool *pool = random_pool_new(seed);
    for (guint i = 0; i < pool->jobs->len; i++)
        if (random_chance(pool, 0.02))
            ads_amend(pool->jobs, i, "JobUniverse = %d; MinHosts = 2", UNIVERSE_PARALLEL);
    return pool;
}

static void check_invariants(uint32_t seed)
{
    g_autoptr(RandomPool) pool = pool_with_parallel_jobs(seed);
    g_autoptr(Negotiation) negotiation = random_pool_negotiate(pool, ENGINE_INDEXED);
    const CycleResult *result = negotiation->result;
    const GPtrArray *slots = pool_slots(negotiation->pool);
    g_autoptr(Evaluator) evaluator = evaluator_new(RANDOM_POOL_NOW);
    g_autofree ReplayedSlot *states = g_new0(ReplayedSlot, slots->len);
    g_autofree double *usage = g_new0(double, result->submitter_count);
    g_autofree double *group_usage = g_new0(double, result->group_count);
    g_autoptr(GHashTable) held = g_hash_table_new(NULL, NULL);
    g_autoptr(GHashTable) matched = g_hash_table_new(NULL, NULL);
    Replay replay = {seed,
                     negotiation,
                     evaluator,
                     states,
                     usage,
                     group_usage,
                     held,
                     matched,
                     knob_in(pool, "DB_LIMIT"),
                     knob_in(pool, "CONCURRENCY_LIMIT_DEFAULT_io")};

    for (guint i = 0; i < slots->len; i++) {
        const Slot *slot = slots->pdata[i];
        for (size_t r = 0; r < RESOURCE_COUNT; r++)
            states[i].left[r] = amount(&replay, slot->ad, resource_names[r]);
        if (slot->occupant != NULL)
            charge(&replay, slot->occupant, slot->weight);
        hold_limits(&replay, slot->ad, slot, true);
        hold_listed(&replay, NAME("PreemptingConcurrencyLimits"), slot->ad, slot, true);
    }
    for (uint32_t i = 0; i < result->match_count; i++)
        replay_match(&replay, &result->matches[i]);
    for (const SubmitterRecord *record = result->submitters;
         record < result->submitters + result->submitter_count; record++) {
        REQUIRE(&replay, fabs(record->usage - usage[record->submitter->index]) < TOLERANCE);
        check_queue_order(&replay, record->submitter);
    }
    for (const Wait *wait = result->waits; wait < result->waits + result->wait_count; wait++) {
        check_no_slot_is_wasted(&replay, wait);
        check_reason(&replay, &wait->obstacle);
        for (uint32_t i = 0; i < wait->count; i++)
            REQUIRE(&replay, g_hash_table_add(matched, wait->jobs[i]));
    }
    REQUIRE(&replay, g_hash_table_size(matched) == pool->jobs->len);
}

static void assert_same(uint32_t seed, const CycleResult *a, const CycleResult *b)
{
    g_autofree char *first = result_to_text(a);
    g_autofree char *second = result_to_text(b);
    if (strcmp(first, second) != 0)
        ck_abort_msg("seed %u:\n%.1500s\nagainst\n%.1500s", seed, first, second);
}

static void check_engines_agree(uint32_t seed)
{
    g_autoptr(RandomPool) pool = pool_with_parallel_jobs(seed);
    g_autoptr(Negotiation) indexed = random_pool_negotiate(pool, ENGINE_INDEXED);
    g_autoptr(Negotiation) reference = random_pool_negotiate(pool, ENGINE_REFERENCE);
    assert_same(seed, indexed->result, reference->result);
}

/* Where all slots are cut, reasons go by a sample offer unless the costs differ. */
static void check_engines_agree_on_cuts(uint32_t seed)
{
    g_autoptr(RandomPool) pool = random_pool_new(seed);
    for (guint i = pool->slots->len; i-- > 0;) {
        if (ad_lookup(pool->slots->pdata[i], NAME("PartitionableSlot")) == NULL)
            g_ptr_array_remove_index(pool->slots, i);
        else if (seed % 2 == 0 && random_chance(pool, 0.4))
            ads_amend(pool->slots, i, "%s", random_pick(pool, "ConsumptionCpus = 2|SlotWeight = 2 * Cpus"));
    }
    for (guint i = 0; i < pool->jobs->len; i++)
        if (random_chance(pool, 0.2))
            ads_amend(pool->jobs, i, "RequestCpus = %s", random_pick(pool, "3|1.5|TARGET.Cpus / 2"));
    g_autoptr(Negotiation) indexed = random_pool_negotiate(pool, ENGINE_INDEXED);
    g_autoptr(Negotiation) reference = random_pool_negotiate(pool, ENGINE_REFERENCE);
    assert_same(seed, indexed->result, reference->result);
}

static void check_shortcuts_change_nothing(uint32_t seed)
{
    g_autoptr(RandomPool) pool = random_pool_new(seed);
    g_string_append(pool->config, "\nGROUP_QUOTA_ROUND_ROBIN_RATE = 1\n");
    g_autoptr(Negotiation) quick = random_pool_negotiate(pool, ENGINE_INDEXED);
    g_autoptr(Negotiation) plain = random_pool_prepare(pool, ENGINE_INDEXED);
    const CycleOptions options = {.without_shortcuts = true};
    negotiation_run(plain, pool->slots, pool->jobs, RANDOM_POOL_NOW, &options);
    assert_same(seed, quick->result, plain->result);
}

static void check_order_is_irrelevant(uint32_t seed)
{
    g_autoptr(RandomPool) pool = random_pool_new(seed);
    g_autoptr(Negotiation) before = random_pool_negotiate(pool, ENGINE_INDEXED);
    random_shuffle(pool, pool->slots);
    random_shuffle(pool, pool->jobs);
    random_shuffle(pool, pool->accounts);
    g_autoptr(Negotiation) after = random_pool_negotiate(pool, ENGINE_INDEXED);
    assert_same(seed, before->result, after->result);
}

static void check_updates_equal_a_fresh_pool(uint32_t seed)
{
    g_autoptr(RandomPool) pool = random_pool_new(seed);
    g_autoptr(Negotiation) warm = random_pool_prepare(pool, ENGINE_INDEXED);
    warm->pool = pool_new(&warm->policy->match);
    g_autofree void **slot_handles = g_new0(void *, pool->slots->len);
    g_autofree void **job_handles = g_new0(void *, pool->jobs->len);
    for (int step = 0; step < 3; step++) {
        g_autoptr(GPtrArray) slots = random_churn(pool, warm->pool, pool->slots, slot_handles, 0.3, 0.6);
        g_autoptr(GPtrArray) jobs = random_churn(pool, warm->pool, pool->jobs, job_handles, 0.3, 0.6);
        g_autoptr(Negotiation) fresh = random_pool_prepare(pool, ENGINE_INDEXED);
        negotiation_run(warm, slots, jobs, RANDOM_POOL_NOW + step, NULL);
        negotiation_run(fresh, slots, jobs, RANDOM_POOL_NOW + step, NULL);
        assert_same(seed, warm->result, fresh->result);
    }
}

static void (*const properties[])(uint32_t seed) = {check_invariants,
                                                    check_engines_agree,
                                                    check_engines_agree_on_cuts,
                                                    check_shortcuts_change_nothing,
                                                    check_order_is_irrelevant,
                                                    check_updates_equal_a_fresh_pool};

START_TEST(property_holds)
{
    uint32_t first = _i / G_N_ELEMENTS(properties) * SEEDS_PER_BATCH;
    for (uint32_t seed = first; seed < first + SEEDS_PER_BATCH; seed++)
        properties[_i % G_N_ELEMENTS(properties)](seed);
}
END_TEST

START_TEST(property_holds_of_a_batch)
{
    uint32_t first = _i / G_N_ELEMENTS(properties) * SEEDS_PER_BATCH;
    for (uint32_t seed = first; seed < first + SEEDS_PER_BATCH; seed++)
        properties[_i % G_N_ELEMENTS(properties)](seed | SEED_FOR_BATCH);
}
END_TEST

Suite *test_suite(void)
{
    int batches = test_batches(BATCHES);
    Suite *suite = suite_create("cycle properties");
    TCase *random = tcase_create("random pools");
    tcase_set_timeout(random, 300);
    tcase_add_loop_test(random, property_holds, 0, batches * (int)G_N_ELEMENTS(properties));
    suite_add_tcase(suite, random);
    TCase *rearranged = tcase_create("rearranged");
    tcase_add_loop_test(rearranged, property_holds_of_a_batch, 0,
                        batches / 2 * (int)G_N_ELEMENTS(properties));
    suite_add_tcase(suite, rearranged);
    return suite;
}
