/* A job that max_idle or max_materialize holds back does not start. See server/materialize.h. */
#include "negotiator/rules/support.h"

static void *begin(const RuleContext *context, G_GNUC_UNUSED const void *settings,
                   G_GNUC_UNUSED const GPtrArray *notes)
{
    return any_autocluster_has(context->pool, NAME("JobMaterializePending")) ? context->evaluator : NULL;
}

static bool admit_job(void *evaluator, const Job *job, Obstacle *why)
{
    bool is_pending = ad_boolean(evaluator, job->ad, NAME("JobMaterializePending"), false);
    if (is_pending && why != NULL)
        obstacle_fill(why, NULL, 0, 0, 0, "its cluster is at its max_idle or max_materialize");
    return !is_pending;
}

static Concern concern(void *evaluator, const Job *job)
{
    return admit_job(evaluator, job, NULL) ? CONCERN_NONE : CONCERN_JOB;
}

const Rule rule_pending = {
    .name = "not-materialized",
    .reads = {"MY.JobMaterializePending"},
    .begin = begin,
    .concern = concern,
    .admit_job = admit_job,
};
