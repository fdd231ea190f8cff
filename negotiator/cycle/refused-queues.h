/* For speed alone: telling that a free slot accepts none of a submitter's jobs, though it has room for some.
 * Such slots stay free from cycle to cycle, and each would cost every waiting job a search. */
#pragma once

#include "negotiator/rules/context.h"

typedef struct RefusedQueues RefusedQueues;

enum {
    /* How many such slots are remembered for one submitter. */
    MOST_REFUSING_SLOTS = 64
};

/* One submitter's queue, as it is put to slot after slot. The work on it stays below that of its searches. */
typedef struct {
    const Submitter *submitter;
    uint32_t slots, trials; /* so far */
} QueueCheck;

/* The context owns it. */
RefusedQueues *refused_queues_new(const RuleContext *context);
/* True only if the slot, as it now stands, fits none of the submitter's idle jobs. */
bool slot_refuses_queue(RefusedQueues *queues, const Slot *slot, QueueCheck *check);
