/* HTCondor's notation for a job's arguments and environment: words apart by white space, where single
 * quotes protect white space and a doubled one stands for itself. */
#pragma once

#include <glib.h>

/* NULL if a quote is left open. */
GStrv words_split(const char *text, GError **error);
/* Adds one word, quoted if need be. */
void words_append(GString *text, const char *word);

/* The older notations have no quotes. Each piece is trimmed, and empty ones are left out. */
GStrv words_split_plain(const char *text, const char *separators);
