/* Executors that follow their machines' claims. */
#pragma once

#include "server/session.h"

typedef struct Streams Streams;

Streams *streams_new(void);
void streams_free(Streams *streams);
/* For the store's observer. */
void streams_announce(Streams *streams, const StoreChange *change);

/* Returns only when the client has gone, or is refused. */
bool answer_subscribe(Session *session, const Haggle__Subscribe *request, GError **error);
