#pragma once

#include "config/config.h"

/* As config_get_number(), for a knob that must be finite and no less than `least`. */
bool config_get_at_least(const Config *config, const char *knob, double least, double *value, GError **error);
