/* Types, conversions and arithmetic. */
#include "classad/builtins/builtins.h"
#include "classad/random.h"

#include <math.h>

Value builtin_is_type(const BuiltinCall *call)
{
    return value_boolean(call->arguments[0].type == (ValueType)call->variant);
}

/* A string counts for the number it starts with, and a time for its whole seconds. */
static bool convert_to_real(Value value, double *real)
{
    char *end = NULL;
    switch (value.type) {
    case VALUE_STRING:
        *real = g_ascii_strtod(value.string, &end);
        return end != value.string;
    case VALUE_ABSOLUTE_TIME:
        *real = (double)value.integer;
        return true;
    case VALUE_RELATIVE_TIME:
        *real = (double)(int64_t)value.real;
        return true;
    default:
        return value_to_number(value, real);
    }
}

Value value_to_integer(Value value)
{
    if (value.type == VALUE_INTEGER)
        return value;
    double real = 0;
    if (!convert_to_real(value, &real))
        return VALUE_OF_ERROR;
    if (value.type == VALUE_STRING && fabs(real) >= 0x1p53) {
        /* A real would have dropped the last digits. */
        gint64 exact = 0;
        if (g_ascii_string_to_signed(value.string, 10, INT64_MIN, INT64_MAX, &exact, NULL))
            return value_integer(exact);
    }
    return value_truncated(real);
}

Value builtin_int(const BuiltinCall *call)
{
    return value_to_integer(call->arguments[0]);
}

Value builtin_real(const BuiltinCall *call)
{
    double real = 0;
    return convert_to_real(call->arguments[0], &real) ? value_real(real) : VALUE_OF_ERROR;
}

Value builtin_bool(const BuiltinCall *call)
{
    Value value = call->arguments[0];
    if (value.type == VALUE_RELATIVE_TIME)
        return value_boolean(fabs(value.real) >= 1);
    if (value.type != VALUE_STRING)
        return value_to_logical(value);
    bool truth = g_ascii_strcasecmp(value.string, "true") == 0;
    return truth || g_ascii_strcasecmp(value.string, "false") == 0 ? value_boolean(truth)
                                                                   : VALUE_OF_UNDEFINED;
}

Value builtin_round(const BuiltinCall *call)
{
    static double (*const roundings[])(double) = {
        [ROUND_DOWN] = floor, [ROUND_UP] = ceil, [ROUND_TO_EVEN] = rint};
    Value value = call->arguments[0];
    if (value.type == VALUE_INTEGER)
        return value;
    double real = 0;
    return convert_to_real(value, &real) ? value_truncated(roundings[call->variant](real)) : VALUE_OF_ERROR;
}

static Value integer_power(int64_t base, int64_t exponent)
{
    int64_t power = 1;
    for (; exponent > 0; exponent >>= 1) {
        if ((exponent & 1) && __builtin_mul_overflow(power, base, &power))
            return VALUE_OF_ERROR;
        if (exponent > 1 && __builtin_mul_overflow(base, base, &base))
            return VALUE_OF_ERROR;
    }
    return value_integer(power);
}

Value builtin_pow(const BuiltinCall *call)
{
    Value base = call->arguments[0];
    Value exponent = call->arguments[1];
    if (base.type == VALUE_INTEGER && exponent.type == VALUE_INTEGER && exponent.integer >= 0)
        return integer_power(base.integer, exponent.integer);
    double x = 0;
    double y = 0;
    return convert_to_real(base, &x) && convert_to_real(exponent, &y) ? value_real(pow(x, y))
                                                                      : VALUE_OF_ERROR;
}

/* HTCondor's rounding, which for positive operands is up to the next multiple. */
static Value quantize_integer(int64_t amount, int64_t quantum)
{
    __int128 multiple = ((__int128)amount + quantum - 1) / quantum * quantum;
    return multiple >= INT64_MIN && multiple <= INT64_MAX ? value_integer((int64_t)multiple) : VALUE_OF_ERROR;
}

/* With a list, the first item that is large enough, or else a multiple of the last. */
Value builtin_quantize(const BuiltinCall *call)
{
    Value amount = call->arguments[0];
    Value quantum = call->arguments[1];
    double wanted = 0;
    double step = 0;
    if (!convert_to_real(amount, &wanted))
        return VALUE_OF_ERROR;
    if (quantum.type == VALUE_LIST) {
        for (size_t i = 0; i < value_list_length(call->arguments[1]); i++) {
            quantum = call_item(call, call->arguments[1], i);
            if (!convert_to_real(quantum, &step))
                return VALUE_OF_ERROR;
            if (step >= wanted)
                return quantum;
        }
    } else if (!convert_to_real(quantum, &step)) {
        return VALUE_OF_ERROR;
    }
    if (fabs(step) <= 1e-8)
        return amount;
    if (amount.type == VALUE_INTEGER && quantum.type == VALUE_INTEGER)
        return quantize_integer(amount.integer, quantum.integer);
    return value_real(ceil(wanted / step) * step);
}

Value builtin_random(const BuiltinCall *call)
{
    Value bound = call->count > 0 ? call->arguments[0] : value_real(1);
    Value drawn = random_below(&call->evaluator->random_state, bound);
    if (drawn.type != VALUE_ERROR)
        call->evaluator->reads |= EXPR_READS_RANDOM;
    return drawn;
}
