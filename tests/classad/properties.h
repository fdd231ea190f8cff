/* What must hold for every expression. The tests and the fuzzers share these.
 * Each gives NULL, or the promise that was broken. */
#pragma once

#include "classad/eval.h"

/* Printed and parsed again, it is the same tree, but for parentheses that the printer had to add. */
const char *check_printing(const Expr *expr);

/* The result depends on nothing but the attributes that the observer was told of, and on the clock and the
 * seed only if the evaluator says so. `target` may be NULL. */
const char *check_dependencies(const Expr *expr, const Ad *my, const Ad *target);

/* An operator, a strict call or ifThenElse gives the same from the values of its scalar operands. */
const char *check_composition(const Expr *expr, const Ad *my, const Ad *target);
