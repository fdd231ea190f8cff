/* Calling a builtin: evaluating its arguments, and checking them against its entry in the table. */
#include "classad/builtins/builtins.h"

enum {
    FEW_ARGUMENTS = 4
};

ExprTraits builtin_traits(unsigned code, size_t argument_count)
{
    const Builtin *builtin = &builtins[code];
    if (builtin->flags & READS_ANY_NAME)
        return EXPR_READS_ANY_NAME | EXPR_READS_NAMES;
    if (builtin->flags & READS_RANDOM)
        return EXPR_READS_RANDOM;
    return (builtin->flags & READS_CLOCK) && argument_count == 0 ? EXPR_READS_CLOCK : 0;
}

bool expr_call_is_strict(const Expr *call)
{
    return !(builtins[call->code].flags & (LAZY | CATCHES_CYCLES)) &&
           builtin_traits(call->code, call->count) == 0;
}

Value builtin_if_then_else(const BuiltinCall *call)
{
    /* Unlike some other calls, it lets a cycle through. */
    call->evaluator->catchers--;
    Value value = node_interpreters[EXPR_CONDITIONAL](call->evaluator, call->node, call->frame);
    call->evaluator->catchers++;
    return value;
}

bool expr_is_if_then_else(const Expr *expr)
{
    return expr_kind(expr) == EXPR_CALL && builtins[expr->code].function == builtin_if_then_else;
}

static bool any_of_type(const Value *arguments, size_t count, ValueType type)
{
    for (size_t i = 0; i < count; i++)
        if (arguments[i].type == type)
            return true;
    return false;
}

static bool gives_undefined(const Builtin *builtin, const Value *arguments, size_t count)
{
    if (!(builtin->flags & (UNDEFINED_FIRST | UNDEFINED_SECOND)) ||
        !any_of_type(arguments, count, VALUE_UNDEFINED))
        return false;
    return (builtin->flags & UNDEFINED_FIRST) || !any_of_type(arguments, count, VALUE_ERROR);
}

static bool conform(Evaluator *evaluator, Value *argument, char letter)
{
    if (letter == 't')
        *argument = evaluator_text(evaluator, *argument);
    switch (letter) {
    case '.':
        return true;
    case 'i':
        return argument->type == VALUE_INTEGER;
    case 'l':
        return argument->type == VALUE_LIST;
    default:
        return argument->type == VALUE_STRING || (letter == 'u' && argument->type == VALUE_UNDEFINED);
    }
}

static Value check_and_call(BuiltinCall *call, const Builtin *builtin, Value *arguments)
{
    if (gives_undefined(builtin, arguments, call->count))
        return VALUE_OF_UNDEFINED;
    const char *letter = builtin->signature;
    size_t bytes = 0;
    for (size_t i = 0; i < call->count; i++) {
        letter += *letter == '|';
        if (!conform(call->evaluator, &arguments[i], *letter))
            return VALUE_OF_ERROR;
        letter += letter[1] != '*';
        bytes += arguments[i].type == VALUE_STRING ? arguments[i].length : 0;
    }
    call->arguments = arguments;
    return evaluator_spend_bytes(call->evaluator, bytes) ? builtin->function(call) : VALUE_OF_ERROR;
}

Value builtin_interpret(Evaluator *evaluator, const Expr *node, const AdValue *frame)
{
    const Builtin *builtin = &builtins[node->code];
    BuiltinCall call = {evaluator, node, frame, NULL, node->count, builtin->variant};
    if (builtin->flags & LAZY)
        return builtin->function(&call);
    Value few[FEW_ARGUMENTS];
    Value *arguments = few;
    if (call.count > FEW_ARGUMENTS) {
        if (!evaluator_spend(evaluator, call.count))
            return VALUE_OF_ERROR;
        arguments = evaluator_values(evaluator, call.count);
    }
    for (size_t i = 0; i < call.count; i++)
        arguments[i] = interpret(evaluator, expr_child(node, i), frame);
    if (evaluator->halt != HALT_NONE)
        return builtin->flags & CATCHES_CYCLES ? evaluator_recover(evaluator, VALUE_OF_ERROR)
                                               : VALUE_OF_ERROR;
    return check_and_call(&call, builtin, arguments);
}

Value call_finish_list(const BuiltinCall *call, GArray *values)
{
    size_t count = values->len;
    Value *copy = evaluator_values(call->evaluator, count);
    for (size_t i = 0; i < count; i++)
        copy[i] = g_array_index(values, Value, i);
    g_array_unref(values);
    return evaluator_list(call->evaluator, copy, count);
}
