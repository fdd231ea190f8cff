#include "tools/condor/names.h"

const Command *condor_tool_named(const char *program)
{
#define CONDOR_TOOL(tool, command)             \
    if (g_str_equal(program, "condor_" #tool)) \
        return &(command);
#include "tools/condor/names.def"
#undef CONDOR_TOOL
    return NULL;
}
