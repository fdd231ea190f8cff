/* Takes from ads what must not reach a page. An expression that a reader writes then cannot test it either.
 */
#pragma once

#include "classad/ad.h"

/* Each replaces the ads of an ad_array_new(). Slots lose their claim ids, and jobs their environments too. */
void slots_drop_secrets(GPtrArray *slots);
void jobs_drop_secrets(GPtrArray *jobs);
