/* Standard output and standard error.
 *
 * Results go through stdio's stdout, so printf() mixes with these calls. A write that fails ends the
 * program: quietly if the reader has gone, otherwise with a message and status 1. */
#pragma once

#include <glib.h>
#include <stdbool.h>

/* An error in this domain is a wrong call, and gives exit status 2. Any other gives 1. */
#define USAGE_ERROR (usage_error_quark())
GQuark usage_error_quark(void);

/* Sets a USAGE_ERROR, and returns false. */
bool usage_error(GError **error, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* main() calls these two. Flush also before waiting for anything. */
void output_open(void);
void output_flush(void);
/* The last flush, where a reader that has gone must not change the exit status. */
void output_flush_if_read(void);

void output_text(const char *text);
void output_printf(const char *format, ...) G_GNUC_PRINTF(1, 2);

/* Writes the buffer and empties it: the fast way to print many small pieces. */
void output_drain(GString *buffer);

/* For text that quotes users' data: as above, made safe by terminal_append_lines(). */
void output_safe_printf(const char *format, ...) G_GNUC_PRINTF(1, 2);

/* A line on standard error, made safe. A warning starts with "haggle: ". Any thread may call these. */
void output_warning(const char *format, ...) G_GNUC_PRINTF(1, 2);
void output_note(const char *format, ...) G_GNUC_PRINTF(1, 2);
/* From now on those lines are pushed here, as char * and without "haggle: ", and not printed. */
void output_divert_warnings(GAsyncQueue *lines);
