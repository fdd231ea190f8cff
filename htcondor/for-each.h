#pragma once

#include <glib.h>

/* Sets `value` to each value of a GHashTable. The body may remove it with g_hash_table_iter_remove(iter). */
#define FOR_EACH(table, value)                                                          \
    for (GHashTableIter state, *iter = (g_hash_table_iter_init(&state, table), &state); \
         g_hash_table_iter_next(iter, NULL, (gpointer *)&(value));)
