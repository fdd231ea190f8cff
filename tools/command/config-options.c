#include "tools/command/config-options.h"

#include "tools/output/output.h"

static GStrv paths, settings;
static gboolean run_commands;

const GOptionEntry config_options[] = {
    {"config", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &paths, "An HTCondor configuration", "FILE"},
    {"set", 0, 0, G_OPTION_ARG_STRING_ARRAY, &settings, "Set a knob, after the configuration", "KNOB=VALUE"},
    {"run-config-commands", 0, 0, G_OPTION_ARG_NONE, &run_commands,
     "Run the commands that the configuration includes", NULL},
    G_OPTION_ENTRY_NULL,
};

ConfigSources config_options_given(void)
{
    return (ConfigSources){.path = paths != NULL ? paths[g_strv_length(paths) - 1] : NULL,
                           .settings = (const char *const *)settings,
                           .run_commands = run_commands};
}

const char *const *config_options_paths(void)
{
    return (const char *const *)paths;
}

Config *config_load_and_warn(const ConfigSources *sources, GError **error)
{
    Config *config = config_load(sources, error);
    for (const char *const *warning = config ? config_warnings(config) : NULL; warning && *warning; warning++)
        output_warning("%s", *warning);
    return config;
}
