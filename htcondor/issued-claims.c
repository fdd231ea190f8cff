#include "htcondor/issued-claims.h"

#include "htcondor/cedar/ads.h"

/* The MyType of an issued claim in the file of accounts. Files on disk have this word, so it stays. */
#define STORED_TYPE "Handout"

enum {
    /* Well past CLASSAD_LIFETIME, after which no collector has the old ad. */
    ABSENCE_SECONDS = 3600,
};

typedef struct {
    GPtrArray *issued;
    int64_t seen;
} SlotClaims;

struct IssuedClaims {
    GHashTable *by_slot; /* of SlotClaims */
};

static void issued_claim_free(gpointer data)
{
    IssuedClaim *claim = data;
    g_free(claim->digest);
    g_free(claim->slot);
    g_free(claim->submitter);
    g_free(claim->limits);
    g_free(claim);
}

static void held_free(gpointer held)
{
    g_ptr_array_unref(((SlotClaims *)held)->issued);
    g_free(held);
}

IssuedClaims *issued_claims_new(void)
{
    IssuedClaims *issued = g_new(IssuedClaims, 1);
    issued->by_slot = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, held_free);
    return issued;
}

char *issued_claim_digest(const char *claim_id)
{
    return g_compute_checksum_for_string(G_CHECKSUM_SHA256, claim_id, -1);
}

static void keep(IssuedClaims *issued, const IssuedClaim *claim, int64_t seen)
{
    SlotClaims *held = g_hash_table_lookup(issued->by_slot, claim->slot);
    if (held == NULL) {
        held = g_new(SlotClaims, 1);
        held->issued = g_ptr_array_new_with_free_func(issued_claim_free);
        g_hash_table_insert(issued->by_slot, g_strdup(claim->slot), held);
    }
    held->seen = seen;
    IssuedClaim *copy = g_memdup2(claim, sizeof *claim);
    copy->digest = g_strdup(claim->digest);
    copy->slot = g_strdup(claim->slot);
    copy->submitter = g_strdup(claim->submitter);
    copy->limits = g_strdup(claim->limits);
    g_ptr_array_add(held->issued, copy);
}

void issued_claims_add(IssuedClaims *issued, const IssuedClaim *claim)
{
    keep(issued, claim, claim->time);
}

void issued_claims_withdraw(IssuedClaims *issued, const char *slot, const char *digest)
{
    const SlotClaims *held = g_hash_table_lookup(issued->by_slot, slot);
    for (guint i = held != NULL ? held->issued->len : 0; i-- > 0;)
        if (g_str_equal(((IssuedClaim *)held->issued->pdata[i])->digest, digest))
            g_ptr_array_remove_index_fast(held->issued, i);
    if (held != NULL && held->issued->len == 0)
        g_hash_table_remove(issued->by_slot, slot);
}

bool issued_claims_are_empty(const IssuedClaims *issued)
{
    return g_hash_table_size(issued->by_slot) == 0;
}

const GPtrArray *issued_claims_review(IssuedClaims *issued, const char *slot, GStrv claim_ids, int64_t heard,
                                      double grace, int64_t now)
{
    SlotClaims *held = g_hash_table_lookup(issued->by_slot, slot);
    /* With no private ad there is nothing to hand out, and no news of the ids either. */
    if (held == NULL || claim_ids == NULL)
        return NULL;
    g_autoptr(GHashTable) listed = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    for (char **id = claim_ids; *id != NULL; id++)
        g_hash_table_add(listed, issued_claim_digest(*id));
    for (guint i = held->issued->len; i-- > 0;) {
        const IssuedClaim *claim = held->issued->pdata[i];
        /* The first test holds even if the collector's clock runs ahead of this one. */
        bool fresh = heard != claim->heard && (double)heard >= (double)claim->time + grace;
        if (fresh || !g_hash_table_contains(listed, claim->digest))
            g_ptr_array_remove_index_fast(held->issued, i);
    }
    held->seen = now;
    if (held->issued->len > 0)
        return held->issued;
    g_hash_table_remove(issued->by_slot, slot);
    return NULL;
}

static gboolean is_long_absent(G_GNUC_UNUSED gpointer slot, gpointer held, gpointer now)
{
    return *(int64_t *)now - ((SlotClaims *)held)->seen > ABSENCE_SECONDS;
}

void issued_claims_expire(IssuedClaims *issued, int64_t now)
{
    g_hash_table_foreach_remove(issued->by_slot, is_long_absent, &now);
}

void issued_claims_step(IssuedClaims *issued, ClockStep step)
{
    GHashTableIter iter;
    SlotClaims *held;
    for (g_hash_table_iter_init(&iter, issued->by_slot);
         g_hash_table_iter_next(&iter, NULL, (gpointer *)&held);) {
        held->seen = clock_step_time(step, held->seen);
        for (guint i = 0; i < held->issued->len; i++) {
            IssuedClaim *claim = held->issued->pdata[i];
            claim->time = clock_step_time(step, claim->time);
        }
    }
}

static void append_ad(gpointer data, gpointer ads)
{
    const IssuedClaim *claim = data;
    AdBuilder *ad = ad_builder_new(NULL);
    ad_builder_set_string(ad, NAME("MyType"), STORED_TYPE);
    ad_builder_set_string(ad, NAME("Digest"), claim->digest);
    ad_builder_set_string(ad, NAME("Slot"), claim->slot);
    ad_builder_set_string(ad, NAME("Submitter"), claim->submitter);
    ad_builder_set_string(ad, NAME("Limits"), claim->limits);
    ad_builder_set(ad, NAME("Time"), value_integer(claim->time));
    ad_builder_set(ad, NAME("Heard"), value_integer(claim->heard));
    ad_builder_set(ad, NAME("Cost"), quantity_value(claim->cost));
    ad_builder_set(ad, NAME("Charge"), quantity_value(claim->charge));
    g_ptr_array_add(ads, (gpointer)ad_builder_end(ad));
}

static void append_ads(G_GNUC_UNUSED gpointer slot, gpointer held, gpointer ads)
{
    g_ptr_array_foreach(((SlotClaims *)held)->issued, append_ad, ads);
}

void issued_claims_to_ads(const IssuedClaims *issued, GPtrArray *ads)
{
    g_hash_table_foreach(issued->by_slot, append_ads, ads);
}

bool issued_claims_put_ad(IssuedClaims *issued, const Ad *ad, int64_t now)
{
    if (!g_str_equal(literal_text(ad, NAME("MyType")), STORED_TYPE))
        return false;
    IssuedClaim claim = {
        .digest = (char *)literal_text(ad, NAME("Digest")),
        .slot = (char *)literal_text(ad, NAME("Slot")),
        .submitter = (char *)literal_text(ad, NAME("Submitter")),
        .limits = (char *)literal_text(ad, NAME("Limits")),
        .time = literal_integer_or(ad, NAME("Time"), now),
        .heard = literal_integer_or(ad, NAME("Heard"), 0),
        .cost = literal_number_or(ad, NAME("Cost"), 1),
        .charge = literal_number_or(ad, NAME("Charge"), 1),
    };
    keep(issued, &claim, now);
    return true;
}
