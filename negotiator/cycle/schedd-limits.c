#include "classad/literal.h"
#include "negotiator/cycle/cycle-private.h"

static const SubmitterQueue *queue_of(const Cycle *cycle, const Job *job)
{
    const ScheddLimits *limits = cycle->options.schedd_limits;
    int64_t place = limits != NULL ? literal_integer_or(job->ad, NAME(QUEUE_ATTRIBUTE), -1) : -1;
    return place >= 0 && place < limits->queues->len ? &g_array_index(limits->queues, SubmitterQueue, place)
                                                     : NULL;
}

void schedds_begin(Cycle *cycle)
{
    const ScheddLimits *limits = cycle->options.schedd_limits;
    if (limits != NULL)
        cycle->starts_by_schedd = context_new0(&cycle->context, int32_t, limits->schedds->len + 1);
}

void schedds_count_start(Cycle *cycle, const Job *job, int sign)
{
    const SubmitterQueue *queue = queue_of(cycle, job);
    if (queue != NULL)
        cycle->starts_by_schedd[queue->schedd] += sign;
}

static Obstacle full_obstacle(const Cycle *cycle, const ScheddLoad *schedd, int32_t starts)
{
    g_autoptr(GString) text = g_string_new(NULL);
    g_string_printf(text, "the schedd %s has a MAX_JOBS_RUNNING of %.10g, and runs %u", schedd->name,
                    schedd->max_running, schedd->running);
    if (starts > 0)
        g_string_append_printf(text, " and starts %d more in this cycle", starts);
    return (Obstacle){.reason = WAIT_WITHHELD,
                      .rule = "max-jobs-running",
                      .subject = cycle_result_keep_text(cycle->result, schedd->name),
                      .used = (double)schedd->running + starts,
                      .limit = schedd->max_running,
                      .needed = 1,
                      .text = cycle_result_keep_text(cycle->result, text->str)};
}

bool schedds_bring_job(const Cycle *cycle, const Job *job, Obstacle *why)
{
    const SubmitterQueue *queue = queue_of(cycle, job);
    if (queue == NULL)
        return true;
    const ScheddLoad *schedd =
        &g_array_index(cycle->options.schedd_limits->schedds, ScheddLoad, queue->schedd);
    int32_t starts = cycle->starts_by_schedd[queue->schedd];
    if (!queue->withheld && (double)schedd->running + starts < schedd->max_running)
        return true;
    if (why != NULL)
        *why = queue->withheld ? queue->why : full_obstacle(cycle, schedd, starts);
    return false;
}
