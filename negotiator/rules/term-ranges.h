/* Telling from the ranges of a few numbers that a term such as TARGET.RequestMemory + MY.RequestMemory >
 * 50000 is true of no job in a set, without evaluating it for each. */
#pragma once

#include "classad/ad.h"

#include <math.h>

/* The values that an attribute has in a set of jobs. An undefined one adds nothing. */
typedef struct {
    double least, most;
} Range;

#define NO_VALUES ((Range){INFINITY, -INFINITY})
#define ANY_VALUE ((Range){-INFINITY, INFINITY})

/* ANY_VALUE unless it is undefined, or a number that a double holds exactly. */
Range range_of(Value value);

static inline Range range_union(Range a, Range b)
{
    return (Range){MIN(a.least, b.least), MAX(a.most, b.most)};
}

typedef struct RangeTest RangeTest;

/* `names` are the attributes, as const Name, that will be given ranges, and `now` is what time() gives. NULL
 * if ranges cannot tell. */
RangeTest *range_test_new(const Expr *term, const GPtrArray *names, Range now);
void range_test_free(RangeTest *test);

/* Whether it is for a term in this ad, which may give MY or TARGET a meaning of its own. */
bool range_test_suits(const RangeTest *test, const Ad *ad);
/* The place among the names of one that it reads of the other job. */
uint32_t range_test_main_name(const RangeTest *test);

/* False only if the term is true of no pair of jobs whose attributes, by name, are within these ranges. */
bool range_test_may_hold(const RangeTest *test, const Range *own, const Range *other);
