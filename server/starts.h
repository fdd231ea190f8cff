/* Turns a cycle's matches into claims.
 *
 * The cycle ran on a copy, and the pool has moved on. A match is dropped if its job has changed, or its slot
 * no longer fits it; that change has already asked for the next cycle. */
#pragma once

#include "negotiator/result/result.h"
#include "server/service.h"

/* Goes through the matches in steps, so that other requests can have the lock in between. */
typedef struct StartPass StartPass;

/* `dropped` gets, for each match, whether it was dropped. */
StartPass *starts_begin(Service *service, const CycleResult *result, bool *dropped);
void starts_free(StartPass *pass);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(StartPass, starts_free)

/* Takes the next few matches, with whole gangs, and gives how many it started. The caller has made no other
 * change in this transaction, commits it, and then calls starts_note_commit(). */
uint32_t starts_make_some(StartPass *pass);
void starts_note_commit(StartPass *pass);
bool starts_remain(const StartPass *pass);
void starts_drop_rest(StartPass *pass);

/* For a claim that comes of no match. */
int64_t starts_take_claim_number(Service *service);
