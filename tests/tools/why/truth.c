/* What haggle why says is true, on random pools with groups, rules and policies that depend on usage:
 *
 * - "never" only if no machine would take the job once it was empty and free of passing conditions, and
 * "busy" only if no machine that would take it has room;
 * - lifting the obstacle that it names starts the job or changes the reason;
 * - a matched job that is kept from its slot takes the one that it names as second. */
#include "classad/literal.h"
#include "negotiator/rules/scarcity.h"
#include "tests/support/random-rules.h"
#include "tests/support/suite.h"
#include "tests/tools/why/random-conditions.h"
#include "tools/why/verdict.h"

#include <math.h>
#include <string.h>

enum {
    BATCHES = 2,
    SEEDS_PER_BATCH = 60,
    JOBS_PER_POOL = 4,
    MAX_LIFTS = 24,
};

/* One job's verdict on the pool as it now is. */
typedef struct {
    Snapshot snapshot;
    Inquiry inquiry;
    JobVerdict *verdict;
} Trial;

static Trial *trial_new(const RandomPool *pool, guint job)
{
    Trial *trial = g_new(Trial, 1);
    trial->snapshot = (Snapshot){.slots = pool->slots, .jobs = pool->jobs, .now = RANDOM_POOL_NOW};
    trial->inquiry = (Inquiry){&trial->snapshot, random_pool_prepare(pool, ENGINE_INDEXED),
                               evaluator_new(RANDOM_POOL_NOW)};
    trial->verdict = verdict_new(&trial->inquiry, pool->jobs->pdata[job]);
    return trial;
}

static void trial_free(Trial *trial)
{
    verdict_free(trial->verdict);
    negotiation_free(trial->inquiry.negotiation);
    evaluator_free(trial->inquiry.evaluator);
    g_free(trial);
}
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Trial, trial_free)

static void remove_from_all(GPtrArray *ads, const char *names)
{
    g_auto(GStrv) each = macro_split_list(names);
    for (guint i = 0; i < ads->len; i++) {
        g_autoptr(ConstAd) old = ads->pdata[i];
        AdBuilder *builder = ad_builder_new(old);
        for (char **name = each; *name != NULL; name++)
            ad_builder_remove(builder, name_permanent(*name));
        ads->pdata[i] = (void *)ad_builder_end(builder);
    }
}

static void lift_rule(RandomPool *pool, const Obstacle *obstacle)
{
    static const struct {
        const char *rule, *knob, *of_jobs, *of_slots;
    } rules[] = {
        {"gang", "", "GangName GangSize GangKey", ""},
        {"one-per-machine", "", "OnePerMachine", ""},
        {"max-jobs", "", "", "MaxJobs"},
        {"affinity", "", "Affinity AntiAffinity", ""},
        {"gpus", "", "RequireGPUs RequestGPUs", ""},
        {"cpu-placement", "", "CpuPlacement", "CpuTopology"},
        {"load-adjustment", "JOB_LOAD_ADJUSTMENT = 0\n", "", ""},
        {"reservation", "RESERVATION_DELAY = 1000000000\n", "QDate", ""},
    };
    if (g_str_equal(obstacle->rule, "concurrency-limit")) {
        g_string_append_printf(pool->config, "%s_LIMIT = 100000\n", obstacle->subject);
        return;
    }
    if (g_str_equal(obstacle->rule, "start-limit")) {
        g_string_append_printf(pool->config, "START_LIMIT_%s_COUNT = 100000\n", obstacle->subject);
        return;
    }
    for (size_t i = 0; i < G_N_ELEMENTS(rules); i++) {
        if (g_str_equal(obstacle->rule, rules[i].rule)) {
            g_string_append(pool->config, rules[i].knob);
            remove_from_all(pool->jobs, rules[i].of_jobs);
            remove_from_all(pool->slots, rules[i].of_slots);
            return;
        }
    }
    ck_abort_msg("no way to lift the rule %s", obstacle->rule);
}

/* A later account replaces an earlier one of its name. */
static void reopen_account(RandomPool *pool, const SubmitterRecord *record, double priority, double ceiling)
{
    g_ptr_array_add(pool->accounts,
                    (void *)ad_printf("Name = \"%s\"; Priority = %.17g; Ceiling = %g; Floor = %g",
                                      record->name, priority, isinf(ceiling) ? -1 : ceiling, record->floor));
}

/* Empties the machines, and holds every job that could take them first. */
static void clear_the_way(RandomPool *pool, const Trial *trial, guint job)
{
    g_ptr_array_unref(pool->slots);
    pool->slots = g_ptr_array_ref(trial->verdict->empty_machines->ads);
    for (guint i = 0; i < pool->jobs->len; i++)
        if (i != job)
            ads_amend(pool->jobs, i, "JobStatus = 5");
}

static guint slot_named(const RandomPool *pool, const char *name)
{
    guint i = 0;
    while (!g_str_equal(literal_string(pool->slots->pdata[i], NAME("Name")), name))
        i++;
    return i;
}

static void lift(RandomPool *pool, const Trial *trial, guint job)
{
    const Obstacle *obstacle = &trial->verdict->wait->obstacle;
    const SubmitterRecord *record = trial->verdict->submitter;
    switch (obstacle->reason) {
    case WAIT_NO_MACHINE:
        g_ptr_array_add(pool->slots,
                        (void *)ad_printf("Name = \"slot1@new\"; Machine = \"new\"; State = \"Unclaimed\"; "
                                          "Cpus = 1; Memory = 8192; Site = \"east\"; Mips = 2000; "
                                          "Missing = true; Requirements = true; " SLOT_AT_REST));
        break;
    case WAIT_CLOSED:
        random_conditions_reopen(pool, slot_named(pool, obstacle->subject));
        break;
    case WAIT_CONDITION:
        if (strstr(obstacle->text, "OwnLimit") != NULL)
            ads_amend(pool->jobs, job, JOB_AT_REST);
        else
            ads_amend(pool->slots, slot_named(pool, obstacle->subject), SLOT_AT_REST);
        break;
    case WAIT_NO_SLOT:
    case WAIT_AFTER_TURN:
        clear_the_way(pool, trial, job);
        break;
    case WAIT_SHARE:
        reopen_account(pool, record, 1e-15, record->ceiling);
        g_string_append(pool->config,
                        "NEGOTIATOR_IGNORE_USER_PRIORITIES = false\nUSE_GLOBAL_JOB_PRIOS = false\n"
                        "NEGOTIATOR_SLOT_POOLSIZE_CONSTRAINT = true\n");
        break;
    case WAIT_GROUP_SHARE:
        g_string_append(pool->config, "GROUP_NAMES =\n");
        break;
    case WAIT_GROUP_CAP:
        g_string_append_printf(pool->config, "GROUP_ACCEPT_SURPLUS_%s = true\n", obstacle->subject);
        break;
    case WAIT_CEILING:
        reopen_account(pool, record, record->priority, INFINITY);
        break;
    default:
        lift_rule(pool, obstacle);
    }
}

/* The reason and, where there can be several of a kind, its subject. */
static char *reason_of(const JobVerdict *verdict)
{
    const Obstacle *obstacle = verdict->wait != NULL ? &verdict->wait->obstacle : NULL;
    if (obstacle != NULL && (obstacle->reason == WAIT_CLOSED || obstacle->reason == WAIT_CONDITION))
        return g_strdup(obstacle->text);
    bool several = obstacle != NULL && (obstacle->reason == WAIT_GROUP_CAP ||
                                        g_str_has_suffix(obstacle_name(obstacle), "-limit"));
    return g_strconcat(verdict_reason(verdict), " ", several ? obstacle->subject : "", NULL);
}

static void check_evidence(const JobVerdict *verdict, const char *label)
{
    const Obstacle *obstacle = &verdict->wait->obstacle;
    bool never = obstacle->reason == WAIT_NO_MACHINE;
    ck_assert_msg(never == (verdict->analysis->conflict->len > 0) || verdict->offers > 0, "%s: conflict",
                  label);
    bool may_preempt = verdict->inquiry->negotiation->policy->match.preemption;
    if (never || (obstacle->reason == WAIT_NO_SLOT && !may_preempt))
        ck_assert_msg(verdict->offers == 0, "%s: a slot was free", label);
    if (obstacle->reason == WAIT_CEILING)
        ck_assert_msg(obstacle->limit == verdict->submitter->ceiling, "%s: another ceiling", label);
    if (obstacle->reason == WAIT_CEILING || obstacle->reason == WAIT_GROUP_CAP ||
        obstacle->reason == WAIT_GROUP_SHARE)
        ck_assert_msg(obstacle->used + obstacle->needed > obstacle->limit, "%s: there was room", label);
}

static void tell_figures(G_GNUC_UNUSED const Submitter *submitter, SubmitterFigures *figures, void *data)
{
    *figures = *(const SubmitterFigures *)data;
}

/* By the plain scan, with no share, rule or preemption. */
static bool any_slot_takes(const JobVerdict *verdict, const GPtrArray *slots, const Ad *job,
                           SubmitterFigures figures, double max_cost)
{
    g_autoptr(ConstExpr) weight = expr_parse_trusted("Cpus");
    const MatchPolicy policy = {.engine = ENGINE_REFERENCE,
                                .use_slot_weights = true,
                                .slot_weight = weight,
                                .match_exprs = verdict->inquiry->negotiation->policy->match.match_exprs};
    g_autoptr(Pool) pool = pool_new(&policy);
    for (guint i = 0; i < slots->len; i++)
        pool_add_slot(pool, slots->pdata[i], NULL);
    const Request request = {.job = pool_add_job(pool, job, NULL),
                             .max_cost = {-1, -1, [OFFER_FREE] = max_cost}};
    pool_prepare(pool, RANDOM_POOL_NOW);
    g_autoptr(Matcher) matcher = matcher_new(pool, RANDOM_POOL_NOW, tell_figures, &figures);
    return matcher_any(matcher, &request);
}

static void check_never_and_busy(const RandomPool *pool, const GPtrArray *ideal, const JobVerdict *verdict,
                                 const char *label)
{
    const Obstacle *obstacle = &verdict->wait->obstacle;
    g_autoptr(GPtrArray) at_rest = ad_array_new();
    g_ptr_array_add(at_rest, (void *)ad_ref(verdict->ad));
    ads_amend(at_rest, 0, JOB_AT_REST);
    bool could_run = any_slot_takes(verdict, ideal, at_rest->pdata[0], (SubmitterFigures){0}, INFINITY);
    ck_assert_msg((strstr(label, "never") != NULL) == obstacle_means_never(obstacle), "%s: never", label);
    if (obstacle_is_lack_of_offers(obstacle))
        ck_assert_msg(could_run == (obstacle->reason != WAIT_NO_MACHINE), "%s: on empty machines", label);
    if (obstacle->permanent && obstacle->reason != WAIT_RULE)
        ck_assert_msg(
            !any_slot_takes(verdict, ideal, at_rest->pdata[0], (SubmitterFigures){0}, obstacle->limit),
            "%s: cheaper", label);

    const CycleResult *result = verdict->inquiry->negotiation->result;
    const SubmitterRecord *record = verdict->submitter;
    SubmitterFigures before = submitter_figures(result, record, record->group);
    before.usage = record->usage_before;
    before.group_usage = result->groups[record->group->index].usage_before;
    if (strstr(label, "busy") != NULL)
        ck_assert_msg(!any_slot_takes(verdict, pool->slots, verdict->ad, before, INFINITY),
                      "%s: there is room", label);
}

static void check_second(RandomPool *pool, const Trial *trial, guint job, const char *label)
{
    const JobVerdict *verdict = trial->verdict;
    const Match *match = verdict->match;
    const Negotiation *negotiation = trial->inquiry.negotiation;
    /* Other Requirements are other demand, and so give other prices. */
    if (verdict->second == NULL || negotiation->policy->pslot_preemption ||
        scarcity_is_read(negotiation->pool))
        return;
    g_autofree char *second = g_strdup(verdict->second->slot->name);
    g_autoptr(GString) requirements = g_string_new(NULL);
    expr_print(requirements, ad_lookup(verdict->ad, NAME("Requirements")), SYNTAX_EXACT);
    ads_amend(pool->jobs, job, "Requirements = (%s) && TARGET.Name != \"%s\"", requirements->str,
              match->slot->name);
    g_autoptr(Trial) again = trial_new(pool, job);
    const Match *next = again->verdict->match;
    /* With other Requirements it may be tried earlier, when other slots are free. */
    if (next != NULL &&
        next - again->inquiry.negotiation->result->matches != match - negotiation->result->matches)
        return;
    ck_assert_msg(next != NULL && g_str_equal(next->slot->name, second), "%s: then %s", label,
                  next != NULL ? next->slot->name : "none");
}

/* Lifts one obstacle after another, until the job starts. */
static void follow_job(uint32_t seed, unsigned uses, bool conditions, guint pick, GHashTable *seen)
{
    g_autoptr(RandomPool) pool = uses != 0 ? random_rules_new(seed, uses) : random_pool_new(seed);
    g_autoptr(GPtrArray) ideal = conditions ? random_conditions_add(pool) : NULL;
    guint job = pick % pool->jobs->len;
    g_autofree char *lifted = NULL;
    for (int round = 0; round < MAX_LIFTS; round++) {
        g_autoptr(Trial) trial = trial_new(pool, job);
        const JobVerdict *verdict = trial->verdict;
        g_autofree char *sentence = verdict_sentence(verdict);
        g_autofree char *label =
            g_strdup_printf("seed %u, rules %#x, job %u, round %d: %s", seed, uses, job, round, sentence);
        g_autofree char *reason = reason_of(verdict);
        g_hash_table_add(seen, (char *)g_intern_string(verdict_reason(verdict)));
        ck_assert_msg(g_strcmp0(reason, lifted) != 0, "%s: that was lifted", label);
        if (verdict->fate == FATE_MATCHED && uses == 0 && !conditions)
            check_second(pool, trial, job, label);
        if (verdict->fate != FATE_WAITS)
            return;
        check_evidence(verdict, label);
        if (conditions && round == 0)
            check_never_and_busy(pool, ideal, verdict, label);
        if (verdict->wait->obstacle.reason == WAIT_CLOSED)
            g_hash_table_add(seen, "closed");
        lift(pool, trial, job);
        g_free(lifted);
        lifted = g_steal_pointer(&reason);
    }
    ck_abort_msg("seed %u, rules %#x: job %u never starts", seed, uses, job);
}

static void follow_jobs(uint32_t batch, bool with_rules, bool conditions, const char *expected)
{
    g_autoptr(GHashTable) seen = g_hash_table_new(g_str_hash, g_str_equal);
    for (uint32_t seed = batch * SEEDS_PER_BATCH; seed < (batch + 1) * SEEDS_PER_BATCH; seed++) {
        unsigned uses = !with_rules     ? 0
                        : seed % 2 == 0 ? 1U << seed / 2 % USES_COUNT
                                        : (1U << USES_COUNT) - 1;
        for (guint pick = 0; pick < JOBS_PER_POOL; pick++)
            follow_job(seed, uses, conditions, seed + 17 * pick, seen);
    }
    g_auto(GStrv) reasons = macro_split_list(expected);
    for (char **reason = reasons; batch < BATCHES && *reason != NULL; reason++)
        ck_assert_msg(g_hash_table_contains(seen, *reason), "no job met %s", *reason);
}

START_TEST(reasons_of_the_cycle_are_true)
{
    follow_jobs(_i, false, false, "matched no-machine no-slot share group-cap ceiling concurrency-limit");
}
END_TEST

START_TEST(reasons_of_the_rules_are_true)
{
    follow_jobs(_i, true, false, "gang affinity max-jobs");
}
END_TEST

START_TEST(reasons_under_passing_conditions_are_true)
{
    follow_jobs(_i, false, true, "no-machine no-slot closed condition share");
    follow_jobs(_i, true, true, "no-machine no-slot closed condition");
}
END_TEST

static void check_batch_verdict(const JobVerdict *verdict, const char *label)
{
    if (verdict->fate == FATE_WAITS)
        check_evidence(verdict, label);
    if (verdict->fate != FATE_MATCHED)
        return;
    const Match *match = verdict->match;
    ck_assert_msg(verdict->chosen->slot == match->slot, "%s: another slot", label);
    ck_assert_msg((strstr(label, "OPTIMIZE_BATCH") != NULL) ==
                      (match->batch == BATCH_MOVED || match->batch == BATCH_ADDED),
                  "%s: the batch", label);
    ck_assert_msg(verdict->second == NULL || verdict->second > verdict->chosen, "%s: the second is ahead",
                  label);
}

START_TEST(verdicts_on_a_batch_are_true)
{
    uint32_t rearranged = 0;
    for (uint32_t seed = _i * SEEDS_PER_BATCH; seed < (uint32_t)(_i + 1) * SEEDS_PER_BATCH; seed++) {
        g_autoptr(RandomPool) pool =
            random_rules_new(seed | SEED_FOR_BATCH, (1U << seed % (2 * USES_COUNT)) % (1U << USES_COUNT));
        g_autoptr(Negotiation) negotiation = random_pool_negotiate(pool, ENGINE_INDEXED);
        const CycleResult *result = negotiation->result;
        if (result->match_count == 0 || result->matches[0].batch == BATCH_NONE)
            continue;
        rearranged++;
        for (guint job = seed % 3; job < pool->jobs->len; job += 3) {
            g_autoptr(Trial) trial = trial_new(pool, job);
            g_autofree char *sentence = verdict_sentence(trial->verdict);
            g_autofree char *label = g_strdup_printf("seed %u, job %u: %s", seed, job, sentence);
            check_batch_verdict(trial->verdict, label);
        }
    }
    ck_assert_uint_gt(rearranged, 0);
}
END_TEST

Suite *test_suite(void)
{
    int batches = test_batches(BATCHES);
    Suite *suite = suite_create("why");
    TCase *random = tcase_create("random pools");
    tcase_set_timeout(random, 300);
    tcase_add_loop_test(random, reasons_of_the_cycle_are_true, 0, batches);
    tcase_add_loop_test(random, reasons_of_the_rules_are_true, 0, batches);
    tcase_add_loop_test(random, reasons_under_passing_conditions_are_true, 0, batches);
    suite_add_tcase(suite, random);
    TCase *rearranged = tcase_create("rearranged");
    tcase_add_loop_test(rearranged, verdicts_on_a_batch_are_true, 0, batches);
    suite_add_tcase(suite, rearranged);
    return suite;
}
