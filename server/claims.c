/* The indexes see every put to STORE_CLAIMS and STORE_ADVERTISED, and its undoing, and change in no other
 * way. So at all times, within a transaction too:
 *  - there is one Claim for each ad in STORE_CLAIMS, and no job has two;
 *  - there is an AdvertisedSlot for each name that is advertised or claimed, with the store's ad and those
 *    claims, and it lasts to the end of the transaction;
 *  - a claim's slot, name, machine and job never change, so an update moves it in no index;
 *  - two claims have one name only while one is the other's heir.
 * A put costs O(1), and advertising again O(the slot's claims). */
#include "server/claims.h"

#include "classad/invariant.h"

static const char *const state_names[] = {[CLAIM_RUN] = "Run",
                                          [CLAIM_SUSPEND] = "Suspend",
                                          [CLAIM_RETIRE] = "Retire",
                                          [CLAIM_STOP] = "Stop",
                                          [CLAIM_WAIT] = "Wait"};

static GHashTable *table_by_text(GDestroyNotify free_value)
{
    return g_hash_table_new_full(g_str_hash, g_str_equal, g_free, free_value);
}

Claims *claims_new(Evaluator *evaluator)
{
    Claims *claims = g_new(Claims, 1);
    *claims = (Claims){.slots = {evaluator, .is_superseded = claim_is_superseded},
                       .by_number = g_hash_table_new_full(g_int64_hash, g_int64_equal, NULL,
                                                          (GDestroyNotify)slot_claim_free),
                       .vacated = table_by_text(NULL),
                       .by_job = table_by_text(NULL),
                       .by_advertised = g_hash_table_new_full(g_str_hash, g_str_equal, NULL,
                                                              (GDestroyNotify)advertised_slot_free),
                       .by_machine = table_by_text(g_free),
                       .names = table_by_text(NULL)};
    return claims;
}

void claims_free(Claims *claims)
{
    GHashTable *tables[] = {claims->by_number,  claims->by_job, claims->by_advertised,
                            claims->by_machine, claims->names,  claims->vacated};
    for (size_t i = 0; i < G_N_ELEMENTS(tables); i++)
        g_hash_table_unref(tables[i]);
    g_free(claims);
}

ClaimState claim_state(const Ad *claim)
{
    ClaimState state = CLAIM_RUN;
    while (state < CLAIM_WAIT &&
           g_strcmp0(literal_string(claim, NAME("ClaimState")), state_names[state]) != 0)
        state++;
    return state;
}

const char *claim_state_name(ClaimState state)
{
    return state_names[state];
}

static void read_claim(Claim *claim, AdvertisedSlot *on, const Ad *ad)
{
    slot_claim_open(&claim->base, on, ad);
    claim->heir = literal_integer(ad, NAME("HeirClaimNumber"));
    claim->state = claim_state(ad);
    claim->name = literal_string(ad, NAME("Name"));
    claim->machine = literal_string(ad, NAME("Machine"));
    claim->job = literal_string(ad, NAME("JobId"));
}

static void join(GHashTable *lists, const char *key, GList *link)
{
    GQueue *list = g_hash_table_lookup(lists, key);
    if (list == NULL)
        g_hash_table_insert(lists, g_strdup(key), list = g_new0(GQueue, 1));
    g_queue_push_tail_link(list, link);
}

static void leave(GHashTable *lists, const char *key, GList *link)
{
    GQueue *list = g_hash_table_lookup(lists, key);
    g_queue_unlink(list, link);
    if (list->length == 0)
        g_hash_table_remove(lists, key);
}

static void count_name(Claims *claims, const char *name, int step)
{
    int count = GPOINTER_TO_INT(g_hash_table_lookup(claims->names, name)) + step;
    if (count > 0)
        g_hash_table_insert(claims->names, g_strdup(name), GINT_TO_POINTER(count));
    else
        g_hash_table_remove(claims->names, name);
}

static void index_claim(Claims *claims, AdvertisedSlot *on, int64_t number, const Ad *ad)
{
    Claim *claim = claims_find(claims, number);
    if (claim == NULL) {
        claim = g_new(Claim, 1);
        *claim = (Claim){.number = number, .on_machine.data = claim};
        read_claim(claim, on, ad);
        g_hash_table_insert(claims->by_number, &claim->number, claim);
        g_hash_table_insert(claims->by_job, g_strdup(claim->job), claim);
        join(claims->by_machine, claim->machine, &claim->on_machine);
        count_name(claims, claim->name, 1);
    } else if (ad != NULL) {
        INVARIANT(ads_agree_on(ad, claim->base.ad, NAME("Name")) &&
                  ads_agree_on(ad, claim->base.ad, NAME("JobId")) &&
                  ads_agree_on(ad, claim->base.ad, NAME("Machine")));
        read_claim(claim, on, ad);
    } else {
        count_name(claims, claim->name, -1);
        g_hash_table_add(claims->vacated, g_strdup(claim->name));
        leave(claims->by_machine, claim->machine, &claim->on_machine);
        g_hash_table_remove(claims->by_job, claim->job);
        g_hash_table_remove(claims->by_number, &number);
    }
    INVARIANT(g_hash_table_size(claims->by_job) == g_hash_table_size(claims->by_number));
}

void claims_index(Claims *claims, const StoreChange *change)
{
    bool is_claim = change->table == STORE_CLAIMS;
    if (!is_claim && change->table != STORE_ADVERTISED)
        return;
    const char *name =
        is_claim ? literal_string(change->after ?: change->before, NAME("AdvertisedName")) : change->key;
    AdvertisedSlot *slot = claims_find_slot(claims, name);
    if (slot == NULL) {
        slot = advertised_slot_new(&claims->slots, name);
        g_hash_table_insert(claims->by_advertised, slot->name, slot);
    }
    if (is_claim)
        index_claim(claims, slot, g_ascii_strtoll(change->key, NULL, 10), change->after);
    else
        advertised_slot_advertise(slot, change->after);
}

void claims_forget_changes(Claims *claims)
{
    g_hash_table_remove_all(claims->vacated);
    for (AdvertisedSlot *slot; (slot = advertised_slots_next_outdated(&claims->slots)) != NULL;)
        if (slot->advertised == NULL && advertised_slot_count_claims(slot) == 0)
            g_hash_table_remove(claims->by_advertised, slot->name);
}

Claim *claims_find(const Claims *claims, int64_t number)
{
    return g_hash_table_lookup(claims->by_number, &number);
}

Claim *claims_of_job(const Claims *claims, const char *job)
{
    return g_hash_table_lookup(claims->by_job, job);
}

AdvertisedSlot *claims_find_slot(const Claims *claims, const char *advertised)
{
    return g_hash_table_lookup(claims->by_advertised, advertised);
}

GList *claims_on_machine(const Claims *claims, const char *machine)
{
    const GQueue *list = g_hash_table_lookup(claims->by_machine, machine);
    return list != NULL ? list->head : NULL;
}

bool claims_hold_name(const Claims *claims, const char *name)
{
    return g_hash_table_contains(claims->names, name);
}

bool claim_is_superseded(const SlotClaim *base)
{
    const Claim *claim = (const Claim *)base;
    const Claim *heir = claim->heir != 0 ? claims_find((const Claims *)base->on->all, claim->heir) : NULL;
    return heir != NULL && g_str_equal(heir->name, claim->name);
}
