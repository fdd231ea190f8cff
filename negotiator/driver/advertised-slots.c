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

void live_slots_begin_cycle(LiveSlots *all)
{
    all->cycle++;
}

LiveSlot *live_slots_next_outdated(LiveSlots *all)
{
    GList *link = g_queue_pop_head_link(&all->outdated);
    return link != NULL ? g_steal_pointer(&link->data) : NULL;
}

void live_slots_flush(LiveSlots *all, const Policy *policy)
{
    for (LiveSlot *slot; (slot = live_slots_next_outdated(all)) != NULL;) {
        const LiveClaim *first = g_queue_peek_head(&slot->claims);
        bool has_free_part = slot->advertised != NULL && (first == NULL || first->number > 0);
        g_autoptr(ConstAd) ad = has_free_part ? live_slot_remainder(slot, NULL) : NULL;
        live_pool_put_at(all->pool, LIVE_SLOT, &slot->entry, ad, slot);
    }
    live_pool_take_puts(all->pool, policy);
}

void live_slot_outdate(LiveSlot *slot)
{
    if (slot->outdated.data == NULL)
        g_queue_push_tail_link(&slot->all->outdated, &slot->outdated);
    slot->outdated.data = slot;
}

/* Takes over the reference to the remainder, which is NULL if it is not known. */
static void set_remainder(LiveSlot *slot, const Ad *remainder)
{
    ad_unref(slot->remainder);
    slot->remainder = remainder;
    live_slot_outdate(slot);
}

LiveSlot *live_slot_new(LiveSlots *all, const char *name)
{
    return g_memdup2(&(LiveSlot){.all = all, .name = g_strdup(name)}, sizeof(LiveSlot));
}

void live_slot_free(LiveSlot *slot)
{
    g_assert(slot->claims.length == 0);
    g_free(slot->name);
    ad_unref(slot->advertised);
    ad_unref(slot->remainder);
    g_clear_pointer(&slot->holders, g_array_unref);
    g_free(slot);
}

void live_slot_advertise(LiveSlot *slot, const Ad *ad)
{
    G_GNUC_UNUSED g_autoptr(ConstAd) old = slot->advertised;
    slot->advertised = ad != NULL ? ad_ref(ad) : NULL;
    set_remainder(slot, NULL);
    for (const GList *link = slot->claims.head; link != NULL; link = link->next)
        g_clear_pointer(&((LiveClaim *)link->data)->shown, ad_unref);
}

const Ad *live_slot_remainder(LiveSlot *slot, GPtrArray *gone)
{
    if (gone == NULL && slot->remainder != NULL)
        return ad_ref(slot->remainder);
    g_autofree const Ad **ads = g_new(const Ad *, slot->claims.length);
    size_t count = 0;
    for (const GList *link = slot->claims.head; link != NULL; link = link->next)
        if ((gone == NULL || !g_ptr_array_find(gone, link->data, NULL)) &&
            (slot->all->is_superseded == NULL || !slot->all->is_superseded(link->data)))
            ads[count++] = ((const LiveClaim *)link->data)->ad;
    const Ad *remainder = claim_remainder(slot->all->evaluator, slot->advertised, ads, count);
    if (gone == NULL)
        slot->remainder = ad_ref(remainder);
    return remainder;
}

/* Gives the highest so far in this cycle. */
static uint32_t spend_number(LiveSlot *slot, uint32_t number)
{
    if (slot->numbered_in != slot->all->cycle)
        slot->last_number = 0;
    slot->numbered_in = slot->all->cycle;
    return slot->last_number = MAX(slot->last_number, number);
}

static guint8 *holders_of(LiveSlot *slot, uint32_t number)
{
    slot->holders = slot->holders ?: g_array_new(FALSE, TRUE, sizeof(guint8));
    if (number >= slot->holders->len)
        g_array_set_size(slot->holders, number + 1);
    return &g_array_index(slot->holders, guint8, number);
}

uint32_t live_slot_take_number(LiveSlot *slot)
{
    uint32_t number = spend_number(slot, 0) + 1;
    while (*holders_of(slot, number) > 0)
        number++;
    return slot->all->first_number + spend_number(slot, number);
}

void live_claim_reserve_number(const LiveClaim *claim)
{
    spend_number(claim->on, claim->number);
}

void live_claim_open(LiveClaim *claim, LiveSlot *on, const Ad *ad)
{
    g_assert(claim->on == NULL || claim->on == on);
    bool is_new_part = false;
    if (claim->on == NULL) {
        bool is_whole = g_str_equal(literal_text(ad, NAME("Name")), on->name);
        int64_t number = literal_integer(ad, NAME("DSlotId")) - on->all->first_number;
        *claim = (LiveClaim){on, .number = is_whole ? 0 : CLAMP(number, 1, MAX_NUMBER), .link.data = claim};
        g_queue_push_tail_link(&on->claims, &claim->link);
        is_new_part = ++*holders_of(on, claim->number) == 1 && !is_whole;
    }
    G_GNUC_UNUSED g_autoptr(ConstAd) old = claim->ad;
    claim->ad = ad_ref(ad);
    g_clear_pointer(&claim->shown, ad_unref);
    bool subtracts = is_new_part && on->remainder != NULL;
    set_remainder(on, subtracts ? claim_remainder(on->all->evaluator, on->remainder, &ad, 1) : NULL);
}

void live_claim_close(LiveClaim *claim)
{
    LiveSlot *on = claim->on;
    guint8 *holders = holders_of(on, claim->number);
    g_assert(*holders > 0);
    --*holders;
    g_queue_unlink(&on->claims, &claim->link);
    set_remainder(on, NULL);
    live_claim_show(claim, NULL);
    ad_unref(claim->ad);
    *claim = (LiveClaim){0};
}

void live_claim_free(LiveClaim *claim)
{
    live_claim_close(claim);
    g_free(claim);
}

const Ad *live_claim_start(LiveClaim *claim, const Match *match, uint32_t number, int64_t now)
{
    LiveSlot *on = match->slot->data;
    Evaluator *evaluator = on->all->evaluator;
    g_autoptr(ConstAd) slot =
        match->slot->partitionable ? live_slot_remainder(on, NULL) : ad_ref(match->slot->ad);
    g_autoptr(ConstAd) ad = ad_builder_end(claim_new(evaluator, match, slot, number, now));
    live_claim_open(claim, on, ad);
    live_claim_show(claim, ad_ref(live_claim_slot(claim)));
    return claim_start_job(evaluator, match->job->ad, claim->shown, now);
}

const Ad *live_claim_slot(LiveClaim *claim)
{
    if (claim->shown == NULL)
        claim->shown = claim_slot_ad(claim->on->all->evaluator, claim->on->advertised, claim->ad);
    return claim->shown;
}

void live_claim_show(LiveClaim *claim, const Ad *slot)
{
    ad_unref(claim->shown);
    claim->shown = slot;
    if (claim->on->all->pool != NULL)
        live_pool_put_at(claim->on->all->pool, LIVE_SLOT, &claim->entry, slot, claim->on);
}

LiveClaim *live_claim_of(const Slot *slot)
{
    for (const GList *link = ((const LiveSlot *)slot->data)->claims.head; link != NULL; link = link->next)
        if (live_entry_member(((const LiveClaim *)link->data)->entry) == slot)
            return link->data;
    return NULL;
}
