#include "negotiator/match/index/lanes.h"

#include <math.h>
#include <string.h>

G_STATIC_ASSERT((int)LANE_UNDEFINED == VALUE_UNDEFINED && (int)LANE_ERROR == VALUE_ERROR &&
                (int)LANE_BOOLEAN == VALUE_BOOLEAN && (int)LANE_INTEGER == VALUE_INTEGER &&
                (int)LANE_REAL == VALUE_REAL);

enum {
    /* After so many lanes that were like no other, looking for equal operands is not worth its time. */
    MAX_LONE_LANES = 3
};

void lanes_clear(Lanes *lanes)
{
    lanes->types = (LaneTypes){0};
    lanes->cells = lanes->own;
}

void lanes_fill(Lanes *lanes, Atom atom)
{
    lanes_clear(lanes);
    lane_types_add(&lanes->types, ~(Mask)0, atom);
    if (atom.type > LANE_BOOLEAN)
        cells_fill(lanes->own, atom.cell);
}

static void own_cells(Lanes *lanes)
{
    if (lanes->cells != lanes->own)
        memcpy(lanes->own, lanes->cells, sizeof lanes->own);
    lanes->cells = lanes->own;
}

void lanes_count_booleans(Lanes *lanes, Mask active)
{
    Mask booleans = lanes->types.of[LANE_BOOLEAN] & active;
    if (booleans == 0)
        return;
    own_cells(lanes);
    cells_set_truth(lanes->own, booleans, lanes->types.truth);
}

Mask lanes_true(const Lanes *lanes, Mask active)
{
    const LaneTypes *types = &lanes->types;
    Mask numbers = (types->of[LANE_INTEGER] | types->of[LANE_REAL]) & active;
    if (numbers != 0)
        numbers &= cells_compare_with(OP_NOT_EQUAL, lanes->cells, 0);
    return numbers | (types->of[LANE_BOOLEAN] & types->truth & active);
}

static LaneType type_at(const LaneTypes *types, unsigned lane)
{
    LaneType type = LANE_UNDEFINED;
    while (type < LANE_UNRESOLVED && !(types->of[type] & lane_bit(lane)))
        type++;
    return type;
}

static Value value_at(const Lanes *lanes, LaneType type, unsigned lane)
{
    switch (type) {
    case LANE_BOOLEAN:
        return value_boolean((lanes->types.truth & lane_bit(lane)) != 0);
    case LANE_INTEGER:
        return value_integer((int64_t)lanes->cells[lane].number);
    case LANE_REAL:
        return value_real(lanes->cells[lane].number);
    case LANE_BOXED:
        return expr_literal(lanes->cells[lane].box);
    default:
        return (Value){.type = (ValueType)type};
    }
}

/* The lanes that hold the same value as this one. */
static Mask lanes_like(const Lanes *lanes, LaneType type, unsigned lane)
{
    Mask same = lanes->types.of[type];
    if (type == LANE_BOOLEAN)
        return same & (lanes->types.truth & lane_bit(lane) ? lanes->types.truth : ~lanes->types.truth);
    return type > LANE_BOOLEAN ? same & cells_same_bits(lanes->cells, lanes->cells[lane]) : same;
}

static void put(Lanes *out, Mask lanes, Value value)
{
    Atom atom = atom_of_plain(value);
    lane_types_add(&out->types, lanes, atom);
    if (atom.type != LANE_INTEGER && atom.type != LANE_REAL)
        return;
    if ((lanes & (lanes - 1)) == 0)
        out->own[first_lane(lanes)] = atom.cell;
    else
        cells_set(out->own, lanes, atom.cell);
}

void lanes_make_logical(Lanes *lanes, Mask active)
{
    LaneTypes *types = &lanes->types;
    if (((types->of[LANE_INTEGER] | types->of[LANE_REAL] | types->of[LANE_BOXED]) & active) == 0)
        return;
    types->truth = lanes_true(lanes, active);
    types->of[LANE_BOOLEAN] = numeric_lanes(types);
    for (Mask boxed = types->of[LANE_BOXED] & active; boxed != 0;) {
        unsigned lane = take_lane(&boxed);
        Value truth = value_apply(OP_OR, expr_literal(lanes->cells[lane].box), value_boolean(false));
        lane_types_add(types, lane_bit(lane), atom_of_plain(truth));
    }
    types->of[LANE_INTEGER] = types->of[LANE_REAL] = types->of[LANE_BOXED] = 0;
}

void lanes_merge(Lanes *lanes, Mask taken, const Lanes *from)
{
    lane_types_merge(&lanes->types, taken, &from->types);
    if ((from->types.of[LANE_INTEGER] | from->types.of[LANE_REAL] | from->types.of[LANE_BOXED]) & taken) {
        own_cells(lanes);
        cells_copy(lanes->own, taken, from->cells);
    }
}

static Mask compare_numbers(Operator op, const Lanes *left, const Lanes *right, Mask numbers, Lanes *out)
{
    if (op == OP_IS || op == OP_ISNT) {
        Mask same_type = 0;
        for (LaneType type = LANE_BOOLEAN; type <= LANE_REAL; type++)
            same_type |= left->types.of[type] & right->types.of[type];
        numbers &= same_type;
        op = op == OP_IS ? OP_EQUAL : OP_NOT_EQUAL;
    }
    out->types.of[LANE_BOOLEAN] = numbers;
    out->types.truth = numbers & cells_compare(op, left->cells, right->cells);
    return numbers;
}

static Mask calculate(Operator op, const Lanes *left, const Lanes *right, Mask numbers, Lanes *out)
{
    Mask reals = numbers & (left->types.of[LANE_REAL] | right->types.of[LANE_REAL]);
    Mask integers = numbers & ~reals;
    Mask exact = cells_calculate(op, left->cells, right->cells, reals != 0 ? -0.0 : 0.0, out->own);
    out->types.of[LANE_REAL] = reals & exact;
    out->types.of[LANE_INTEGER] = integers & exact;
    if (op == OP_DIVIDE || (op == OP_MULTIPLY && reals != 0)) {
        for (integers &= exact; integers != 0;) {
            LaneCell *cell = &out->own[take_lane(&integers)];
            cell->number = (double)(int64_t)cell->number;
        }
    }
    return numbers & exact;
}

static void apply_by_groups(Operator op, const Lanes *left, const Lanes *right, Mask rest, Lanes *out)
{
    for (unsigned lone_lanes = 0; rest != 0;) {
        unsigned lane = first_lane(rest);
        LaneType a = type_at(&left->types, lane);
        LaneType b = type_at(&right->types, lane);
        Mask group = lane_bit(lane);
        /* Beside undefined or error, only an operand's type counts. */
        if (a < LANE_BOOLEAN || b < LANE_BOOLEAN) {
            group = rest & left->types.of[a] & right->types.of[b];
        } else if (lone_lanes < MAX_LONE_LANES && rest != group) {
            group = rest & lanes_like(left, a, lane) & lanes_like(right, b, lane);
            lone_lanes = group == lane_bit(lane) ? lone_lanes + 1 : 0;
        }
        put(out, group, value_apply(op, value_at(left, a, lane), value_at(right, b, lane)));
        rest &= ~group;
    }
}

void lanes_apply(Operator op, Lanes *left, Lanes *right, Mask active, Lanes *out)
{
    lanes_clear(out);
    Mask unresolved = (left->types.of[LANE_UNRESOLVED] | right->types.of[LANE_UNRESOLVED]) & active;
    Mask numbers = numeric_lanes(&left->types) & numeric_lanes(&right->types) & active;
    Mask done = 0;
    if (numbers != 0 && op <= OP_ISNT && op != OP_MODULO) {
        lanes_count_booleans(left, numbers);
        lanes_count_booleans(right, numbers);
        done = op <= OP_DIVIDE ? calculate(op, left, right, numbers, out)
                               : compare_numbers(op, left, right, numbers, out);
    }
    out->types.of[LANE_UNRESOLVED] = unresolved;
    apply_by_groups(op, left, right, active & ~done & ~unresolved, out);
}

void lanes_apply_unary(Operator op, Lanes *operand, Mask active, Lanes *out)
{
    lanes_clear(out);
    Mask numbers = (operand->types.of[LANE_INTEGER] | operand->types.of[LANE_REAL]) & active;
    if (op == OP_NOT) {
        lanes_make_logical(operand, active);
    } else if (op == OP_NEGATE && numbers != 0) {
        Lanes minus_one;
        lanes_fill(&minus_one, atom_of_plain(value_integer(-1)));
        active &= ~calculate(OP_MULTIPLY, operand, &minus_one, numbers, out);
    }
    out->types.of[LANE_UNRESOLVED] = operand->types.of[LANE_UNRESOLVED] & active;
    for (Mask rest = active & ~operand->types.of[LANE_UNRESOLVED]; rest != 0;) {
        unsigned lane = first_lane(rest);
        LaneType type = type_at(&operand->types, lane);
        Mask group = rest & lanes_like(operand, type, lane);
        put(out, group, value_apply_unary(op, value_at(operand, type, lane)));
        rest &= ~group;
    }
}

Mask lanes_unsettled(Operator op, const Lanes *left, Mask active)
{
    const LaneTypes *types = &left->types;
    Mask passing = types->of[LANE_BOOLEAN] & (op == OP_AND ? types->truth : ~types->truth);
    return (passing | types->of[LANE_UNDEFINED]) & active;
}

/* After a boolean that does not settle the result, it is the right operand's. */
void lanes_apply_logical(Operator op, Lanes *left, const Lanes *right, Mask unsettled)
{
    Mask undefined = left->types.of[LANE_UNDEFINED] & unsettled & ~right->types.of[LANE_UNRESOLVED];
    lanes_merge(left, unsettled, right);
    if (undefined == 0)
        return;
    Lanes after;
    lanes_clear(&after);
    for (Mask rest = undefined; rest != 0;) {
        unsigned lane = first_lane(rest);
        LaneType type = type_at(&right->types, lane);
        Mask group = rest & lanes_like(right, type, lane);
        put(&after, group, value_apply(op, VALUE_OF_UNDEFINED, value_at(right, type, lane)));
        rest &= ~group;
    }
    lanes_merge(left, undefined, &after);
}

Mask lanes_numbers(Lanes *lanes, Mask active, LaneCell *out)
{
    lanes_count_booleans(lanes, active);
    Mask numbers = numeric_lanes(&lanes->types) & active;
    if (numbers & lanes->types.of[LANE_REAL])
        numbers &= cells_compare(OP_EQUAL, lanes->cells, lanes->cells);
    if (numbers != 0)
        cells_copy(out, numbers, lanes->cells);
    for (Mask boxed = lanes->types.of[LANE_BOXED] & active; boxed != 0;) {
        unsigned lane = take_lane(&boxed);
        if (value_to_number(expr_literal(lanes->cells[lane].box), &out[lane].number))
            numbers |= lane_bit(lane);
    }
    return numbers;
}
