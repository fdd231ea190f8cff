#include "tools/userprio/priority-rows.h"

#include "negotiator/policy/groups.h"

#include <math.h>
#include <string.h>

#define REGROUP "Regroup"

static PriorityRow *row_at(const PriorityRows *rows, guint index)
{
    return &g_array_index(rows->rows, PriorityRow, index);
}

const char *priority_row_surplus(const PriorityRows *rows, const PriorityRow *row)
{
    static const char *const policies[] = {REGROUP, "ByQuota", "no"};
    const char *policy = ad_string(rows->evaluator, row->ad, NAME("SurplusPolicy"), NULL);
    for (size_t i = 0; policy != NULL && i < G_N_ELEMENTS(policies); i++)
        if (g_ascii_strcasecmp(policy, policies[i]) == 0)
            return policies[i];
    return policy != NULL ? "n/a" : NULL;
}

static void add_row(PriorityRows *rows, const Ad *ad, const PriorityView *view)
{
    Evaluator *evaluator = rows->evaluator;
    PriorityRow row = {
        .ad = ad,
        .name = ad_string(evaluator, ad, NAME("Name"), ""),
        .group = ad_string(evaluator, ad, NAME("AccountingGroup"), ROOT_GROUP_NAME),
        .is_group = ad_boolean(evaluator, ad, NAME("IsAccountingGroup"), false),
        .active = ad_integer(evaluator, ad, NAME("LastUsageTime"), INT64_MAX) >= view->active_from,
        .position = rows->rows->len,
        .order = NAN,
        .priority = ad_number(evaluator, ad, NAME("Priority"), 0),
        .usage = ad_number(evaluator, ad, NAME("WeightedAccumulatedUsage"), 0),
    };
    row.group_id = g_str_equal(row.is_group ? row.name : row.group, ROOT_GROUP_NAME) ? 0 : -1;
    if (row.is_group)
        row.group_id *= (int)row.position + 1;
    g_array_append_val(rows->rows, row);

    rows->updated = MAX(rows->updated, ad_integer(evaluator, ad, NAME("LastUpdate"), 0));
    const char *surplus = row.is_group ? priority_row_surplus(rows, &row) : NULL;
    if (surplus != NULL && g_ascii_isupper(*surplus))
        rows->surplus = surplus;
}

static int compare_numbers(double a, double b)
{
    return (a > b) - (a < b);
}

/* By the first of these that the table shows: priority, usage, name. */
static int compare_figures(const void *left, const void *right, void *data)
{
    const PriorityRow *a = left, *b = right;
    unsigned columns = ((const PriorityRows *)data)->columns;
    if (columns & COLUMN_PRIORITY)
        return compare_numbers(a->priority, b->priority);
    return columns & COLUMNS_USE ? compare_numbers(a->usage, b->usage) : strcmp(a->name, b->name);
}

static int compare_root_last(const PriorityRow *a, const PriorityRow *b)
{
    return (a->group_id == 0) - (b->group_id == 0);
}

static int compare_groups_first(const void *left, const void *right, void *rows)
{
    const PriorityRow *a = left, *b = right;
    if (a->is_group != b->is_group)
        return b->is_group - a->is_group;
    return a->is_group ? compare_numbers(a->position, b->position) : compare_figures(a, b, rows);
}

static int compare_groups_by_name(const void *left, const void *right, void *rows)
{
    const PriorityRow *a = left, *b = right;
    if (!a->is_group || !b->is_group)
        return compare_groups_first(a, b, rows);
    return compare_root_last(a, b) != 0 ? compare_root_last(a, b) : strcmp(a->name, b->name);
}

static int compare_nested(const void *left, const void *right, void *data)
{
    const PriorityRow *a = left, *b = right;
    const PriorityRows *rows = data;
    if (a->group_id == b->group_id)
        return compare_groups_first(a, b, data);
    if (g_str_equal(rows->surplus, REGROUP) && compare_root_last(a, b) != 0)
        return compare_root_last(a, b);
    int order = rows->columns & (COLUMN_PRIORITY | COLUMNS_USE) ? compare_numbers(a->order, b->order) : 0;
    return order != 0 ? order : a->group_id - b->group_id;
}

static double group_order(const PriorityRows *rows, const PriorityRow *group)
{
    if (rows->columns & COLUMN_PRIORITY)
        return ad_number(rows->evaluator, group->ad, NAME("GroupSortKey"),
                         group->group_id != 0 ? group->priority : G_MAXFLOAT);
    if (rows->columns & COLUMNS_USE)
        return group->usage / 3600;
    return group->group_id != 0 ? (double)group->group_id : G_MAXFLOAT;
}

static void number_groups(PriorityRows *rows)
{
    g_array_sort_with_data(rows->rows, compare_groups_by_name, rows);
    g_autoptr(GHashTable) groups = g_hash_table_new(g_str_hash, g_str_equal);
    for (guint i = 0; i < rows->rows->len; i++) {
        PriorityRow *row = row_at(rows, i);
        if (row->is_group) {
            row->group_id = row->group_id != 0 ? (int)i + 1 : 0;
            row->order = group_order(rows, row);
            g_hash_table_insert(groups, (char *)row->name, row);
        } else {
            const PriorityRow *group = g_hash_table_lookup(groups, row->group);
            row->group_id = group != NULL ? group->group_id : row->group_id;
            row->order = group != NULL ? group->order : 0;
        }
        rows->has_groups |= row->active && row->group_id > 0;
    }
}

void priority_rows_init(PriorityRows *rows, const GPtrArray *accounts, const PriorityView *view)
{
    *rows = (PriorityRows){.evaluator = evaluator_new(view->now),
                           .rows = g_array_new(FALSE, FALSE, sizeof(PriorityRow)),
                           .columns = view->columns,
                           .surplus = ""};
    bool any_in_a_group = false;
    for (guint i = 0; i < accounts->len; i++) {
        add_row(rows, accounts->pdata[i], view);
        any_in_a_group |= !row_at(rows, i)->is_group && row_at(rows, i)->group_id != 0;
    }
    rows->updated = rows->updated > 0 ? rows->updated : view->now;
    if (any_in_a_group)
        number_groups(rows);

    /* A group has no priority of its own, and a user has no quota. */
    rows->hides_groups = !(view->columns & ~COLUMNS_PRIORITY) && view->arrangement != ARRANGE_BY_GROUP;
    rows->nested = rows->has_groups && !rows->hides_groups && view->arrangement <= ARRANGE_BY_GROUP;
    if ((rows->hides_groups || !rows->has_groups) && !view->insists_on_quotas)
        rows->columns &= ~COLUMNS_QUOTA;
    rows->hides_users = rows->columns != 0 && !(rows->columns & ~COLUMNS_QUOTA);
    g_array_sort_with_data(rows->rows,
                           rows->nested                                ? compare_nested
                           : view->arrangement == ARRANGE_GROUPS_FIRST ? compare_groups_first
                                                                       : compare_figures,
                           rows);
}

void priority_rows_clear(PriorityRows *rows)
{
    g_array_unref(rows->rows);
    evaluator_free(rows->evaluator);
}
