/* What a match on an offline slot writes into the collectors' ads. condor_rooster wakes a machine on seeing
 * it, and other programs start as many machines as it counts jobs. */
#pragma once

#include "htcondor/negotiator.h"

typedef struct OfflineMatches OfflineMatches;

OfflineMatches *offline_matches_new(void);
void offline_matches_free(OfflineMatches *matches);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(OfflineMatches, offline_matches_free)

/* Borrows the slot. A request counts with all its jobs, once for each slot. */
void offline_matches_add(OfflineMatches *matches, const Ad *slot, const Ad *request,
                         const char *schedd_address);
/* With the next update, which it asks for. The lock is not held. */
void offline_matches_report(const OfflineMatches *matches, Negotiator *negotiator, int64_t now);
