#include "tools/negotiate/comparison.h"

#include <math.h>

static void compared_job_free(void *data)
{
    ComparedJob *row = data;
    for (int side = 0; side < SIDES; side++)
        g_string_free(row->slots[side], TRUE);
    g_free(row);
}

void comparison_clear(CycleComparison *comparison)
{
    KeyedRows *lists[] = {&comparison->submitters, &comparison->groups, &comparison->jobs};
    for (size_t i = 0; i < G_N_ELEMENTS(lists); i++) {
        g_ptr_array_unref(lists[i]->rows);
        g_hash_table_unref(lists[i]->by_key);
    }
}

static void *keyed_rows_add(KeyedRows *keyed, const void *key, void *row)
{
    g_ptr_array_add(keyed->rows, row);
    g_hash_table_insert(keyed->by_key, (void *)key, row);
    return row;
}

static ComparedUsage *usage_of(KeyedRows *keyed, const char *name)
{
    return g_hash_table_lookup(keyed->by_key, name)
               ?: keyed_rows_add(
                      keyed, name,
                      g_memdup2(&(ComparedUsage){name, .usage = {NAN, NAN}}, sizeof(ComparedUsage)));
}

static void add_side(CycleComparison *comparison, const CycleResult *result, int side, GroupExtent extent)
{
    for (uint32_t i = 0; result->group_count > 1 && i < result->group_count; i++) {
        const GroupRecord *record = &result->groups[i];
        usage_of(&comparison->groups, record->group->name)->usage[side] =
            extent == GROUP_WITH_SUBGROUPS && i > 0 ? record->subtree_usage : record->usage;
    }
    for (uint32_t i = 0; i < result->submitter_count; i++) {
        const SubmitterRecord *record = &result->submitters[i];
        ComparedUsage *compared = usage_of(&comparison->submitters, record->name);
        compared->usage[side] = record->usage;
        compared->started[side] = submitter_started(record);
        if (result->group_count > 1)
            usage_of(&comparison->groups, record->group->name)->started[side] += submitter_started(record);
    }
    for (const Match *match = result->matches; match < result->matches + result->match_count; match++) {
        ComparedJob *row = g_hash_table_lookup(comparison->jobs.by_key, match->job->data);
        if (row == NULL) {
            ComparedJob first = {
                match->job, match->submitter->name, {g_string_new(NULL), g_string_new(NULL)}};
            row = keyed_rows_add(&comparison->jobs, match->job->data, g_memdup2(&first, sizeof first));
        }
        g_string_append_printf(row->slots[side], "%s%s", row->slots[side]->len > 0 ? "," : "",
                               match->slot->name);
    }
}

double compared_usage_change(const ComparedUsage *compared)
{
    double change = (isnan(compared->usage[1]) ? 0 : compared->usage[1]) -
                    (isnan(compared->usage[0]) ? 0 : compared->usage[0]);
    return fabs(change) > TOLERANCE ? change : 0;
}

static int compare_gains(const void *left, const void *right)
{
    double a = compared_usage_change(*(const ComparedUsage *const *)left),
           b = compared_usage_change(*(const ComparedUsage *const *)right);
    return (a < b) - (a > b);
}

CycleComparison compare_cycles(const CycleResult *result, const CycleResult *other, GroupExtent extent)
{
    CycleComparison comparison = {
        {g_ptr_array_new_with_free_func(g_free), g_hash_table_new(g_str_hash, g_str_equal)},
        {g_ptr_array_new_with_free_func(g_free), g_hash_table_new(g_str_hash, g_str_equal)},
        {g_ptr_array_new_with_free_func(compared_job_free), g_hash_table_new(NULL, NULL)},
    };
    add_side(&comparison, result, 0, extent);
    add_side(&comparison, other, 1, extent);
    g_ptr_array_sort(comparison.submitters.rows, compare_gains);
    g_ptr_array_sort(comparison.groups.rows, compare_gains);
    return comparison;
}
