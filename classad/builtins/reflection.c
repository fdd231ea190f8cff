/* Functions that work on expressions rather than on their values. */
#include "classad/builtins/builtins.h"
#include "classad/builtins/regex.h"

#include <string.h>

enum {
    PARSE_STEPS = 8
};

Value builtin_eval(const BuiltinCall *call)
{
    Value text = call->arguments[0];
    if (!evaluator_spend(call->evaluator, PARSE_STEPS + text.length))
        return VALUE_OF_ERROR;
    const Expr *expr = expr_parse(text.string, text.length, SYNTAX_NEW, NULL, NULL);
    if (expr == NULL)
        return VALUE_OF_ERROR;
    return interpret_reached(call->evaluator, evaluator_keep(call->evaluator, expr), call->frame);
}

static bool is_reference(const Expr *expr)
{
    ExprKind kind = expr_kind(expr);
    return kind == EXPR_REFERENCE || kind == EXPR_ABSOLUTE || kind == EXPR_SELECT;
}

/* What a reference leads to, unevaluated. */
static NameBinding resolve(Evaluator *evaluator, const Expr *reference, const AdValue *frame)
{
    if (expr_kind(reference) == EXPR_REFERENCE)
        return lookup_unscoped(evaluator, frame, expr_name(reference));
    if (expr_kind(reference) == EXPR_ABSOLUTE)
        return lookup_outward(evaluator, lookup_top(evaluator, frame), expr_name(reference));
    Value base = interpret(evaluator, expr_child(reference, 0), frame);
    return base.type == VALUE_AD ? lookup_outward(evaluator, base.ad, expr_name(reference))
                                 : (NameBinding){0};
}

/* Only a plain name of the caller's own ad gives more than "". */
Value builtin_unparse(const BuiltinCall *call)
{
    const Expr *reference = expr_child(call->node, 0);
    if (!is_reference(reference))
        return VALUE_OF_ERROR;
    NameBinding binding = {0};
    if (expr_kind(reference) == EXPR_REFERENCE)
        binding = lookup_own(call->evaluator, call->frame, expr_name(reference));
    GString *text = evaluator_buffer(call->evaluator);
    if (binding.expr != NULL)
        expr_print_multiline(text, binding.expr);
    else if (binding.frame != NULL)
        value_print(text, binding.value, SYNTAX_NEW);
    evaluator_spend(call->evaluator, text->len / 2);
    return call_finish_text(call, text);
}

/* The names that an expression needs and that its own ad does not give. */
typedef struct {
    Evaluator *evaluator;
    GTree *names;
} Needs;

static gint compare_names(gconstpointer a, gconstpointer b, G_GNUC_UNUSED gpointer data)
{
    return g_ascii_strcasecmp(a, b);
}

static void gather_needs(Needs *needs, const Expr *expr, const AdValue *frame);

static void need(Needs *needs, const Expr *reference, bool with_scope)
{
    GString *name = g_string_new(NULL);
    if (with_scope)
        expr_print(name, reference, SYNTAX_NEW);
    else
        g_string_append(name, expr_name(reference)->text);
    if (g_ascii_strncasecmp(name->str, "target.", strlen("target.")) == 0)
        g_string_erase(name, 0, (gssize)strlen("target."));
    evaluator_spend(needs->evaluator, name->len);
    g_tree_insert(needs->names, g_string_free(name, FALSE), NULL);
}

static void gather_from_reference(Needs *needs, const Expr *reference, const AdValue *frame)
{
    if (expr_kind(reference) == EXPR_ABSOLUTE) {
        frame = lookup_top(needs->evaluator, frame);
    } else if (expr_kind(reference) == EXPR_SELECT) {
        Value base = interpret(needs->evaluator, expr_child(reference, 0), frame);
        if (base.type == VALUE_UNDEFINED)
            need(needs, reference, true);
        if (base.type != VALUE_AD)
            return;
        frame = base.ad;
    }
    NameBinding binding = lookup_outward(needs->evaluator, frame, expr_name(reference));
    if (binding.frame == NULL)
        need(needs, reference, false);
    else if (binding.expr != NULL)
        gather_needs(needs, binding.expr, binding.frame);
}

static void gather_from_ad(Needs *needs, const Ad *ad, const AdValue *frame)
{
    const AdValue *inner = evaluator_ad(needs->evaluator, ad, frame).ad;
    AdIter iter = {.ad = ad};
    const Name *name = NULL;
    const Expr *value = NULL;
    while (ad_iter_next(&iter, &name, &value) && !evaluator_aborted(needs->evaluator))
        gather_needs(needs, value, inner);
}

static void gather_needs(Needs *needs, const Expr *expr, const AdValue *frame)
{
    if (!evaluator_spend(needs->evaluator, 1) || !evaluator_descend(needs->evaluator, 1))
        return;
    if (is_reference(expr)) {
        gather_from_reference(needs, expr, frame);
    } else if (expr_kind(expr) == EXPR_AD) {
        gather_from_ad(needs, expr_ad(expr), frame);
    } else {
        for (size_t i = 0; i < expr_child_count(expr) && !evaluator_aborted(needs->evaluator); i++)
            gather_needs(needs, expr_child(expr, i), frame);
    }
    needs->evaluator->depth--;
}

static Value any_name_matches(const BuiltinCall *call, GTree *names)
{
    Value pattern = interpret(call->evaluator, expr_child(call->node, 1), call->frame);
    Regex *regex = pattern.type == VALUE_STRING ? regex_compile(call->evaluator, pattern.string, "i") : NULL;
    if (regex == NULL)
        return VALUE_OF_ERROR;
    for (GTreeNode *node = g_tree_node_first(names); node != NULL; node = g_tree_node_next(node)) {
        const char *name = g_tree_node_key(node);
        if (value_is_true(regex_test(call->evaluator, regex, name, strlen(name))))
            return value_boolean(true);
    }
    return value_boolean(false);
}

Value builtin_unresolved(const BuiltinCall *call)
{
    const Expr *reference = expr_child(call->node, 0);
    if (!is_reference(reference))
        return VALUE_OF_ERROR;
    NameBinding binding = resolve(call->evaluator, reference, call->frame);
    if (binding.frame == NULL || evaluator_aborted(call->evaluator))
        return VALUE_OF_UNDEFINED;
    g_autoptr(GTree) names = g_tree_new_full(compare_names, NULL, g_free, NULL);
    if (binding.expr != NULL)
        gather_needs(&(Needs){call->evaluator, names}, binding.expr, binding.frame);
    evaluator_recover(call->evaluator, VALUE_OF_ERROR);
    if (call->count > 1)
        return any_name_matches(call, names);
    GString *text = evaluator_buffer(call->evaluator);
    for (GTreeNode *node = g_tree_node_first(names); node != NULL; node = g_tree_node_next(node))
        g_string_append(g_string_append(text, text->len > 0 ? "," : ""), g_tree_node_key(node));
    return call_finish_text(call, text);
}

/* Inside the context, unscoped names fall back to the other ad of the match that it belongs to. */
static Value evaluate_in(Evaluator *evaluator, const Expr *expr, const AdValue *owner, Value context)
{
    if (context.type != VALUE_AD)
        return context.type == VALUE_UNDEFINED ? context : VALUE_OF_ERROR;
    AdValue *frame = arena_allocate(&evaluator->arena, sizeof *frame);
    *frame = *context.ad;
    for (const AdValue *outer = frame->parent; outer != NULL; outer = outer->parent)
        frame->partner = outer->partner;
    return interpret_in_context(evaluator, expr, frame, owner);
}

static Value sealed(Evaluator *evaluator, Value result)
{
    if (result.type != VALUE_LIST)
        return result;
    ListValue *list = arena_allocate(&evaluator->arena, sizeof *list);
    *list = *result.list;
    list->sealed = true;
    return (Value){.type = VALUE_LIST, .list = list};
}

/* The variant is whether to count the true results rather than list them all. A first argument that
 * is a reference stands for the expression it leads to. */
static Value each_context(const BuiltinCall *call)
{
    Evaluator *evaluator = call->evaluator;
    const Expr *expr = expr_child(call->node, 0);
    NameBinding binding = is_reference(expr) ? resolve(evaluator, expr, call->frame) : (NameBinding){0};
    if (binding.expr != NULL)
        expr = binding.expr;
    else if (binding.frame != NULL && binding.value.type != VALUE_AD)
        expr = evaluator_keep(evaluator, expr_from_value(binding.value));
    Value contexts = interpret(evaluator, expr_child(call->node, 1), call->frame);
    contexts = evaluator_recover(evaluator, contexts);
    if (contexts.type == VALUE_UNDEFINED)
        return call->variant ? value_integer(0) : contexts;
    if (contexts.type != VALUE_LIST || list_is_of_words(contexts.list) ||
        !evaluator_spend(evaluator, value_list_length(contexts)))
        return VALUE_OF_ERROR;
    size_t count = value_list_length(contexts);
    Value *results = evaluator_values(evaluator, count);
    const AdValue *owner = binding.frame ?: call->frame;
    int64_t matches = 0;
    for (size_t i = 0; i < count; i++) {
        Value result =
            evaluator_recover(evaluator, evaluate_in(evaluator, expr, owner, call_item(call, contexts, i)));
        results[i] = call->variant ? result : sealed(evaluator, evaluator_weigh(evaluator, result));
        matches += value_is_true(result);
    }
    return call->variant ? value_integer(matches) : evaluator_list(evaluator, results, count);
}

Value builtin_each_context(const BuiltinCall *call)
{
    Evaluator *evaluator = call->evaluator;
    if (evaluator->context_depth == LIMIT_CONTEXT_DEPTH) {
        evaluator->halt = MAX(evaluator->halt, HALT_CONTEXTS);
        return VALUE_OF_ERROR;
    }
    evaluator->context_depth++;
    Value result = each_context(call);
    evaluator->context_depth--;
    return result;
}
