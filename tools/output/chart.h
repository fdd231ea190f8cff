/* A plot over time, as SVG with no script and no outside reference. */
#pragma once

#include "simulator/outcome.h"

enum {
    /* Series that have a colour of their own. */
    CHART_COLOURS = 10,
    COLOUR_REST = CHART_COLOURS,
    COLOUR_INK,
};

typedef enum {
    SERIES_AREA, /* stacked on those before it */
    SERIES_LINE, /* with gaps where a value is NAN */
    SERIES_DASHED,
} SeriesStyle;

typedef struct {
    char *name; /* NULL to leave it out of the legend */
    SeriesStyle style;
    int colour;
    float values[MAX_BINS];
} Series;

typedef struct {
    int64_t start, end;
    int64_t seconds; /* of each; the last may be shorter */
    uint32_t count;
} TimeBins;

typedef struct {
    char *title;
    const char *y_label;
    bool logarithmic;
    TimeBins bins;
    bool unknown[MAX_BINS]; /* shaded, so that it is not read as 0 */
    GArray *series;
} Chart;

Chart *chart_new(const char *title, const char *y_label, TimeBins bins);
void chart_free(Chart *chart);

/* With values of 0, and valid until the next is added. */
Series *chart_add(Chart *chart, const char *name, SeriesStyle style, int colour);

/* Appends one <svg> with the charts below one another, all on the same axes. */
void charts_draw(const GPtrArray *charts, GString *out);
/* Appends one of them as a small <svg> on those same axes, for a page that gives it a title and a legend. Its
 * parts have classes, for the page's own colours. */
void chart_draw_small(const GPtrArray *charts, guint index, GString *out);

/* Appends users' text so that it stays text, in an element or an attribute. */
void markup_append(GString *out, const char *text);
