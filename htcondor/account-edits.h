/* Changes to the negotiator's accounts from outside a cycle: those of condor_userprio, and the ends of
 * leases. The lock is not held. */
#pragma once

#include "htcondor/negotiator.h"

typedef struct {
    enum {
        CHANGE_EDIT,
        CHANGE_START_LEASE,
        CHANGE_CANCEL_LEASE,
    } action;
    const char *name;
    AccountEdit edit;
    LeaseKind lease;
    double value;
    int64_t seconds; /* of a lease */
} AccountChange;

/* Changes nothing unless the result is on disk. */
bool negotiator_change_account(Negotiator *negotiator, const AccountChange *change, GError **error);
/* From now on, the main loop ends each lease within a second of its expiration. */
void negotiator_watch_leases(Negotiator *negotiator);
