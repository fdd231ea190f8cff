/* The walk over an expression's tree.
 *
 * When an evaluation is given up, evaluator->halt is set and every node gives error at once, so that
 * no caller has to check. */
#include "classad/builtin-calls.h"

enum {
    /* Few evaluations follow more references at once, and so few pay for the watch for cycles. */
    FIRST_WATCHED_DEPTH = 4
};

static void blame_ad(Evaluator *evaluator, const AdValue *frame)
{
    while (frame != NULL && frame->scope == NULL)
        frame = frame->parent;
    evaluator->blame =
        frame != NULL && frame->scope != evaluator->my.scope ? BLAME_TARGET_ATTRIBUTE : BLAME_MY_ATTRIBUTE;
}

static inline Value descend_into(Evaluator *evaluator, const Expr *expr, const AdValue *frame,
                                 const AdValue *owner)
{
    int64_t left_on_entry = evaluator->steps_left;
    evaluator->reference_depth++;
    Value value = interpret_tree(evaluator, expr, frame);
    evaluator->reference_depth--;
    /* A halt unwinds the innermost attribute first. */
    if (G_UNLIKELY(evaluator->halt != HALT_NONE) && evaluator->blame == BLAME_EXPRESSION &&
        left_on_entry - evaluator->steps_left > evaluator->steps_allowed - left_on_entry)
        blame_ad(evaluator, owner);
    return value;
}

/* A cycle would end at the limit on depth, but only after hundreds of turns. Watching the attribute at each
 * depth that is a power of two (Brent's method) finds it within a few, with the same result. */
G_GNUC_NO_INLINE static Value descend_watching(Evaluator *evaluator, const Expr *expr, const AdValue *frame,
                                               const AdValue *owner)
{
    const AttributeVisit outer = evaluator->watched;
    unsigned depth = evaluator->reference_depth;
    bool is_cycle = outer.expr == expr && outer.frame == frame && outer.catchers == evaluator->catchers &&
                    outer.random_state == evaluator->random_state;
    if (is_cycle && evaluator->halt == HALT_NONE)
        blame_ad(evaluator, owner);
    if (is_cycle || depth >= LIMIT_REFERENCE_DEPTH) {
        evaluator->halt = MAX(evaluator->halt, HALT_DEPTH);
        return VALUE_OF_ERROR;
    }
    if ((depth & (depth - 1)) == 0)
        evaluator->watched = (AttributeVisit){expr, frame, evaluator->random_state, evaluator->catchers};
    Value value = descend_into(evaluator, expr, frame, owner);
    evaluator->watched = outer;
    return value;
}

Value interpret_reached(Evaluator *evaluator, const Expr *expr, const AdValue *frame)
{
    return G_LIKELY(evaluator->reference_depth < FIRST_WATCHED_DEPTH)
               ? descend_into(evaluator, expr, frame, frame)
               : descend_watching(evaluator, expr, frame, frame);
}

Value interpret_in_context(Evaluator *evaluator, const Expr *expr, const AdValue *frame, const AdValue *owner)
{
    return evaluator->reference_depth < FIRST_WATCHED_DEPTH ? descend_into(evaluator, expr, frame, owner)
                                                            : descend_watching(evaluator, expr, frame, owner);
}

Value interpret_item(Evaluator *evaluator, const ListValue *list, size_t index, const AdValue *frame)
{
    if (!evaluator_spend(evaluator, 1))
        return VALUE_OF_ERROR;
    const Expr *written = list->written != NULL ? expr_child(list->written, index) : NULL;
    /* An ad stays nested where it was written, wherever the list is read. */
    if (written != NULL && expr_kind(written) == EXPR_AD && list->frame != NULL)
        frame = list->frame;
    Value item = written != NULL ? interpret_tree(evaluator, written, frame) : list->values[index];
    if (item.type == VALUE_STRING)
        evaluator_spend_bytes(evaluator, item.length);
    return item;
}

G_GNUC_NO_INLINE static Value search(Evaluator *evaluator, const AdValue *frame, const Name *name,
                                     bool unscoped)
{
    return interpret_binding(evaluator, unscoped ? lookup_unscoped(evaluator, frame, name)
                                                 : lookup_outward(evaluator, frame, name));
}

/* As search(), but answers the usual cases itself. */
static inline Value follow(Evaluator *evaluator, const AdValue *frame, const Name *name, bool unscoped)
{
    for (;; frame = frame->partner, unscoped = false) {
        if (frame->watched & name_bit(name)) {
            if (evaluator->observer != NULL)
                break;
            const Value *override = frame_override(frame, name);
            if (override != NULL)
                return *override;
        }
        const Expr *expr = frame->ad != NULL ? ad_lookup(frame->ad, name) : NULL;
        if (expr != NULL)
            return interpret_binding(evaluator, (NameBinding){.expr = expr, .frame = frame});
        if (frame->parent != NULL || name_is_special(name))
            break;
        if (!unscoped || frame->partner == NULL)
            return VALUE_OF_UNDEFINED;
    }
    return search(evaluator, frame, name, unscoped);
}

static Value reference(Evaluator *evaluator, const Expr *node, const AdValue *frame)
{
    return follow(evaluator, frame, expr_name(node), true);
}

static Value absolute(Evaluator *evaluator, const Expr *node, const AdValue *frame)
{
    return search(evaluator, lookup_top(evaluator, frame), expr_name(node), false);
}

static Value select_from(Evaluator *evaluator, Value base, const Name *name, const AdValue *frame);

G_GNUC_NO_INLINE static Value select_from_each(Evaluator *evaluator, const ListValue *list, const Name *name,
                                               const AdValue *frame)
{
    if (!evaluator_spend(evaluator, list->count) || !evaluator_descend(evaluator, 1))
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
        return follow(evaluator, base.ad, name, false);
    if (base.type == VALUE_LIST && !list_is_of_words(base.list))
        return select_from_each(evaluator, base.list, name, frame);
    return base.type == VALUE_UNDEFINED ? base : VALUE_OF_ERROR;
}

static inline bool may_define(const AdValue *frame, const Name *name)
{
    return (frame->watched & name_bit(name)) || any_layout_has(name);
}

/* The ad that MY or TARGET stands for in one of the caller's two ads, unless that ad gives the name another
 * meaning. Each evaluation checks this once. */
static inline const AdValue *side_named(Evaluator *evaluator, const Expr *base, const AdValue *frame)
{
    if (expr_kind(base) != EXPR_REFERENCE || frame->scope == NULL)
        return NULL;
    ScopeName scope = name_scope(expr_name(base));
    if (scope != SCOPE_NAME_MY && scope != SCOPE_NAME_TARGET)
        return NULL;
    unsigned bit = 1U << (scope * 2 + (frame->scope == evaluator->my.scope));
    if (!(evaluator->sides_found & bit) && may_define(frame, expr_name(base)) &&
        lookup_own(evaluator, frame, expr_name(base)).frame != NULL)
        return NULL;
    evaluator->sides_found |= bit;
    return scope == SCOPE_NAME_MY ? frame : frame->partner;
}

static Value selection(Evaluator *evaluator, const Expr *node, const AdValue *frame)
{
    const AdValue *side = side_named(evaluator, expr_child(node, 0), frame);
    if (G_LIKELY(side != NULL))
        return follow(evaluator, side, expr_name(node), false);
    return select_from(evaluator, interpret(evaluator, expr_child(node, 0), frame), expr_name(node), frame);
}

static Value pick(Evaluator *evaluator, const Expr *node, const AdValue *frame)
{
    Value base = interpret(evaluator, expr_child(node, 0), frame);
    Value index = interpret(evaluator, expr_child(node, 1), frame);
    if (evaluator->halt != HALT_NONE || base.type == VALUE_ERROR || index.type == VALUE_ERROR)
        return VALUE_OF_ERROR;
    if (base.type == VALUE_UNDEFINED || index.type == VALUE_UNDEFINED)
        return VALUE_OF_UNDEFINED;
    if (base.type == VALUE_LIST && !base.list->sealed && index.type == VALUE_INTEGER &&
        (uint64_t)index.integer < base.list->count) {
        const AdValue *home = base.list->frame != NULL ? base.list->frame : frame;
        return evaluator_recover(evaluator,
                                 interpret_item(evaluator, base.list, (size_t)index.integer, home));
    }
    if (base.type != VALUE_AD || index.type != VALUE_STRING || !evaluator_spend(evaluator, index.length))
        return VALUE_OF_ERROR;
    const Name *name = name_intern(index.string, index.length);
    NameBinding binding = lookup_own(evaluator, base.ad, name);
    name_unref(name);
    return evaluator_recover(evaluator, interpret_binding(evaluator, binding));
}

static Value subscript(Evaluator *evaluator, const Expr *node, const AdValue *frame)
{
    evaluator->catchers++;
    Value value = pick(evaluator, node, frame);
    evaluator->catchers--;
    return value;
}

static Value call_builtin(Evaluator *evaluator, const Expr *node, const AdValue *frame)
{
    evaluator->catchers++;
    Value value = builtin_interpret(evaluator, node, frame);
    evaluator->catchers--;
    return value;
}

G_GNUC_NO_INLINE static Value logical(Evaluator *evaluator, const Expr *node, const AdValue *frame)
{
    bool decisive = expr_operator(node) == OP_OR;
    Value left = value_to_logical(interpret(evaluator, expr_child(node, 0), frame));
    if (logical_settles(left, decisive))
        return left;
    return logical_finish(left, value_to_logical(interpret(evaluator, expr_child(node, 1), frame)), decisive);
}

static Value binary(Evaluator *evaluator, const Expr *node, const AdValue *frame)
{
    Operator op = expr_operator(node);
    if (op == OP_AND || op == OP_OR)
        return logical(evaluator, node, frame);
    Value left = interpret(evaluator, expr_child(node, 0), frame);
    if (op == OP_ELVIS && left.type != VALUE_UNDEFINED)
        return left;
    Value right = interpret(evaluator, expr_child(node, 1), frame);
    if (left.type == VALUE_STRING && right.type == VALUE_STRING)
        evaluator_spend_bytes(evaluator, MIN(left.length, right.length));
    return value_apply(op, left, right);
}

static Value conditional(Evaluator *evaluator, const Expr *node, const AdValue *frame)
{
    Value condition = value_to_logical(interpret(evaluator, expr_child(node, 0), frame));
    if (condition.type != VALUE_BOOLEAN)
        return condition;
    return interpret(evaluator, expr_child(node, condition.integer ? 1 : 2), frame);
}

static Value written_list(Evaluator *evaluator, const Expr *node, const AdValue *frame)
{
    ListValue *list = arena_allocate(&evaluator->arena, sizeof *list);
    *list = (ListValue){.count = expr_child_count(node), .written = node, .frame = frame};
    return (Value){.type = VALUE_LIST, .list = list};
}

static Value written_ad(Evaluator *evaluator, const Expr *node, const AdValue *frame)
{
    return evaluator_ad(evaluator, expr_ad(node), frame);
}

static Value parentheses(Evaluator *evaluator, const Expr *node, const AdValue *frame)
{
    return interpret(evaluator, expr_child(node, 0), frame);
}

static Value unary(Evaluator *evaluator, const Expr *node, const AdValue *frame)
{
    return value_apply_unary(expr_operator(node), interpret(evaluator, expr_child(node, 0), frame));
}

NodeInterpreter *const node_interpreters[] = {
    [EXPR_REFERENCE] = reference, [EXPR_ABSOLUTE] = absolute,       [EXPR_SELECT] = selection,
    [EXPR_SUBSCRIPT] = subscript, [EXPR_PARENTHESES] = parentheses, [EXPR_UNARY] = unary,
    [EXPR_BINARY] = binary,       [EXPR_CONDITIONAL] = conditional, [EXPR_CALL] = call_builtin,
    [EXPR_LIST] = written_list,   [EXPR_AD] = written_ad,
};
