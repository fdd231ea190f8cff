/* Who has how much of the pool, against what they are due. */
#include "tools/web/account-charts.h"
#include "tools/web/account-tables.h"
#include "tools/web/routes.h"

void shares_page(Page *page)
{
    const CycleResult *result = reading_result(page->reading);
    page_heading(page, NULL, "Shares");
    page_printf(page,
                "<p class='intro'>In slot weight, of the pool's %s. A user with a lower priority number is "
                "entitled to "
                "more, and use raises the number. <a href='#time'>See it over time</a></p>\n",
                page_number(page, result->pool_size));
    if (result->group_count > 1)
        account_table_of_groups(page);
    account_table_of_users(page);
    account_charts_write(page, NULL);
    pool_model_print(page->reading->inquiry->negotiation->model);
}
