/* Setting aside what would stall a cycle: jobs, slots and knobs whose expressions pass the evaluator's
 * limits.
 *
 * This is settled before the first search, from the ads as the pool has them and in an order that depends on
 * their contents alone. So it is the same for both engines, and for any order of searches. docs/ads.md has
 * the rules. */
#pragma once

#include "negotiator/match/matcher.h"
#include "negotiator/pool/classes.h"

typedef struct SetAside SetAside;

/* NULL if nothing is at fault, as in any ordinary pool. If a knob is, the matcher gets a policy without it.
 */
SetAside *set_aside_new(Matcher *matcher);
/* Accepts NULL. */
void set_aside_free(SetAside *set_aside);

/* Whether the job is set aside from every slot, the slot from every job, or the slot from this job. */
bool set_aside_has_job(const SetAside *set_aside, const Job *job);
bool set_aside_has_slot(const SetAside *set_aside, const Slot *slot);
bool set_aside_has_pair(const SetAside *set_aside, const Slot *slot, const Job *job);
/* set_aside_has_slot(), for those outside the matcher. */
bool matcher_sets_slot_aside(const Matcher *matcher, const Slot *slot);
