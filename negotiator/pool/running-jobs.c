#include "negotiator/pool/running-jobs.h"

#include "classad/job-status.h"

#include <string.h>

bool job_is_running(Evaluator *evaluator, const Ad *job)
{
    int64_t status = ad_integer(evaluator, job, NAME("JobStatus"), 0);
    return status == JOB_RUNNING || status == JOB_TRANSFERRING_OUTPUT || status == JOB_SUSPENDED;
}

/* "slot1@host" for "slot1_7@host"; NULL for a name of another form. */
static const char *parent_name(const char *name, GString *parent)
{
    const char *at = strchr(name, '@');
    const char *underscore = at != NULL ? memrchr(name, '_', at - name) : NULL;
    if (underscore == NULL)
        return NULL;
    g_string_append_len(g_string_truncate(parent, 0), name, underscore - name);
    return g_string_append(parent, at)->str;
}

static const char *host_key(Evaluator *evaluator, const Ad *job, const Name *name, GString *scratch)
{
    (void)scratch;
    return job_is_running(evaluator, job) ? ad_string(evaluator, job, name, NULL) : NULL;
}

static const char *parent_key(Evaluator *evaluator, const Ad *job, const Name *name, GString *scratch)
{
    const char *host = host_key(evaluator, job, name, scratch);
    return host != NULL ? parent_name(host, scratch) : NULL;
}

const Slot *slot_parent(Pool *pool, const char *name)
{
    g_autoptr(GString) text = g_string_new("");
    if (parent_name(name, text) == NULL)
        return NULL;
    const Slot *parent = pool_find_slot(pool, text->str);
    if (parent == NULL)
        parent = pool_find_slot(pool, strchr(name, '@') + 1);
    return parent != NULL && parent->partitionable ? parent : NULL;
}

const Slot *slot_or_parent(Pool *pool, const char *name)
{
    const Slot *slot = pool_find_slot(pool, name);
    return slot != NULL ? slot : slot_parent(pool, name);
}

const Slot *job_slot(Pool *pool, Evaluator *evaluator, const Job *job)
{
    const char *host = host_key(evaluator, job->ad, NAME("RemoteHost"), NULL);
    return host != NULL ? slot_or_parent(pool, host) : NULL;
}

static void add_jobs(Pool *pool, Evaluator *evaluator, const Slot *slot, AdKeyFunc key, GArray *tenants)
{
    const AdGroup *jobs = ad_index_find(pool_other_job_index(pool), NAME("RemoteHost"), key, slot->name);
    for (guint i = 0; jobs != NULL && i < jobs->members->len; i++) {
        RunningJob tenant = {slot, jobs->members->pdata[i]};
        if (key == host_key || job_slot(pool, evaluator, tenant.job) == slot)
            g_array_append_val(tenants, tenant);
    }
}

static void add_tenants(Pool *pool, Evaluator *evaluator, const Slot *slot, GArray *tenants)
{
    guint before = tenants->len;
    add_jobs(pool, evaluator, slot, host_key, tenants);
    if (slot->partitionable)
        add_jobs(pool, evaluator, slot, parent_key, tenants);
    if (tenants->len == before && slot->occupant != NULL)
        g_array_append_vals(tenants, &(RunningJob){.slot = slot}, 1);
}

GArray *running_jobs_on(Pool *pool, Evaluator *evaluator, const GPtrArray *slots)
{
    GArray *tenants = g_array_new(FALSE, FALSE, sizeof(RunningJob));
    for (guint i = 0; i < slots->len; i++)
        add_tenants(pool, evaluator, slots->pdata[i], tenants);
    return tenants;
}

GArray *tenants_of(Pool *pool, Evaluator *evaluator, const Slot *slot)
{
    GArray *tenants = g_array_new(FALSE, FALSE, sizeof(RunningJob));
    add_tenants(pool, evaluator, slot, tenants);
    return tenants;
}

static bool is_cut_from(Evaluator *evaluator, const Slot *slot, const Slot *parent)
{
    int64_t id = ad_integer(evaluator, parent->ad, NAME("SlotID"), 1);
    return !slot->partitionable && ad_integer(evaluator, slot->ad, NAME("SlotID"), id) == id &&
           ad_boolean(evaluator, slot->ad, NAME("DynamicSlot"), strchr(slot->name, '_') != NULL);
}

GArray *running_jobs_within(Pool *pool, Evaluator *evaluator, const Slot *slot)
{
    GArray *tenants = tenants_of(pool, evaluator, slot);
    const AdGroup *machine =
        slot->partitionable ? ad_index_group_of(pool_slot_index(pool), NAME("Machine"), slot->ad) : NULL;
    for (guint i = 0; machine != NULL && i < machine->members->len; i++)
        if (is_cut_from(evaluator, machine->members->pdata[i], slot))
            add_tenants(pool, evaluator, machine->members->pdata[i], tenants);
    return tenants;
}

const Ad *tenant_ad(Evaluator *evaluator, const RunningJob *tenant)
{
    if (tenant->job != NULL)
        return ad_ref(tenant->job->ad);
    const Ad *slot = tenant->slot->ad;
    AdBuilder *job = ad_builder_new(slot);
    const char *user = ad_string(evaluator, slot, NAME("RemoteUser"), tenant->slot->occupant->name);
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

const Submitter *tenant_submitter(Pool *pool, Evaluator *evaluator, const RunningJob *tenant)
{
    if (tenant->slot->occupant != NULL)
        return tenant->slot->occupant;
    g_autofree char *name = job_submitter_name(evaluator, tenant->job->ad);
    return name != NULL ? pool_find_submitter(pool, name) : NULL;
}

double tenant_amount(Evaluator *evaluator, const RunningJob *tenant, const Name *resource,
                     const Name *request)
{
    if (tenant->slot->partitionable && tenant->job != NULL)
        return ad_number(evaluator, tenant->job->ad, request, 0);
    return ad_number(evaluator, tenant->slot->ad, resource, 0);
}
