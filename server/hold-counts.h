/* NumHolds and NumHoldsByReason. They are stored in the job, since requests read them as well as policy. */
#pragma once

#include "classad/ad.h"

/* Adds a hold with that HoldReasonCode to the counts that the builder has. */
void hold_counts_add(AdBuilder *job, int64_t code);
