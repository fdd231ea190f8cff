/* What the parser and the evaluator need of the builtin functions. builtins/ implements it. */
#pragma once

#include "classad/evaluator.h"

/* The code that an EXPR_CALL keeps. For an unknown name or a wrong count, that of one which gives error. */
unsigned builtin_find(const Name *name, size_t argument_count);
ExprTraits builtin_traits(unsigned code, size_t argument_count);

Value builtin_interpret(Evaluator *evaluator, const Expr *node, const AdValue *frame);

void regex_cache_free(RegexCache *cache);
