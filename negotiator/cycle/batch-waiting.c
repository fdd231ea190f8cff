/* The turns decide who starts, but only among the jobs that room has been made for. So this foretells their
 * order: those below a floor, then groups below their allocation, and in each the submitters below their
 * share, then below twice that, and so on. */
#include "negotiator/cycle/batch.h"
#include "negotiator/match/least-amounts.h"

typedef struct {
    JobSpan span;
    bool has_floor_left;
    uint32_t group_level, group_place, level, place, number;
} ListedSpan;

/* How often `due` must be doubled to pass the usage. Sets *bound to what it then is. */
static uint32_t level_of(double usage, double due, double *bound)
{
    uint32_t level = 0;
    for (*bound = greater(due, 1); *bound <= usage + TOLERANCE && isfinite(*bound); *bound *= 2)
        level++;
    return level;
}

/* `group_usage` counts on through the group's submitters. */
static void list_submitter(Cycle *cycle, const SubmitterState *state, double *group_usage, GArray *list)
{
    const SubmitterRecord *record = state->record;
    const GroupRecord *group = group_record(cycle, record->group);
    double listed = 0;
    for (uint32_t i = 0; i < record->submitter->run_count; i++) {
        const JobRun *run = &record->submitter->runs[i];
        if (state->matched[i] == run->count || rules_autocluster(cycle, run->jobs[0])->place != 0 ||
            !schedds_bring_job(cycle, run->jobs[0], NULL))
            continue;
        double cost =
            greater(1, round(job_least_amounts(cycle->context.pool, run->autocluster)->of[MEASURE_CPUS]));
        for (uint32_t next = state->matched[i];
             next < run->count && cycle_may_start(cycle, run->jobs[next], listed + cost);) {
            double usage = record->usage + listed, bound = 0, group_bound = 0;
            bool has_groups = cycle->result->group_count > 1;
            ListedSpan item = {
                .has_floor_left = usage < record->floor - TOLERANCE,
                .group_level =
                    has_groups && level_of(*group_usage, group->first_allocated, &group_bound) != 0,
                .group_place = group->place,
                .level = cycle->policy->ignore_priorities ? 0 : level_of(usage, record->entitled, &bound),
                .place = record->place,
                .number = list->len,
            };
            double room = lesser(bound > 0 ? bound : INFINITY, record->ceiling) - usage;
            item.span = (JobSpan){run->jobs[next],
                                  (uint32_t)lesser(greater(1, ceil(room / cost)), run->count - next)};
            g_array_append_val(list, item);
            next += item.span.count;
            listed += item.span.count * cost;
            *group_usage += item.span.count * cost;
        }
    }
}

static int compare_spans(const void *left, const void *right)
{
    const ListedSpan *a = left, *b = right;
    /* Groups below their allocation go one after another. What they leave goes by submitter. */
    const uint32_t keys[][2] = {
        {a->group_level, b->group_level},
        {a->group_level == 0 ? a->group_place : 0, b->group_level == 0 ? b->group_place : 0},
        {!a->has_floor_left, !b->has_floor_left},
        {a->level, b->level},
        {a->place, b->place},
        {a->number, b->number},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(keys); i++)
        if (keys[i][0] != keys[i][1])
            return keys[i][0] < keys[i][1] ? -1 : 1;
    return 0;
}

GArray *batch_list_waiting(Cycle *cycle)
{
    const CycleResult *result = cycle->result;
    g_autoptr(GArray) list = g_array_new(FALSE, FALSE, sizeof(ListedSpan));
    g_autofree double *group_usage = g_new(double, result->group_count);
    for (uint32_t i = 0; i < result->group_count; i++)
        group_usage[i] = result->groups[i].usage;
    for (uint32_t i = 0; i < result->submitter_count; i++)
        if (takes_part(&result->submitters[i]))
            list_submitter(cycle, &cycle->submitters[i], &group_usage[result->submitters[i].group->index],
                           list);
    g_array_sort(list, compare_spans);
    GArray *spans = g_array_sized_new(FALSE, FALSE, sizeof(JobSpan), list->len);
    for (guint i = 0; i < list->len; i++)
        g_array_append_val(spans, g_array_index(list, ListedSpan, i).span);
    return spans;
}
