#include "negotiator/pool/references.h"

#include "classad/eval.h"
#include "negotiator/pool/submitter-figures.h"

enum {
    FIRST_SEEN_SIZE = 128
};

typedef struct SeenName {
    const Name *key;
    uint32_t epoch;
    bool mentioned; /* with no guard */
} SeenName;

static SeenName *seen_place(const Reach *reach, const Name *name)
{
    for (uint32_t bucket = name->hash;; bucket++) {
        SeenName *seen = &reach->seen[bucket & reach->seen_mask];
        if (seen->epoch != reach->epoch || seen->key == name->key)
            return seen;
    }
}

static void grow(Reach *reach)
{
    g_autofree SeenName *old = reach->seen;
    uint32_t old_size = old != NULL ? reach->seen_mask + 1 : 0;
    uint32_t size = MAX(old_size * 2, FIRST_SEEN_SIZE);
    reach->seen = g_new0(SeenName, size);
    reach->seen_mask = size - 1;
    reach->lookups = g_renew(Lookup, reach->lookups, size / 2);
    for (uint32_t i = 0; i < old_size; i++)
        if (old[i].epoch == reach->epoch)
            *seen_place(reach, old[i].key) = old[i];
}

void reach_start(Reach *reach, const Ad *ad)
{
    if (reach->epoch == UINT32_MAX)
        reach_clear(reach);
    reach->ad = ad;
    reach->lookup_count = reach->mention_count = reach->followed = 0;
    reach->traits = 0;
    reach->whole = false;
    reach->epoch++;
    if (reach->seen == NULL)
        grow(reach);
}

void reach_clear(Reach *reach)
{
    g_free(reach->lookups);
    g_free(reach->mentions);
    g_free(reach->seen);
    g_clear_pointer(&reach->spelled_out, g_hash_table_unref);
    *reach = (Reach){0};
}

static const Expr *find(const Ad *ad, const Name *name)
{
    return ad != NULL ? ad_lookup(ad, name) : NULL;
}

static SeenName *look_up(Reach *reach, const Name *name)
{
    SeenName *seen = seen_place(reach, name);
    if (seen->epoch == reach->epoch)
        return seen;
    if (reach->lookup_count == (reach->seen_mask + 1) / 2) {
        grow(reach);
        seen = seen_place(reach, name);
    }
    *seen = (SeenName){name->key, reach->epoch, false};
    reach->lookups[reach->lookup_count++] = (Lookup){name->key, find(reach->ad, name)};
    return seen;
}

static void add_mention(Reach *reach, const Name *name, const Name *guard)
{
    if (reach->mention_count == reach->mention_room) {
        reach->mention_room = MAX(reach->mention_room * 2, FIRST_SEEN_SIZE);
        reach->mentions = g_renew(Mention, reach->mentions, reach->mention_room);
    }
    reach->mentions[reach->mention_count++] = (Mention){name != NULL ? name->key : NULL, guard};
}

/* Also a lookup, since an expression that the other ad evaluates has its scopes the other way round. */
static void mention(Reach *reach, const Name *name, const Name *guard)
{
    SeenName *seen = look_up(reach, name);
    if (seen->mentioned)
        return;
    seen->mentioned = guard == NULL;
    add_mention(reach, name, guard);
}

static void look_up_all(Reach *reach)
{
    if (reach->whole)
        return;
    reach->whole = true;
    for (const Ad *ad = reach->ad; ad != NULL; ad = ad->base)
        for (uint32_t i = 0; i < ad->count; i++)
            look_up(reach, ad_layout_name(ad->layout, i));
}

Reference reference_kind(const Expr *expr, const Ad *ad)
{
    if (expr_kind(expr) == EXPR_REFERENCE)
        return name_scope(expr_name(expr)) == SCOPE_NAME_NONE ? REFERS_UNSCOPED : REFERS_ELSEWHERE;
    if (expr_kind(expr) != EXPR_SELECT || name_scope(expr_name(expr)) != SCOPE_NAME_NONE)
        return REFERS_ELSEWHERE;
    const Expr *base = expr_child(expr, 0);
    if (expr_kind(base) != EXPR_REFERENCE || name_scope(expr_name(base)) == SCOPE_NAME_NONE ||
        find(ad, expr_name(base)) != NULL)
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

bool is_call_of_is_undefined(const Expr *expr)
{
    return expr_kind(expr) == EXPR_CALL && expr_child_count(expr) == 1 &&
           name_equal(expr_name(expr), NAME("isUndefined"));
}

const Expr *reach_spell_out(Reach *reach, const Expr *call)
{
    if (expr_kind(call) != EXPR_CALL || !name_equal(expr_name(call), NAME("eval")) ||
        expr_child_count(call) != 1 || expr_traits(expr_child(call, 0)) != 0)
        return NULL;
    if (reach->spelled_out == NULL)
        reach->spelled_out = g_hash_table_new_full(expr_table_hash, expr_table_equal,
                                                   (GDestroyNotify)expr_unref, (GDestroyNotify)expr_unref);
    gpointer known = NULL;
    if (g_hash_table_lookup_extended(reach->spelled_out, call, NULL, &known))
        return known;
    g_autoptr(Evaluator) evaluator = evaluator_new(0);
    Value text = evaluate(evaluator, expr_child(call, 0), NULL, NULL);
    /* Text from a map is constant only under one configuration. */
    bool is_constant = text.type == VALUE_STRING && !evaluator_read_user_maps(evaluator);
    const Expr *meaning = is_constant ? expr_parse(text.string, text.length, SYNTAX_NEW, NULL, NULL) : NULL;
    if (meaning != NULL && (expr_traits(meaning) & EXPR_READS_ANY_NAME))
        expr_unref(g_steal_pointer(&meaning));
    g_hash_table_insert(reach->spelled_out, (void *)expr_ref(call), (void *)meaning);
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

static void visit(Reach *reach, const Expr *expr, ReachMode mode, const Name *guard);

/* For what is evaluated only if the condition is not true. */
static void visit_unless(Reach *reach, const Expr *condition, const Expr *expr, ReachMode mode,
                         const Name *guard)
{
    bool wanted = (mode & (REACH_GUARDS | REACH_OWN_GUARDS)) && !(mode & REACH_BOTH_ADS);
    const Expr *tested = wanted ? tested_for_absence(condition) : NULL;
    Reference kind = tested != NULL ? reference_kind(tested, reach->ad) : REFERS_ELSEWHERE;
    if (kind != REFERS_ELSEWHERE && !expr_name(tested)->is_clock && standing_bit(expr_name(tested)) == 0) {
        bool absent = find(reach->ad, expr_name(tested)) == NULL;
        if (kind == REFERS_MY && absent && (mode & REACH_OWN_GUARDS))
            return;
        if ((kind == REFERS_TARGET || (kind == REFERS_UNSCOPED && absent)) && (mode & REACH_GUARDS))
            guard = expr_name(tested)->key;
    }
    visit(reach, expr, mode, guard);
}

static bool names_a_scope(const Expr *expr)
{
    return expr_kind(expr) == EXPR_REFERENCE && name_scope(expr_name(expr)) != SCOPE_NAME_NONE;
}

static void visit_reference(Reach *reach, const Expr *expr, ReachMode mode, const Name *guard)
{
    const Name *name = expr_name(expr);
    const Expr *base = expr_child_count(expr) > 0 ? expr_child(expr, 0) : NULL;
    if (base != NULL && names_a_scope(base))
        look_up(reach, expr_name(base));
    else if (base != NULL)
        visit(reach, base, mode | REACH_BOTH_ADS, guard);

    Reference kind = mode & REACH_BOTH_ADS ? REFERS_ELSEWHERE : reference_kind(expr, reach->ad);
    if (kind == REFERS_MY || (kind == REFERS_UNSCOPED && find(reach->ad, name) != NULL))
        look_up(reach, name);
    else
        mention(reach, name, guard);

    /* An ad used as a value: any of its attributes may be read. */
    if (name_scope(name) != SCOPE_NAME_NONE) {
        if (name_scope(name) != SCOPE_NAME_TARGET || base != NULL)
            look_up_all(reach);
        if (name_scope(name) != SCOPE_NAME_MY || base != NULL)
            add_mention(reach, NULL, guard);
    }
}

static void visit_nested_ad(Reach *reach, const Ad *ad, ReachMode mode, const Name *guard)
{
    const Name *name = NULL;
    const Expr *value = NULL;
    for (AdIter iter = {.ad = ad}; ad_iter_next(&iter, &name, &value);)
        visit(reach, value, mode | REACH_BOTH_ADS, guard);
}

static void visit(Reach *reach, const Expr *expr, ReachMode mode, const Name *guard)
{
    if (!(expr_traits(expr) & EXPR_READS_NAMES))
        return;
    ExprKind kind = expr_kind(expr);
    const Expr *meaning = kind == EXPR_CALL ? reach_spell_out(reach, expr) : NULL;
    if (meaning != NULL) {
        reach->traits |= expr_traits(meaning);
        visit(reach, meaning, mode, guard);
    } else if (kind == EXPR_REFERENCE || kind == EXPR_SELECT || kind == EXPR_ABSOLUTE) {
        visit_reference(reach, expr, mode, guard);
    } else if (kind == EXPR_AD) {
        visit_nested_ad(reach, expr_ad(expr), mode, guard);
    } else if (is_conditional(expr)) {
        visit(reach, expr_child(expr, 0), mode, guard);
        visit(reach, expr_child(expr, 1), mode, guard);
        visit_unless(reach, expr_child(expr, 0), expr_child(expr, 2), mode, guard);
    } else if (kind == EXPR_BINARY && expr_operator(expr) == OP_OR) {
        visit(reach, expr_child(expr, 0), mode, guard);
        visit_unless(reach, expr_child(expr, 0), expr_child(expr, 1), mode, guard);
    } else {
        /* A list's items, and a lazy call's arguments, may be evaluated in another ad than their own. */
        if (kind == EXPR_LIST || (kind == EXPR_CALL && !expr_call_is_strict(expr)))
            mode |= REACH_BOTH_ADS;
        if (kind == EXPR_CALL && call_reads_any_name(expr)) {
            look_up_all(reach);
            add_mention(reach, NULL, guard);
        }
        for (size_t i = 0; i < expr_child_count(expr); i++)
            visit(reach, expr_child(expr, i), mode, guard);
    }
}

/* The lookups are their own work list, so a long chain of references takes no stack. */
static void follow(Reach *reach, ReachMode mode)
{
    while (reach->followed < reach->lookup_count) {
        const Expr *expr = reach->lookups[reach->followed++].expr;
        if (expr != NULL && expr_traits(expr) != 0) {
            reach->traits |= expr_traits(expr);
            visit(reach, expr, mode, NULL);
        }
    }
}

void reach_expr(Reach *reach, const Expr *expr, ReachMode mode)
{
    if (expr == NULL)
        return;
    reach->traits |= expr_traits(expr);
    visit(reach, expr, mode, NULL);
    follow(reach, mode);
}

void reach_attribute(Reach *reach, const Name *name, ReachMode mode)
{
    look_up(reach, name);
    follow(reach, mode);
}

void reach_attributes(Reach *reach, const Name *const *names, size_t count, ReachMode mode)
{
    for (size_t i = 0; i < count; i++)
        look_up(reach, names[i]);
    follow(reach, mode);
}

void reach_everything(Reach *reach, ReachMode mode)
{
    look_up_all(reach);
    follow(reach, mode);
}

void reach_mention(Reach *reach, const Name *name)
{
    mention(reach, name, NULL);
    follow(reach, REACH_PLAIN);
}

bool reach_is_unbounded(const Reach *reach)
{
    for (uint32_t i = 0; i < reach->mention_count; i++)
        if (reach->mentions[i].name == NULL)
            return true;
    return reach->whole;
}
