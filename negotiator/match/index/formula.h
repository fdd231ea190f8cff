/* A slot's own expression, as the arithmetic that must be done again for the next slot or after the next cut.
 *
 * A formula is a list of steps, which spares the evaluator's set-up and most of its lookups. For a slot that
 * has been cut it does less still: in `10 * Rank - Cpus` the product is evaluated once, and only the
 * subtraction is repeated. It gives what the evaluator would, or leaves it to that. */
#pragma once

#include "negotiator/match/index/partial-eval.h"

/* A set of what the cycle can change in a partitionable slot: a bit for each resource, and one for the rest.
 */
typedef uint64_t Variables;

Variables variables_changed(const SlotState *state);
/* Those that the references, which are of a slot of this class, may read. */
Variables variables_reached(const PartialEvaluator *partial, const SlotClass *slot_class,
                            const References *refs);

/* For one class of slots. It starts as all zeroes but for its expression, which reads the slot alone and
 * lasts the cycle. The other fields are private. */
typedef struct {
    const Expr *expr;
    struct Steps *steps; /* NULL if they are not yet worth making, or the expression is no such arithmetic */
    uint32_t uses;
    bool knows_variables;
    Variables variables;
    const Name *bounded; /* if the steps are just `bounded > bound`, as in `Cpus > 0`; else NULL */
    int64_t bound;
} Formula;

/* As partial_evaluate(). */
Atom formula_evaluate(PartialEvaluator *partial, Formula *formula, const SlotState *state, const Scope *slot);
/* The next evaluation reuses no value, so that the evaluator sees all that it reads. */
void formula_forget_slot(Formula *formula);
void formula_find_variables(PartialEvaluator *partial, Formula *formula, const SlotClass *slot_class);

/* For speed alone: true only if the formula is. */
static inline bool formula_plainly_holds(const Formula *formula, const Scope *slot)
{
    const Override *left = formula->bounded != NULL ? find_override(slot, formula->bounded) : NULL;
    return left != NULL && left->value.type == VALUE_INTEGER && left->value.integer > formula->bound;
}

/* Those that it may read. */
static inline Variables formula_variables(PartialEvaluator *partial, Formula *formula,
                                          const SlotClass *slot_class)
{
    if (G_UNLIKELY(!formula->knows_variables))
        formula_find_variables(partial, formula, slot_class);
    return formula->variables;
}
