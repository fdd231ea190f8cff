/* Where a live pool's ads are: tables from a key to an ad, in memory, most of them mirrored in SQLite.
 *
 * Puts show at once, and are kept in a journal. A commit writes the journal to disk; if that fails, or on a
 * rollback, the puts are undone, so memory never runs ahead of what the disk holds or promises. One thread
 * uses a store at a time.
 */
#pragma once

#include "classad/ad.h"

typedef enum {
    STORE_JOBS,          /* by "cluster.proc" */
    STORE_HISTORY,       /* jobs that have left the queue, by a rising number */
    STORE_CLAIMS,        /* by number */
    STORE_CLAIMED_SLOTS, /* a copy of each advertised slot that has claims, to outlast a restart */
    STORE_DRAINS,        /* by the name of a machine or slot */
    STORE_ACCOUNTS,      /* by name */
    STORE_NOTES,         /* what rules remember, by rule and name */
    STORE_USAGE,         /* by hour and submitter */
    STORE_COUNTERS,
    STORE_EVENTS,   /* that are yet to be written to jobs' logs, by a rising number */
    STORE_ARRIVING, /* jobs that are not in the queue yet; on disk, and when read from it, they are STORE_JOBS
                     */
    /* The rest are in memory only. */
    STORE_ADVERTISED, /* slots as advertised, by name */
    STORE_SLOTS,      /* slots as they stand with their claims, by name */
    STORE_OTHER_ADS,  /* by type and name */
    STORE_TABLE_COUNT,
    STORE_DURABLE_COUNT = STORE_ADVERTISED,
} StoreTable;

typedef struct {
    StoreTable table;
    char *key;                /* a GRefString */
    const Ad *before, *after; /* NULL for none */
    bool is_move;             /* half of a store_move() */
} StoreChange;

typedef struct {
    /* Sees every put, and its undoing, to keep an index. */
    void (*put)(const StoreChange *change, void *data);
    /* Sees each change that has been committed, to tell the world. It must not put. */
    void (*committed)(const StoreChange *change, void *data);
    void *data;
} StoreObserver;

typedef enum {
    COMMIT_SYNCED,   /* survives a power cut */
    COMMIT_UNSYNCED, /* survives the end of the process */
    /* Synced, and refused if it is large. For what users write, so that the pool's own changes, which must
     * not fail, stay small. */
    COMMIT_BOUNDED,
    /* For puts that the next start would make again from what is on disk. They stand even if the write fails,
     * and then no other write succeeds before theirs. Not synced. */
    COMMIT_PROMISED,
} Durability;

typedef struct {
    char text[48];
} StoreKey;

/* A number as a key. Use as `store_key(number).text` within one statement. */
StoreKey store_key(int64_t number);

typedef struct Store Store;

/* Opens or creates the state in a folder, and reads it. Fails if another process has it open. */
Store *store_open(const char *home, GError **error);
void store_free(Store *store);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Store, store_free)

/* The observer first sees what the store holds, as puts. */
void store_observe(Store *store, const StoreObserver *observer);

/* Borrowed until the key is next put; NULL if absent. */
const Ad *store_get(const Store *store, StoreTable table, const char *key);
size_t store_count(const Store *store, StoreTable table);
/* Iterates over keys, which are GRefStrings, and ads. The table must not change meanwhile. */
void store_iterate(const Store *store, StoreTable table, GHashTableIter *iter);
/* A new array of its keys, each of which lasts at least until the next commit or rollback. */
GPtrArray *store_keys(const Store *store, StoreTable table);
/* A new ad_array_new(), in no stated order. */
GPtrArray *store_ads(const Store *store, StoreTable table);

/* NULL removes the key. store_take() takes over the reference to the ad. */
void store_put(Store *store, StoreTable table, const char *key, const Ad *ad);
void store_take(Store *store, StoreTable table, const char *key, const Ad *ad);
/* Between two tables that are one on disk, so that nothing is written. */
void store_move(Store *store, StoreTable from, StoreTable to, const char *key);

/* Named numbers, which start at 0. */
int64_t store_counter(const Store *store, const char *name);
void store_set_counter(Store *store, const char *name, int64_t value);

/* Whether there are puts to commit or roll back. */
bool store_is_changed(const Store *store);
bool store_commit(Store *store, Durability durability, GError **error);
void store_rollback(Store *store);

/* Refuses ahead of time a series of commits that would write this much, if there is no room for it. */
bool store_has_room(const Store *store, size_t bytes, GError **error);

/* Writes the files again from memory if they have been deleted, replaced or changed. A commit that writes
 * does so too. */
bool store_keep_on_disk(Store *store, GError **error);
