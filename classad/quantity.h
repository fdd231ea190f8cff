/* Amounts of resources, weights and shares, which are added and subtracted as reals. */
#pragma once

#include "classad/value.h"

/* Quantities that differ by less are equal. */
#define TOLERANCE 1e-9

/* An integer if it is whole, as HTCondor's ads have their amounts. */
static inline Value quantity_value(double amount)
{
    Value whole = value_truncated(amount);
    return whole.type == VALUE_INTEGER && (double)whole.integer == amount ? whole : value_real(amount);
}

/* What is left after subtractions: 0 if that is negative, or only the error of rounding. */
static inline Value quantity_left(double left)
{
    return quantity_value(left > TOLERANCE ? left : 0);
}
