/* Where Haggle takes connections: behind the pool's shared port, or on a port of its own. */
#pragma once

#include "htcondor/cedar/network.h"
#include "htcondor/cedar/stream.h"

typedef struct CedarListener CedarListener;

/* What comes before the network's settings. Each may be NULL or 0. */
typedef struct {
    GSocket *socket;         /* that listens already: for the shared port if it is a Unix one */
    const char *socket_name; /* behind the shared port; for the socket above, its whole path */
    uint16_t port;           /* of its own, even if there is a shared one */
    GInetAddress *host;      /* for a port of its own */
} ListenerPlace;

CedarListener *cedar_listener_new(const Network *network, const ListenerPlace *place, GError **error);
void cedar_listener_free(CedarListener *listener);
/* Takes the listener's name from the shared port, for a process that ends while threads still use it. */
void cedar_listener_unlink(CedarListener *listener);

/* Any thread may call these. */

/* To accept connections from. It does not block. */
GSocket *cedar_listener_socket(const CedarListener *listener);
/* As ads have it. Also keeps the shared port's socket from looking abandoned. Free with g_free(). */
char *cedar_listener_address(CedarListener *listener);
/* NULL on a port of its own. */
const char *cedar_listener_shared_port_id(const CedarListener *listener);
/* The client's own stream. Behind a shared port, the connection only passes that on. */
CedarStream *cedar_listener_open(const CedarListener *listener, GSocket *connection, GError **error);
