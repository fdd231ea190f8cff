/* The ScarcityPrice that the next cycle gives each slot, and the jobs that make it so. */
#pragma once

#include "tools/ranking/ranked-offers.h"

typedef struct DearMachines DearMachines;

/* Goes by all these slots and jobs, and by what the ledger has learned. The negotiation has no pool, and is
 * left with none. From now on its cycles give no prices of their own. */
DearMachines *dear_machines_new(Negotiation *negotiation, const GPtrArray *slots, const GPtrArray *jobs,
                                int64_t now);
void dear_machines_free(DearMachines *dear);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(DearMachines, dear_machines_free)

/* A new ad_array_new() of those slots, or of some of them emptied, each with its price in its ad. */
GPtrArray *dear_machines_label(DearMachines *dear, const GPtrArray *slots);

/* These are about the slots of a ranking, dearest first. The text has only the first few prices. */
void dear_machines_print(DearMachines *dear, const GArray *ranking);
void dear_machines_print_json(DearMachines *dear, const GArray *ranking, size_t shown, Json *json);
