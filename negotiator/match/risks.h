/* Which expressions might pass the evaluator's limits, judged by their form alone. Ordinary ones are cleared
 * here, so that an ordinary cycle evaluates nothing for the screen. */
#pragma once

#include "negotiator/pool/pool.h"
#include "negotiator/pool/signature.h"

/* The closure is that of the ad that has the expression, or NULL for a knob. */
bool expr_is_suspect(const Expr *expr, const Closure *closure);

typedef enum {
    SUSPICION_KNOWN = 1 << 0,
    SUSPICION_OF_EXPRESSIONS = 1 << 1,
    /* It has a string that could be too much as the pattern, or the text, of the other ad's expression. */
    SUSPICION_OF_STRINGS = 1 << 2,
} Suspicion;

/* Worked out once in the closure's life. */
Suspicion closure_suspicion(Closure *closure);
/* Whether an expression of its jobs' that only rules read is suspect. */
bool autocluster_is_suspect_to_rules(const Autocluster *autocluster);
