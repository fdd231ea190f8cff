/* The collector's slots with their claim ids, as one cycle sees them. */
#pragma once

#include "htcondor/issued-claims.h"
#include "htcondor/setup.h"

/* The `data` of the pool's slots. */
typedef struct {
    const Ad *ad;      /* as a schedd is to get it */
    const Ad *secrets; /* the private ad, or NULL */
    GStrv claim_ids;   /* NULL if there are none */
    guint times_matched;
    int64_t heard;
    Slot *slot; /* in the pool */
} SlotOffer;

typedef struct Offers Offers;

/* Without `for_matching`, fetches only what accounting and the review of handouts need. */
Offers *offers_fetch(const Setup *setup, bool for_matching, bool with_claim_ids, GError **error);
void offers_free(Offers *offers);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Offers, offers_free)

/* Adds the slots as the collector has them. Each can be matched once for each of its claim ids, and
 * not at all if it was matched in an earlier pool. */
void offers_fill_pool(Offers *offers, Pool *pool, bool whole_slots);
/* Shows each slot that has a handout as taken by that submitter. Gives the handouts, as const Handout, which
 * are valid until the next change to them. */
GPtrArray *offers_apply_handouts(Offers *offers, Pool *pool, Handouts *handouts, double grace, int64_t now);

bool offer_is_offline(const SlotOffer *offer);
/* Gives the next unused id, or NULL if the slot is matched without one. False if the ids have run out. */
bool offer_take_claim_id(SlotOffer *offer, const char **claim_id);
/* The id of the claim on one of a partitionable slot's dynamic slots, or NULL. */
const char *offer_child_claim_id(const SlotOffer *offer, const char *child);
