/* A connection to a live pool. Calls block, and one thread uses a client at a time.
 *
 * A refusal is a POOL_ERROR. Any other error means that the connection is lost. */
#pragma once

#include "collector/rpc/ad-list.h"

typedef struct Client Client;

/* Connects to the pool whose state folder is `home`. If that is NULL: to HAGGLE_SERVER (host:port, with the
 * files HAGGLE_TLS_CERTIFICATE, HAGGLE_TLS_KEY and HAGGLE_TLS_CA), else HAGGLE_HOME, else the user's own
 * pool, else the system's. */
Client *client_connect(const char *home, GError **error);
void client_free(Client *client);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Client, client_free)

/* How long the server may stay silent within a call. 0, the default, is for ever. */
void client_set_timeout(Client *client, unsigned seconds);

/* Sends any message that a Request can hold, and reads the first reply:
 *
 *     Haggle__Cycle cycle = HAGGLE__CYCLE__INIT;
 *     g_autoptr(Haggle__Reply) reply = client_call(client, &cycle.base, error); */
Haggle__Reply *client_call(Client *client, const ProtobufCMessage *request, GError **error);
/* The next reply, after one that has `more`. */
Haggle__Reply *client_receive(Client *client, GError **error);
/* Fires, with a GPollableSourceFunc, when client_receive() has something to read or to report. An executor
 * calls with Subscribe, acts on the reply's claims, and takes the later ones from its main loop. */
GSource *client_create_source(Client *client);

/* Appends the whole answer to an ad_array_new(). `now`, if not NULL, gets the server's time. */
bool client_query(Client *client, const Haggle__Query *query, GPtrArray *ads, int64_t *now, GError **error);
