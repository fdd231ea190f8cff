#include "htcondor/issued-claims.h"

#include "classad/literal.h"
#include "htcondor/for-each.h"
#include "negotiator/driver/pool-clock.h"

/* The MyType of an issued claim in the file of accounts. Files on disk have this word, so it stays. */
#define STORED_TYPE "Handout"

enum {
    TAG_LENGTH = 16,
};

struct IssuedClaims {
    GHashTable *by_digest;
};

static void issued_claim_free(gpointer data)
{
    IssuedClaim *claim = data;
    g_free(claim->digest);
    g_free(claim->slot);
    g_free(claim->submitter);
    g_free(claim->schedd);
    g_free(claim->schedd_name);
    g_free(claim->limits);
    g_free(claim->alias);
    ad_unref(claim->job);
    ad_unref(claim->offered);
    g_clear_pointer(&claim->unseen, g_ptr_array_unref);
    g_free(claim);
}

IssuedClaims *issued_claims_new(void)
{
    IssuedClaims *issued = g_new(IssuedClaims, 1);
    issued->by_digest = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, issued_claim_free);
    return issued;
}

char *issued_claim_digest(const char *claim_id)
{
    return g_compute_checksum_for_string(G_CHECKSUM_SHA256, claim_id, -1);
}

char *issued_claim_tag(const char *digest)
{
    return g_strndup(digest, TAG_LENGTH);
}

void issued_claims_add(IssuedClaims *issued, const IssuedClaim *claim)
{
    IssuedClaim *copy = g_memdup2(claim, sizeof *claim);
    copy->digest = g_strdup(claim->digest);
    copy->slot = g_strdup(claim->slot);
    copy->submitter = g_strdup(claim->submitter);
    copy->schedd = g_strdup(claim->schedd);
    copy->schedd_name = g_strdup(claim->schedd_name);
    copy->limits = g_strdup(claim->limits);
    copy->job = claim->job != NULL ? ad_ref(claim->job) : NULL;
    copy->offered = claim->offered != NULL ? ad_ref(claim->offered) : NULL;
    copy->held_at = steady_clock();
    g_hash_table_replace(issued->by_digest, copy->digest, copy);
}

GHashTable *issued_claims_table(const IssuedClaims *issued)
{
    return issued->by_digest;
}

void issued_claims_step(IssuedClaims *issued, ClockStep step)
{
    IssuedClaim *claim;
    FOR_EACH(issued->by_digest, claim)
        claim->time = clock_step_time(step, claim->time);
}

void issued_claims_to_ads(const IssuedClaims *issued, GPtrArray *ads)
{
    const IssuedClaim *claim;
    FOR_EACH(issued->by_digest, claim) {
        if (claim->is_shown)
            continue;
        AdBuilder *ad = ad_builder_new(NULL);
        ad_builder_set_string(ad, NAME("MyType"), STORED_TYPE);
        ad_builder_set_string(ad, NAME("Digest"), claim->digest);
        ad_builder_set_string(ad, NAME("Slot"), claim->slot);
        ad_builder_set_string(ad, NAME("Submitter"), claim->submitter);
        ad_builder_set_string(ad, NAME("Schedd"), claim->schedd);
        ad_builder_set_string(ad, NAME("ScheddName"), claim->schedd_name);
        ad_builder_set_string(ad, NAME("Limits"), claim->limits);
        ad_builder_set(ad, NAME("Time"), value_integer(claim->time));
        ad_builder_set(ad, NAME("Heard"), value_integer(claim->heard));
        ad_builder_set(ad, NAME("Cost"), quantity_value(claim->cost));
        ad_builder_set(ad, NAME("Charge"), quantity_value(claim->charge));
        ad_builder_set(ad, NAME("CpusLeft"), quantity_value(claim->cpus_left));
        g_ptr_array_add(ads, (gpointer)ad_builder_end(ad));
    }
}

bool issued_claims_put_ad(IssuedClaims *issued, const Ad *ad, int64_t now)
{
    if (!g_str_equal(literal_text(ad, NAME("MyType")), STORED_TYPE))
        return false;
    IssuedClaim claim = {
        .digest = (char *)literal_text(ad, NAME("Digest")),
        .slot = (char *)literal_text(ad, NAME("Slot")),
        .submitter = (char *)literal_text(ad, NAME("Submitter")),
        .schedd = (char *)literal_text(ad, NAME("Schedd")),
        .schedd_name = (char *)literal_text(ad, NAME("ScheddName")),
        .limits = (char *)literal_text(ad, NAME("Limits")),
        .time = literal_integer_or(ad, NAME("Time"), now),
        .heard = literal_integer_or(ad, NAME("Heard"), 0),
        .cost = literal_number_or(ad, NAME("Cost"), 1),
        .charge = literal_number_or(ad, NAME("Charge"), 1),
        .cpus_left = literal_number_or(ad, NAME("CpusLeft"), -1),
    };
    issued_claims_add(issued, &claim);
    return true;
}
