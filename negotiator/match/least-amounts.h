/* Bounds on what a job needs and what a slot has, which tell most pairs that cannot fit with no evaluation.
 */
#pragma once

#include "negotiator/match/matcher.h"

/* Such as Cpus, and RequestCpus. */
const Name *measure_name(Measure measure);
const Name *measure_request(Measure measure);

/* Worked out once in the autocluster's life. */
const Amounts *job_least_amounts(Pool *pool, Autocluster *autocluster);
/* As the slot now stands. A job whose amounts are not within these does not fit it. */
Amounts slot_most_amounts(Matcher *matcher, const Slot *slot);
/* Makes a slot's amounts rule out a cut of more than this. */
void amounts_limit_cut(Amounts *amounts, Measure measure, double most);

static inline void amounts_widen(Amounts *amounts, const Amounts *other)
{
    for (size_t i = 0; i < G_N_ELEMENTS(amounts->of); i++)
        amounts->of[i] = MAX(amounts->of[i], other->of[i]);
}

static inline bool amounts_within(const Amounts *a, const Amounts *b)
{
    bool within = true;
    for (size_t i = 0; i < G_N_ELEMENTS(a->of); i++)
        within &= a->of[i] <= b->of[i];
    return within;
}
