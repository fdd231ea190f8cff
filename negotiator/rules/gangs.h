/* What the gang rule tells other rules. */
#pragma once

#include "negotiator/rules/rule.h"

/* From cycle_rule_state(). */
typedef struct Gangs Gangs;

/* Of Slot: all that are emptied if this one is preempted. NULL if it runs no gang, or `gangs` is NULL. */
const GPtrArray *gangs_stopped_with(Gangs *gangs, const Slot *victim);
