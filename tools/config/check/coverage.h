/* The knobs that HTCondor reads to make matches, and that Haggle does not follow. */
#pragma once

#include "config/suggest.h"

#include <stdbool.h>

/* Whether check_coverage() has a finding for this knob. */
bool coverage_names_knob(const char *name);
/* Offers each such knob. */
void coverage_suggest(Suggestion *suggestion);
