/* The notation of transfer_output_remaps: "name = path; name = path". */
#pragma once

#include <glib.h>

/* From each name to its path, or NULL if an item is not of that form. A backslash protects the next
 * character. Of two items with one name, the first counts. */
GHashTable *remaps_parse(const char *text);
