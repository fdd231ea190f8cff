/* The operators, on values. Integer arithmetic wraps, and shift counts are taken modulo 64. */
#include "classad/evaluator.h"

#include <math.h>
#include <string.h>

static bool is_integral(Value value)
{
    return value.type == VALUE_INTEGER || value.type == VALUE_BOOLEAN;
}

static bool is_comparison(Operator op)
{
    return op >= OP_LESS && op <= OP_NOT_EQUAL;
}

/* With neither less, equal nor greater, the operands are unordered, as NaN is. */
static inline Value comparison(Operator op, bool less, bool equal, bool greater)
{
    enum {
        UNORDERED = 1 << 0,
        LESS = 1 << 1,
        EQUAL = 1 << 2,
        GREATER = 1 << 3,
    };
    static const uint8_t holds_if[] = {
        [OP_LESS] = LESS,       [OP_LESS_OR_EQUAL] = LESS | EQUAL,
        [OP_GREATER] = GREATER, [OP_GREATER_OR_EQUAL] = GREATER | EQUAL,
        [OP_EQUAL] = EQUAL,     [OP_NOT_EQUAL] = LESS | GREATER | UNORDERED,
    };
    return is_comparison(op) ? value_boolean(holds_if[op] >> (less + 2 * equal + 3 * greater) & 1)
                             : VALUE_OF_ERROR;
}

static inline Value compare_integers(Operator op, int64_t a, int64_t b)
{
    return comparison(op, a < b, a == b, b < a);
}

static inline Value compare_reals(Operator op, double a, double b)
{
    return comparison(op, a < b, a == b, b < a);
}

static Value compare_strings(Operator op, Value a, Value b)
{
    if ((op == OP_EQUAL || op == OP_NOT_EQUAL) && a.length != b.length)
        return value_boolean(op == OP_NOT_EQUAL);
    if (a.string == b.string)
        return compare_integers(op, 0, 0);
    /* Names often start alike, and folding case is several times slower than this. */
    size_t same = 0;
    while (a.string[same] != '\0' && a.string[same] == b.string[same])
        same++;
    return compare_integers(op, g_ascii_strcasecmp(a.string + same, b.string + same), 0);
}

static inline Value apply_to_integers(Operator op, int64_t a, int64_t b)
{
    switch (op) {
    case OP_ADD:
        return value_integer((int64_t)((uint64_t)a + (uint64_t)b));
    case OP_SUBTRACT:
        return value_integer((int64_t)((uint64_t)a - (uint64_t)b));
    case OP_MULTIPLY:
        return value_integer((int64_t)((uint64_t)a * (uint64_t)b));
    case OP_DIVIDE:
        if (b == 0)
            return VALUE_OF_ERROR;
        return value_integer(a == INT64_MIN && b == -1 ? INT64_MAX : a / b);
    case OP_MODULO:
        if (b == 0)
            return VALUE_OF_ERROR;
        return value_integer(b == -1 ? 0 : a % b);
    default:
        return compare_integers(op, a, b);
    }
}

static Value apply_to_bits(Operator op, int64_t a, int64_t b)
{
    switch (op) {
    case OP_BIT_AND:
        return value_integer(a & b);
    case OP_BIT_OR:
        return value_integer(a | b);
    case OP_BIT_XOR:
        return value_integer(a ^ b);
    case OP_SHIFT_LEFT:
        return value_integer((int64_t)((uint64_t)a << (b & 63)));
    case OP_SHIFT_RIGHT:
        return value_integer(a >> (a < 0 ? CLAMP(b, 0, 63) : b & 63));
    default:
        return value_integer((int64_t)((uint64_t)a >> (b & 63)));
    }
}

/* As in HTCondor, positive infinity is an error, while negative infinity and NaN pass. */
static Value real_result(double real)
{
    return real == INFINITY ? VALUE_OF_ERROR : value_real(real);
}

static inline Value apply_to_reals(Operator op, double a, double b)
{
    switch (op) {
    case OP_ADD:
        return real_result(a + b);
    case OP_SUBTRACT:
        return real_result(a - b);
    case OP_MULTIPLY:
        return real_result(a * b);
    case OP_DIVIDE:
        return real_result(a / b);
    default:
        return compare_reals(op, a, b);
    }
}

static Value apply_to_absolute_time(Operator op, Value time, Value other)
{
    if (other.type == VALUE_ABSOLUTE_TIME) {
        if (op == OP_SUBTRACT)
            return value_relative_time((double)time.integer - (double)other.integer);
        return compare_integers(op, time.integer, other.integer);
    }
    if (other.type != VALUE_RELATIVE_TIME || (op != OP_ADD && op != OP_SUBTRACT))
        return VALUE_OF_ERROR;
    double shift = trunc(op == OP_ADD ? other.real : -other.real);
    return value_absolute_time((double)time.integer + shift, time.offset);
}

static Value apply_to_relative_time(Operator op, double seconds, Value other)
{
    if (other.type == VALUE_RELATIVE_TIME) {
        if (op == OP_ADD || op == OP_SUBTRACT)
            return value_relative_time(op == OP_ADD ? seconds + other.real : seconds - other.real);
        return compare_reals(op, seconds, other.real);
    }
    if (other.type == VALUE_ABSOLUTE_TIME && op == OP_ADD)
        return apply_to_absolute_time(op, other, value_relative_time(seconds));
    double factor = 0;
    if (other.type == VALUE_BOOLEAN || !value_to_number(other, &factor))
        return VALUE_OF_ERROR;
    if (op == OP_MULTIPLY || op == OP_DIVIDE)
        return value_relative_time(op == OP_MULTIPLY ? seconds * factor : seconds / factor);
    return VALUE_OF_ERROR;
}

/* For operands that are not both numbers. */
G_GNUC_NO_INLINE static Value apply_strict(Operator op, Value left, Value right)
{
    if (left.type == VALUE_STRING && right.type == VALUE_STRING)
        return is_comparison(op) ? compare_strings(op, left, right) : VALUE_OF_ERROR;
    if (left.type == VALUE_ERROR || right.type == VALUE_ERROR)
        return VALUE_OF_ERROR;
    if (left.type == VALUE_UNDEFINED || right.type == VALUE_UNDEFINED)
        return VALUE_OF_UNDEFINED;
    if (left.type == VALUE_ABSOLUTE_TIME)
        return apply_to_absolute_time(op, left, right);
    if (left.type == VALUE_RELATIVE_TIME)
        return apply_to_relative_time(op, left.real, right);
    if (right.type == VALUE_RELATIVE_TIME && op == OP_MULTIPLY)
        return apply_to_relative_time(op, right.real, left);
    return VALUE_OF_ERROR;
}

G_GNUC_NO_INLINE static Value apply_identity(bool wanted, Value left, Value right)
{
    if (left.type != right.type)
        return value_boolean(!wanted);
    switch (left.type) {
    case VALUE_UNDEFINED:
    case VALUE_ERROR:
        return value_boolean(wanted);
    case VALUE_BOOLEAN:
    case VALUE_INTEGER:
        return value_boolean((left.integer == right.integer) == wanted);
    case VALUE_REAL:
    case VALUE_RELATIVE_TIME:
        return value_boolean((left.real == right.real) == wanted);
    case VALUE_STRING:
        return value_boolean(
            (left.length == right.length && memcmp(left.string, right.string, left.length) == 0) == wanted);
    case VALUE_ABSOLUTE_TIME:
        return value_boolean((left.integer == right.integer && left.offset == right.offset) == wanted);
    default:
        return VALUE_OF_ERROR;
    }
}

/* `decisive` is the truth that settles the result: true for ||, false for &&. */
static Value apply_logical(bool decisive, Value left, Value right)
{
    left = value_to_logical(left);
    if (logical_settles(left, decisive))
        return left;
    return logical_finish(left, value_to_logical(right), decisive);
}

Value value_apply(Operator op, Value left, Value right)
{
    if (G_LIKELY(op <= OP_NOT_EQUAL)) {
        if (is_integral(left) && is_integral(right))
            return apply_to_integers(op, left.integer, right.integer);
        double a = 0;
        double b = 0;
        if (value_to_number(left, &a) && value_to_number(right, &b))
            return apply_to_reals(op, a, b);
        return apply_strict(op, left, right);
    }
    switch (op) {
    case OP_IS:
    case OP_ISNT:
        return apply_identity(op == OP_IS, left, right);
    case OP_AND:
    case OP_OR:
        return apply_logical(op == OP_OR, left, right);
    case OP_ELVIS:
        return left.type == VALUE_UNDEFINED ? right : left;
    default:
        if (left.type == VALUE_INTEGER && right.type == VALUE_INTEGER)
            return apply_to_bits(op, left.integer, right.integer);
        return apply_strict(op, left, right);
    }
}

Value value_apply_unary(Operator op, Value operand)
{
    if (op == OP_NOT) {
        operand = value_to_logical(operand);
        return operand.type == VALUE_BOOLEAN ? value_boolean(!operand.integer) : operand;
    }
    switch (operand.type) {
    case VALUE_UNDEFINED:
        return operand;
    case VALUE_INTEGER:
        if (op == OP_BIT_NOT)
            return value_integer(~operand.integer);
        return op == OP_NEGATE ? apply_to_integers(OP_SUBTRACT, 0, operand.integer) : operand;
    case VALUE_REAL:
    case VALUE_RELATIVE_TIME:
        if (op == OP_NEGATE)
            operand.real = -operand.real;
        return op == OP_BIT_NOT ? VALUE_OF_ERROR : operand;
    default:
        return VALUE_OF_ERROR;
    }
}
