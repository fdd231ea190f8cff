#include "collector/selector.h"

#include "classad/literal.h"

JobId job_id(const Ad *job)
{
    return (JobId){literal_integer(job, NAME("ClusterId")), literal_integer(job, NAME("ProcId"))};
}

int job_id_compare(const void *a, const void *b)
{
    const JobId *first = a, *second = b;
    if (first->cluster != second->cluster)
        return first->cluster < second->cluster ? -1 : 1;
    return (first->proc > second->proc) - (first->proc < second->proc);
}

Selector *selector_new(const Haggle__Selection *selection, GError **error)
{
    g_autoptr(Selector) selector = g_new0(Selector, 1);
    selector->ids = g_array_new(FALSE, FALSE, sizeof(JobId));
    selector->owners = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    selector->evaluator = evaluator_new(g_get_real_time() / G_USEC_PER_SEC);
    if (selection == NULL)
        return g_steal_pointer(&selector);
    for (size_t i = 0; i < selection->n_ids; i++) {
        JobId id = {selection->ids[i]->cluster, MAX(selection->ids[i]->proc, -1)};
        g_array_append_val(selector->ids, id);
    }
    g_array_sort(selector->ids, job_id_compare);
    for (size_t i = 0; i < selection->n_owners; i++)
        g_hash_table_add(selector->owners, g_strdup(selection->owners[i]));
    const char *text = selection->constraint;
    if (*text != '\0' && !(selector->constraint = expr_parse(text, strlen(text), SYNTAX_NEW, NULL, error))) {
        g_prefix_error(error, "the constraint: ");
        return NULL;
    }
    return g_steal_pointer(&selector);
}

void selector_free(Selector *selector)
{
    g_array_unref(selector->ids);
    g_hash_table_unref(selector->owners);
    expr_unref(selector->constraint);
    evaluator_free(selector->evaluator);
    g_free(selector);
}

bool selector_has_id(const Selector *selector, JobId id)
{
    return g_array_binary_search(selector->ids, &id, job_id_compare, NULL);
}

bool selector_names(const Selector *selector, const Ad *job)
{
    if (selector->ids->len == 0 && g_hash_table_size(selector->owners) == 0)
        return true;
    JobId id = job_id(job);
    return selector_has_id(selector, id) || selector_has_id(selector, (JobId){id.cluster, -1}) ||
           g_hash_table_contains(selector->owners, literal_string(job, NAME("Owner"))) ||
           g_hash_table_contains(selector->owners, literal_string(job, NAME("User")));
}

bool selector_admits(const Selector *selector, const Ad *ad)
{
    if (selector->constraint == NULL)
        return true;
    evaluator_reset(selector->evaluator);
    return value_is_true(evaluate(selector->evaluator, selector->constraint, &(Scope){.ad = ad}, NULL));
}
