/* Changes to jobs in the queue: rm, hold, qedit and the like. */
#pragma once

#include "server/session.h"

/* The reply borrows what this adds to `errors`. */
bool answer_act(Session *session, const Haggle__Act *request, Haggle__Reply *reply, GPtrArray *errors,
                GError **error);
/* At the start, before any cycle: finishes a bulk action that the last server had decided. */
bool actions_resume(Service *service, GError **error);
