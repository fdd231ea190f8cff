/* Arguments and environment. Each has an old notation, and a new one that stands in double quotes. */
#include "classad/arg-list.h"
#include "submit/job-maker.h"

#include <string.h>
#include <unistd.h>

/* NULL after a failure. */
static GStrv read_quoted(Draft *draft, const char *text)
{
    g_autoptr(GString) inner = g_string_new(NULL);
    for (text++; *text != '\0' && (*text != '"' || text[1] == '"'); text += 1 + (*text == '"'))
        g_string_append_c(inner, *text);
    if (strcmp(text, "\"") != 0) {
        draft_fail(draft, "a value that starts with \" must end with it, and any other \" be doubled");
        return NULL;
    }
    GStrv words = words_split(inner->str, true);
    if (words == NULL)
        draft_fail(draft, "a single quote is not closed");
    return words;
}

static void set_words(Draft *draft, const Name *name, GStrv words)
{
    g_autoptr(GString) text = g_string_new(NULL);
    for (; words != NULL && *words != NULL; words++)
        words_append(text, *words);
    draft_set_string(draft, name, text->str);
}

void step_arguments(Draft *draft)
{
    const char *shell = DRAFT_TEXT(draft, "shell");
    if (shell != NULL) {
        set_words(draft, NAME("Arguments"), (char *[]){"-c", (char *)shell, NULL});
        return;
    }
    const char *text = DRAFT_TEXT(draft, "arguments2", "arguments", "Args");
    if (text == NULL || *text == '"') {
        g_auto(GStrv) words = text != NULL ? read_quoted(draft, text) : NULL;
        set_words(draft, NAME("Arguments"), words);
        return;
    }
    g_autoptr(GString) plain = g_string_new(NULL);
    for (; *text != '\0'; text++) {
        if (*text == '"')
            draft_fail(draft, "write \\\" for a double quote, or put all of the value in double quotes");
        text += text[0] == '\\' && text[1] == '"';
        if (!g_ascii_isspace(*text) || !g_ascii_isspace(text[1]))
            g_string_append_c(plain, g_ascii_isspace(*text) ? ' ' : *text);
    }
    draft_set_string(draft, NAME("Args"), plain->str);
}

/* Patterns may have *, and one that starts with ! leaves names out. */
static bool is_wanted(const char *name, GStrv patterns)
{
    bool wanted = false, any_positive = false;
    g_autofree char *folded = g_ascii_strdown(name, -1);
    for (; *patterns != NULL; patterns++) {
        bool negative = **patterns == '!', matches = g_pattern_match_simple(*patterns + negative, folded);
        if (negative && matches)
            return false;
        wanted |= matches;
        any_positive |= !negative;
    }
    return wanted || !any_positive;
}

static GStrv inherited_environment(Draft *draft)
{
    const char *text = DRAFT_TEXT(draft, "getenv", "get_env");
    bool all = false;
    if (text == NULL || (macro_text_to_boolean(text, NULL, &all) && !all))
        return g_new0(char *, 1);
    g_auto(GStrv) patterns = macro_split_list(all ? "" : draft_keep(draft, g_ascii_strdown(text, -1)));
    g_autoptr(GStrvBuilder) settings = g_strv_builder_new();
    for (char **setting = environ; *setting != NULL; setting++) {
        g_autofree char *name = g_strndup(*setting, strcspn(*setting, "="));
        /* As in HTCondor, a value of several lines, such as a shell function, stays behind. */
        if (strchr(*setting, '=') > *setting && strchr(*setting, '\n') == NULL && is_wanted(name, patterns))
            g_strv_builder_add(settings, *setting);
    }
    return g_strv_builder_end(settings);
}

void step_environment(Draft *draft)
{
    g_auto(GStrv) environment = inherited_environment(draft);
    const char *text = DRAFT_TEXT(draft, "environment2", "environment", "Env");
    g_auto(GStrv) settings = text == NULL   ? NULL
                             : *text == '"' ? read_quoted(draft, text)
                                            : g_strsplit(text, ";", -1);
    for (GStrv setting = settings; setting != NULL && *setting != NULL; setting++) {
        char *equals = strchr(g_strchug(*setting), '=');
        if (equals != NULL && equals > *setting) {
            *equals = '\0';
            environment = g_environ_setenv(environment, *setting, equals + 1, TRUE);
        } else if (**setting != '\0') {
            draft_fail(draft, "expected NAME=value, not \"%.200s\"", *setting);
        }
    }
    set_words(draft, NAME("Environment"), environment);
}
