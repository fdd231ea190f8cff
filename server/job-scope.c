/* Every job has literal ids, status and names (queue.h), so comparing one with a literal of its type is true
 * or false, and && and || of such comparisons are the intersection and union of their jobs. */
#include "server/job-scope.h"

#include "classad/job-status.h"
#include "negotiator/pool/references.h"

#define EVERY_STATUS (~0U)

static int compare_names(const void *a, const void *b)
{
    return g_ascii_strcasecmp(a, b);
}

static JobScope *scope_of_all(bool is_exact)
{
    JobScope *scope = g_new(JobScope, 1);
    *scope = (JobScope){.names_all = true,
                        .ids = g_array_new(FALSE, FALSE, sizeof(JobId)),
                        .owners = g_tree_new(compare_names),
                        .users = g_tree_new(compare_names),
                        .statuses = EVERY_STATUS,
                        .is_exact = is_exact};
    return scope;
}

void job_scope_free(JobScope *scope)
{
    g_array_unref(scope->ids);
    g_tree_unref(scope->owners);
    g_tree_unref(scope->users);
    g_free(scope);
}

static gboolean add_name(void *name, G_GNUC_UNUSED void *value, void *set)
{
    g_tree_insert(set, name, name);
    return FALSE;
}

/* The literal that the expression says the attribute is equal to; otherwise undefined. */
static Value required_value(const Expr *expr, const Name *name)
{
    expr = without_parentheses(expr);
    if (expr_kind(expr) != EXPR_BINARY || (expr_operator(expr) != OP_EQUAL && expr_operator(expr) != OP_IS))
        return VALUE_OF_UNDEFINED;
    for (size_t side = 0; side < 2; side++) {
        const Expr *attribute = without_parentheses(expr_child(expr, side));
        const Expr *value = without_parentheses(expr_child(expr, 1 - side));
        if (expr_kind(attribute) == EXPR_REFERENCE && name_equal(expr_name(attribute), name) &&
            expr_kind(value) == EXPR_LITERAL)
            return expr_literal(value);
    }
    return VALUE_OF_UNDEFINED;
}

static JobScope *scope_of_comparison(const Expr *expr)
{
    Value cluster = required_value(expr, NAME("ClusterId")), status = required_value(expr, NAME("JobStatus"));
    Value owner = required_value(expr, NAME("Owner")), user = required_value(expr, NAME("User"));
    JobScope *scope = scope_of_all(true);
    if (cluster.type == VALUE_INTEGER) {
        scope->names_all = false;
        g_array_append_vals(scope->ids, &(JobId){cluster.integer, -1}, 1);
    } else if (status.type == VALUE_INTEGER) {
        scope->statuses = status.integer >= 0 && status.integer <= JOB_SUSPENDED ? 1U << status.integer : 0;
    } else if (owner.type == VALUE_STRING || user.type == VALUE_STRING) {
        bool is_owner = owner.type == VALUE_STRING;
        scope->names_all = false;
        add_name((void *)(is_owner ? owner : user).string, NULL, is_owner ? scope->owners : scope->users);
        scope->is_exact = expr_operator(expr) == OP_EQUAL; /* =?= minds the letter case */
    } else {
        scope->is_exact = false;
    }
    return scope;
}

static int name_count(const JobScope *scope)
{
    return g_tree_nnodes(scope->owners) + g_tree_nnodes(scope->users);
}

/* These two take over both scopes. */
static JobScope *unite(JobScope *a, JobScope *b)
{
    a->is_exact &= b->is_exact && (a->statuses == b->statuses || (a->names_all && b->names_all));
    a->statuses |= b->statuses;
    a->names_all |= b->names_all;
    g_array_append_vals(a->ids, b->ids->data, b->ids->len);
    g_tree_foreach(b->owners, add_name, a->owners);
    g_tree_foreach(b->users, add_name, a->users);
    job_scope_free(b);
    return a;
}

/* If both name jobs, the names of one have to do, and ids are likely to be the fewer jobs. */
static JobScope *intersect(JobScope *a, JobScope *b)
{
    bool keeps_a = b->names_all || (!a->names_all && name_count(a) <= name_count(b));
    JobScope *kept = keeps_a ? a : b;
    g_autoptr(JobScope) other = keeps_a ? b : a;
    kept->is_exact &= other->is_exact && other->names_all;
    kept->statuses &= other->statuses;
    return kept;
}

/* Narrows a scope of whole clusters to one job of each, if the expression gives its ProcId. */
static bool narrow_to_proc(JobScope *scope, const Expr *expr)
{
    Value proc = required_value(expr, NAME("ProcId"));
    if (proc.type != VALUE_INTEGER || proc.integer < 0 || scope->names_all || name_count(scope) > 0)
        return false;
    for (guint i = 0; i < scope->ids->len; i++)
        if (g_array_index(scope->ids, JobId, i).proc >= 0)
            return false;
    for (guint i = 0; i < scope->ids->len; i++)
        g_array_index(scope->ids, JobId, i).proc = proc.integer;
    return true;
}

static JobScope *scope_of(const Expr *expr)
{
    expr = without_parentheses(expr);
    if (expr_kind(expr) != EXPR_BINARY || (expr_operator(expr) != OP_AND && expr_operator(expr) != OP_OR))
        return scope_of_comparison(expr);
    const Expr *left = expr_child(expr, 0), *right = expr_child(expr, 1);
    JobScope *a = scope_of(left), *b = scope_of(right);
    if (expr_operator(expr) == OP_OR)
        return unite(a, b);
    if (narrow_to_proc(a, right))
        b->is_exact = true;
    else if (narrow_to_proc(b, left))
        a->is_exact = true;
    return intersect(a, b);
}

static JobScope *scope_of_operands(const Selector *selector)
{
    JobScope *scope = scope_of_all(selector->constraint == NULL && g_hash_table_size(selector->owners) == 0);
    scope->names_all = false;
    g_array_append_vals(scope->ids, selector->ids->data, selector->ids->len);
    GHashTableIter iter;
    void *name;
    for (g_hash_table_iter_init(&iter, selector->owners); g_hash_table_iter_next(&iter, &name, NULL);) {
        add_name(name, NULL, scope->owners);
        add_name(name, NULL, scope->users);
    }
    return scope;
}

JobScope *job_scope_new(const Selector *selector)
{
    if (selector->ids->len > 0 || g_hash_table_size(selector->owners) > 0)
        return scope_of_operands(selector);
    JobScope *scope = selector->constraint != NULL ? scope_of(selector->constraint) : scope_of_all(true);
    g_array_sort(scope->ids, job_id_compare);
    return scope;
}
