#include "tests/classad/properties.h"

#include <string.h>

enum {
    NOW = 1700000000
};

static const Expr *without_parentheses(const Expr *expr)
{
    while (expr_kind(expr) == EXPR_PARENTHESES)
        expr = expr_child(expr, 0);
    return expr;
}

static bool same_tree(const Expr *a, const Expr *b);

static bool same_attributes(const Ad *a, const Ad *b)
{
    const Name *name = NULL;
    const Expr *value = NULL;
    for (AdIter iter = {.ad = a}; ad_iter_next(&iter, &name, &value);)
        if (ad_lookup(b, name) == NULL || !same_tree(value, ad_lookup(b, name)))
            return false;
    return ad_size(a) == ad_size(b);
}

static bool same_tree(const Expr *a, const Expr *b)
{
    a = without_parentheses(a);
    b = without_parentheses(b);
    if (expr_kind(a) != expr_kind(b) || expr_child_count(a) != expr_child_count(b))
        return false;
    if (expr_kind(a) == EXPR_LITERAL)
        return expr_equal(a, b);
    if (expr_kind(a) == EXPR_AD)
        return same_attributes(expr_ad(a), expr_ad(b));
    for (size_t i = 0; i < expr_child_count(a); i++)
        if (!same_tree(expr_child(a, i), expr_child(b, i)))
            return false;
    return expr_operator(a) == expr_operator(b) && expr_name(a) == expr_name(b);
}

static const char *check_syntax(const Expr *expr, Syntax syntax)
{
    g_autoptr(GString) text = g_string_new(NULL);
    expr_print(text, expr, syntax);
    /* The old syntax has no way to write some backslashes. */
    if (syntax == SYNTAX_OLD && strchr(text->str, '\\') != NULL)
        return NULL;
    g_autoptr(GError) error = NULL;
    g_autoptr(ConstExpr) again = expr_parse(text->str, text->len, syntax, NULL, &error);
    if (again == NULL)
        return error->code == CLASSAD_ERROR_LIMIT ? NULL : "printed text parses";
    return syntax != SYNTAX_EXACT || same_tree(expr, again) ? NULL : "exact text reads back unchanged";
}

const char *check_printing(const Expr *expr)
{
    const char *broken = NULL;
    for (Syntax syntax = SYNTAX_NEW; syntax <= SYNTAX_EXACT && broken == NULL; syntax++)
        broken = check_syntax(expr, syntax);
    return broken;
}

static bool same_value(Value a, Value b)
{
    g_autoptr(GString) first = g_string_new(NULL);
    g_autoptr(GString) second = g_string_new(NULL);
    value_print(first, a, SYNTAX_EXACT);
    value_print(second, b, SYNTAX_EXACT);
    return g_string_equal(first, second);
}

typedef struct {
    Scope scopes[2];
    AdBuilder *seen[2];
} Observed;

static void copy_what_is_read(const Scope *scope, const Name *name, void *data)
{
    Observed *observed = data;
    AdBuilder *seen = observed->seen[scope - observed->scopes];
    if (scope->ad == NULL)
        return;
    if (name == NULL) {
        ad_builder_merge(seen, scope->ad);
        return;
    }
    int position = ad_layout_find(scope->ad->layout, name);
    if (position >= 0)
        ad_builder_take(seen, ad_layout_name(scope->ad->layout, (size_t)position),
                        expr_ref(ad_lookup(scope->ad, name)));
}

const char *check_dependencies(const Expr *expr, const Ad *my, const Ad *target)
{
    Observed observed = {{{.ad = my}, {.ad = target}}, {ad_builder_new(NULL), ad_builder_new(NULL)}};
    g_autoptr(Evaluator) first = evaluator_new(NOW);
    evaluator_observe(first, copy_what_is_read, &observed);
    Value whole = evaluate(first, expr, &observed.scopes[0], target != NULL ? &observed.scopes[1] : NULL);
    ExprTraits reads = evaluator_take_reads(first);

    g_autoptr(ConstAd) my_part = ad_builder_end(observed.seen[0]);
    g_autoptr(ConstAd) target_part = ad_builder_end(observed.seen[1]);
    Scope parts[] = {{.ad = my_part}, {.ad = target_part}};
    g_autoptr(Evaluator) second = evaluator_new(reads & EXPR_READS_CLOCK ? NOW : NOW / 2);
    evaluator_seed(second, reads & EXPR_READS_RANDOM ? 0 : 1);
    if (!same_value(whole, evaluate(second, expr, &parts[0], target != NULL ? &parts[1] : NULL)))
        return "the result depends only on what was reported";
    bool closed = !(expr_traits(expr) & EXPR_READS_NAMES);
    if (closed && ((reads & ~expr_traits(expr)) || ad_size(my_part) + ad_size(target_part) > 0))
        return "the traits cover what is read";
    return NULL;
}

/* The same call, with these values as its arguments. */
static const Expr *call_on_values(const Expr *call, const Value *operands)
{
    size_t count = expr_child_count(call);
    g_autofree const Expr **arguments = g_new0(const Expr *, count + 1);
    for (size_t i = 0; i < count; i++)
        arguments[i] = expr_from_value(operands[i]);
    return expr_new_call(expr_name(call), arguments, count);
}

static Value compose(const Expr *expr, const Value *operands)
{
    if (expr_kind(expr) == EXPR_UNARY)
        return value_apply_unary(expr_operator(expr), operands[0]);
    if (expr_kind(expr) == EXPR_BINARY)
        return value_apply(expr_operator(expr), operands[0], operands[1]);
    Value refused = value_apply_unary(OP_NOT, operands[0]);
    return refused.type == VALUE_BOOLEAN ? operands[1 + refused.integer] : refused;
}

const char *check_composition(const Expr *expr, const Ad *my, const Ad *target)
{
    ExprKind kind = expr_kind(expr);
    if (kind != EXPR_UNARY && kind != EXPR_BINARY && !expr_is_if_then_else(expr) &&
        !(kind == EXPR_CALL && expr_call_is_strict(expr)))
        return NULL;
    g_autoptr(Evaluator) evaluator = evaluator_new(NOW);
    const Scope *other = target != NULL ? &(Scope){.ad = target} : NULL;
    Value whole = evaluate(evaluator, expr, &(Scope){.ad = my}, other);
    bool comparable = !evaluator_aborted(evaluator);
    g_autofree Value *operands = g_new0(Value, expr_child_count(expr) + 1);
    for (size_t i = 0; i < expr_child_count(expr) && comparable; i++) {
        operands[i] = evaluate(evaluator, expr_child(expr, i), &(Scope){.ad = my}, other);
        comparable =
            !evaluator_aborted(evaluator) && operands[i].type != VALUE_LIST && operands[i].type != VALUE_AD;
    }
    if (!comparable || (evaluator_take_reads(evaluator) & EXPR_READS_RANDOM))
        return NULL;
    evaluator_set_now(evaluator, NOW / 2);
    g_autoptr(ConstExpr) call =
        kind == EXPR_CALL && !expr_is_if_then_else(expr) ? call_on_values(expr, operands) : NULL;
    Value composed = call != NULL ? evaluate(evaluator, call, NULL, NULL) : compose(expr, operands);
    return same_value(whole, composed) ? NULL : "the operands' values give the result";
}
