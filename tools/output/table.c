#include "tools/output/table.h"

#include "tools/output/output.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

enum {
    NARROWEST = 12,
    /* One huge cell overflows its column, so that the output does not grow as rows times its size. */
    WIDEST = 200,
};

typedef struct {
    size_t start; /* in the table's text */
    uint32_t width;
    Style style;
} TableCell;

typedef struct {
    Alignment alignment;
    size_t width;
} ColumnShape;

struct Table {
    GString *text; /* the cells, each ending in NUL */
    GArray *cells;
    size_t count;
    ColumnShape *columns;
    TableLayout layout;
    bool has_headings;
};

static struct {
    TableFunc show;
    void *data;
} diversion;

Table *table_new(const TableColumn *columns, size_t count)
{
    Table *table = g_new(Table, 1);
    *table = (Table){g_string_new(NULL),
                     g_array_new(false, false, sizeof(TableCell)),
                     count,
                     g_new0(ColumnShape, count),
                     LAYOUT_HAGGLE,
                     columns[0].heading != NULL};
    for (size_t i = 0; i < count; i++) {
        table->columns[i].alignment = columns[i].alignment;
        if (table->has_headings) {
            table_add(table, columns[i].heading);
            table_style(table, STYLE_BOLD);
        }
    }
    return table;
}

void table_free(Table *table)
{
    if (table == NULL)
        return;
    g_string_free(table->text, true);
    g_array_unref(table->cells);
    g_free(table->columns);
    g_free(table);
}

void table_add(Table *table, const char *text)
{
    TableCell cell = {.start = table->text->len};
    cell.width = terminal_append(table->text, text ? text : "");
    g_string_append_c(table->text, '\0');
    ColumnShape *column = &table->columns[table->cells->len % table->count];
    column->width = MAX(column->width, MIN(cell.width, WIDEST));
    g_array_append_val(table->cells, cell);
}

void table_addf(Table *table, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    table_add(table, text);
}

void table_add_integer(Table *table, int64_t number)
{
    char text[24];
    snprintf(text, sizeof text, "%" PRId64, number);
    table_add(table, text);
}

void table_style(Table *table, Style style)
{
    g_array_index(table->cells, TableCell, table->cells->len - 1).style = style;
}

void table_set_layout(Table *table, TableLayout layout)
{
    table->layout = layout;
}

static void narrow_columns(ColumnShape *columns, size_t count, size_t gap, size_t width)
{
    size_t total = gap * (count - 1);
    for (size_t i = 0; i < count; i++)
        total += columns[i].width;
    for (; total > width; total--) {
        ColumnShape *widest = NULL;
        for (ColumnShape *column = columns; column < columns + count; column++)
            if (column->alignment != ALIGN_RIGHT && column->width > (widest ? widest->width : NARROWEST))
                widest = column;
        if (widest == NULL)
            return;
        widest->width--;
    }
}

static void append_spaces(GString *line, size_t count)
{
    g_string_set_size(line, line->len + count);
    memset(line->str + line->len - count, ' ', count);
}

static void append_cut(GString *line, const char *text, size_t width)
{
    size_t used = width - 1;
    g_string_append_len(line, text, (gssize)terminal_fit(text, &used));
    g_string_append(line, "…");
    append_spaces(line, width - 1 - used);
}

static void append_wrapped(GString *line, const char *text, size_t width, size_t indent)
{
    for (;;) {
        size_t used = width;
        size_t length = terminal_fit(text, &used);
        const char *space = text[length] != '\0' ? memrchr(text, ' ', length + 1) : NULL;
        if (space != NULL)
            length = space - text;
        g_string_append_len(line, text, (gssize)length);
        text += length + strspn(text + length, " ");
        if (*text == '\0')
            return;
        g_string_append_c(line, '\n');
        append_spaces(line, indent);
    }
}

static void append_cell(GString *line, const char *text, const TableCell *cell, const ColumnShape *column,
                        size_t indent, size_t gap, bool must_fit)
{
    size_t spare = column->width - MIN(cell->width, column->width);
    if (column->alignment == ALIGN_RIGHT)
        append_spaces(line, spare);
    if (cell->style != STYLE_PLAIN)
        g_string_append(line, terminal_style(cell->style));
    if (!must_fit || cell->width <= column->width)
        g_string_append(line, text);
    else if (column->alignment == ALIGN_PROSE)
        append_wrapped(line, text, column->width, indent);
    else
        append_cut(line, text, column->width);
    if (cell->style != STYLE_PLAIN)
        g_string_append(line, terminal_style(STYLE_PLAIN));
    append_spaces(line, gap + (column->alignment == ALIGN_RIGHT ? 0 : spare));
}

void table_print_within(const Table *table, size_t width)
{
    g_assert(table->cells->len % table->count == 0);
    g_autofree ColumnShape *columns = g_memdup2(table->columns, table->count * sizeof(ColumnShape));
    size_t gap = table->layout == LAYOUT_HAGGLE ? 2 : 1;
    if (width > 0)
        narrow_columns(columns, table->count, gap, width);

    g_autoptr(GString) line = g_string_new(NULL);
    for (size_t first = 0; first < table->cells->len; first += table->count) {
        size_t indent = 0;
        for (size_t i = 0; i < table->count; i++) {
            const TableCell *cell = &g_array_index(table->cells, TableCell, first + i);
            ColumnShape column = columns[i];
            if (first == 0 && table->layout != LAYOUT_HAGGLE)
                column.alignment = ALIGN_LEFT;
            append_cell(line, table->text->str + cell->start, cell, &column, indent, gap, width > 0);
            indent += column.width + gap;
        }
        size_t length = line->len;
        while (length > 0 && line->str[length - 1] == ' ')
            length--;
        output_drain(g_string_append_c(g_string_truncate(line, length), '\n'));
        if (first == 0 && table->layout == LAYOUT_CONDOR_STATUS)
            output_text("\n");
    }
}

void tables_divert(TableFunc show, void *data)
{
    diversion.show = show;
    diversion.data = data;
}

static void hand_over(const Table *table)
{
    g_autofree ShownCell *cells = g_new(ShownCell, table->cells->len);
    for (guint i = 0; i < table->cells->len; i++) {
        const TableCell *cell = &g_array_index(table->cells, TableCell, i);
        cells[i] = (ShownCell){table->text->str + cell->start, cell->style,
                               table->columns[i % table->count].alignment};
    }
    diversion.show(&(ShownTable){cells, table->count, table->cells->len / table->count, table->has_headings},
                   diversion.data);
}

void table_print(const Table *table)
{
    if (diversion.show != NULL)
        hand_over(table);
    else
        table_print_within(table, terminal_columns(STDOUT_FILENO));
}

void table_print_section(const Table *table, const char *title)
{
    output_printf("%s%s%s\n", terminal_style(STYLE_BOLD), title, terminal_style(STYLE_PLAIN));
    table_print(table);
    output_text("\n");
}
