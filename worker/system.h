/* Small wrappers over system calls. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <sys/types.h>

/* Sets the error to "TEXT: what errno says", and returns false. */
bool system_failure(GError **error, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* The number after `label` in a file of the kernel's, or 0. */
gint64 system_read_figure(const char *path, const char *label);

/* To a regular file. Sets errno if it fails. */
bool system_write_at(int descriptor, const void *bytes, size_t length, off_t offset);
/* Writes to a file of the kernel's, or else sets errno. It allocates nothing. */
bool system_write_text(const char *path, const char *text);

/* A file in memory, or -1. Only this user may open it, though a job can name it in /dev/fd. */
int system_memory_file(const char *name);

/* A number that cannot be guessed from earlier ones. */
guint64 system_random(void);

/* Lets this process open as many files as it may. */
void system_raise_file_limit(void);
/* Undoes that, in a child: programs that use select() fail with more. */
void system_restore_file_limit(void);

/* Seconds on a clock that every process shares, that is never set, and that runs while the machine sleeps. */
double system_clock(void);
