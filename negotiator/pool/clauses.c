#include "negotiator/pool/clauses.h"

/* References may be circular, or multiply. */
enum {
    MAX_FOLLOWED = 64
};

const Name *clause_attribute(const Expr *expr, const Ad *ad, bool *of_other)
{
    expr = without_parentheses(expr);
    if (expr_kind(expr) == EXPR_REFERENCE) {
        const Name *name = expr_name(expr);
        *of_other = ad_lookup(ad, name) == NULL;
        return name_scope(name) == SCOPE_NAME_NONE && !name->is_clock ? name : NULL;
    }
    if (expr_kind(expr) != EXPR_SELECT || expr_kind(expr_child(expr, 0)) != EXPR_REFERENCE)
        return NULL;
    ScopeName scope = name_scope(expr_name(expr_child(expr, 0)));
    *of_other = scope == SCOPE_NAME_TARGET || scope == SCOPE_NAME_OTHER;
    return *of_other || scope == SCOPE_NAME_MY || scope == SCOPE_NAME_SELF ? expr_name(expr) : NULL;
}

static void split(const Expr *expr, const Ad *ad, GPtrArray *clauses, unsigned *followed)
{
    expr = without_parentheses(expr);
    if (expr_kind(expr) == EXPR_BINARY && expr_operator(expr) == OP_AND) {
        split(expr_child(expr, 0), ad, clauses, followed);
        split(expr_child(expr, 1), ad, clauses, followed);
        return;
    }
    bool of_other = false;
    const Name *name = clause_attribute(expr, ad, &of_other);
    const Expr *named = name != NULL && !of_other ? ad_lookup(ad, name) : NULL;
    /* "START" says more than "false" does. */
    if (named != NULL && expr_kind(named) != EXPR_LITERAL && (*followed)++ < MAX_FOLLOWED)
        split(named, ad, clauses, followed);
    else
        g_ptr_array_add(clauses, (void *)expr);
}

void clauses_split(const Ad *ad, GPtrArray *clauses)
{
    g_ptr_array_set_size(clauses, 0);
    const Expr *requirements = ad_lookup(ad, NAME("Requirements"));
    unsigned followed = 0;
    split(requirements != NULL ? requirements : expr_from_value(VALUE_OF_UNDEFINED), ad, clauses, &followed);
}

typedef enum {
    NAMES_OF_OTHER,
    NAMES_OWN,
    NAMES_ABSENT,
} NameKind;

static bool is_of_kind(const Expr *reference, const Ad *ad, bool of_other, NameKind kind)
{
    bool present = !of_other && ad_lookup(ad, expr_name(reference)) != NULL;
    if (kind == NAMES_ABSENT)
        return !present && (!of_other || expr_kind(reference) == EXPR_REFERENCE);
    return kind == NAMES_OWN ? present : of_other;
}

static void collect_names(const Expr *expr, const Ad *ad, NameKind kind, GPtrArray *names, unsigned *followed)
{
    bool of_other = false;
    const Name *name = clause_attribute(expr, ad, &of_other);
    if (name == NULL) {
        for (size_t i = 0; i < expr_child_count(expr); i++)
            collect_names(expr_child(expr, i), ad, kind, names, followed);
    } else if (is_of_kind(without_parentheses(expr), ad, of_other, kind)) {
        g_ptr_array_add(names, (void *)name);
    } else if (!of_other && ad_lookup(ad, name) != NULL && (*followed)++ < MAX_FOLLOWED) {
        collect_names(ad_lookup(ad, name), ad, kind, names, followed);
    }
}

void clause_other_names(const Expr *expr, const Ad *ad, GPtrArray *names)
{
    collect_names(expr, ad, NAMES_OF_OTHER, names, &(unsigned){0});
}

void clause_own_names(const Expr *expr, const Ad *ad, GPtrArray *names)
{
    collect_names(expr, ad, NAMES_OWN, names, &(unsigned){0});
}

void clause_absent_names(const Expr *expr, const Ad *ad, GPtrArray *names)
{
    collect_names(expr, ad, NAMES_ABSENT, names, &(unsigned){0});
}
