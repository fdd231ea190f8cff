#include "tools/negotiate/negotiation.h"

#include "tools/output/output.h"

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
    ledger_free(negotiation->ledger);
    policy_free(negotiation->policy);
    g_free(negotiation);
}

void negotiation_run(Negotiation *negotiation, const GPtrArray *slots, const GPtrArray *jobs, int64_t now,
                     const CycleOptions *options)
{
    if (negotiation->pool == NULL) {
        negotiation->pool = pool_new(&negotiation->policy->match);
        for (guint i = 0; i < slots->len; i++)
            pool_add_slot(negotiation->pool, slots->pdata[i], NULL);
        for (guint i = 0; i < jobs->len; i++)
            pool_add_job(negotiation->pool, jobs->pdata[i], NULL);
    }
    cycle_result_free(negotiation->result);
    negotiation->result =
        cycle_run(negotiation->pool, negotiation->ledger, negotiation->policy, now, options);
}
