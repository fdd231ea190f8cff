/* The price of anti-affinity: a submitter pays for each free slot that its job keeps a waiting job of another
 * submitter from. The charge counts at once, so that one turn cannot block the pool, and is lifted at the end
 * of the cycle where no such job is left. */
#pragma once

#include "negotiator/rules/peers.h"

typedef struct BlockedSlots BlockedSlots;

BlockedSlots *blocked_new(const RuleContext *context, Peers *peers);

/* Every match is recorded, before any call to blocked_charge() for it. */
void blocked_record(BlockedSlots *blocked, const Match *match);
void blocked_take_back(BlockedSlots *blocked);
/* False only if the peer keeps no other submitter's idle job out of anywhere. */
bool blocked_may_charge(const BlockedSlots *blocked, JobPeer *payer);
/* The peer's AntiAffinity now holds on these slots. */
void blocked_charge(BlockedSlots *blocked, JobPeer *payer, const GPtrArray *slots);
void blocked_settle(BlockedSlots *blocked);
