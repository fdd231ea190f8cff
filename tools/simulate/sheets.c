#include "tools/simulate/sheets.h"

#include "tools/output/duration.h"
#include "tools/output/output.h"
#include "tools/output/phrases.h"
#include "tools/simulate/answer.h"

#include <inttypes.h>
#include <math.h>

static const JobStats NOBODY;

static void sheet_free(void *data)
{
    Sheet *sheet = data;
    g_array_unref(sheet->columns);
    g_ptr_array_unref(sheet->cells);
    g_free(sheet);
}

static void add_column(Sheet *sheet, const char *heading, Alignment alignment)
{
    TableColumn column = {g_intern_string(heading), alignment};
    g_array_append_val(sheet->columns, column);
}

/* The headings are separated by |. The first is of names, and the rest of figures. */
static Sheet *add_sheet(GPtrArray *sheets, const char *title, const char *headings)
{
    Sheet *sheet = g_new(Sheet, 1);
    *sheet = (Sheet){title, g_array_new(FALSE, FALSE, sizeof(TableColumn)),
                     g_ptr_array_new_with_free_func(g_free)};
    g_auto(GStrv) parts = g_strsplit(headings, "|", -1);
    for (char **part = parts; *part != NULL; part++)
        add_column(sheet, *part, part == parts ? ALIGN_LEFT : ALIGN_RIGHT);
    g_ptr_array_add(sheets, sheet);
    return sheet;
}

#define add_cell(sheet, ...) g_ptr_array_add((sheet)->cells, g_strdup_printf(__VA_ARGS__))

static void add_count(Sheet *sheet, uint64_t count)
{
    add_cell(sheet, "%" PRIu64, count);
}

static void add_hours(Sheet *sheet, double seconds)
{
    add_cell(sheet, "%.1f", hours_of(seconds));
}

static void add_percentage(Sheet *sheet, double part, double whole)
{
    add_cell(sheet, "%.1f%%", 100 * fraction_of(part, whole));
}

static void add_duration(Sheet *sheet, double seconds)
{
    add_cell(sheet, "%s", duration_format((int64_t)round(seconds)).text);
}

static void list_resources(GPtrArray *sheets, const Outcome *outcome)
{
    Sheet *sheet = add_sheet(sheets, "Utilisation", "Resource|Mean offered|Mean in use|Utilisation");
    double span = (double)(outcome->totals.end - outcome->totals.start);
    const GPtrArray *resources = outcome->lists[LIST_RESOURCES];
    for (guint i = 0; i < resources->len; i++) {
        const Amount *resource = resources->pdata[i];
        add_cell(sheet, "%s", resource->name);
        add_cell(sheet, "%.1f", fraction_of(resource->offered, span));
        add_cell(sheet, "%.1f", fraction_of(resource->used, span));
        add_percentage(sheet, resource->used, resource->offered);
    }
}

static void list_shares(Sheet *sheet, const Outcome *outcome, OutcomeList list)
{
    for (guint i = 0; i < outcome->lists[list]->len; i++) {
        const JobStats *stats = outcome->lists[list]->pdata[i];
        if (stats->submitted == 0)
            continue;
        add_cell(sheet, "%s", stats->name);
        add_hours(sheet, stats->core_seconds);
        add_percentage(sheet, stats->share, 1);
        add_percentage(sheet, stats->target_share, 1);
        add_count(sheet, stats->completed);
        add_count(sheet, stats->waiting);
        add_count(sheet, stats->preemptions);
        add_hours(sheet, stats->lost_core_seconds);
    }
}

static void list_waits(Sheet *sheet, const GPtrArray *all_stats)
{
    for (guint i = 0; i < all_stats->len; i++) {
        const JobStats *stats = all_stats->pdata[i];
        if (stats->submitted == 0)
            continue;
        add_cell(sheet, "%s", stats->name);
        add_count(sheet, stats->submitted);
        add_count(sheet, stats->submitted - stats->started);
        const double waits[] = {stats_mean_wait(stats), stats->waits.p50, stats->waits.p90, stats->waits.p99,
                                stats->waits.max};
        for (size_t j = 0; j < G_N_ELEMENTS(waits); j++)
            add_duration(sheet, waits[j]);
    }
}

static void list_reasons(GPtrArray *sheets, const Outcome *outcome)
{
    Sheet *sheet = add_sheet(sheets, "Cores idle while jobs waited", "Reason|Core-hours|Of the pool");
    const Amount *cpus = outcome->lists[LIST_RESOURCES]->pdata[0];
    for (guint i = 0; i < outcome->lists[LIST_REASONS]->len; i++) {
        const Amount *reason = outcome->lists[LIST_REASONS]->pdata[i];
        add_cell(sheet, "%s", reason->name);
        add_hours(sheet, reason->used);
        add_percentage(sheet, reason->used, cpus->offered);
    }
}

#define SHARE_HEADINGS "|Core-hours|Share|Target|Completed|Waiting|Preempted|Lost core-hours"
#define WAIT_HEADINGS "|Jobs|Not started|Mean|Median|90%|99%|Longest"

static void describe(GPtrArray *sheets, const Outcome *outcome)
{
    list_resources(sheets, outcome);
    if (outcome_has_groups(outcome))
        list_shares(add_sheet(sheets, "Shares by group", "Group" SHARE_HEADINGS), outcome, LIST_GROUPS);
    list_shares(add_sheet(sheets, "Shares by submitter", "Submitter" SHARE_HEADINGS), outcome,
                LIST_SUBMITTERS);
    list_waits(add_sheet(sheets, "Waits by submitter", "Submitter" WAIT_HEADINGS),
               outcome->lists[LIST_SUBMITTERS]);
    list_waits(add_sheet(sheets, "Waits by job size", "Cores" WAIT_HEADINGS), outcome->lists[LIST_SIZES]);
    list_reasons(sheets, outcome);
}

static void add_run_column(Sheet *sheet, const char *heading, guint place, Alignment alignment)
{
    g_autofree char *text = g_strdup_printf("%s%c", heading, 'A' + place);
    add_column(sheet, text, alignment);
}

static void add_figures(Sheet *sheet, const Outcome *outcome)
{
    const JobStats *all = &outcome->totals.all;
    const Amount *cpus = outcome->lists[LIST_RESOURCES]->pdata[0];
    double idle = 0;
    for (guint i = 0; i < outcome->lists[LIST_REASONS]->len; i++)
        idle += ((const Amount *)outcome->lists[LIST_REASONS]->pdata[i])->used;
    add_hours(sheet, all->core_seconds);
    add_percentage(sheet, cpus->used, cpus->offered);
    add_count(sheet, all->completed);
    add_count(sheet, all->waiting);
    add_duration(sheet, all->waits.p50);
    add_duration(sheet, all->waits.p90);
    add_count(sheet, all->preemptions);
    add_hours(sheet, all->lost_core_seconds);
    add_hours(sheet, idle);
}

/* One name under each configuration. */
typedef struct {
    const char *name;
    const JobStats *all_stats[];
} ComparedParty;

static int compare_gains(const void *left, const void *right)
{
    const ComparedParty *a = *(const ComparedParty *const *)left, *b = *(const ComparedParty *const *)right;
    double gap = (b->all_stats[1]->core_seconds - b->all_stats[0]->core_seconds) -
                 (a->all_stats[1]->core_seconds - a->all_stats[0]->core_seconds);
    if (gap == 0)
        gap = (stats_mean_wait(a->all_stats[1]) - stats_mean_wait(a->all_stats[0])) -
              (stats_mean_wait(b->all_stats[1]) - stats_mean_wait(b->all_stats[0]));
    return (gap > 0) - (gap < 0);
}

static GPtrArray *rows_of(const GPtrArray *outcomes, OutcomeList list)
{
    GPtrArray *rows = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GHashTable) by_name = g_hash_table_new(g_str_hash, g_str_equal);
    for (guint place = 0; place < outcomes->len; place++) {
        const GPtrArray *all_stats = ((const Outcome *)outcomes->pdata[place])->lists[list];
        for (guint i = 0; i < all_stats->len; i++) {
            const JobStats *stats = all_stats->pdata[i];
            if (stats->submitted == 0)
                continue;
            ComparedParty *row = g_hash_table_lookup(by_name, stats->name);
            if (row == NULL) {
                row = g_malloc(sizeof(ComparedParty) + outcomes->len * sizeof(JobStats *));
                row->name = stats->name;
                for (guint other = 0; other < outcomes->len; other++)
                    row->all_stats[other] = &NOBODY;
                g_ptr_array_add(rows, row);
                g_hash_table_insert(by_name, (void *)row->name, row);
            }
            row->all_stats[place] = stats;
        }
    }
    return rows;
}

/* A group that one configuration lacks is not a group that got nothing under it. */
static void compare_parties(Sheet *sheet, const GPtrArray *outcomes, OutcomeList list)
{
    g_autoptr(GPtrArray) rows = rows_of(outcomes, list);
    bool has_hours = list != LIST_SIZES;
    if (has_hours)
        g_ptr_array_sort(rows, compare_gains);
    for (guint place = 0; has_hours && place < outcomes->len; place++)
        add_run_column(sheet, "Core-hours ", place, ALIGN_RIGHT);
    for (guint place = 1; has_hours && place < outcomes->len; place++)
        add_run_column(sheet, "Change ", place, ALIGN_RIGHT);
    for (guint place = 0; place < outcomes->len; place++)
        add_run_column(sheet, "Mean wait ", place, ALIGN_RIGHT);
    for (guint place = 1; place < outcomes->len; place++)
        add_run_column(sheet, "Under ", place, ALIGN_LEFT);

    for (guint i = 0; i < rows->len; i++) {
        const ComparedParty *row = rows->pdata[i];
        const JobStats *const *all_stats = row->all_stats;
        add_cell(sheet, "%s", row->name);
        for (guint place = 0; has_hours && place < outcomes->len; place++)
            all_stats[place] != &NOBODY ? add_hours(sheet, all_stats[place]->core_seconds)
                                        : add_cell(sheet, "-");
        for (guint place = 1; has_hours && place < outcomes->len; place++)
            all_stats[0] != &NOBODY &&all_stats[place] != &NOBODY
                ? add_cell(sheet, "%+.1f",
                           hours_of(all_stats[place]->core_seconds - all_stats[0]->core_seconds))
                : add_cell(sheet, "-");
        for (guint place = 0; place < outcomes->len; place++)
            all_stats[place] != &NOBODY ? add_duration(sheet, stats_mean_wait(all_stats[place]))
                                        : add_cell(sheet, "-");
        for (guint place = 1; place < outcomes->len; place++)
            add_cell(sheet, "%s",
                     all_stats[0] != &NOBODY && all_stats[place] != &NOBODY
                         ? change_name(change_between(all_stats[0], all_stats[place]))
                         : "-");
    }
}

static void compare_reasons(Sheet *sheet, const GPtrArray *outcomes)
{
    g_autoptr(GPtrArray) indexes = g_ptr_array_new_with_free_func((GDestroyNotify)g_hash_table_unref);
    for (guint place = 0; place < outcomes->len; place++) {
        add_run_column(sheet, "Core-hours ", place, ALIGN_RIGHT);
        g_ptr_array_add(indexes, outcome_index(outcomes->pdata[place], LIST_REASONS));
    }
    g_autoptr(GHashTable) listed = g_hash_table_new(g_str_hash, g_str_equal);
    for (guint place = 0; place < outcomes->len; place++) {
        const GPtrArray *reasons = ((const Outcome *)outcomes->pdata[place])->lists[LIST_REASONS];
        for (guint i = 0; i < reasons->len; i++) {
            const char *name = ((const Amount *)reasons->pdata[i])->name;
            if (!g_hash_table_add(listed, (void *)name))
                continue;
            add_cell(sheet, "%s", name);
            for (guint other = 0; other < indexes->len; other++) {
                const Amount *reason = g_hash_table_lookup(indexes->pdata[other], name);
                add_hours(sheet, reason != NULL ? reason->used : 0);
            }
        }
    }
}

static void compare(GPtrArray *sheets, const GPtrArray *outcomes)
{
    Sheet *overview = add_sheet(sheets, "Overview",
                                "Run|Core-hours|Cpus used|Completed|Waiting|Median wait|90% wait|Preempted"
                                "|Lost core-hours|Idle with jobs waiting");
    bool has_groups = false;
    for (guint place = 0; place < outcomes->len; place++) {
        add_cell(overview, "%c", 'A' + place);
        add_figures(overview, outcomes->pdata[place]);
        has_groups |= outcome_has_groups(outcomes->pdata[place]);
    }
    if (has_groups)
        compare_parties(add_sheet(sheets, "Groups, against A", "Group"), outcomes, LIST_GROUPS);
    compare_parties(add_sheet(sheets, "Submitters, against A", "Submitter"), outcomes, LIST_SUBMITTERS);
    compare_parties(add_sheet(sheets, "Job sizes, against A", "Cores"), outcomes, LIST_SIZES);
    compare_reasons(add_sheet(sheets, "Cores idle while jobs waited", "Reason"), outcomes);
}

GPtrArray *sheets_new(const GPtrArray *outcomes)
{
    GPtrArray *sheets = g_ptr_array_new_with_free_func(sheet_free);
    if (outcomes->len == 1)
        describe(sheets, outcomes->pdata[0]);
    else
        compare(sheets, outcomes);
    for (guint i = sheets->len; i-- > 0;)
        if (((const Sheet *)sheets->pdata[i])->cells->len == 0)
            g_ptr_array_remove_index(sheets, i);
    return sheets;
}

static char *summary_of(const Outcome *outcome, guint place, guint count)
{
    const Totals *totals = &outcome->totals;
    const JobStats *all = &totals->all;
    GString *text = g_string_new(NULL);
    if (count > 1)
        g_string_printf(text, "%c is %s. ", 'A' + place, outcome->label);
    g_autofree char *start = utc_text(totals->start);
    g_string_append_printf(text,
                           "%s %s from %s. Jobs: %" PRIu64 " submitted, %" PRIu64 " completed, %" PRIu64
                           " running, %" PRIu64 " waiting",
                           totals->interrupted ? "Interrupted after" : "Simulated",
                           duration_format(totals->end - totals->start).text, start, all->submitted,
                           all->completed, all->running, all->waiting);
    if (totals->fit_no_machine > 0)
        g_string_append_printf(text, " (of which no machine fits %" PRIu64 ")", totals->fit_no_machine);
    if (totals->cut_short > 0)
        g_string_append_printf(text, ". Ended by their AllowedExecuteDuration: %" PRIu64, totals->cut_short);
    g_string_append_printf(text, ". Preemptions: %" PRIu64, all->preemptions);
    if (all->evictions > 0)
        g_string_append_printf(text, ". Evictions by machines that left or drained: %" PRIu64,
                               all->evictions);
    if (all->preemptions + all->evictions > 0)
        g_string_append_printf(text, ". Work lost: %.1f core-hours", hours_of(all->lost_core_seconds));
    if (totals->reserved_idle_core_hours > 0)
        g_string_append_printf(text, ". Held idle by reservations: %.1f core-hours",
                               totals->reserved_idle_core_hours);
    return g_string_free(g_string_append_c(text, '.'), FALSE);
}

GPtrArray *summary_lines(const Workload *workload, const GPtrArray *outcomes)
{
    GPtrArray *lines = g_ptr_array_new_with_free_func(g_free);
    for (guint place = 0; place < outcomes->len; place++)
        g_ptr_array_add(lines, summary_of(outcomes->pdata[place], place, outcomes->len));
    for (int cause = 0; cause < SKIP_COUNT; cause++)
        if (workload->skipped[cause].jobs > 0)
            g_ptr_array_add(lines, skipped_describe(workload, cause));
    return lines;
}

void results_print_table(const Workload *workload, const GPtrArray *outcomes)
{
    if (outcomes->len > 1) {
        g_autoptr(GPtrArray) answer = answer_lines(outcomes);
        for (guint i = 0; i < answer->len; i++)
            print_prose(i == 0 ? STYLE_BOLD : STYLE_PLAIN, "%s", (const char *)answer->pdata[i]);
        output_text("\n");
    }
    g_autoptr(GPtrArray) sheets = sheets_new(outcomes);
    for (guint i = 0; i < sheets->len; i++) {
        const Sheet *sheet = sheets->pdata[i];
        g_autoptr(Table) table =
            table_new((const TableColumn *)(void *)sheet->columns->data, sheet->columns->len);
        for (guint cell = 0; cell < sheet->cells->len; cell++)
            table_add(table, sheet->cells->pdata[cell]);
        table_print_section(table, sheet->title);
    }
    g_autoptr(GPtrArray) lines = summary_lines(workload, outcomes);
    g_autoptr(GString) text = g_string_new(NULL);
    for (guint i = 0; i < lines->len; i++) {
        terminal_append(text, lines->pdata[i]);
        g_string_append_c(text, '\n');
    }
    output_drain(text);
}
