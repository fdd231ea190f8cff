/* A slot's `remainder`, when it is there, is its advertised ad less each claim that is not superseded. A new
 * dynamic slot is subtracted from it in O(1); any other change drops it, and it is worked out again in
 * O(claims) when it is next wanted. So k starts on a slot cost O(k), and so do any number of stops between
 * two cycles. */
#include "negotiator/driver/advertised-slots.h"

#include "classad/literal.h"
#include "negotiator/driver/claim.h"

enum {
    /* Bounds `holders`, whatever a stored claim says. No slot has this many claims. */
    MAX_NUMBER = 1 << 24
};

void advertised_slots_begin_cycle(AdvertisedSlots *all)
{
    all->cycle++;
}

AdvertisedSlot *advertised_slots_next_outdated(AdvertisedSlots *all)
{
    GList *link = g_queue_pop_head_link(&all->outdated);
    return link != NULL ? g_steal_pointer(&link->data) : NULL;
}

void advertised_slots_flush(AdvertisedSlots *all, const Policy *policy)
{
    for (AdvertisedSlot *slot; (slot = advertised_slots_next_outdated(all)) != NULL;) {
        const SlotClaim *first = g_queue_peek_head(&slot->claims);
        bool has_free_part = slot->advertised != NULL && (first == NULL || first->number > 0);
        g_autoptr(ConstAd) ad = has_free_part ? advertised_slot_remainder(slot, NULL) : NULL;
        driver_put_at(all->driver, ENTRY_SLOT, &slot->entry, ad, slot);
    }
    driver_take_puts(all->driver, policy);
}

void advertised_slot_outdate(AdvertisedSlot *slot)
{
    if (slot->outdated.data == NULL)
        g_queue_push_tail_link(&slot->all->outdated, &slot->outdated);
    slot->outdated.data = slot;
}

/* Takes over the reference to the remainder, which is NULL if it is not known. */
static void set_remainder(AdvertisedSlot *slot, const Ad *remainder)
{
    ad_unref(slot->remainder);
    slot->remainder = remainder;
    advertised_slot_outdate(slot);
}

AdvertisedSlot *advertised_slot_new(AdvertisedSlots *all, const char *name)
{
    return g_memdup2(&(AdvertisedSlot){.all = all, .name = g_strdup(name)}, sizeof(AdvertisedSlot));
}

guint advertised_slot_count_claims(const AdvertisedSlot *slot)
{
    return slot->claims.length + slot->local_claims.length;
}

void advertised_slot_free(AdvertisedSlot *slot)
{
    g_assert(advertised_slot_count_claims(slot) == 0);
    g_free(slot->name);
    ad_unref(slot->advertised);
    ad_unref(slot->remainder);
    g_clear_pointer(&slot->holders, g_array_unref);
    g_free(slot);
}

void advertised_slot_advertise(AdvertisedSlot *slot, const Ad *ad)
{
    G_GNUC_UNUSED g_autoptr(ConstAd) old = slot->advertised;
    slot->advertised = ad != NULL ? ad_ref(ad) : NULL;
    set_remainder(slot, NULL);
    for (const GList *link = slot->claims.head; link != NULL; link = link->next)
        g_clear_pointer(&((SlotClaim *)link->data)->shown, ad_unref);
}

const Ad *advertised_slot_remainder(AdvertisedSlot *slot, GPtrArray *gone)
{
    if (gone == NULL && slot->remainder != NULL)
        return ad_ref(slot->remainder);
    g_autofree const Ad **ads = g_new(const Ad *, slot->claims.length);
    size_t count = 0;
    for (const GList *link = slot->claims.head; link != NULL; link = link->next)
        if ((gone == NULL || !g_ptr_array_find(gone, link->data, NULL)) &&
            (slot->all->is_superseded == NULL || !slot->all->is_superseded(link->data)))
            ads[count++] = ((const SlotClaim *)link->data)->ad;
    const Ad *remainder = claim_remainder(slot->all->evaluator, slot->advertised, ads, count);
    if (gone == NULL)
        slot->remainder = ad_ref(remainder);
    return remainder;
}

/* Gives the highest so far in this cycle. */
static uint32_t spend_number(AdvertisedSlot *slot, uint32_t number)
{
    if (slot->numbered_in != slot->all->cycle)
        slot->last_number = 0;
    slot->numbered_in = slot->all->cycle;
    return slot->last_number = MAX(slot->last_number, number);
}

static guint8 *holders_of(AdvertisedSlot *slot, uint32_t number)
{
    slot->holders = slot->holders ?: g_array_new(FALSE, TRUE, sizeof(guint8));
    if (number >= slot->holders->len)
        g_array_set_size(slot->holders, number + 1);
    return &g_array_index(slot->holders, guint8, number);
}

uint32_t advertised_slot_take_number(AdvertisedSlot *slot)
{
    uint32_t number = spend_number(slot, 0) + 1;
    while (*holders_of(slot, number) > 0)
        number++;
    return slot->all->first_number + spend_number(slot, number);
}

void slot_claim_reserve_number(const SlotClaim *claim)
{
    spend_number(claim->on, claim->number);
}

void slot_claim_open(SlotClaim *claim, AdvertisedSlot *on, const Ad *ad)
{
    g_assert(claim->on == NULL || claim->on == on);
    bool is_new_part = false;
    if (claim->on == NULL && value_is_true(ad_literal(ad, NAME("IsLocalClaim")))) {
        *claim = (SlotClaim){on, .is_local = true, .link.data = claim};
        g_queue_push_tail_link(&on->local_claims, &claim->link);
    } else if (claim->on == NULL) {
        bool is_whole = g_str_equal(literal_text(ad, NAME("Name")), on->name);
        int64_t number = literal_integer(ad, NAME("DSlotId")) - on->all->first_number;
        *claim = (SlotClaim){on, .number = is_whole ? 0 : CLAMP(number, 1, MAX_NUMBER), .link.data = claim};
        g_queue_push_tail_link(&on->claims, &claim->link);
        is_new_part = ++*holders_of(on, claim->number) == 1 && !is_whole;
    }
    G_GNUC_UNUSED g_autoptr(ConstAd) old = claim->ad;
    claim->ad = ad_ref(ad);
    g_clear_pointer(&claim->shown, ad_unref);
    bool subtracts = is_new_part && on->remainder != NULL;
    set_remainder(on, subtracts ? claim_remainder(on->all->evaluator, on->remainder, &ad, 1) : NULL);
}

void slot_claim_close(SlotClaim *claim)
{
    AdvertisedSlot *on = claim->on;
    if (!claim->is_local) {
        guint8 *holders = holders_of(on, claim->number);
        g_assert(*holders > 0);
        --*holders;
    }
    g_queue_unlink(claim->is_local ? &on->local_claims : &on->claims, &claim->link);
    set_remainder(on, NULL);
    slot_claim_show(claim, NULL);
    ad_unref(claim->ad);
    *claim = (SlotClaim){0};
}

void slot_claim_free(SlotClaim *claim)
{
    slot_claim_close(claim);
    g_free(claim);
}

const Ad *slot_claim_start(SlotClaim *claim, const Match *match, uint32_t number, int64_t now)
{
    AdvertisedSlot *on = match->slot->data;
    Evaluator *evaluator = on->all->evaluator;
    g_autoptr(ConstAd) slot =
        match->slot->partitionable ? advertised_slot_remainder(on, NULL) : ad_ref(match->slot->ad);
    g_autoptr(ConstAd) ad = ad_builder_end(claim_new(evaluator, match, slot, number, now));
    slot_claim_open(claim, on, ad);
    slot_claim_show(claim, ad_ref(slot_claim_claimed_ad(claim)));
    return claim_start_job(evaluator, match->job->ad, claim->shown, now);
}

const Ad *slot_claim_claimed_ad(SlotClaim *claim)
{
    if (claim->shown == NULL)
        claim->shown = claim_slot_ad(claim->on->all->evaluator, claim->on->advertised, claim->ad);
    return claim->shown;
}

void slot_claim_show(SlotClaim *claim, const Ad *slot)
{
    ad_unref(claim->shown);
    claim->shown = slot;
    if (claim->on->all->driver != NULL)
        driver_put_at(claim->on->all->driver, ENTRY_SLOT, &claim->entry, slot, claim->on);
}

SlotClaim *slot_claim_of(const Slot *slot)
{
    for (const GList *link = ((const AdvertisedSlot *)slot->data)->claims.head; link != NULL;
         link = link->next)
        if (driver_entry_member(((const SlotClaim *)link->data)->entry) == slot)
            return link->data;
    return NULL;
}
