/* Aligned columns. On a terminal the widest text columns are cut to fit; elsewhere nothing is. */
#pragma once

#include "tools/output/terminal.h"

typedef enum {
    ALIGN_LEFT,
    ALIGN_RIGHT, /* for numbers, which are never cut */
    ALIGN_PROSE, /* a last column that wraps on a terminal */
} Alignment;

typedef struct {
    const char *heading; /* NULL in the first column for no line of headings */
    Alignment alignment;
} TableColumn;

typedef struct Table Table;

Table *table_new(const TableColumn *columns, size_t count);
void table_free(Table *table);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Table, table_free)

/* Each adds the next cell, made safe. A row ends with its last column. */
void table_add(Table *table, const char *text);
void table_addf(Table *table, const char *format, ...) G_GNUC_PRINTF(2, 3);
void table_add_integer(Table *table, int64_t number);

/* Colours the cell just added. */
void table_style(Table *table, Style style);

/* HTCondor's tables have one space between columns, and every heading on the left. */
typedef enum {
    LAYOUT_HAGGLE,
    LAYOUT_CONDOR_Q,
    LAYOUT_CONDOR_STATUS, /* with a blank line under the headings */
} TableLayout;
void table_set_layout(Table *table, TableLayout layout);

void table_print(const Table *table);
/* Under a title, and followed by a blank line. */
void table_print_section(const Table *table, const char *title);
/* The same as table_print() for a given width, or 0 for any. */
void table_print_within(const Table *table, size_t width);

/* A table as others than the terminal get it. A paragraph is one cell of prose, with no heading. */
typedef struct {
    const char *text; /* safe for a terminal, but not escaped as markup */
    Style style;
    Alignment alignment;
} ShownCell;
typedef struct {
    const ShownCell *cells; /* row by row */
    size_t columns, rows;
    bool has_headings; /* as the first row */
} ShownTable;
typedef void (*TableFunc)(const ShownTable *table, void *data);

/* From now on table_print() hands each table to the function, and prints nothing. */
void tables_divert(TableFunc show, void *data);
