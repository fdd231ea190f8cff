/* Telling each of the cycles' warnings once, however many cycles give it. */
#pragma once

#include <glib.h>

/* All zeroes is one that has told nothing. */
typedef struct {
    GHashTable *told;
} Warnings;

void warnings_clear(Warnings *warnings);
/* Calls back with those of a cycle's warnings (of char *, or NULL) that are new. Past the first few, one more
 * line counts the rest. */
void warnings_tell(Warnings *warnings, const GPtrArray *of_cycle, void (*tell)(const char *format, ...));
/* The same, to a daemon's log. */
void warnings_log(Warnings *warnings, const GPtrArray *of_cycle);
