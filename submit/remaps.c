#include "submit/remaps.h"

#include <string.h>

/* Reads up to one of `ends`, and leaves *text there. */
static char *read_field(const char **text, const char *ends)
{
    GString *field = g_string_new(NULL);
    for (; strchr(ends, **text) == NULL; ++*text) {
        *text += **text == '\\' && (*text)[1] != '\0';
        g_string_append_c(field, **text);
    }
    return g_strstrip(g_string_free(field, FALSE));
}

GHashTable *remaps_parse(const char *text)
{
    g_autoptr(GHashTable) remaps = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    while (*(text += strspn(text, "; \t")) != '\0') {
        g_autofree char *name = read_field(&text, "=;");
        if (*text++ != '=')
            return NULL;
        g_autofree char *path = read_field(&text, ";");
        if (*name == '\0' || *path == '\0')
            return NULL;
        if (!g_hash_table_contains(remaps, name))
            g_hash_table_insert(remaps, g_steal_pointer(&name), g_steal_pointer(&path));
    }
    return g_steal_pointer(&remaps);
}
