/* What the slots offer some autoclusters at the start of the cycle. Slots that agree in all that those jobs
 * can read are evaluated once for all of them. It ignores the submitters' figures and random(), so it is good
 * for a proposal only. */
#pragma once

#include "negotiator/cycle/batch.h"

typedef struct OfferTable OfferTable;

/* `jobs` has one const Job of each autocluster, and outlasts the table. */
OfferTable *offer_table_new(Batch *batch, const GPtrArray *jobs);
void offer_table_free(OfferTable *table);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(OfferTable, offer_table_free)

typedef struct SlotOffers SlotOffers;

/* NULL if the slot is of a new sort, and the table has evaluated as many offers as it may. */
const SlotOffers *offer_table_row(OfferTable *table, const Slot *slot);
/* Whether the slot makes an offer to the job at that place in `jobs`. Of its ranks, only the job's is set. */
bool slot_offers_get(const SlotOffers *offers, uint32_t job, const Slot *slot, Offer *offer);
