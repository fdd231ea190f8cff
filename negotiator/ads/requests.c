#include "negotiator/ads/requests.h"

#include "classad/limits.h"
#include "negotiator/pool/references.h"
#include "negotiator/pool/resources.h"

#include <stdlib.h>
#include <string.h>

bool is_resource_name(const char *word)
{
    const char *rest = word + strspn(word, G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "_");
    return g_ascii_isalpha(*word) && *rest == '\0' && g_ascii_strcasecmp(word, "Swap") != 0;
}

/* Every machine has some of these, so a slot that does not say how much is taken to have enough. */
static bool is_basic_resource(const char *word)
{
    return g_ascii_strcasecmp(word, "Cpus") == 0 || g_ascii_strcasecmp(word, "Memory") == 0 ||
           g_ascii_strcasecmp(word, "Disk") == 0;
}

static int compare_texts(const void *left, const void *right)
{
    return g_ascii_strcasecmp(*(char *const *)left, *(char *const *)right);
}

void requests_add_custom(GPtrArray *custom, const Ad *job)
{
    static const char prefix[] = "request";
    guint first = custom->len;
    AdIter iter = {.ad = job};
    const Name *name;
    const Expr *expr;
    while (ad_iter_next(&iter, &name, &expr)) {
        /* RequestedChroot and the like are no requests. */
        if (!g_str_has_prefix(name->key->text, prefix) || g_str_has_prefix(name->text, "Requested"))
            continue;
        const char *resource = name->text + strlen(prefix);
        if (is_resource_name(resource) && !is_basic_resource(resource))
            g_ptr_array_add(custom, (void *)resource);
    }
    if (custom->len > first + 1)
        qsort(custom->pdata + first, custom->len - first, sizeof(char *), compare_texts);
}

/* Whether it is that attribute of that ad, with or without a `?: 0`. */
static bool is_attribute(const Expr *expr, const Ad *job, bool of_slot, const Name *name)
{
    expr = without_parentheses(expr);
    if (expr_kind(expr) == EXPR_BINARY && expr_operator(expr) == OP_ELVIS &&
        expr_equal(expr_child(expr, 1), expr_from_integer(0)))
        expr = expr_child(expr, 0);
    ReferenceKind kind = reference_kind(expr, job);
    return kind != REFERS_ELSEWHERE && (kind == REFERS_TARGET) == of_slot &&
           name_equal(expr_name(expr), name);
}

/* TARGET.X, or submit's count of the devices in TARGET.AvailableX. */
static bool is_supply(const Expr *expr, const Ad *job, const Resource *resource)
{
    if (expr_kind(expr) == EXPR_CALL && name_equal(expr_name(expr), NAME("countMatches")))
        return expr_child_count(expr) == 2 &&
               is_attribute(expr_child(expr, 1), job, true, resource->available);
    return is_attribute(expr, job, true, resource->name);
}

static bool has_clause(const Expr *requirements, const Ad *job, const Resource *resource)
{
    const Expr *expr = without_parentheses(requirements);
    if (expr_kind(expr) != EXPR_BINARY)
        return false;
    const Expr *left = expr_child(expr, 0), *right = expr_child(expr, 1);
    if (expr_operator(expr) == OP_AND)
        return has_clause(right, job, resource) || has_clause(left, job, resource);
    return expr_operator(expr) == OP_GREATER_OR_EQUAL && is_supply(left, job, resource) &&
           is_attribute(right, job, false, resource->request);
}

/* A string is no amount: submit takes it for a pattern. */
static bool may_want_some(const Expr *request)
{
    double amount = 0;
    return expr_kind(request) != EXPR_LITERAL ||
           (value_to_number(expr_literal(request), &amount) && amount > 0);
}

/* (scope.name ?: 0) */
static const Expr *amount_or_none(const Name *scope, const Name *name)
{
    const Expr *amount =
        expr_new_binary(OP_ELVIS, expr_new_select(expr_new_reference(scope), name), expr_from_integer(0));
    return expr_new(EXPR_PARENTHESES, NULL, &amount, 1);
}

/* NULL if none is needed. */
static const Expr *missing_clause(const Ad *job, const Expr *requirements, const char *word)
{
    g_autoptr(ConstResourceList) list = resource_list_get(word);
    g_assert(list->count == 1);
    const Resource *resource = list->items;
    if (!may_want_some(ad_lookup(job, resource->request)) || has_clause(requirements, job, resource))
        return NULL;
    return expr_new_binary(OP_GREATER_OR_EQUAL, amount_or_none(NAME("TARGET"), resource->name),
                           amount_or_none(NAME("MY"), resource->request));
}

bool requests_enforce(const Ad **job)
{
    const Expr *given = ad_lookup(*job, NAME("Requirements"));
    g_autoptr(GPtrArray) custom = g_ptr_array_new();
    if (given != NULL)
        requests_add_custom(custom, *job);
    const Expr *joined = NULL;
    for (guint i = 0; i < custom->len && (joined == NULL || expr_depth(joined) <= LIMIT_NESTING); i++) {
        const Expr *clause = missing_clause(*job, given, custom->pdata[i]);
        if (clause == NULL)
            continue;
        if (joined == NULL)
            joined =
                expr_new(EXPR_PARENTHESES, NULL, &(const Expr *){expr_ref(without_parentheses(given))}, 1);
        joined = expr_new_binary(OP_AND, joined, clause);
    }
    if (joined == NULL)
        return false;
    /* It could not be read back. */
    if (expr_depth(joined) > LIMIT_NESTING) {
        expr_unref(joined);
        joined = expr_from_value(VALUE_OF_ERROR);
    }
    AdBuilder *builder = ad_builder_new(*job);
    ad_builder_take(builder, NAME("Requirements"), joined);
    const Ad *amended = ad_builder_end(builder);
    ad_unref(*job);
    *job = amended;
    return true;
}
