#include "tools/simulate/report.h"

#include "tools/output/chart.h"
#include "tools/simulate/answer.h"
#include "tools/simulate/sheets.h"

#include <math.h>
#include <string.h>

enum {
    /* Grey lines for the priorities of submitters that have no colour. */
    MOST_GREY_LINES = 40,
};

static const char PAGE_HEAD[] =
    "<!DOCTYPE html>\n<html lang='en'>\n<head>\n<meta charset='utf-8'>\n"
    "<meta name='viewport' content='width=device-width, initial-scale=1'>\n"
    "<meta http-equiv='Content-Security-Policy' content=\"default-src 'none'; style-src 'unsafe-inline'\">\n"
    "<title>Haggle simulation</title>\n<style>\n"
    "body { font: 14px/1.45 sans-serif; color: #222; background: #fff; max-width: 960px; margin: 24px auto;"
    " padding: 0 16px }\n"
    "h2 { font-size: 16px; margin: 28px 0 6px }\n"
    "p { overflow-wrap: anywhere }\n"
    ".answer { background: #f3f6fa; border-left: 4px solid #0072b2; padding: 2px 16px }\n"
    ".answer p:first-child { font-size: 18px; font-weight: bold }\n"
    ".runs { color: #555; font-size: 13px }\n"
    "svg { display: block; max-width: 100%; height: auto; margin: 12px 0 }\n"
    ".sheet { max-height: 460px; overflow: auto }\n"
    "table { border-collapse: collapse; font-size: 13px; font-variant-numeric: tabular-nums }\n"
    "th, td { padding: 3px 9px; text-align: right; border-bottom: 1px solid #e2e2e2 }\n"
    "th { position: sticky; top: 0; background: #f1f1f1 }\n"
    "td { white-space: nowrap }\n"
    ".name { text-align: left; white-space: normal; overflow-wrap: anywhere; min-width: 5em; max-width: 24em "
    "}\n"
    "</style>\n</head>\n<body>\n<h1>Haggle simulation</h1>\n";

/* The names that get a colour, which each keeps in every plot and under every configuration. */
typedef struct {
    const char *names[CHART_COLOURS];
    int count;
} Palette;

typedef struct {
    Palette submitters, groups;
    bool has_groups;
} Palettes;

typedef struct {
    const char *name;
    double cores;
} NamedUsage;

static double total_cores(const JobStats *stats)
{
    double total = 0;
    for (size_t bin = 0; bin < MAX_BINS; bin++)
        total += stats->cores[bin];
    return total;
}

static int compare_usages(const void *left, const void *right)
{
    const NamedUsage *a = left, *b = right;
    return (a->cores < b->cores) - (a->cores > b->cores) ?: strcmp(a->name, b->name);
}

static int colour_of(const Palette *palette, const char *name)
{
    for (int i = 0; i < palette->count; i++)
        if (strcmp(palette->names[i], name) == 0)
            return i;
    return COLOUR_REST;
}

/* Those that used the most under any configuration. A group that has only subgroups is left out. */
static Palette palette_of(const GPtrArray *outcomes, OutcomeList list)
{
    g_autoptr(GArray) usages = g_array_new(FALSE, FALSE, sizeof(NamedUsage));
    for (guint place = 0; place < outcomes->len; place++) {
        const GPtrArray *all_stats = ((const Outcome *)outcomes->pdata[place])->lists[list];
        for (guint i = 0; i < all_stats->len; i++) {
            const JobStats *stats = all_stats->pdata[i];
            NamedUsage usage = {stats->name, total_cores(stats)};
            if (usage.cores > 0 || (list == LIST_SUBMITTERS && stats->submitted > 0))
                g_array_append_val(usages, usage);
        }
    }
    g_array_sort(usages, compare_usages);
    Palette palette = {0};
    for (guint i = 0; i < usages->len && palette.count < CHART_COLOURS; i++) {
        const char *name = g_array_index(usages, NamedUsage, i).name;
        if (colour_of(&palette, name) == COLOUR_REST)
            palette.names[palette.count++] = name;
    }
    return palette;
}

static Palettes palettes_of(const GPtrArray *outcomes)
{
    Palettes palettes = {palette_of(outcomes, LIST_SUBMITTERS), .groups = palette_of(outcomes, LIST_GROUPS)};
    for (guint place = 0; place < outcomes->len; place++)
        palettes.has_groups |= outcome_has_groups(outcomes->pdata[place]);
    return palettes;
}

static void add_values(Series *series, const float *values)
{
    for (size_t bin = 0; bin < MAX_BINS; bin++)
        series->values[bin] += values[bin];
}

static void plot_cores(Chart *chart, const Outcome *outcome, OutcomeList list, const Palette *palette)
{
    g_autoptr(GHashTable) all_stats = outcome_index(outcome, list);
    for (int colour = 0; colour < palette->count; colour++) {
        const JobStats *stats = g_hash_table_lookup(all_stats, palette->names[colour]);
        if (stats != NULL)
            add_values(chart_add(chart, stats->name, SERIES_AREA, colour), stats->cores);
    }
    Series rest = {0};
    guint count = 0;
    for (guint i = 0; i < outcome->lists[list]->len; i++) {
        const JobStats *stats = outcome->lists[list]->pdata[i];
        if (colour_of(palette, stats->name) == COLOUR_REST && total_cores(stats) > 0) {
            add_values(&rest, stats->cores);
            count++;
        }
    }
    g_autofree char *name = g_strdup_printf("%u other%s", count, count > 1 ? "s" : "");
    if (count > 0)
        add_values(chart_add(chart, name, SERIES_AREA, COLOUR_REST), rest.values);
    add_values(chart_add(chart, "Cores offered", SERIES_DASHED, COLOUR_INK), outcome->totals.offered_cores);
}

static void plot_groups(Chart *chart, const Outcome *outcome, const Palettes *palettes)
{
    plot_cores(chart, outcome, LIST_GROUPS, &palettes->groups);
}

static void plot_submitters(Chart *chart, const Outcome *outcome, const Palettes *palettes)
{
    plot_cores(chart, outcome, LIST_SUBMITTERS, &palettes->submitters);
}

static void add_priorities(Series *series, const JobStats *stats)
{
    for (size_t bin = 0; bin < MAX_BINS; bin++)
        series->values[bin] = stats->priorities[bin] > 0 ? stats->priorities[bin] : NAN;
}

static void plot_priorities(Chart *chart, const Outcome *outcome, const Palettes *palettes)
{
    chart->logarithmic = true;
    const Palette *palette = &palettes->submitters;
    g_autoptr(GHashTable) all_stats = outcome_index(outcome, LIST_SUBMITTERS);
    for (int colour = 0; colour < palette->count; colour++) {
        const JobStats *stats = g_hash_table_lookup(all_stats, palette->names[colour]);
        if (stats != NULL)
            add_priorities(chart_add(chart, stats->name, SERIES_LINE, colour), stats);
    }
    g_autoptr(GPtrArray) rest = g_ptr_array_new();
    for (guint i = 0; i < outcome->lists[LIST_SUBMITTERS]->len; i++) {
        JobStats *stats = outcome->lists[LIST_SUBMITTERS]->pdata[i];
        if (stats->submitted > 0 && colour_of(palette, stats->name) == COLOUR_REST)
            g_ptr_array_add(rest, stats);
    }
    guint shown = MIN(rest->len, MOST_GREY_LINES);
    g_autofree char *name = shown < rest->len ? g_strdup_printf("%u of %u others", shown, rest->len)
                                              : g_strdup_printf("%u other%s", shown, shown > 1 ? "s" : "");
    /* Spread evenly, from the heaviest user to the lightest. */
    for (guint i = 0; i < shown; i++)
        add_priorities(chart_add(chart, i == 0 ? name : NULL, SERIES_LINE, COLOUR_REST),
                       rest->pdata[(size_t)i * rest->len / shown]);
}

static void plot_queue(Chart *chart, const Outcome *outcome, G_GNUC_UNUSED const Palettes *palettes)
{
    add_values(chart_add(chart, "Waiting", SERIES_LINE, 1), outcome->totals.waiting_jobs);
    add_values(chart_add(chart, "Running", SERIES_LINE, 0), outcome->totals.running_jobs);
}

static void plot_waits(Chart *chart, const Outcome *outcome, G_GNUC_UNUSED const Palettes *palettes)
{
    const Totals *totals = &outcome->totals;
    Series *mean = chart_add(chart, "Mean", SERIES_LINE, 0);
    for (size_t bin = 0; bin < MAX_BINS; bin++)
        mean->values[bin] =
            totals->starts[bin] > 0 ? (float)hours_of(totals->total_waits[bin] / totals->starts[bin]) : NAN;
    Series *longest = chart_add(chart, "Longest", SERIES_LINE, 1);
    for (size_t bin = 0; bin < MAX_BINS; bin++)
        longest->values[bin] = totals->starts[bin] > 0 ? (float)hours_of(totals->longest_waits[bin]) : NAN;
}

typedef struct {
    const char *title, *y_label;
    void (*fill)(Chart *chart, const Outcome *outcome, const Palettes *palettes);
} Plot;

static const Plot plots[] = {
    {"Cores in use by group", "Cores", plot_groups},
    {"Cores in use by submitter", "Cores", plot_submitters},
    {"Effective priorities", "Priority (lower is better)", plot_priorities},
    {"Queue depth", "Jobs", plot_queue},
    {"Waits of the jobs that start", "Hours waited", plot_waits},
};

static void draw_plot(GString *out, const Plot *plot, const GPtrArray *outcomes, const Palettes *palettes)
{
    g_autoptr(GPtrArray) charts = g_ptr_array_new_with_free_func((GDestroyNotify)chart_free);
    for (guint place = 0; place < outcomes->len; place++) {
        const Outcome *outcome = outcomes->pdata[place];
        g_autofree char *title =
            outcomes->len > 1 ? g_strdup_printf("%s under %c, %s", plot->title, 'A' + place, outcome->label)
                              : g_strdup(plot->title);
        const Totals *totals = &outcome->totals;
        Chart *chart =
            chart_new(title, plot->y_label,
                      (TimeBins){totals->start, totals->end, totals->bin_seconds, totals->bin_count});
        plot->fill(chart, outcome, palettes);
        g_ptr_array_add(charts, chart);
    }
    charts_draw(charts, out);
}

static const Plot *first_plot(const Palettes *palettes)
{
    return palettes->has_groups ? &plots[0] : &plots[1];
}

GString *report_plot(const GPtrArray *outcomes)
{
    GString *out = g_string_new(NULL);
    Palettes palettes = palettes_of(outcomes);
    draw_plot(out, first_plot(&palettes), outcomes, &palettes);
    return out;
}

static void append_cell(GString *out, const char *tag, const TableColumn *column, const char *text)
{
    g_string_append_printf(out, "<%s%s>", tag, column->alignment == ALIGN_LEFT ? " class='name'" : "");
    markup_append(out, text);
    g_string_append_printf(out, "</%s>", tag);
}

static void append_sheet(GString *out, const Sheet *sheet)
{
    const TableColumn *columns = (const TableColumn *)(void *)sheet->columns->data;
    guint width = sheet->columns->len;
    g_string_append_printf(out, "<h2>%s</h2>\n<div class='sheet'><table>\n<tr>", sheet->title);
    for (guint i = 0; i < width; i++)
        append_cell(out, "th", &columns[i], columns[i].heading);
    for (guint first = 0; first < sheet->cells->len; first += width) {
        g_string_append(out, "</tr>\n<tr>");
        for (guint i = 0; i < width; i++)
            append_cell(out, "td", &columns[i], sheet->cells->pdata[first + i]);
    }
    g_string_append(out, "</tr>\n</table></div>\n");
}

static void append_paragraphs(GString *out, const char *class, GPtrArray *taken)
{
    g_autoptr(GPtrArray) lines = taken;
    g_string_append_printf(out, "<div class='%s'>\n", class);
    for (guint i = 0; i < lines->len; i++) {
        g_string_append(out, "<p>");
        markup_append(out, lines->pdata[i]);
        g_string_append(out, "</p>\n");
    }
    g_string_append(out, "</div>\n");
}

GString *report_page(const Workload *workload, const GPtrArray *outcomes)
{
    GString *out = g_string_new(PAGE_HEAD);
    append_paragraphs(out, "answer", answer_lines(outcomes));
    append_paragraphs(out, "runs", summary_lines(workload, outcomes));
    Palettes palettes = palettes_of(outcomes);
    for (const Plot *plot = first_plot(&palettes); plot < plots + G_N_ELEMENTS(plots); plot++)
        draw_plot(out, plot, outcomes, &palettes);
    g_autoptr(GPtrArray) sheets = sheets_new(outcomes);
    for (guint i = 0; i < sheets->len; i++)
        append_sheet(out, sheets->pdata[i]);
    return g_string_append(out, "</body>\n</html>\n");
}
