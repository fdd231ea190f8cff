/* Loops over the 64 lanes of a leaf, compiled for several instruction sets and chosen at run time. */
#pragma once

#include "classad/expr.h"

enum {
    LANE_COUNT = 64
};

/* A bit for each lane. */
typedef uint64_t Mask;

typedef union {
    double number;
    const Expr *box; /* a literal that is no plain number */
    const void *pointer;
    uint64_t bits;
} LaneCell;

/* Below this size a double holds every integer, and the truncated quotient of two is exact. */
#define EXACT_LIMIT 0x1p52

static inline Mask lane_bit(unsigned lane)
{
    return (Mask)1 << lane;
}

static inline unsigned first_lane(Mask lanes)
{
    return (unsigned)__builtin_ctzll(lanes);
}

/* Removes the first lane from a mask that has one, and returns it. */
static inline unsigned take_lane(Mask *lanes)
{
    unsigned lane = first_lane(*lanes);
    *lanes &= *lanes - 1;
    return lane;
}

/* For the six comparisons. */
Mask cells_compare(Operator op, const LaneCell *a, const LaneCell *b);
Mask cells_compare_with(Operator op, const LaneCell *a, double b);
Mask cells_same_bits(const LaneCell *a, LaneCell b);
/* For +, -, * and /. `zero` is added to a product: 0.0 gives it no negative zero, and -0.0 leaves it alone.
 * Returns the lanes whose result is below EXACT_LIMIT in size. */
Mask cells_calculate(Operator op, const LaneCell *a, const LaneCell *b, double zero, LaneCell *out);
void cells_fill(LaneCell *out, LaneCell value);
/* These change only the given lanes. */
void cells_set(LaneCell *out, Mask lanes, LaneCell value);
void cells_set_truth(LaneCell *out, Mask lanes, Mask truth);
void cells_copy(LaneCell *out, Mask lanes, const LaneCell *from);
typedef struct {
    double least, greatest;
} Extremes;

/* NaN does not count. They are infinite, and the wrong way round, if nothing does. */
Extremes cells_extremes(const LaneCell *a, Mask lanes);
/* Widens each lane's range to hold a's number. */
void cells_widen(LaneCell *least, LaneCell *greatest, const LaneCell *a);
Mask stamps_after(const uint32_t *stamps, uint32_t stamp);
