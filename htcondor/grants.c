#include "htcondor/grants.h"

#include "htcondor/request-list.h"
#include "htcondor/slot-ads.h"

static const IdleJobs *idle_jobs(const Match *match, G_GNUC_UNUSED void *slots)
{
    return &((const JobRequest *)match->job->data)->list->jobs;
}

static SlotClaiming claiming(const Slot *in_pool, G_GNUC_UNUSED void *slots)
{
    const CollectorSlot *slot = in_pool->data;
    bool needs_id = collector_slot_needs_claim_id(slot);
    return (SlotClaiming){needs_id,
                          needs_id && collector_slot_has_id_list(slot) ? g_strv_length(slot->claim_ids) : 0,
                          literal_number(slot->ad, NAME("Cpus"))};
}

static double cpus_of_others(const Match *match, void *slots)
{
    return collector_slots_cpus_of_others(slots, match->slot->data, match->submitter->name);
}

Grants grants_for_requests(const CycleResult *result, Pool *pool, const Setup *setup, CollectorSlots *slots)
{
    GrantSource source = {pool,           setup->policy, setup->counts_starts, idle_jobs, claiming,
                          cpus_of_others, slots};
    return grants_make(result, &source);
}

const char *grant_claim_id(const Grant *grant)
{
    const CollectorSlot *slot = grant->match->slot->data;
    return grant->id_place != NOWHERE ? slot->claim_ids[grant->id_place] : NULL;
}
