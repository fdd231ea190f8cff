#include "tools/config-options.h"

static char *path;
static GStrv settings;
static gboolean run_commands;

const GOptionEntry config_options[] = {
    {"config", 0, 0, G_OPTION_ARG_FILENAME, &path, "An HTCondor configuration", "FILE"},
    {"set", 0, 0, G_OPTION_ARG_STRING_ARRAY, &settings, "Set a knob, after the configuration", "KNOB=VALUE"},
    {"run-config-commands", 0, 0, G_OPTION_ARG_NONE, &run_commands,
     "Run the commands that the configuration includes", NULL},
    G_OPTION_ENTRY_NULL,
};

ConfigSources config_options_given(void)
{
    return (ConfigSources){
        .path = path, .settings = (const char *const *)settings, .run_commands = run_commands};
}
