/* Hands jobs' events (events.h) to workers, which write them. The server may lack the rights and the files.
 */
#pragma once

#include "server/session.h"

typedef struct EventOutbox EventOutbox;

EventOutbox *event_outbox_new(void);
void event_outbox_free(EventOutbox *outbox);
/* For the store's observer. */
void event_outbox_index(EventOutbox *outbox, const StoreChange *change);
void event_outbox_announce(EventOutbox *outbox, const StoreChange *change);

/* Waits a little for the rows after this one to be written, if a worker is there to do it. The caller has the
 * lock, which is free meanwhile. */
void event_outbox_await(Service *service, int64_t after);

bool answer_take_events(Session *session, const Haggle__TakeEvents *request, GError **error);
