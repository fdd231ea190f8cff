/* Executors' reports of what running jobs have used so far. */
#pragma once

#include "server/session.h"

bool answer_progress(Session *session, const Haggle__Progress *request, Haggle__Reply *reply, GError **error);
