/* Leases: a priority factor, ceiling or floor that holds for a time, and then gives way to the one before. */
#pragma once

#include "negotiator/accountant/ledger.h"

typedef struct {
    const char *noun;
    AccountEdit edit;
    const char *figure, *expiration, *prior; /* attributes of an Accounting ad */
} LeaseTerms;

extern const LeaseTerms lease_terms[LEASE_KINDS];

/* Opens the account if need be. Fails on a value out of range, or if the figure has a lease already. */
bool ledger_start_lease(Ledger *ledger, const Policy *policy, const char *name, LeaseKind kind, double value,
                        int64_t seconds, int64_t now, GError **error);
/* Fails if the figure has no lease. */
bool ledger_cancel_lease(Ledger *ledger, const Policy *policy, const char *name, LeaseKind kind,
                         GError **error);

typedef void LeaseEnded(const Account *account, LeaseKind kind);
/* Ends those that have expired, and tells `ended`, which may be NULL, of each. True if there were any.
 * Nothing else ends a lease on time. It costs nothing until one is due. */
bool ledger_end_leases(Ledger *ledger, const Policy *policy, int64_t now, LeaseEnded *ended);
