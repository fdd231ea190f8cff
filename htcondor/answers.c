#include "htcondor/answers.h"

#include "classad/job-status.h"

#include <string.h>

static int compare_names(gconstpointer a, gconstpointer b)
{
    return g_ascii_strcasecmp((*(const Name *const *)a)->text, (*(const Name *const *)b)->text);
}

static GPtrArray *names_read(const Policy *policy, const Pool *pool)
{
    GPtrArray *names = pool_significant_names(pool);
    add_names_in(policy->match.job_constraint, names);
    return names;
}

/* Otherwise requests need not say their priorities, since each schedd lists them in its queue's order. */
static bool priorities_are_significant(const Policy *policy, const GPtrArray *read)
{
    return policy->global_job_priorities ||
           name_is_among(NAME("PreJobPrio1"), (const Name *const *)read->pdata, read->len);
}

const Ad *answers_terms(const Setup *setup, const Pool *pool)
{
    g_autoptr(GPtrArray) names = names_read(setup->policy, pool);
    g_ptr_array_add(names, (gpointer)NAME("RequestCpus"));
    const Name *const priorities[] = {NAME("PreJobPrio1"), NAME("PreJobPrio2"), NAME("JobPrio"),
                                      NAME("PostJobPrio1"), NAME("PostJobPrio2")};
    if (priorities_are_significant(setup->policy, names))
        for (size_t i = 0; i < G_N_ELEMENTS(priorities); i++)
            g_ptr_array_add(names, (gpointer)priorities[i]);
    g_ptr_array_sort(names, compare_names);
    g_autoptr(GString) list = g_string_new(NULL);
    for (guint i = 0; i < names->len; i++) {
        const Name *name = names->pdata[i];
        if ((i == 0 || !name_equal(name, names->pdata[i - 1])) &&
            !g_regex_match(setup->insignificant, name->text, 0, NULL))
            g_string_append_printf(list, "%s%s", list->len > 0 ? "," : "", name->text);
    }
    AdBuilder *terms = ad_builder_new(NULL);
    ad_builder_set_string(terms, NAME("AutoClusterAttrs"), list->str);
    ad_builder_set_string(terms, NAME("NegotiatorName"), setup->name);
    if (setup->policy->match.job_constraint != NULL)
        ad_builder_take(terms, NAME("NegotiatorJobConstraint"),
                        expr_ref(setup->policy->match.job_constraint));
    return ad_builder_end(terms);
}

/* A request has only the attributes that matching reads, and the submitter ad says whose it is. */
static void charge_to(AdBuilder *job, const Ad *request, const char *submitter)
{
    const char *domain = strrchr(submitter, '@'), *owner = literal_text(request, NAME("Owner"));
    g_autofree char *account = g_strndup(submitter, (size_t)(domain - submitter));
    if (!g_str_equal(account, owner) || ad_lookup(request, NAME("AccountingGroup")) != NULL)
        ad_builder_set_string(job, NAME("AccountingGroup"), account);
    if (!g_str_has_suffix(literal_text(request, NAME("User")), domain)) {
        g_autofree char *user = g_strconcat(*owner != '\0' ? owner : account, domain, NULL);
        ad_builder_set_string(job, NAME("User"), user);
    }
}

uint64_t answers_add_jobs(CycleDriver *driver, const Policy *policy, const GPtrArray *request_lists)
{
    g_autoptr(GPtrArray) read = names_read(policy, driver->pool);
    bool as_listed = !priorities_are_significant(policy, read);
    uint64_t count = 0;
    int64_t place = 0;
    for (guint i = 0; i < request_lists->len; i++) {
        const RequestList *list = request_lists->pdata[i];
        for (guint k = 0; k < list->requests->len; k++) {
            JobRequest *request = list->requests->pdata[k];
            AdBuilder *builder = ad_builder_new(request->ad);
            charge_to(builder, request->ad, request_list_submitter(list));
            ad_builder_set(builder, NAME("JobStatus"), value_integer(JOB_IDLE));
            if (as_listed)
                ad_builder_set(builder, NAME("PreJobPrio1"), value_integer(--place));
            g_autoptr(ConstAd) job = ad_builder_end(builder);
            for (uint32_t copy = 0; copy < request->count; copy++)
                driver_put(driver, ENTRY_JOB, NULL, job, request);
            count += request->count;
        }
    }
    return count;
}

/* The slot's id, then those of the dynamic slots that are to make room. NULL if one is missing. */
static char *claim_ids_for(const Match *match, const char *own_id)
{
    g_autoptr(GString) ids = g_string_new(own_id != NULL ? own_id : "null");
    for (uint32_t i = 0; own_id != NULL && match->slot->partitionable && i < match->victim_count; i++) {
        if (match->victims[i] == match->slot)
            continue;
        const char *id = collector_slot_child_claim_id(match->slot->data, match->victims[i]->name);
        if (id == NULL)
            return NULL;
        g_string_append_printf(ids, " %s", id);
    }
    return g_string_free(g_steal_pointer(&ids), false);
}

static const Ad *matched_slot_ad(const Match *match, const Policy *policy, const char *limits)
{
    const JobRequest *request = match->job->data;
    AdBuilder *ad = ad_builder_new(((const CollectorSlot *)match->slot->data)->ad);
    ad_builder_take(ad, NAME("_condor_RESOURCE_CLUSTER"),
                    expr_ref(ad_lookup(request->ad, NAME("ClusterId"))));
    ad_builder_take(ad, NAME("_condor_RESOURCE_PROC"), expr_ref(ad_lookup(request->ad, NAME("ProcId"))));
    /* The schedd reuses the claim only for jobs with the same limits. */
    ad_builder_take(ad, NAME("MatchedConcurrencyLimits"), *limits != '\0' ? expr_from_string(limits) : NULL);
    if (policy->groups->count > 1) {
        const Group *group = match->submitter->group, *pie = match->negotiating_group;
        ad_builder_set_string(ad, NAME("RemoteGroup"), group->name);
        ad_builder_set_string(ad, NAME("RemoteNegotiatingGroup"), pie != NULL ? pie->name : ROOT_GROUP_NAME);
        ad_builder_set(ad, NAME("RemoteAutoregroup"), value_boolean(pie == NULL && group->autoregroup));
    }
    return ad_builder_end(ad);
}

/* What the schedd does with the rest of a partitionable slot shows in the next cycle's ads. */
static double first_job_weight(const Match *match, Evaluator *evaluator, const Scope *job, const Scope *slot)
{
    double wanted = 1, cores = ad_number(evaluator, slot->ad, NAME("Cpus"), 1);
    value_to_number(evaluate_attribute(evaluator, NAME("RequestCpus"), job, slot), &wanted);
    bool has_leftovers = match->slot->partitionable && match->cut_count == 0 && wanted > 0 && wanted < cores;
    return has_leftovers ? match->cost * wanted / cores : match->cost;
}

bool answers_add_match(const Match *match, const Policy *policy, Evaluator *evaluator, int64_t now,
                       IssuedClaims *issued, double *charge)
{
    CollectorSlot *listed = match->slot->data;
    const char *claim_id = NULL;
    MatchAnswer answer = {
        .claim_ids = collector_slot_take_claim_id(listed, &claim_id) ? claim_ids_for(match, claim_id) : NULL};
    if (answer.claim_ids == NULL)
        return false;
    evaluator_reset(evaluator);
    Scope job = {.ad = match->job->ad}, slot = {.ad = listed->ad};
    Value value = evaluate_attribute(evaluator, NAME("ConcurrencyLimits"), &job, &slot);
    g_autofree char *limits = g_ascii_strdown(value.type == VALUE_STRING ? value.string : "", -1);
    answer.slot = matched_slot_ad(match, policy, limits);
    *charge = collector_slot_is_offline(listed) ? 0 : first_job_weight(match, evaluator, &job, &slot);
    if (claim_id != NULL) {
        answer.digest = issued_claim_digest(claim_id);
        issued_claims_add(issued, &(IssuedClaim){answer.digest, (char *)match->slot->name,
                                                 (char *)match->submitter->name, limits, now, listed->heard,
                                                 match->cost, *charge});
    }
    const JobRequest *request = match->job->data;
    g_ptr_array_add(request->list->matches, g_memdup2(&answer, sizeof answer));
    return true;
}

/* HTCondor's own words come first, since scripts and people search for them. */
static char *describe_rejection(const Obstacle *obstacle)
{
    GString *text = g_string_new(NULL);
    if (obstacle_is_lack_of_offers(obstacle))
        g_string_append(text, "no match found: ");
    else if (obstacle->reason == WAIT_SHARE || obstacle->reason == WAIT_CEILING)
        g_string_append(text, "submitter limit exceeded: ");
    else if (obstacle_is_of_group(obstacle))
        g_string_append(text, "group quota exceeded: ");
    else if (g_strcmp0(obstacle->rule, "concurrency-limit") == 0 && obstacle->subject != NULL)
        g_string_append_printf(text, "concurrency limit %s reached: ", obstacle->subject);
    obstacle_describe(obstacle, text);
    return g_string_free(text, false);
}

uint32_t answers_reject(const CycleResult *result)
{
    uint32_t count = 0;
    for (const Wait *wait = result->waits; wait < result->waits + result->wait_count; wait++) {
        for (uint32_t i = 0; i < wait->count; i++) {
            JobRequest *request = wait->jobs[i]->data;
            if (request->rejection == NULL) {
                request->rejection = describe_rejection(&wait->obstacle);
                count++;
            }
        }
    }
    return count;
}
