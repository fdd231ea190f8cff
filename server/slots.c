#include "server/slots.h"

static void show_ad(Service *service, const char *name, const Ad *slot)
{
    const Ad *old = store_get(service->store, STORE_SLOTS, name);
    if (old == NULL || (old != slot && (old->base != slot->base || !ad_equal(old, slot))))
        store_put(service->store, STORE_SLOTS, name, slot);
}

static void show(Service *service, const char *name, AdBuilder *builder)
{
    g_autoptr(ConstAd) slot = ad_builder_end(builder);
    show_ad(service, name, slot);
}

static void set_state(AdBuilder *slot, const char *state, const char *activity)
{
    ad_builder_set_string(slot, NAME("State"), state);
    ad_builder_set_string(slot, NAME("Activity"), activity);
}

static void set_draining(AdBuilder *slot, const Ad *drain)
{
    ad_builder_merge(slot, drain);
    ad_builder_set(slot, NAME("Draining"), value_boolean(true));
}

static void show_claim(Service *service, Claim *claim, const Ad *drain)
{
    const Ad *claimed = slot_claim_claimed_ad(&claim->base);
    /* A change to one claim comes here for every claim on its slot. */
    if (drain == NULL && claim->state == CLAIM_RUN) {
        show_ad(service, claim->name, claimed);
        return;
    }
    AdBuilder *slot = ad_builder_new(claimed);
    if (drain != NULL) {
        set_draining(slot, drain);
        set_state(slot, "Claimed", "Retiring");
        ad_builder_set(slot, NAME("Requirements"), value_boolean(false));
    }
    if (claim->state == CLAIM_SUSPEND)
        set_state(slot, "Claimed", "Suspended");
    else if (claim->state != CLAIM_RUN)
        set_state(slot, "Preempting", claim->state == CLAIM_STOP ? "Vacating" : "Retiring");
    show(service, claim->name, slot);
}

static void derive(Service *service, AdvertisedSlot *source)
{
    const char *name = source->name;
    const Ad *advertised = source->advertised;
    if (advertised == NULL) {
        store_put(service->store, STORE_SLOTS, name, NULL);
        return;
    }
    const Ad *drain = store_get(service->store, STORE_DRAINS, name);
    if (drain == NULL)
        drain = store_get(service->store, STORE_DRAINS, literal_string(advertised, NAME("Machine")));
    GList *claims = source->claims.head;
    if (claims == NULL && drain == NULL) {
        store_put(service->store, STORE_SLOTS, name, advertised);
        return;
    }
    for (GList *link = claims; link != NULL; link = link->next)
        if (!claim_is_superseded(link->data))
            show_claim(service, link->data, drain);
    if (claims_hold_name(service->claims, name))
        return;

    g_autoptr(ConstAd) remainder = advertised_slot_remainder(source, NULL);
    AdBuilder *slot = ad_builder_new(remainder);
    if (drain != NULL) {
        set_draining(slot, drain);
        set_state(slot, "Drained", claims != NULL ? "Retiring" : "Idle");
    } else if (!ad_boolean(service->evaluator, advertised, NAME("PartitionableSlot"), false)) {
        /* It was cut when it was partitionable, and cannot be taken whole until those claims end. */
        set_state(slot, "Owner", "Idle");
    }
    show(service, name, slot);
}

void slots_derive(Service *service)
{
    GHashTableIter iter;
    void *name;
    for (g_hash_table_iter_init(&iter, service->claims->vacated); g_hash_table_iter_next(&iter, &name, NULL);)
        store_put(service->store, STORE_SLOTS, name, NULL);
    for (const GList *link = service->claims->slots.outdated.head; link != NULL; link = link->next)
        derive(service, link->data);
    claims_forget_changes(service->claims);
}
