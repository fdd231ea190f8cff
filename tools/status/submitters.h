/* status -submitters */
#pragma once

#include "tools/listing/ad-output.h"

/* Makes a Submitter ad for each account that has jobs in the queue, and prints those that `output` chooses.
 */
bool submitters_print(AdOutput *output, bool totals_only, GError **error);
