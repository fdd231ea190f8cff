/* Takes from ads what must not reach a page. An expression that a reader writes then cannot test it either.
 */
#pragma once

#include "classad/ad.h"

/* Each replaces the ads of an ad_array_new() by ones with no environment or claim id. */
void slots_drop_secrets(GPtrArray *slots);
void jobs_drop_secrets(GPtrArray *jobs);

bool name_may_hold_environment(const Name *name);
