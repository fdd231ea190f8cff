/* Functions of a job's arguments and environment. */
#include "classad/arg-list.h"
#include "classad/builtins/builtins.h"

#include <string.h>

/* The optional second argument: 1, 2, or 0 if it is neither. */
static int version_of(const BuiltinCall *call)
{
    int64_t version = call->count > 1 ? call->arguments[1].integer : 2;
    return version == 1 || version == 2 ? (int)version : 0;
}

/* Splitting allocates for each word, so it costs more than reading the text. */
static bool pay_for_splitting(const BuiltinCall *call, Value text)
{
    return evaluator_spend(call->evaluator, 1 + text.length / 2);
}

Value builtin_args_to_list(const BuiltinCall *call)
{
    if (version_of(call) == 0 || !pay_for_splitting(call, call->arguments[0]))
        return VALUE_OF_ERROR;
    g_auto(GStrv) words = arg_list_split(call->arguments[0].string, version_of(call) == 2);
    if (words == NULL)
        return VALUE_OF_ERROR;
    size_t count = g_strv_length(words);
    Value *items = evaluator_values(call->evaluator, count);
    for (size_t i = 0; i < count; i++)
        items[i] = evaluator_string(call->evaluator, words[i], strlen(words[i]));
    return evaluator_list(call->evaluator, items, count);
}

Value builtin_list_to_args(const BuiltinCall *call)
{
    if (version_of(call) == 0)
        return VALUE_OF_ERROR;
    g_autoptr(GString) text = g_string_new(NULL);
    for (size_t i = 0; i < value_list_length(call->arguments[0]); i++) {
        Value word = call_item(call, call->arguments[0], i);
        if (word.type != VALUE_STRING || (version_of(call) == 1 && strpbrk(word.string, " \t\r\n") != NULL))
            return VALUE_OF_ERROR;
        if (version_of(call) == 2)
            arg_list_append(text, word.string);
        else
            g_string_append(g_string_append(text, text->len > 0 ? " " : ""), word.string);
    }
    return call_finish_text(call, text);
}

/* Settings such as "A=1", ordered by their names. */
static gint compare_settings(gconstpointer first, gconstpointer second, G_GNUC_UNUSED gpointer data)
{
    size_t first_length = strcspn(first, "=");
    size_t second_length = strcspn(second, "=");
    int order = memcmp(first, second, MIN(first_length, second_length));
    return order != 0 ? order : (first_length > second_length) - (first_length < second_length);
}

static GTree *environment_new(void)
{
    return g_tree_new_full(compare_settings, NULL, g_free, NULL);
}

static bool environment_add(GTree *environment, const char *setting)
{
    if (*setting == '=' || strchr(setting, '=') == NULL)
        return false;
    g_tree_replace(environment, g_strdup(setting), NULL);
    return true;
}

static Value environment_text(const BuiltinCall *call, GTree *environment)
{
    GString *text = evaluator_buffer(call->evaluator);
    for (GTreeNode *node = g_tree_node_first(environment); node != NULL; node = g_tree_node_next(node))
        arg_list_append(text, g_tree_node_key(node));
    return call_finish_text(call, text);
}

/* Version 1 puts semicolons between settings, or the mark that the text starts with. */
Value builtin_env_v1_to_v2(const BuiltinCall *call)
{
    if (!pay_for_splitting(call, call->arguments[0]))
        return VALUE_OF_ERROR;
    const char *text = call->arguments[0].string;
    char delimiters[] = ";\n";
    if (*text != '\0' && strchr("!#$%&*+,-/:;<>?@^`|~", *text) != NULL)
        delimiters[0] = *text;
    g_auto(GStrv) settings = g_strsplit_set(text, delimiters, -1);
    g_autoptr(GTree) environment = environment_new();
    for (char **setting = settings; *setting != NULL; setting++)
        if (*g_strchug(*setting) != '\0' && !environment_add(environment, *setting))
            return VALUE_OF_ERROR;
    return environment_text(call, environment);
}

Value builtin_merge_environment(const BuiltinCall *call)
{
    g_autoptr(GTree) environment = environment_new();
    for (size_t i = 0; i < call->count; i++) {
        if (call->arguments[i].type == VALUE_UNDEFINED)
            continue;
        g_auto(GStrv) settings = pay_for_splitting(call, call->arguments[i])
                                     ? arg_list_split(call->arguments[i].string, true)
                                     : NULL;
        if (settings == NULL)
            return VALUE_OF_ERROR;
        for (char **setting = settings; *setting != NULL; setting++)
            if (!environment_add(environment, *setting))
                return VALUE_OF_ERROR;
    }
    return environment_text(call, environment);
}
