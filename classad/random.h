/* What random() gives. */
#pragma once

#include "classad/value.h"

/* Advances the state of SplitMix64, which starts as an evaluator's seed. Error, with no draw, unless the
 * bound is a positive number. */
static inline Value random_below(uint64_t *state, Value bound)
{
    if (bound.type == VALUE_INTEGER ? bound.integer <= 0 : bound.type != VALUE_REAL || !(bound.real > 0))
        return VALUE_OF_ERROR;
    uint64_t bits = *state += UINT64_C(0x9E3779B97F4A7C15);
    bits = (bits ^ bits >> 30) * UINT64_C(0xBF58476D1CE4E5B9);
    bits = (bits ^ bits >> 27) * UINT64_C(0x94D049BB133111EB);
    bits ^= bits >> 31;
    return bound.type == VALUE_INTEGER ? value_integer((int64_t)(bits % (uint64_t)bound.integer))
                                       : value_real((double)(bits >> 11) * 0x1p-53 * bound.real);
}
