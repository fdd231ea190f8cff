/* NEGOTIATOR_MAX_JOBS_RUNNING bounds the number of jobs that run in the whole pool. */
#include "classad/job-status.h"
#include "config/range.h"
#include "negotiator/pool/running-jobs.h"
#include "negotiator/rules/support.h"

#include <math.h>

typedef struct {
    double limit, running;
} RunningLimit;

static bool configure(const Config *config, G_GNUC_UNUSED MatchPolicy *match, void **settings, GError **error)
{
    double limit = INFINITY;
    if (!config_get_at_least(config, "NEGOTIATOR_MAX_JOBS_RUNNING", 0, &limit, error))
        return false;
    *settings = g_memdup2(&limit, sizeof limit);
    return true;
}

static void *begin(const RuleContext *context, const void *settings, G_GNUC_UNUSED const GPtrArray *notes)
{
    const double *limit = settings;
    if (!isfinite(*limit))
        return NULL;
    RunningLimit *state = context_new0(context, RunningLimit, 1);
    state->limit = floor(*limit);
    const GPtrArray *jobs = pool_other_jobs(context->pool);
    for (guint i = 0; i < jobs->len; i++) {
        const Ad *job = ((const Job *)jobs->pdata[i])->ad;
        /* A DAGMan job would otherwise keep its own nodes from starting. */
        state->running += job_is_running(context->evaluator, job) &&
                          universe_needs_slot(ad_integer(context->evaluator, job, NAME("JobUniverse"), 0));
    }
    return state;
}

static Concern concern(G_GNUC_UNUSED void *state, G_GNUC_UNUSED const Job *job)
{
    return CONCERN_JOB | CONCERN_RECORD;
}

static bool admit_job(void *data, G_GNUC_UNUSED const Job *job, Obstacle *why)
{
    const RunningLimit *state = data;
    bool has_room = state->running < state->limit;
    if (!has_room && why != NULL)
        obstacle_fill(why, NULL, state->running, state->limit, 1,
                      "the pool runs %g job%s, and its MAX_JOBS_RUNNING is %g", COUNTED(state->running),
                      state->limit);
    return has_room;
}

static void record(void *state, G_GNUC_UNUSED Match *match)
{
    ((RunningLimit *)state)->running++;
}

static void take_back(void *state, G_GNUC_UNUSED const Match *match)
{
    ((RunningLimit *)state)->running--;
}

const Rule rule_running_limit = {
    .name = "max-jobs-running",
    .configure = configure,
    .free_settings = g_free,
    .begin = begin,
    .concern = concern,
    .admit_job = admit_job,
    .record = record,
    .take_back = take_back,
};
