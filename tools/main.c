#include "build-config.h"
#include "config/suggest.h"
#include "tools/command/command.h"
#include "tools/command/help.h"
#include "tools/condor/names.h"
#include "tools/output/output.h"

#include <stdlib.h>
#include <string.h>

enum {
    EXIT_USAGE = 2,
};

static const Command *const commands[] = {
#define COMMAND(name) &command_##name,
#include "tools/command/commands.def"
#undef COMMAND
    NULL,
};

static const Command *find_command(const char *name, GError **error)
{
    Suggestion suggestion = {.typed = name};
    for (const Command *const *command = commands; *command != NULL; command++) {
        if (strcmp(name, (*command)->name) == 0)
            return *command;
        suggestion_offer(&suggestion, (*command)->name);
    }
    suggestion_offer(&suggestion, "--help");
    suggestion_offer(&suggestion, "--version");
    g_autofree char *hint = suggestion_hint(&suggestion);
    usage_error(error, "unknown command '%s'%s", name, hint);
    return NULL;
}

static int report_failure(const GError *error, const Command *command)
{
    if (error == NULL)
        return EXIT_FAILURE;
    output_warning("%s", error->message);
    if (error->domain != USAGE_ERROR)
        return EXIT_FAILURE;
    if (command_condor_name != NULL) {
        output_note("Try '%s -help'.", command_condor_name);
        return EXIT_FAILURE;
    }
    output_note("Try 'haggle %s%s--help'.", command ? command->name : "", command ? " " : "");
    return EXIT_USAGE;
}

static int run_command(int argc, char **argv)
{
    g_autoptr(GError) error = NULL;
    const Command *command = find_command(argv[0], &error);
    if (command != NULL && command->run(argc, argv, &error))
        return EXIT_SUCCESS;
    return report_failure(error, command);
}

/* True for `word`, `-word` and `--word`. */
static bool asks_for(const char *argument, const char *word)
{
    return strcmp(argument + strspn(argument, "-"), word) == 0;
}

/* condor_master starts a further negotiator with the options of HTCondor's daemons and no command. If they
 * have no -local-name, it puts one first. */
static bool is_started_as_negotiator(char **argv)
{
    return argv[1][0] == '-' &&
           (g_getenv("CONDOR_INHERIT") != NULL || g_strv_contains((const char *const *)argv, "-local-name"));
}

static int run_as_negotiator(int argc, char **argv)
{
    if (argc > 3 && strcmp(argv[1], "-local-name") == 0 && strcmp(argv[3], command_htcondor.name) == 0) {
        argv[3] = argv[2];
        argv[2] = argv[1];
        argv++;
        argc--;
    }
    argv[0] = (char *)command_htcondor.name;
    return run_command(argc, argv);
}

static int run_as_condor_tool(const Command *command, int argc, char **argv)
{
    if (argc == 2 && argv[1][0] == '-' && asks_for(argv[1], "version")) {
        command = &condor_version;
        argv[--argc] = NULL;
    }
    argv[0] = (char *)command->name;
    g_autoptr(GError) error = NULL;
    return command->run(argc, argv, &error) ? EXIT_SUCCESS : report_failure(error, command);
}

static int run(int argc, char **argv)
{
    const char *program = argc > 0 ? basename(argv[0]) : "";
    const Command *tool = condor_tool_named(program);
    if (tool != NULL) {
        command_condor_name = program;
        return run_as_condor_tool(tool, argc, argv);
    }
    if (argc < 2) {
        g_autoptr(GError) error = g_error_new_literal(USAGE_ERROR, 0, "usage: haggle COMMAND [OPTION...]");
        return report_failure(error, NULL);
    }
    if (asks_for(argv[1], "version")) {
        output_text("haggle " PACKAGE_VERSION "\n");
        return EXIT_SUCCESS;
    }
    if (!asks_for(argv[1], "help") && strcmp(argv[1], "-h") != 0)
        return is_started_as_negotiator(argv) ? run_as_negotiator(argc, argv)
                                              : run_command(argc - 1, argv + 1);
    if (argc > 2 && argv[2][0] != '-')
        return run_command(2, (char *[]){argv[2], "--help", NULL});
    help_print_overview(commands);
    return EXIT_SUCCESS;
}

int main(int argc, char **argv)
{
    output_open();
    int status = run(argc, argv);
    /* condor_dagman goes by the status of condor_rm, and closes its output unread. */
    if (command_condor_name != NULL)
        output_flush_if_read();
    else
        output_flush();
    return status;
}
