#include "negotiator/explain/analysis.h"
#include "negotiator/explain/empty-machines.h"
#include "tests/support/suite.h"

#include <string.h>

static const Ad *parsed(const char *text)
{
    const Ad *ad = ad_parse(text, strlen(text), NULL, NULL);
    ck_assert_msg(ad != NULL, "%s", text);
    return ad;
}

static GPtrArray *small_pool(void)
{
    static const char *const texts[] = {
        "[OpSys = \"LINUX\"; Disk = 5000; Memory = 1000; HasDocker = true; Requirements = START;"
        " START = TARGET.Hours <= MY.MaxHours && (TARGET.Owner != \"eve\"); MaxHours = 4]",
        "[OpSys = \"LINUX\"; Disk = 3000; Memory = 8000; Requirements = START;"
        " START = TARGET.Hours <= MY.MaxHours && TARGET.Owner != \"eve\"; MaxHours = 24]",
        "[OpSys = \"WINDOWS\"; Disk = 4096; Memory = 4000; Cpus = 2; TotalSlotCpus = 8; PartitionableSlot = "
        "true;"
        " Requirements = TARGET.Owner != \"eve\"]",
    };
    GPtrArray *slots = ad_array_new();
    for (size_t i = 0; i < G_N_ELEMENTS(texts); i++)
        g_ptr_array_add(slots, (void *)parsed(texts[i]));
    return slots;
}

static Analysis *analyse(const char *attributes, const GPtrArray *slots)
{
    g_autofree char *text = g_strdup_printf("[Owner = \"ann\"; Hours = 1; %s]", attributes);
    g_autoptr(ConstAd) job = parsed(text);
    g_autoptr(Evaluator) evaluator = evaluator_new(0);
    const Ad *const *ads = (const Ad *const *)slots->pdata;
    Analysis *analysis = analysis_new(evaluator, &(Scope){.ad = job}, ads, slots->len, ANALYSIS_PLAIN);
    ck_assert_int_eq(analysis_first_fit(evaluator, &(Scope){.ad = job}, ads, slots->len) >= 0,
                     analysis->fit_count > 0);
    return analysis;
}

static const struct {
    const char *job, *sentence;
} CONFLICTS[] = {
    {"RequestDisk = 8000; Requirements = OpSys != \"\" && TARGET.Disk >= RequestDisk",
     "no slot passes TARGET.Disk >= RequestDisk (the largest Disk on offer is 5000, and the job needs 8000)"},
    {"Requirements = 2000 > Disk",
     "no slot passes 2000 > Disk (the smallest Disk on offer is 3000, and the job needs 2000)"},
    {"Requirements = OpSys == \"WINDOS\"",
     "no slot passes OpSys == \"WINDOS\" (the nearest OpSys on offer is "
     "\"WINDOWS\", and the job needs \"WINDOS\")"},
    {"Requirements = TARGET.HasDokcer",
     "no slot passes TARGET.HasDokcer (no slot has HasDokcer; did you mean HasDocker?)"},
    {"Requirements = Disk > 0 && HasDocker && Memory >= 2000",
     "no slot passes both HasDocker and Memory >= 2000 (the largest Memory on a slot that otherwise fits is "
     "1000, "
     "and the job needs 2000)"},
    {"Owner = \"eve\"; Requirements = true", "no slot passes its own TARGET.Owner != \"eve\""},
    {"Hours = 48; Requirements = !isUndefined(MaxHours)",
     "no slot passes both !isUndefined(MaxHours) and its own TARGET.Hours <= MY.MaxHours (the largest "
     "MaxHours "
     "on offer is 24, and the job has 48)"},
    {"RequestMemory = 4000; Requirements = PartitionableSlot",
     "no slot passes both PartitionableSlot and RequestMemory <= Memory (the largest Memory on offer is "
     "4000, and "
     "the job needs 4096)"},
    {"Requirements = Memory > 9000 && HasDocker",
     "no slot passes Memory > 9000 (the largest Memory on offer is 8000, or 1000 on a slot that otherwise "
     "fits, and the job needs 9000)"},
    {"Requirements = A; A = B && true; B = A", "no slot passes A (the job's A has no value)"},
};

START_TEST(names_the_conflict)
{
    g_autoptr(GPtrArray) slots = small_pool();
    g_autoptr(Analysis) analysis = analyse(CONFLICTS[_i].job, slots);
    g_autoptr(GString) sentence = g_string_new(NULL);
    analysis_describe_conflict(analysis, sentence);
    ck_assert_str_eq(sentence->str, CONFLICTS[_i].sentence);
}

START_TEST(counts_both_sides)
{
    g_autoptr(GPtrArray) slots = small_pool();
    g_autoptr(Analysis) analysis = analyse("Hours = 10; Requirements = OpSys == \"linux\"", slots);
    g_autoptr(GString) counts = g_string_new(NULL);
    for (guint i = 0; i < analysis->clauses->len; i++) {
        const Clause *clause = analysis->clauses->pdata[i];
        if (clause->side != CLAUSE_RESOURCE)
            g_string_append_printf(counts, "%u/%u,%u ", clause->passed, clause->applies, clause->alone);
    }
    ck_assert_str_eq(counts->str, "2/3,1 1/2,1 3/3,0 ");
    ck_assert_int_eq(analysis->job_accepts, 2);
    ck_assert_int_eq(analysis->slot_accepts, 2);
    ck_assert_int_eq(analysis->fit_count, 1);
    ck_assert_int_eq(analysis->conflict->len, 0);
}

START_TEST(empties_machines)
{
    g_autoptr(GPtrArray) slots = small_pool();
    g_ptr_array_add(slots, (void *)parsed("[DynamicSlot = true]"));
    g_autoptr(Evaluator) evaluator = evaluator_new(0);
    g_autoptr(GPtrArray) emptied = slots_emptied(evaluator, (const Ad *const *)slots->pdata, slots->len);
    const char *job = "RequestCpus = 8; Requirements = TARGET.Cpus >= RequestCpus";
    g_autoptr(Analysis) now = analyse(job, slots);
    g_autoptr(Analysis) ever = analyse(job, emptied);
    ck_assert_int_eq(now->fit_count, 0);
    ck_assert_int_eq(ever->fit_count, 1);
    ck_assert_int_eq(ever->slot_count, 3);
}

START_TEST(adds_back_dynamic_slots)
{
    g_autoptr(GPtrArray) slots = ad_array_new();
    g_ptr_array_add(slots, (void *)parsed("[Name = \"slot1_3@a_b\"; DynamicSlot = true; Cpus = 3]"));
    g_ptr_array_add(slots, (void *)parsed("[Name = \"slot1@a_b\"; PartitionableSlot = true; Cpus = 1]"));
    g_ptr_array_add(slots, (void *)parsed("[Name = \"slot2_1@c\"; DynamicSlot = true; Cpus = 9]"));
    g_autoptr(Evaluator) evaluator = evaluator_new(0);
    g_autoptr(GPtrArray) emptied = slots_emptied(evaluator, (const Ad *const *)slots->pdata, slots->len);
    ck_assert_int_eq(emptied->len, 1);
    ck_assert_int_eq(ad_integer(evaluator, emptied->pdata[0], NAME("Cpus"), 0), 4);
}

static const struct {
    const char *slot;
    uint32_t fit_count;
} CUTS[] = {
    /* A request that the job lacks reads as 0 in the consumption of every resource, not only of its own. */
    {"MachineResources = \"Cpus GPUs\"; Cpus = 1; GPUs = 1; ConsumptionCpus = 1 + 4 * TARGET.RequestGPUs", 1},
    /* A cut takes a core, even for a job that asks for none. */
    {"MachineResources = \"Cpus\"; Cpus = 0", 0},
    {"MachineResources = \"a b c d e f g h i j k l m n o p q r s t u v w x y z A1 B1 C1 D1 E1 F1\"", 1},
    {"MachineResources = \"a b c d e f g h i j k l m n o p q r s t u v w x y z A1 B1 C1 D1 E1 F1 G1\"", 0},
};

START_TEST(cuts_as_a_cycle_does)
{
    g_autofree char *text =
        g_strdup_printf("[Name = \"m\"; PartitionableSlot = true; Requirements = true; %s]", CUTS[_i].slot);
    g_autoptr(GPtrArray) slots = ad_array_new();
    g_ptr_array_add(slots, (void *)parsed(text));
    g_autoptr(Analysis) analysis = analyse("Requirements = true", slots);
    ck_assert_int_eq(analysis->fit_count, CUTS[_i].fit_count);
}

static bool hits_all(const unsigned *failures, size_t count, unsigned clauses)
{
    for (size_t i = 0; i < count; i++)
        if ((failures[i] & clauses) == 0)
            return false;
    return true;
}

/* Clause i fails on the slots whose Fails has bit i, and every subset is tried beside the search. */
START_TEST(conflict_is_smallest)
{
    enum {
        CLAUSES = 8,
        SLOTS = 30
    };
    g_autoptr(GRand) random = g_rand_new_with_seed(_i);
    g_autoptr(GPtrArray) slots = ad_array_new();
    unsigned failures[SLOTS];
    for (size_t i = 0; i < SLOTS; i++) {
        unsigned some = g_rand_int(random), others = g_rand_int(random);
        failures[i] = (some & others) % (1 << CLAUSES) | 1U << g_rand_int_range(random, 0, CLAUSES);
        g_autofree char *text = g_strdup_printf("[Fails = %u; Requirements = true]", failures[i]);
        g_ptr_array_add(slots, (void *)parsed(text));
    }
    g_autoptr(GString) job = g_string_new("Requirements = ");
    for (int i = 0; i < CLAUSES; i++)
        g_string_append_printf(job, "%s(Fails & %d) == 0", i > 0 ? " && " : "", 1 << i);
    g_autoptr(Analysis) analysis = analyse(job->str, slots);
    unsigned found = 0;
    for (int i = 0; i < CLAUSES; i++)
        found |= g_ptr_array_find(analysis->conflict, analysis->clauses->pdata[i], NULL) << i;
    ck_assert(hits_all(failures, SLOTS, found));
    for (unsigned subset = 0; subset < 1 << CLAUSES; subset++)
        if (hits_all(failures, SLOTS, subset))
            ck_assert_int_ge(__builtin_popcount(subset), analysis->conflict->len);
}

START_TEST(survives_a_clause_for_each_slot)
{
    enum {
        SLOTS = 20000
    };
    g_autoptr(GPtrArray) slots = ad_array_new();
    for (int i = 0; i < SLOTS; i++) {
        g_autofree char *text =
            g_strdup_printf("[Requirements = Owner == \"user%d\" && Hours > %d]", i, i + 1);
        g_ptr_array_add(slots, (void *)parsed(text));
    }
    g_autoptr(Analysis) analysis = analyse("Requirements = true", slots);
    ck_assert_int_eq(analysis->conflict->len, SLOTS);
}

/* An ad whose A0 is too much work. */
static GString *doubling(void)
{
    GString *text = g_string_new("A40 = 1; ");
    for (int i = 0; i < 40; i++)
        g_string_append_printf(text, "A%d = A%d + A%d; ", i, i + 1, i + 1);
    return text;
}

static GPtrArray *deep_slots_then_a_plain_one(const char *deep_slot, int count)
{
    GPtrArray *slots = ad_array_new();
    g_autofree char *text = g_strdup_printf("[Requirements = true; Deep = true; %s]", deep_slot);
    for (int i = 0; i < count; i++)
        g_ptr_array_add(slots, (void *)parsed(text));
    g_ptr_array_add(slots, (void *)parsed("[Requirements = true; Deep = false]"));
    return slots;
}

START_TEST(a_job_that_keeps_running_away_is_set_aside)
{
    g_autoptr(GString) job = g_string_append(doubling(), "Requirements = !TARGET.Deep || A0 > 0");
    g_autoptr(GPtrArray) slots = deep_slots_then_a_plain_one("", _i == 0 ? 3 : 20000);
    g_autoptr(Analysis) analysis = analyse(job->str, slots);
    ck_assert_int_eq(analysis->fit_count, _i == 0);
    ck_assert_int_eq(analysis->slot_accepts, slots->len);
}

START_TEST(slots_that_run_away_set_no_job_aside)
{
    g_autoptr(GString) slot = doubling();
    g_autoptr(GPtrArray) slots = deep_slots_then_a_plain_one(slot->str, 17);
    g_autoptr(Analysis) analysis = analyse("Requirements = !TARGET.Deep || TARGET.A0 > 0", slots);
    ck_assert_int_eq(analysis->fit_count, 1);
}

Suite *test_suite(void)
{
    TCase *tests = tcase_create("explain");
    tcase_add_loop_test(tests, names_the_conflict, 0, G_N_ELEMENTS(CONFLICTS));
    tcase_add_test(tests, counts_both_sides);
    tcase_add_test(tests, empties_machines);
    tcase_add_test(tests, adds_back_dynamic_slots);
    tcase_add_loop_test(tests, cuts_as_a_cycle_does, 0, G_N_ELEMENTS(CUTS));
    tcase_add_loop_test(tests, conflict_is_smallest, 0, 40);
    tcase_add_test(tests, survives_a_clause_for_each_slot);
    tcase_add_loop_test(tests, a_job_that_keeps_running_away_is_set_aside, 0, 2);
    tcase_add_test(tests, slots_that_run_away_set_no_job_aside);
    Suite *suite = suite_create("explain");
    suite_add_tcase(suite, tests);
    return suite;
}
