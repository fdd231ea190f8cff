/* The single ads that condor_userprio's older requests are answered with. */
#pragma once

#include "classad/ad.h"
#include "negotiator/policy/groups.h"

/* All Accounting ads in one, with each account's number after its attributes' names. Rolled up, a group's
 * usage includes its descendants'. */
const Ad *report_priorities(const GPtrArray *accounts, const GroupTree *groups, bool rolled_up);
/* The slots that a submitter occupies. */
const Ad *report_resources(const GPtrArray *occupied, const char *submitter);
