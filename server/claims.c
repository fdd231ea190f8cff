#include "server/claims.h"

static const char *const state_names[] = {[CLAIM_RUN] = "Run",
                                          [CLAIM_SUSPEND] = "Suspend",
                                          [CLAIM_RETIRE] = "Retire",
                                          [CLAIM_STOP] = "Stop",
                                          [CLAIM_WAIT] = "Wait"};

struct Claims {
    GHashTable *by_number, *by_job;
    GHashTable *by_advertised, *by_machine; /* to a GQueue */
    GHashTable *names;                      /* to a count */
};

static void claim_free(void *data)
{
    Claim *claim = data;
    ad_unref(claim->ad);
    ad_unref(claim->shown);
    ad_unref(claim->shown_from);
    g_free(claim);
}

static GHashTable *table_by_text(GDestroyNotify free_value)
{
    return g_hash_table_new_full(g_str_hash, g_str_equal, g_free, free_value);
}

Claims *claims_new(void)
{
    Claims *claims = g_new(Claims, 1);
    *claims = (Claims){.by_number = g_hash_table_new_full(g_int64_hash, g_int64_equal, NULL, claim_free),
                       .by_job = table_by_text(NULL),
                       .by_advertised = table_by_text(g_free),
                       .by_machine = table_by_text(g_free),
                       .names = table_by_text(NULL)};
    return claims;
}

void claims_free(Claims *claims)
{
    GHashTable *tables[] = {claims->by_number, claims->by_job, claims->by_advertised, claims->by_machine,
                            claims->names};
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

static void read_claim(Claim *claim, const Ad *ad)
{
    ad_unref(claim->ad);
    g_clear_pointer(&claim->shown_from, ad_unref);
    claim->ad = ad_ref(ad);
    claim->heir = literal_integer(ad, NAME("HeirClaimNumber"));
    claim->state = claim_state(ad);
    claim->advertised = literal_string(ad, NAME("AdvertisedName"));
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

void claims_index(Claims *claims, const StoreChange *change)
{
    if (change->table != STORE_CLAIMS)
        return;
    int64_t number = g_ascii_strtoll(change->key, NULL, 10);
    Claim *claim = claims_find(claims, number);
    if (claim == NULL) {
        claim = g_new(Claim, 1);
        *claim = (Claim){.number = number, .on_advertised.data = claim, .on_machine.data = claim};
        read_claim(claim, change->after);
        g_hash_table_insert(claims->by_number, &claim->number, claim);
        g_hash_table_insert(claims->by_job, g_strdup(claim->job), claim);
        join(claims->by_advertised, claim->advertised, &claim->on_advertised);
        join(claims->by_machine, claim->machine, &claim->on_machine);
        count_name(claims, claim->name, 1);
    } else if (change->after != NULL) {
        read_claim(claim, change->after);
    } else {
        count_name(claims, claim->name, -1);
        leave(claims->by_machine, claim->machine, &claim->on_machine);
        leave(claims->by_advertised, claim->advertised, &claim->on_advertised);
        g_hash_table_remove(claims->by_job, claim->job);
        g_hash_table_remove(claims->by_number, &number);
    }
}

Claim *claims_find(const Claims *claims, int64_t number)
{
    return g_hash_table_lookup(claims->by_number, &number);
}

Claim *claims_of_job(const Claims *claims, const char *job)
{
    return g_hash_table_lookup(claims->by_job, job);
}

static GList *members(GHashTable *lists, const char *key)
{
    const GQueue *list = g_hash_table_lookup(lists, key);
    return list != NULL ? list->head : NULL;
}

GList *claims_on_advertised(const Claims *claims, const char *advertised)
{
    return members(claims->by_advertised, advertised);
}

GList *claims_on_machine(const Claims *claims, const char *machine)
{
    return members(claims->by_machine, machine);
}

bool claims_hold_name(const Claims *claims, const char *name)
{
    return g_hash_table_contains(claims->names, name);
}
