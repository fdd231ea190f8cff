/* The occupied slots that have no lane for preemption by priority yet, because no job so far may preempt
 * their claim class. In a pool that is near its fair shares, that is nearly all of them for the whole cycle.
 *
 * After deferred_claims_admit(), no slot without that lane makes the job such an offer;
 * offering_slots_have_lanes() checks it. */
#pragma once

#include "negotiator/match/index/index-private.h"

/* In the index's store. NULL if nothing is to be deferred. */
DeferredClaims *deferred_claims_new(MatchIndex *index);
/* Accepts NULL, which has none. */
bool deferred_claims_have(const DeferredClaims *deferred, const Slot *slot);
/* Gives lanes to those that the job of the current search may preempt. */
void deferred_claims_admit(MatchIndex *index);
