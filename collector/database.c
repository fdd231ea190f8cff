/* Data. Besides the connection and its statements, a StoredBase for each ad that rows stand on, which
 * counts those rows. The counts are not on disk: opening the file makes them again.
 *
 * What holds. A base is in the file exactly while a row there stands on it, as both change in one
 * transaction. Between transactions nothing is pending and `touched` is empty; one that fails leaves the
 * counts as they were. Once `lost` is set, nothing is written to the old files, whose names may be someone
 * else's.
 *
 * Cost. Opening reads every row. A transaction runs a statement for each change and for each base that
 * comes or goes, and waits for the disk unless it is COMMIT_UNSYNCED. SQLite's own locking of threads is
 * off: one thread uses a database at a time. */
#include "collector/database.h"

#include "classad/invariant.h"
#include "collector/rpc/ad-list.h"
#include "collector/state-files.h"

#include <sqlite3.h>

enum {
    FORMAT_VERSION = 1,
    /* A request can repeat one long expression in many ads, which the disk would hold once for each. */
    MAX_TRANSACTION_BYTES = 1 << 30,
    /* Far below the longest expression that can be read back. */
    MAX_ROW_BYTES = 4 << 20,
    /* The store's tables that have one of their own in the file. */
    FILE_TABLE_COUNT = STORE_ARRIVING,
};

static const char *const table_names[STORE_DURABLE_COUNT] = {
    [STORE_JOBS] = "jobs",         [STORE_HISTORY] = "history",
    [STORE_CLAIMS] = "claims",     [STORE_CLAIMED_SLOTS] = "claimed_slots",
    [STORE_DRAINS] = "drains",     [STORE_ACCOUNTS] = "accounts",
    [STORE_NOTES] = "notes",       [STORE_USAGE] = "usage",
    [STORE_COUNTERS] = "counters", [STORE_ARRIVING] = "jobs",
    [STORE_EVENTS] = "events",
};

typedef struct {
    const Ad *ad;
    int64_t id;
    int64_t rows;    /* that stand on it, on disk; 0 if it is not there itself */
    int64_t pending; /* what the open transaction adds to that */
} StoredBase;

struct Database {
    StateFiles *files;
    bool lost; /* the files no longer hold what has been written */
    sqlite3 *sql;
    sqlite3_stmt *put[STORE_DURABLE_COUNT], *remove[STORE_DURABLE_COUNT], *put_base, *remove_base;
    GHashTable *bases;   /* of StoredBase, by its ad */
    GHashTable *touched; /* the set of those that the open transaction uses */
    int64_t last_base;
    AdEncoder *encoder;
    size_t written;
    bool bounded, unsynced;
};

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Database, database_close)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(sqlite3, sqlite3_close)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(sqlite3_stmt, sqlite3_finalize)

static bool check(sqlite3 *sql, int status, GError **error)
{
    return status == SQLITE_OK || status == SQLITE_DONE || status == SQLITE_ROW ||
           REFUSE(error, STORAGE, "%s", sqlite3_errmsg(sql));
}

static bool execute(Database *database, const char *text, GError **error)
{
    return check(database->sql, sqlite3_exec(database->sql, text, NULL, NULL, NULL), error);
}

/* The text is `before`, the table's name and `after`. */
static bool prepare(sqlite3 *sql, sqlite3_stmt **statement, const char *before, const char *table,
                    const char *after, GError **error)
{
    g_autofree char *text = g_strjoin(" ", before, table, after, NULL);
    return check(sql, sqlite3_prepare_v2(sql, text, -1, statement, NULL), error);
}

static bool run(Database *database, sqlite3_stmt *statement, GError **error)
{
    bool done = check(database->sql, sqlite3_step(statement), error);
    sqlite3_reset(statement);
    return done;
}

static bool read_version(sqlite3 *sql, int *version, GError **error)
{
    g_autoptr(sqlite3_stmt) statement = NULL;
    if (!prepare(sql, &statement, "PRAGMA", "user_version", "", error) ||
        !check(sql, sqlite3_step(statement), error))
        return false;
    *version = sqlite3_column_int(statement, 0);
    return *version <= FORMAT_VERSION ||
           REFUSE(error, STORAGE,
                  "the state has format version %d, and this Haggle knows up to %d: run a newer one",
                  *version, FORMAT_VERSION);
}

/* An ordinary connection would recover the log, and leave files of its own. Only a newer format is final:
 * without its log, a sound database may look damaged. */
static bool peek_at_version(const char *path, GError **error)
{
    g_autofree char *escaped = g_uri_escape_string(path, NULL, FALSE);
    g_autofree char *uri = g_strconcat("file:", escaped, "?immutable=1", NULL);
    g_autoptr(sqlite3) sql = NULL;
    g_autoptr(GError) failure = NULL;
    int version = 0;
    if (sqlite3_open_v2(uri, &sql, SQLITE_OPEN_READONLY | SQLITE_OPEN_URI, NULL) == SQLITE_OK)
        read_version(sql, &version, &failure);
    if (version > FORMAT_VERSION)
        g_propagate_error(error, g_steal_pointer(&failure));
    return version <= FORMAT_VERSION;
}

#define TABLE_COLUMNS "(key TEXT PRIMARY KEY, base INTEGER, ad BLOB NOT NULL) WITHOUT ROWID"

static bool create_tables(Database *database, GError **error)
{
    g_autoptr(GString) text =
        g_string_new("BEGIN; CREATE TABLE bases (id INTEGER PRIMARY KEY, ad BLOB NOT NULL);");
    for (int table = 0; table < FILE_TABLE_COUNT; table++)
        g_string_append_printf(text, "CREATE TABLE %s " TABLE_COLUMNS ";", table_names[table]);
    g_string_append_printf(text, "PRAGMA user_version = %d; COMMIT", FORMAT_VERSION);
    return execute(database, text->str, error);
}

static bool connect_to_file(Database *database, const char *path, GError **error)
{
    int version = 0;
    database->unsynced = false;
    int status = sqlite3_open_v2(path, &database->sql, SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX, NULL);
    if (!check(database->sql, status, error))
        return false;
    if (!read_version(database->sql, &version, error)) {
        sqlite3_db_config(database->sql, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1, NULL);
        return false;
    }
    /* SQLite gives its other files this one's mode, which a restored backup may have lost. */
    return state_files_make_private(database->files, error) &&
           (version > 0 || create_tables(database, error)) &&
           /* 0.1.0 made no such table, and passes over it, so the version is the same. */
           execute(database, "CREATE TABLE IF NOT EXISTS events " TABLE_COLUMNS, error) &&
           execute(
               database,
               "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA journal_size_limit = 8388608",
               error);
}

static bool prepare_statements(Database *database, GError **error)
{
    sqlite3 *sql = database->sql;
    for (int table = 0; table < STORE_DURABLE_COUNT; table++)
        if (!prepare(sql, &database->put[table], "REPLACE INTO", table_names[table], "VALUES (?2, ?3, ?1)",
                     error) ||
            !prepare(sql, &database->remove[table], "DELETE FROM", table_names[table], "WHERE key = ?2",
                     error))
            return false;
    return prepare(sql, &database->put_base, "INSERT INTO", "bases", "VALUES (?2, ?1)", error) &&
           prepare(sql, &database->remove_base, "DELETE FROM", "bases", "WHERE id = ?2", error);
}

static void base_free(void *base)
{
    ad_unref(((StoredBase *)base)->ad);
    g_free(base);
}

static StoredBase *add_base(Database *database, const Ad *ad, int64_t id)
{
    StoredBase *base = g_new(StoredBase, 1);
    *base = (StoredBase){.ad = ad_ref(ad), .id = id};
    g_hash_table_insert(database->bases, (void *)ad, base);
    database->last_base = MAX(database->last_base, id);
    return base;
}

static const Ad *column_ad(sqlite3_stmt *row, const Ad *base, GError **error)
{
    const void *bytes = sqlite3_column_blob(row, 0);
    return ad_decode(bytes, sqlite3_column_bytes(row, 0), base, error);
}

static bool read_bases(Database *database, GHashTable *by_id, GError **error)
{
    g_autoptr(sqlite3_stmt) row = NULL;
    if (!prepare(database->sql, &row, "SELECT ad, id FROM", "bases", "", error))
        return false;
    int status;
    while ((status = sqlite3_step(row)) == SQLITE_ROW) {
        g_autoptr(ConstAd) ad = column_ad(row, NULL, error);
        if (ad == NULL)
            return false;
        StoredBase *base = add_base(database, ad, sqlite3_column_int64(row, 1));
        g_hash_table_insert(by_id, &base->id, base);
    }
    return check(database->sql, status, error);
}

static bool read_table(Database *database, StoreTable table, GHashTable *bases, RowSink sink, void *data,
                       GError **error)
{
    g_autoptr(sqlite3_stmt) row = NULL;
    if (!prepare(database->sql, &row, "SELECT ad, key, base FROM", table_names[table], "", error))
        return false;
    int status;
    while ((status = sqlite3_step(row)) == SQLITE_ROW) {
        const char *key = (const char *)sqlite3_column_text(row, 1);
        int64_t id = sqlite3_column_int64(row, 2);
        StoredBase *base = g_hash_table_lookup(bases, &id);
        if (id != 0 && base == NULL)
            return REFUSE(error, STORAGE, "%s %s has lost its base", table_names[table], key);
        const Ad *ad = column_ad(row, base != NULL ? base->ad : NULL, error);
        if (ad == NULL) {
            g_prefix_error(error, "%s %s: ", table_names[table], key);
            return false;
        }
        if (base != NULL)
            base->rows++;
        sink(table, key, ad, data);
    }
    return check(database->sql, status, error);
}

static bool read_rows(Database *database, RowSink sink, void *data, GError **error)
{
    g_autoptr(GHashTable) bases = g_hash_table_new(g_int64_hash, g_int64_equal);
    bool read = read_bases(database, bases, error);
    for (int table = 0; read && table < FILE_TABLE_COUNT; table++)
        read = read_table(database, table, bases, sink, data, error);
    return read;
}

Database *database_open(const char *home, RowSink sink, void *data, GError **error)
{
    g_autoptr(Database) database = g_new0(Database, 1);
    database->bases = g_hash_table_new_full(NULL, NULL, NULL, base_free);
    database->touched = g_hash_table_new(NULL, NULL);
    database->encoder = ad_encoder_new();
    g_autofree char *path = g_build_filename(home, DATABASE_FILE, NULL);
    database->files = state_files_open(home, error);
    if (database->files != NULL && peek_at_version(path, error) && connect_to_file(database, path, error) &&
        prepare_statements(database, error) && read_rows(database, sink, data, error)) {
        database->lost = !state_files_accept_write(database->files);
        return g_steal_pointer(&database);
    }
    g_prefix_error(error, "%s: ", path);
    return NULL;
}

static void disconnect(Database *database)
{
    if (database->sql == NULL)
        return;
    for (sqlite3_stmt *statement; (statement = sqlite3_next_stmt(database->sql, NULL));)
        sqlite3_finalize(statement);
    /* The names may now be those of someone else's files. */
    if (database->lost)
        sqlite3_db_config(database->sql, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1, NULL);
    sqlite3_close(g_steal_pointer(&database->sql));
}

void database_close(Database *database)
{
    disconnect(database);
    g_clear_pointer(&database->files, state_files_close);
    g_hash_table_unref(database->touched);
    g_hash_table_unref(database->bases);
    ad_encoder_free(database->encoder);
    g_free(database);
}

bool database_check_size(size_t row, size_t total, GError **error)
{
    if (row > MAX_ROW_BYTES)
        return REFUSE(error, LIMIT, "a job may take at most %d bytes", MAX_ROW_BYTES);
    return total <= MAX_TRANSACTION_BYTES ||
           REFUSE(error, LIMIT, "one change may write at most %d bytes", MAX_TRANSACTION_BYTES);
}

bool database_has_room(const Database *database, size_t bytes, GError **error)
{
    /* Rows have keys, and pages are seldom full. */
    return state_files_have_room(database->files, 2 * bytes, error);
}

static bool run_with_ad(Database *database, sqlite3_stmt *statement, const Ad *ad, GError **error)
{
    const GByteArray *bytes = ad_encode(database->encoder, ad);
    database->written += bytes->len;
    if (database->bounded && !database_check_size(bytes->len, database->written, error))
        return false;
    sqlite3_bind_blob(statement, 1, bytes->data, (int)bytes->len, SQLITE_STATIC);
    return run(database, statement, error);
}

/* Counts a row onto its base or off it, and gives the base's id, or 0. */
static int64_t count_on_base(Database *database, const Ad *ad, int rows)
{
    if (ad == NULL || ad->base == NULL)
        return 0;
    StoredBase *base = g_hash_table_lookup(database->bases, ad->base);
    if (base == NULL)
        base = add_base(database, ad->base, database->last_base + 1);
    base->pending += rows;
    g_hash_table_add(database->touched, base);
    return base->id;
}

static bool write_change(Database *database, const StoreChange *change, GError **error)
{
    sqlite3_stmt *statement = (change->after != NULL ? database->put : database->remove)[change->table];
    sqlite3_bind_text(statement, 2, change->key, -1, SQLITE_STATIC);
    count_on_base(database, change->before, -1);
    if (change->after == NULL)
        return run(database, statement, error);
    sqlite3_bind_int64(statement, 3, count_on_base(database, change->after, 1));
    return run_with_ad(database, statement, change->after, error);
}

/* Writes the bases that have gained their first row, and deletes those that have lost their last. */
static bool write_bases(Database *database, GError **error)
{
    GHashTableIter iter;
    StoredBase *base;
    for (g_hash_table_iter_init(&iter, database->touched);
         g_hash_table_iter_next(&iter, (void **)&base, NULL);) {
        INVARIANT(base->rows + base->pending >= 0);
        bool needed = base->rows + base->pending > 0;
        if (needed == (base->rows > 0))
            continue;
        sqlite3_stmt *statement = needed ? database->put_base : database->remove_base;
        sqlite3_bind_int64(statement, 2, base->id);
        if (!(needed ? run_with_ad(database, statement, base->ad, error) : run(database, statement, error)))
            return false;
    }
    return true;
}

static void settle_bases(Database *database, bool committed)
{
    GHashTableIter iter;
    StoredBase *base;
    for (g_hash_table_iter_init(&iter, database->touched);
         g_hash_table_iter_next(&iter, (void **)&base, NULL);) {
        base->rows += committed ? base->pending : 0;
        base->pending = 0;
        if (base->rows == 0)
            g_hash_table_remove(database->bases, base->ad);
    }
    g_hash_table_remove_all(database->touched);
}

static bool begin(Database *database, Durability durability, GError **error)
{
    g_assert(g_hash_table_size(database->touched) == 0);
    bool unsynced = durability == COMMIT_UNSYNCED;
    const char *pragma = unsynced ? "PRAGMA synchronous = NORMAL" : "PRAGMA synchronous = FULL";
    if (unsynced != database->unsynced && !execute(database, pragma, error))
        return false;
    database->unsynced = unsynced;
    database->bounded = durability == COMMIT_BOUNDED;
    database->written = 0;
    return execute(database, "BEGIN IMMEDIATE", error);
}

static bool is_durable(const StoreChange *change)
{
    return change->table < STORE_DURABLE_COUNT && !change->is_move;
}

bool changes_are_durable(const StoreChange *changes, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (is_durable(&changes[i]))
            return true;
    return false;
}

static bool transact(Database *database, const StoreChange *changes, size_t count, Durability durability,
                     GError **error)
{
    bool written = begin(database, durability, error);
    for (size_t i = 0; written && i < count; i++)
        written = !is_durable(&changes[i]) || write_change(database, &changes[i], error);
    written = written && write_bases(database, error) && execute(database, "COMMIT", error);
    if (!written) {
        execute(database, "ROLLBACK", NULL);
        /* Whatever the log has taken of a full disk, it can then use again. */
        sqlite3_wal_checkpoint_v2(database->sql, NULL, SQLITE_CHECKPOINT_TRUNCATE, NULL, NULL);
    }
    settle_bases(database, written);
    return written;
}

bool database_write(Database *database, const StoreChange *changes, size_t count, Durability durability,
                    GError **error)
{
    g_assert(!database->lost);
    bool written = transact(database, changes, count, durability, error);
    database->lost = !state_files_accept_write(database->files);
    return written;
}

bool database_is_intact(Database *database)
{
    database->lost = database->lost || !state_files_are_intact(database->files);
    return !database->lost;
}

/* The draft's name changes once it is written, so none of it may stay in a log. */
static bool write_draft(Database *database, const char *path, const StoreChange *changes, size_t count,
                        GError **error)
{
    g_hash_table_remove_all(database->bases);
    bool written =
        connect_to_file(database, path, error) && execute(database, "PRAGMA journal_mode = MEMORY", error) &&
        prepare_statements(database, error) && transact(database, changes, count, COMMIT_SYNCED, error);
    disconnect(database);
    return written;
}

bool database_rewrite(Database *database, const StoreChange *changes, size_t count, GError **error)
{
    g_assert(database->lost);
    StateFiles *files = database->files;
    if (!state_files_check_folder(files, error))
        return false;
    disconnect(database);
    g_autofree char *draft = state_files_begin_draft(files, error);
    int version = 0;
    /* Reading opens the new log. */
    if (draft == NULL || !write_draft(database, draft, changes, count, error) ||
        !state_files_adopt_draft(files, error) ||
        !connect_to_file(database, state_files_path(files), error) || !prepare_statements(database, error) ||
        !read_version(database->sql, &version, error))
        return false;
    if (!state_files_accept_write(files))
        return REFUSE(error, STORAGE, "something else keeps changing %s", state_files_path(files));
    database->lost = false;
    g_warning("%s or its log was deleted, replaced or changed, so it has been written afresh from memory",
              state_files_path(files));
    return true;
}
