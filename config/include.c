/* The statements that read other text: include and use. */
#include "config/macros-private.h"

#include <string.h>

typedef struct {
    bool optional;
    bool command;
    char *cache; /* holds a command's output */
    char *target;
} Inclusion;

static void inclusion_clear(Inclusion *inclusion)
{
    g_free(inclusion->cache);
    g_free(inclusion->target);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Inclusion, inclusion_clear)

static bool parse_inclusion(const Macros *macros, const char *options, const char *target,
                            Inclusion *inclusion, GError **error)
{
    g_autofree char *expanded = macros_expand(macros, options, error);
    if (expanded == NULL || (inclusion->target = macros_expand(macros, target, error)) == NULL)
        return false;
    g_auto(GStrv) words = macro_split_list(expanded);
    for (char **word = words; *word != NULL; word++) {
        if (macro_name_equal(*word, "ifexist") || macro_name_equal(*word, "ifexists"))
            inclusion->optional = true;
        else if (macro_name_equal(*word, "command") || macro_name_equal(*word, "output"))
            inclusion->command = true;
        else if (macro_name_equal(*word, "into") && inclusion->command && !inclusion->cache && word[1])
            inclusion->cache = g_strdup(*++word);
        else
            return macro_fail(error, CONFIG_ERROR_INVALID, "include has no option \"%.200s\"", *word);
    }
    if (g_str_has_suffix(g_strstrip(inclusion->target), "|")) {
        inclusion->command = true;
        inclusion->target[strlen(inclusion->target) - 1] = '\0';
        g_strchomp(inclusion->target);
    }
    return true;
}

static char *load_command(const MacroDialect *dialect, const Inclusion *inclusion, GError **error)
{
    if (inclusion->cache != NULL && g_file_test(inclusion->cache, G_FILE_TEST_EXISTS))
        return macro_load_file(inclusion->cache, error);
    if (!dialect->run_commands) {
        macro_fail(error, CONFIG_ERROR_COMMAND, "did not run the command \"%.200s\"", inclusion->target);
        return NULL;
    }
    g_autofree char *text = macro_load_command(inclusion->target, error);
    if (text != NULL && inclusion->cache != NULL && !g_file_set_contents(inclusion->cache, text, -1, error))
        return NULL;
    return g_steal_pointer(&text);
}

char *macro_locate(const char *path, MacroOrigin origin)
{
    g_autofree char *folder = g_path_get_dirname(origin.source);
    g_autofree char *beside = g_build_filename(folder, path, NULL);
    if (g_path_is_absolute(path) || g_file_test(path, G_FILE_TEST_EXISTS) ||
        !g_file_test(beside, G_FILE_TEST_EXISTS))
        return g_strdup(path);
    return g_steal_pointer(&beside);
}

void macro_note_location(const MacroDialect *dialect, MacroOrigin origin, const char *path, const char *found)
{
    if (!g_str_equal(path, found))
        macro_note_extension(dialect, origin, "a path from the folder of the file that names it",
                             "Write the whole path, which may start with $(CONFIG_ROOT).");
}

static bool has_room(MacroReader *reader, GError **error)
{
    if (reader->depth > MACRO_MAX_INCLUDE_DEPTH)
        return macro_fail(error, CONFIG_ERROR_LIMIT, "includes nest more than %d deep",
                          MACRO_MAX_INCLUDE_DEPTH);
    if (++reader->sources > MACRO_MAX_SOURCES)
        return macro_fail(error, CONFIG_ERROR_LIMIT, "more than %d includes", MACRO_MAX_SOURCES);
    return true;
}

bool macro_include(MacroReader *reader, const char *options, const char *target, MacroOrigin origin,
                   GError **error)
{
    g_auto(Inclusion) inclusion = {0};
    if (!has_room(reader, error) || !parse_inclusion(reader->macros, options, target, &inclusion, error))
        return macro_origin_blame(origin, error);
    g_autoptr(GError) failure = NULL;
    g_autofree char *source =
        inclusion.command ? g_strdup(inclusion.target) : macro_locate(inclusion.target, origin);
    g_autofree char *text = inclusion.command ? load_command(reader->dialect, &inclusion, &failure)
                                              : macro_load_source(reader->dialect, source, &failure);
    macro_note_location(reader->dialect, origin, inclusion.target, source);
    if (text != NULL)
        return macro_reader_read(reader, text, (MacroOrigin){source, 0}, false, error);
    if (!inclusion.optional) {
        g_propagate_error(error, g_steal_pointer(&failure));
        return macro_origin_blame(origin, error);
    }
    if (!g_error_matches(failure, G_FILE_ERROR, G_FILE_ERROR_NOENT))
        macro_warn(reader->dialect, origin, "%s", failure->message);
    return true;
}

/* In a template, $(2) is the second argument and $(2+) is the second and those after it. */
static GHashTable *template_arguments(char *list)
{
    GHashTable *arguments = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    for (int position = 1; list != NULL && position <= 9; position++) {
        g_hash_table_insert(arguments, g_strdup_printf("%d+", position), g_strdup(g_strstrip(list)));
        char *rest = macro_cut(list, ',');
        g_hash_table_insert(arguments, g_strdup_printf("%d", position), g_strdup(g_strchomp(list)));
        list = rest;
    }
    return arguments;
}

static const char *argument_value(const char *name, void *arguments)
{
    const char *value = g_hash_table_lookup(arguments, name);
    return value == NULL && g_ascii_isdigit(*name) ? "" : value;
}

static bool use_template(MacroReader *reader, const char *category, const char *name, char *argument_list,
                         MacroOrigin origin, GError **error)
{
    const char *template = reader->dialect->find_template(category, name, origin, reader->dialect->data);
    if (template == NULL)
        return true;
    g_autoptr(GHashTable) arguments = template_arguments(argument_list);
    g_autofree char *text = macro_substitute(template, argument_value, arguments, error);
    if (text == NULL || !has_room(reader, error))
        return macro_origin_blame(origin, error);
    return macro_reader_read(reader, text, origin, true, error);
}

bool macro_use(MacroReader *reader, const char *category, const char *templates, MacroOrigin origin,
               GError **error)
{
    static const char separators[] = ", \t";
    g_autofree char *list = macros_expand(reader->macros, templates, error);
    if (list == NULL)
        return macro_origin_blame(origin, error);
    for (const char *c = list + strspn(list, separators); *c != '\0'; c += strspn(c, separators)) {
        g_autofree char *name = g_strndup(c, strcspn(c, ", \t("));
        c += strlen(name);
        c += strspn(c, " \t");
        const char *close = *c == '(' ? macro_closing_parenthesis(c) : NULL;
        if (*c == '(' && close == NULL) {
            macro_fail(error, CONFIG_ERROR_INVALID, "the arguments of %.200s lack a closing )", name);
            return macro_origin_blame(origin, error);
        }
        g_autofree char *arguments = close ? g_strndup(c + 1, close - c - 1) : NULL;
        c = close ? close + 1 : c;
        if (!use_template(reader, category, name, arguments, origin, error))
            return false;
    }
    return true;
}
