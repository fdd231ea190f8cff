/* Accepts clients, learns who they are, and hands on their requests.
 *
 * Each connection has a thread of its own, so a slow or silent client delays no one. When there is no room
 * for a new connection, one that is only idling gives way to it. */
#pragma once

#include "collector/rpc/protocol.h"
#include "collector/rpc/tls.h"

typedef struct {
    char *name;  /* a Unix user's, or a certificate's common name */
    bool remote; /* came by TLS */
    bool owner;  /* is root or the server's own user, on the Unix socket */
} RpcPeer;

typedef struct {
    unsigned message_size;
    unsigned connections, connections_per_user;
    unsigned timeout; /* seconds */
} ServerLimits;

typedef struct Server Server;
typedef struct Connection Connection;

/* All three run on the connection's thread. */
typedef struct {
    void *(*open)(Connection *connection, void *data); /* gives the session for the other two */
    /* Sends its replies itself, or fails, and the error is the reply. */
    bool (*answer)(void *session, const Haggle__Request *request, GError **error);
    void (*close)(void *session);
    void *data;
} ServerHandlers;

/* Clients are accepted from the default main context. */
Server *server_new(const ServerHandlers *handlers);
/* Hangs up on every client, and waits for their threads. */
void server_free(Server *server);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Server, server_free)

/* The caller holds the folder's lock. Any local user may connect, if the folder's mode lets them. */
bool server_listen_locally(Server *server, const char *home, GError **error);
bool server_listen_with_tls(Server *server, const char *address, GError **error);
/* For the connections to come. With NULL credentials, no TLS client is accepted. */
void server_configure(Server *server, const ServerLimits *limits, TlsCredentials *credentials);

const RpcPeer *connection_peer(const Connection *connection);
bool connection_reply(Connection *connection, Haggle__Reply *reply, GError **error);
/* Sleeps until connection_wake(), which any thread may call, or for at most `seconds`. Fails if the
 * client has gone. */
bool connection_sleep(Connection *connection, double seconds, GError **error);
void connection_wake(Connection *connection);
