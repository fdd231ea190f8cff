/* Changes to jobs in the queue: rm, hold, qedit and the like. */
#pragma once

#include "server/session.h"

/* The reply borrows what this adds to `errors`. */
bool answer_act(Session *session, const Haggle__Act *request, Haggle__Reply *reply, GPtrArray *errors,
                GError **error);
