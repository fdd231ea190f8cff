#include "tools/userprio/priority-table.h"

#include "tools/listing/cells.h"
#include "tools/output/output.h"
#include "tools/output/phrases.h"
#include "tools/output/terminal.h"
#include "tools/userprio/priority-rows.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

enum {
    WIDEST_NAME = 99,
    HOUR = 3600,
};

typedef struct {
    PriorityColumns id;
    int width;
    const char *headings[2];
} PriorityColumn;

static const PriorityColumn columns[] = {
    {COLUMN_GROUP_ID, 5, {"Group", "Id"}},
    {COLUMN_ORDER, 9, {"Group", "Order"}},
    {COLUMN_SORT_KEY, 9, {"Group", "Sort Key"}},
    {COLUMN_EFFECTIVE_QUOTA, 9, {"Effective", "Quota"}},
    {COLUMN_CONFIG_QUOTA, 9, {"Config", "Quota"}},
    {COLUMN_SURPLUS, 7, {"Use", "Surplus"}},
    {COLUMN_SUBTREE_QUOTA, 9, {"Subtree", "Quota"}},
    {COLUMN_PRIORITY, 12, {"Effective", "Priority"}},
    {COLUMN_REAL_PRIORITY, 8, {"Real", "Priority"}},
    {COLUMN_FACTOR, 9, {"Priority", "Factor"}},
    {COLUMN_IN_USE, 6, {"Wghted", "In Use"}},
    {COLUMN_TOTAL_USAGE, 12, {"Total Usage", "(wghted-hrs)"}},
    {COLUMN_FIRST_USAGE, 16, {"Usage", "Start Time"}},
    {COLUMN_LAST_USAGE, 16, {"Last", "Usage Time"}},
    {COLUMN_SINCE, 10, {"Time Since", "Last Usage"}},
    {COLUMN_REQUESTED, 10, {"Weighted", "Requested"}},
    {COLUMN_FLOOR, 9, {"Submitter", "Floor"}},
    {COLUMN_CEILING, 9, {"Submitter", "Ceiling"}},
};
#define FOR_EACH_COLUMN(column, shown)                                                                   \
    for (const PriorityColumn *column = columns; (column) < columns + G_N_ELEMENTS(columns); (column)++) \
        if ((shown) & (column)->id)

typedef struct {
    PriorityRows rows;
    const PriorityView *view;
    GPtrArray *shown; /* of PriorityRow */
    size_t name_width;
    unsigned users;
    double in_use, usage;
    GString *line;
} PriorityPrinter;

/* Blank for NaN. A number too wide for the column takes an exponent. */
static Phrase decimal(const PriorityColumn *column, int decimals, double number)
{
    Phrase words = phrase_printf("%.*f", decimals, number);
    if (strlen(words.text) > (size_t)column->width)
        words = phrase_printf("%.*g", MAX(column->width - 6, 0), number);
    return isnan(number) ? (Phrase){""} : words;
}

static Phrase date_and_year(int64_t time)
{
    struct tm at;
    if (time <= 0 || localtime_r(&(time_t){time}, &at) == NULL)
        return (Phrase){""};
    return phrase_printf("%2d/%02d/%-4d %02d:%02d", at.tm_mon + 1, at.tm_mday, at.tm_year + 1900, at.tm_hour,
                         at.tm_min);
}

static Phrase time_since(const PriorityPrinter *printer, int64_t then)
{
    int64_t minutes = (printer->rows.updated - then) / 60;
    if (printer->rows.updated <= then)
        return (Phrase){"<now>"};
    return phrase_printf("%" PRId64 "+%02d:%02d", minutes / 1440, (int)(minutes / 60 % 24),
                         (int)(minutes % 60));
}

static double figure(const PriorityPrinter *printer, const PriorityRow *row, const Name *name)
{
    return ad_number(printer->rows.evaluator, row->ad, name, NAN);
}

static int64_t time_of(const PriorityPrinter *printer, const PriorityRow *row, const Name *name)
{
    return MAX(0, ad_integer(printer->rows.evaluator, row->ad, name, 0));
}

static double in_use(const PriorityPrinter *printer, const PriorityRow *row)
{
    double weighted = figure(printer, row, NAME("WeightedResourcesUsed"));
    return isnan(weighted) ? figure(printer, row, NAME("ResourcesUsed")) : weighted;
}

static Phrase group_cell(const PriorityPrinter *printer, const PriorityRow *row, const PriorityColumn *column)
{
    if (column->id == COLUMN_SURPLUS) {
        const char *surplus = priority_row_surplus(&printer->rows, row);
        return surplus == NULL ? (Phrase){"n/d"}
                               : phrase_printf("%-7s", row->group_id == 0 ? "yes" : surplus);
    }
    const Name *name = column->id == COLUMN_SORT_KEY          ? NAME("GroupSortKey")
                       : column->id == COLUMN_EFFECTIVE_QUOTA ? NAME("EffectiveQuota")
                       : column->id == COLUMN_CONFIG_QUOTA    ? NAME("ConfigQuota")
                       : column->id == COLUMN_SUBTREE_QUOTA   ? NAME("SubtreeQuota")
                                                              : NAME("Requested");
    double number = figure(printer, row, name);
    if (column->id == COLUMN_SORT_KEY && number >= 3.40282001e38)
        return (Phrase){"<last>"};
    return isnan(number) ? (Phrase){"n/d"} : decimal(column, column->id == COLUMN_REQUESTED ? 0 : 2, number);
}

static double number_in(const PriorityPrinter *printer, const PriorityRow *row, PriorityColumns column)
{
    double factor = figure(printer, row, NAME("PriorityFactor"));
    double bound = figure(printer, row, column == COLUMN_FLOOR ? NAME("Floor") : NAME("Ceiling"));
    switch (column) {
    case COLUMN_ORDER:
        return row->order;
    case COLUMN_PRIORITY:
        return row->is_group ? NAN : row->priority;
    case COLUMN_REAL_PRIORITY:
        return factor > 0 ? row->priority / factor : NAN;
    case COLUMN_FACTOR:
        return factor > 0 ? factor : NAN;
    case COLUMN_TOTAL_USAGE:
        return row->usage / HOUR;
    default:
        return bound > (column == COLUMN_FLOOR ? 0 : -1) ? bound : NAN;
    }
}

static Phrase cell(const PriorityPrinter *printer, const PriorityRow *row, const PriorityColumn *column)
{
    if (column->id & (COLUMNS_QUOTA | COLUMN_SORT_KEY))
        return row->is_group ? group_cell(printer, row, column) : (Phrase){""};
    int64_t last_usage = time_of(printer, row, NAME("LastUsageTime"));
    switch (column->id) {
    case COLUMN_GROUP_ID:
        return row->group_id != 0 ? phrase_printf("%d", row->group_id) : (Phrase){""};
    case COLUMN_IN_USE:
        return decimal(column, 0, in_use(printer, row));
    case COLUMN_FIRST_USAGE:
        return date_and_year(time_of(printer, row, NAME("BeginUsageTime")));
    case COLUMN_LAST_USAGE:
        return date_and_year(last_usage);
    case COLUMN_SINCE:
        return last_usage > 0 ? time_since(printer, last_usage) : (Phrase){""};
    default:
        return decimal(column, 2, number_in(printer, row, column->id));
    }
}

static Phrase total_cell(const PriorityPrinter *printer, const PriorityColumn *column)
{
    int64_t from = printer->view->active_from;
    switch (column->id) {
    case COLUMN_SURPLUS:
        return phrase_printf("%-7s", printer->rows.surplus);
    case COLUMN_IN_USE:
        return decimal(column, 0, printer->in_use);
    case COLUMN_TOTAL_USAGE:
        return decimal(column, 2, printer->usage / HOUR);
    case COLUMN_LAST_USAGE:
        return date_and_year(from);
    case COLUMN_SINCE:
        return from > 0 ? time_since(printer, from) : (Phrase){""};
    default:
        return (Phrase){""};
    }
}

/* Under its group, a user goes without the group's name. */
static const char *own_name(const PriorityPrinter *printer, const PriorityRow *row)
{
    size_t length = strlen(row->group);
    bool repeats_group = printer->rows.nested && !row->is_group && row->group_id > 0 &&
                         g_ascii_strncasecmp(row->name, row->group, length) == 0 && row->name[length] == '.';
    return repeats_group ? row->name + length + 1 : row->name;
}

static void choose_rows(PriorityPrinter *printer)
{
    const PriorityRows *rows = &printer->rows;
    bool shows_root = rows->has_groups;
    size_t widest = 0;
    for (guint i = 0; i < rows->rows->len; i++) {
        PriorityRow *row = &g_array_index(rows->rows, PriorityRow, i);
        if (!row->active)
            continue;
        const char *name = own_name(printer, row);
        size_t indent = !rows->nested || row->is_group ? 0 : name != row->name ? 3 : 2;
        widest = MAX(widest, indent + terminal_append(g_string_truncate(printer->line, 0), name));
        printer->users += !row->is_group;
        if (row->is_group ? rows->hides_groups || (row->group_id == 0 && !shows_root) : rows->hides_users)
            continue;
        g_ptr_array_add(printer->shown, row);
        shows_root |= row->is_group;
        if (!row->is_group) {
            printer->in_use += fmax(in_use(printer, row), 0);
            printer->usage += row->usage;
        }
    }
    size_t footer = strlen(phrase_printf("Number of users: %u", rows->rows->len).text);
    printer->name_width = CLAMP(widest, footer, WIDEST_NAME) + (rows->nested ? 2 : 0);
}

static size_t table_width(const PriorityPrinter *printer)
{
    size_t width = printer->name_width;
    FOR_EACH_COLUMN(column, printer->rows.columns)
        width += column->width + 1;
    return width;
}

static bool is_blank(const PriorityPrinter *printer, const PriorityColumn *column)
{
    for (guint i = 0; i < printer->shown->len; i++)
        if (*cell(printer, printer->shown->pdata[i], column).text != '\0')
            return false;
    return true;
}

/* Blank columns go first, then those that say least, then the ends of long names. */
static bool fit_width(PriorityPrinter *printer, size_t width)
{
    static const PriorityColumns spare[] = {COLUMN_FIRST_USAGE,   COLUMN_LAST_USAGE,   COLUMN_SUBTREE_QUOTA,
                                            COLUMN_REAL_PRIORITY, COLUMN_SINCE,        COLUMN_SURPLUS,
                                            COLUMN_REQUESTED,     COLUMN_FLOOR,        COLUMN_EFFECTIVE_QUOTA,
                                            COLUMN_TOTAL_USAGE,   COLUMN_CONFIG_QUOTA, COLUMN_CEILING};
    const size_t narrowest_name = 22;
    if (table_width(printer) <= width)
        return false;
    FOR_EACH_COLUMN(column, printer->rows.columns)
        printer->rows.columns &= is_blank(printer, column) ? ~(unsigned)column->id : ~0U;
    unsigned before = printer->rows.columns;
    for (size_t i = 0; i < G_N_ELEMENTS(spare) && table_width(printer) > width; i++)
        if (__builtin_popcount(printer->rows.columns) > 3)
            printer->rows.columns &= ~(unsigned)spare[i];
    while (table_width(printer) > width && printer->name_width > narrowest_name)
        printer->name_width--;
    return printer->rows.columns != before;
}

static void begin_line(PriorityPrinter *printer, const char *indent, const char *name)
{
    GString *line = g_string_assign(printer->line, indent);
    terminal_append(line, name);
    size_t used = printer->name_width;
    g_string_truncate(line, terminal_fit(line->str, &used));
    g_string_append_printf(line, "%*s", (int)(printer->name_width - used), "");
}

static void add_cell(PriorityPrinter *printer, const PriorityColumn *column, Phrase words)
{
    g_string_append_printf(printer->line, " %*.*s", column->width, column->width, words.text);
}

static void end_line(PriorityPrinter *printer, Style style)
{
    bool styled = style != STYLE_PLAIN;
    output_printf("%s%s%s\n", styled ? terminal_style(style) : "", printer->line->str,
                  styled ? terminal_style(STYLE_PLAIN) : "");
}

static void print_headings(PriorityPrinter *printer)
{
    const PriorityRows *rows = &printer->rows;
    const char *names[] = {rows->nested ? "Group" : "", rows->nested ? "  User Name" : "User Name"};
    if (rows->hides_users)
        names[1] = rows->nested ? "Name" : "Group Name";
    for (size_t i = 0; i < 2; i++) {
        begin_line(printer, "", names[i]);
        FOR_EACH_COLUMN(column, rows->columns) {
            int after = (column->width - (int)strlen(column->headings[i]) + 1) / 2;
            add_cell(printer, column, phrase_printf("%s%*s", column->headings[i], after, ""));
        }
        end_line(printer, STYLE_BOLD);
    }
}

static void print_rule(PriorityPrinter *printer)
{
    g_autofree char *dashes = g_strnfill(printer->name_width, '-');
    begin_line(printer, "", dashes);
    FOR_EACH_COLUMN(column, printer->rows.columns)
        add_cell(printer, column, (Phrase){"----------------"});
    end_line(printer, STYLE_PLAIN);
}

void priority_table_print(const GPtrArray *accounts, const PriorityView *view)
{
    g_autoptr(GPtrArray) shown = g_ptr_array_new();
    g_autoptr(GString) line = g_string_new(NULL);
    PriorityPrinter printer = {.view = view, .shown = shown, .line = line};
    priority_rows_init(&printer.rows, accounts, view);
    choose_rows(&printer);
    bool narrowed = view->width > 0 && fit_width(&printer, view->width);

    output_printf("Last Priority Update: %s\n", date_text(printer.rows.updated));
    print_headings(&printer);
    print_rule(&printer);
    for (guint i = 0; i < shown->len; i++) {
        const PriorityRow *row = shown->pdata[i];
        begin_line(&printer, printer.rows.nested && !row->is_group ? "  " : "", own_name(&printer, row));
        FOR_EACH_COLUMN(column, printer.rows.columns)
            add_cell(&printer, column, cell(&printer, row, column));
        end_line(&printer, row->is_group ? STYLE_BOLD : STYLE_PLAIN);
    }
    print_rule(&printer);
    begin_line(&printer, "", phrase_printf("Number of users: %u", printer.users).text);
    FOR_EACH_COLUMN(column, printer.rows.columns)
        add_cell(&printer, column, total_cell(&printer, column));
    end_line(&printer, STYLE_PLAIN);
    if (narrowed)
        print_prose(STYLE_DIM, "Some columns are left out to fit the terminal; -wide shows them.");
    priority_rows_clear(&printer.rows);
}
