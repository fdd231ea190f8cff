/* haggle userprio */
#include "tools/userprio/userprio.h"

#include "tools/command/command.h"
#include "tools/output/output.h"
#include "tools/output/terminal.h"
#include "tools/userprio/priority-table.h"

#include <string.h>
#include <time.h>
#include <unistd.h>

enum {
    DAY = 86400
};

static struct {
    gboolean all, most, priority, usage, quotas, surplus, group_id, order, sort_key;
    gboolean flat, nested, groups_first, rolled_up, all_users, legacy, wide, shares, ignored;
    char *since, *resources_of, **active_from;
} given;

#define FLAG(name, member, help)                                                                         \
    {                                                                                                    \
        name, 0, (help) == NULL ? G_OPTION_FLAG_HIDDEN : 0, G_OPTION_ARG_NONE, &given.member, help, NULL \
    }

static const GOptionEntry options[] = {
    FLAG("shares", shares, "What each submitter is entitled to and holds, and its place in line"),
    {"since", 0, 0, G_OPTION_ARG_STRING, &given.since, "Hours delivered in this time, such as 7d",
     "DURATION"},
    {"getreslist", 0, 0, G_OPTION_ARG_STRING, &given.resources_of, "The slots that a submitter holds",
     "USER"},
    FLAG("allusers", all_users, "Also accounts that were not used in the last day"),
    {"activefrom", 0, 0, G_OPTION_ARG_STRING_ARRAY, &given.active_from, "Accounts used since this date",
     "MONTH DAY YEAR..."},
    FLAG("all", all, "Every column"),
    FLAG("most", most, "The usual columns"),
    FLAG("priority", priority, "The columns about priority"),
    FLAG("usage", usage, "The columns about usage"),
    FLAG("quotas", quotas, "The columns about quotas"),
    FLAG("surplus", surplus, "Each group's surplus policy"),
    FLAG("groupid", group_id, "Each group's number"),
    FLAG("order", order, "What the table orders groups by"),
    FLAG("sortkey", sort_key, "Each group's GROUP_SORT_EXPR"),
    FLAG("hierarchical", nested, "Users under their groups"),
    FLAG("flat", flat, "Users and groups in one order"),
    FLAG("grouporder", groups_first, "Groups, then users"),
    FLAG("grouprollup", rolled_up, "Count in each group's usage that of the groups below it"),
    FLAG("legacy", legacy, "With -long, one ad with numbered attributes"),
    FLAG("wide", wide, "Do not fit the table to the terminal"),
    FLAG("modular", ignored, NULL),
    FLAG("collector", ignored, NULL),
    FLAG("negotiator", ignored, NULL),
    G_OPTION_ENTRY_NULL,
};

/* Three numbers, or YYYY-MM-DD. Words after the date are operands. */
static bool read_date(char **words, int64_t *time, GPtrArray *operands, GError **error)
{
    bool iso = strchr(*words, '-') != NULL;
    g_auto(GStrv) parts = iso ? g_strsplit(*words, "-", 3) : g_strdupv(words);
    gint64 numbers[3] = {0};
    bool read = g_strv_length(parts) >= 3;
    for (size_t i = 0; read && i < 3; i++)
        read = g_ascii_string_to_signed(parts[i], 10, 0, 9999, &numbers[iso ? (i + 2) % 3 : i], NULL);
    int year = (int)numbers[2] + (numbers[2] < 50 ? 2000 : numbers[2] < 100 ? 1900 : 0);
    g_autoptr(GDateTime) date =
        read ? g_date_time_new_local(year, (int)numbers[0], (int)numbers[1], 0, 0, 0) : NULL;
    if (date == NULL)
        return usage_error(error, "-activefrom takes a date, such as 12 31 2026 or 2026-12-31");
    *time = g_date_time_to_unix(date);
    for (char **word = words + (iso ? 1 : 3); *word != NULL; word++)
        g_ptr_array_add(operands, *word);
    return true;
}

/* A name without a domain stands for that name in any. */
static const Expr *accounts_named(const GPtrArray *names)
{
    g_autoptr(GPtrArray) items = g_ptr_array_new();
    for (guint i = 0; i < names->len; i++)
        g_ptr_array_add(items, (void *)expr_from_string(names->pdata[i]));
    const Expr *list = expr_new_list((const Expr *const *)items->pdata, items->len);
    const Expr *full[] = {expr_new_reference(NAME("Name")), list};
    const Expr *bare[] = {expr_parse_trusted("splitUserName(Name)[0]"), expr_ref(list)};
    return expr_new_binary(OP_OR, expr_new_call(NAME("member"), full, 2),
                           expr_new_call(NAME("member"), bare, 2));
}

static bool check_names(const Inquiry *inquiry, const GPtrArray *accounts, const GPtrArray *names,
                        GError **error)
{
    for (guint i = 0; i < names->len; i++) {
        const char *name = names->pdata[i];
        size_t length = strlen(name);
        bool known = false;
        for (guint j = 0; !known && j < accounts->len; j++) {
            const char *full = ad_string(inquiry->evaluator, accounts->pdata[j], NAME("Name"), "");
            known =
                g_ascii_strncasecmp(full, name, length) == 0 && (full[length] == '\0' || full[length] == '@');
        }
        if (!known) {
            g_autofree char *hint = userprio_hint(inquiry, name);
            g_set_error(error, REPORT_ERROR, 0, "there is no account %s%s", name, hint);
            return false;
        }
    }
    return true;
}

static PriorityView choose_view(int64_t now)
{
    unsigned columns = (given.all ? COLUMNS_ALL : 0) | (given.most ? COLUMNS_MOST : 0) |
                       (given.priority ? COLUMNS_PRIORITY : 0) | (given.usage ? COLUMNS_USAGE : 0) |
                       (given.quotas ? COLUMNS_QUOTA : 0) | (given.surplus ? COLUMN_SURPLUS : 0) |
                       (given.group_id ? COLUMN_GROUP_ID : 0) | (given.order ? COLUMN_ORDER : 0) |
                       (given.sort_key ? COLUMN_SORT_KEY : 0);
    return (PriorityView){
        .columns = columns != 0 ? columns : COLUMNS_MOST,
        .insists_on_quotas = given.quotas || given.surplus,
        .arrangement = given.groups_first ? ARRANGE_GROUPS_FIRST
                       : given.flat       ? ARRANGE_FLAT
                       : given.nested     ? ARRANGE_BY_GROUP
                                          : ARRANGE_AS_FITS,
        .now = now,
        .width = given.wide ? 0 : terminal_columns(STDOUT_FILENO),
    };
}

static void print_table(const Inquiry *inquiry, const GPtrArray *accounts, int64_t active_from)
{
    int64_t latest = 0;
    for (guint i = 0; i < accounts->len; i++)
        latest = MAX(latest, ad_integer(inquiry->evaluator, accounts->pdata[i], NAME("LastUsageTime"), 0));
    PriorityView view = choose_view(inquiry->snapshot->now);
    view.active_from = active_from;
    /* Of an old file, or a pool at rest, the last day is the last on which it was used. */
    if (latest < active_from && given.active_from == NULL)
        view.active_from = latest - DAY;
    priority_table_print(accounts, &view);
    output_flush();
    if (latest < view.active_from)
        output_warning("no account was used in that time; -allusers shows them all");
}

static bool show_accounts(AdOutput *output, const GPtrArray *names, int64_t active_from, GError **error)
{
    SnapshotParts in_files = snapshot_in_files() & (SNAPSHOT_SLOTS | SNAPSHOT_JOBS);
    SnapshotParts cycle_parts = in_files & SNAPSHOT_JOBS ? in_files | SNAPSHOT_SLOTS : in_files;
    Inquiry *inquiry = inquiry_open(SNAPSHOT_ACCOUNTS | SNAPSHOT_CONFIG | cycle_parts, error);
    if (inquiry == NULL)
        return false;
    int64_t now = inquiry->snapshot->now;
    g_autoptr(GPtrArray) accounts = userprio_accounts(inquiry, given.rolled_up);
    if (!check_names(inquiry, accounts, names, error))
        return false;
    ad_output_set_user_maps(output, config_user_maps(inquiry->snapshot->config));
    g_autoptr(GPtrArray) selected = ad_output_select(output, accounts, now, NULL);
    if (!ad_output_prints_ads(output)) {
        bool everyone = given.all_users || names->len > 0;
        print_table(inquiry, selected, everyone ? -1 : given.active_from != NULL ? active_from : now - DAY);
    } else if (given.legacy) {
        g_autoptr(GPtrArray) one = ad_array_new();
        g_ptr_array_add(one, (void *)userprio_numbered_ad(selected, now));
        ad_output_print(output, one, now);
    } else {
        ad_output_print(output, selected, now);
    }
    return true;
}

static bool run(int argc, char **argv, GError **error)
{
    const GOptionEntry *const tables[] = {snapshot_options(EVERY_PART), options, ad_output_options,
                                          userprio_edit_options, NULL};
    if (!command_parse(&command_userprio, tables, &argc, &argv, error))
        return false;
    if (userprio_edit_is_asked() + given.shares + (given.since != NULL) + (given.resources_of != NULL) > 1)
        return usage_error(error, "choose one of -shares, -since, -getreslist and the edits");
    if (userprio_edit_is_asked())
        return userprio_edit(argv + 1, argc - 1, error);

    g_autoptr(GPtrArray) names = g_ptr_array_new();
    for (int i = 1; i < argc; i++)
        g_ptr_array_add(names, argv[i]);
    int64_t active_from = 0;
    g_autoptr(AdOutput) output = ad_output_new(error);
    if (output == NULL ||
        (given.active_from != NULL && !read_date(given.active_from, &active_from, names, error)))
        return false;
    if (given.resources_of != NULL)
        return names->len == 0 ? userprio_resources(given.resources_of, output, error)
                               : usage_error(error, "unexpected argument '%s'", (char *)*names->pdata);
    if (names->len > 0)
        ad_output_require(output, accounts_named(names));
    if (given.shares)
        return userprio_shares(output, error);
    if (given.since != NULL)
        return userprio_since(given.since, output, error);
    return show_accounts(output, names, active_from, error);
}

const Command command_userprio = {
    .name = "userprio",
    .arguments = "[OPTION...] [USER...]",
    .summary = "Show or change priorities, shares and usage, as condor_userprio does",
    .example = "haggle userprio -setfactor ana@example.org 500",
    .run = run,
};
