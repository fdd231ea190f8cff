#include "server/leases.h"

#include "server/advertised.h"

#include <math.h>

/* Ads that were sent together expire together, in one pass over all. */
static const double GRAIN_SECONDS = 0.1;
static const double RETRY_SECONDS = 5;

static const StoreTable leased[] = {STORE_ADVERTISED, STORE_OTHER_ADS};

struct Leases {
    GHashTable *ends[G_N_ELEMENTS(leased)]; /* a key, to a double */
    double next_expiry;
};

Leases *leases_new(void)
{
    Leases *leases = g_new(Leases, 1);
    for (size_t i = 0; i < G_N_ELEMENTS(leased); i++)
        leases->ends[i] = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    leases->next_expiry = INFINITY;
    return leases;
}

void leases_free(Leases *leases)
{
    for (size_t i = 0; i < G_N_ELEMENTS(leased); i++)
        g_hash_table_unref(leases->ends[i]);
    g_free(leases);
}

void leases_renew(Leases *leases, StoreTable table, const char *key, const Ad *ad)
{
    GHashTable *ends = leases->ends[table == leased[1]];
    double *end = g_hash_table_lookup(ends, key);
    if (end == NULL)
        g_hash_table_insert(ends, g_strdup(key), end = g_new(double, 1));
    *end = steady_clock() + literal_number(ad, NAME("ClassAdLifetime"));
    leases->next_expiry = MIN(leases->next_expiry, *end);
}

double leases_next_expiry(const Leases *leases)
{
    return leases->next_expiry + GRAIN_SECONDS;
}

static gboolean is_over(G_GNUC_UNUSED void *key, void *end, void *clock)
{
    return *(double *)end <= *(double *)clock;
}

void leases_expire(Service *service)
{
    Leases *leases = service->leases;
    double clock = steady_clock(), next_expiry = INFINITY;
    if (clock < leases_next_expiry(leases))
        return;
    unsigned expired = 0;
    g_autofree char *first = NULL;
    for (size_t i = 0; i < G_N_ELEMENTS(leased); i++) {
        GHashTableIter iter;
        void *key, *end;
        for (g_hash_table_iter_init(&iter, leases->ends[i]); g_hash_table_iter_next(&iter, &key, &end);) {
            if (!is_over(key, end, &clock))
                next_expiry = MIN(next_expiry, *(double *)end);
            else if (advertised_withdraw(service, leased[i], key) && expired++ == 0)
                first = g_strdup(key);
        }
    }
    service->counts.ads_expired += expired;
    if (!service_commit(service, COMMIT_SYNCED, NULL)) {
        leases->next_expiry = clock + RETRY_SECONDS;
        return;
    }
    for (size_t i = 0; i < G_N_ELEMENTS(leased); i++)
        g_hash_table_foreach_remove(leases->ends[i], is_over, &clock);
    leases->next_expiry = next_expiry;
    if (expired == 1)
        g_message("the ad of %s has expired", first);
    else if (expired > 1)
        g_message("the ads of %s and %u others have expired", first, expired - 1);
}
