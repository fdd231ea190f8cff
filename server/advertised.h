/* Advertised ads. A slot's says what the machine has, before any claim. */
#pragma once

#include "server/session.h"

bool answer_advertise(Session *session, const Haggle__Advertise *request, Haggle__Reply *reply,
                      GError **error);
bool answer_withdraw(Session *session, const Haggle__Withdraw *request, Haggle__Reply *reply, GError **error);
bool answer_drain(Session *session, const Haggle__Drain *request, Haggle__Reply *reply, GError **error);

/* Removes the ad, if there is one, and ends its claims. */
bool advertised_withdraw(Service *service, StoreTable table, const char *key);

/* A type of NULL or "" is Machine. */
bool type_is_slot(const char *type);
