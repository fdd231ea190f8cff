/* When the central manager restarts, its collector knows of no machine until each has advertised again, which
 * takes minutes. The jobs there still run, so the usage that was saved counts until the machines are back. */
#pragma once

#include "htcondor/setup.h"
#include "negotiator/driver/driver.h"

typedef struct {
    int64_t until;      /* when every machine should be back; 0 once nothing is unseen */
    GPtrArray *entries; /* of DriverEntry: the stand-in slots */
} UnseenUsage;

/* Whether the pool is smaller than the one whose usage was saved. */
bool unseen_usage_is_possible(const Ledger *ledger, const Pool *pool);
/* Before each cycle, with the pool prepared. While any usage is unseen, puts stand-ins for it. */
void unseen_usage_count(UnseenUsage *unseen, CycleDriver *driver, const Ledger *ledger, int64_t now);
/* Notes the pool's usage in the ledger, unless some is unseen. */
void unseen_usage_note(const UnseenUsage *unseen, Ledger *ledger, const Pool *pool, int64_t now);
