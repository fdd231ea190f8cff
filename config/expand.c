/* Finding references, and replacing them. What a reference gives is never scanned again. */
#include "config/macros-private.h"

#include <string.h>

/* Work is counted in bytes scanned, so that references which multiply stop even if they give nothing. */
enum {
    WORK_PER_REFERENCE = 128,
    MAX_WORK = 8 * MACRO_MAX_VALUE_BYTES,
};

struct Expansion {
    const Macros *macros;
    size_t work;
    unsigned depth;
    const char *open_names[MACRO_MAX_NESTING + 1];
    unsigned open_count;
};

const char *macro_closing_parenthesis(const char *open)
{
    unsigned depth = 0;
    for (const char *c = open; c != NULL && depth <= MACRO_MAX_NESTING; c = strpbrk(c + 1, "()")) {
        if (*c == '(')
            depth++;
        else if (--depth == 0)
            return c;
    }
    return NULL;
}

bool macro_reference_next(const char *text, MacroReference *reference)
{
    for (const char *dollar = strchr(text, '$'); dollar != NULL; dollar = strchr(dollar + 1, '$')) {
        if (dollar[1] == '$') {
            dollar++;
            continue;
        }
        const char *open = dollar + 1;
        while (g_ascii_isalpha(*open) || *open == '_')
            open++;
        const char *close = *open == '(' ? macro_closing_parenthesis(open) : NULL;
        if (close != NULL) {
            *reference = (MacroReference){dollar, open + 1, close};
            return true;
        }
    }
    return false;
}

char *macro_cut(char *text, char separator)
{
    int depth = 0;
    bool quoted = false;
    for (char *c = text; *c != '\0'; c++) {
        if (*c == '"') {
            quoted = !quoted;
        } else if (!quoted && depth == 0 && *c == separator) {
            *c = '\0';
            return c + 1;
        } else if (!quoted) {
            depth += (*c == '(' || *c == '{') - (*c == ')' || *c == '}');
        }
    }
    return NULL;
}

static bool append(GString *out, const char *text, size_t length, GError **error)
{
    if (out->len + length > MACRO_MAX_VALUE_BYTES)
        return macro_fail(error, CONFIG_ERROR_LIMIT, "the value is longer than %d MiB",
                          MACRO_MAX_VALUE_BYTES >> 20);
    g_string_append_len(out, text, (gssize)length);
    return true;
}

static bool is_plain(const MacroReference *reference)
{
    return reference->body == reference->start + strlen("$(");
}

static char *copy_body(const MacroReference *reference)
{
    return g_strndup(reference->body, reference->close - reference->body);
}

char *macro_substitute(const char *text, MacroReplacement replacement, void *data, GError **error)
{
    g_autoptr(GString) out = g_string_new(NULL);
    MacroReference reference;
    while (macro_reference_next(text, &reference)) {
        g_autofree char *name = copy_body(&reference);
        const char *otherwise = macro_cut(name, ':');
        const char *value = is_plain(&reference) ? replacement(name, data) : NULL;
        if (!append(out, text, (value ? reference.start : reference.body) - text, error))
            return NULL;
        text = value ? reference.close + 1 : reference.body;
        if (value != NULL && *value == '\0')
            value = otherwise;
        if (value != NULL && !append(out, value, strlen(value), error))
            return NULL;
    }
    return append(out, text, strlen(text), error) ? g_string_free(g_steal_pointer(&out), false) : NULL;
}

static bool expand(Expansion *expansion, GString *out, const char *text, GError **error);

static bool expand_macro(Expansion *expansion, GString *out, const char *name, const char *value,
                         GError **error)
{
    for (unsigned i = 0; i < expansion->open_count; i++)
        if (macro_name_equal(expansion->open_names[i], name))
            return macro_fail(error, CONFIG_ERROR_INVALID, "%s refers to itself through %s", name,
                              expansion->open_names[expansion->open_count - 1]);
    expansion->open_names[expansion->open_count++] = name;
    bool expanded = expand(expansion, out, value, error);
    expansion->open_count--;
    return expanded;
}

/* For text that only looks like a reference. There may still be some inside it. */
static bool expand_as_text(Expansion *expansion, GString *out, const MacroReference *reference,
                           GError **error)
{
    g_autofree char *body = copy_body(reference);
    return append(out, reference->start, reference->body - reference->start, error) &&
           expand(expansion, out, body, error) && append(out, ")", 1, error);
}

static bool expand_plain(Expansion *expansion, GString *out, const MacroReference *reference, GError **error)
{
    g_autofree char *body = copy_body(reference);
    const char *otherwise = macro_cut(body, ':');
    g_autofree char *computed = NULL;
    if (strchr(body, '$') != NULL && (computed = expansion_text(expansion, body, error)) == NULL)
        return false;
    const char *name = computed ? computed : body;
    if (*name != '\0' && !macro_name_is_valid(name))
        return expand_as_text(expansion, out, reference, error);
    if (macro_name_equal(name, "DOLLAR"))
        return append(out, "$", 1, error);
    const char *value = macros_raw_value(expansion->macros, name);
    if (value != NULL && *value != '\0')
        return expand_macro(expansion, out, name, value, error);
    return otherwise == NULL || expand(expansion, out, otherwise, error);
}

static bool expand_call(Expansion *expansion, GString *out, const MacroReference *reference, GError **error)
{
    g_autofree char *function = g_strndup(reference->start + 1, reference->body - reference->start - 2);
    if (!macro_function_exists(function))
        return expand_as_text(expansion, out, reference, error);
    g_autofree char *body = copy_body(reference);
    g_autofree char *arguments = expansion_text(expansion, body, error);
    g_autofree char *result = arguments ? macro_function_call(expansion, function, arguments, error) : NULL;
    return result != NULL && append(out, result, strlen(result), error);
}

static bool expand(Expansion *expansion, GString *out, const char *text, GError **error)
{
    expansion->work += WORK_PER_REFERENCE + strlen(text);
    if (expansion->work > MAX_WORK)
        return macro_fail(error, CONFIG_ERROR_LIMIT, "the value takes too many references to expand");
    if (expansion->depth == MACRO_MAX_NESTING)
        return macro_fail(error, CONFIG_ERROR_LIMIT, "references nest more than %d deep", MACRO_MAX_NESTING);
    expansion->depth++;
    MacroReference reference;
    while (macro_reference_next(text, &reference)) {
        expansion->work += WORK_PER_REFERENCE;
        if (!append(out, text, reference.start - text, error) ||
            !(is_plain(&reference) ? expand_plain : expand_call)(expansion, out, &reference, error))
            return false;
        text = reference.close + 1;
    }
    expansion->depth--;
    return append(out, text, strlen(text), error);
}

const UserMaps *expansion_user_maps(const Expansion *expansion)
{
    return macros_user_maps(expansion->macros);
}

char *expansion_text(Expansion *expansion, const char *text, GError **error)
{
    GString *out = g_string_new(NULL);
    return g_string_free(out, !expand(expansion, out, text, error));
}

char *expansion_value(Expansion *expansion, const char *name, const char *otherwise, GError **error)
{
    const char *value = macros_raw_value(expansion->macros, name);
    if (value == NULL)
        return g_strdup(otherwise);
    GString *out = g_string_new(NULL);
    return g_string_free(out, !expand_macro(expansion, out, name, value, error));
}

char *macros_expand(const Macros *macros, const char *text, GError **error)
{
    if (strchr(text, '$') == NULL)
        return g_strdup(text);
    return expansion_text(&(Expansion){.macros = macros}, text, error);
}

GStrv macro_split_list(const char *text)
{
    static const char separators[] = ", \t\n";
    GPtrArray *items = g_ptr_array_new();
    for (text += strspn(text, separators); *text != '\0'; text += strspn(text, separators)) {
        size_t length = strcspn(text, separators);
        g_ptr_array_add(items, g_strndup(text, length));
        text += length;
    }
    g_ptr_array_add(items, NULL);
    return (GStrv)g_ptr_array_free(items, false);
}
