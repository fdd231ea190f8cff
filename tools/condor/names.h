/* HTCondor's names for the commands. */
#pragma once

#include "tools/command/command.h"

/* These have no other name. */
extern const Command condor_version, condor_wait;

/* The command that a program of this name is, such as "condor_q"; or NULL. */
const Command *condor_tool_named(const char *program);
