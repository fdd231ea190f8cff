#include "htcondor/issued-claims.h"

#include "htcondor/cedar/ads.h"

#define HANDOUT_TYPE "Handout"

enum {
    /* Well past CLASSAD_LIFETIME, after which no collector has the old ad. */
    ABSENCE_SECONDS = 3600,
};

typedef struct {
    GPtrArray *handouts;
    int64_t seen;
} Held;

struct Handouts {
    GHashTable *by_slot; /* of Held */
};

static void handout_free(gpointer data)
{
    Handout *handout = data;
    g_free(handout->digest);
    g_free(handout->slot);
    g_free(handout->submitter);
    g_free(handout->limits);
    g_free(handout);
}

static void held_free(gpointer held)
{
    g_ptr_array_unref(((Held *)held)->handouts);
    g_free(held);
}

Handouts *handouts_new(void)
{
    Handouts *handouts = g_new(Handouts, 1);
    handouts->by_slot = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, held_free);
    return handouts;
}

void handouts_free(Handouts *handouts)
{
    g_hash_table_unref(handouts->by_slot);
    g_free(handouts);
}

char *handout_digest(const char *claim_id)
{
    return g_compute_checksum_for_string(G_CHECKSUM_SHA256, claim_id, -1);
}

static void keep(Handouts *handouts, const Handout *handout, int64_t seen)
{
    Held *held = g_hash_table_lookup(handouts->by_slot, handout->slot);
    if (held == NULL) {
        held = g_new(Held, 1);
        held->handouts = g_ptr_array_new_with_free_func(handout_free);
        g_hash_table_insert(handouts->by_slot, g_strdup(handout->slot), held);
    }
    held->seen = seen;
    Handout *copy = g_memdup2(handout, sizeof *handout);
    copy->digest = g_strdup(handout->digest);
    copy->slot = g_strdup(handout->slot);
    copy->submitter = g_strdup(handout->submitter);
    copy->limits = g_strdup(handout->limits);
    g_ptr_array_add(held->handouts, copy);
}

void handouts_add(Handouts *handouts, const Handout *handout)
{
    keep(handouts, handout, handout->time);
}

void handouts_withdraw(Handouts *handouts, const char *slot, const char *digest)
{
    const Held *held = g_hash_table_lookup(handouts->by_slot, slot);
    for (guint i = held != NULL ? held->handouts->len : 0; i-- > 0;)
        if (g_str_equal(((Handout *)held->handouts->pdata[i])->digest, digest))
            g_ptr_array_remove_index_fast(held->handouts, i);
    if (held != NULL && held->handouts->len == 0)
        g_hash_table_remove(handouts->by_slot, slot);
}

bool handouts_are_empty(const Handouts *handouts)
{
    return g_hash_table_size(handouts->by_slot) == 0;
}

const GPtrArray *handouts_review(Handouts *handouts, const char *slot, GStrv claim_ids, int64_t heard,
                                 double grace, int64_t now)
{
    Held *held = g_hash_table_lookup(handouts->by_slot, slot);
    /* With no private ad there is nothing to hand out, and no news of the ids either. */
    if (held == NULL || claim_ids == NULL)
        return NULL;
    g_autoptr(GHashTable) listed = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    for (char **id = claim_ids; *id != NULL; id++)
        g_hash_table_add(listed, handout_digest(*id));
    for (guint i = held->handouts->len; i-- > 0;) {
        const Handout *handout = held->handouts->pdata[i];
        /* The first test holds even if the collector's clock runs ahead of this one. */
        bool fresh = heard != handout->heard && (double)heard >= (double)handout->time + grace;
        if (fresh || !g_hash_table_contains(listed, handout->digest))
            g_ptr_array_remove_index_fast(held->handouts, i);
    }
    held->seen = now;
    if (held->handouts->len > 0)
        return held->handouts;
    g_hash_table_remove(handouts->by_slot, slot);
    return NULL;
}

static gboolean is_long_absent(G_GNUC_UNUSED gpointer slot, gpointer held, gpointer now)
{
    return *(int64_t *)now - ((Held *)held)->seen > ABSENCE_SECONDS;
}

void handouts_expire(Handouts *handouts, int64_t now)
{
    g_hash_table_foreach_remove(handouts->by_slot, is_long_absent, &now);
}

void handouts_step(Handouts *handouts, ClockStep step)
{
    GHashTableIter iter;
    Held *held;
    for (g_hash_table_iter_init(&iter, handouts->by_slot);
         g_hash_table_iter_next(&iter, NULL, (gpointer *)&held);) {
        held->seen = clock_step_time(step, held->seen);
        for (guint i = 0; i < held->handouts->len; i++) {
            Handout *handout = held->handouts->pdata[i];
            handout->time = clock_step_time(step, handout->time);
        }
    }
}

static void append_ad(gpointer data, gpointer ads)
{
    const Handout *handout = data;
    AdBuilder *ad = ad_builder_new(NULL);
    ad_builder_set_string(ad, NAME("MyType"), HANDOUT_TYPE);
    ad_builder_set_string(ad, NAME("Digest"), handout->digest);
    ad_builder_set_string(ad, NAME("Slot"), handout->slot);
    ad_builder_set_string(ad, NAME("Submitter"), handout->submitter);
    ad_builder_set_string(ad, NAME("Limits"), handout->limits);
    ad_builder_set(ad, NAME("Time"), value_integer(handout->time));
    ad_builder_set(ad, NAME("Heard"), value_integer(handout->heard));
    ad_builder_set(ad, NAME("Cost"), quantity_value(handout->cost));
    ad_builder_set(ad, NAME("Charge"), quantity_value(handout->charge));
    g_ptr_array_add(ads, (gpointer)ad_builder_end(ad));
}

static void append_ads(G_GNUC_UNUSED gpointer slot, gpointer held, gpointer ads)
{
    g_ptr_array_foreach(((Held *)held)->handouts, append_ad, ads);
}

void handouts_to_ads(const Handouts *handouts, GPtrArray *ads)
{
    g_hash_table_foreach(handouts->by_slot, append_ads, ads);
}

bool handouts_put_ad(Handouts *handouts, const Ad *ad, int64_t now)
{
    if (!g_str_equal(literal_text(ad, NAME("MyType")), HANDOUT_TYPE))
        return false;
    Handout handout = {
        .digest = (char *)literal_text(ad, NAME("Digest")),
        .slot = (char *)literal_text(ad, NAME("Slot")),
        .submitter = (char *)literal_text(ad, NAME("Submitter")),
        .limits = (char *)literal_text(ad, NAME("Limits")),
        .time = cedar_ad_integer(ad, NAME("Time"), now),
        .heard = cedar_ad_integer(ad, NAME("Heard"), 0),
        .cost = cedar_ad_number(ad, NAME("Cost"), 1),
        .charge = cedar_ad_number(ad, NAME("Charge"), 1),
    };
    keep(handouts, &handout, now);
    return true;
}
