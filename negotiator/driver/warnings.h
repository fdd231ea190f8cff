/* Telling each of the cycles' warnings once, however many cycles give it. */
#pragma once

#include <glib.h>

typedef void (*WarnFunc)(const char *format, ...);

/* All zeroes is one that has told nothing. */
typedef struct {
    GHashTable *told;
} Warnings;

void warnings_clear(Warnings *warnings);
/* Calls back with those of a cycle's warnings (of char *, or NULL) that are new. Past the first few, one more
 * line counts the rest. */
void warnings_tell(Warnings *warnings, const GPtrArray *of_cycle, WarnFunc tell);
/* The WarnFunc of a daemon. */
void warn_in_log(const char *format, ...) G_GNUC_PRINTF(1, 2);
