/* A pool of running jobs in which some can be stopped and matched again, by the real cycle. */
#pragma once

#include "negotiator/driver/advertised-slots.h"

/* Job.data of each job in the pool. It outlasts the Job, which changes whenever the job is stopped. */
typedef struct {
    const Ad *ad; /* as it was given */
    Job *job;
    DriverEntry *entry;
    char *moved_to;     /* the Machine, once it has been moved */
    bool tried, listed; /* the caller's to use */
} MovableJob;

typedef struct {
    Pool *pool; /* prepared, and valid until the next move is tried */
    Evaluator *evaluator;
    GPtrArray *movables;

    const Policy *policy;
    Ledger *ledger;
    int64_t now;
    AdvertisedSlots slots;
    GPtrArray *given, *claims; /* of AdvertisedSlot and of SlotClaim */
    GHashTable *undo;          /* for each AdvertisedSlot that this try has changed, the ad that it had */
} WhatIf;

/* Takes the running jobs among `jobs`. The policy should not preempt. */
WhatIf *what_if_new(const GPtrArray *slots, const GPtrArray *jobs, const Ledger *ledger, const Policy *policy,
                    int64_t now);
void what_if_free(WhatIf *what_if);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(WhatIf, what_if_free)

typedef bool (*AcceptFunc)(WhatIf *what_if, const Slot *slot);

/* `groups` holds arrays of jobs that have not moved, each in one group. Stops them all and runs a cycle. A
 * group moves if each of its jobs is matched, to a slot that `accept` (if not NULL) agrees to. The others
 * are left as they were, and removed from the array. */
void what_if_move(WhatIf *what_if, GPtrArray *groups, AcceptFunc accept);
