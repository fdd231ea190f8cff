/* The HTTP server on 127.0.0.1: who may ask, and the headers of each answer. */
#pragma once

#include "tools/web/follower.h"

typedef struct HttpServer HttpServer;

/* If *port is 0, it becomes the one that was picked. Borrows the rest. */
HttpServer *http_server_new(struct event_base *events, int *port, const char *token, Follower *follower,
                            GError **error);
void http_server_free(HttpServer *server);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(HttpServer, http_server_free)
