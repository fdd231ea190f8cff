/* Rewrites options as HTCondor's users type them into `--name=value`, which GOption then applies. */
#include "tools/command/command.h"

#include "config/suggest.h"
#include "tools/command/help.h"
#include "tools/output/output.h"

#include <stdlib.h>
#include <string.h>

const char *command_condor_name;

static const GOptionEntry help_entry = {"help", 'h', 0, G_OPTION_ARG_NONE, NULL, "Show this help", NULL};

typedef struct {
    GArray *entries;    /* of GOptionEntry; the last is for --help */
    GPtrArray *options; /* the rewritten argv */
    char **next;        /* the word to read */
    bool wants_help;
} Parser;

int command_choice(const char *option, const char *value, const char *const *choices, GError **error)
{
    if (value == NULL)
        return 0;
    for (int i = 0; choices[i] != NULL; i++)
        if (g_ascii_strcasecmp(value, choices[i]) == 0)
            return i;
    g_autofree char *list = g_strjoinv(", ", (char **)choices);
    usage_error(error, "%s takes one of %s, not '%s'", option, list, value);
    return -1;
}

static GArray *gather_entries(const GOptionEntry *const *tables)
{
    GArray *entries = g_array_new(true, true, sizeof(GOptionEntry));
    for (; tables != NULL && *tables != NULL; tables++) {
        for (const GOptionEntry *given = *tables; given->long_name != NULL; given++) {
            /* GOption leaves the bytes of file names alone. */
            GOptionEntry entry = *given;
            if (entry.arg == G_OPTION_ARG_STRING)
                entry.arg = G_OPTION_ARG_FILENAME;
            else if (entry.arg == G_OPTION_ARG_STRING_ARRAY)
                entry.arg = G_OPTION_ARG_FILENAME_ARRAY;
            else if (entry.arg == G_OPTION_ARG_CALLBACK)
                entry.flags |= G_OPTION_FLAG_FILENAME;
            g_array_append_val(entries, entry);
        }
    }
    return g_array_append_val(entries, help_entry);
}

static const GOptionEntry *first_entry(const Parser *parser)
{
    return &g_array_index(parser->entries, GOptionEntry, 0);
}

static const GOptionEntry *find_exact(const Parser *parser, const char *name)
{
    for (const GOptionEntry *entry = first_entry(parser); entry->long_name != NULL; entry++) {
        bool is_short = name[0] != '\0' && name[0] == entry->short_name && name[1] == '\0';
        if (is_short || g_ascii_strcasecmp(name, entry->long_name) == 0)
            return entry;
    }
    return NULL;
}

/* The entry that starts with `name`, among the hidden ones or the others. Several are an error. */
static bool find_by_start(const Parser *parser, const char *name, bool hidden, const GOptionEntry **found,
                          GError **error)
{
    for (const GOptionEntry *entry = first_entry(parser); entry->long_name != NULL; entry++) {
        if (help_lists(entry) == hidden || g_str_has_suffix(entry->long_name, ":") ||
            !g_str_has_prefix(entry->long_name, name))
            continue;
        /* --pool-negotiator takes no abbreviation from --pool, which it follows in the list and qualifies. */
        if (*found != NULL && g_str_has_prefix(entry->long_name, (*found)->long_name) &&
            entry->long_name[strlen((*found)->long_name)] == '-')
            continue;
        if (*found != NULL)
            return usage_error(error, "--%s could be --%s or --%s", name, (*found)->long_name,
                               entry->long_name);
        *found = entry;
    }
    return true;
}

static const GOptionEntry *find_entry(const Parser *parser, const char *name, GError **error)
{
    const GOptionEntry *found = find_exact(parser, name);
    if ((found == NULL && !find_by_start(parser, name, false, &found, error)) ||
        (found == NULL && !find_by_start(parser, name, true, &found, error)))
        return NULL;
    if (found != NULL)
        return found;

    Suggestion suggestion = {.typed = name};
    for (const GOptionEntry *entry = first_entry(parser); entry->long_name != NULL; entry++)
        if (help_lists(entry))
            suggestion_offer(&suggestion, entry->long_name);
    if (suggestion.nearest != NULL)
        usage_error(error, "unknown option --%s; did you mean --%s?", name, suggestion.nearest);
    else
        usage_error(error, "unknown option --%s", name);
    return NULL;
}

static bool is_option(const char *word)
{
    return word[0] == '-' && (word[1] == '-' || g_ascii_isalpha(word[1]));
}

static void add_option(Parser *parser, const GOptionEntry *entry, const char *value)
{
    g_ptr_array_add(parser->options, g_strconcat("--", entry->long_name, value ? "=" : NULL, value, NULL));
}

static bool add_with_values(Parser *parser, const GOptionEntry *entry, const char *attached, GError **error)
{
    bool is_flag = entry->arg == G_OPTION_ARG_NONE || (entry->flags & G_OPTION_FLAG_NO_ARG);
    if (is_flag && attached != NULL)
        return usage_error(error, "--%s takes no value", entry->long_name);
    if (is_flag || (entry->flags & G_OPTION_FLAG_OPTIONAL_ARG)) {
        add_option(parser, entry, attached);
        return true;
    }

    const char *placeholder = entry->arg_description ? entry->arg_description : "a value";
    bool is_list = g_str_has_suffix(placeholder, "...");
    if (attached == NULL && (*parser->next == NULL || (is_list && is_option(*parser->next))))
        return usage_error(error, "--%s needs %s", entry->long_name, placeholder);
    add_option(parser, entry, attached ? attached : *parser->next++);
    while (is_list && *parser->next != NULL && !is_option(*parser->next))
        add_option(parser, entry, *parser->next++);
    return true;
}

static bool read_option(Parser *parser, const char *word, GError **error)
{
    word += word[1] == '-' ? 2 : 1;
    size_t length = strcspn(word, "=:");
    g_autofree char *name = g_strndup(word, length);
    const GOptionEntry *entry = find_entry(parser, name, error);
    if (entry == NULL)
        return false;
    if (entry->long_name == help_entry.long_name) {
        parser->wants_help = true;
        return true;
    }
    g_autofree char *modifier_name = g_strconcat(entry->long_name, ":", NULL);
    const GOptionEntry *modifier = find_exact(parser, modifier_name);
    if (word[length] == '=' && modifier != NULL && entry->arg == G_OPTION_ARG_NONE)
        return usage_error(error, "--%s takes its value after a colon: -%s%s", entry->long_name,
                           modifier_name, word + length + 1);
    if (word[length] == ':') {
        if (modifier == NULL)
            return usage_error(error, "--%s takes nothing after a colon", entry->long_name);
        add_option(parser, modifier, word + length + 1);
    }
    return add_with_values(parser, entry, word[length] == '=' ? word + length + 1 : NULL, error);
}

static bool apply_options(Parser *parser, GError **error)
{
    g_autoptr(GOptionContext) context = g_option_context_new(NULL);
    g_option_context_set_help_enabled(context, false);
    g_option_context_add_main_entries(context, first_entry(parser), NULL);

    /* GOption drops words from the list that it is given. */
    int count = (int)parser->options->len;
    g_autofree char **words = g_memdup2(parser->options->pdata, (count + 1) * sizeof(char *));
    g_autoptr(GError) cause = NULL;
    return g_option_context_parse(context, &count, &words, &cause) ||
           usage_error(error, "%s", cause->message);
}

bool command_parse(const Command *command, const GOptionEntry *const *tables, int *argc, char ***argv,
                   GError **error)
{
    g_autoptr(GArray) entries = gather_entries(tables);
    g_autoptr(GPtrArray) options = g_ptr_array_new_null_terminated(*argc, g_free, true);
    g_ptr_array_add(options, g_strdup("haggle"));
    char **words = *argv;
    Parser parser = {.entries = entries, .options = options, .next = words + 1};

    int kept = 1;
    bool options_ended = false;
    while (*parser.next != NULL && !parser.wants_help) {
        char *word = *parser.next++;
        if (options_ended || !is_option(word))
            words[kept++] = word;
        else if (strcmp(word, "--") == 0)
            options_ended = true;
        else if (!read_option(&parser, word, error))
            return false;
    }
    if (parser.wants_help) {
        help_print_command(command, first_entry(&parser));
        output_flush();
        exit(EXIT_SUCCESS);
    }
    words[kept] = NULL;
    *argc = kept;
    if (kept > 1 && *help_operands(command) == '\0')
        return usage_error(error, "unexpected argument '%s'", words[1]);
    return apply_options(&parser, error);
}
