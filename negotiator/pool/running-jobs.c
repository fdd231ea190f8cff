#include "negotiator/pool/running-jobs.h"

#include "classad/job-status.h"
#include "negotiator/pool/slot-names.h"

#include <string.h>

bool job_is_running(Evaluator *evaluator, const Ad *job)
{
    int64_t status = ad_integer(evaluator, job, NAME("JobStatus"), 0);
    return status_holds_slot(status);
}

static const char *host_key(Evaluator *evaluator, const Ad *job, const Name *name,
                            G_GNUC_UNUSED GString *scratch)
{
    return job_is_running(evaluator, job) ? ad_string(evaluator, job, name, NULL) : NULL;
}

static const char *parent_key(Evaluator *evaluator, const Ad *job, const Name *name, GString *scratch)
{
    const char *host = host_key(evaluator, job, name, scratch);
    return host != NULL ? parent_slot_name(host, scratch) : NULL;
}

const Slot *job_slot(Pool *pool, Evaluator *evaluator, const Job *job)
{
    const char *host = host_key(evaluator, job->ad, NAME("RemoteHost"), NULL);
    return host != NULL ? slot_or_parent(pool, host) : NULL;
}

static void add_jobs(Pool *pool, Evaluator *evaluator, const Slot *slot, AdKeyFunc key, GArray *found)
{
    const AdGroup *jobs = ad_index_find(pool_other_job_index(pool), NAME("RemoteHost"), key, slot->name);
    for (guint i = 0; jobs != NULL && i < jobs->members->len; i++) {
        RunningJob running = {slot, jobs->members->pdata[i]};
        if (key == host_key || job_slot(pool, evaluator, running.job) == slot)
            g_array_append_val(found, running);
    }
}

static void add_running_jobs(Pool *pool, Evaluator *evaluator, const Slot *slot, GArray *found)
{
    guint before = found->len;
    bool has_jobs = pool_other_jobs(pool)->len > 0;
    if (has_jobs)
        add_jobs(pool, evaluator, slot, host_key, found);
    if (has_jobs && slot->partitionable)
        add_jobs(pool, evaluator, slot, parent_key, found);
    if (found->len == before && slot->occupant != NULL)
        g_array_append_vals(found, &(RunningJob){.slot = slot}, 1);
}

GArray *running_jobs_on(Pool *pool, Evaluator *evaluator, const GPtrArray *slots)
{
    GArray *found = g_array_new(FALSE, FALSE, sizeof(RunningJob));
    for (guint i = 0; i < slots->len; i++)
        add_running_jobs(pool, evaluator, slots->pdata[i], found);
    return found;
}

GArray *running_jobs_of_slot(Pool *pool, Evaluator *evaluator, const Slot *slot)
{
    GArray *found = g_array_new(FALSE, FALSE, sizeof(RunningJob));
    add_running_jobs(pool, evaluator, slot, found);
    return found;
}

static bool is_cut_from(Evaluator *evaluator, const Slot *slot, const Slot *parent)
{
    int64_t id = ad_integer(evaluator, parent->ad, NAME("SlotID"), 1);
    return !slot->partitionable && ad_integer(evaluator, slot->ad, NAME("SlotID"), id) == id &&
           ad_boolean(evaluator, slot->ad, NAME("DynamicSlot"), strchr(slot->name, '_') != NULL);
}

GArray *running_jobs_within(Pool *pool, Evaluator *evaluator, const Slot *slot)
{
    GArray *found = running_jobs_of_slot(pool, evaluator, slot);
    const AdGroup *machine =
        slot->partitionable ? ad_index_group_of(pool_slot_index(pool), NAME("Machine"), slot->ad) : NULL;
    for (guint i = 0; machine != NULL && i < machine->members->len; i++)
        prefetch_ad(((const Slot *)machine->members->pdata[i])->ad);
    for (guint i = 0; machine != NULL && i < machine->members->len; i++)
        if (is_cut_from(evaluator, machine->members->pdata[i], slot))
            add_running_jobs(pool, evaluator, machine->members->pdata[i], found);
    return found;
}

const Ad *running_job_ad(Evaluator *evaluator, const RunningJob *running)
{
    if (running->job != NULL)
        return ad_ref(running->job->ad);
    g_assert(running->slot->occupant != NULL);
    const Ad *slot = running->slot->ad;
    AdBuilder *job = ad_builder_new(slot);
    const char *user = ad_string(evaluator, slot, NAME("RemoteUser"), running->slot->occupant->name);
    ad_builder_set_string(job, NAME("User"), user);
    g_autofree char *owner = g_strndup(user, strcspn(user, "@"));
    ad_builder_set_string(job, NAME("Owner"), owner);
    const char *group = ad_string(evaluator, slot, NAME("AccountingGroup"), NULL);
    if (group != NULL) {
        g_autofree char *bare = g_strndup(group, strcspn(group, "@"));
        ad_builder_set_string(job, NAME("AccountingGroup"), bare);
    }
    char *end = NULL;
    int64_t cluster = g_ascii_strtoll(ad_string(evaluator, slot, NAME("JobId"), ""), &end, 10);
    if (*end == '.') {
        ad_builder_set(job, NAME("ClusterId"), value_integer(cluster));
        ad_builder_set(job, NAME("ProcId"), value_integer(g_ascii_strtoll(end + 1, NULL, 10)));
    }
    return ad_builder_end(job);
}

const Submitter *running_job_submitter(Pool *pool, Evaluator *evaluator, const RunningJob *running)
{
    if (running->slot->occupant != NULL)
        return running->slot->occupant;
    g_autofree char *name = pool_job_submitter_name(pool, evaluator, running->job->ad);
    return name != NULL ? pool_find_submitter(pool, name) : NULL;
}

double running_job_amount(Evaluator *evaluator, const RunningJob *running, const Name *resource,
                          const Name *request)
{
    if (running->slot->partitionable && running->job != NULL)
        return ad_number(evaluator, running->job->ad, request, 0);
    return ad_number(evaluator, running->slot->ad, resource, 0);
}
