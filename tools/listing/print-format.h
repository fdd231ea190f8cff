/* The files of -print-format, which lay out a table. print-format.c reads one, and print-format-table.c
 * follows it. */
#pragma once

#include "tools/listing/fields.h"
#include "tools/listing/renderers.h"

typedef struct {
    char *heading;
    const Expr *expr;
    Fields *printed;          /* for PRINTF; or NULL */
    const Renderer *renderer; /* or NULL */
    size_t width;             /* 0 to fit the values */
    bool is_right_aligned, is_cut, has_no_prefix, has_no_suffix;
    char *fallback; /* for a value that is missing; or NULL */
} PrintColumn;

typedef struct {
    GArray *columns;       /* of PrintColumn */
    GPtrArray *conditions; /* of const Expr */
    GPtrArray *sort_keys;  /* of const Expr */
    guint64 descending;    /* a bit for each of those */
    bool has_title, has_headings, has_summary, has_labels;
    char *label_separator, *record_prefix, *record_suffix, *field_prefix, *field_suffix;
} PrintFormat;

/* An error names the line. */
PrintFormat *print_format_read(const char *path, GError **error);
void print_format_free(PrintFormat *format);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(PrintFormat, print_format_free)

/* Prints the headings and the rows. The title and the summary are the command's. */
void print_format_print(const PrintFormat *format, const GPtrArray *ads, Evaluator *evaluator);
