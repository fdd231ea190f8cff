/* The expressions are tried in HTCondor's order, a job's own before the pool's, and the first that is true
 * decides. */
#include "server/job-policy.h"

#include "collector/rpc/protocol.h"
#include "config/range.h"
#include "server/queue.h"
#include "submit/unkept.h"

#include <math.h>

enum {
    MAX_REASON_BYTES = 1000,
    DAY_SECONDS = 24 * 60 * 60,
};

/* One expression, with what words and numbers its outcome. All but the first two may be NULL. */
typedef struct {
    const char *name;
    const Expr *test, *reason, *subcode;
    bool only_warns;
} PolicyTest;

struct JobPolicy {
    GArray *periodic[POLICY_PERIODIC_COUNT]; /* of PolicyTest, which own what they point to */
    GArray *submit_requirements;             /* likewise */
    const Expr *retries_end;
    double interval, max_releases;
};

static const char *const KNOBS[] = {"SYSTEM_PERIODIC_VACATE", "SYSTEM_PERIODIC_HOLD",
                                    "SYSTEM_PERIODIC_RELEASE", "SYSTEM_PERIODIC_REMOVE"};

/* For a job with JobMaxRetries and no OnExitRemove: one given as an ad, or queued by an earlier release. */
static const char RETRIES_END[] =
    "NumJobCompletions > JobMaxRetries || ExitCode =?= (JobSuccessExitCode ?: 0) || "
    "(isInteger(RetryUntil) ? ExitCode =?= RetryUntil : RetryUntil =?= true)";

void policy_outcome_clear(PolicyOutcome *outcome)
{
    g_clear_pointer(&outcome->reason, g_free);
}

static void clear_test(void *element)
{
    PolicyTest *test = element;
    g_free((char *)test->name);
    expr_unref(test->test);
    expr_unref(test->reason);
    expr_unref(test->subcode);
}

static bool read_suffixed(const Config *config, const char *knob, const char *suffix, const Expr **expr,
                          GError **error)
{
    g_autofree char *name = g_strconcat(knob, suffix, NULL);
    return config_get_expr(config, name, expr, error);
}

static bool add_test(GArray *tests, const Config *config, const char *knob, GError **error)
{
    g_autofree char *warns = g_strconcat(knob, "_IS_WARNING", NULL);
    PolicyTest test = {.name = g_strdup(knob)};
    bool read = config_get_expr(config, knob, &test.test, error) &&
                read_suffixed(config, knob, "_REASON", &test.reason, error) &&
                read_suffixed(config, knob, "_SUBCODE", &test.subcode, error) &&
                config_get_boolean(config, warns, &test.only_warns, error);
    if (read && test.test != NULL)
        g_array_append_val(tests, test);
    else
        clear_test(&test);
    return read;
}

/* Those that PREFIX_NAMES lists, and then PREFIX itself. */
static bool read_tests(GArray **tests, const Config *config, const char *prefix, GError **error)
{
    *tests = g_array_new(FALSE, FALSE, sizeof(PolicyTest));
    g_array_set_clear_func(*tests, clear_test);
    g_autofree char *list = g_strconcat(prefix, "_NAMES", NULL);
    g_auto(GStrv) names = NULL;
    if (!config_get_list(config, list, &names, error))
        return false;
    for (GStrv name = names; name != NULL && *name != NULL; name++) {
        g_autofree char *knob = g_strconcat(prefix, "_", *name, NULL);
        if (!add_test(*tests, config, knob, error))
            return false;
    }
    return add_test(*tests, config, prefix, error);
}

static void warn_of_unkept(const GArray *tests)
{
    for (guint i = 0; i < tests->len; i++) {
        const PolicyTest *test = &g_array_index(tests, PolicyTest, i);
        g_autofree char *warning = unkept_warning(test->test, NULL);
        if (warning != NULL)
            g_warning("%s: %s", test->name, warning);
    }
}

JobPolicy *job_policy_new(const Config *config, GError **error)
{
    JobPolicy *policy = g_new0(JobPolicy, 1);
    policy->retries_end = expr_parse_trusted(RETRIES_END);
    bool read = config_get_at_least(config, "PERIODIC_EXPR_INTERVAL", 1, &policy->interval, error) &&
                config_get_number(config, "SYSTEM_MAX_RELEASES", &policy->max_releases, error) &&
                read_tests(&policy->submit_requirements, config, "SUBMIT_REQUIREMENT", error);
    for (size_t action = 0; read && action < POLICY_PERIODIC_COUNT; action++) {
        read = read_tests(&policy->periodic[action], config, KNOBS[action], error);
        warn_of_unkept(policy->periodic[action]);
    }
    policy->interval = fmin(policy->interval, DAY_SECONDS);
    if (!read)
        g_clear_pointer(&policy, job_policy_free);
    return policy;
}

void job_policy_free(JobPolicy *policy)
{
    for (size_t action = 0; action < POLICY_PERIODIC_COUNT; action++)
        g_clear_pointer(&policy->periodic[action], g_array_unref);
    g_clear_pointer(&policy->submit_requirements, g_array_unref);
    expr_unref(policy->retries_end);
    g_free(policy);
}

static char *own_reason(Evaluator *evaluator, const PolicyTest *test, const Scope *my, const Scope *target)
{
    Value reason = test->reason != NULL ? evaluate(evaluator, test->reason, my, target) : VALUE_OF_UNDEFINED;
    return reason.type == VALUE_STRING && reason.length > 0
               ? g_utf8_make_valid(reason.string, MIN(reason.length, MAX_REASON_BYTES))
               : NULL;
}

static char *shown(const Expr *expr)
{
    g_autoptr(GString) text = g_string_new(NULL);
    expr_print(text, expr, SYNTAX_OLD);
    return g_utf8_make_valid(text->str, (gssize)MIN(text->len, MAX_REASON_BYTES));
}

bool job_policy_admits(const JobPolicy *policy, Evaluator *evaluator, const Ad *job, GHashTable *warnings,
                       GError **error)
{
    /* HTCondor's have the schedd as MY, and are written with TARGET or with plain names. */
    Scope scope = {.ad = job};
    for (guint i = 0; i < policy->submit_requirements->len; i++) {
        const PolicyTest *test = &g_array_index(policy->submit_requirements, PolicyTest, i);
        if (g_hash_table_contains(warnings, test->name) ||
            value_is_true(evaluate(evaluator, test->test, &scope, &scope)))
            continue;
        g_autofree char *reason = own_reason(evaluator, test, &scope, &scope);
        g_autofree char *text = shown(test->test);
        g_autofree char *words =
            reason != NULL ? g_strdup_printf("%s (%s)", reason, test->name)
                           : g_strdup_printf("the pool %s jobs with %s (%s)",
                                             test->only_warns ? "asks for" : "takes only", text, test->name);
        if (!test->only_warns)
            return REFUSE(error, DENIED, "%s", words);
        g_hash_table_insert(warnings, (char *)test->name, g_strdelimit(g_steal_pointer(&words), "\n", ' '));
    }
    return true;
}

static PolicyTest own_test(const Ad *job, const Name *test, const Name *reason, const Name *subcode)
{
    return (PolicyTest){test->text, ad_lookup(job, test), reason != NULL ? ad_lookup(job, reason) : NULL,
                        subcode != NULL ? ad_lookup(job, subcode) : NULL, false};
}

static PolicyTest own_periodic_test(const Ad *job, PolicyAction action)
{
    const Name *names[] = {NAME("PeriodicVacate"), NAME("PeriodicHold"), NAME("PeriodicRelease"),
                           NAME("PeriodicRemove")};
    return action == POLICY_HOLD
               ? own_test(job, names[action], NAME("PeriodicHoldReason"), NAME("PeriodicHoldSubCode"))
               : own_test(job, names[action], NULL, NULL);
}

enum {
    MAX_DERIVED = 20,
};

/* A job as it is being judged. */
typedef struct {
    const JobPolicy *policy;
    Evaluator *evaluator;
    Scope job;
    JobStatus status;
    PolicyOutcome outcome;
    bool waits_for_time; /* in a way that the evaluator did not see */
    Override derived[MAX_DERIVED];
} Review;

static void derive(Review *review, const Name *name, Value value)
{
    g_assert(review->job.override_count < MAX_DERIVED);
    review->derived[review->job.override_count++] = (Override){name, value};
}

static void derive_if_absent(Review *review, const Name *name, Value value)
{
    if (ad_lookup(review->job.ad, name) == NULL)
        derive(review, name, value);
}

/* Sites' expressions read figures that HTCondor keeps in every job, and would never be true without them.
 * They follow from the ad, so they are not stored. */
static void review_begin(Review *review, const JobPolicy *policy, Evaluator *evaluator, const Ad *job,
                         int64_t now)
{
    *review = (Review){policy,
                       evaluator,
                       {job, review->derived, 0},
                       job_status(job),
                       {.action = POLICY_NOTHING},
                       .waits_for_time = false};
    evaluator_set_now(evaluator, now);
    Value starts = value_integer(literal_integer(job, NAME("NumJobStarts")));
    derive_if_absent(review, NAME("NumJobStarts"), starts);
    derive(review, NAME("NumShadowStarts"), starts);
    derive(review, NAME("JobRunCount"), starts);
    derive(review, NAME("NumJobMatches"), starts);
    Value started = ad_literal(job, NAME("JobCurrentStartDate"));
    derive(review, NAME("JobCurrentStartExecutingDate"), started);
    derive(review, NAME("LastMatchTime"), started);
    derive(review, NAME("ResidentSetSize_RAW"), ad_literal(job, NAME("ResidentSetSize")));
    derive(review, NAME("ImageSize_RAW"), ad_literal(job, NAME("ImageSize")));
    derive(review, NAME("LastSuspensionTime"),
           review->status == JOB_SUSPENDED ? ad_literal(job, NAME("EnteredCurrentStatus"))
                                           : value_integer(0));
    /* HTCondor counts NumSystemHolds and NumRestarts only for kinds of job that this pool does not run. */
    const Name *counters[] = {NAME("NumJobCompletions"), NAME("CumulativeSuspensionTime"),
                              NAME("RemoteUserCpu"),     NAME("RemoteSysCpu"),
                              NAME("TotalSuspensions"),  NAME("NumSystemHolds"),
                              NAME("NumRestarts")};
    for (size_t i = 0; i < G_N_ELEMENTS(counters); i++)
        derive_if_absent(review, counters[i], value_integer(0));
    derive_if_absent(review, NAME("ExitBySignal"), value_boolean(false));
    derive(review, NAME("ExitStatus"), value_integer(literal_integer(job, NAME("ExitCode"))));
    review->waits_for_time = status_holds_slot(review->status);
    double run = review->waits_for_time ? (double)now - literal_number(job, NAME("JobCurrentStartDate")) : 0;
    derive(review, NAME("RemoteWallClockTime"),
           value_real(literal_number(job, NAME("RemoteWallClockTime")) + run));
}

/* Scripts look for HTCondor's wording of the reason. */
static bool fires(Review *review, const PolicyTest *test, PolicyAction action, bool is_own)
{
    if (test->test == NULL || !value_is_true(evaluate(review->evaluator, test->test, &review->job, NULL)))
        return false;
    double subcode = 0;
    if (test->subcode != NULL)
        value_to_number(evaluate(review->evaluator, test->subcode, &review->job, NULL), &subcode);
    g_autofree char *text = shown(test->test);
    review->outcome =
        (PolicyOutcome){action,
                        own_reason(review->evaluator, test, &review->job, NULL)
                            ?: g_strdup_printf("The %s %s expression '%s' evaluated to TRUE",
                                               is_own ? "job attribute" : "system macro", test->name, text),
                        is_own ? HOLD_CODE_JOB_POLICY : HOLD_CODE_SYSTEM_POLICY,
                        (int)fmin(fmax(subcode, G_MININT), G_MAXINT)};
    return true;
}

static bool applies(PolicyAction action, const Ad *job, JobStatus status)
{
    switch (action) {
    case POLICY_VACATE:
        return status_holds_slot(status);
    case POLICY_HOLD:
        return status != JOB_HELD && !status_has_ended(status);
    case POLICY_RELEASE:
        return status == JOB_HELD && literal_integer(job, NAME("HoldReasonCode")) != HOLD_CODE_USER_REQUEST;
    default:
        return status != JOB_REMOVED;
    }
}

static bool periodic_fires(Review *review, PolicyAction action)
{
    if (!applies(action, review->job.ad, review->status))
        return false;
    PolicyTest own = own_periodic_test(review->job.ad, action);
    if (fires(review, &own, action, true))
        return true;
    const GArray *tests = review->policy->periodic[action];
    for (guint i = 0; i < tests->len; i++)
        if (fires(review, &g_array_index(tests, PolicyTest, i), action, false))
            return true;
    return false;
}

static bool is_overdue(Review *review, int64_t now)
{
    const Ad *job = review->job.ad;
    double allowed = ad_number(review->evaluator, job, NAME("AllowedJobDuration"), NAN);
    if (!status_holds_slot(review->status) || isnan(allowed))
        return false;
    if ((double)(now - literal_integer(job, NAME("JobCurrentStartDate"))) < allowed)
        return false;
    review->outcome = (PolicyOutcome){
        POLICY_HOLD,
        g_strdup_printf("the job ran longer than its AllowedJobDuration of %.0f seconds", allowed),
        HOLD_CODE_JOB_DURATION, 0};
    return true;
}

/* A job that is held again as soon as it is released would keep the server busy, so each release waits
 * longer. */
static bool may_release(Review *review, int64_t now)
{
    const Ad *job = review->job.ad;
    double holds = fmax(1, literal_number(job, NAME("NumHolds")));
    if (review->status != JOB_HELD ||
        (review->policy->max_releases >= 0 && holds >= review->policy->max_releases))
        return false;
    double held_for = (double)(now - literal_integer(job, NAME("EnteredCurrentStatus")));
    bool has_waited = held_for >= fmin(exp2(holds - 1) - 1, review->policy->interval);
    review->waits_for_time |= !has_waited;
    return has_waited;
}

bool job_policy_keeps(Evaluator *evaluator, const Ad *job)
{
    return value_is_true(evaluate_attribute(evaluator, NAME("LeaveJobInQueue"), &(Scope){.ad = job}, NULL));
}

static PolicyOutcome outcome_at(const JobPolicy *policy, Evaluator *evaluator, const Ad *job, bool may_vacate,
                                int64_t now, bool *waits_for_time)
{
    Review review;
    review_begin(&review, policy, evaluator, job, now);
    evaluator_take_reads(evaluator);
    bool fired = is_overdue(&review, now) || (may_vacate && periodic_fires(&review, POLICY_VACATE)) ||
                 periodic_fires(&review, POLICY_HOLD) ||
                 (may_release(&review, now) && periodic_fires(&review, POLICY_RELEASE)) ||
                 periodic_fires(&review, POLICY_REMOVE);
    if (!fired && review.status == JOB_COMPLETED && !job_policy_keeps(evaluator, job))
        review.outcome.action = POLICY_LEAVE;
    *waits_for_time = review.waits_for_time || evaluator_take_reads(evaluator) != 0;
    return review.outcome;
}

static PolicyAction action_at(const JobPolicy *policy, Evaluator *evaluator, const Ad *job, bool may_vacate,
                              int64_t time)
{
    bool waits_for_time = false;
    g_auto(PolicyOutcome) outcome = outcome_at(policy, evaluator, job, may_vacate, time, &waits_for_time);
    return outcome.action;
}

PolicyOutcome job_policy_review(const JobPolicy *policy, Evaluator *evaluator, const Ad *job, bool may_vacate,
                                int64_t now, int64_t *again)
{
    bool waits_for_time = false;
    PolicyOutcome outcome = outcome_at(policy, evaluator, job, may_vacate, now, &waits_for_time);
    *again = 0;
    if (outcome.action != POLICY_NOTHING || !waits_for_time)
        return outcome;
    /* If something is due an interval from now, halving finds a second at which it becomes so. Nothing is due
     * at `before`. */
    int64_t before = now;
    *again = now + (int64_t)policy->interval;
    if (action_at(policy, evaluator, job, may_vacate, *again) != POLICY_NOTHING) {
        while (*again - before > 1) {
            int64_t middle = before + (*again - before) / 2;
            *(action_at(policy, evaluator, job, may_vacate, middle) != POLICY_NOTHING ? again : &before) =
                middle;
        }
    }
    return outcome;
}

static bool may_be_true(const Expr *expr)
{
    return expr != NULL && (expr_kind(expr) != EXPR_LITERAL || value_is_true(expr_literal(expr)));
}

bool job_policy_concerns(const JobPolicy *policy, const Ad *job)
{
    if (job_is_pending(job))
        return false;
    JobStatus status = job_status(job);
    for (PolicyAction action = 0; action < POLICY_PERIODIC_COUNT; action++)
        if (applies(action, job, status) &&
            (policy->periodic[action]->len > 0 || may_be_true(own_periodic_test(job, action).test)))
            return true;
    return status == JOB_COMPLETED ||
           (status_holds_slot(status) && ad_lookup(job, NAME("AllowedJobDuration")) != NULL);
}

bool job_policy_will_release(const JobPolicy *policy, Evaluator *evaluator, const Ad *job, int64_t now)
{
    bool will =
        job_policy_concerns(policy, job) &&
        (action_at(policy, evaluator, job, false, now + (int64_t)policy->interval) == POLICY_RELEASE ||
         action_at(policy, evaluator, job, false, now + DAY_SECONDS) == POLICY_RELEASE);
    evaluator_set_now(evaluator, now);
    return will;
}

PolicyOutcome job_policy_at_exit(const JobPolicy *policy, Evaluator *evaluator, const Ad *job, int64_t now)
{
    Review review;
    review_begin(&review, policy, evaluator, job, now);
    /* As HTCondor's do, the expressions see a job that still runs. */
    review.status = JOB_RUNNING;
    derive(&review, NAME("JobStatus"), value_integer(JOB_RUNNING));
    review.outcome.action = POLICY_LEAVE;
    const Expr *removes = ad_lookup(job, NAME("OnExitRemove"));
    if (removes == NULL && ad_lookup(job, NAME("JobMaxRetries")) != NULL)
        removes = policy->retries_end;
    PolicyTest hold = own_test(job, NAME("OnExitHold"), NAME("OnExitHoldReason"), NAME("OnExitHoldSubCode"));
    double leaves = 1;
    if (!periodic_fires(&review, POLICY_HOLD) && !periodic_fires(&review, POLICY_REMOVE) &&
        !fires(&review, &hold, POLICY_HOLD, true) && removes != NULL &&
        value_to_number(evaluate(evaluator, removes, &review.job, NULL), &leaves) && leaves == 0)
        review.outcome.action = POLICY_RUN_AGAIN;
    return review.outcome;
}

double job_policy_more_memory(Evaluator *evaluator, const Ad *job)
{
    Scope scope = {.ad = job};
    double had = ad_number(evaluator, job, NAME("RequestMemory"), 0), size = 0;
    double most = ad_number(evaluator, job, NAME("MaxRequestMemory"), INFINITY);
    Value sizes = evaluate_attribute(evaluator, NAME("RetryRequestMemory"), &scope, NULL);
    for (size_t i = 0; sizes.type == VALUE_LIST && i < value_list_length(sizes); i++)
        if (value_to_number(evaluate_item(evaluator, sizes, i, &scope, NULL), &size) &&
            fmin(size, most) > had)
            return fmin(ceil(size), most);
    if (!value_to_number(sizes, &size))
        size = fmin(ceil(ad_number(evaluator, job, NAME("NextRequestMemory"), 0)), most);
    return size > had ? size : 0;
}
