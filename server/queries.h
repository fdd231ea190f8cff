/* Answers queries from references to the ads, so that the lock is free while they are filtered and sent. */
#pragma once

#include "server/session.h"

bool answer_query(Session *session, const Haggle__Query *request, Haggle__Reply *reply, GError **error);
