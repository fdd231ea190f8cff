/* The walk over an expression's tree.
 *
 * When an evaluation is given up, evaluator->halt is set and every node gives error at once, so that
 * no caller has to check. */
#include "classad/builtins/builtins.h"

Value interpret_reached(Evaluator *evaluator, const Expr *expr, const AdValue *frame)
{
    if (G_UNLIKELY(evaluator->reference_depth >= LIMIT_REFERENCE_DEPTH)) {
        evaluator->halt = MAX(evaluator->halt, HALT_DEPTH);
        return VALUE_OF_ERROR;
    }
    evaluator->reference_depth++;
    Value value = interpret(evaluator, expr, frame);
    evaluator->reference_depth--;
    return value;
}

Value interpret_item(Evaluator *evaluator, const ListValue *list, size_t index, const AdValue *frame)
{
    if (!evaluator_spend(evaluator, 1))
        return VALUE_OF_ERROR;
    const Expr *written = list->written != NULL ? expr_child(list->written, index) : NULL;
    /* An ad stays nested where it was written, wherever the list is read. */
    if (written != NULL && expr_kind(written) == EXPR_AD && list->frame != NULL)
        frame = list->frame;
    Value item = written != NULL ? interpret(evaluator, written, frame) : list->values[index];
    if (item.type == VALUE_STRING)
        evaluator_spend_bytes(evaluator, item.length);
    return item;
}

static Value select_from(Evaluator *evaluator, Value base, const Name *name, const AdValue *frame);

G_GNUC_NO_INLINE static Value select_from_each(Evaluator *evaluator, const ListValue *list, const Name *name,
                                               const AdValue *frame)
{
    if (!evaluator_spend(evaluator, list->count) || !evaluator_descend(evaluator))
        return VALUE_OF_ERROR;
    Value *values = evaluator_values(evaluator, list->count);
    for (size_t i = 0; i < list->count; i++) {
        Value item = interpret_item(evaluator, list, i, frame);
        values[i] = evaluator_weigh(evaluator, select_from(evaluator, item, name, frame));
    }
    evaluator->depth--;
    return evaluator_list(evaluator, values, list->count);
}

static Value select_from(Evaluator *evaluator, Value base, const Name *name, const AdValue *frame)
{
    if (G_LIKELY(base.type == VALUE_AD))
        return interpret_binding(evaluator, lookup_outward(evaluator, base.ad, name));
    if (base.type == VALUE_LIST)
        return select_from_each(evaluator, base.list, name, frame);
    return base.type == VALUE_UNDEFINED ? base : VALUE_OF_ERROR;
}

G_GNUC_NO_INLINE static Value subscript(Evaluator *evaluator, const Expr *node, const AdValue *frame)
{
    Value base = interpret(evaluator, expr_child(node, 0), frame);
    Value index = interpret(evaluator, expr_child(node, 1), frame);
    if (evaluator->halt != HALT_NONE || base.type == VALUE_ERROR || index.type == VALUE_ERROR)
        return VALUE_OF_ERROR;
    if (base.type == VALUE_UNDEFINED || index.type == VALUE_UNDEFINED)
        return VALUE_OF_UNDEFINED;
    if (base.type == VALUE_LIST && index.type == VALUE_INTEGER &&
        (uint64_t)index.integer < base.list->count) {
        const AdValue *home = base.list->frame != NULL ? base.list->frame : frame;
        return evaluator_recover(evaluator,
                                 interpret_item(evaluator, base.list, (size_t)index.integer, home));
    }
    if (base.type != VALUE_AD || index.type != VALUE_STRING || !evaluator_spend(evaluator, index.length))
        return VALUE_OF_ERROR;
    const Name *name = name_intern(index.string, index.length);
    Binding binding = lookup_own(evaluator, base.ad, name);
    name_unref(name);
    return evaluator_recover(evaluator, interpret_binding(evaluator, binding));
}

static inline Value binary(Evaluator *evaluator, const Expr *node, const AdValue *frame)
{
    Operator op = expr_operator(node);
    Value left = interpret(evaluator, expr_child(node, 0), frame);
    if (op == OP_AND || op == OP_OR) {
        left = value_to_logical(left);
        if (logical_settles(left, op == OP_OR))
            return left;
        Value right = value_to_logical(interpret(evaluator, expr_child(node, 1), frame));
        return logical_finish(left, right, op == OP_OR);
    }
    if (op == OP_ELVIS && left.type != VALUE_UNDEFINED)
        return left;
    Value right = interpret(evaluator, expr_child(node, 1), frame);
    if (left.type == VALUE_STRING && right.type == VALUE_STRING)
        evaluator_spend_bytes(evaluator, MIN(left.length, right.length));
    return value_apply(op, left, right);
}

static inline Value conditional(Evaluator *evaluator, const Expr *node, const AdValue *frame)
{
    Value condition = value_to_logical(interpret(evaluator, expr_child(node, 0), frame));
    if (condition.type != VALUE_BOOLEAN)
        return condition;
    return interpret(evaluator, expr_child(node, condition.integer ? 1 : 2), frame);
}

Value builtin_if_then_else(const Call *call)
{
    return conditional(call->evaluator, call->node, call->frame);
}

static Value written_list(Evaluator *evaluator, const Expr *node, const AdValue *frame)
{
    ListValue *list = arena_allocate(&evaluator->arena, sizeof *list);
    *list = (ListValue){.count = expr_child_count(node), .written = node, .frame = frame};
    return (Value){.type = VALUE_LIST, .list = list};
}

static inline Value dispatch(Evaluator *evaluator, const Expr *node, const AdValue *frame)
{
    switch ((ExprKind)node->kind) {
    case EXPR_REFERENCE:
        return interpret_binding(evaluator, lookup_unscoped(evaluator, frame, expr_name(node)));
    case EXPR_ABSOLUTE:
        return interpret_binding(evaluator,
                                 lookup_outward(evaluator, lookup_top(evaluator, frame), expr_name(node)));
    case EXPR_SELECT:
        return select_from(evaluator, interpret(evaluator, expr_child(node, 0), frame), expr_name(node),
                           frame);
    case EXPR_SUBSCRIPT:
        return subscript(evaluator, node, frame);
    case EXPR_PARENTHESES:
        return interpret(evaluator, expr_child(node, 0), frame);
    case EXPR_UNARY:
        return value_apply_unary(expr_operator(node), interpret(evaluator, expr_child(node, 0), frame));
    case EXPR_BINARY:
        return binary(evaluator, node, frame);
    case EXPR_CONDITIONAL:
        return conditional(evaluator, node, frame);
    case EXPR_CALL:
        return builtin_interpret(evaluator, node, frame);
    case EXPR_LIST:
        return written_list(evaluator, node, frame);
    case EXPR_AD:
        return evaluator_ad(evaluator, expr_ad(node), frame);
    default:
        return expr_literal(node);
    }
}

Value interpret_node(Evaluator *evaluator, const Expr *node, const AdValue *frame)
{
    if (!evaluator_descend(evaluator))
        return VALUE_OF_ERROR;
    Value value = dispatch(evaluator, node, frame);
    evaluator->depth--;
    return value;
}
