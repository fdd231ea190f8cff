/* Setting aside what would stall a cycle: jobs, slots and knobs whose expressions pass the evaluator's
 * limits.
 *
 * This is settled before the first search, from the ads as the pool has them and in an order that depends on
 * their contents alone. So it is the same for both engines, and for any order of searches. docs/ads.md has
 * the rules. */
#pragma once

#include "negotiator/pool/pool-private.h"

typedef struct Screen Screen;

/* NULL if nothing is at fault, as in any ordinary pool. */
Screen *screen_new(Pool *pool);
/* Accepts NULL. */
void screen_free(Screen *screen);

/* The pool's policy, or a copy without the knobs that are at fault. */
const MatchPolicy *screen_policy(const Screen *screen);
/* Whether the job is set aside from every slot, the slot from every job, or the slot from this job. */
bool screen_bars_job(const Screen *screen, const Job *job);
bool screen_bars_slot(const Screen *screen, const Slot *slot);
bool screen_bars_slot_from(const Screen *screen, const Slot *slot, const Job *job);
/* Whether any slot is set aside from some jobs only. */
bool screen_bars_pairs(const Screen *screen);

/* As matcher_warnings(), matcher_why_set_aside() and matcher_slot_set_aside(). */
GPtrArray *screen_warnings(const Screen *screen);
const char *screen_reason(const Screen *screen, const Job *job);
const char *screen_barred_by(const Screen *screen, const Job *job);
