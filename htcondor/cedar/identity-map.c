#include "htcondor/cedar/identity-map.h"

#include "classad/user-map.h"
#include "htcondor/cedar/secret-files.h"

#include <string.h>

typedef struct {
    char *method, *user;
    GRegex *pattern;
} IdentityRule;

static void identity_rule_free(gpointer data)
{
    IdentityRule *rule = data;
    g_free(rule->method);
    g_free(rule->user);
    g_regex_unref(rule->pattern);
    g_free(rule);
}

typedef struct {
    Security *security;
    bool slashes_mark_patterns; /* else every name is a pattern */
} MapReader;

static GRegex *read_name(const MapReader *reader, const char **line)
{
    bool is_literal = reader->slashes_mark_patterns && (*line)[strspn(*line, " \t")] != '/';
    g_autofree char *name = user_map_read_field(line, reader->slashes_mark_patterns ? "\"/" : "\"");
    GRegexCompileFlags flags = G_REGEX_RAW;
    for (; reader->slashes_mark_patterns && !is_literal && (**line == 'i' || **line == 'U'); ++*line)
        flags |= **line == 'i' ? G_REGEX_CASELESS : G_REGEX_UNGREEDY;
    g_autofree char *escaped = is_literal ? g_regex_escape_string(name, -1) : NULL;
    g_autofree char *whole = is_literal ? g_strconcat("\\A", escaped, "\\z", NULL) : NULL;
    return *name != '\0' ? g_regex_new(is_literal ? whole : name, flags, 0, NULL) : NULL;
}

static const char *add_rule(const MapReader *reader, const char *method, const char *rest)
{
    g_autoptr(GRegex) pattern = read_name(reader, &rest);
    g_autofree char *user = user_map_read_field(&rest, "\"");
    if (*user == '\0')
        return "expected three fields, as in: SSL \"^/CN=Ann$\" ann@example.org";
    if (pattern == NULL)
        return "the regular expression is empty or malformed";
    IdentityRule *rule = g_new(IdentityRule, 1);
    *rule = (IdentityRule){g_strdup(method), g_steal_pointer(&user), g_steal_pointer(&pattern)};
    g_ptr_array_add(reader->security->identity_map, rule);
    return NULL;
}

static void read_file(const MapReader *reader, const char *path, bool may_include);

static const char *include(const MapReader *reader, const char *including, const char *rest)
{
    g_autofree char *name = user_map_read_field(&rest, "\"");
    if (*name == '\0')
        return "@include needs a file or a folder";
    g_autofree char *beside = g_path_get_dirname(including);
    g_autofree char *path = g_path_is_absolute(name) ? g_strdup(name) : g_build_filename(beside, name, NULL);
    if (!g_file_test(path, G_FILE_TEST_IS_DIR)) {
        read_file(reader, path, false);
        return NULL;
    }
    g_autoptr(GPtrArray) names = secret_folder_list(reader->security, path);
    for (guint i = 0; i < names->len; i++) {
        g_autofree char *file = g_build_filename(path, names->pdata[i], NULL);
        if (!g_file_test(file, G_FILE_TEST_IS_DIR))
            read_file(reader, file, false);
    }
    return NULL;
}

static void read_file(const MapReader *reader, const char *path, bool may_include)
{
    GPtrArray *warnings = reader->security->warnings;
    g_ptr_array_add(reader->security->identity_map_files, g_strdup(path));
    g_autoptr(GError) error = NULL;
    g_auto(GStrv) lines = secret_file_read_lines(path, &error);
    if (lines == NULL) {
        g_ptr_array_add(warnings, g_strdup_printf("%s; passed over this map of identities", error->message));
        return;
    }
    for (size_t i = 0; lines[i] != NULL; i++) {
        const char *rest = lines[i];
        g_autofree char *method = user_map_read_field(&rest, "\"");
        if (*method == '\0' || *method == '#')
            continue;
        const char *fault = !g_str_equal(method, "@include") ? add_rule(reader, method, rest)
                            : may_include                    ? include(reader, path, rest)
                                                             : "an included file cannot include another";
        if (fault != NULL)
            g_ptr_array_add(warnings,
                            g_strdup_printf("%s:%zu: %s; passed over the line", path, i + 1, fault));
    }
}

bool identity_map_load(Security *security, const Config *config, GError **error)
{
    MapReader reader = {.security = security};
    g_autofree char *path = NULL;
    security->identity_map = g_ptr_array_new_with_free_func(identity_rule_free);
    if (!config_get_string(config, "CERTIFICATE_MAPFILE", &path, error) ||
        !config_get_boolean(config, "CERTIFICATE_MAPFILE_ASSUME_HASH_KEYS", &reader.slashes_mark_patterns,
                            error))
        return false;
    if (path != NULL)
        read_file(&reader, path, true);
    return true;
}

/* Fills in \0 to \9. Any other backslash is text. */
static GString *expand(const char *user, const GMatchInfo *match)
{
    GString *expanded = g_string_new(NULL);
    for (; *user != '\0'; user++) {
        int group = *user == '\\' ? g_ascii_digit_value(user[1]) : -1;
        if (group >= 0 && group < g_match_info_get_match_count(match)) {
            g_autofree char *text = g_match_info_fetch(match, group);
            g_string_append(expanded, text);
            user++;
        } else {
            g_string_append_c(expanded, *user);
        }
    }
    return expanded;
}

char *identity_map_apply(const Security *security, const char *method, const char *name)
{
    for (guint i = 0; i < security->identity_map->len; i++) {
        const IdentityRule *rule = security->identity_map->pdata[i];
        g_autoptr(GMatchInfo) match = NULL;
        if (g_ascii_strcasecmp(rule->method, method) != 0 || !g_regex_match(rule->pattern, name, 0, &match))
            continue;
        GString *user = expand(rule->user, match);
        if (user->len > 0 && strchr(user->str, '@') == NULL)
            g_string_append_printf(user, "@%s", security->uid_domain);
        return g_string_free(user, user->len == 0);
    }
    return NULL;
}
