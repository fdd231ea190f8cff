#include "tools/output/chart.h"

#include "tools/output/duration.h"
#include "tools/output/terminal.h"

#include <math.h>
#include <string.h>

enum {
    LEGEND_STEP = 19,
    LEGEND_EMS = 19,
    TITLE_EMS = 52,
};

/* The size of a chart, and the edges of the plot within it. */
typedef struct {
    int width, height;
    int left, right, top, bottom;
    int most_ticks;
} Frame;

static const Frame large = {960, 300, 76, 676, 36, 252, 6}, small = {320, 160, 44, 308, 10, 118, 4};

/* Ten that differ in lightness as well as hue; then grey and ink. */
static const char *const colours[] = {"#4477aa", "#cc6677", "#ddcc77", "#117733", "#88ccee", "#882255",
                                      "#44aa99", "#999933", "#aa4499", "#332288", "#c4c4c4", "#222222"};

/* A logarithmic axis counts in powers of ten. */
typedef struct {
    double low, high, step;
    bool logarithmic;
} Axis;

typedef struct {
    GString *out;
    const Frame *frame;
    const Chart *chart;
    Axis y;
    double span; /* seconds across */
} Canvas;

Chart *chart_new(const char *title, const char *y_label, TimeBins bins)
{
    Chart *chart = g_new(Chart, 1);
    *chart =
        (Chart){g_strdup(title), y_label, .bins = bins, .series = g_array_new(FALSE, FALSE, sizeof(Series))};
    return chart;
}

static Series *series_at(const Chart *chart, guint index)
{
    return &g_array_index(chart->series, Series, index);
}

void chart_free(Chart *chart)
{
    for (guint i = 0; i < chart->series->len; i++)
        g_free(series_at(chart, i)->name);
    g_array_unref(chart->series);
    g_free(chart->title);
    g_free(chart);
}

Series *chart_add(Chart *chart, const char *name, SeriesStyle style, int colour)
{
    g_array_append_vals(chart->series, &(Series){g_strdup(name), style, .colour = colour}, 1);
    return series_at(chart, chart->series->len - 1);
}

/* XML has no way to write U+FFFE and U+FFFF, and terminal_append() escapes the other such characters. */
void markup_append(GString *out, const char *text)
{
    g_autoptr(GString) safe = g_string_new(NULL);
    terminal_append(safe, text);
    g_string_replace(safe, "\xef\xbf\xbe", "\\ufffe", 0);
    g_string_replace(safe, "\xef\xbf\xbf", "\\uffff", 0);
    g_autofree char *escaped = g_markup_escape_text(safe->str, -1);
    g_string_append(out, escaped);
}

/* In ems, on the generous side: the reader's font is not known. */
static double width_of(const char *character)
{
    if ((unsigned char)*character >= 0x80)
        return g_unichar_iswide(g_utf8_get_char(character)) ? 1.2 : 0.8;
    if (strchr("WMmw@%", *character) != NULL)
        return 1;
    if (strchr("iljtfr.,:;/'|!() ", *character) != NULL)
        return 0.42;
    return g_ascii_islower(*character) || g_ascii_isdigit(*character) ? 0.64 : 0.84;
}

/* Names tend to differ at their ends, so it is the middle that goes. The whole text then shows when the
 * pointer rests on it. */
static void append_fitted(GString *out, const char *text, double ems)
{
    g_autoptr(GString) safe = g_string_new(NULL);
    terminal_append(safe, text);
    const char *head = safe->str, *tail = safe->str + safe->len;
    for (double left = 0, right = 0; head < tail;) {
        bool from_head = left <= right;
        const char *next = from_head ? head : g_utf8_prev_char(tail);
        *(from_head ? &left : &right) += width_of(next);
        if (left + right > ems)
            break;
        *(from_head ? &head : &tail) = from_head ? g_utf8_next_char(head) : next;
    }
    if (head == tail) {
        markup_append(out, text);
        return;
    }
    g_autofree char *shown = g_strdup_printf("%.*s…%s", (int)(head - safe->str), safe->str, tail);
    markup_append(out, shown);
    g_string_append(out, "<title>");
    markup_append(out, text);
    g_string_append(out, "</title>");
}

/* 1, 2 or 5 times a power of ten. */
static double round_step(double range, const Frame *frame)
{
    double least = range / frame->most_ticks, power = pow(10, floor(log10(least)));
    return power * (least <= power ? 1 : least <= 2 * power ? 2 : least <= 5 * power ? 5 : 10);
}

static void widen_range(const Chart *chart, double *low, double *high)
{
    for (uint32_t bin = 0; bin < chart->bins.count; bin++) {
        double stack = 0;
        for (guint i = 0; i < chart->series->len; i++) {
            const Series *series = series_at(chart, i);
            double value = series->style == SERIES_AREA ? stack += series->values[bin] : series->values[bin];
            *low = fmin(*low, value);
            *high = fmax(*high, value);
        }
    }
}

static Axis y_axis(const GPtrArray *charts, const Frame *frame)
{
    double low = INFINITY, high = 0;
    for (guint i = 0; i < charts->len; i++)
        widen_range(charts->pdata[i], &low, &high);
    if (((const Chart *)charts->pdata[0])->logarithmic && low > 0 && high > 0) {
        double first = floor(log10(low)), decades = fmax(1, ceil(log10(high)) - first);
        double step = ceil(decades / frame->most_ticks);
        return (Axis){first, first + step * ceil(decades / step), step, true};
    }
    high = high > 0 ? high : 1;
    double step = round_step(high, frame);
    /* Sums of floats may pass a round number by a hair. */
    return (Axis){0, step * ceil(high / step - 1e-4), step, false};
}

static double x_at(const Canvas *canvas, double seconds)
{
    const Frame *frame = canvas->frame;
    return frame->left + (frame->right - frame->left) * seconds / canvas->span;
}

static double height_at(const Canvas *canvas, double position)
{
    const Frame *frame = canvas->frame;
    const Axis *axis = &canvas->y;
    return frame->bottom - (frame->bottom - frame->top) * (position - axis->low) / (axis->high - axis->low);
}

static double y_at(const Canvas *canvas, double value)
{
    return height_at(canvas, canvas->y.logarithmic ? log10(value) : value);
}

static void append_tick(GString *out, double value)
{
    static const struct {
        double size;
        const char *suffix;
    } units[] = {{1e12, ""}, {1e9, "G"}, {1e6, "M"}, {1e4, "k"}};
    for (size_t i = 1; i < G_N_ELEMENTS(units); i++) {
        if (value >= units[i].size && value < units[i - 1].size) {
            g_string_append_printf(out, "%g%s", value / (i + 1 < G_N_ELEMENTS(units) ? units[i].size : 1e3),
                                   units[i].suffix);
            return;
        }
    }
    g_string_append_printf(out, "%g", value);
}

static void draw_y_axis(const Canvas *canvas)
{
    const Frame *frame = canvas->frame;
    const Axis *axis = &canvas->y;
    GString *out = canvas->out;
    for (int i = 0; i <= (int)round((axis->high - axis->low) / axis->step); i++) {
        double position = axis->low + i * axis->step, y = height_at(canvas, position);
        g_string_append_printf(out, "<path class='grid' d='M%d %.1fH%d' stroke='#e2e2e2'/>", frame->left, y,
                               frame->right);
        g_string_append_printf(out, "<text x='%d' y='%.1f' text-anchor='end'>", frame->left - 7, y + 4);
        append_tick(out, axis->logarithmic ? pow(10, position) : position);
        g_string_append(out, "</text>\n");
    }
}

static void draw_x_axis(const Canvas *canvas)
{
    static const struct {
        double seconds;
        const char *name;
    } units[] = {{86400, "Days"}, {3600, "Hours"}, {60, "Minutes"}, {1, "Seconds"}};
    const Frame *frame = canvas->frame;
    size_t unit = 0;
    while (unit + 1 < G_N_ELEMENTS(units) && canvas->span < 3 * units[unit].seconds)
        unit++;
    GString *out = canvas->out;
    double span = canvas->span / units[unit].seconds, step = round_step(span * 0.7, frame);
    for (int i = 0; i <= (int)(span / step + 1e-9); i++) {
        double x = x_at(canvas, i * step * units[unit].seconds);
        g_string_append_printf(out, "<path class='rule' d='M%.1f %dv5' stroke='#222'/>", x, frame->bottom);
        g_string_append_printf(out, "<text x='%.1f' y='%d' text-anchor='middle'>%g</text>\n", x,
                               frame->bottom + 18, i * step);
    }
    g_autofree char *start = utc_text(canvas->chart->bins.start);
    g_string_append_printf(out, "<path class='rule' d='M%d %dV%dH%d' fill='none' stroke='#222'/>",
                           frame->left, frame->top, frame->bottom, frame->right);
    g_string_append_printf(out, "<text class='axis' x='%d' y='%d' text-anchor='middle'>%s from %s</text>\n",
                           (frame->left + frame->right) / 2, frame->bottom + 37, units[unit].name, start);
}

/* Where a bin starts; the one after the last starts at the end of the run. */
static double edge_of(const Canvas *canvas, uint32_t bin)
{
    const TimeBins *bins = &canvas->chart->bins;
    return x_at(canvas, (double)MIN(bin * bins->seconds, bins->end - bins->start));
}

/* Fills from the axis up to the top of the stack so far, so areas are drawn from the highest down. */
static void draw_area(const Canvas *canvas, const double *tops, int colour)
{
    uint32_t count = canvas->chart->bins.count;
    g_string_append_printf(canvas->out, "<path class='area c%d' fill='%s' d='M%d %d", colour, colours[colour],
                           canvas->frame->left, canvas->frame->bottom);
    for (uint32_t bin = 0; bin < count; bin++) {
        double y = round(y_at(canvas, tops[bin]) * 2) / 2;
        while (bin + 1 < count && round(y_at(canvas, tops[bin + 1]) * 2) / 2 == y)
            bin++;
        g_string_append_printf(canvas->out, "V%gH%.1f", y, edge_of(canvas, bin + 1));
    }
    g_string_append_printf(canvas->out, "V%dz'", canvas->frame->bottom);
}

static void draw_line(const Canvas *canvas, const Series *series)
{
    g_string_append_printf(canvas->out,
                           "<path class='line c%d' fill='none' stroke='%s' stroke-linecap='round' "
                           "stroke-linejoin='round' %s d='",
                           series->colour, colours[series->colour],
                           series->style == SERIES_DASHED  ? "stroke-dasharray='5 4'"
                           : series->colour == COLOUR_REST ? "stroke-width='1'"
                                                           : "stroke-width='1.8'");
    const float *values = series->values;
    uint32_t count = canvas->chart->bins.count;
    for (uint32_t bin = 0; bin < count; bin++) {
        bool begins = bin == 0 || isnan(values[bin - 1]);
        if (isnan(values[bin]) ||
            (!begins && bin + 1 < count && values[bin - 1] == values[bin] && values[bin] == values[bin + 1]))
            continue;
        /* A point on its own is a line of no length, which a round cap makes a dot. */
        g_string_append_printf(canvas->out, "%c%.1f %.1f%s", begins ? 'M' : 'L',
                               (edge_of(canvas, bin) + edge_of(canvas, bin + 1)) / 2,
                               y_at(canvas, values[bin]), begins ? "h0" : "");
    }
    g_string_append_c(canvas->out, '\'');
}

static void end_path(GString *out, const Series *series)
{
    g_string_append(out, "><title>");
    markup_append(out, series->name ?: "");
    g_string_append(out, "</title></path>\n");
}

static void draw_series(const Canvas *canvas)
{
    const Chart *chart = canvas->chart;
    double tops[MAX_BINS] = {0};
    for (guint i = 0; i < chart->series->len; i++)
        for (uint32_t bin = 0; series_at(chart, i)->style == SERIES_AREA && bin < MAX_BINS; bin++)
            tops[bin] += series_at(chart, i)->values[bin];
    for (int areas = 1; areas >= 0; areas--) {
        for (guint i = chart->series->len; i-- > 0;) {
            const Series *series = series_at(chart, i);
            if ((series->style == SERIES_AREA) != areas)
                continue;
            if (areas)
                draw_area(canvas, tops, series->colour);
            else
                draw_line(canvas, series);
            end_path(canvas->out, series);
            for (uint32_t bin = 0; areas && bin < MAX_BINS; bin++)
                tops[bin] -= series->values[bin];
        }
    }
}

static void draw_unknown(const Canvas *canvas)
{
    const Chart *chart = canvas->chart;
    const Frame *frame = canvas->frame;
    for (uint32_t bin = 0; bin < chart->bins.count; bin++) {
        if (!chart->unknown[bin])
            continue;
        double left = edge_of(canvas, bin);
        while (bin + 1 < chart->bins.count && chart->unknown[bin + 1])
            bin++;
        g_string_append_printf(canvas->out,
                               "<path class='unknown' fill='#e2e2e2' d='M%.1f %dV%dH%.1fV%dz'>"
                               "<title>Not known</title></path>\n",
                               left, frame->top, frame->bottom, edge_of(canvas, bin + 1), frame->top);
    }
}

static void draw_legend(const Canvas *canvas)
{
    GString *out = canvas->out;
    int x = canvas->frame->right + 18, y = canvas->frame->top + 4;
    for (guint i = 0; i < canvas->chart->series->len; i++) {
        const Series *series = series_at(canvas->chart, i);
        if (series->name == NULL)
            continue;
        g_string_append_printf(out, "<path d='M%d %dh16' stroke='%s' stroke-width='%d'%s/>", x, y,
                               colours[series->colour], series->style == SERIES_AREA ? 12 : 2,
                               series->style == SERIES_DASHED ? " stroke-dasharray='5 4'" : "");
        g_string_append_printf(out, "<text class='legend' x='%d' y='%d'>", x + 22, y + 4);
        append_fitted(out, series->name, LEGEND_EMS);
        g_string_append(out, "</text>\n");
        y += LEGEND_STEP;
    }
}

static Canvas canvas_for(const GPtrArray *charts, const Frame *frame, GString *out)
{
    Canvas canvas = {out, frame, .y = y_axis(charts, frame), .span = 1};
    for (guint i = 0; i < charts->len; i++) {
        const TimeBins *bins = &((const Chart *)charts->pdata[i])->bins;
        canvas.span = fmax(canvas.span, (double)(bins->end - bins->start));
    }
    return canvas;
}

static void draw_plot(const Canvas *canvas)
{
    draw_unknown(canvas);
    draw_y_axis(canvas);
    draw_series(canvas);
    draw_x_axis(canvas);
}

void charts_draw(const GPtrArray *charts, GString *out)
{
    Canvas canvas = canvas_for(charts, &large, out);
    guint height = large.height * charts->len;
    g_string_append_printf(
        out,
        "<svg xmlns='http://www.w3.org/2000/svg' width='%d' height='%u' viewBox='0 0 %d %u' "
        "font-family='sans-serif' font-size='12' fill='#222'>\n"
        "<rect width='100%%' height='100%%' fill='white'/>\n",
        large.width, height, large.width, height);
    for (guint i = 0; i < charts->len; i++) {
        canvas.chart = charts->pdata[i];
        g_string_append_printf(out,
                               "<g transform='translate(0 %u)'>\n"
                               "<text class='title' x='%d' y='22' font-size='14' font-weight='bold'>",
                               large.height * i, large.left);
        append_fitted(out, canvas.chart->title, TITLE_EMS);
        g_string_append_printf(out,
                               "</text>\n<text class='axis' transform='translate(18 %d) rotate(-90)' "
                               "text-anchor='middle'>%s</text>\n",
                               (large.top + large.bottom) / 2, canvas.chart->y_label);
        draw_plot(&canvas);
        draw_legend(&canvas);
        g_string_append(out, "</g>\n");
    }
    g_string_append(out, "</svg>\n");
}

void chart_draw_small(const GPtrArray *charts, guint index, GString *out)
{
    Canvas canvas = canvas_for(charts, &small, out);
    canvas.chart = charts->pdata[index];
    g_string_append_printf(out, "<svg class='chart' viewBox='0 0 %d %d' role='img' aria-label='%s of ",
                           small.width, small.height, canvas.chart->y_label);
    markup_append(out, canvas.chart->title);
    g_string_append(out, "'>\n");
    draw_plot(&canvas);
    g_string_append(out, "</svg>\n");
}
