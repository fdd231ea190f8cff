/* The text of --help. The manual pages and the shell's completion are made from it. */
#pragma once

#include "tools/command/command.h"

/* Both lists end in NULL. */
void help_print_overview(const Command *const *commands);
void help_print_command(const Command *command, const GOptionEntry *entries);

/* Whether --help shows the option. */
bool help_lists(const GOptionEntry *entry);

/* A command's usage line after its name and "[OPTION...]". */
const char *help_operands(const Command *command);
