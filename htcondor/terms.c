#include "htcondor/terms.h"

void terms_clear(Terms *terms)
{
    ad_unref(terms->ad);
    g_clear_pointer(&terms->names, g_hash_table_unref);
    *terms = (Terms){0};
}

static bool add_names(const Terms *terms, const Name *const *names, size_t count)
{
    bool added = false;
    for (size_t i = 0; i < count; i++)
        added |=
            g_hash_table_insert(terms->names, g_ascii_strdown(names[i]->text, -1), g_strdup(names[i]->text));
    return added;
}

/* The startd chooses threads, and the schedd starts a job once and has a cool-down of its own. So those rules
 * are not shown what they read, and their jobs run like any other. */
static void add_what_rules_read(const MatchPolicy *match, GPtrArray *read)
{
    const Name *const unfollowed[] = {NAME("CpuPlacement"), NAME("OnePerMachine"),
                                      NAME("JobCoolDownExpiration"), NAME("JobMaterializePending")};
    for (guint i = 0; i < match->job_exprs->len; i++) {
        g_autoptr(GPtrArray) names = g_ptr_array_new();
        add_names_in(match->job_exprs->pdata[i], names);
        bool is_followed = true;
        for (guint k = 0; k < names->len; k++)
            is_followed &= !name_is_among(names->pdata[k], unfollowed, G_N_ELEMENTS(unfollowed));
        if (is_followed)
            g_ptr_array_extend(read, names, NULL, NULL);
    }
    g_ptr_array_extend(read, match->peer_names, NULL, NULL);
}

static char *significant_list(const Terms *terms, const Setup *setup)
{
    g_autoptr(GList) names =
        g_list_sort(g_hash_table_get_values(terms->names), (GCompareFunc)g_ascii_strcasecmp);
    GString *list = g_string_new(NULL);
    for (const GList *name = names; name != NULL; name = name->next)
        if (!g_regex_match(setup->insignificant, name->data, 0, NULL))
            g_string_append_printf(list, "%s%s", list->len > 0 ? "," : "", (const char *)name->data);
    return g_string_free(list, false);
}

bool terms_follow(Terms *terms, const Setup *setup, const Pool *pool)
{
    const Policy *policy = setup->policy;
    if (terms->names == NULL)
        terms->names = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    g_autoptr(GPtrArray) read = pool_significant_names(pool);
    add_names_in(policy->match.job_constraint, read);
    add_what_rules_read(&policy->match, read);
    /* What a job takes of a slot, and what tells one submitter's jobs from another's. */
    const Name *const always[] = {NAME("RequestCpus"), NAME("RequestMemory"), NAME("RequestDisk"),
                                  NAME("AccountingGroup"), NAME("User")};
    bool added = add_names(terms, (const Name *const *)read->pdata, read->len);
    if (!add_names(terms, always, G_N_ELEMENTS(always)) && !added)
        return false;
    const Name *const priorities[] = {NAME("PreJobPrio1"), NAME("PreJobPrio2"), NAME("JobPrio"),
                                      NAME("PostJobPrio1"), NAME("PostJobPrio2")};
    terms->in_order = !policy->global_job_priorities && !g_hash_table_contains(terms->names, "prejobprio1");
    if (!terms->in_order)
        add_names(terms, priorities, G_N_ELEMENTS(priorities));
    g_autofree char *list = significant_list(terms, setup);
    AdBuilder *ad = ad_builder_new(NULL);
    ad_builder_set_string(ad, NAME("AutoClusterAttrs"), list);
    ad_builder_set_string(ad, NAME("NegotiatorName"), setup->name);
    if (policy->match.job_constraint != NULL)
        ad_builder_take(ad, NAME("NegotiatorJobConstraint"), expr_ref(policy->match.job_constraint));
    ad_unref(terms->ad);
    terms->ad = ad_builder_end(ad);
    return true;
}
