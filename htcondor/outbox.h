/* What one collector has yet to hear, and a thread that tells it, so that a collector which hangs holds up no
 * other. All calls need the negotiator's lock. */
#pragma once

#include "htcondor/negotiator.h"

typedef struct Outbox Outbox;

Outbox *outbox_open(Negotiator *negotiator, const char *collector);
/* Its thread frees it. */
void outbox_close(Outbox *outbox);

/* Goes with the next update that gets through. Those with the same command and Name become one ad. */
void outbox_add_notice(Outbox *outbox, CedarCommand command, const Ad *notice);
/* Replaces an update that has not gone yet. */
void outbox_post(Outbox *outbox, const Ad *negotiator_ad, GPtrArray *accounts);
