/* Clients that wait for jobs to leave the queue. */
#pragma once

#include "server/session.h"

/* For the store's observer. */
void waiters_announce(Service *service, const StoreChange *change);

bool answer_wait(Session *session, const Haggle__Wait *request, Haggle__Reply *reply, GError **error);
