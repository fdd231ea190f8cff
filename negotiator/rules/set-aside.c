/* A job waits if what the rules read of it is too much work: it would stall the cycle, and then slip past the
 * rule. Like the screen, this is settled before the first search, and so is the same for both engines. */
#include "negotiator/rules/set-aside.h"

#include "negotiator/match/risks.h"
#include "negotiator/match/runaway.h"
#include "negotiator/pool/tallies.h"
#include "negotiator/rules/gpus.h"
#include "negotiator/rules/support.h"

enum {
    SAMPLE = MANY_RUNAWAYS
};

typedef struct {
    const RuleContext *context;
    const Ad *jobs[SAMPLE], *slots[SAMPLE]; /* even samples, in which ads may repeat */
    Runaways runaways;
} Trials;

/* False if either side has no ad. */
static bool trials_init(Trials *trials, const RuleContext *context)
{
    const GPtrArray *autoclusters = pool_autoclusters(context->pool), *slots = pool_slots(context->pool);
    const GPtrArray *others = pool_other_jobs(context->pool);
    *trials = (Trials){.context = context};
    if (autoclusters->len == 0 || slots->len == 0)
        return false;
    for (size_t i = 0; i < SAMPLE; i++) {
        size_t job = i * (autoclusters->len + others->len) / SAMPLE;
        trials->jobs[i] = job < autoclusters->len ? ((const Autocluster *)autoclusters->pdata[job])->ad
                                                  : ((const Job *)others->pdata[job - autoclusters->len])->ad;
        trials->slots[i] = ((const Slot *)slots->pdata[i * slots->len / SAMPLE])->ad;
    }
    return true;
}

static bool runs_away(Trials *trials, const Expr *expr, const Ad *job, const Ad *other)
{
    Evaluator *evaluator = trials->context->evaluator;
    evaluator_reset(evaluator);
    evaluator_seed(evaluator, 0);
    runaways_evaluate(&trials->runaways, expr_hash(expr), evaluator, expr, &(Scope){.ad = job},
                      &(Scope){.ad = other});
    return evaluator_ran_away(evaluator) && !evaluator_blames_target(evaluator);
}

/* It takes half the sample, so that one odd ad of another's does not stop the job. */
static bool is_at_fault(Trials *trials, const Expr *expr, const Ad *job, const Ad *const *others,
                        bool is_its_own)
{
    unsigned faults = 0;
    for (size_t i = 0; expr != NULL && i < SAMPLE && faults < SAMPLE / 2; i++)
        faults += runs_away(trials, expr, job, others[i]) &&
                  (is_its_own || evaluator_blames_attribute(trials->context->evaluator));
    return faults == SAMPLE / 2;
}

bool set_aside_knob(const RuleContext *context, const char *name, const Expr *knob)
{
    Trials trials;
    if (!expr_is_risky(knob, NULL) || !trials_init(&trials, context))
        return false;
    unsigned faults = 0;
    for (size_t i = 0; i < SAMPLE; i++)
        faults += runs_away(&trials, knob, trials.jobs[i], trials.slots[i]) &&
                  !evaluator_blames_attribute(context->evaluator);
    runaways_clear(&trials.runaways);
    if (faults < SAMPLE / 2)
        return false;
    cycle_warn(context->cycle, g_strdup_printf("%s is set aside: it is too much work to evaluate", name));
    return true;
}

/* Words for what is too much work, or NULL. */
static const char *find_fault(Trials *trials, const Ad *job)
{
    const MatchPolicy *policy = &trials->context->policy->match;
    for (guint i = 0; i < policy->peer_names->len; i++) {
        const Name *term = policy->peer_names->pdata[i];
        if (is_at_fault(trials, job_attribute(job, term), job, trials->jobs, true))
            return term->text;
    }
    for (guint i = 0; i < policy->job_exprs->len; i++) {
        const Expr *read = policy->job_exprs->pdata[i];
        if (is_at_fault(trials, read, job, trials->slots, false))
            return expr_kind(read) == EXPR_SELECT ? expr_name(read)->text : "attribute that a rule reads";
    }
    return is_at_fault(trials, gpus_test(), job, trials->slots, true) ? "RequireGPUs" : NULL;
}

/* The state is the fault of each autocluster. */
static void *begin(const RuleContext *context, G_GNUC_UNUSED const void *settings,
                   G_GNUC_UNUSED const GPtrArray *notes)
{
    Trials trials;
    if (!pool_any_autocluster(context->pool, autocluster_is_risky_to_rules) || !trials_init(&trials, context))
        return NULL;
    const char **faults = NULL;
    const GPtrArray *autoclusters = pool_autoclusters(context->pool);
    for (guint i = 0; i < autoclusters->len; i++) {
        const Autocluster *autocluster = autoclusters->pdata[i];
        const char *fault =
            autocluster_is_risky_to_rules(autocluster) ? find_fault(&trials, autocluster->ad) : NULL;
        if (fault == NULL)
            continue;
        if (faults == NULL)
            faults = context_new0(context, const char *, pool_autocluster_limit(context->pool));
        faults[autocluster->index] = fault;
    }
    runaways_clear(&trials.runaways);
    return faults;
}

static const char *fault_of(const void *state, const Job *job)
{
    return ((const char *const *)state)[job->autocluster->index];
}

static Concern concern(void *state, const Job *job)
{
    return fault_of(state, job) != NULL ? CONCERN_JOB : CONCERN_NONE;
}

static bool admit_job(void *state, const Job *job, Obstacle *why)
{
    if (why != NULL)
        obstacle_fill(why, NULL, 0, 0, 0, "its %s is too much work to evaluate", fault_of(state, job));
    return false;
}

const Rule rule_set_aside = {
    .name = "set-aside",
    .begin = begin,
    .concern = concern,
    .admit_job = admit_job,
};
