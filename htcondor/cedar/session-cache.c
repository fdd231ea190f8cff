#include "htcondor/cedar/session-cache.h"

#include <math.h>
#include <string.h>

enum {
    /* A daemon of HTCondor lists about a hundred. */
    MAX_COMMANDS_TEXT = 4096,
};

typedef struct {
    Session *session;
    double end, lease, last_use;
} CacheEntry;

struct SessionCache {
    GMutex lock;
    GArray *entries; /* of CacheEntry, the most recently used last */
};

Session *session_new(const char *id, const CedarKey *key, const CedarPeer *peer, const char *commands)
{
    Session *session = g_atomic_rc_box_new0(Session);
    session->id = g_strdup(id);
    session->key = *key;
    peer_copy_identity(&session->peer, peer);
    session->commands = macro_split_list(strlen(commands) <= MAX_COMMANDS_TEXT ? commands : "");
    return session;
}

static void session_clear(gpointer data)
{
    Session *session = data;
    g_free(session->id);
    explicit_bzero(&session->key, sizeof session->key);
    peer_clear(&session->peer);
    g_free(session->address);
    g_strfreev(session->commands);
}

void session_unref(Session *session)
{
    g_atomic_rc_box_release_full(session, session_clear);
}

bool session_covers(const Session *session, int64_t command)
{
    char number[24];
    g_snprintf(number, sizeof number, "%" G_GINT64_FORMAT, command);
    return g_strv_contains((const char *const *)session->commands, number);
}

static void entry_clear(gpointer entry)
{
    g_clear_pointer(&((CacheEntry *)entry)->session, session_unref);
}

SessionCache *session_cache_new(void)
{
    SessionCache *cache = g_atomic_rc_box_new0(SessionCache);
    g_mutex_init(&cache->lock);
    cache->entries = g_array_new(false, false, sizeof(CacheEntry));
    g_array_set_clear_func(cache->entries, entry_clear);
    return cache;
}

SessionCache *session_cache_ref(SessionCache *cache)
{
    return g_atomic_rc_box_acquire(cache);
}

static void cache_clear(gpointer data)
{
    SessionCache *cache = data;
    g_array_unref(cache->entries);
    g_mutex_clear(&cache->lock);
}

void session_cache_unref(SessionCache *cache)
{
    g_atomic_rc_box_release_full(cache, cache_clear);
}

static CacheEntry *entry_at(const SessionCache *cache, guint place)
{
    return &g_array_index(cache->entries, CacheEntry, place);
}

static bool has_expired(const CacheEntry *entry, double now)
{
    return now >= MIN(entry->end, entry->last_use + entry->lease);
}

void session_cache_add(SessionCache *cache, Session *session, SessionLifetime lifetime, double now)
{
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&cache->lock);
    for (guint place = cache->entries->len; place-- > 0;)
        if (has_expired(entry_at(cache, place), now))
            g_array_remove_index(cache->entries, place);
    if (cache->entries->len == SESSION_CACHE_CAPACITY)
        g_array_remove_index(cache->entries, 0);
    CacheEntry entry = {g_atomic_rc_box_acquire(session), now + lifetime.duration,
                        lifetime.lease > 0 ? lifetime.lease : INFINITY, now};
    g_array_append_val(cache->entries, entry);
}

/* By id, or if that is NULL by address and command. */
static Session *find(SessionCache *cache, const char *id, const char *address, int64_t command, double now)
{
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&cache->lock);
    for (guint place = cache->entries->len; place-- > 0;) {
        CacheEntry entry = *entry_at(cache, place);
        const Session *session = entry.session;
        bool wanted = id != NULL
                          ? g_str_equal(session->id, id)
                          : g_strcmp0(session->address, address) == 0 && session_covers(session, command);
        if (!wanted || has_expired(&entry, now))
            continue;
        entry_at(cache, place)->session = NULL;
        g_array_remove_index(cache->entries, place);
        entry.last_use = now;
        g_array_append_val(cache->entries, entry);
        return g_atomic_rc_box_acquire(entry.session);
    }
    return NULL;
}

Session *session_cache_find_for_call(SessionCache *cache, const char *address, int64_t command, double now)
{
    return find(cache, NULL, address, command, now);
}

Session *session_cache_find_by_id(SessionCache *cache, const char *id, double now)
{
    return find(cache, id, NULL, 0, now);
}

void session_cache_remove_address(SessionCache *cache, const char *address)
{
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&cache->lock);
    for (guint place = cache->entries->len; place-- > 0;)
        if (g_strcmp0(entry_at(cache, place)->session->address, address) == 0)
            g_array_remove_index(cache->entries, place);
}

unsigned session_cache_size(SessionCache *cache)
{
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&cache->lock);
    return cache->entries->len;
}
