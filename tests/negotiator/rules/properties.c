/* What must hold of the placement rules on any pool, each alone and in combination. The checks look at who
 * runs where once the matches are made, and share no code with the rules. */
#include "config/macros.h"
#include "tests/support/random-rules.h"
#include "tests/support/suite.h"

#include <math.h>
#include <string.h>

enum {
    SEEDS_ALONE = 40,
    SEEDS_COMBINED = 150,
    ALL_USES = (1 << USES_COUNT) - 1,
};

/* A job that ran before the cycle, or that it matched. */
typedef struct {
    const Ad *job;
    const Slot *slot;
    const char *submitter;
    const Ad *ids;      /* has its AssignedCpus and AssignedGPUs; may be NULL */
    const Match *match; /* NULL if it ran before */
    const Match *stopped_by;
} Placed;

typedef struct {
    uint32_t seed;
    unsigned uses;
    const RandomPool *pool;
    const Negotiation *negotiation;
    Evaluator *evaluator;
    Placed *all, *end;
} Outcome;

/* Check writes to a file for each assertion that passes, which would be most of the run time. */
#define REQUIRE(outcome, condition) \
    ((condition)                    \
         ? (void)0                  \
         : (void)ck_abort_msg("seed %u, uses %#x: %s", (outcome)->seed, (outcome)->uses, #condition))
#define EACH(placed, outcome) \
    for (const Placed *placed = (outcome)->all; (placed) < (outcome)->end; (placed)++)

static const char *text(const Outcome *outcome, const Ad *ad, const char *name, const char *fallback)
{
    return ad == NULL ? fallback : ad_string(outcome->evaluator, ad, name_permanent(name), fallback);
}

static double number(const Outcome *outcome, const Ad *ad, const char *name)
{
    return ad_number(outcome->evaluator, ad, name_permanent(name), 0);
}

static bool share(const Outcome *outcome, const Placed *a, const Placed *b, const char *key)
{
    return strcmp(text(outcome, a->slot->ad, key, ""), text(outcome, b->slot->ad, key, "")) == 0;
}

static void list_placed(Outcome *outcome)
{
    const CycleResult *result = outcome->negotiation->result;
    outcome->end = outcome->all = g_new(Placed, outcome->pool->jobs->len + result->match_count);
    for (guint i = 0; i < outcome->pool->jobs->len; i++) {
        const Ad *job = outcome->pool->jobs->pdata[i];
        const Slot *slot = pool_find_slot(outcome->negotiation->pool, text(outcome, job, "RemoteHost", ""));
        if (slot != NULL)
            *outcome->end++ =
                (Placed){.job = job, .slot = slot, .submitter = slot->occupant->name, .ids = slot->ad};
    }
    for (const Match *match = result->matches; match < result->matches + result->match_count; match++) {
        for (uint32_t i = 0; i < match->victim_count; i++) {
            for (Placed *placed = outcome->all; placed < outcome->end; placed++) {
                if (placed->slot == match->victims[i]) {
                    REQUIRE(outcome, placed->match == NULL && placed->stopped_by == NULL);
                    placed->stopped_by = match;
                }
            }
        }
        *outcome->end++ =
            (Placed){match->job->ad, match->slot, match->submitter->name, match->assigned, match, NULL};
    }
}

static GHashTable *id_set(const Outcome *outcome, const Placed *placed, const char *name)
{
    GHashTable *ids = g_hash_table_new(NULL, NULL);
    g_auto(GStrv) words = macro_split_list(text(outcome, placed->ids, name, ""));
    for (GStrv word = words; *word != NULL; word++)
        REQUIRE(outcome, g_hash_table_add(ids, GINT_TO_POINTER(g_ascii_strtoll(*word, NULL, 10))));
    return ids;
}

static void check_given_once(const Outcome *outcome, const Placed *placed, const char *name)
{
    g_autoptr(GHashTable) own = id_set(outcome, placed, name);
    EACH(other, outcome)
    {
        if (other == placed || other->stopped_by != NULL || !share(outcome, placed, other, "Machine"))
            continue;
        g_autoptr(GHashTable) theirs = id_set(outcome, other, name);
        void *id;
        GHashTableIter iter;
        for (g_hash_table_iter_init(&iter, theirs); g_hash_table_iter_next(&iter, &id, NULL);)
            REQUIRE(outcome, !g_hash_table_contains(own, id));
    }
}

static void check_threads(const Outcome *outcome, const Placed *placed)
{
    const char *placement = text(outcome, placed->job, "CpuPlacement", "any");
    if (ad_lookup(placed->slot->ad, NAME("CpuTopology")) == NULL) {
        REQUIRE(outcome, g_str_equal(placement, "any"));
        return;
    }
    check_given_once(outcome, placed, "AssignedCpus");
    g_autoptr(GHashTable) ids = id_set(outcome, placed, "AssignedCpus");
    g_autoptr(GHashTable) on = g_hash_table_new(NULL, NULL);
    void *id;
    GHashTableIter iter;
    for (g_hash_table_iter_init(&iter, ids); g_hash_table_iter_next(&iter, &id, NULL);)
        g_hash_table_add(on, GINT_TO_POINTER(GPOINTER_TO_INT(id) / 2));
    double threads = g_hash_table_size(ids), cores = g_hash_table_size(on);
    double cpus = number(outcome, placed->job, "RequestCpus");
    REQUIRE(outcome,
            placed->slot->partitionable ? threads == placed->match->cost : threads <= placed->match->cost);
    if (g_str_equal(placement, "pack"))
        REQUIRE(outcome, threads == cpus && cores == ceil(cpus / 2));
    else if (g_str_equal(placement, "scatter"))
        REQUIRE(outcome, threads == cpus && cores == cpus);
    else if (g_str_equal(placement, "exclusive"))
        REQUIRE(outcome, threads == 2 * cpus && cores == cpus);
    else
        REQUIRE(outcome, threads >= cpus);
}

static void check_gpus(const Outcome *outcome, const Placed *placed)
{
    check_given_once(outcome, placed, "AssignedGPUs");
    g_autoptr(GHashTable) ids = id_set(outcome, placed, "AssignedGPUs");
    REQUIRE(outcome, g_hash_table_size(ids) == number(outcome, placed->job, "RequestGPUs"));
    const Expr *requirement = ad_lookup(placed->job, NAME("RequireGPUs"));
    void *id;
    GHashTableIter iter;
    for (g_hash_table_iter_init(&iter, ids);
         requirement != NULL && g_hash_table_iter_next(&iter, &id, NULL);) {
        Override capability = {NAME("Capability"), value_integer(GPOINTER_TO_INT(id) % 3)};
        REQUIRE(outcome, value_is_true(evaluate(outcome->evaluator, requirement,
                                                &(Scope){NULL, &capability, 1}, NULL)));
    }
}

static bool selects(const Outcome *outcome, const Placed *subject, const char *term, const Placed *object)
{
    return value_is_true(evaluate_attribute(outcome->evaluator, name_permanent(term),
                                            &(Scope){.ad = subject->job}, &(Scope){.ad = object->job}));
}

static bool is_repelled(const Outcome *outcome, const Placed *subject, const Placed *object)
{
    return selects(outcome, subject, "AntiAffinity", object) &&
           share(outcome, subject, object, text(outcome, subject->job, "AntiAffinityKey", "Machine"));
}

static void check_affinity(const Outcome *outcome, const Placed *placed)
{
    bool partner_near = false, partner_anywhere = false;
    EACH(other, outcome)
    {
        if (other != placed && other->stopped_by == NULL)
            REQUIRE(outcome, !is_repelled(outcome, placed, other) && !is_repelled(outcome, other, placed));
        if (other < placed && other->stopped_by != placed->match &&
            selects(outcome, placed, "Affinity", other)) {
            partner_anywhere = true;
            partner_near |=
                share(outcome, placed, other, text(outcome, placed->job, "AffinityKey", "Machine"));
        }
    }
    if (ad_lookup(placed->job, NAME("Affinity")) != NULL)
        REQUIRE(outcome, partner_near || (!partner_anywhere && selects(outcome, placed, "Affinity", placed)));
}

static void check_counts(const Outcome *outcome, const Placed *placed)
{
    double on_machine = 0, started = 0, copies = 0;
    EACH(other, outcome)
    {
        if (other->stopped_by != NULL || !share(outcome, placed, other, "Machine"))
            continue;
        on_machine++;
        started += other->match != NULL && other->slot == placed->slot;
        copies += number(outcome, other->job, "ClusterId") == number(outcome, placed->job, "ClusterId");
    }
    if (ad_lookup(placed->slot->ad, NAME("MaxJobs")) != NULL && placed->match->kind == OFFER_FREE)
        REQUIRE(outcome, on_machine <= number(outcome, placed->slot->ad, "MaxJobs"));
    if (outcome->uses & USES_LOAD)
        REQUIRE(outcome, started <= MAX_LOAD);
    REQUIRE(outcome, number(outcome, placed->job, "OnePerMachine") ? copies == 1 : !placed->match->copy);
}

static bool in_gang_of(const Outcome *outcome, const Placed *placed, const Ad *job, const char *submitter)
{
    return g_str_equal(placed->submitter, submitter) &&
           g_str_equal(text(outcome, job, "GangName", ""), text(outcome, placed->job, "GangName", ""));
}

static void check_gang(const Outcome *outcome, const Placed *placed)
{
    double size = 0, members = 0;
    bool has_key = false, has_veterans = false;
    for (guint i = 0; i < outcome->pool->jobs->len; i++) {
        const Ad *job = outcome->pool->jobs->pdata[i];
        g_autofree char *submitter = job_submitter_name(outcome->evaluator, job);
        if (in_gang_of(outcome, placed, job, submitter)) {
            size = fmax(size, number(outcome, job, "GangSize"));
            has_key |= ad_lookup(job, NAME("GangKey")) != NULL;
        }
    }
    EACH(other, outcome)
    {
        if (!in_gang_of(outcome, placed, other->job, other->submitter))
            continue;
        members++;
        has_veterans |= other->match == NULL;
        REQUIRE(outcome, (other->stopped_by == NULL) == (placed->stopped_by == NULL));
        if (has_key && placed->match != NULL && (other->match != NULL || !has_veterans))
            REQUIRE(outcome, share(outcome, placed, other, "Site"));
    }
    REQUIRE(outcome, placed->match == NULL || members >= size);
}

static double cpus_requested(const Outcome *outcome, const char *id)
{
    double cluster = floor(g_ascii_strtod(id, NULL));
    guint i = 0;
    while (number(outcome, outcome->pool->jobs->pdata[i], "ClusterId") != cluster)
        i++;
    return number(outcome, outcome->pool->jobs->pdata[i], "RequestCpus");
}

static void check_holds(const Outcome *outcome, const Ledger *ledger)
{
    const GPtrArray *notes = ledger_notes(ledger, "reservation");
    double machines = 0, cpus = 0;
    for (guint i = 0; notes != NULL && i < notes->len; i++) {
        const Ad *note = notes->pdata[i];
        if (ad_lookup(note, NAME("Slot")) != NULL) {
            machines++;
            cpus += number(outcome, note, "Jobs") * cpus_requested(outcome, text(outcome, note, "JobId", ""));
        }
    }
    REQUIRE(outcome,
            machines <= 1 || cpus <= HELD_FRACTION * outcome->negotiation->result->pool_size + TOLERANCE);
}

/* The same jobs are offered again and again, as if each had ended at once. */
static void check_windows(const Outcome *outcome, Negotiation *negotiation)
{
    enum {
        CYCLES = 5,
        STEP = 40,
    };
    g_autoptr(GHashTable) times_by_site =
        g_hash_table_new_full(g_str_hash, g_str_equal, NULL, (GDestroyNotify)g_array_unref);
    for (int64_t now = RANDOM_POOL_NOW; now < RANDOM_POOL_NOW + CYCLES * STEP; now += STEP) {
        negotiation_run(negotiation, NULL, NULL, now, &(CycleOptions){.explain = EXPLAIN_NOTHING});
        const CycleResult *result = negotiation->result;
        for (const Match *match = result->matches; match < result->matches + result->match_count; match++) {
            int of_owner = 0;
            for (const Match *other = result->matches; other <= match; other++)
                of_owner += other->submitter == match->submitter;
            REQUIRE(outcome, of_owner <= STARTS_PER_OWNER);
            if (!number(outcome, match->job->ad, "Heavy"))
                continue;
            const char *site = text(outcome, match->slot->ad, "Site", "");
            GArray *times = g_hash_table_lookup(times_by_site, site);
            if (times == NULL)
                g_hash_table_insert(times_by_site, (void *)site,
                                    times = g_array_new(FALSE, FALSE, sizeof now));
            if (times->len >= STARTS_PER_SITE)
                REQUIRE(outcome,
                        g_array_index(times, int64_t, times->len - STARTS_PER_SITE) + START_WINDOW <= now);
            g_array_append_val(times, now);
        }
        cycle_commit(result, negotiation->policy, negotiation->ledger);
        /* As after a restart. */
        g_autoptr(GPtrArray) stored = ledger_to_ads(negotiation->ledger);
        ledger_free(negotiation->ledger);
        negotiation->ledger = ledger_from_ads(stored, negotiation->policy, NULL);
    }
}

static void check_same_text(uint32_t seed, unsigned uses, const char *expected, const char *actual)
{
    if (strcmp(expected, actual) != 0) {
        g_printerr("Expected:\n%s\nGot:\n%s\n", expected, actual);
        ck_abort_msg("seed %u, uses %#x: the results differ", seed, uses);
    }
}

static void check_pool(uint32_t seed, unsigned uses)
{
    g_autoptr(RandomPool) pool = random_rules_new(seed, uses);
    g_autoptr(Negotiation) negotiation = random_pool_negotiate(pool, ENGINE_INDEXED);
    g_autoptr(Evaluator) evaluator = evaluator_new(RANDOM_POOL_NOW);
    Outcome outcome = {seed, uses, pool, negotiation, evaluator, NULL, NULL};
    list_placed(&outcome);
    EACH(placed, &outcome)
    {
        if (ad_lookup(placed->job, NAME("GangName")) != NULL)
            check_gang(&outcome, placed);
        if (placed->match == NULL)
            continue;
        check_threads(&outcome, placed);
        if (uses & USES_GPUS)
            check_gpus(&outcome, placed);
        if (uses & USES_AFFINITY)
            check_affinity(&outcome, placed);
        check_counts(&outcome, placed);
    }
    g_free(outcome.all);

    random_shuffle(pool, pool->slots);
    random_shuffle(pool, pool->jobs);
    g_autoptr(Negotiation) reference = random_pool_negotiate(pool, ENGINE_REFERENCE);
    g_autofree char *expected = result_to_text(reference->result);
    g_autofree char *actual = result_to_text(negotiation->result);
    check_same_text(seed, uses, expected, actual);

    cycle_commit(reference->result, reference->policy, reference->ledger);
    check_holds(&outcome, reference->ledger);
    if (uses & USES_START_LIMITS)
        check_windows(&outcome, negotiation);
}

/* HAGGLE_SEEDS multiplies the number of pools. */
static uint32_t seed_count(uint32_t usual)
{
    const char *factor = g_getenv("HAGGLE_SEEDS");
    return factor != NULL ? usual * (uint32_t)g_ascii_strtoull(factor, NULL, 10) : usual;
}

START_TEST(each_rule_alone)
{
    for (uint32_t seed = 0; seed < seed_count(SEEDS_ALONE); seed++)
        check_pool(seed * USES_COUNT + _i, 1U << _i);
}
END_TEST

START_TEST(rules_in_combination)
{
    for (uint32_t seed = 0; seed < seed_count(SEEDS_COMBINED); seed++)
        check_pool(seed, _i == 0 ? ALL_USES : (seed * 0x9E3779B1U >> 16) & ALL_USES);
}
END_TEST

static bool has_name(const Outcome *outcome, const Ad *note, const char *attribute, const char *name)
{
    return strcmp(text(outcome, note, attribute, ""), name) == 0;
}

/* The most that the note's group or submitter could be promised, less what it had before the cycle. */
static double most_owed(const Outcome *outcome, const Ad *debt)
{
    const CycleResult *result = outcome->negotiation->result;
    for (const GroupRecord *group = result->groups; group < result->groups + result->group_count; group++) {
        if (!has_name(outcome, debt, "Promise", "quota") ||
            !has_name(outcome, debt, "OwedTo", group->group->name))
            continue;
        const Group *top = group->group;
        while (top->parent->parent != NULL)
            top = top->parent;
        return fmax(group->quota, result->groups[top->index].subtree_quota) - group->usage_before;
    }
    const SubmitterRecord *record = result->submitters;
    while (!has_name(outcome, debt, "OwedTo", record->name))
        record++;
    return fmax(record->entitled, record->floor) - record->usage_before;
}

/* Returns how many debts have holds. */
static uint32_t check_debts(const Outcome *outcome, const GPtrArray *notes)
{
    uint32_t debts = 0, machines = 0, machines_of_debts = 0;
    for (guint i = 0; notes != NULL && i < notes->len; i++) {
        const Ad *debt = notes->pdata[i];
        machines += ad_lookup(debt, NAME("Slot")) != NULL;
        if (ad_lookup(debt, NAME("OwedTo")) == NULL)
            continue;
        debts++;
        for (guint j = 0; j < notes->len; j++)
            machines_of_debts +=
                has_name(outcome, notes->pdata[j], "ForDebtTo", text(outcome, debt, "OwedTo", ""));
        REQUIRE(outcome, number(outcome, debt, "Held") <= most_owed(outcome, debt) + 1e-6);
        /* A debt that other jobs have paid lets go in the next second. */
        REQUIRE(outcome,
                number(outcome, debt, "Held") <= number(outcome, debt, "Owed") + 1e-6 ||
                    outcome->negotiation->result->next_cycle == outcome->negotiation->result->now + 1);
    }
    REQUIRE(outcome, machines_of_debts >= debts && machines_of_debts <= machines);
    return debts;
}

START_TEST(no_more_is_held_than_is_owed)
{
    uint32_t debts = 0;
    for (uint32_t seed = 0; seed < seed_count(2 * SEEDS_COMBINED); seed++) {
        /* Under many rules at once, hardly any job reserves. */
        unsigned uses = (_i == 0 ? 0 : 1U << seed % USES_COUNT) & ~USES_RESERVATIONS;
        g_autoptr(RandomPool) pool = random_rules_new(seed, uses);
        g_string_append(pool->config, "RESERVATION_DEBT_DELAY = 0\n");
        g_autoptr(Negotiation) indexed = random_pool_negotiate(pool, ENGINE_INDEXED);
        random_shuffle(pool, pool->slots);
        g_autoptr(Negotiation) reference = random_pool_negotiate(pool, ENGINE_REFERENCE);
        g_autoptr(Evaluator) evaluator = evaluator_new(RANDOM_POOL_NOW);
        const Outcome outcome = {seed, uses, pool, indexed, evaluator, NULL, NULL};
        /* The second cycle has the first one's notes. */
        for (int64_t now = RANDOM_POOL_NOW + 1; now <= RANDOM_POOL_NOW + 2; now++) {
            g_autofree char *expected = result_to_text(reference->result);
            g_autofree char *actual = result_to_text(indexed->result);
            check_same_text(seed, uses, expected, actual);
            cycle_commit(reference->result, reference->policy, reference->ledger);
            cycle_commit(indexed->result, indexed->policy, indexed->ledger);
            debts += check_debts(&outcome, ledger_notes(indexed->ledger, "reservation"));
            negotiation_run(reference, NULL, NULL, now, &(CycleOptions){.explain = EXPLAIN_FULLY});
            negotiation_run(indexed, NULL, NULL, now, &(CycleOptions){.explain = EXPLAIN_FULLY});
        }
    }
    ck_assert_uint_ge(debts, 10);
}
END_TEST

START_TEST(rules_in_a_batch)
{
    /* Here affinity charges differently when the matches are made again. */
    check_pool(215 | SEED_FOR_BATCH, 151);
    for (uint32_t seed = 0; seed < seed_count(SEEDS_COMBINED); seed++)
        check_pool(seed | SEED_FOR_BATCH,
                   _i == 0 ? 1U << seed % USES_COUNT : (seed * 0x9E3779B1U >> 16) & ALL_USES);
}
END_TEST

static char *matches_to_text(const Negotiation *negotiation)
{
    CycleResult matches_alone = *negotiation->result;
    matches_alone.wait_count = 0;
    return result_to_text(&matches_alone);
}

/* One cluster becomes a gang with a member that fits nowhere. Whether the others fit must make no difference.
 */
static char *matches_beside_unstartable_gang(uint32_t seed, unsigned uses, const char *others_fit)
{
    g_autoptr(RandomPool) pool = random_rules_new(seed, uses);
    g_autoptr(Evaluator) evaluator = evaluator_new(RANDOM_POOL_NOW);
    int64_t cluster = ad_integer(evaluator, pool->jobs->pdata[0], NAME("ClusterId"), 0);
    guint size = 0;
    while (size < pool->jobs->len &&
           ad_integer(evaluator, pool->jobs->pdata[size], NAME("ClusterId"), 0) == cluster)
        size++;
    for (guint i = 0; i < size; i++)
        ads_amend(pool->jobs, i, "GangName = \"unstartable\"; GangSize = %u; Requirements = %s", size,
                  i == size - 1 ? "false" : others_fit);
    /* Prices follow what the waiting jobs fit, so no rank may read them. */
    g_string_replace(pool->config, "ScarcityPrice", "Mips", 0);
    for (guint i = 0; i < pool->jobs->len; i++)
        if (ad_lookup(pool->jobs->pdata[i], NAME("Rank")) != NULL)
            ads_amend(pool->jobs, i, "Rank = %s", seed % 2 == 0 ? "TARGET.Memory" : "-TARGET.Cpus");
    g_autoptr(Negotiation) negotiation = random_pool_negotiate(pool, ENGINE_INDEXED);
    return matches_to_text(negotiation);
}

START_TEST(a_failed_gang_leaves_no_trace)
{
    /* Not affinity, whose charge depends on whether a waiting job fits, nor reservations. */
    const unsigned uses = ALL_USES & ~(USES_AFFINITY | USES_RESERVATIONS);
    for (uint32_t seed = 0; seed < seed_count(SEEDS_COMBINED); seed++) {
        g_autofree char *never_tried = matches_beside_unstartable_gang(seed, uses, "false");
        g_autofree char *tried = matches_beside_unstartable_gang(seed, uses, "true");
        check_same_text(seed, uses, never_tried, tried);
    }
}
END_TEST

static char *matches_with_reasons_as(const RandomPool *pool, Explain explain)
{
    g_autoptr(Negotiation) negotiation = random_pool_prepare(pool, ENGINE_INDEXED);
    negotiation_run(negotiation, pool->slots, pool->jobs, RANDOM_POOL_NOW,
                    &(CycleOptions){.explain = explain});
    return matches_to_text(negotiation);
}

/* A cycle that words no reasons spares more of the attempts that would fail. */
START_TEST(gangs_start_alike_without_reasons)
{
    for (uint32_t seed = 0; seed < seed_count(4 * SEEDS_COMBINED); seed++) {
        unsigned uses = USES_GANGS | (seed % 2 == 0 ? 0 : (seed * 0x9E3779B1U >> 16) & ALL_USES);
        g_autoptr(RandomPool) pool = random_rules_new(seed, uses);
        g_autofree char *worded = matches_with_reasons_as(pool, EXPLAIN_FULLY);
        g_autofree char *unworded = matches_with_reasons_as(pool, EXPLAIN_BY_NAME);
        check_same_text(seed, uses, worded, unworded);
    }
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("rules");
    TCase *properties = tcase_create("properties");
    tcase_set_timeout(properties, 0);
    tcase_add_loop_test(properties, each_rule_alone, 0, USES_COUNT);
    tcase_add_loop_test(properties, rules_in_combination, 0, 2);
    tcase_add_loop_test(properties, no_more_is_held_than_is_owed, 0, 2);
    tcase_add_test(properties, a_failed_gang_leaves_no_trace);
    tcase_add_test(properties, gangs_start_alike_without_reasons);
    suite_add_tcase(suite, properties);
    TCase *rearranged = tcase_create("rearranged");
    tcase_set_timeout(rearranged, 0);
    tcase_add_loop_test(rearranged, rules_in_a_batch, 0, 2);
    suite_add_tcase(suite, rearranged);
    return suite;
}
