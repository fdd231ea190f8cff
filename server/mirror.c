#include "server/mirror.h"

#include "collector/privacy.h"
#include "server/queue.h"

static GHashTable *ads_by_key(void)
{
    return g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)ad_unref);
}

Changes changes_new(void)
{
    return (Changes){ads_by_key(), ads_by_key()};
}

void changes_clear(Changes *changes)
{
    g_clear_pointer(&changes->slots, g_hash_table_unref);
    g_clear_pointer(&changes->jobs, g_hash_table_unref);
}

bool changes_add(Changes *changes, const StoreChange *change)
{
    if (change->table != STORE_SLOTS && change->table != STORE_JOBS)
        return false;
    g_hash_table_insert(change->table == STORE_SLOTS ? changes->slots : changes->jobs, g_strdup(change->key),
                        change->after != NULL ? (void *)ad_ref(change->after) : NULL);
    return true;
}

void changes_add_everything(Changes *changes, const Store *store)
{
    static const StoreTable tables[] = {STORE_SLOTS, STORE_JOBS};
    for (size_t i = 0; i < G_N_ELEMENTS(tables); i++) {
        StoreChange change = {.table = tables[i]};
        GHashTableIter iter;
        store_iterate(store, change.table, &iter);
        while (g_hash_table_iter_next(&iter, (void **)&change.key, (void **)&change.after))
            changes_add(changes, &change);
    }
}

static void reflection_free(void *reflection)
{
    ad_unref(((Reflection *)reflection)->stored);
    g_free(reflection);
}

Mirror *mirror_new(const MatchPolicy *policy)
{
    Mirror *mirror = g_new(Mirror, 1);
    *mirror = (Mirror){.pool = pool_new(policy),
                       .slots = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, reflection_free),
                       .jobs = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, reflection_free)};
    return mirror;
}

void mirror_free(Mirror *mirror)
{
    pool_free(mirror->pool);
    g_hash_table_unref(mirror->slots);
    g_hash_table_unref(mirror->jobs);
    g_free(mirror);
}

/* Others' expressions, such as AntiAffinity, read this ad. An idle job that has a claim must not get another.
 */
static const Ad *job_for_cycle(const Ad *stored)
{
    g_autoptr(ConstAd) job = job_hide_environment(stored);
    if (ad_lookup(job, NAME("RemoteHost")) == NULL || job_status(job) != JOB_IDLE)
        return g_steal_pointer(&job);
    AdBuilder *builder = ad_builder_new(job);
    ad_builder_set(builder, NAME("JobStatus"), value_integer(JOB_RUNNING));
    return ad_builder_end(builder);
}

static void reflect(Mirror *mirror, GHashTable *table, const char *key, const Ad *ad)
{
    bool is_job = table == mirror->jobs;
    Reflection *reflection = g_hash_table_lookup(table, key);
    if (reflection != NULL && reflection->stored == ad)
        return;
    if (reflection != NULL && is_job)
        pool_remove_job(mirror->pool, reflection->member);
    else if (reflection != NULL)
        pool_remove_slot(mirror->pool, reflection->member);
    if (ad == NULL) {
        g_hash_table_remove(table, key);
        return;
    }
    if (reflection == NULL) {
        reflection = g_malloc0(sizeof *reflection + strlen(key) + 1);
        stpcpy(reflection->key, key);
        g_hash_table_insert(table, reflection->key, reflection);
    }
    ad_unref(reflection->stored);
    reflection->stored = ad_ref(ad);
    g_autoptr(ConstAd) job = is_job ? job_for_cycle(ad) : NULL;
    reflection->member = is_job ? (void *)pool_add_job(mirror->pool, job, reflection)
                                : (void *)pool_add_slot(mirror->pool, ad, reflection);
}

void mirror_update(Mirror *mirror, const Changes *changes)
{
    GHashTableIter iter;
    void *key, *ad;
    for (g_hash_table_iter_init(&iter, changes->slots); g_hash_table_iter_next(&iter, &key, &ad);)
        reflect(mirror, mirror->slots, key, ad);
    for (g_hash_table_iter_init(&iter, changes->jobs); g_hash_table_iter_next(&iter, &key, &ad);)
        reflect(mirror, mirror->jobs, key, ad);
}
