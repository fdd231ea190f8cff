/* What match/set-aside.h does for the search, for the expressions that only rules evaluate. */
#pragma once

#include "negotiator/rules/rule.h"

/* In begin(): whether a knob, with MY a job and TARGET a slot, is too much work by its own fault. If so, the
 * cycle warns of it. Accepts NULL. */
bool set_aside_knob(const RuleContext *context, const char *name, const Expr *knob);
