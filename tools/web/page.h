/* One page as it is written: what was asked for, and HTML in which users' text stays text. */
#pragma once

#include "tools/web/reading.h"

#include <event2/keyvalq_struct.h>

typedef enum {
    STATUS_OK = 200,
    STATUS_SEE_OTHER = 303,
    STATUS_BAD_REQUEST = 400,
    STATUS_FORBIDDEN = 403,
    STATUS_NOT_FOUND = 404,
    STATUS_WRONG_METHOD = 405,
    STATUS_TOO_MANY = 429,
    STATUS_UNAVAILABLE = 503,
} HttpStatus;

typedef struct {
    Reading *reading; /* NULL in the server's own process */
    char *path;
    HttpStatus status;
    const char *title; /* with STATUS_SEE_OTHER, the address to go to */
    GString *html;

    /* Private. */
    struct evkeyvalq query;
    GStringChunk *texts;
    GPtrArray *headings; /* of the open table */
} Page;

/* Of a path and query. Its status is STATUS_BAD_REQUEST if the query is malformed. */
Page *page_new(const char *address, Reading *reading);
void page_free(Page *page);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Page, page_free)

/* NULL if the query lacks it. */
const char *page_parameter(const Page *page, const char *key);

/* The format is markup, and each argument is escaped. */
void page_printf(Page *page, const char *format, ...) G_GNUC_PRINTF(2, 3);
/* Plain text that lasts as long as the page. */
const char *page_text(Page *page, const char *format, ...) G_GNUC_PRINTF(2, 3);
/* To three digits or the whole number, with commas between thousands. */
const char *page_number(Page *page, double number);
/* Such as "1,200 jobs". */
const char *page_counted(Page *page, double count, const char *noun);

/* A relative address, with the token if the request had one. Keys and values follow in pairs, and a pair
 * whose value is NULL is left out. */
const char *page_address(Page *page, const char *path, ...) G_GNUC_NULL_TERMINATED;
/* A link to the answer on a "job", "user" or "machine". */
void page_link(Page *page, const char *kind, const char *name);
/* Opens a form whose address keeps the token. */
void page_begin_form(Page *page, const char *path, const char *class);

/* Sets the title, and writes it as the heading. `kind` goes above it, and may be NULL. */
void page_heading(Page *page, const char *kind, const char *title);
/* Makes the page one that says only this. */
void page_fail(Page *page, HttpStatus status, const char *title, const char *message);
/* One of the large figures within a <dl>. */
void page_figure(Page *page, const char *name, const char *figure, const char *detail);
/* Of char *; nothing if there are none. `subject` follows "2 warnings". */
void page_warnings(Page *page, const char *subject, const GPtrArray *warnings);
/* In place of a list or a chart that has nothing to show. */
void page_empty(Page *page, const char *message);

/* Opens a table, which scrolls sideways if it must, and its body. A heading that starts with # is that of
 * numbers. */
void page_begin_table(Page *page, const char *class, ...) G_GNUC_NULL_TERMINATED;
/* Cells for the table's columns from `first` on. Each carries its heading, for a narrow screen. */
void page_number_cells(Page *page, size_t first, const double *numbers, size_t count);
void page_end_table(Page *page);
/* One of a row of choices. */
void page_tab(Page *page, const char *label, const char *address, bool is_current);
/* A <rect> as high as its <svg>, from one fraction of the width to another. */
void page_bar(Page *page, const char *class, double from, double to);
