/* The messages of haggle.proto on a stream. */
#pragma once

#include "collector/rpc/haggle.pb-c.h"

#include <gio/gio.h>
#include <stdbool.h>

/* A request that the server refused. The codes are Haggle__Reply__Status. */
#define POOL_ERROR (pool_error_quark())
GQuark pool_error_quark(void);

/* Sets a POOL_ERROR and gives false: return REFUSE(error, DENIED, "..."). */
#define REFUSE(error, status, ...) \
    (g_set_error(error, POOL_ERROR, HAGGLE__REPLY__STATUS__##status, __VA_ARGS__), false)

bool message_write(GOutputStream *stream, const ProtobufCMessage *message, GError **error);

/* A message is read in two steps, so that the reader can decide whether to take it. A stream that ends gives
 * G_IO_ERROR_CONNECTION_CLOSED. Memory is taken as the bytes arrive, not as they are announced. */
bool message_read_length(GInputStream *stream, size_t *length, GError **error);
void *message_read(GInputStream *stream, const ProtobufCMessageDescriptor *type, size_t length,
                   GError **error);
/* Frees what message_read() gave. */
void message_free(void *message);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Haggle__Request, message_free)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Haggle__Reply, message_free)
