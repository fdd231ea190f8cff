/* A value for each lane of a leaf, and the operators on them.
 *
 * Plain numbers go through the kernels. Every other result comes from value_apply(), called once for each
 * group of lanes with equal operands, so the operators keep their one definition. */
#pragma once

#include "negotiator/match/index/kernels.h"

#include <math.h>

/* The first five are as in ValueType. */
typedef enum {
    LANE_UNDEFINED,
    LANE_ERROR,
    LANE_BOOLEAN,
    LANE_INTEGER, /* below EXACT_LIMIT in size */
    LANE_REAL,
    LANE_BOXED,
    LANE_UNRESOLVED, /* only the plain evaluator can tell */
    LANE_TYPE_COUNT,
} LaneType;

/* One lane's value. */
typedef struct {
    LaneType type;
    LaneCell cell; /* of a boolean too, as 0 or 1 */
} Atom;

#define ATOM_UNRESOLVED ((Atom){.type = LANE_UNRESOLVED})
/* The evaluation was given up. As a part of an expression that is unresolved, since the rest may not need it.
 */
#define ATOM_ABORTED ((Atom){LANE_UNRESOLVED, {.bits = 1}})

/* For the value of a whole rank, amount or conjunct. */
static inline Atom atom_of_whole(Atom atom)
{
    return atom.type == LANE_UNRESOLVED && atom.cell.bits == ATOM_ABORTED.cell.bits
               ? (Atom){.type = LANE_ERROR}
               : atom;
}

typedef struct {
    Mask of[LANE_TYPE_COUNT];
    Mask truth; /* of the boolean lanes, whose cells mean nothing */
} LaneTypes;

/* Only the lanes that were asked for mean anything, here and in all results. */
typedef struct {
    LaneTypes types;
    const LaneCell *cells; /* `own`, or a column's */
    LaneCell own[LANE_COUNT];
} Lanes;

/* Unresolved for a value that needs a box. */
static inline Atom atom_of_plain(Value value)
{
    Atom atom = {(LaneType)value.type, {0}};
    value_to_number(value, &atom.cell.number);
    bool too_large = value.type == VALUE_INTEGER && fabs(atom.cell.number) >= EXACT_LIMIT;
    return value.type > VALUE_REAL || too_large ? ATOM_UNRESOLVED : atom;
}

static inline void lane_types_add(LaneTypes *types, Mask lanes, Atom atom)
{
    types->of[atom.type] |= lanes;
    /* No branch, since truths follow no pattern. */
    types->truth |= lanes & -(Mask)((atom.type == LANE_BOOLEAN) & (atom.cell.bits != 0));
}

static inline void lane_types_merge(LaneTypes *types, Mask taken, const LaneTypes *from)
{
    for (LaneType type = 0; type < LANE_TYPE_COUNT; type++)
        types->of[type] = (types->of[type] & ~taken) | (from->of[type] & taken);
    types->truth = (types->truth & ~taken) | (from->truth & taken);
}

static inline Mask numeric_lanes(const LaneTypes *types)
{
    return types->of[LANE_BOOLEAN] | types->of[LANE_INTEGER] | types->of[LANE_REAL];
}

void lanes_clear(Lanes *lanes);
void lanes_fill(Lanes *lanes, Atom atom);
/* Gives the boolean lanes their numbers. */
void lanes_count_booleans(Lanes *lanes, Mask active);
/* The lanes that value_is_true() holds for. */
Mask lanes_true(const Lanes *lanes, Mask active);
/* Leaves only booleans, undefined, error and unresolved. */
void lanes_make_logical(Lanes *lanes, Mask active);
/* Puts some lanes of `from` in place of those of `lanes`. */
void lanes_merge(Lanes *lanes, Mask taken, const Lanes *from);

/* These may change their operands. For && and ||, both are logical, and the right one need only have the
 * lanes that the left one does not settle. */
void lanes_apply(Operator op, Lanes *left, Lanes *right, Mask active, Lanes *out);
void lanes_apply_unary(Operator op, Lanes *operand, Mask active, Lanes *out);
Mask lanes_unsettled(Operator op, const Lanes *left, Mask active);
void lanes_apply_logical(Operator op, Lanes *left, const Lanes *right, Mask unsettled);

/* Writes the lanes that are numbers, but not NaN, to `out`, and returns them. */
Mask lanes_numbers(Lanes *lanes, Mask active, LaneCell *out);
