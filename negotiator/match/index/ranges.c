/* Running a program on the bounds of a branch's leaves, to learn the range of its value in each leaf without
 * a visit. This is interval arithmetic: a range may be too wide, never too narrow. Rounding keeps the order
 * of numbers, so the ends of a range need no margin. */
#include "negotiator/match/index/index-private.h"

enum {
    /* Longer programs are rarely bounded to any use, and take much stack. */
    MOST_TERMS = 100,
    /* A rank that so many searches have asked about, and more in a large section, is worth working out for
     * every slot. */
    MANY_SEARCHES = 16,
};

#define ALL_LEAVES (~(Mask)0)

/* Each mask has a bit for each leaf. */
typedef struct {
    Mask bounded;                   /* every slot gives a number or a boolean, from `least` to `greatest` */
    Mask booleans;                  /* some slot may give a boolean */
    Mask may_be_true, may_be_false; /* the second says something only of leaves that are bounded */
    LaneCell least[LANE_COUNT], greatest[LANE_COUNT];
} Range;

typedef struct {
    MatchIndex *index;
    const BoundProgram *binding;
    const Term *terms;
    const LeafSet *set;
    const SectionPlan *plan; /* optional: only the slots that pass its thresholds count */
} RangeRun;

static void set_numbers(Range *out, Mask bounded, Mask booleans)
{
    out->bounded = bounded;
    out->booleans = booleans;
    out->may_be_true = out->may_be_false = ALL_LEAVES;
}

static void set_unbounded(Range *out)
{
    set_numbers(out, 0, 0);
    cells_fill(out->least, (LaneCell){0});
    cells_fill(out->greatest, (LaneCell){0});
}

static void set_truths(Range *out, Mask bounded, Mask may_be_true, Mask may_be_false)
{
    set_unbounded(out);
    out->bounded = bounded;
    out->booleans = ALL_LEAVES;
    out->may_be_true = may_be_true;
    out->may_be_false = may_be_false;
    cells_set_truth(out->least, ALL_LEAVES, ~may_be_false);
    cells_set_truth(out->greatest, ALL_LEAVES, may_be_true);
}

static void range_of_atom(Atom atom, Range *out)
{
    bool is_number = atom.type >= LANE_BOOLEAN && atom.type <= LANE_REAL && !isnan(atom.cell.number);
    set_numbers(out, is_number ? ALL_LEAVES : 0, atom.type == LANE_BOOLEAN ? ALL_LEAVES : 0);
    if (atom.type < LANE_BOOLEAN || (is_number && atom.cell.number == 0))
        out->may_be_true = 0;
    else if (is_number)
        out->may_be_false = 0;
    cells_fill(out->least, is_number ? atom.cell : (LaneCell){0});
    cells_fill(out->greatest, out->least[0]);
}

static void range_of_draw(Atom bound, Range *out)
{
    set_numbers(out, ALL_LEAVES, 0);
    cells_fill(out->least, (LaneCell){0});
    cells_fill(out->greatest, (LaneCell){.number = bound.cell.number - (bound.type == LANE_INTEGER)});
}

static void range_of_column(const RangeRun *run, SlotColumn *column, Range *out)
{
    const BranchBounds *bounds = column_bounds(run->index, column, run->set);
    set_numbers(out, bounds->numbers, bounds->booleans);
    memcpy(out->least, bounds->least, sizeof out->least);
    memcpy(out->greatest, bounds->greatest, sizeof out->greatest);
    for (uint32_t i = 0; run->plan != NULL && i < run->plan->threshold_count; i++) {
        const Threshold *threshold = &run->plan->thresholds[i];
        LaneCell *end = is_lower_bound(threshold->op) ? out->least : out->greatest;
        if (threshold->column == column)
            cells_set(end, ~cells_compare_with(threshold->op, end, threshold->number),
                      (LaneCell){.number = threshold->number});
    }
}

static void range_of_probe(const RangeRun *run, const ProbedLanes *found, Range *out)
{
    const BranchBounds *bounds = column_bounds(run->index, found->column, run->set);
    Mask leaves = found->leaves[run->set->branch];
    Mask bounded = found->of_numbers ? bounds->numbers : bounds->strings;
    Mask unknown = bounds->unresolved | (found->of_numbers ? bounds->boxed : 0);
    if (found->otherwise)
        set_truths(out, bounded, ALL_LEAVES, leaves);
    else
        set_truths(out, bounded, leaves | unknown, ALL_LEAVES);
}

/* A quotient of integers is cut towards zero. */
static void allow_truncation(Range *range)
{
    for (Mask leaves = range->bounded; leaves != 0;) {
        unsigned leaf = take_lane(&leaves);
        double *least = &range->least[leaf].number, *greatest = &range->greatest[leaf].number;
        *least = *least > 0 ? (double)(int64_t)*least : *least;
        *greatest = *greatest < 0 ? (double)(int64_t)*greatest : *greatest;
    }
}

/* The extremes are at the corners, and past EXACT_LIMIT integers may wrap. */
static void calculate(Operator op, const Range *left, const Range *right, Mask bounded, Range *out)
{
    bool subtracts = op == OP_SUBTRACT;
    bounded &= cells_calculate(op, left->least, subtracts ? right->greatest : right->least, 0, out->least);
    bounded &=
        cells_calculate(op, left->greatest, subtracts ? right->least : right->greatest, 0, out->greatest);
    if (op == OP_MULTIPLY || op == OP_DIVIDE) {
        LaneCell corner[LANE_COUNT];
        memcpy(corner, out->greatest, sizeof corner);
        memcpy(out->greatest, out->least, sizeof corner);
        cells_widen(out->least, out->greatest, corner);
        bounded &= cells_calculate(op, left->least, right->greatest, 0, corner);
        cells_widen(out->least, out->greatest, corner);
        bounded &= cells_calculate(op, left->greatest, right->least, 0, corner);
        cells_widen(out->least, out->greatest, corner);
    }
    set_numbers(out, bounded, 0);
    if (op == OP_DIVIDE) {
        out->bounded &=
            cells_compare_with(OP_GREATER, right->least, 0) | cells_compare_with(OP_LESS, right->greatest, 0);
        allow_truncation(out);
    }
}

static void compare(Operator op, const Range *left, const Range *right, Range *out)
{
    Mask bounded = left->bounded & right->bounded;
    Mask may_be_true = ALL_LEAVES;
    Mask may_be_false = ALL_LEAVES;
    if (op <= OP_GREATER_OR_EQUAL) {
        const Range *low = is_lower_bound(op) ? right : left, *high = is_lower_bound(op) ? left : right;
        Operator less = op == OP_LESS || op == OP_GREATER ? OP_LESS : OP_LESS_OR_EQUAL;
        may_be_true = cells_compare(less, low->least, high->greatest);
        may_be_false = ~cells_compare(less, low->greatest, high->least);
    } else {
        Mask overlap = cells_compare(OP_LESS_OR_EQUAL, left->least, right->greatest) &
                       cells_compare(OP_LESS_OR_EQUAL, right->least, left->greatest);
        *(op == OP_EQUAL || op == OP_IS ? &may_be_true : &may_be_false) = overlap;
    }
    set_truths(out, bounded, may_be_true | ~bounded, may_be_false);
}

static void range_of(const RangeRun *run, uint32_t position, Range *out);

static void range_of_binary(const RangeRun *run, uint32_t position, Range *out)
{
    Operator op = run->terms[position].op;
    Range left;
    Range right;
    range_of(run, position + 1, &left);
    range_of(run, position + 1 + run->terms[position + 1].size, &right);
    Mask bounded = left.bounded & right.bounded;
    if (op == OP_AND)
        set_truths(out, bounded, left.may_be_true & right.may_be_true,
                   left.may_be_false | right.may_be_false);
    else if (op == OP_OR)
        set_truths(out, bounded, left.may_be_true | right.may_be_true,
                   left.may_be_false & right.may_be_false);
    else if (op <= OP_DIVIDE)
        calculate(op, &left, &right, bounded & run->set->leaves, out);
    else if (op >= OP_LESS && op <= OP_ISNT)
        compare(op, &left, &right, out);
    else if (op == OP_ELVIS && (run->set->leaves & ~left.bounded) == 0)
        *out = left;
    else
        set_unbounded(out);
}

static void range_of_unary(const RangeRun *run, uint32_t position, Range *out)
{
    Operator op = run->terms[position].op;
    Range operand;
    range_of(run, position + 1, &operand);
    if (run->terms[position].kind == TERM_NUMBER) {
        *out = operand;
        set_numbers(out, operand.bounded, 0);
    } else if (op == OP_NOT) {
        set_truths(out, operand.bounded, operand.may_be_false | ~operand.bounded, operand.may_be_true);
    } else if (op == OP_NEGATE) {
        Range zero;
        range_of_atom((Atom){.type = LANE_INTEGER}, &zero);
        calculate(OP_SUBTRACT, &zero, &operand, operand.bounded & ~operand.booleans, out);
    } else {
        set_unbounded(out);
    }
}

static void range_of_conditional(const RangeRun *run, uint32_t position, Range *out)
{
    Range other;
    range_of(run, ++position, &other);
    Mask decided = other.bounded, first = other.may_be_true, second = other.may_be_false | ~other.bounded;
    range_of(run, position += run->terms[position].size, out);
    range_of(run, position + run->terms[position].size, &other);
    out->bounded = decided & (out->bounded | ~first) & (other.bounded | ~second);
    out->booleans |= other.booleans;
    out->may_be_true = (out->may_be_true & first) | (other.may_be_true & second);
    out->may_be_false = ALL_LEAVES;
    /* Where only one branch can be taken, both stand for it. */
    cells_copy(out->least, ~first, other.least);
    cells_copy(out->greatest, ~first, other.greatest);
    cells_copy(other.least, ~second, out->least);
    cells_copy(other.greatest, ~second, out->greatest);
    cells_widen(out->least, out->greatest, other.least);
    cells_widen(out->least, out->greatest, other.greatest);
}

static void range_of(const RangeRun *run, uint32_t position, Range *out)
{
    const TermInput *input = &run->binding->inputs[position];
    TermKind kind = run->terms[position].kind;
    ProbedLanes found;
    if (input->probe != NULL && probe_find(run->index, input->probe, &found))
        range_of_probe(run, &found, out);
    else if (kind == TERM_BINARY)
        range_of_binary(run, position, out);
    else if (kind == TERM_UNARY || kind == TERM_NUMBER)
        range_of_unary(run, position, out);
    else if (kind == TERM_DRAW)
        range_of_draw(atom_of_plain(expr_literal(run->terms[position].constant)), out);
    else if (kind == TERM_CONDITIONAL)
        range_of_conditional(run, position, out);
    else if (kind > TERM_SLOT_ATTRIBUTE || (input->column != NULL && input->column->reads_usage))
        set_unbounded(out);
    else if (input->column != NULL)
        range_of_column(run, input->column, out);
    else
        range_of_atom(input->atom, out);
}

static void range_of_program(MatchIndex *index, const SectionPlan *plan, const BoundProgram *binding,
                             const LeafSet *set, Range *out)
{
    const Program *program = binding->folded.program;
    if (program->count > MOST_TERMS)
        set_unbounded(out);
    else
        range_of(&(RangeRun){index, binding, program->terms, set, plan}, 0, out);
}

Mask leaves_that_may_pass(MatchIndex *index, const BoundProgram *clause, const LeafSet *set)
{
    Range range;
    range_of_program(index, NULL, clause, set, &range);
    return set->leaves & range.may_be_true;
}

void rank_upper_bounds(MatchIndex *index, const SectionPlan *plan, BoundProgram *rank, const LeafSet *set,
                       LaneCell *out)
{
    if (rank->upper_bounds_asked > MANY_SEARCHES + set->section->leaf_count / 4 &&
        !rank->folded.program->reads_usage && !index->matcher->pairs_set_aside) {
        memcpy(out, rank_bounds(index, rank, set)->greatest, LANE_COUNT * sizeof *out);
        return;
    }
    Range range;
    range_of_program(index, plan, rank, set, &range);
    cells_fill(out, (LaneCell){.number = INFINITY});
    cells_copy(out, range.bounded, range.greatest);
}
