/* An estimate of how soon a machine's jobs will have made room, to choose the machines to hold for a debt. */
#pragma once

#include "negotiator/pool/sized-jobs.h"
#include "negotiator/rules/slot-holds.h"

typedef struct Outlook Outlook;
typedef struct Outlooks Outlooks;

/* The context owns them all. */
Outlooks *outlooks_new(const RuleContext *context, const ReservationSettings *settings,
                       const GArray *creditors);
Outlook *outlook_of(Outlooks *outlooks, const Slot *slot);

/* Until the slot has what is wanted, which is more than is free. The time is stretched if creditors' jobs
 * must end for it, since their end pays no debt. INFINITY if it is never. */
double outlook_seconds(Outlook *outlook, const double free[SITE_RESOURCES],
                       const double wanted[SITE_RESOURCES]);
