/* A job does not start before its JobCoolDownExpiration. See negotiator/driver/restart.h. */
#include "classad/literal.h"
#include "negotiator/rules/support.h"

typedef struct {
    Evaluator *evaluator;
    int64_t now;
    int64_t next_expiration;
} CoolDown;

static int64_t expiration_of(const CoolDown *state, const Ad *job)
{
    return ad_integer(state->evaluator, job, NAME("JobCoolDownExpiration"), 0);
}

static void *begin(const RuleContext *context, G_GNUC_UNUSED const void *settings,
                   G_GNUC_UNUSED const GPtrArray *notes)
{
    if (!any_autocluster_has(context->pool, NAME("JobCoolDownExpiration")))
        return NULL;
    CoolDown state = {context->evaluator, .now = context->now};
    const GPtrArray *autoclusters = pool_autoclusters(context->pool);
    for (guint i = 0; i < autoclusters->len; i++) {
        int64_t expiration = expiration_of(&state, ((const Autocluster *)autoclusters->pdata[i])->ad);
        if (expiration > MAX(state.now, 0) &&
            (state.next_expiration == 0 || expiration < state.next_expiration))
            state.next_expiration = expiration;
    }
    return state.next_expiration != 0 ? context_own(context, g_memdup2(&state, sizeof state), g_free) : NULL;
}

static Concern concern(void *state, const Job *job)
{
    return expiration_of(state, job->ad) > ((CoolDown *)state)->now ? CONCERN_JOB : CONCERN_NONE;
}

static bool admit_job(void *state, const Job *job, Obstacle *why)
{
    double seconds = (double)expiration_of(state, job->ad) - (double)((CoolDown *)state)->now;
    const char *reason = literal_string(job->ad, NAME("VacateReason"));
    if (why != NULL && seconds > 0)
        obstacle_fill(why, NULL, 0, 0, 0, "it is cooling down for another %.0f s before it restarts%s%s",
                      seconds, reason != NULL ? "; its last run ended because " : "", reason ?: "");
    return seconds <= 0;
}

static int64_t finish(void *state, G_GNUC_UNUSED GPtrArray *notes)
{
    return ((CoolDown *)state)->next_expiration;
}

const Rule rule_cool_down = {
    .name = "cool-down",
    /* The explanation quotes VacateReason. */
    .reads = {"MY.JobCoolDownExpiration =?= undefined || MY.VacateReason"},
    .begin = begin,
    .concern = concern,
    .admit_job = admit_job,
    .finish = finish,
};
