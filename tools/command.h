/* Subcommands, and the parsing of their arguments. */
#pragma once

#include <glib.h>
#include <stdbool.h>

/* An error in this domain is a wrong call, and gives exit status 2. Any other gives 1. */
#define USAGE_ERROR (usage_error_quark())
GQuark usage_error_quark(void);

typedef struct {
    const char *name;
    const char *arguments; /* for the usage line */
    const char *summary;   /* one line */
    const char *example;
    /* argv[0] is the command's name. False with no error set exits 1 in silence. */
    bool (*run)(int argc, char **argv, GError **error);
} Command;

/* Each command's file defines `const Command command_NAME`. */
#define COMMAND(name) extern const Command command_##name;
#include "tools/commands.def"
#undef COMMAND

/* Parses the options of the NULL-terminated list of tables, with one dash or two, serves --help, and
 * leaves the operands in argv[1..]. */
bool command_parse(const Command *command, const GOptionEntry *const *tables, int *argc, char ***argv,
                   GError **error);
