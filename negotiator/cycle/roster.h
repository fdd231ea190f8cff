/* What the pool keeps of its submitters for the next cycle's line-up, since with thousands of them most are
 * as they were: each one's account and group, and their order. */
#pragma once

#include "negotiator/accountant/ledger.h"

typedef struct {
    const Submitter *submitter;
    const Account *account; /* NULL if it has none */
    const Group *group;
    double priority, factor;
} RosterEntry;

/* The pool's submitters by priority, then name. The caller frees the array. */
RosterEntry *roster_in_order(Pool *pool, const Ledger *ledger, const Policy *policy);
