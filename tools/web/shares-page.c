/* Who has how much of the pool, against what they are due. */
#include "tools/web/account-charts.h"
#include "tools/web/account-tables.h"
#include "tools/web/routes.h"

void shares_page(Page *page)
{
    const CycleResult *result = reading_result(page->reading);
    const GroupTree *tree = page->reading->inquiry->negotiation->policy->groups;
    const char *name = page_parameter(page, "group");
    const Group *within = name == NULL                         ? NULL
                          : g_str_equal(name, ROOT_GROUP_NAME) ? tree->groups
                                                               : group_tree_find(tree, name);
    if (name != NULL && within == NULL) {
        g_autofree char *hint = group_tree_hint(tree, name);
        page_fail(page, STATUS_NOT_FOUND, "Not found", page_text(page, "There is no group %s%s", name, hint));
        return;
    }
    page_heading(page, NULL, "Shares");
    page_printf(
        page,
        "<p class='intro'>In slot weight, of the pool's %s; demand counts a waiting job by its cores%s. "
        "A lower priority number is entitled to more, and use raises the number. "
        "<a href='#time'>See it over time</a></p>\n",
        page_number(page, result->pool_size), result->weighs_gpus ? " and GPUs" : "");
    if (result->group_count > 1)
        account_table_of_groups(page);
    account_table_of_users(page, within);
    account_charts_write(page, NULL);
    pool_model_print(page->reading->inquiry->negotiation->model);
}
