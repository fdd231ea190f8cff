/* HTCondor's ad for a parallel job stands for all of its nodes, so no one slot will do for it. */
#include "negotiator/pool/tallies.h"
#include "negotiator/rules/support.h"

static uint32_t is_parallel(const Autocluster *autocluster)
{
    return autocluster->parallel;
}

static void *begin(const RuleContext *context, G_GNUC_UNUSED const void *settings,
                   G_GNUC_UNUSED const GPtrArray *notes)
{
    return pool_any_autocluster(context->pool, is_parallel) ? (void *)context : NULL;
}

static Concern concern(G_GNUC_UNUSED void *state, const Job *job)
{
    return job->autocluster->parallel ? CONCERN_JOB : CONCERN_NONE;
}

static bool admit_job(G_GNUC_UNUSED void *state, G_GNUC_UNUSED const Job *job, Obstacle *why)
{
    if (why != NULL)
        *why =
            (Obstacle){.needed = 1,
                       .text = "it is one ad for all the nodes of a parallel-universe job, which only "
                               "HTCondor's dedicated scheduler starts (`haggle submit` makes a gang of it)"};
    return false;
}

/* A free slot would not help. */
static void explain_no_slot(void *state, Wait *waits, uint32_t count)
{
    const RuleContext *context = state;
    for (Wait *wait = waits; wait < waits + count; wait++) {
        Obstacle why;
        if (wait->obstacle.reason == WAIT_NO_SLOT && wait->jobs[0]->autocluster->parallel &&
            !admit_job(state, wait->jobs[0], &why))
            cycle_blame(context->cycle, &rule_parallel, wait, &why);
    }
}

const Rule rule_parallel = {
    .name = "parallel-universe",
    .begin = begin,
    .concern = concern,
    .admit_job = admit_job,
    .explain_no_slot = explain_no_slot,
};
