/* Subcommands, and the parsing of their arguments. */
#pragma once

#include "tools/output/output.h"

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
#include "tools/command/commands.def"
#undef COMMAND

/* The name of HTCondor's tool that the program was called by, such as "condor_q"; or NULL. Where the two
 * differ, a command then does as that tool does. main() sets it. */
extern const char *command_condor_name;

/* Parses the options of the NULL-terminated list of tables, serves --help, and leaves the operands in
 * argv[1..]. A command whose usage line has no arguments but "[OPTION...]" takes no operands.
 *
 * Options take one dash or two, and may be cut to any start that is unique (-const). Values are the bytes
 * typed, whatever the locale. A negative number is an operand. Two forms serve HTCondor's `-af:lh A B C`:
 *  - an option whose arg_description ends in "..." takes each word up to the next option as a value;
 *  - `-NAME:TEXT` gives TEXT to the entry named "NAME:", if there is one, and then acts as -NAME. */
bool command_parse(const Command *command, const GOptionEntry *const *tables, int *argc, char ***argv,
                   GError **error);

/* The position of an option's value among the NULL-terminated choices; 0 if it is NULL. Otherwise -1, with
 * a USAGE_ERROR that lists them. */
int command_choice(const char *option, const char *value, const char *const *choices, GError **error);
