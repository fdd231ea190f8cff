/* When the central manager restarts, its collector knows of no slot until each has advertised again, which
 * takes minutes. The jobs there still run, so the usage that was saved counts until it is seen, or known to
 * have ended. */
#pragma once

#include "htcondor/in-flight.h"

typedef struct UnseenUsage UnseenUsage;

UnseenUsage *unseen_usage_new(const InFlight *in_flight);

/* Takes up the usage that the ledger has noted, if any. */
void unseen_usage_read(UnseenUsage *unseen, const Ledger *ledger);
/* Whether any that was read may still be unseen. */
bool unseen_usage_is_possible(const UnseenUsage *unseen);
/* By that time the collector has heard of every slot. */
void unseen_usage_set_end(UnseenUsage *unseen, int64_t until);

/* Before each cycle, with the pool prepared. Puts stand-in slots for what is unseen. */
void unseen_usage_count(UnseenUsage *unseen, int64_t now);
/* Notes in the ledger all usage: that of the pool's slots, and of the issued claims that are not among them
 * yet. */
void unseen_usage_note(const UnseenUsage *unseen, Ledger *ledger, int64_t now);
