/* The set of definitions. */
#include "config/macros-private.h"

#include <string.h>

G_DEFINE_QUARK(haggle_config_error, config_error)

struct Macros {
    GHashTable *by_name;
    GPtrArray *in_order; /* owns them */
    GPtrArray *prefixes; /* each with its dot, the strongest first */
    GStringChunk *texts; /* names, sources and prefixes */
    size_t value_bytes;
    MacroFallback fallback;
    void *fallback_data;
    const UserMaps *user_maps;
};

bool macro_fail(GError **error, ConfigError code, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_propagate_error(error, g_error_new_valist(CONFIG_ERROR, (int)code, format, arguments));
    va_end(arguments);
    return false;
}

char *macro_origin_text(MacroOrigin origin)
{
    return origin.line > 0 ? g_strdup_printf("%s:%u", origin.source, origin.line) : g_strdup(origin.source);
}

bool macro_origin_blame(MacroOrigin origin, GError **error)
{
    g_autofree char *place = macro_origin_text(origin);
    g_prefix_error(error, "%s: ", place);
    return false;
}

guint macro_name_hash(gconstpointer name)
{
    guint hash = 0;
    for (const unsigned char *c = name; *c != '\0'; c++)
        hash = hash * 131 + (*c | ('a' - 'A'));
    return hash;
}

gboolean macro_name_equal(gconstpointer a, gconstpointer b)
{
    return g_ascii_strcasecmp(a, b) == 0;
}

bool macro_name_is_valid(const char *name)
{
    const char *c = name;
    while (g_ascii_isalnum(*c) || *c == '_' || *c == '.' || *c == '/' || *c == '-')
        c++;
    return c != name && *c == '\0';
}

static void macro_free(gpointer data)
{
    Macro *macro = data;
    g_free((char *)macro->value);
    g_free(macro);
}

Macros *macros_new(void)
{
    Macros *macros = g_new0(Macros, 1);
    macros->by_name = g_hash_table_new(macro_name_hash, macro_name_equal);
    macros->in_order = g_ptr_array_new_with_free_func(macro_free);
    macros->prefixes = g_ptr_array_new();
    macros->texts = g_string_chunk_new(4096);
    return macros;
}

void macros_free(Macros *macros)
{
    if (macros == NULL)
        return;
    g_hash_table_unref(macros->by_name);
    g_ptr_array_unref(macros->in_order);
    g_ptr_array_unref(macros->prefixes);
    g_string_chunk_free(macros->texts);
    user_maps_unref(macros->user_maps);
    g_free(macros);
}

void macros_set_fallback(Macros *macros, MacroFallback fallback, void *data)
{
    macros->fallback = fallback;
    macros->fallback_data = data;
}

void macros_add_prefix(Macros *macros, const char *prefix)
{
    g_autofree char *dotted = g_strconcat(prefix, ".", NULL);
    g_ptr_array_insert(macros->prefixes, 0, g_string_chunk_insert(macros->texts, dotted));
}

const char *macros_strip_prefix(const Macros *macros, const char *name)
{
    for (guint i = 0; i < macros->prefixes->len; i++) {
        const char *prefix = macros->prefixes->pdata[i];
        if (g_ascii_strncasecmp(name, prefix, strlen(prefix)) == 0)
            return name + strlen(prefix);
    }
    return name;
}

void macros_set(Macros *macros, const char *name, const char *value, MacroOrigin origin)
{
    char *copy = g_strdup(value);
    Macro *macro = g_hash_table_lookup(macros->by_name, name);
    if (macro == NULL) {
        macro = g_new0(Macro, 1);
        macro->name = g_string_chunk_insert(macros->texts, name);
        g_hash_table_insert(macros->by_name, (char *)macro->name, macro);
        g_ptr_array_add(macros->in_order, macro);
    } else {
        macros->value_bytes -= strlen(macro->value);
        g_free((char *)macro->value);
    }
    macros->value_bytes += strlen(copy);
    macro->value = copy;
    macro->origin.source = origin.source ? g_string_chunk_insert_const(macros->texts, origin.source) : "";
    macro->origin.line = origin.line;
}

typedef struct {
    const Macros *macros;
    const char *name;
} Definition;

static const char *value_so_far(const char *name, void *data)
{
    const Definition *definition = data;
    if (!macro_name_equal(name, definition->name) &&
        !macro_name_equal(name, macros_strip_prefix(definition->macros, definition->name)))
        return NULL;
    const char *value = macros_raw_value(definition->macros, name);
    return value ? value : "";
}

bool macros_define(Macros *macros, const char *name, const char *value, MacroOrigin origin, GError **error)
{
    g_autofree char *whole = macro_substitute(value, value_so_far, &(Definition){macros, name}, error);
    if (whole == NULL)
        return false;
    if (macros->value_bytes + strlen(whole) > MACRO_MAX_TOTAL_BYTES)
        return macro_fail(error, CONFIG_ERROR_LIMIT, "the values come to more than %d MiB",
                          MACRO_MAX_TOTAL_BYTES >> 20);
    macros_set(macros, name, whole, origin);
    return true;
}

const Macro *macros_lookup(const Macros *macros, const char *name)
{
    for (guint i = 0; i < macros->prefixes->len; i++) {
        g_autofree char *prefixed = g_strconcat(macros->prefixes->pdata[i], name, NULL);
        const Macro *macro = g_hash_table_lookup(macros->by_name, prefixed);
        if (macro != NULL)
            return macro;
    }
    return g_hash_table_lookup(macros->by_name, name);
}

const char *macros_raw_value(const Macros *macros, const char *name)
{
    const Macro *macro = macros_lookup(macros, name);
    if (macro != NULL)
        return macro->value;
    return macros->fallback ? macros->fallback(name, macros->fallback_data) : NULL;
}

size_t macros_count(const Macros *macros)
{
    return macros->in_order->len;
}

const Macro *macros_at(const Macros *macros, size_t index)
{
    return macros->in_order->pdata[index];
}

void macros_set_user_maps(Macros *macros, const UserMaps *maps)
{
    const UserMaps *old = macros->user_maps;
    macros->user_maps = user_maps_ref(maps);
    user_maps_unref(old);
}

const UserMaps *macros_user_maps(const Macros *macros)
{
    return macros->user_maps;
}
