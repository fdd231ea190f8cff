/* Evaluating an expression many times over when it may run away: pass the evaluator's limit on work.
 *
 * Each time that happens costs milliseconds. So once an expression has done it often, it is allowed only a
 * hundredth of the work, and counts as running away wherever it needs more. */
#pragma once

#include "classad/eval.h"

/* A job that is at fault on this many slots is set aside. docs/ads.md states it for users. */
enum {
    MANY_RUNAWAYS = 16
};

/* All zeroes has counted nothing. */
typedef struct {
    GHashTable *counts; /* by key */
    uint32_t at_full_price;
} Runaways;

void runaways_clear(Runaways *runaways);

/* As evaluate(). Evaluations of like expressions are counted together under a key, such as their hash. */
Value runaways_evaluate(Runaways *runaways, uint64_t key, Evaluator *evaluator, const Expr *expr,
                        const Scope *my, const Scope *target);

/* How many evaluations ran away through the fault of `my`, and how many through that of `target`. */
typedef struct {
    uint32_t of_my, of_target;
} RunawayCount;

RunawayCount runaways_count(const Runaways *runaways, uint64_t key);
