/* What one expression may cost. docs/ads.md states these limits for users. */
#pragma once

enum {
    /* Levels in one expression's tree. Each operator of a chain such as a || b || c is a level. */
    LIMIT_NESTING = 2000,
    LIMIT_EXPRESSION_BYTES = 64 << 20,
    /* References being followed at once, as in HTCondor. A cycle ends here. */
    LIMIT_REFERENCE_DEPTH = 400,
    /* The summed heights of the expressions along one chain of references. This bounds the stack. */
    LIMIT_EVALUATION_DEPTH = 5000,
    /* Calls of countMatches() and evalInEachContext() within each other. */
    LIMIT_CONTEXT_DEPTH = 32,
    /* The work of one evaluation. A step is an operator, a reference, a call or a list item, or the
     * reading or writing of BYTES_PER_STEP bytes of text. */
    LIMIT_STEPS = 250000,
    BYTES_PER_STEP = 32,
};
