#include "tools/web/account-tables.h"

#include <math.h>
#include <string.h>

enum {
    ROWS_PER_PAGE = 100,
    DEEPEST_INDENT = 4,
    SMALL_TREE = 30,
    HOUR = 3600,
    DAY = 24 * HOUR,
};

/* The rows from `from` that a page shows of a longer list. */
typedef struct {
    guint from, to, total;
    const char *key; /* in the query */
} RowRange;

static RowRange rows_asked(const Page *page, const char *key, guint total)
{
    guint64 from = 0;
    g_ascii_string_to_unsigned(page_parameter(page, key) ?: "", 10, 0, MAX(total, 1) - 1, &from, NULL);
    return (RowRange){(guint)from, MIN(total, from + ROWS_PER_PAGE), total, key};
}

static void write_pager(Page *page, RowRange rows, const char *section)
{
    if (rows.to - rows.from == rows.total)
        return;
    page_printf(page, "<p class='note pager'>Rows %u to %u of %s.", rows.from + 1, rows.to,
                page_number(page, rows.total));
    const struct {
        bool exists;
        guint from;
        const char *label;
    } links[] = {{rows.from > 0, rows.from - MIN(rows.from, ROWS_PER_PAGE), "Previous"},
                 {rows.to < rows.total, rows.to, "Next"}};
    for (size_t i = 0; i < G_N_ELEMENTS(links); i++)
        if (links[i].exists)
            page_printf(page, " <a href='%s#%s'>%s</a>",
                        page_address(page, "/shares", "group", page_parameter(page, "group"), rows.key,
                                     page_text(page, "%u", links[i].from), NULL),
                        section, links[i].label);
    page_printf(page, "</p>\n");
}

/* Demand may be thousands of times the pool, so it does not set the scale, and may run off the end. */
static void write_bars(Page *page, double used, double due, double demand, double largest)
{
    double scale = largest > 0 ? 1.25 * largest : 1;
    page_printf(page, "<td class='bars'><svg aria-hidden='true'>");
    page_bar(page, "demand", 0, demand / scale);
    page_bar(page, used > due + TOLERANCE ? "over" : "use", 0, used / scale);
    if (due > 0)
        page_bar(page, "due", due / scale - 0.006, due / scale + 0.006);
    page_printf(page, "</svg></td>");
}

static void write_key(Page *page, const char *title, const char *due)
{
    const char *const parts[][2] = {
        {"use", "In use"}, {"over", "In use, and over"}, {"demand", "Demand"}, {"due", due}};
    page_printf(page, "<div class='head'><h2>%s</h2><ul class='legend'>", title);
    for (size_t i = 0; i < G_N_ELEMENTS(parts); i++) {
        bool is_mark = parts[i][1] == due;
        page_printf(page, "<li><svg aria-hidden='true'>");
        page_bar(page, parts[i][0], is_mark ? 0.4 : 0, is_mark ? 0.6 : 1);
        page_printf(page, "</svg>%s</li>", parts[i][1]);
    }
    page_printf(page, "</ul></div>\n");
}

/* Lists each group before its subgroups, and gives the demand of them all. */
static double list_subtree(const CycleResult *result, uint32_t index, GPtrArray *listed, double *demands)
{
    const GroupRecord *record = &result->groups[index];
    g_ptr_array_add(listed, (void *)record);
    demands[index] = record->demand;
    for (uint32_t i = 0; i < record->group->child_count; i++)
        demands[index] += list_subtree(result, record->group->first_child + i, listed, demands);
    return demands[index];
}

static const char *tell_bound(Page *page, const GroupRecord *record)
{
    static const char *const words[] = {[BOUND_DEMAND] = "Has all that it asks for",
                                        [BOUND_SLOTS] = "No slot that fits is left",
                                        [BOUND_ALLOCATION] = "Has had its allocation",
                                        [BOUND_CAP] = "At its cap"};
    /* The row's figures include its subgroups', and the bound does not. */
    bool is_parent = record->group->child_count > 0 && record->group->parent != NULL;
    if (is_parent && record->bound == BOUND_DEMAND)
        return "";
    const char *bound = record->demand == 0 ? "Has no jobs"
                        : record->bound == BOUND_CAP && record->capped_by != record->group
                            ? page_text(page, "At the cap of %s", record->capped_by->name)
                            : words[record->bound];
    return is_parent ? page_text(page, "Its own jobs: %c%s", g_ascii_tolower(*bound), bound + 1) : bound;
}

/* In a large tree each depth has its own scale, or the leaves' bars would be specks. */
static uint32_t scale_of(const CycleResult *result, const Group *group)
{
    return result->group_count > SMALL_TREE ? CLAMP(group->depth, 1, DEEPEST_INDENT) : 1;
}

static void write_group(Page *page, const GroupRecord *record, double demand, double largest)
{
    const Group *group = record->group;
    /* The root's row is for the users of no group. */
    bool is_root = group->parent == NULL;
    double used = is_root ? record->usage_before : record->subtree_usage_before;
    double quota = is_root ? record->quota : record->subtree_quota;
    page_printf(page, "<tr><th class='depth%u'><a href='%s#users'>%s</a></th>",
                CLAMP(group->depth, 1, DEEPEST_INDENT),
                page_address(page, "/shares", "group", group->name, NULL),
                is_root ? "No group" : group->name);
    demand = is_root ? record->demand : demand;
    write_bars(page, used, quota, demand, largest);
    page_number_cells(page, 2,
                      (double[]){used, quota, demand, is_root ? record->usage : record->subtree_usage}, 4);
    page_printf(page, "<td>%s</td></tr>\n", tell_bound(page, record));
}

void account_table_of_groups(Page *page)
{
    const CycleResult *result = reading_result(page->reading);
    g_autoptr(GPtrArray) listed = g_ptr_array_new();
    g_autofree double *demands = g_new(double, result->group_count);
    list_subtree(result, 0, listed, demands);
    g_ptr_array_add(listed, g_ptr_array_steal_index(listed, 0));
    double largest[DEEPEST_INDENT + 1] = {[1] = fmax(result->groups->quota, result->groups->usage_before)};
    for (const GroupRecord *record = result->groups + 1; record < result->groups + result->group_count;
         record++) {
        double *scale = &largest[scale_of(result, record->group)];
        *scale = fmax(*scale, fmax(record->subtree_quota, record->subtree_usage_before));
    }
    RowRange rows = rows_asked(page, "groups-from", listed->len);
    page_printf(page, "<section id='groups'>");
    write_key(page, "Groups", "Quota");
    page_begin_table(page, "accounts", "Group", "Use against quota", "#In use", "#Quota", "#Demand",
                     "#After the cycle", "Why no more", NULL);
    for (guint i = rows.from; i < rows.to; i++) {
        const GroupRecord *record = listed->pdata[i];
        write_group(page, record, demands[record->group->index], largest[scale_of(result, record->group)]);
    }
    page_end_table(page);
    write_pager(page, rows, "groups");
    page_printf(page, "</section>\n");
}

static int compare_by_priority(const void *left, const void *right)
{
    const SubmitterRecord *a = left, *b = right;
    return (a->priority > b->priority) - (a->priority < b->priority) ?: strcmp(a->name, b->name);
}

/* Of SubmitterRecord: those who have jobs, and as in condor_userprio, those who had any in the last day. */
static GArray *list_users(const Reading *reading, const Group *within)
{
    const Negotiation *negotiation = reading->inquiry->negotiation;
    const CycleResult *result = negotiation->result;
    GArray *users = g_array_new(false, false, sizeof(SubmitterRecord));
    g_array_append_vals(users, result->submitters, result->submitter_count);
    const GPtrArray *accounts = ledger_accounts(negotiation->ledger);
    for (guint i = 0; i < accounts->len; i++) {
        const Account *account = accounts->pdata[i];
        const Submitter *known = pool_find_submitter(negotiation->pool, account->name);
        if (!account->is_group && account->last_usage >= result->now - DAY &&
            (known == NULL || !submitter_is_active(known)))
            g_array_append_vals(
                users,
                &(SubmitterRecord){account->name, .priority = account->priority, .factor = account->factor,
                                   .group = group_of_submitter(negotiation->policy->groups, account->name)},
                1);
    }
    for (guint i = users->len; within != NULL && i-- > 0;) {
        const Group *group = g_array_index(users, SubmitterRecord, i).group;
        if (within->parent != NULL ? !group_is_within(group, within) : group != within)
            g_array_remove_index_fast(users, i);
    }
    g_array_sort(users, compare_by_priority);
    return users;
}

static void write_user(Page *page, const SubmitterRecord *user, double largest)
{
    const Account *account = ledger_find(page->reading->inquiry->negotiation->ledger, user->name);
    page_printf(page, "<tr><th>");
    page_link(page, "user", user->name);
    page_printf(page, "</th>");
    double demand = user->usage_before + user->idle_weight;
    write_bars(page, user->usage_before, user->entitled, demand, largest);
    page_number_cells(page, 2,
                      (double[]){user->usage_before, user->entitled, demand, user->usage, user->priority,
                                 user->factor, account != NULL ? account->weighted_seconds / HOUR : 0},
                      7);
    page_printf(page, "</tr>\n");
}

void account_table_of_users(Page *page, const Group *within)
{
    g_autoptr(GArray) users = list_users(page->reading, within);
    page_printf(page, "<section id='users'>");
    write_key(page,
              within == NULL
                  ? "Users, best priority first"
                  : page_text(page, "Users of %s", within->parent != NULL ? within->name : "no group"),
              "Entitled");
    if (users->len == 0) {
        page_empty(page, "No one has a job, or has had one in the last day.");
    } else {
        const SubmitterRecord *all = &g_array_index(users, SubmitterRecord, 0);
        double largest = 0;
        for (guint i = 0; i < users->len; i++)
            largest = fmax(largest, fmax(all[i].usage_before, all[i].entitled));
        RowRange rows = rows_asked(page, "from", users->len);
        page_begin_table(page, "accounts", "User", "Use against entitlement", "#In use", "#Entitled",
                         "#Demand", "#After the cycle", "#Priority", "#Factor", "#Hours used", NULL);
        for (guint i = rows.from; i < rows.to; i++)
            write_user(page, &all[i], largest);
        page_end_table(page);
        write_pager(page, rows, "users");
        if (reading_result(page->reading)->group_count > 1)
            page_printf(page, "<p class='note'>A user is entitled to a part, by priority, of the group's "
                              "quota and of the surplus that it is offered. Surplus is other groups' quota "
                              "too, so the column can add up to more than the pool.</p>\n");
    }
    if (within != NULL)
        page_printf(page, "<p class='note'><a href='%s#users'>Show all users</a></p>",
                    page_address(page, "/shares", NULL));
    page_printf(page, "</section>\n");
}
