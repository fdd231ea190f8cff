/* Machines as they would be with no job on them, to tell a job that must wait from one that can never run. */
#pragma once

#include "negotiator/pool/pool.h"

/* In a new ad_array_new(): partitionable slots have their TotalSlot amounts back, and dynamic slots are left
 * out. */
GPtrArray *slots_emptied(Evaluator *evaluator, const Ad *const *slots, size_t count);

/* The slot unclaimed and open, with no trace of an occupant or of draining. */
const Ad *slot_vacated(const Ad *slot);

bool slot_ad_is_draining(const Ad *slot);
/* If the slot takes no new job for now, whatever the job: words to follow its name, such as "is draining".
 * Else NULL. */
const char *slot_closed_because(Evaluator *evaluator, const Slot *slot);

typedef struct {
    GPtrArray *ads;   /* of const Ad: emptied and vacated */
    GPtrArray *slots; /* of const Slot, in the same order: each as it now is */
} EmptyMachines;

/* Every machine of a prepared pool that NEGOTIATOR_SLOT_CONSTRAINT admits now, or could once it is empty. A
 * dynamic slot whose parent is not in the pool stands for itself. */
EmptyMachines *empty_machines_new(const Pool *pool, const MatchPolicy *policy, int64_t now);
void empty_machines_free(EmptyMachines *machines);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(EmptyMachines, empty_machines_free)
