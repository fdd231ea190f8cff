/* What --compare runs: a configuration under HTCondor's negotiator, and with each of the files that switch it
 * to Haggle's. */
#pragma once

#include "config/config.h"

/* NULL-terminated. */
extern const char *const switch_mode_names[];

/* Reads that mode's files on top of the configuration. */
bool switch_mode_apply(Config *config, guint mode, GError **error);
