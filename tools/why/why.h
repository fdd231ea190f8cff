/* The forms of haggle why other than that for one job. */
#pragma once

#include "tools/output/json.h"
#include "tools/source/inquiry.h"

/* Sums up by reason the jobs of an array of const Ad, and explains the first that waits; or, if the array is
 * NULL, sums up the whole queue. Prints JSON if `json` is not NULL. If the inquiry has run a cycle, that has
 * every job's reason. */
void why_queue(Inquiry *inquiry, const GPtrArray *jobs, Json *json);
bool why_slot(Inquiry *inquiry, char *name, bool as_json, GError **error);
