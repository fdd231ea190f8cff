#include "tools/source/negotiation.h"

#include "classad/job-status.h"
#include "classad/literal.h"
#include "negotiator/accountant/leases.h"
#include "tools/output/output.h"

const char *const engine_names[] = {[ENGINE_INDEXED] = "indexed", [ENGINE_REFERENCE] = "reference", NULL};

Negotiation *negotiation_new(const Config *config, const GPtrArray *accounts, GError **error)
{
    g_autoptr(Negotiation) negotiation = g_new0(Negotiation, 1);
    Policy *policy = negotiation->policy = policy_new(config, error);
    if (policy == NULL)
        return NULL;
    for (guint i = 0; i < policy->warnings->len; i++)
        output_warning("%s", (const char *)policy->warnings->pdata[i]);
    negotiation->ledger = ledger_from_ads(accounts, policy, error);
    return negotiation->ledger != NULL ? g_steal_pointer(&negotiation) : NULL;
}

void negotiation_free(Negotiation *negotiation)
{
    if (negotiation == NULL)
        return;
    cycle_result_free(negotiation->result);
    g_clear_pointer(&negotiation->pool, pool_free);
    g_clear_pointer(&negotiation->jobs, g_ptr_array_unref);
    warnings_clear(&negotiation->warnings);
    ledger_free(negotiation->ledger);
    policy_free(negotiation->policy);
    g_free(negotiation);
}

bool job_awaits_its_slot(const Ad *job)
{
    return ad_lookup(job, NAME("MatchKind")) != NULL && ad_lookup(job, NAME("RemoteHost")) != NULL &&
           literal_integer(job, NAME("JobStatus")) == JOB_IDLE;
}

static Job *add_job(Pool *pool, const Ad *ad)
{
    if (!job_awaits_its_slot(ad))
        return pool_add_job(pool, ad, (void *)ad);
    AdBuilder *builder = ad_builder_new(ad);
    ad_builder_set(builder, NAME("JobStatus"), value_integer(JOB_RUNNING));
    g_autoptr(ConstAd) started = ad_builder_end(builder);
    return pool_add_job(pool, started, (void *)ad);
}

/* Taking a reference stalls on a cache miss, so later ads are fetched ahead. */
static const Ad *next_ad(const GPtrArray *ads, guint index)
{
    __builtin_prefetch(ads->pdata[MIN(index + 16, ads->len - 1)], 1);
    return ads->pdata[index];
}

void negotiation_fill(Negotiation *negotiation, const GPtrArray *slots, const GPtrArray *jobs)
{
    if (negotiation->pool != NULL)
        return;
    negotiation->pool = pool_new(&negotiation->policy->match);
    negotiation->jobs = g_ptr_array_sized_new(jobs->len);
    for (guint i = 0; i < slots->len; i++)
        pool_add_slot(negotiation->pool, next_ad(slots, i), NULL);
    for (guint i = 0; i < jobs->len; i++)
        g_ptr_array_add(negotiation->jobs, add_job(negotiation->pool, next_ad(jobs, i)));
}

void negotiation_run(Negotiation *negotiation, const GPtrArray *slots, const GPtrArray *jobs, int64_t now,
                     const CycleOptions *options)
{
    negotiation_fill(negotiation, slots, jobs);
    ledger_end_leases(negotiation->ledger, negotiation->policy, now, NULL);
    cycle_result_free(negotiation->result);
    negotiation->result =
        cycle_run(negotiation->pool, negotiation->ledger, negotiation->policy, now, options);
    warnings_tell(&negotiation->warnings, negotiation->result->warnings, output_warning);
}
