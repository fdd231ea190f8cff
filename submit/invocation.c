/* Arguments and environment. Each has an old notation, and a new one that stands in double quotes. */
#include "classad/arg-list.h"
#include "submit/job-maker.h"

#include <string.h>
#include <unistd.h>

/* NULL after a failure. */
static GStrv read_quoted(JobMaker *maker, const char *text)
{
    g_autoptr(GString) inner = g_string_new(NULL);
    for (text++; *text != '\0' && (*text != '"' || text[1] == '"'); text += 1 + (*text == '"'))
        g_string_append_c(inner, *text);
    if (strcmp(text, "\"") != 0) {
        maker_fail(maker, "a value that starts with \" must end with it, and any other \" be doubled");
        return NULL;
    }
    GStrv words = arg_list_split(inner->str, true);
    if (words == NULL)
        maker_fail(maker, "a single quote is not closed");
    return words;
}

static void set_words(JobMaker *maker, const Name *name, GStrv words)
{
    g_autoptr(GString) text = g_string_new(NULL);
    for (; words != NULL && *words != NULL; words++)
        arg_list_append(text, *words);
    maker_set_string(maker, name, text->str);
}

void step_arguments(JobMaker *maker)
{
    const char *shell = MAKER_TEXT(maker, "shell");
    if (shell != NULL) {
        set_words(maker, NAME("Arguments"), (char *[]){"-c", (char *)shell, NULL});
        return;
    }
    const char *text = MAKER_TEXT(maker, "arguments2", "arguments", "Args");
    if (text == NULL || *text == '"') {
        g_auto(GStrv) words = text != NULL ? read_quoted(maker, text) : NULL;
        set_words(maker, NAME("Arguments"), words);
        return;
    }
    g_autoptr(GString) plain = g_string_new(NULL);
    for (; *text != '\0'; text++) {
        if (*text == '"')
            maker_fail(maker, "write \\\" for a double quote, or put all of the value in double quotes");
        text += text[0] == '\\' && text[1] == '"';
        if (!g_ascii_isspace(*text) || !g_ascii_isspace(text[1]))
            g_string_append_c(plain, g_ascii_isspace(*text) ? ' ' : *text);
    }
    maker_set_string(maker, NAME("Args"), plain->str);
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

static GStrv inherited_environment(JobMaker *maker)
{
    const char *text = MAKER_TEXT(maker, "getenv", "get_env");
    bool all = false;
    if (text == NULL || (macro_text_to_boolean(text, NULL, &all) && !all))
        return g_new0(char *, 1);
    g_auto(GStrv) patterns = macro_split_list(all ? "" : maker_keep(maker, g_ascii_strdown(text, -1)));
    g_autoptr(GStrvBuilder) settings = g_strv_builder_new();
    for (char **setting = environ; *setting != NULL; setting++) {
        g_autofree char *name = g_strndup(*setting, strcspn(*setting, "="));
        /* As in HTCondor, a value of several lines, such as a shell function, stays behind. */
        if (strchr(*setting, '=') > *setting && strchr(*setting, '\n') == NULL && is_wanted(name, patterns))
            g_strv_builder_add(settings, *setting);
    }
    return g_strv_builder_end(settings);
}

void step_environment(JobMaker *maker)
{
    g_auto(GStrv) environment = inherited_environment(maker);
    const char *text = MAKER_TEXT(maker, "environment2", "environment", "Env");
    g_auto(GStrv) settings = text == NULL   ? NULL
                             : *text == '"' ? read_quoted(maker, text)
                                            : g_strsplit(text, ";", -1);
    for (GStrv setting = settings; setting != NULL && *setting != NULL; setting++) {
        char *equals = strchr(g_strchug(*setting), '=');
        if (equals != NULL && equals > *setting) {
            *equals = '\0';
            environment = g_environ_setenv(environment, *setting, equals + 1, TRUE);
        } else if (**setting != '\0') {
            maker_fail(maker, "expected NAME=value, not \"%.200s\"", *setting);
        }
    }
    set_words(maker, NAME("Environment"), environment);
}
