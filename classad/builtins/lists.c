/* Functions of lists. */
#include "classad/builtins/builtins.h"

#include <string.h>

Value builtin_size(const BuiltinCall *call)
{
    Value value = call->arguments[0];
    if (value.type == VALUE_STRING)
        return value_integer(value.length);
    if (value.type == VALUE_LIST)
        return value_integer((int64_t)value_list_length(value));
    if (value.type != VALUE_AD)
        return VALUE_OF_ERROR;
    size_t count = ad_size(lookup_all(call->evaluator, value.ad));
    evaluator_spend(call->evaluator, count);
    return value_integer((int64_t)count);
}

Value summary_add(ListSummary summary, Value so_far, Value number)
{
    if (so_far.type == VALUE_UNDEFINED)
        return number;
    if (summary == SUMMARY_SUM || summary == SUMMARY_AVERAGE)
        return value_apply(OP_ADD, so_far, number);
    Operator beats = summary == SUMMARY_MINIMUM ? OP_LESS : OP_GREATER;
    Value best = value_is_true(value_apply(beats, number, so_far)) ? number : so_far;
    if (best.type == VALUE_REAL)
        return best;
    bool any_real = number.type == VALUE_REAL || so_far.type == VALUE_REAL;
    return any_real ? value_real((double)best.integer) : value_integer(best.integer);
}

/* Undefined items are passed over. */
Value builtin_summary(const BuiltinCall *call)
{
    ListSummary summary = (ListSummary)call->variant;
    Value result = VALUE_OF_UNDEFINED;
    size_t count = 0;
    for (size_t i = 0; i < value_list_length(call->arguments[0]); i++) {
        Value item = call_item(call, call->arguments[0], i);
        if (item.type == VALUE_UNDEFINED)
            continue;
        if (!value_to_number(item, &(double){0}))
            return VALUE_OF_ERROR;
        result = summary_add(summary, result, item);
        count++;
    }
    if (count == 0)
        return summary == SUMMARY_SUM || summary == SUMMARY_AVERAGE ? value_integer(0) : result;
    return summary == SUMMARY_AVERAGE ? value_apply(OP_DIVIDE, result, value_real((double)count)) : result;
}

Value builtin_member(const BuiltinCall *call)
{
    Operator op = (Operator)call->variant;
    Value wanted = call->arguments[0];
    Value list = call->arguments[1];
    if (list.type == VALUE_UNDEFINED)
        return list;
    if (list.type != VALUE_LIST || wanted.type == VALUE_LIST || wanted.type == VALUE_AD ||
        (wanted.type == VALUE_ERROR && op == OP_EQUAL))
        return VALUE_OF_ERROR;
    for (size_t i = 0; i < value_list_length(list) && !evaluator_aborted(call->evaluator); i++)
        if (value_is_true(value_apply(op, call_item(call, list, i), wanted)))
            return value_boolean(true);
    return value_boolean(false);
}

static bool find_comparison(Value spelling, Operator *op)
{
    static const char *const spellings[] = {
        [OP_LESS] = "<",   [OP_LESS_OR_EQUAL] = "<=", [OP_GREATER] = ">", [OP_GREATER_OR_EQUAL] = ">=",
        [OP_EQUAL] = "==", [OP_NOT_EQUAL] = "!=",     [OP_IS] = "is",     [OP_ISNT] = "isnt",
    };
    for (*op = OP_LESS; spelling.type == VALUE_STRING && *op <= OP_ISNT; (*op)++)
        if (strcmp(spellings[*op], spelling.string) == 0)
            return true;
    return false;
}

static Value undefined_or_error(Value value)
{
    return value.type == VALUE_UNDEFINED ? value : VALUE_OF_ERROR;
}

/* The variant is whether every item must compare true. */
Value builtin_compare_items(const BuiltinCall *call)
{
    bool needs_all = call->variant;
    Value list = call->arguments[1];
    Operator op = OP_EQUAL;
    if (!find_comparison(call->arguments[0], &op))
        return undefined_or_error(call->arguments[0]);
    if (list.type != VALUE_LIST)
        return undefined_or_error(list);
    for (size_t i = 0; i < value_list_length(list) && !evaluator_aborted(call->evaluator); i++) {
        Value outcome = value_apply(op, call_item(call, list, i), call->arguments[2]);
        if (outcome.type == VALUE_UNDEFINED)
            return value_boolean(false);
        if (outcome.type == VALUE_ERROR || outcome.integer != needs_all)
            return outcome;
    }
    return value_boolean(needs_all);
}
