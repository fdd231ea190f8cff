/* Executors that follow their machines' claims. */
#pragma once

#include "server/session.h"

/* For the store's observer. */
void streams_announce(GHashTable *subscribers, const StoreChange *change);

/* Returns only when the client has gone, or is refused. */
bool answer_subscribe(Session *session, const Haggle__Subscribe *request, GError **error);
