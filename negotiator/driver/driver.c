/* Each entry that has an ad, or will have once the puts are applied, is in `entries`, and in `by_key` if it
 * has a key. A removal takes it out of both at once, and frees it when applied; a later put of that key makes
 * another. An entry has at most one put in `puts`, and at most one in `taken`.
 *
 * A put and taking the puts cost O(1), and applying them is in proportion to their number. Only a new policy
 * costs in proportion to the pool. */
#include "negotiator/driver/driver.h"

struct DriverEntry {
    /* The putting side's. */
    GList link;
    guint place; /* in `puts`, if the put there is its own */
    EntryKind kind;
    /* The preparing side's. Both are NULL until its first put is applied. */
    const Ad *ad;
    void *member;
    char key[]; /* "" for none */
};

typedef struct {
    DriverEntry *entry;
    const Ad *ad;
    void *data;
} QueuedPut;

CycleDriver *driver_new(WarnFunc warn)
{
    CycleDriver *driver = g_new(CycleDriver, 1);
    *driver = (CycleDriver){
        .warn = warn,
        .by_key = {g_hash_table_new(g_str_hash, g_str_equal), g_hash_table_new(g_str_hash, g_str_equal)},
        .puts = g_array_new(FALSE, FALSE, sizeof(QueuedPut)),
        .taken = g_array_new(FALSE, FALSE, sizeof(QueuedPut))};
    return driver;
}

static DriverEntry *add_entry(CycleDriver *driver, EntryKind kind, const char *key)
{
    DriverEntry *entry = g_malloc(sizeof *entry + strlen(key) + 1);
    *entry = (DriverEntry){.link.data = entry, .kind = kind};
    stpcpy(entry->key, key);
    g_queue_push_tail_link(&driver->entries[kind], &entry->link);
    if (*key != '\0')
        g_hash_table_insert(driver->by_key[kind], entry->key, entry);
    return entry;
}

static bool has_put(const CycleDriver *driver, const DriverEntry *entry)
{
    return entry->place < driver->puts->len &&
           g_array_index(driver->puts, QueuedPut, entry->place).entry == entry;
}

static void put(CycleDriver *driver, DriverEntry *entry, const Ad *ad, void *data)
{
    QueuedPut latest = {entry, ad != NULL ? ad_ref(ad) : NULL, data};
    if (has_put(driver, entry)) {
        ad_unref(g_array_index(driver->puts, QueuedPut, entry->place).ad);
        g_array_index(driver->puts, QueuedPut, entry->place) = latest;
    } else {
        entry->place = driver->puts->len;
        g_array_append_val(driver->puts, latest);
    }
    if (ad == NULL)
        g_queue_unlink(&driver->entries[entry->kind], &entry->link);
    if (ad == NULL && *entry->key != '\0')
        g_hash_table_remove(driver->by_key[entry->kind], entry->key);
}

void driver_put(CycleDriver *driver, EntryKind kind, const char *key, const Ad *ad, void *data)
{
    DriverEntry *entry = key != NULL ? g_hash_table_lookup(driver->by_key[kind], key) : NULL;
    if (entry != NULL || ad != NULL)
        put(driver, entry ?: add_entry(driver, kind, key ?: ""), ad, data);
}

void driver_put_at(CycleDriver *driver, EntryKind kind, DriverEntry **entry, const Ad *ad, void *data)
{
    if (*entry == NULL && ad != NULL)
        *entry = add_entry(driver, kind, "");
    if (*entry != NULL)
        put(driver, ad != NULL ? *entry : g_steal_pointer(entry), ad, data);
}

void driver_remove_all(CycleDriver *driver, EntryKind kind)
{
    while (driver->entries[kind].head != NULL)
        put(driver, driver->entries[kind].head->data, NULL, NULL);
}

static void **data_of(const DriverEntry *entry)
{
    return entry->kind == ENTRY_JOB ? &((Job *)entry->member)->data : &((Slot *)entry->member)->data;
}

void driver_take_puts(CycleDriver *driver, const Policy *policy)
{
    g_assert(driver->taken->len == 0 && !driver->policy_is_new);
    driver->policy_is_new = policy != driver->policy;
    /* Before the first policy, every entry still has its put. */
    bool puts_all_again = driver->policy_is_new && driver->policy != NULL;
    driver->policy = policy;
    for (EntryKind kind = 0; puts_all_again && kind < ENTRY_KIND_COUNT; kind++) {
        for (const GList *link = driver->entries[kind].head; link != NULL; link = link->next) {
            DriverEntry *entry = link->data;
            if (!has_put(driver, entry))
                put(driver, entry, entry->ad, *data_of(entry));
        }
    }
    GArray *empty = driver->taken;
    driver->taken = driver->puts;
    driver->puts = empty;
}

static void *add_member(const CycleDriver *driver, EntryKind kind, const QueuedPut *put)
{
    if (kind == ENTRY_SLOT)
        return pool_add_slot(driver->pool, put->ad, put->data);
    g_autoptr(ConstAd) seen = driver->job_for_cycle != NULL ? driver->job_for_cycle(put->ad) : NULL;
    return pool_add_job(driver->pool, seen ?: put->ad, put->data);
}

static void apply(const CycleDriver *driver, const QueuedPut *put)
{
    DriverEntry *entry = put->entry;
    bool is_in_pool = entry->member != NULL && !driver->policy_is_new;
    if (is_in_pool && put->ad == entry->ad) {
        *data_of(entry) = put->data;
    } else {
        if (is_in_pool && entry->kind == ENTRY_JOB)
            pool_remove_job(driver->pool, entry->member);
        else if (is_in_pool)
            pool_remove_slot(driver->pool, entry->member);
        entry->member = put->ad != NULL ? add_member(driver, entry->kind, put) : NULL;
    }
    ad_unref(entry->ad);
    entry->ad = put->ad;
    if (put->ad == NULL)
        g_free(entry);
}

static void apply_all(CycleDriver *driver, GArray *puts)
{
    for (guint i = 0; i < puts->len; i++)
        apply(driver, &g_array_index(puts, QueuedPut, i));
    g_array_set_size(puts, 0);
}

Pool *driver_prepare(CycleDriver *driver, int64_t now)
{
    if (driver->policy_is_new) {
        pool_free(driver->pool);
        driver->pool = pool_new(&driver->policy->match);
    }
    apply_all(driver, driver->taken);
    driver->policy_is_new = false;
    pool_prepare(driver->pool, now);
    return driver->pool;
}

CycleResult *driver_negotiate(CycleDriver *driver, const Ledger *ledger, int64_t now,
                              const CycleOptions *options)
{
    CycleResult *result = cycle_run(driver_prepare(driver, now), ledger, driver->policy, now, options);
    if (driver->warn != NULL)
        warnings_tell(&driver->warnings, result->warnings, driver->warn);
    return result;
}

void *driver_entry_member(const DriverEntry *entry)
{
    return entry->member;
}

void driver_free(CycleDriver *driver)
{
    g_assert(driver->taken->len == 0);
    for (EntryKind kind = 0; kind < ENTRY_KIND_COUNT; kind++) {
        driver_remove_all(driver, kind);
        g_hash_table_unref(driver->by_key[kind]);
    }
    apply_all(driver, driver->puts);
    pool_free(driver->pool);
    g_array_unref(driver->puts);
    g_array_unref(driver->taken);
    warnings_clear(&driver->warnings);
    g_free(driver);
}
