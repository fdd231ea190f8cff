/* HTCondor's two ways to write a list of arguments, or of environment settings, as one string.
 * Version 1 splits at spaces and has no quoting. In version 2, single quotes protect spaces, and two
 * of them inside quotes stand for one. */
#pragma once

#include <glib.h>
#include <stdbool.h>

/* NULL if a quote is not closed. */
GStrv arg_list_split(const char *text, bool version_2);
/* In version 2, after a space unless it is the first. */
void arg_list_append(GString *out, const char *word);
