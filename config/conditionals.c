/* if, elif, else and endif. */
#include "config/macros-private.h"

#include <string.h>

/* What follows the word at the start of the text, or NULL if it does not start so. */
static char *after_word(char *text, const char *word)
{
    size_t length = strlen(word);
    if (g_ascii_strncasecmp(text, word, length) != 0 || g_ascii_isalnum(text[length]) || text[length] == '_')
        return NULL;
    return g_strchug(text + length);
}

static bool is_defined(const MacroReader *reader, char *name)
{
    char *category = after_word(name, "use");
    char *template = category ? macro_cut(category, ':') : NULL;
    const MacroDialect *dialect = reader->dialect;
    if (template != NULL)
        return dialect->find_template != NULL &&
               dialect->find_template(g_strstrip(category), g_strstrip(template), (MacroOrigin){0},
                                      dialect->data) != NULL;
    if (!macro_name_is_valid(name))
        return *name != '\0';
    const char *value = macros_raw_value(reader->macros, name);
    bool truth = false;
    /* `defined $(X)` asks whether X gave anything, and a number is no name. */
    return value ? *value != '\0' : macro_text_to_boolean(name, NULL, &truth);
}

/* The comparison ends with the parts given, so 25.7.2 equals 25.7. */
static bool compare_version(const char *comparison, bool *truth)
{
    size_t operator_length = strspn(comparison, "<>=!");
    g_autofree char *operator= g_strndup(comparison, operator_length);
    g_auto(GStrv) theirs = g_strsplit(comparison + operator_length, ".", 3);
    g_auto(GStrv) ours = g_strsplit(MACRO_LANGUAGE_VERSION, ".", 3);
    gint64 difference = 0;
    for (size_t i = 0; theirs[i] != NULL; i++) {
        gint64 part = 0;
        if (!g_ascii_string_to_signed(g_strstrip(theirs[i]), 10, 0, G_MAXINT, &part, NULL))
            return false;
        if (difference == 0)
            difference = g_ascii_strtoll(ours[i], NULL, 10) - part;
    }
    g_autofree char *question = g_strdup_printf("%" G_GINT64_FORMAT " %s 0", difference, operator);
    return theirs[0] != NULL && macro_text_to_boolean(question, NULL, truth);
}

/* The forms that HTCondor takes, after any `!`. */
static bool is_simple(const char *condition)
{
    return g_regex_match_simple("^(|true|false|yes|no|[-+]?[\\d.]+(e[-+]?\\d+)?|defined(\\s+(use\\s+)?\\S+)?"
                                "|version\\s*[<>=!]=?\\s*\\d+\\.\\d+(\\.\\d+)?)$",
                                condition, G_REGEX_CASELESS | G_REGEX_RAW, 0);
}

static bool test(const MacroReader *reader, const char *condition, MacroOrigin origin, bool *truth,
                 GError **error)
{
    g_autofree char *expanded = macros_expand(reader->macros, condition, error);
    if (expanded == NULL)
        return false;
    g_autofree char *whole = g_strdup(g_strstrip(expanded));
    bool negated = *expanded == '!';
    char *text = g_strchug(expanded + negated);
    if (reader->dialect->note_extension != NULL && !is_simple(text))
        macro_note_extension(
            reader->dialect, origin, "a condition of this form",
            "Test a boolean, `defined NAME`, `defined use CATEGORY:NAME` or `version >= 24.0`. "
            "For more, set X = EXPRESSION and write `if $INT(X)`.");
    char *rest = NULL;
    bool understood = *condition != '\0';
    *truth = false;
    if ((rest = after_word(text, "defined")) != NULL) {
        *truth = is_defined(reader, rest);
    } else if ((rest = after_word(text, "version")) != NULL) {
        understood = compare_version(rest, truth);
    } else if (*text != '\0' && macro_text_to_boolean(whole, NULL, truth)) {
        return true;
    } else if (*text != '\0') {
        understood = macro_text_to_boolean(text, NULL, truth);
    }
    *truth = *truth != negated;
    return understood || macro_fail(error, CONFIG_ERROR_INVALID,
                                    "the condition \"%.200s\" is neither true nor false", whole);
}

bool conditionals_active(const Conditionals *conditionals)
{
    return conditionals->depth == 0 || conditionals->open[conditionals->depth - 1].active;
}

bool conditionals_is_keyword(const char *word)
{
    return macro_name_equal(word, "if") || macro_name_equal(word, "elif") || macro_name_equal(word, "else") ||
           macro_name_equal(word, "endif");
}

bool conditionals_step(Conditionals *conditionals, const MacroReader *reader, const char *keyword,
                       const char *condition, MacroOrigin origin, GError **error)
{
    if (macro_name_equal(keyword, "if")) {
        if (conditionals->depth == G_N_ELEMENTS(conditionals->open))
            return macro_fail(error, CONFIG_ERROR_LIMIT, "if nests more than %zu deep", conditionals->depth);
        bool skipped = !conditionals_active(conditionals);
        conditionals->open[conditionals->depth++] = (Conditional){.settled = skipped, .origin = origin};
    } else if (conditionals->depth == 0) {
        return macro_fail(error, CONFIG_ERROR_INVALID, "%s without if", keyword);
    }
    Conditional *open = &conditionals->open[conditionals->depth - 1];
    bool is_else = macro_name_equal(keyword, "else");
    bool is_end = macro_name_equal(keyword, "endif");
    if ((is_else || is_end) && *condition != '\0' && *condition != '#')
        return macro_fail(error, CONFIG_ERROR_INVALID, "unexpected text after %s", keyword);
    if (is_end) {
        conditionals->depth--;
        return true;
    }
    if (open->in_else)
        return macro_fail(error, CONFIG_ERROR_INVALID, "%s after else", keyword);
    open->in_else = is_else;
    open->active = is_else && !open->settled;
    if (!is_else && !open->settled && !test(reader, condition, origin, &open->active, error))
        return false;
    open->settled = open->settled || open->active;
    return true;
}
