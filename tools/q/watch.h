/* haggle q -watch: a listing again and again. */
#pragma once

#include <glib.h>
#include <stdbool.h>

extern const GOptionEntry watch_options[];

/* Without -watch, returns at once. With it, returns true in a new process for each listing, which is to print
 * it and exit. The first process ends if the first listing fails, and outlasts any later failure. */
bool watch_if_asked(char *const *operands, GError **error);
