#include "tools/command/help.h"

#include "tools/output/output.h"

#include <string.h>

#define ANY_OPTIONS "[OPTION...]"

enum {
    TERM_WIDTH = 26,
};

const char *help_operands(const Command *command)
{
    const char *operands = command->arguments ? command->arguments : "";
    if (g_str_has_prefix(operands, ANY_OPTIONS))
        operands += strlen(ANY_OPTIONS);
    return operands + strspn(operands, " ");
}

bool help_lists(const GOptionEntry *entry)
{
    return !(entry->flags & G_OPTION_FLAG_HIDDEN) && !g_str_has_suffix(entry->long_name, ":");
}

static void print_examples(const char *examples)
{
    output_text("\nExample:\n");
    g_auto(GStrv) lines = g_strsplit(examples, "\n", -1);
    for (char **line = lines; *line != NULL; line++)
        if (**line != '\0')
            output_printf("  %s\n", g_strchug(*line));
}

void help_print_overview(const Command *const *commands)
{
    output_text("Usage: haggle COMMAND " ANY_OPTIONS "\n\n"
                "Match jobs to machines as HTCondor does, and explain each decision\n\n"
                "Commands:\n");
    for (; *commands != NULL; commands++)
        output_printf("  %-12s  %s\n", (*commands)->name, (*commands)->summary);
    output_text("\nOptions:\n"
                "  --help        Show this help, or after a command, that command's\n"
                "  --version     Show the version\n");
    print_examples("haggle negotiate --slots slots.ads --jobs jobs.ads");
}

static void print_option(const GOptionEntry *entry)
{
    g_autoptr(GString) term = g_string_new(NULL);
    if (entry->short_name != '\0')
        g_string_append_printf(term, "-%c, ", entry->short_name);
    g_string_append_printf(term, "--%s", entry->long_name);
    if (entry->arg_description != NULL)
        g_string_append_printf(term, " %s", entry->arg_description);
    output_printf("  %-*s  %s\n", TERM_WIDTH, term->str, entry->description ? entry->description : "");
}

void help_print_command(const Command *command, const GOptionEntry *entries)
{
    const char *operands = help_operands(command);
    output_printf("Usage: %s%s " ANY_OPTIONS "%s%s\n\n%s\n\nOptions:\n", command_condor_name ? "" : "haggle ",
                  command_condor_name ?: command->name, *operands ? " " : "", operands, command->summary);
    for (; entries->long_name != NULL; entries++)
        if (help_lists(entries))
            print_option(entries);
    print_examples(command->example);
}
