#include "tools/web/account-charts.h"

#include <math.h>
#include <string.h>

enum {
    MOST_CHARTS = 12
};

static int compare_by_size(const void *left, const void *right)
{
    const AccountHistory *a = *(const AccountHistory *const *)left,
                         *b = *(const AccountHistory *const *)right;
    return (a->total < b->total) - (a->total > b->total) ?: strcmp(a->name, b->name);
}

/* Of AccountHistory, the largest first: all, or the one of that name. */
static GPtrArray *list_accounts(GHashTable *accounts, const char *name)
{
    GPtrArray *list = g_ptr_array_new();
    GHashTableIter iter;
    void *key, *account;
    for (g_hash_table_iter_init(&iter, accounts); g_hash_table_iter_next(&iter, &key, &account);)
        if (name == NULL || g_str_equal(key, name))
            g_ptr_array_add(list, account);
    g_ptr_array_sort(list, compare_by_size);
    return list;
}

static void add_series(Chart *chart, const History *history, const AccountHistory *account, FigureKind kind)
{
    static const SeriesStyle styles[] = {
        [FIGURE_USED] = SERIES_AREA, [FIGURE_ENTITLED] = SERIES_DASHED, [FIGURE_PRIORITY] = SERIES_LINE};
    static const char *const names[] = {
        [FIGURE_USED] = "In use", [FIGURE_ENTITLED] = "Entitled", [FIGURE_PRIORITY] = "Priority"};
    Series *series = chart_add(chart, names[kind], styles[kind], kind == FIGURE_ENTITLED ? COLOUR_INK : 0);
    for (uint32_t bin = 0; bin < history->bins.count; bin++) {
        double mean = history_mean(history, account, kind, bin);
        series->values[bin] = kind == FIGURE_USED && isnan(mean) ? 0 : (float)mean;
    }
}

static void write_figures(Page *page, const History *history, const GPtrArray *accounts, FigureKind kind,
                          const char *caption)
{
    g_autoptr(GPtrArray) charts = g_ptr_array_new_with_free_func((GDestroyNotify)chart_free);
    for (guint i = 0; i < MIN(accounts->len, MOST_CHARTS); i++) {
        const AccountHistory *account = accounts->pdata[i];
        Chart *chart = chart_new(account->name, kind == FIGURE_PRIORITY ? "Priority" : "Use and entitlement",
                                 history->bins);
        chart->logarithmic = kind == FIGURE_PRIORITY;
        for (uint32_t bin = 0; bin < history->bins.count; bin++)
            chart->unknown[bin] = history->seen_seconds[bin] == 0;
        add_series(chart, history, account, kind);
        if (kind == FIGURE_USED)
            add_series(chart, history, account, FIGURE_ENTITLED);
        g_ptr_array_add(charts, chart);
    }
    for (guint i = 0; i < charts->len; i++) {
        page_printf(page, "<figure><figcaption>%s</figcaption>",
                    caption ?: ((const Chart *)charts->pdata[i])->title);
        chart_draw_small(charts, i, page->html);
        page_printf(page, "</figure>\n");
    }
}

static void write_family(Page *page, const History *history, GHashTable *all, FigureKind kind,
                         const char *title)
{
    g_autoptr(GPtrArray) accounts = list_accounts(all, NULL);
    if (accounts->len == 0)
        return;
    page_printf(page, "<h3>%s", title);
    if (accounts->len > MOST_CHARTS)
        page_printf(page, " <small>the %d largest of %s</small>", MOST_CHARTS,
                    page_number(page, accounts->len));
    page_printf(page, "</h3><div class='charts'>\n");
    write_figures(page, history, accounts, kind, NULL);
    page_printf(page, "</div>\n");
}

static void write_charts(Page *page, const History *history, const char *user, bool is_past)
{
    g_autoptr(GPtrArray) accounts = list_accounts(history->users, user);
    if (accounts->len == 0) {
        page_empty(
            page,
            !is_past ? "Nothing to draw yet. This fills in while haggle web follows the pool."
            : page->reading->past != NULL
                ? "The files show no use in the last week. Add the ads of condor_history -long to --jobs."
                : "The pool has no record of use in the last week.");
        return;
    }
    page_printf(page, "<p class='note'>The area is the slot weight in use. The dashed line is %s.</p>\n",
                is_past ? "what fair share would have given, of the use that there was"
                        : "the entitlement or quota. A grey band is a time when the pool could not be read");
    if (user != NULL) {
        page_printf(page, "<div class='charts large'>\n");
        write_figures(page, history, accounts, FIGURE_USED, "Use against entitlement");
        if (!is_past)
            write_figures(page, history, accounts, FIGURE_PRIORITY, "Priority; lower is better");
        page_printf(page, "</div>\n");
        return;
    }
    write_family(page, history, history->groups, FIGURE_USED, "Groups");
    write_family(page, history, history->users, FIGURE_USED, "Users");
    if (!is_past)
        write_family(page, history, history->users, FIGURE_PRIORITY, "Priorities; lower is better");
}

static void write_past(Page *page, const char *user)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(Delivery) metered = page->reading->past == NULL ? delivery_read(PAST_SECONDS, &error) : NULL;
    const Delivery *delivery = page->reading->past ?: metered;
    if (delivery == NULL) {
        page_empty(page, page_text(page, "The pool's records cannot be read: %s.", error->message));
        return;
    }
    g_autoptr(History) history =
        history_of_delivery(delivery, page->reading->inquiry->negotiation->policy->groups);
    write_charts(page, history, user, true);
    for (guint i = 0; g_hash_table_size(history->users) > 0 && i < delivery->blind_spots->len; i++)
        page_printf(page, "<p class='note'>%s</p>\n", (const char *)delivery->blind_spots->pdata[i]);
}

void account_charts_write(Page *page, const char *user)
{
    bool has_meters = snapshot_is_live() && !snapshot_is_htcondor();
    bool is_past =
        page->reading->past != NULL || (has_meters && g_strcmp0(page_parameter(page, "period"), "week") == 0);
    page_printf(page, "<section id='time'><div class='head'><h2>Over time</h2>");
    if (has_meters) {
        const char *const periods[][2] = {{"Since haggle web started", NULL}, {"The last week", "week"}};
        page_printf(page, "<nav class='tabs' aria-label='Period'>");
        for (size_t i = 0; i < G_N_ELEMENTS(periods); i++)
            page_tab(page, periods[i][0],
                     page_text(page, "%s#time",
                               page_address(page, page->path, "user", user, "period", periods[i][1], NULL)),
                     is_past == (periods[i][1] != NULL));
        page_printf(page, "</nav>");
    }
    page_printf(page, "</div>\n");
    if (is_past)
        write_past(page, user);
    else
        write_charts(page, page->reading->seen, user, false);
    page_printf(page, "</section>\n");
}
