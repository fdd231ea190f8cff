/* Which running jobs would be better off elsewhere, and where the next cycle would put them. */
#pragma once

#include "negotiator/accountant/ledger.h"

typedef enum {
    MOVE_REQUIREMENTS,
    MOVE_ANTI_AFFINITY,
    MOVE_FREES_MACHINE,
} MoveReason;

typedef struct {
    const Ad *job;
    MoveReason reason;
    char *detail;      /* one clause; holds users' text, unescaped */
    char *destination; /* a Machine; NULL if the job fits nowhere else */
} Move;

const char *move_reason_name(MoveReason reason);

/* An array of Move. Each allows for those before it, so they can all be made. The policy must not preempt. */
GArray *rebalance_plan(const GPtrArray *slots, const GPtrArray *jobs, const Ledger *ledger,
                       const Policy *policy, int64_t now);
