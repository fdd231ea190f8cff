/* Executors' reports that claims have ended. */
#pragma once

#include "server/session.h"

bool answer_finishes(Session *session, Haggle__Finish *const *ends, size_t count, Haggle__Reply *reply,
                     GError **error);
