#include "tools/source/negotiation.h"

#include "classad/job-status.h"
#include "classad/literal.h"
#include "negotiator/accountant/leases.h"
#include "negotiator/explain/no-offer.h"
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

static gboolean whole_slots, cut_slots;

const GOptionEntry slot_mode_options[] = {
    {"whole-slots", 0, 0, G_OPTION_ARG_NONE, &whole_slots,
     "Match a partitionable slot once, unless it has a consumption policy", NULL},
    {"cut-slots", 0, 0, G_OPTION_ARG_NONE, &cut_slots,
     "Cut partitionable slots, even if the negotiator of --pool does not", NULL},
    G_OPTION_ENTRY_NULL,
};

Negotiation *negotiation_of_snapshot(const Snapshot *snapshot, const Config *config, GError **error)
{
    if (whole_slots && cut_slots) {
        usage_error(error, "give --whole-slots or --cut-slots, not both");
        return NULL;
    }
    Negotiation *negotiation = negotiation_new(config, snapshot->accounts, error);
    if (negotiation == NULL)
        return NULL;
    SlotMode mode = whole_slots ? SLOTS_WHOLE : cut_slots ? SLOTS_CUT : SLOTS_AS_IN_POOL;
    if (snapshot->daemons != NULL)
        negotiation->model = pool_model_new(snapshot->daemons, mode, negotiation->policy, snapshot->now);
    else
        negotiation->policy->match.whole_slots = whole_slots;
    return negotiation;
}

void negotiation_empty(Negotiation *negotiation)
{
    g_clear_pointer(&negotiation->result, cycle_result_free);
    g_clear_pointer(&negotiation->empty_machines, empty_machines_free);
    g_clear_pointer(&negotiation->pool, pool_free);
    g_clear_pointer(&negotiation->jobs, g_ptr_array_unref);
}

void negotiation_free(Negotiation *negotiation)
{
    if (negotiation == NULL)
        return;
    negotiation_empty(negotiation);
    warnings_clear(&negotiation->warnings);
    ledger_free(negotiation->ledger);
    pool_model_free(negotiation->model);
    policy_free(negotiation->policy);
    g_free(negotiation);
}

bool job_awaits_its_slot(const Ad *job)
{
    return ad_lookup(job, NAME("MatchKind")) != NULL && ad_lookup(job, NAME("RemoteHost")) != NULL &&
           literal_integer(job, NAME("JobStatus")) == JOB_IDLE;
}

static void add_slot(const Negotiation *negotiation, const Ad *slot)
{
    g_autoptr(ConstAd) labelled = negotiation->model != NULL ? pool_model_label_slot(slot) : NULL;
    pool_add_slot(negotiation->pool, labelled != NULL ? labelled : slot, NULL);
}

Job *negotiation_add_job(Negotiation *negotiation, const Ad *job, const Ad *ad)
{
    if (negotiation->model == NULL)
        return pool_add_job(negotiation->pool, ad, (void *)job);
    g_autoptr(ConstAd) labelled = pool_model_label_job(negotiation->model, job, ad);
    return pool_add_job(negotiation->pool, labelled, (void *)job);
}

static Job *add_job(Negotiation *negotiation, const Ad *ad)
{
    if (!job_awaits_its_slot(ad))
        return negotiation_add_job(negotiation, ad, ad);
    AdBuilder *builder = ad_builder_new(ad);
    ad_builder_set(builder, NAME("JobStatus"), value_integer(JOB_RUNNING));
    g_autoptr(ConstAd) started = ad_builder_end(builder);
    return negotiation_add_job(negotiation, ad, started);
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
    g_ptr_array_set_size(negotiation->jobs, (gint)jobs->len);
    for (guint i = 0; i < slots->len; i++)
        add_slot(negotiation, next_ad(slots, i));
    for (guint i = 0; i < jobs->len; i++)
        negotiation->jobs->pdata[i] = add_job(negotiation, next_ad(jobs, i));
}

void negotiation_run(Negotiation *negotiation, const GPtrArray *slots, const GPtrArray *jobs, int64_t now,
                     const CycleOptions *options)
{
    negotiation_fill(negotiation, slots, jobs);
    ledger_end_leases(negotiation->ledger, negotiation->policy, now, NULL);
    cycle_result_free(negotiation->result);
    CycleOptions all = options != NULL ? *options : (CycleOptions){0};
    if (negotiation->model != NULL) {
        all.mimic = negotiation->model->mimic;
        all.schedd_limits =
            negotiation->model->daemons->schedds->len > 0 ? &negotiation->model->limits : NULL;
    }
    negotiation->result = cycle_run(negotiation->pool, negotiation->ledger, negotiation->policy, now, &all);
    warnings_tell(&negotiation->warnings, negotiation->result->warnings, output_warning);
}

void negotiation_explain_no_offer(Negotiation *negotiation, CycleResult *result)
{
    result_explain_no_offer_keeping(result, negotiation->pool, negotiation->policy,
                                    &negotiation->empty_machines);
}

const EmptyMachines *negotiation_empty_machines(Negotiation *negotiation)
{
    if (negotiation->empty_machines == NULL)
        negotiation->empty_machines =
            empty_machines_new(negotiation->pool, &negotiation->policy->match, negotiation->result->now);
    return negotiation->empty_machines;
}
