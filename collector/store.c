/* Data. A hash table for each StoreTable, and a journal of the puts since the last commit, each with the
 * ad before it and after.
 *
 * What holds. Undoing the journal, newest first, gives the durable tables as the disk has them, or
 * will once the backlog is written. That is how a rollback works, and how lost files are written again in the
 * middle of a transaction. Each change, done or undone, finds its `before` in the table. The observer sees
 * both, so its indexes always agree with the tables; it hears of a commit only once that stands.
 *
 * Cost. A get or a put takes constant time, and copies no ad. A commit costs its journal and at most one
 * SQLite transaction, or the whole state if the files were lost. There is no lock here: the caller has
 * one. */
#include "collector/store.h"

#include "classad/invariant.h"
#include "classad/literal.h"
#include "collector/database.h"
#include "collector/rpc/protocol.h"

struct Store {
    GHashTable *tables[STORE_TABLE_COUNT];
    GArray *journal; /* of StoreChange, which owns its key and both ads */
    GQueue backlog;  /* the journals of promised commits that could not be written, oldest first */
    Database *database;
    StoreObserver observer;
};

StoreKey store_key(int64_t number)
{
    /* Without printf(), as a change to a job takes several keys. */
    char digits[24], *first = digits + sizeof digits;
    *--first = '\0';
    uint64_t rest = number < 0 ? -(uint64_t)number : (uint64_t)number;
    do
        *--first = (char)('0' + rest % 10);
    while ((rest /= 10) > 0);
    StoreKey key;
    stpcpy(stpcpy(key.text, number < 0 ? "-" : ""), first);
    return key;
}

static void clear_change(void *element)
{
    StoreChange *change = element;
    g_ref_string_release(change->key);
    ad_unref(change->before);
    ad_unref(change->after);
}

/* A new array each time, so that one large transaction does not hold its memory for good. */
static void reset_journal(Store *store)
{
    g_clear_pointer(&store->journal, g_array_unref);
    store->journal = g_array_new(FALSE, FALSE, sizeof(StoreChange));
    g_array_set_clear_func(store->journal, clear_change);
}

static void forget_backlog(Store *store)
{
    g_queue_clear_full(&store->backlog, (GDestroyNotify)g_array_unref);
}

static void load_row(StoreTable table, const char *key, const Ad *ad, void *data)
{
    Store *store = data;
    g_hash_table_insert(store->tables[table], g_ref_string_new(key), (void *)ad);
}

Store *store_open(const char *home, GError **error)
{
    g_autoptr(Store) store = g_new0(Store, 1);
    for (int table = 0; table < STORE_TABLE_COUNT; table++)
        store->tables[table] = g_hash_table_new_full(
            g_str_hash, g_str_equal, (GDestroyNotify)g_ref_string_release, (GDestroyNotify)ad_unref);
    reset_journal(store);
    store->database = database_open(home, load_row, store, error);
    return store->database != NULL ? g_steal_pointer(&store) : NULL;
}

void store_free(Store *store)
{
    g_clear_pointer(&store->database, database_close);
    g_array_unref(store->journal);
    forget_backlog(store);
    for (int table = 0; table < STORE_TABLE_COUNT; table++)
        g_hash_table_unref(store->tables[table]);
    g_free(store);
}

void store_observe(Store *store, const StoreObserver *observer)
{
    store->observer = *observer;
    for (StoreChange change = {0}; change.table < STORE_DURABLE_COUNT; change.table++) {
        GHashTableIter iter;
        store_iterate(store, change.table, &iter);
        while (g_hash_table_iter_next(&iter, (void **)&change.key, (void **)&change.after))
            observer->put(&change, observer->data);
    }
}

const Ad *store_get(const Store *store, StoreTable table, const char *key)
{
    return g_hash_table_lookup(store->tables[table], key);
}

size_t store_count(const Store *store, StoreTable table)
{
    return g_hash_table_size(store->tables[table]);
}

void store_iterate(const Store *store, StoreTable table, GHashTableIter *iter)
{
    g_hash_table_iter_init(iter, store->tables[table]);
}

GPtrArray *store_keys(const Store *store, StoreTable table)
{
    GPtrArray *keys = g_ptr_array_new();
    GHashTableIter iter;
    void *key;
    for (store_iterate(store, table, &iter); g_hash_table_iter_next(&iter, &key, NULL);)
        g_ptr_array_add(keys, key);
    return keys;
}

GPtrArray *store_ads(const Store *store, StoreTable table)
{
    GPtrArray *ads = ad_array_new();
    GHashTableIter iter;
    void *ad;
    for (store_iterate(store, table, &iter); g_hash_table_iter_next(&iter, NULL, &ad);)
        g_ptr_array_add(ads, (void *)ad_ref(ad));
    return ads;
}

static void apply(Store *store, const StoreChange *change)
{
    GHashTable *table = store->tables[change->table];
    INVARIANT(g_hash_table_lookup(table, change->key) == change->before);
    if (change->after != NULL)
        g_hash_table_insert(table, g_ref_string_acquire(change->key), (void *)ad_ref(change->after));
    else
        g_hash_table_remove(table, change->key);
    if (store->observer.put != NULL)
        store->observer.put(change, store->observer.data);
}

void store_take(Store *store, StoreTable table, const char *key, const Ad *ad)
{
    void *known = NULL, *before = NULL;
    g_hash_table_lookup_extended(store->tables[table], key, &known, &before);
    if (before == ad) {
        ad_unref(ad);
        return;
    }
    StoreChange change = {.table = table,
                          .key = known != NULL ? g_ref_string_acquire(known) : g_ref_string_new(key),
                          .before = before != NULL ? ad_ref(before) : NULL,
                          .after = ad};
    g_array_append_val(store->journal, change);
    apply(store, &change);
}

void store_put(Store *store, StoreTable table, const char *key, const Ad *ad)
{
    store_take(store, table, key, ad != NULL ? ad_ref(ad) : NULL);
}

void store_move(Store *store, StoreTable from, StoreTable to, const char *key)
{
    guint first = store->journal->len;
    const Ad *ad = ad_ref(store_get(store, from, key));
    store_take(store, from, key, NULL);
    store_take(store, to, key, ad);
    for (guint i = first; i < store->journal->len; i++)
        g_array_index(store->journal, StoreChange, i).is_move = true;
}

int64_t store_counter(const Store *store, const char *name)
{
    const Ad *counter = store_get(store, STORE_COUNTERS, name);
    return counter != NULL ? literal_integer(counter, NAME("Value")) : 0;
}

void store_set_counter(Store *store, const char *name, int64_t value)
{
    if (value == store_counter(store, name))
        return;
    AdBuilder *counter = ad_builder_new(NULL);
    ad_builder_set(counter, NAME("Value"), value_integer(value));
    store_take(store, STORE_COUNTERS, name, ad_builder_end(counter));
}

bool store_is_changed(const Store *store)
{
    return store->journal->len > 0;
}

static StoreChange undoing(const StoreChange *done)
{
    return (StoreChange){done->table, done->key, .before = done->after, .after = done->before};
}

/* Stops early if the files have been lost. */
static bool write_backlog(Store *store, GError **error)
{
    while (store->backlog.head != NULL && database_is_intact(store->database)) {
        const GArray *journal = store->backlog.head->data;
        if (!database_write(store->database, (const StoreChange *)journal->data, journal->len,
                            COMMIT_UNSYNCED, error))
            return false;
        g_array_unref(g_queue_pop_head(&store->backlog));
    }
    return true;
}

/* Brings the disk up to memory, less the last `unwritten` puts. Files that have been lost are written again.
 */
static bool keep_on_disk(Store *store, guint unwritten, GError **error)
{
    if (!write_backlog(store, error))
        return false;
    if (database_is_intact(store->database))
        return true;
    g_autoptr(GArray) changes = g_array_new(FALSE, FALSE, sizeof(StoreChange));
    for (StoreChange row = {0}; row.table < STORE_DURABLE_COUNT; row.table++) {
        GHashTableIter iter;
        store_iterate(store, row.table, &iter);
        while (g_hash_table_iter_next(&iter, (void **)&row.key, (void **)&row.after))
            g_array_append_val(changes, row);
    }
    for (guint i = 1; i <= unwritten; i++) {
        StoreChange undo = undoing(&g_array_index(store->journal, StoreChange, store->journal->len - i));
        g_array_append_val(changes, undo);
    }
    if (!database_rewrite(store->database, (const StoreChange *)changes->data, changes->len, error))
        return false;
    forget_backlog(store);
    return true;
}

static bool explain_failure(GError **error)
{
    if (error != NULL && (*error)->code == HAGGLE__REPLY__STATUS__STORAGE)
        g_prefix_error(error, "the pool's state cannot be written, so nothing was changed: ");
    return false;
}

bool store_has_room(const Store *store, size_t bytes, GError **error)
{
    return database_has_room(store->database, bytes, error) || explain_failure(error);
}

bool store_keep_on_disk(Store *store, GError **error)
{
    return keep_on_disk(store, store->journal->len, error);
}

static bool write_journal(Store *store, Durability durability, GError **error)
{
    const StoreChange *changes = (const StoreChange *)store->journal->data;
    guint count = store->journal->len;
    if (!changes_are_durable(changes, count) ||
        (keep_on_disk(store, count, error) &&
         database_write(store->database, changes, count, durability, error) && keep_on_disk(store, 0, error)))
        return true;
    return explain_failure(error);
}

bool store_commit(Store *store, Durability durability, GError **error)
{
    const StoreChange *changes = (const StoreChange *)store->journal->data;
    if (durability == COMMIT_PROMISED) {
        if (!write_journal(store, COMMIT_UNSYNCED, NULL))
            g_queue_push_tail(&store->backlog, g_array_ref(store->journal));
    } else if (!write_journal(store, durability, error)) {
        store_rollback(store);
        return false;
    }
    guint count = store->journal->len;
    for (guint i = 0; i < count && store->observer.committed != NULL; i++) {
        store->observer.committed(&changes[i], store->observer.data);
        g_assert(store->journal->len == count);
    }
    reset_journal(store);
    return true;
}

void store_rollback(Store *store)
{
    for (guint i = store->journal->len; i-- > 0;) {
        StoreChange undo = undoing(&g_array_index(store->journal, StoreChange, i));
        apply(store, &undo);
    }
    reset_journal(store);
}
