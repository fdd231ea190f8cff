/* ALLOW_PSLOT_PREEMPTION: making room in a partitionable slot (a pslot) by preempting its dynamic slots,
 * which HTCondor calls its children. */
#pragma once

#include "negotiator/match/matcher.h"

typedef struct Pslots Pslots;

/* Once for a matcher, which owns the result, and before it changes any slot. NULL if no job could ever
 * preempt in this way. */
Pslots *pslots_new(Matcher *matcher);
/* As matcher_may_offer(). */
bool pslots_may_offer(const Pslots *pslots, OfferKind kind);

/* Replaces *best, which holds an offer if `found`, if it has a better one. That offer's `merged` slots last
 * until the next search. The request's `among` is only a hint: its `admit` must refuse all other slots.
 * Without `best`, any offer will do. */
bool pslots_find(Pslots *pslots, const Request *request, bool found, Offer *best);
/* Gives the slot what the cut lacks. Whatever more the victims hold is not free until they have gone. */
void pslots_make_room(Pslots *pslots, const Offer *offer);
