/* Each entry that has an ad, or will have once the puts are applied, is in `entries`, and in `by_key` if it
 * has a key. A removal takes it out of both at once, and frees it when applied; a later put of that key makes
 * another. An entry has at most one put in `puts`, and at most one in `taken`.
 *
 * A put and taking the puts cost O(1), and applying them is in proportion to their number. Only a new policy
 * costs in proportion to the pool. */
#include "negotiator/driver/driver.h"

struct LiveEntry {
    /* The putting side's. */
    GList link;
    guint place; /* in `puts`, if the put there is its own */
    LiveKind kind;
    /* The preparing side's. Both are NULL until its first put is applied. */
    const Ad *ad;
    void *member;
    char key[]; /* "" for none */
};

typedef struct {
    LiveEntry *entry;
    const Ad *ad;
    void *data;
} LivePut;

LivePool *live_pool_new(WarnFunc warn)
{
    LivePool *live = g_new(LivePool, 1);
    *live = (LivePool){
        .warn = warn,
        .by_key = {g_hash_table_new(g_str_hash, g_str_equal), g_hash_table_new(g_str_hash, g_str_equal)},
        .puts = g_array_new(FALSE, FALSE, sizeof(LivePut)),
        .taken = g_array_new(FALSE, FALSE, sizeof(LivePut))};
    return live;
}

static LiveEntry *add_entry(LivePool *live, LiveKind kind, const char *key)
{
    LiveEntry *entry = g_malloc(sizeof *entry + strlen(key) + 1);
    *entry = (LiveEntry){.link.data = entry, .kind = kind};
    stpcpy(entry->key, key);
    g_queue_push_tail_link(&live->entries[kind], &entry->link);
    if (*key != '\0')
        g_hash_table_insert(live->by_key[kind], entry->key, entry);
    return entry;
}

static bool has_put(const LivePool *live, const LiveEntry *entry)
{
    return entry->place < live->puts->len && g_array_index(live->puts, LivePut, entry->place).entry == entry;
}

static void put(LivePool *live, LiveEntry *entry, const Ad *ad, void *data)
{
    LivePut latest = {entry, ad != NULL ? ad_ref(ad) : NULL, data};
    if (has_put(live, entry)) {
        ad_unref(g_array_index(live->puts, LivePut, entry->place).ad);
        g_array_index(live->puts, LivePut, entry->place) = latest;
    } else {
        entry->place = live->puts->len;
        g_array_append_val(live->puts, latest);
    }
    if (ad == NULL)
        g_queue_unlink(&live->entries[entry->kind], &entry->link);
    if (ad == NULL && *entry->key != '\0')
        g_hash_table_remove(live->by_key[entry->kind], entry->key);
}

void live_pool_put(LivePool *live, LiveKind kind, const char *key, const Ad *ad, void *data)
{
    LiveEntry *entry = key != NULL ? g_hash_table_lookup(live->by_key[kind], key) : NULL;
    if (entry != NULL || ad != NULL)
        put(live, entry ?: add_entry(live, kind, key ?: ""), ad, data);
}

void live_pool_put_at(LivePool *live, LiveKind kind, LiveEntry **entry, const Ad *ad, void *data)
{
    if (*entry == NULL && ad != NULL)
        *entry = add_entry(live, kind, "");
    if (*entry != NULL)
        put(live, ad != NULL ? *entry : g_steal_pointer(entry), ad, data);
}

void live_pool_remove_all(LivePool *live, LiveKind kind)
{
    while (live->entries[kind].head != NULL)
        put(live, live->entries[kind].head->data, NULL, NULL);
}

static void **data_of(const LiveEntry *entry)
{
    return entry->kind == LIVE_JOB ? &((Job *)entry->member)->data : &((Slot *)entry->member)->data;
}

void live_pool_take_puts(LivePool *live, const Policy *policy)
{
    g_assert(live->taken->len == 0 && !live->policy_is_new);
    live->policy_is_new = policy != live->policy;
    live->policy = policy;
    for (LiveKind kind = 0; live->policy_is_new && kind < LIVE_KIND_COUNT; kind++) {
        for (const GList *link = live->entries[kind].head; link != NULL; link = link->next) {
            LiveEntry *entry = link->data;
            if (!has_put(live, entry))
                put(live, entry, entry->ad, *data_of(entry));
        }
    }
    GArray *empty = live->taken;
    live->taken = live->puts;
    live->puts = empty;
}

static void *add_member(const LivePool *live, LiveKind kind, const LivePut *put)
{
    if (kind == LIVE_SLOT)
        return pool_add_slot(live->pool, put->ad, put->data);
    g_autoptr(ConstAd) seen = live->job_for_cycle != NULL ? live->job_for_cycle(put->ad) : NULL;
    return pool_add_job(live->pool, seen ?: put->ad, put->data);
}

static void apply(const LivePool *live, const LivePut *put)
{
    LiveEntry *entry = put->entry;
    bool is_in_pool = entry->member != NULL && !live->policy_is_new;
    if (is_in_pool && put->ad == entry->ad) {
        *data_of(entry) = put->data;
    } else {
        if (is_in_pool && entry->kind == LIVE_JOB)
            pool_remove_job(live->pool, entry->member);
        else if (is_in_pool)
            pool_remove_slot(live->pool, entry->member);
        entry->member = put->ad != NULL ? add_member(live, entry->kind, put) : NULL;
    }
    ad_unref(entry->ad);
    entry->ad = put->ad;
    if (put->ad == NULL)
        g_free(entry);
}

static void apply_all(LivePool *live, GArray *puts)
{
    for (guint i = 0; i < puts->len; i++)
        apply(live, &g_array_index(puts, LivePut, i));
    g_array_set_size(puts, 0);
}

Pool *live_pool_prepare(LivePool *live, int64_t now)
{
    if (live->policy_is_new) {
        pool_free(live->pool);
        live->pool = pool_new(&live->policy->match);
    }
    apply_all(live, live->taken);
    live->policy_is_new = false;
    pool_prepare(live->pool, now);
    return live->pool;
}

CycleResult *live_pool_negotiate(LivePool *live, const Ledger *ledger, int64_t now,
                                 const CycleOptions *options)
{
    CycleResult *result = cycle_run(live_pool_prepare(live, now), ledger, live->policy, now, options);
    if (live->warn != NULL)
        warnings_tell(&live->warnings, result->warnings, live->warn);
    return result;
}

void *live_entry_member(const LiveEntry *entry)
{
    return entry->member;
}

void live_pool_free(LivePool *live)
{
    g_assert(live->taken->len == 0);
    for (LiveKind kind = 0; kind < LIVE_KIND_COUNT; kind++) {
        live_pool_remove_all(live, kind);
        g_hash_table_unref(live->by_key[kind]);
    }
    apply_all(live, live->puts);
    pool_free(live->pool);
    g_array_unref(live->puts);
    g_array_unref(live->taken);
    warnings_clear(&live->warnings);
    g_free(live);
}
