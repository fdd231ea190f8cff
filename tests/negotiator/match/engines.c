/* The indexed engine against the reference scan, search by search, as slots are cut, changed and put back. */
#include "negotiator/match/index/patterns.h"
#include "negotiator/match/matcher.h"
#include "tests/negotiator/match/random-ads.h"
#include "tests/support/suite.h"

#include <math.h>

enum {
    BATCHES = 8,
    SEEDS_PER_BATCH = 60,
    RUNAWAY_SEEDS_PER_BATCH = 6,
    LARGE_SEEDS_PER_BATCH = 16,
    STREAK_SEEDS_PER_BATCH = 30,
    PATTERN_SEEDS_PER_BATCH = 4,
    SLOTS_TO_GROUP = 1200,
    SLOTS_FOR_PATTERNS = 400,
    SLOTS_FOR_LOOKUPS = 650,
    LOOKUP_SEEDS_PER_BATCH = 2,
    SEARCHES = 120,
    ENGINE_COUNT = 2,
};

typedef struct {
    MatchPolicy policy;
    Pool *pool;
    Matcher *matcher;
    GPtrArray *slots, *jobs;
    size_t mark;
    Bar full;
    unsigned takes, takes_at_mark;
} Rig;

typedef struct {
    uint32_t seed;
    RandomPool *random;
    double unrest; /* scales the chances that a search is unlike the last */
    Rig rigs[ENGINE_COUNT];
    Rig *asking;
    bool with_bar;
    bool mostly_barred; /* so that walks are long, and go by the bounds on the other slots */
    int usage[3];
    unsigned searches, found;
} Trial;

static int *usage_of(Trial *trial, const Submitter *submitter)
{
    return &trial->usage[(submitter->name[0] - 'a') % G_N_ELEMENTS(trial->usage)];
}

static void tell_figures(const Submitter *submitter, SubmitterFigures *figures, void *data)
{
    int usage = *usage_of(data, submitter);
    *figures =
        (SubmitterFigures){.priority = submitter->name[0] - 'a', .usage = usage, .group_usage = usage % 3};
    if (submitter->name[0] != 'c')
        figures->group = figures->negotiating_group = submitter->name[0] == 'a' ? "a" : "b";
}

static Admission admit(Offer *offer, void *data)
{
    const Trial *trial = data;
    guint hash = g_str_hash(offer->slot->name);
    /* Each take closes more slots, and a rollback opens them again. */
    if (trial->with_bar && hash % 101 < (trial->mostly_barred ? 97 : 20) + trial->asking->takes) {
        matcher_bar(trial->asking->matcher, &trial->asking->full, offer);
        return ADMIT_NO;
    }
    if (hash % 4 == 0)
        return ADMIT_NEVER;
    return (hash + trial->searches) % 3 == 0 ? ADMIT_NO : ADMIT_YES;
}

static void rig_start(Trial *trial, Rig *rig)
{
    rig->pool = pool_new(&rig->policy);
    rig->slots = g_ptr_array_new();
    rig->jobs = g_ptr_array_new();
    for (guint i = 0; i < trial->random->slots->len; i++)
        g_ptr_array_add(rig->slots, pool_add_slot(rig->pool, trial->random->slots->pdata[i], NULL));
    for (guint i = 0; i < trial->random->jobs->len; i++)
        g_ptr_array_add(rig->jobs, pool_add_job(rig->pool, trial->random->jobs->pdata[i], NULL));
    pool_prepare(rig->pool, RANDOM_POOL_NOW);
    rig->matcher = matcher_new(rig->pool, RANDOM_POOL_NOW, tell_figures, trial);
}

static void rig_stop(Rig *rig)
{
    matcher_free(rig->matcher);
    pool_free(rig->pool);
    g_ptr_array_unref(rig->slots);
    g_ptr_array_unref(rig->jobs);
}

static char *describe(bool found, const Offer *offer)
{
    if (!found)
        return g_strdup("nothing");
    GString *text = g_string_new(NULL);
    g_string_printf(text, "%s costs %.17g, ranks", offer->slot->name, offer->cost);
    for (RankLevel level = 0; level < RANK_COUNT; level++)
        g_string_append_printf(text, " %.17g", offer->ranks[level] + 0.0);
    for (uint32_t i = 0; i < offer->cut_count; i++)
        g_string_append_printf(text, ", %s %.17g", offer->cut[i].name->text, offer->cut[i].amount);
    return g_string_free(text, FALSE);
}

static void compare_search(Trial *trial, guint job)
{
    RandomPool *random = trial->random;
    Request request = {.admit =
                           trial->mostly_barred || random_chance(random, 0.3 * trial->unrest) ? admit : NULL,
                       .data = trial};
    for (OfferKind kind = 0; kind < OFFER_KIND_COUNT; kind++)
        request.max_cost[kind] =
            random_chance(random, 1 - 0.3 * trial->unrest) ? INFINITY : random_between(random, -1, 3) + 1e-9;
    guint stride = random_chance(random, 0.1) ? (guint)random_between(random, 1, 9) : 0;
    trial->with_bar = request.admit != NULL && (trial->mostly_barred || random_chance(random, 0.7));
    request.bar_count = trial->with_bar;
    bool ask_any = random_chance(random, 0.3 * trial->unrest);
    bool take = random_chance(random, 0.8);
    g_auto(GStrv) answers = g_new0(char *, ENGINE_COUNT + 1);
    bool found = false;
    for (int engine = 0; engine < ENGINE_COUNT; engine++) {
        Rig *rig = trial->asking = &trial->rigs[engine];
        request.bars[0] = &rig->full;
        g_autoptr(GPtrArray) among = stride > 0 ? g_ptr_array_new() : NULL;
        for (guint i = 0; among != NULL && i < rig->slots->len; i += stride)
            g_ptr_array_add(among, rig->slots->pdata[i]);
        request.job = rig->jobs->pdata[job];
        request.among = among;
        Offer offer;
        bool any = ask_any && matcher_any(rig->matcher, &request);
        found = matcher_find(rig->matcher, &request, &offer);
        if (ask_any && any != found)
            ck_abort_msg("seed %u, search %u: any and find disagree", trial->seed, trial->searches);
        answers[engine] = describe(found, &offer);
        if (found && take)
            matcher_take(rig->matcher, &offer);
        rig->takes += found && take;
    }
    if (strcmp(answers[0], answers[1]) != 0)
        ck_abort_msg("seed %u, search %u, job %u: the index finds %s; the scan %s", trial->seed,
                     trial->searches, job, answers[ENGINE_INDEXED], answers[ENGINE_REFERENCE]);
    trial->found += found;
    *usage_of(trial, request.job->submitter) += found && take;
    for (int engine = 0; found && take && engine < ENGINE_COUNT; engine++)
        matcher_note_usage(trial->rigs[engine].matcher);
}

static void disturb(Trial *trial)
{
    RandomPool *random = trial->random;
    int action = random_between(random, 0, 19);
    int slot = random_between(random, 0, (int)random->slots->len - 1);
    Value load = value_integer(random_between(random, 0, 4));
    for (Rig *rig = trial->rigs; rig < trial->rigs + ENGINE_COUNT; rig++) {
        if (action == 0 && !trial->mostly_barred) {
            rig->mark = matcher_mark(rig->matcher);
            rig->takes_at_mark = rig->takes;
        } else if (action == 1) {
            matcher_rollback(rig->matcher, rig->mark);
            rig->takes = rig->takes_at_mark;
        } else if (action > 1 && action < 4 && rig->policy.slot_variables->len > 0) {
            matcher_set(rig->matcher, rig->slots->pdata[slot], NAME("Load"), load);
        }
    }
}

/* Returns how many searches found an offer. With `set_aside`, which counts the pools in which something is,
 * some ads run away. With a number of `slots`, the pool is a large one. */
static unsigned run_trial(uint32_t seed, unsigned *set_aside, int slots, bool with_streaks)
{
    g_autoptr(RandomPool) random = random_pool_new(seed);
    g_ptr_array_set_size(random->slots, 0);
    g_ptr_array_set_size(random->jobs, 0);
    g_autoptr(GPtrArray) variables = g_ptr_array_new();
    if (random_chance(random, 0.3))
        g_ptr_array_add(variables, (void *)NAME("Load"));
    MatchPolicy policy = {.preemption = true, .use_slot_weights = true, .slot_variables = variables};
    policy.whole_slots = random_chance(random, 0.1);
    if (slots > 0)
        random_ads_fill_large(random, &policy, slots);
    else
        random_ads_fill(random, &policy);
    if (slots == SLOTS_TO_GROUP)
        random_ads_rank_across_order(random, &policy);
    if (slots == SLOTS_FOR_PATTERNS)
        random_ads_add_patterns(random);
    if (slots == SLOTS_FOR_LOOKUPS)
        random_ads_share_lookups(random);
    if (slots == 0 && !with_streaks && seed % 4 == 3)
        random_ads_add_eval_texts(random);
    if (set_aside != NULL)
        random_ads_add_runaways(random);
    if (with_streaks)
        random_ads_make_roomy(random, &policy);
    if (with_streaks && seed % 3 == 0)
        random_ads_add_devices(random, &policy);

    Trial trial = {.seed = seed,
                   .random = random,
                   .mostly_barred = slots > 0 && seed % LARGE_SEEDS_PER_BATCH == 1,
                   .unrest = with_streaks ? 0.2 : 1};
    for (int engine = 0; engine < ENGINE_COUNT; engine++) {
        trial.rigs[engine].policy = policy;
        trial.rigs[engine].policy.engine = engine;
        rig_start(&trial, &trial.rigs[engine]);
    }
    if (set_aside != NULL)
        *set_aside += matcher_warnings(trial.rigs[0].matcher) != NULL;
    unsigned searches = trial.mostly_barred || slots == SLOTS_FOR_PATTERNS ? 4 * SEARCHES : SEARCHES;
    for (guint job = 0; trial.searches < searches; trial.searches++) {
        if (random_chance(random, slots > 0 ? 0.8 : 0.3 * trial.unrest))
            job = random_between(random, 0, (int)random->jobs->len - 1);
        compare_search(&trial, job);
        disturb(&trial);
    }
    for (int engine = 0; engine < ENGINE_COUNT; engine++)
        rig_stop(&trial.rigs[engine]);
    const Expr *knobs[] = {policy.slot_weight, policy.pre_job_rank, policy.post_job_rank,
                           policy.preemption_rank, policy.preemption_requirements};
    for (size_t i = 0; i < G_N_ELEMENTS(knobs); i++)
        expr_unref(knobs[i]);
    return trial.found;
}

START_TEST(engines_agree)
{
    unsigned found = 0;
    for (uint32_t seed = _i * SEEDS_PER_BATCH; seed < (uint32_t)(_i + 1) * SEEDS_PER_BATCH; seed++)
        found += run_trial(seed, NULL, 0, false);
    ck_assert_uint_gt(found, SEEDS_PER_BATCH * SEARCHES / 10);
}
END_TEST

START_TEST(engines_agree_as_like_jobs_fill_slots)
{
    unsigned found = 0;
    for (uint32_t seed = _i * STREAK_SEEDS_PER_BATCH; seed < (uint32_t)(_i + 1) * STREAK_SEEDS_PER_BATCH;
         seed++)
        found += run_trial(seed, NULL, 0, true);
    ck_assert_uint_gt(found, STREAK_SEEDS_PER_BATCH * SEARCHES / 4);
}
END_TEST

START_TEST(engines_agree_on_ads_that_run_away)
{
    unsigned set_aside = 0;
    for (uint32_t i = 0; i < RUNAWAY_SEEDS_PER_BATCH; i++)
        run_trial(_i * RUNAWAY_SEEDS_PER_BATCH + i, &set_aside, 0, false);
    ck_assert(set_aside > 0 || _i >= BATCHES);
}
END_TEST

/* The first pool of a batch has more leaves than one branch holds, and the next two are ranked so as to be
 * grouped. */
START_TEST(engines_agree_on_large_pools)
{
    unsigned found = 0;
    for (uint32_t i = 0; i < LARGE_SEEDS_PER_BATCH; i++)
        found += run_trial(_i * LARGE_SEEDS_PER_BATCH + i, NULL,
                           i == 0  ? 4500
                           : i < 3 ? SLOTS_TO_GROUP
                                   : 500,
                           false);
    ck_assert_uint_gt(found, LARGE_SEEDS_PER_BATCH * SEARCHES / 10);
}
END_TEST

START_TEST(engines_agree_on_patterns)
{
    unsigned found = 0;
    for (uint32_t i = 0; i < PATTERN_SEEDS_PER_BATCH; i++)
        found += run_trial(_i * PATTERN_SEEDS_PER_BATCH + i, NULL, SLOTS_FOR_PATTERNS, false);
    ck_assert_uint_gt(found, PATTERN_SEEDS_PER_BATCH * SEARCHES / 10);
}
END_TEST

START_TEST(engines_agree_on_lookups_that_jobs_share)
{
    for (uint32_t i = 0; i < LOOKUP_SEEDS_PER_BATCH; i++)
        run_trial(_i * LOOKUP_SEEDS_PER_BATCH + i, NULL, SLOTS_FOR_LOOKUPS, false);
}
END_TEST

static const struct {
    const char *pattern;
    size_t longest;
    const char *pieces; /* NULL if it is not looked up */
} patterns[] = {
    {"^node12[3-5][.]", 30, "e123. e124. e125."},
    {"^node0*12[34]$", 30, "123 124"},
    {"node(123|4567)[.]node", 30, "123 4567"},
    {"node(123)?", 30, "node"},
    {"123|.", 30, NULL},
    {"(123)+", 30, NULL},
    {".*123.*", 60, "123"},
    /* These may be too much work, which gives an error and not false. */
    {".*.*.*123", 60, NULL},
    {".*123.*", 250, NULL},
};

static size_t rarer_with_digits(const Piece *piece, G_GNUC_UNUSED void *data)
{
    size_t count = 1;
    for (size_t i = 0; i < LONGEST_PIECE; i++)
        count *= g_ascii_isdigit(piece->text[i]) ? 1 : g_ascii_isalpha(piece->text[i]) ? 11 : 10;
    return count;
}

START_TEST(a_pattern_is_looked_up_by_its_rarest_pieces)
{
    g_autoptr(GArray) pieces = g_array_new(FALSE, FALSE, sizeof(Piece));
    bool found = pattern_pieces(patterns[_i].pattern, patterns[_i].longest, rarer_with_digits, NULL, pieces);
    g_autoptr(GString) text = g_string_new(NULL);
    for (guint i = 0; i < pieces->len; i++)
        g_string_append_printf(text, "%s%s", i > 0 ? " " : "", g_array_index(pieces, Piece, i).text);
    ck_assert_pstr_eq(found ? text->str : NULL, patterns[_i].pieces);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("engines");
    TCase *random = tcase_create("random expressions");
    tcase_set_timeout(random, 300);
    int batches = test_batches(BATCHES);
    tcase_add_loop_test(random, engines_agree, 0, batches);
    tcase_add_loop_test(random, engines_agree_as_like_jobs_fill_slots, 0, batches);
    tcase_add_loop_test(random, engines_agree_on_ads_that_run_away, 0, batches);
    tcase_add_loop_test(random, engines_agree_on_large_pools, 0, batches);
    tcase_add_loop_test(random, engines_agree_on_patterns, 0, batches);
    tcase_add_loop_test(random, engines_agree_on_lookups_that_jobs_share, 0, batches);
    tcase_add_loop_test(random, a_pattern_is_looked_up_by_its_rarest_pieces, 0, G_N_ELEMENTS(patterns));
    suite_add_tcase(suite, random);
    return suite;
}
