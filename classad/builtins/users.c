/* Functions that look a user up. */
#include "classad/builtins/builtins.h"
#include "classad/builtins/regex.h"
#include "classad/user-map.h"

#include <pwd.h>
#include <string.h>

enum {
    PASSWORD_LOOKUP_STEPS = 2000,
    PASSWORD_ENTRY_BYTES = 16384,
};

Value builtin_user_home(const BuiltinCall *call)
{
    Value user = call->arguments[0];
    bool has_fallback = call_string(call, 1, NULL) != NULL;
    Value fallback = has_fallback ? call->arguments[1] : VALUE_OF_UNDEFINED;
    if (user.type != VALUE_STRING)
        return has_fallback || user.type == VALUE_UNDEFINED ? fallback : VALUE_OF_ERROR;
    if (!evaluator_spend(call->evaluator, PASSWORD_LOOKUP_STEPS))
        return VALUE_OF_ERROR;
    g_autofree char *strings = g_malloc(PASSWORD_ENTRY_BYTES);
    struct passwd entry;
    struct passwd *found = NULL;
    getpwnam_r(user.string, &entry, strings, PASSWORD_ENTRY_BYTES, &found);
    return found != NULL ? evaluator_string(call->evaluator, found->pw_dir, strlen(found->pw_dir)) : fallback;
}

typedef struct {
    char *user;
    char *options; /* NULL unless the user is a pattern */
    char *result;
    size_t line;
} MapRule;

typedef struct {
    GPtrArray *rules;
    GPtrArray *patterns;  /* in order */
    GHashTable *literals; /* the first rule for each user */
    char *text;
} UserMap;

struct UserMaps {
    GHashTable *by_name; /* in lower case */
};

static void map_rule_free(gpointer data)
{
    MapRule *rule = data;
    g_free(rule->user);
    g_free(rule->options);
    g_free(rule->result);
    g_free(rule);
}

static void user_map_free(gpointer data)
{
    UserMap *map = data;
    g_hash_table_unref(map->literals);
    g_ptr_array_unref(map->patterns);
    g_ptr_array_unref(map->rules);
    g_free(map->text);
    g_free(map);
}

UserMaps *user_maps_new(void)
{
    UserMaps *maps = g_atomic_rc_box_new(UserMaps);
    maps->by_name = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, user_map_free);
    return maps;
}

const UserMaps *user_maps_ref(const UserMaps *maps)
{
    return maps != NULL ? g_atomic_rc_box_acquire((UserMaps *)maps) : NULL;
}

static void user_maps_clear(gpointer maps)
{
    g_hash_table_unref(((UserMaps *)maps)->by_name);
}

void user_maps_unref(const UserMaps *maps)
{
    if (maps != NULL)
        g_atomic_rc_box_release_full((UserMaps *)maps, user_maps_clear);
}

char *user_map_read_field(const char **cursor, const char *quotes)
{
    const char *text = *cursor + strspn(*cursor, " \t");
    if (*text == '\0' || strchr(quotes, *text) == NULL) {
        *cursor = text + strcspn(text, " \t");
        return g_strndup(text, (size_t)(*cursor - text));
    }
    char quote = *text++;
    GString *field = g_string_new(NULL);
    for (; *text != '\0' && *text != quote; text++) {
        text += text[0] == '\\' && (text[1] == quote || text[1] == '\\');
        g_string_append_c(field, *text);
    }
    *cursor = text + (*text == quote);
    return g_string_free(field, FALSE);
}

static const char *add_rule(UserMap *map, Evaluator *checker, const char *text, size_t line)
{
    g_autofree char *method = user_map_read_field(&text, "\"");
    MapRule *rule = g_new0(MapRule, 1);
    g_ptr_array_add(map->rules, rule);
    bool is_pattern = text[strspn(text, " \t")] == '/';
    rule->line = line;
    rule->user = user_map_read_field(&text, "\"/");
    if (is_pattern)
        rule->options = g_ascii_isalpha(*text) ? user_map_read_field(&text, "") : g_strdup("");
    rule->result = user_map_read_field(&text, "\"");
    checker->steps_left = LIMIT_STEPS;
    if (*rule->result == '\0')
        return "expected three fields, as in: * alice physics,chemistry";
    if (is_pattern && regex_compile(checker, rule->user, rule->options) == NULL)
        return "the regular expression is malformed";
    if (strcmp(method, "*") != 0)
        return NULL;
    if (is_pattern)
        g_ptr_array_add(map->patterns, rule);
    else if (!g_hash_table_contains(map->literals, rule->user))
        g_hash_table_insert(map->literals, rule->user, rule);
    return NULL;
}

bool user_maps_define(UserMaps *maps, const char *name, const char *text, GError **error)
{
    UserMap *map = g_new(UserMap, 1);
    *map = (UserMap){g_ptr_array_new_with_free_func(map_rule_free), g_ptr_array_new(),
                     g_hash_table_new(g_str_hash, g_str_equal), g_strdup(text)};
    g_autoptr(Evaluator) checker = evaluator_new(0);
    g_auto(GStrv) lines = g_strsplit_set(text, "\n", -1);
    for (size_t i = 0; lines[i] != NULL; i++) {
        const char *line = g_strstrip(lines[i]);
        const char *fault = *line != '\0' && *line != '#' ? add_rule(map, checker, line, i) : NULL;
        if (fault != NULL) {
            g_set_error(error, CLASSAD_ERROR, CLASSAD_ERROR_SYNTAX, "%zu: %s", i + 1, fault);
            user_map_free(map);
            return false;
        }
    }
    g_hash_table_replace(maps->by_name, g_ascii_strdown(name, -1), map);
    return true;
}

static const UserMap *find_map(const UserMaps *maps, const char *name)
{
    g_autofree char *key = g_ascii_strdown(name, -1);
    return maps != NULL ? g_hash_table_lookup(maps->by_name, key) : NULL;
}

const char *user_maps_text(const UserMaps *maps, const char *name)
{
    const UserMap *map = find_map(maps, name);
    return map != NULL ? map->text : NULL;
}

static bool apply_map(Evaluator *evaluator, const UserMap *map, Value user, GString *result)
{
    const MapRule *literal = g_hash_table_lookup(map->literals, user.string);
    for (guint i = 0; i < map->patterns->len; i++) {
        const MapRule *rule = map->patterns->pdata[i];
        if (literal != NULL && literal->line < rule->line)
            break;
        Regex *regex = regex_compile(evaluator, rule->user, rule->options);
        if (regex == NULL)
            return false;
        RegexMatch match = regex_search(evaluator, regex, user.string, user.length, 0, false);
        if (match.groups > 0)
            return regex_expand(evaluator, result, rule->result, user.string, match);
    }
    if (literal != NULL)
        g_string_append(result, literal->result);
    return literal != NULL;
}

static bool map_user(const BuiltinCall *call, GString *result)
{
    call->evaluator->read_user_maps = true;
    const UserMap *map = find_map(call->evaluator->user_maps, call->arguments[0].string);
    return map != NULL && apply_map(call->evaluator, map, call->arguments[1], result);
}

/* userMap(map, user) gives the whole result. With a preference, it gives that item of the result, or
 * else the first. The fourth argument is for a user that the map lacks. */
Value builtin_user_map(const BuiltinCall *call)
{
    Value map = call->arguments[0];
    Value user = call->arguments[1];
    Value fallback = call->count > 3 ? call->arguments[3] : VALUE_OF_UNDEFINED;
    if (map.type == VALUE_ERROR || user.type == VALUE_ERROR)
        return VALUE_OF_ERROR;
    GString *result = evaluator_buffer(call->evaluator);
    if (map.type != VALUE_STRING || user.type != VALUE_STRING || !map_user(call, result))
        return fallback;
    if (call->count == 2)
        return call_finish_text(call, result);
    evaluator_spend(call->evaluator, result->len);
    g_auto(GStrv) items = g_strsplit_set(result->str, ", ", -1);
    const char *chosen = NULL;
    for (char **item = items; *item != NULL; item++)
        if (**item != '\0' && (chosen == NULL || g_ascii_strcasecmp(*item, call_string(call, 2, "")) == 0))
            chosen = *item;
    return chosen != NULL ? evaluator_string(call->evaluator, chosen, strlen(chosen)) : fallback;
}
