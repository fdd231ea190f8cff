/* Interval arithmetic. Rounding never reverses an order, so the ends of a range bound what the evaluator gets
 * from any values within it. Whatever else a term has may be anything. */
#include "negotiator/rules/term-ranges.h"

#include "negotiator/pool/references.h"

enum {
    MAX_STEPS = 64
};

/* Below this, integers and reals give the same sums and products. */
static const double EXACT = 0x1p52;

typedef enum {
    STEP_CONSTANT,
    STEP_OWN,
    STEP_OTHER,
    STEP_UNSCOPED,
    STEP_BINARY,
} StepKind;

/* Operands come before their operator. */
typedef struct {
    StepKind kind;
    Operator op;
    uint32_t left, right; /* for an attribute, `left` is its place among the names */
    Range constant;
} Step;

struct RangeTest {
    GPtrArray *scopes; /* the names, such as MY, that the term uses as scopes; borrowed */
    Range now;
    uint32_t main_name;
    bool reads_other;
    uint32_t count;
    Step steps[];
};

static Range checked(double least, double most)
{
    return least > -EXACT && most < EXACT ? (Range){least, most} : ANY_VALUE;
}

Range range_of(Value value)
{
    if (value.type == VALUE_UNDEFINED)
        return NO_VALUES;
    if (value.type == VALUE_INTEGER)
        return checked((double)value.integer, (double)value.integer);
    return value.type == VALUE_REAL ? checked(value.real, value.real) : ANY_VALUE;
}

static bool is_arithmetic(Operator op)
{
    return op == OP_ADD || op == OP_SUBTRACT || op == OP_MULTIPLY || op == OP_DIVIDE;
}

static bool is_logical(Operator op)
{
    return op == OP_AND || op == OP_OR;
}

static bool is_comparison(Operator op)
{
    return op == OP_LESS || op == OP_LESS_OR_EQUAL || op == OP_GREATER || op == OP_GREATER_OR_EQUAL;
}

static void read_attribute(RangeTest *test, const Expr *expr, const GPtrArray *names, Step *step)
{
    ReferenceKind kind = reference_kind(expr, NULL);
    for (guint i = 0; kind != REFERS_ELSEWHERE && !expr_name(expr)->is_clock && i < names->len; i++) {
        if (!name_equal(names->pdata[i], expr_name(expr)))
            continue;
        step->kind = kind == REFERS_MY ? STEP_OWN : kind == REFERS_TARGET ? STEP_OTHER : STEP_UNSCOPED;
        step->left = i;
        if (kind != REFERS_UNSCOPED)
            g_ptr_array_add(test->scopes, (void *)expr_name(expr_child(expr, 0)));
        if (kind == REFERS_TARGET && !test->reads_other)
            test->main_name = i;
        test->reads_other |= kind == REFERS_TARGET;
    }
}

/* Adds at most `room` steps, and returns the place of the last. */
static uint32_t add_steps(RangeTest *test, const Expr *expr, const GPtrArray *names, bool as_condition,
                          uint32_t room)
{
    expr = without_parentheses(expr);
    Step step = {.kind = STEP_CONSTANT, .constant = ANY_VALUE};
    if (expr_kind(expr) == EXPR_BINARY) {
        Operator op = expr_operator(expr);
        if (room >= 3 && (as_condition ? is_logical(op) || is_comparison(op) : is_arithmetic(op))) {
            uint32_t first = test->count;
            step = (Step){.kind = STEP_BINARY, .op = op};
            step.left = add_steps(test, expr_child(expr, 0), names, is_logical(op), room - 2);
            step.right =
                add_steps(test, expr_child(expr, 1), names, is_logical(op), room - 1 - (test->count - first));
        }
    } else if (!as_condition && expr_kind(expr) == EXPR_LITERAL) {
        step.constant = range_of(expr_literal(expr));
    } else if (!as_condition && expr_kind(expr) == EXPR_CALL) {
        if (name_equal(expr_name(expr), NAME("time")) && expr_child_count(expr) == 0)
            step.constant = test->now;
    } else if (!as_condition) {
        read_attribute(test, expr, names, &step);
    }
    test->steps[test->count] = step;
    return test->count++;
}

RangeTest *range_test_new(const Expr *term, const GPtrArray *names, Range now)
{
    RangeTest *test = g_malloc0(sizeof *test + MAX_STEPS * sizeof(Step));
    test->scopes = g_ptr_array_new();
    test->now = now;
    add_steps(test, term, names, true, MAX_STEPS);
    if (test->reads_other)
        return g_realloc(test, sizeof *test + test->count * sizeof(Step));
    range_test_free(test);
    return NULL;
}

void range_test_free(RangeTest *test)
{
    if (test != NULL)
        g_ptr_array_unref(test->scopes);
    g_free(test);
}

bool range_test_suits(const RangeTest *test, const Ad *ad)
{
    for (guint i = 0; i < test->scopes->len; i++)
        if (ad_lookup(ad, test->scopes->pdata[i]) != NULL)
            return false;
    return true;
}

uint32_t range_test_main_name(const RangeTest *test)
{
    return test->main_name;
}

static bool is_empty(Range range)
{
    return range.least > range.most;
}

static bool is_any(Range range)
{
    return range.least == -INFINITY;
}

static Range spanning(double a, double b, double c, double d, double margin)
{
    return checked(fmin(fmin(a, b), fmin(c, d)) - margin, fmax(fmax(a, b), fmax(c, d)) + margin);
}

static Range calculate(Operator op, Range a, Range b)
{
    if (is_empty(a) || is_empty(b))
        return NO_VALUES;
    if (is_any(a) || is_any(b) || (op == OP_DIVIDE && b.least <= 0 && b.most >= 0))
        return ANY_VALUE;
    switch (op) {
    case OP_ADD:
        return checked(a.least + b.least, a.most + b.most);
    case OP_SUBTRACT:
        return checked(a.least - b.most, a.most - b.least);
    case OP_MULTIPLY:
        return spanning(a.least * b.least, a.least * b.most, a.most * b.least, a.most * b.most, 0);
    default:
        /* Integers lose their fraction. */
        return spanning(a.least / b.least, a.least / b.most, a.most / b.least, a.most / b.most, 1);
    }
}

typedef struct {
    const Step *steps;
    const Range *own, *other;
} RangeRun;

static Range number_at(const RangeRun *run, uint32_t place)
{
    const Step *step = &run->steps[place];
    switch (step->kind) {
    case STEP_OWN:
        return run->own[step->left];
    case STEP_OTHER:
        return run->other[step->left];
    case STEP_UNSCOPED:
        /* The other job is asked if this one lacks the attribute, but not if it has it as undefined. */
        return is_empty(run->own[step->left]) ? ANY_VALUE : run->own[step->left];
    case STEP_BINARY:
        return calculate(step->op, number_at(run, step->left), number_at(run, step->right));
    default:
        return step->constant;
    }
}

static bool may_hold_at(const RangeRun *run, uint32_t place)
{
    const Step *step = &run->steps[place];
    if (step->kind != STEP_BINARY)
        return true;
    if (step->op == OP_AND)
        return may_hold_at(run, step->left) && may_hold_at(run, step->right);
    if (step->op == OP_OR)
        return may_hold_at(run, step->left) || may_hold_at(run, step->right);
    bool is_less = step->op == OP_LESS || step->op == OP_LESS_OR_EQUAL;
    Range larger = number_at(run, is_less ? step->right : step->left);
    Range smaller = number_at(run, is_less ? step->left : step->right);
    if (is_empty(larger) || is_empty(smaller))
        return false;
    bool is_strict = step->op == OP_LESS || step->op == OP_GREATER;
    return is_strict ? larger.most > smaller.least : larger.most >= smaller.least;
}

bool range_test_may_hold(const RangeTest *test, const Range *own, const Range *other)
{
    return may_hold_at(&(RangeRun){test->steps, own, other}, test->count - 1);
}
