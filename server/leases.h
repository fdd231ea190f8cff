/* When advertised ads expire. */
#pragma once

#include "server/service.h"

typedef struct Leases Leases;

Leases *leases_new(void);
void leases_free(Leases *leases);

/* For STORE_ADVERTISED or STORE_OTHER_ADS: the key lasts for the ad's ClassAdLifetime from now. */
void leases_renew(Leases *leases, StoreTable table, const char *key, const Ad *ad);
/* On the steady clock, and perhaps too early. */
double leases_next_expiry(const Leases *leases);
/* Withdraws the ads whose time is up, and commits. */
void leases_expire(Service *service);
