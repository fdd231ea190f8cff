/* A cycle on a snapshot, for the commands that show or explain one. */
#pragma once

#include "negotiator/cycle.h"

typedef struct {
    Policy *policy; /* its engine and whole_slots may be set until the first run */
    Ledger *ledger;
    Pool *pool;          /* NULL until the first run */
    CycleResult *result; /* of the last run */
} Negotiation;

/* `accounts` may be NULL. Prints the policy's warnings. */
Negotiation *negotiation_new(const Config *config, const GPtrArray *accounts, GError **error);
void negotiation_free(Negotiation *negotiation);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Negotiation, negotiation_free)

/* The first run puts the ads in the pool, and later ones only replace the result. `options` may be NULL. */
void negotiation_run(Negotiation *negotiation, const GPtrArray *slots, const GPtrArray *jobs, int64_t now,
                     const CycleOptions *options);
