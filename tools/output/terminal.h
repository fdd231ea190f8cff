/* Text that is safe to show, and what the terminal can do. */
#pragma once

#include <glib.h>
#include <stdbool.h>

typedef enum {
    STYLE_PLAIN,
    STYLE_BOLD,
    STYLE_DIM,
    STYLE_GOOD,
    STYLE_WARNING,
    STYLE_BAD,
} Style;

/* Appends text as one line or tsv field: control characters, marks that reorder text and bytes that are
 * not UTF-8 become escapes such as \n and \x1b. Returns the columns that it takes. */
size_t terminal_append(GString *out, const char *text);

/* The same, but line ends and tabs stay. */
void terminal_append_lines(GString *out, const char *text);

/* The bytes at the start of safe text that fit in *columns, which becomes the number that they take. */
size_t terminal_fit(const char *text, size_t *columns);

/* The width of the terminal on a descriptor, or 0 if there is none. */
size_t terminal_columns(int descriptor);

/* The code that starts a style on standard output; STYLE_PLAIN ends it. Empty unless that is a terminal
 * and NO_COLOR is unset. */
const char *terminal_style(Style style);
