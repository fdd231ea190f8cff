/* Takes jobs into the queue. */
#pragma once

#include "server/session.h"

bool answer_reserve(Session *session, const Haggle__Reserve *request, Haggle__Reply *reply, GError **error);
/* `text` is to hold the reply's warnings. */
bool answer_submit(Session *session, const Haggle__Submit *request, Haggle__Reply *reply, GString *text,
                   GError **error);
/* Gives back the ids that the session has set aside, if no later ones have been taken. */
void session_release_clusters(Session *session);
