/* --config, --set and --run-config-commands, for every command that reads a configuration. */
#pragma once

#include "config/config.h"

#define CONFIG_OPTION_COUNT 3
extern const GOptionEntry config_options[CONFIG_OPTION_COUNT + 1];

/* What command_parse() found. */
ConfigSources config_options_given(void);
/* Every --config, NULL-terminated, of which the above has the last; NULL if there is none. */
const char *const *config_options_paths(void);

/* config_load() for a command that is no daemon: it prints the warnings. */
Config *config_load_and_warn(const ConfigSources *sources, GError **error);
