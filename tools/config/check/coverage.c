/* Names what HTCondor would act on in this configuration or in these ads, and Haggle does not. */
#include "tools/config/check/coverage.h"

#include "classad/eval.h"
#include "config/unfollowed.h"
#include "tools/config/check/check.h"

typedef enum {
    OF_KNOBS,
    OF_SLOTS,
    OF_JOBS,
    OF_ACCOUNTS,
} Bearer;

typedef struct {
    Bearer bearer;
    const char *name;
    Severity severity;
    bool by_daemons; /* HTCondor's own daemons see to it, so it holds under `haggle htcondor` */
    const char *effect, *remedy;
    const char *condition; /* of an ad in which the attribute changes matches */
} Gap;

static const Gap gaps[] = {
#define FOLLOWED(...)
#define KNOB_GAP(name, severity, effect, remedy) \
    {OF_KNOBS, name, SEVERITY_##severity, false, effect, remedy, NULL},
#define SCHEDD_KNOB(name, effect) {OF_KNOBS, name, SEVERITY_NOTE, true, effect, BY_SCHEDD, NULL},
#define ATTRIBUTE_GAP(bearer, name, condition, effect, remedy) \
    {OF_##bearer, name, SEVERITY_WARNING, false, effect, remedy, condition},
#define SCHEDD_ATTRIBUTE(name, condition, effect) \
    {OF_JOBS, name, SEVERITY_WARNING, true, effect, BY_SCHEDD, condition},
#include "tools/config/check/coverage.def"
};

bool coverage_names_knob(const char *name)
{
    for (const Gap *gap = gaps; gap < gaps + G_N_ELEMENTS(gaps); gap++)
        if (gap->bearer == OF_KNOBS && macro_name_equal(name, gap->name))
            return true;
    return false;
}

void coverage_suggest(Suggestion *suggestion)
{
    for (const Gap *gap = gaps; gap < gaps + G_N_ELEMENTS(gaps); gap++)
        if (gap->bearer == OF_KNOBS)
            suggestion_offer(suggestion, gap->name);
}

/* check_live_pool() says more about these. */
static bool is_named_for_live_pool(const ConfigCheck *check, const char *name)
{
    g_autoptr(GArray) found = check->for_htcondor ? NULL : config_unfollowed(check->config);
    for (guint i = 0; found != NULL && i < found->len; i++) {
        const char *knob = g_array_index(found, Unfollowed, i).knob;
        if (knob != NULL && macro_name_equal(knob, name))
            return true;
    }
    return false;
}

static void check_knob(ConfigCheck *check, const Gap *gap)
{
    if (!config_is_set(check->config, gap->name) || is_named_for_live_pool(check, gap->name))
        return;
    bool in_use = true;
    config_get_boolean(check->config, gap->name, &in_use, NULL);
    check_report(check,
                 (Finding){in_use ? gap->severity : SEVERITY_NOTE, KIND_NOT_ACTED_ON, gap->name, gap->remedy},
                 "Haggle does not act on %s, which in HTCondor %s", gap->name, gap->effect);
}

static void check_ads(ConfigCheck *check, const Gap *gap)
{
    static const char *const nouns[] = {[OF_SLOTS] = "slots", [OF_JOBS] = "jobs", [OF_ACCOUNTS] = "accounts"};
    const GPtrArray *const lists[] = {
        [OF_SLOTS] = check->slots, [OF_JOBS] = check->jobs, [OF_ACCOUNTS] = check->accounts};
    const GPtrArray *ads = lists[gap->bearer];
    const Name *name = name_permanent(gap->name);
    g_autoptr(ConstExpr) condition = expr_parse_trusted(gap->condition);
    g_autoptr(Evaluator) evaluator = evaluator_new(check->now);
    guint count = 0;
    bool matters = false;
    for (guint i = 0; i < ads->len; i++) {
        if (ad_lookup(ads->pdata[i], name) == NULL)
            continue;
        count++;
        matters =
            matters || value_is_true(evaluate(evaluator, condition, &(Scope){.ad = ads->pdata[i]}, NULL));
        evaluator_reset(evaluator);
    }
    if (count > 0)
        check_report(
            check,
            (Finding){matters ? gap->severity : SEVERITY_NOTE, KIND_NOT_ACTED_ON, NULL,
                      matters ? gap->remedy : "With the values that these ads have, it changes no match."},
            "Haggle does not act on %s (in %u of the %s), which in HTCondor %s", gap->name, count,
            nouns[gap->bearer], gap->effect);
}

/* Whether the text has the name outside its strings, alone or after a scope such as MY. */
static bool reads(const char *text, const char *name)
{
    g_autofree char *pattern = g_strdup_printf("\"(?:[^\"\\\\]|\\\\.)*+\"(*SKIP)(*FAIL)|\\b%s\\b", name);
    return g_regex_match_simple(pattern, text, G_REGEX_CASELESS | G_REGEX_RAW, 0);
}

static bool is_in_a_knob(const ConfigCheck *check, const char *name)
{
    g_autofree char *own = g_strconcat("MY.", name, NULL);
    g_autofree char *other = g_strconcat("TARGET.", name, NULL);
    return check_is_mentioned(check, name) || check_is_mentioned(check, own) ||
           check_is_mentioned(check, other);
}

static void check_readers(ConfigCheck *check, const Gap *gap)
{
    if (!is_in_a_knob(check, gap->name))
        return;
    g_auto(GStrv) knobs = config_names(check->config);
    for (char **knob = knobs; *knob != NULL; knob++)
        if (reads(config_raw_value(check->config, *knob), gap->name))
            check_report(check,
                         (Finding){SEVERITY_NOTE, KIND_NOT_ACTED_ON, *knob,
                                   "The expression sees it only where an ad has it already."},
                         "%s reads %s. Haggle does not act on that, which in HTCondor %s", *knob, gap->name,
                         gap->effect);
}

void check_coverage(ConfigCheck *check)
{
    for (const Gap *gap = gaps; gap < gaps + G_N_ELEMENTS(gaps); gap++) {
        if (gap->by_daemons && check->for_htcondor)
            continue;
        if (gap->bearer == OF_KNOBS) {
            check_knob(check, gap);
        } else {
            check_ads(check, gap);
            check_readers(check, gap);
        }
    }
}
