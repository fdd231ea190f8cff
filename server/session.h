/* One client's conversation with the service, and what the client may do. */
#pragma once

#include "server/service.h"

typedef struct {
    Service *service;
    Connection *connection;
    const char *user;
    /* These three are renewed for each request. */
    Settings *settings;
    bool is_administrator;
    bool is_machine; /* true of administrators too */
    /* Cluster ids set aside for the next submit. */
    int64_t first_reserved;
    uint32_t reserved;
} Session;

/* Works out the user's rights under these settings. */
void session_renew(Session *session, Settings *settings);
/* Whether the user may make any request at all. */
bool session_is_welcome(const Session *session, GError **error);

/* `deed` completes "only an administrator may ...". */
bool session_administers(const Session *session, const char *deed, GError **error);

bool session_is_machine(const Session *session, const char *deed, GError **error);

/* Whether a machine's session may act for an advertised ad. */
bool session_speaks_for(const Session *session, const Ad *advertised);

/* A selector whose constraint sees the pool's maps. */
Selector *session_selector(const Session *session, const Haggle__Selection *selection, GError **error);

/* Sends what the query asks for of these ads, if there are any, in `part`, as a reply that more will follow.
 */
bool session_send_ads(const Session *session, const Haggle__Query *query, const GPtrArray *ads,
                      Haggle__Reply part, GError **error);

/* As connection_sleep(), for a caller that holds the lock, which is free meanwhile. */
bool session_sleep(const Session *session, double seconds, GError **error);
