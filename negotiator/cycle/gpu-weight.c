/* What the slots' WeightPerGPU means for a cycle. A pool without the attribute pays nothing here.
 *
 * A waiting job's GPUs are part of its demand, or its group would lend the quota that the job needs. Free
 * GPUs are shared out last, or the first shares would be larger than the cores and leave none for the others.
 * That changes only the order: the pool's size, its quotas and its caps do not move with the queue. */
#include "negotiator/cycle/cycle-private.h"

typedef struct {
    double heaviest; /* of one GPU */
    double free;     /* of those that a job can leave behind */
} GpuWeights;

static GpuWeights weigh_slots(const RuleContext *context)
{
    GpuWeights weights = {0};
    const GPtrArray *slots = pool_slots(context->pool);
    for (guint i = 0; i < slots->len; i++) {
        const Slot *slot = slots->pdata[i];
        double each = slot->dynamic || !slot->visible
                          ? 0
                          : ad_number(context->evaluator, slot->ad, NAME("WeightPerGPU"), 0);
        if (!(each > 0))
            continue;
        weights.heaviest = greater(weights.heaviest, each);
        if (slot->counted && slot->partitionable && !context->policy->match.whole_slots)
            weights.free +=
                fmin(fmax(each * ad_number(context->evaluator, slot->ad, NAME("GPUs"), 0), 0), slot->weight);
    }
    return weights;
}

/* By Autocluster.index. It is not known where a job will run. Too high a guess is safe, since a later round
 * passes on what a group leaves. */
static double *weigh_requests(const RuleContext *context, double heaviest)
{
    double *weights = g_new0(double, pool_autocluster_limit(context->pool) + 1);
    const GPtrArray *autoclusters = pool_autoclusters(context->pool);
    for (guint i = 0; i < autoclusters->len; i++) {
        const Autocluster *autocluster = autoclusters->pdata[i];
        double gpus = ad_number(context->evaluator, autocluster->ad, NAME("RequestGPUs"), 0);
        if (gpus > 0 && !autocluster->parallel)
            weights[autocluster->index] = lesser(gpus * heaviest, pool_size(context->pool));
    }
    return weights;
}

void cycle_weigh_gpus(Cycle *cycle)
{
    RuleContext *context = &cycle->context;
    const MatchPolicy *policy = &cycle->policy->match;
    if (!policy->use_slot_weights || policy->force_slot_weight ||
        ad_index_count(pool_slot_index(context->pool), NAME("WeightPerGPU")) == 0)
        return;
    GpuWeights slots = weigh_slots(context);
    g_autofree double *requests = weigh_requests(context, slots.heaviest);
    const GPtrArray *submitters = pool_submitters(context->pool);
    cycle->gpu_demands = context_new0(context, double, submitters->len + 1);
    cycle->result->weighs_gpus = true;
    cycle->free_gpu_weight = slots.free;
    for (guint i = 0; i < submitters->len; i++) {
        const Submitter *submitter = submitters->pdata[i];
        double *demand = &cycle->gpu_demands[submitter->index];
        for (uint32_t run = 0; run < submitter->run_count; run++)
            *demand += requests[submitter->runs[run].autocluster->index] * submitter->runs[run].count;
    }
}
