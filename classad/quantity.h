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

/* Without the care for NaN that makes fmin() a call. */
static inline double lesser(double a, double b)
{
    return a < b ? a : b;
}

static inline double greater(double a, double b)
{
    return a > b ? a : b;
}
