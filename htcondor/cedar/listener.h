/* Where Haggle takes commands: behind the pool's shared port, or on a port of its own. */
#pragma once

#include "config/config.h"
#include "htcondor/cedar/stream.h"

typedef struct CedarListener CedarListener;

/* Gets each connection on the main context, with a reference of its own. */
typedef void (*ConnectionFunc)(GSocket *socket, void *data);

CedarListener *cedar_listener_new(const Config *config, ConnectionFunc connected, void *data, GError **error);
/* Stops listening. The listener lasts as long as the process. */
void cedar_listener_close(CedarListener *listener);

/* Any thread may call these three. */

/* As ads have it. Also keeps the shared port's socket from looking abandoned. Free with g_free(). */
char *cedar_listener_address(CedarListener *listener);
/* NULL on a port of its own. */
const char *cedar_listener_shared_port_id(const CedarListener *listener);
/* The client's own stream. Behind a shared port, the connection only passes that on. */
CedarStream *cedar_listener_open(const CedarListener *listener, GSocket *connection, GError **error);
