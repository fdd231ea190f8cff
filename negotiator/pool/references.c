#include "negotiator/pool/references.h"

#include "classad/eval.h"
#include "negotiator/pool/submitter-figures.h"

enum {
    FIRST_SEEN_SIZE = 128
};

typedef struct SeenName {
    const Name *key;
    uint32_t epoch;
    bool is_target; /* with no guard */
} SeenName;

static SeenName *seen_place(const References *refs, const Name *name)
{
    for (uint32_t bucket = name->hash;; bucket++) {
        SeenName *seen = &refs->seen[bucket & refs->seen_mask];
        if (seen->epoch != refs->epoch || seen->key == name->key)
            return seen;
    }
}

static void grow(References *refs)
{
    g_autofree SeenName *old = refs->seen;
    uint32_t old_size = old != NULL ? refs->seen_mask + 1 : 0;
    uint32_t size = MAX(old_size * 2, FIRST_SEEN_SIZE);
    refs->seen = g_new0(SeenName, size);
    refs->seen_mask = size - 1;
    refs->lookups = g_renew(Lookup, refs->lookups, size / 2);
    for (uint32_t i = 0; i < old_size; i++)
        if (old[i].epoch == refs->epoch)
            *seen_place(refs, old[i].key) = old[i];
}

void references_start(References *refs, const Ad *ad)
{
    if (refs->epoch == UINT32_MAX)
        references_clear(refs);
    refs->ad = ad;
    refs->lookup_count = refs->target_count = refs->followed = 0;
    refs->traits = 0;
    refs->whole = false;
    refs->epoch++;
    if (refs->seen == NULL)
        grow(refs);
}

void references_pass_over(References *refs, const Name *name)
{
    *seen_place(refs, name) = (SeenName){name->key, refs->epoch, false};
}

void references_clear(References *refs)
{
    g_free(refs->lookups);
    g_free(refs->targets);
    g_free(refs->seen);
    g_clear_pointer(&refs->spelled_out, g_hash_table_unref);
    *refs = (References){0};
}

static const Expr *find(const Ad *ad, const Name *name)
{
    return ad != NULL ? ad_lookup(ad, name) : NULL;
}

static SeenName *look_up(References *refs, const Name *name)
{
    SeenName *seen = seen_place(refs, name);
    if (seen->epoch == refs->epoch)
        return seen;
    if (refs->lookup_count == (refs->seen_mask + 1) / 2) {
        grow(refs);
        seen = seen_place(refs, name);
    }
    *seen = (SeenName){name->key, refs->epoch, false};
    refs->lookups[refs->lookup_count++] = (Lookup){name->key, find(refs->ad, name)};
    return seen;
}

static void add_target(References *refs, const Name *name, const Name *guard)
{
    if (refs->target_count == refs->target_room) {
        refs->target_room = MAX(refs->target_room * 2, FIRST_SEEN_SIZE);
        refs->targets = g_renew(TargetRef, refs->targets, refs->target_room);
    }
    refs->targets[refs->target_count++] = (TargetRef){name != NULL ? name->key : NULL, guard};
}

/* Also a lookup, since an expression that the other ad evaluates has its scopes the other way round. */
static void note_target(References *refs, const Name *name, const Name *guard)
{
    SeenName *seen = look_up(refs, name);
    if (seen->is_target)
        return;
    seen->is_target = guard == NULL;
    add_target(refs, name, guard);
}

static void look_up_all(References *refs)
{
    if (refs->whole)
        return;
    refs->whole = true;
    for (const Ad *ad = refs->ad; ad != NULL; ad = ad->base)
        for (uint32_t i = 0; i < ad->count; i++)
            look_up(refs, ad_layout_name(ad->layout, i));
}

ReferenceKind reference_kind(const Expr *expr, const Ad *ad)
{
    if (expr_kind(expr) == EXPR_REFERENCE)
        return name_scope(expr_name(expr)) == SCOPE_NAME_NONE ? REFERS_UNSCOPED : REFERS_ELSEWHERE;
    if (expr_kind(expr) != EXPR_SELECT || name_scope(expr_name(expr)) != SCOPE_NAME_NONE)
        return REFERS_ELSEWHERE;
    const Expr *base = expr_child(expr, 0);
    if (scope_named(base) == SCOPE_NAME_NONE || find(ad, expr_name(base)) != NULL)
        return REFERS_ELSEWHERE;
    switch (name_scope(expr_name(base))) {
    case SCOPE_NAME_MY:
    case SCOPE_NAME_SELF:
        return REFERS_MY;
    case SCOPE_NAME_TARGET:
    case SCOPE_NAME_OTHER:
        return REFERS_TARGET;
    default:
        return REFERS_ELSEWHERE;
    }
}

const Expr *own_definition(const Expr *expr, const Ad *ad)
{
    ReferenceKind kind = reference_kind(expr, ad);
    const Expr *definition =
        kind == REFERS_MY || kind == REFERS_UNSCOPED ? ad_lookup(ad, expr_name(expr)) : NULL;
    return definition != NULL && expr_kind(definition) != EXPR_LITERAL ? definition : NULL;
}

bool is_call_of_is_undefined(const Expr *expr)
{
    return expr_kind(expr) == EXPR_CALL && expr_child_count(expr) == 1 &&
           name_equal(expr_name(expr), NAME("isUndefined"));
}

bool is_call_of_eval(const Expr *expr)
{
    return expr_kind(expr) == EXPR_CALL && expr_child_count(expr) == 1 &&
           name_equal(expr_name(expr), NAME("eval"));
}

const Expr *references_spell_out(References *refs, const Expr *call)
{
    if (!is_call_of_eval(call) || expr_traits(expr_child(call, 0)) != 0)
        return NULL;
    if (refs->spelled_out == NULL)
        refs->spelled_out = g_hash_table_new_full(expr_table_hash, expr_table_equal,
                                                  (GDestroyNotify)expr_unref, (GDestroyNotify)expr_unref);
    gpointer known = NULL;
    if (g_hash_table_lookup_extended(refs->spelled_out, call, NULL, &known))
        return known;
    g_autoptr(Evaluator) evaluator = evaluator_new(0);
    Value text = evaluate(evaluator, expr_child(call, 0), NULL, NULL);
    /* Text from a map is constant only under one configuration. */
    bool is_constant = text.type == VALUE_STRING && !evaluator_read_user_maps(evaluator);
    const Expr *meaning = is_constant ? expr_parse(text.string, text.length, SYNTAX_NEW, NULL, NULL) : NULL;
    if (meaning != NULL && (expr_traits(meaning) & EXPR_READS_ANY_NAME))
        expr_unref(g_steal_pointer(&meaning));
    g_hash_table_insert(refs->spelled_out, (void *)expr_ref(call), (void *)meaning);
    return meaning;
}

/* Whether the call itself can read attributes that it does not name, rather than one of its arguments. */
static bool call_reads_any_name(const Expr *call)
{
    if (!(expr_traits(call) & EXPR_READS_ANY_NAME) || expr_call_is_strict(call))
        return false;
    return !name_equal(expr_name(call), NAME("countMatches")) &&
           !name_equal(expr_name(call), NAME("evalInEachContext"));
}

/* The X of a condition that is true whenever X is undefined, or NULL. */
static const Expr *tested_for_absence(const Expr *condition)
{
    condition = without_parentheses(condition);
    while (expr_kind(condition) == EXPR_BINARY && expr_operator(condition) == OP_OR)
        condition = without_parentheses(expr_child(condition, 0));
    if (is_call_of_is_undefined(condition))
        return expr_child(condition, 0);
    if (expr_kind(condition) != EXPR_BINARY || expr_operator(condition) != OP_IS)
        return NULL;
    const Expr *right = expr_child(condition, 1);
    bool undefined = expr_kind(right) == EXPR_LITERAL && expr_literal(right).type == VALUE_UNDEFINED;
    return undefined ? expr_child(condition, 0) : NULL;
}

static void visit(References *refs, const Expr *expr, ReferenceMode mode, const Name *guard);

/* For what is evaluated only if the condition is not true. */
static void visit_unless(References *refs, const Expr *condition, const Expr *expr, ReferenceMode mode,
                         const Name *guard)
{
    bool wanted = (mode & (FOLLOW_GUARDS | FOLLOW_OWN_GUARDS)) && !(mode & FOLLOW_BOTH_ADS);
    const Expr *tested = wanted ? tested_for_absence(condition) : NULL;
    ReferenceKind kind = tested != NULL ? reference_kind(tested, refs->ad) : REFERS_ELSEWHERE;
    if (kind != REFERS_ELSEWHERE && !expr_name(tested)->is_clock && figure_bit(expr_name(tested)) == 0) {
        bool absent = find(refs->ad, expr_name(tested)) == NULL;
        if (kind == REFERS_MY && absent && (mode & FOLLOW_OWN_GUARDS))
            return;
        if ((kind == REFERS_TARGET || (kind == REFERS_UNSCOPED && absent)) && (mode & FOLLOW_GUARDS))
            guard = expr_name(tested)->key;
    }
    visit(refs, expr, mode, guard);
}

static void visit_reference(References *refs, const Expr *expr, ReferenceMode mode, const Name *guard)
{
    const Name *name = expr_name(expr);
    const Expr *base = expr_child_count(expr) > 0 ? expr_child(expr, 0) : NULL;
    if (base != NULL && scope_named(base) != SCOPE_NAME_NONE)
        look_up(refs, expr_name(base));
    else if (base != NULL)
        visit(refs, base, mode | FOLLOW_BOTH_ADS, guard);

    ReferenceKind kind = mode & FOLLOW_BOTH_ADS ? REFERS_ELSEWHERE : reference_kind(expr, refs->ad);
    if (kind == REFERS_MY || (kind == REFERS_UNSCOPED && find(refs->ad, name) != NULL))
        look_up(refs, name);
    else
        note_target(refs, name, guard);

    /* An ad used as a value: any of its attributes may be read. */
    if (name_scope(name) != SCOPE_NAME_NONE) {
        if (name_scope(name) != SCOPE_NAME_TARGET || base != NULL)
            look_up_all(refs);
        if (name_scope(name) != SCOPE_NAME_MY || base != NULL)
            add_target(refs, NULL, guard);
    }
}

static void visit_nested_ad(References *refs, const Ad *ad, ReferenceMode mode, const Name *guard)
{
    const Name *name = NULL;
    const Expr *value = NULL;
    for (AdIter iter = {.ad = ad}; ad_iter_next(&iter, &name, &value);)
        visit(refs, value, mode | FOLLOW_BOTH_ADS, guard);
}

static void visit(References *refs, const Expr *expr, ReferenceMode mode, const Name *guard)
{
    if (!(expr_traits(expr) & EXPR_READS_NAMES))
        return;
    ExprKind kind = expr_kind(expr);
    const Expr *meaning = kind == EXPR_CALL ? references_spell_out(refs, expr) : NULL;
    if (meaning != NULL) {
        refs->traits |= expr_traits(meaning);
        visit(refs, meaning, mode, guard);
    } else if (kind == EXPR_REFERENCE || kind == EXPR_SELECT || kind == EXPR_ABSOLUTE) {
        visit_reference(refs, expr, mode, guard);
    } else if (kind == EXPR_AD) {
        visit_nested_ad(refs, expr_ad(expr), mode, guard);
    } else if (is_conditional(expr)) {
        visit(refs, expr_child(expr, 0), mode, guard);
        visit(refs, expr_child(expr, 1), mode, guard);
        visit_unless(refs, expr_child(expr, 0), expr_child(expr, 2), mode, guard);
    } else if (kind == EXPR_BINARY && expr_operator(expr) == OP_OR) {
        visit(refs, expr_child(expr, 0), mode, guard);
        visit_unless(refs, expr_child(expr, 0), expr_child(expr, 1), mode, guard);
    } else {
        /* A list's items, and a lazy call's arguments, may be evaluated in another ad than their own. */
        if (kind == EXPR_LIST || (kind == EXPR_CALL && !expr_call_is_strict(expr)))
            mode |= FOLLOW_BOTH_ADS;
        if (kind == EXPR_CALL && call_reads_any_name(expr)) {
            look_up_all(refs);
            add_target(refs, NULL, guard);
        }
        for (size_t i = 0; i < expr_child_count(expr); i++)
            visit(refs, expr_child(expr, i), mode, guard);
    }
}

/* The lookups are their own work list, so a long chain of references takes no stack. */
static void follow(References *refs, ReferenceMode mode)
{
    while (refs->followed < refs->lookup_count) {
        const Expr *expr = refs->lookups[refs->followed++].expr;
        if (expr != NULL && expr_traits(expr) != 0) {
            refs->traits |= expr_traits(expr);
            visit(refs, expr, mode, NULL);
        }
    }
}

void references_add_expr(References *refs, const Expr *expr, ReferenceMode mode)
{
    if (expr == NULL)
        return;
    refs->traits |= expr_traits(expr);
    visit(refs, expr, mode, NULL);
    follow(refs, mode);
}

void references_add_attribute(References *refs, const Name *name, ReferenceMode mode)
{
    look_up(refs, name);
    follow(refs, mode);
}

void references_add_attributes(References *refs, const Name *const *names, size_t count, ReferenceMode mode)
{
    for (size_t i = 0; i < count; i++)
        look_up(refs, names[i]);
    follow(refs, mode);
}

void references_add_all(References *refs, ReferenceMode mode)
{
    look_up_all(refs);
    follow(refs, mode);
}

void references_add_target(References *refs, const Name *name)
{
    note_target(refs, name, NULL);
    follow(refs, FOLLOW_PLAIN);
}

bool references_are_unbounded(const References *refs)
{
    for (uint32_t i = 0; i < refs->target_count; i++)
        if (refs->targets[i].name == NULL)
            return true;
    return refs->whole;
}
