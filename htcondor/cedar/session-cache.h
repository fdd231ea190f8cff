/* Sessions that outlast their connection, so that a later one needs no authentication. Any thread may use a
 * cache. */
#pragma once

#include "htcondor/cedar/access.h"
#include "htcondor/cedar/crypto.h"

enum {
    /* Beyond this, the session that has been unused for longest is dropped. */
    SESSION_CACHE_CAPACITY = 4096,
};

/* Constant once it is in a cache. */
typedef struct {
    char *id;
    CedarKey key;
    CedarPeer peer; /* the other side, as the handshake found it */
    char *address;  /* of the server, in a client's session; else NULL */
    GStrv commands; /* the numbers of those that it is good for */
} Session;

/* `commands` is a list, as in ValidCommands. */
Session *session_new(const char *id, const CedarKey *key, const CedarPeer *peer, const char *commands);
void session_unref(Session *session);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Session, session_unref)
bool session_covers(const Session *session, int64_t command);

SessionCache *session_cache_new(void);
SessionCache *session_cache_ref(SessionCache *cache);
void session_cache_unref(SessionCache *cache);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(SessionCache, session_cache_unref)

/* Times are seconds on a steady clock. The cache takes its own reference. */
void session_cache_add(SessionCache *cache, Session *session, SessionLifetime lifetime, double now);
/* These two give a reference, or NULL, and renew the session's lease. */
Session *session_cache_find_for_call(SessionCache *cache, const char *address, int64_t command, double now);
Session *session_cache_find_by_id(SessionCache *cache, const char *id, double now);
unsigned session_cache_size(SessionCache *cache);
void session_cache_remove_address(SessionCache *cache, const char *address);
