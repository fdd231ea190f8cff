/* The price of anti-affinity: a submitter pays for each free slot that its job keeps a waiting job of another
 * submitter from. The charge counts at once, so that one turn cannot lock the pool, and is lifted at the end
 * of the cycle where no such job is left. */
#pragma once

#include "negotiator/rules/peers.h"

typedef struct Lockout Lockout;

Lockout *lockout_new(const RuleContext *context, Peers *peers);
void lockout_free(Lockout *lockout);

/* Every match is recorded, before any call to lockout_charge() for it. */
void lockout_record(Lockout *lockout, const Match *match);
void lockout_take_back(Lockout *lockout);
/* The peer's AntiAffinity now holds on these slots. */
void lockout_charge(Lockout *lockout, Peer *holder, const GPtrArray *slots);
void lockout_settle(Lockout *lockout);
