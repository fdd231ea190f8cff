#include "tools/listing/print-format.h"

#include "tools/output/terminal.h"

#include <string.h>

static const PrintColumn *column_at(const PrintFormat *format, size_t index)
{
    return &g_array_index(format->columns, PrintColumn, index);
}

/* A doubled character, as in `OR ??`, fills the column. */
static void append_fallback(GString *out, const PrintColumn *column)
{
    const char *text = column->fallback;
    if (strlen(text) != 2 || text[0] != text[1] || column->width < 3) {
        g_string_append(out, text);
        return;
    }
    g_autofree char *filling = g_strnfill(column->width - 2, *text);
    g_string_append_printf(out, "[%s]", filling);
}

static void append_cell(GString *out, const PrintColumn *column, Evaluator *evaluator, const Ad *ad)
{
    Value value = evaluate(evaluator, column->expr, &(Scope){.ad = ad}, NULL);
    if (column->fallback != NULL && value.type == VALUE_UNDEFINED)
        append_fallback(out, column);
    else if (column->renderer != NULL)
        column->renderer->render(out, value);
    else if (column->printed != NULL)
        fields_append(column->printed, out, evaluator, ad);
    else if (value.type == VALUE_STRING)
        g_string_append(out, value.string);
    else
        value_print(out, value, SYNTAX_OLD);
    evaluator_reset(evaluator);
}

/* As terminal_fit(), for any text. Where that is not UTF-8, each byte takes a column. */
static size_t fit(const char *text, size_t *columns)
{
    if (g_utf8_validate(text, -1, NULL))
        return terminal_fit(text, columns);
    return *columns = strnlen(text, *columns);
}

static size_t columns_of(const char *text)
{
    size_t columns = G_MAXINT;
    fit(text, &columns);
    return columns;
}

static void append_padded(GString *out, const char *text, size_t width, bool is_cut, bool is_right_aligned)
{
    size_t used = is_cut ? width : G_MAXINT;
    int bytes = (int)fit(text, &used), spare = (int)(width - MIN(used, width));
    g_string_append_printf(out, "%*s%.*s%*s", is_right_aligned ? spare : 0, "", bytes, text,
                           is_right_aligned ? 0 : spare, "");
}

static void append_row(GString *out, const PrintFormat *format, char **cells, const size_t *widths,
                       bool is_heading)
{
    g_string_append(out, format->record_prefix ?: "");
    for (size_t i = 0; i < format->columns->len; i++) {
        const PrintColumn *column = column_at(format, i);
        if (i > 0 && !column->has_no_prefix)
            g_string_append(out, format->field_prefix ?: "");
        if (format->has_labels)
            g_string_append(g_string_append(out, column->heading), format->label_separator ?: " = ");
        append_padded(out, cells[i], format->has_labels ? column->width : widths[i],
                      column->is_cut && column->width > 0 && !is_heading,
                      column->is_right_aligned && !is_heading);
        if (i + 1 < format->columns->len && !column->has_no_suffix)
            g_string_append(out, format->field_suffix ?: " ");
    }
    listing_drain(g_string_append(out, format->record_suffix ?: "\n"), false);
}

void print_format_print(const PrintFormat *format, const GPtrArray *ads, Evaluator *evaluator)
{
    size_t count = format->columns->len;
    g_autofree size_t *widths = g_new0(size_t, count);
    g_autoptr(GStringChunk) texts = g_string_chunk_new(4096);
    g_autofree char **cells = g_new(char *, (ads->len + (size_t)1) * count); /* row 0 is the headings */
    g_autoptr(GString) out = g_string_new(NULL);
    for (size_t row = 0; row <= ads->len; row++) {
        for (size_t i = 0; i < count; i++) {
            const PrintColumn *column = column_at(format, i);
            if (row == 0)
                g_string_append(out, column->heading);
            else
                append_cell(out, column, evaluator, ads->pdata[row - 1]);
            widths[i] = column->width > 0 ? column->width : MAX(widths[i], columns_of(out->str));
            cells[row * count + i] = g_string_chunk_insert(texts, out->str);
            g_string_truncate(out, 0);
        }
    }
    for (size_t row = format->has_headings && !format->has_labels ? 0 : 1; row <= ads->len; row++)
        append_row(out, format, &cells[row * count], widths, row == 0);
    listing_drain(out, true);
}
