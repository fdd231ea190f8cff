/* condor_version */
#include "build-config.h"
#include "config/macros.h"
#include "tools/condor/names.h"

#include <sys/utsname.h>

/* Scripts choose their syntax by the number, so it is that of the HTCondor whose descriptions Haggle reads.
 */
static bool run(int argc, char **argv, GError **error)
{
    if (!command_parse(&condor_version, NULL, &argc, &argv, error))
        return false;
    struct utsname system = {0};
    uname(&system);
    g_autofree char *architecture = g_ascii_strup(system.machine, -1);
    output_printf("$CondorVersion: " MACRO_LANGUAGE_VERSION " Haggle " PACKAGE_VERSION
                  " $\n$CondorPlatform: %s-%s $\n",
                  architecture, system.sysname);
    return true;
}

const Command condor_version = {
    .name = "version",
    .arguments = "[OPTION...]",
    .summary = "Show the version of HTCondor that Haggle follows, and its own",
    .example = "condor_version",
    .run = run,
};
