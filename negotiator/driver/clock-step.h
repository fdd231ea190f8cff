/* Moves recorded times along with a clock that has been set, so that durations measured from them stay true.
 */
#pragma once

#include "negotiator/accountant/ledger.h"

/* Times later than `after` move by `seconds`, but to no later than `latest`. */
typedef struct {
    int64_t seconds;
    int64_t after, latest;
} ClockStep;

/* A step that was seen to happen: every time moves. */
ClockStep clock_step_by(int64_t seconds);
/* For records whose last time is ahead of `now`. Those that are not ahead may have been made after the clock
 * was put right, and stay. Its `seconds` are 0 if nothing is ahead. */
ClockStep clock_step_back_to(int64_t now, int64_t last);

/* 0, which stands for never, stays 0. */
int64_t clock_step_time(ClockStep step, int64_t time);
/* These give a new reference, to the same ad if nothing moves. `names` ends with NULL. */
const Ad *clock_step_ad(ClockStep step, const Ad *ad, const Name *const *names);
/* An Accounting ad or a rule's note. */
const Ad *clock_step_ledger_ad(ClockStep step, const Ad *ad);
/* Replaces the ledger. */
void clock_step_ledger(ClockStep step, Ledger **ledger, const Policy *policy);
