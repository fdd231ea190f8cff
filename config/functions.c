/* The macro functions, and the evaluation of constants. */
#include "config/macros-private.h"

#include <math.h>
#include <string.h>
#include <time.h>

typedef struct {
    Expansion *expansion;
    const char *name;
    const char *first; /* argument, trimmed */
    char *rest;        /* after the first comma, or NULL */
} MacroCall;

/* An evaluated text, with what its value lives in. */
typedef struct {
    const Expr *expr;
    Evaluator *evaluator;
    Value value; /* error if the text does not parse */
} EvaluatedText;

static void constant_clear(EvaluatedText *constant)
{
    g_clear_pointer(&constant->evaluator, evaluator_free);
    expr_unref(constant->expr);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(EvaluatedText, constant_clear)

static EvaluatedText constant_of(const char *text, const UserMaps *maps)
{
    EvaluatedText constant = {expr_parse(text, strlen(text), SYNTAX_OLD, NULL, NULL), NULL, VALUE_OF_ERROR};
    if (constant.expr != NULL) {
        constant.evaluator = evaluator_new_with_maps(time(NULL), maps);
        constant.value = evaluate(constant.evaluator, constant.expr, NULL, NULL);
    }
    return constant;
}

bool macro_text_to_number(const char *text, const UserMaps *maps, double *number)
{
    char *end = NULL;
    double found = g_ascii_strtod(text, &end);
    if (end == text || *end != '\0') {
        g_auto(EvaluatedText) constant = constant_of(text, maps);
        if (!value_to_number(constant.value, &found))
            return false;
    }
    if (isnan(found))
        return false;
    *number = found;
    return true;
}

bool macro_text_to_boolean(const char *text, const UserMaps *maps, bool *truth)
{
    double number = macro_name_equal(text, "true") || macro_name_equal(text, "yes");
    if (number == 0 && !macro_name_equal(text, "false") && !macro_name_equal(text, "no") &&
        !macro_text_to_number(text, maps, &number))
        return false;
    *truth = number != 0;
    return true;
}

static char *refuse(const MacroCall *call, const char *text, const char *complaint, GError **error)
{
    macro_fail(error, CONFIG_ERROR_INVALID, "$%s: \"%.200s\" %s", call->name, text, complaint);
    return NULL;
}

/* An argument is the name of a macro, or else stands for itself. */
static char *operand(const MacroCall *call, const char *argument, GError **error)
{
    return expansion_value(call->expansion, argument, argument, error);
}

static bool integer_operand(const MacroCall *call, const char *argument, int64_t *integer, GError **error)
{
    g_autofree char *text = operand(call, argument, error);
    if (text == NULL)
        return false;
    g_auto(EvaluatedText) constant = constant_of(text, expansion_user_maps(call->expansion));
    double number = 0;
    if (!value_to_number(constant.value, &number) || !(fabs(number) < 0x1p63)) {
        refuse(call, text, "is not an integer", error);
        return false;
    }
    *integer = constant.value.type == VALUE_REAL ? (int64_t)number : constant.value.integer;
    return true;
}

/* The integers after the first argument, of which there are one or two. */
static bool further_integers(const MacroCall *call, int64_t *second, int64_t *third, GError **error)
{
    if (call->rest == NULL)
        return macro_fail(error, CONFIG_ERROR_INVALID, "$%s needs two or three arguments", call->name);
    char *last = macro_cut(call->rest, ',');
    return integer_operand(call, g_strstrip(call->rest), second, error) &&
           (last == NULL || integer_operand(call, g_strstrip(last), third, error));
}

static char *print_with(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    return text;
}

/* The call's format, safe for printf: one conversion from those given, with the size put before it. */
static char *checked_format(const MacroCall *call, const char *conversions, const char *size, GError **error)
{
    if (call->rest == NULL)
        return g_strdup_printf("%%%s%c", size, conversions[0]);
    g_autoptr(GRegex) shape = g_regex_new("^((?:[^%]++|%%)*+%[-+ #0]*+\\d{0,3}(?:\\.\\d{0,3})?)"
                                          "l{0,2}([a-zA-Z])((?:[^%]++|%%)*+)$",
                                          G_REGEX_RAW, 0, NULL);
    g_autoptr(GMatchInfo) match = NULL;
    g_auto(GStrv) parts = g_regex_match(shape, call->rest, 0, &match) ? g_match_info_fetch_all(match) : NULL;
    if (parts == NULL || strchr(conversions, parts[2][0]) == NULL)
        return refuse(call, call->rest, "is not a format for one value of this type", error);
    return g_strconcat(parts[1], size, parts[2], parts[3], NULL);
}

static char *call_int(const MacroCall *call, GError **error)
{
    int64_t integer = 0;
    if (!integer_operand(call, call->first, &integer, error))
        return NULL;
    g_autofree char *format = checked_format(call, "diuoxX", "ll", error);
    return format ? print_with(format, (long long)integer) : NULL;
}

static char *call_real(const MacroCall *call, GError **error)
{
    g_autofree char *text = operand(call, call->first, error);
    double number = 0;
    if (text == NULL)
        return NULL;
    if (!macro_text_to_number(text, expansion_user_maps(call->expansion), &number))
        return refuse(call, text, "is not a number", error);
    if (call->rest == NULL)
        return g_strdup_printf("%.16G", number);
    g_autofree char *format = checked_format(call, "GgEef", "", error);
    return format ? print_with(format, number) : NULL;
}

static char *call_string(const MacroCall *call, GError **error)
{
    g_autofree char *text = operand(call, call->first, error);
    g_autofree char *format = text ? checked_format(call, "s", "", error) : NULL;
    if (format == NULL)
        return NULL;
    g_auto(EvaluatedText) constant = constant_of(text, expansion_user_maps(call->expansion));
    return print_with(format, constant.value.type == VALUE_STRING ? constant.value.string : text);
}

static char *call_eval(const MacroCall *call, GError **error)
{
    g_autofree char *text = operand(call, call->first, error);
    if (text == NULL)
        return NULL;
    g_auto(EvaluatedText) constant = constant_of(text, expansion_user_maps(call->expansion));
    if (constant.value.type == VALUE_STRING)
        return g_strdup(constant.value.string);
    GString *out = g_string_new(NULL);
    if (constant.expr != NULL)
        value_print(out, constant.value, SYNTAX_OLD);
    return g_string_free(out, false);
}

static char *call_env(const MacroCall *call, G_GNUC_UNUSED GError **error)
{
    g_autofree char *name = g_strjoin(",", call->first, call->rest, NULL);
    const char *otherwise = macro_cut(name, ':');
    const char *value = g_getenv(name);
    if (value == NULL)
        value = otherwise ? otherwise : "UNDEFINED";
    return g_strdup(value);
}

static char *call_substr(const MacroCall *call, GError **error)
{
    int64_t start = 0;
    int64_t length = INT64_MAX;
    if (!further_integers(call, &start, &length, error))
        return NULL;
    g_autofree char *text = expansion_value(call->expansion, call->first, "", error);
    if (text == NULL)
        return NULL;
    int64_t size = (int64_t)strlen(text);
    start = start < 0 ? MAX(size + start, 0) : MIN(start, size);
    length = length < 0 ? MAX(size - start + length, 0) : MIN(length, size - start);
    return g_strndup(text + start, length);
}

/* The items of a list that is spelled out, or of the one macro named. */
static GStrv choices(const MacroCall *call, char *list, GError **error)
{
    g_autofree char *text = operand(call, g_strstrip(list), error);
    return text ? g_strsplit(text, ",", -1) : NULL;
}

static char *call_choice(const MacroCall *call, GError **error)
{
    int64_t index = 0;
    if (call->rest == NULL)
        return refuse(call, call->first, "needs a list after it", error);
    if (!integer_operand(call, call->first, &index, error))
        return NULL;
    g_auto(GStrv) items = choices(call, call->rest, error);
    if (items == NULL)
        return NULL;
    if (index < 0 || index >= g_strv_length(items))
        return refuse(call, call->first, "is not an index into the list", error);
    return g_strdup(g_strstrip(items[index]));
}

static char *call_random_choice(const MacroCall *call, GError **error)
{
    g_autofree char *list = g_strjoin(",", call->first, call->rest, NULL);
    g_auto(GStrv) items = choices(call, list, error);
    if (items == NULL)
        return NULL;
    if (items[0] == NULL)
        return refuse(call, list, "is an empty list", error);
    return g_strdup(g_strstrip(items[g_random_int_range(0, (gint32)g_strv_length(items))]));
}

static char *call_random_integer(const MacroCall *call, GError **error)
{
    int64_t low = 0;
    int64_t high = 0;
    int64_t step = 1;
    if (!integer_operand(call, call->first, &low, error) || !further_integers(call, &high, &step, error))
        return NULL;
    if (high < low || step < 1)
        return refuse(call, call->first, "starts a range that holds no number", error);
    uint64_t choice_count = ((uint64_t)high - (uint64_t)low) / step + 1;
    uint64_t draw = (uint64_t)g_random_int() << 32 | g_random_int();
    return g_strdup_printf("%" G_GINT64_FORMAT, (int64_t)((uint64_t)low + draw % choice_count * step));
}

/* Where the name of the folder that ends at `end` begins. */
static const char *folder_start(const char *path, const char *end)
{
    const char *start = end > path ? end - 1 : end;
    while (start > path && start[-1] != '/')
        start--;
    return start;
}

/* The stretch of the path that the letters p, d, n, x and b select. */
static char *path_part(const char *path, const char *letters)
{
    const char *end = path + strlen(path);
    const char *slash = strrchr(path, '/');
    const char *name = slash ? slash + 1 : path;
    const char *dot = strrchr(name, '.');
    const char *extension = dot ? dot : end;
    bool bare = strchr(letters, 'b') != NULL;

    const char *start = name;
    for (const char *letter = letters; *letter != '\0'; letter++)
        if (*letter == 'd')
            start = folder_start(path, start);
    if (strchr(letters, 'p') != NULL || strpbrk(letters, "dnx") == NULL)
        start = path;
    else if (strpbrk(letters, "dn") == NULL)
        start = extension + (bare && dot != NULL);

    if (strchr(letters, 'x') == NULL && strchr(letters, 'n') != NULL)
        end = extension;
    else if (strchr(letters, 'x') == NULL && strpbrk(letters, "pd") != NULL)
        end = name - (bare && name > start);
    return g_strndup(start, end - start);
}

static char *format_path(const MacroCall *call, const char *letters, GError **error)
{
    g_autofree char *text = operand(call, call->first, error);
    if (text == NULL)
        return NULL;
    char *path = text;
    if (path[0] == '"' && g_str_has_suffix(path + 1, "\"")) {
        path[strlen(path) - 1] = '\0';
        path++;
    }
    if (strchr(letters, 'u') != NULL)
        g_strdelimit(path, "\\", '/');
    g_autofree char *folder = strchr(letters, 'f') && *path != '/' ? g_get_current_dir() : NULL;
    g_autofree char *full = folder ? g_build_filename(folder, path, NULL) : NULL;
    g_autofree char *part = path_part(full ? full : path, letters);
    if (strchr(letters, 'w') != NULL)
        g_strdelimit(part, "/", '\\');
    if (strchr(letters, 'q') == NULL)
        return g_steal_pointer(&part);
    const char *quote = strchr(letters, 'a') ? "'" : "\"";
    return g_strconcat(quote, part, quote, NULL);
}

static char *call_f(const MacroCall *call, GError **error)
{
    g_autofree char *letters = g_ascii_strdown(call->name + 1, -1);
    return format_path(call, letters, error);
}

static char *call_dirname(const MacroCall *call, GError **error)
{
    return format_path(call, "p", error);
}

static char *call_basename(const MacroCall *call, GError **error)
{
    char *name = format_path(call, "nx", error);
    if (name != NULL && call->rest != NULL && g_str_has_suffix(name, g_strstrip(call->rest)))
        name[strlen(name) - strlen(call->rest)] = '\0';
    return name;
}

typedef char *(*Function)(const MacroCall *call, GError **error);

static Function find_function(const char *name)
{
    static const struct {
        const char *name;
        Function function;
    } functions[] = {
        {"BASENAME", call_basename},
        {"CHOICE", call_choice},
        {"DIRNAME", call_dirname},
        {"ENV", call_env},
        {"EVAL", call_eval},
        {"INT", call_int},
        {"RANDOM_CHOICE", call_random_choice},
        {"RANDOM_INTEGER", call_random_integer},
        {"REAL", call_real},
        {"STRING", call_string},
        {"SUBSTR", call_substr},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(functions); i++)
        if (strcmp(functions[i].name, name) == 0)
            return functions[i].function;
    return name[0] == 'F' && name[1 + strspn(name + 1, "fpduwnxbqaFPDUWNXBQA")] == '\0' ? call_f : NULL;
}

bool macro_function_exists(const char *name)
{
    return find_function(name) != NULL;
}

char *macro_function_call(Expansion *expansion, const char *name, char *arguments, GError **error)
{
    char *rest = macro_cut(arguments, ',');
    Function function = find_function(name);
    g_assert(function != NULL);
    return function(&(MacroCall){expansion, name, g_strstrip(arguments), rest}, error);
}
