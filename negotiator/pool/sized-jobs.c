/* A partitionable slot's jobs follow from three groups in the pool's indexes: the slots of its Machine, the
 * slots whose names end in its "@host", and the jobs whose RemoteHost does.
 *
 * What holds: a list is used again only while those groups have the stamps that they had when it was made,
 * and only if it rests on nothing else, such as the clock or a dynamic slot that is named for another host.
 */
#include "negotiator/pool/sized-jobs.h"

#include "negotiator/pool/pool-private.h"

#include <string.h>

typedef struct {
    const Slot *slot;
    uint64_t of_machine, of_slots, of_jobs;
} Stamps;

typedef struct {
    Stamps stamps; /* all zeroes if the list is not to be used again */
    GArray *jobs;
} KeptJobs;

typedef struct {
    uint64_t first_edits; /* a pool that never changes has one cycle, and keeps nothing */
    GArray *by_slot;      /* of KeptJobs */
    GArray *scratch;
} KeptLists;

static void kept_jobs_clear(void *data)
{
    g_clear_pointer(&((KeptJobs *)data)->jobs, g_array_unref);
}

static void kept_lists_free(void *data)
{
    KeptLists *lists = data;
    g_array_unref(lists->by_slot);
    g_array_unref(lists->scratch);
    g_free(lists);
}

static GArray *job_list_new(void)
{
    return g_array_new(FALSE, FALSE, sizeof(SizedJob));
}

static KeptLists *kept_lists(Pool *pool)
{
    KeptLists *lists = pool_kept(pool, KEPT_SIZED_JOBS);
    if (lists != NULL)
        return lists;
    lists = g_new(KeptLists, 1);
    *lists = (KeptLists){pool->edits, g_array_new(FALSE, TRUE, sizeof(KeptJobs)), job_list_new()};
    g_array_set_clear_func(lists->by_slot, kept_jobs_clear);
    return pool_keep(pool, KEPT_SIZED_JOBS, lists, kept_lists_free);
}

static const GArray *list_jobs(Pool *pool, Evaluator *evaluator, const Slot *slot, GArray *sized)
{
    g_autoptr(GArray) jobs = running_jobs_within(pool, evaluator, slot);
    g_array_set_size(sized, jobs->len);
    for (guint i = 0; i < jobs->len; i++) {
        const RunningJob *running = &g_array_index(jobs, RunningJob, i);
        const Ad *ad = running->job != NULL ? running->job->ad : running->slot->ad;
        g_array_index(sized, SizedJob, i) =
            (SizedJob){*running,
                       {running_job_amount(evaluator, running, NAME("Cpus"), NAME("RequestCpus")),
                        running_job_amount(evaluator, running, NAME("Memory"), NAME("RequestMemory")),
                        running_job_amount(evaluator, running, NAME("GPUs"), NAME("RequestGPUs"))},
                       ad_lookup(ad, NAME("AllowedExecuteDuration")) != NULL};
    }
    return sized;
}

static const char *at_host(const char *slot_name)
{
    return strchrnul(slot_name, '@');
}

static const char *at_host_key(Evaluator *evaluator, const Ad *ad, const Name *name,
                               G_GNUC_UNUSED GString *scratch)
{
    return at_host(ad_string(evaluator, ad, name, ""));
}

static uint64_t stamp_of(const AdGroup *group)
{
    return group != NULL ? group->stamp : 0;
}

static bool are_named_alike(const AdGroup *machine, const Slot *slot)
{
    for (guint i = 0; machine != NULL && i < machine->members->len; i++)
        if (!text_equal_folded(at_host(((const Slot *)machine->members->pdata[i])->name),
                               at_host(slot->name)))
            return false;
    return true;
}

#ifdef CHECK_INVARIANTS
static bool lists_job(const GArray *jobs, const SizedJob *job)
{
    for (guint i = 0; i < jobs->len; i++)
        if (memcmp(&g_array_index(jobs, SizedJob, i), job, offsetof(SizedJob, may_have_limit) + 1) == 0)
            return true;
    return false;
}

static bool is_current(Pool *pool, Evaluator *evaluator, const Slot *slot, const GArray *kept)
{
    const GArray *fresh = list_jobs(pool, evaluator, slot, kept_lists(pool)->scratch);
    bool same = fresh->len == kept->len;
    for (guint i = 0; same && i < fresh->len; i++)
        same = lists_job(kept, &g_array_index(fresh, SizedJob, i));
    return same;
}
#endif

const GArray *sized_jobs_within(Pool *pool, Evaluator *evaluator, const Slot *slot)
{
    KeptLists *lists = kept_lists(pool);
    if (!slot->partitionable || pool->edits == lists->first_edits ||
        g_hash_table_size(pool->slots.clock_readers) > 0)
        return list_jobs(pool, evaluator, slot, lists->scratch);

    const AdGroup *machine = ad_index_group_of(pool->slots.index, NAME("Machine"), slot->ad);
    const char *host = at_host(slot->name);
    const Stamps stamps = {
        slot, stamp_of(machine), stamp_of(ad_index_find(pool->slots.index, NAME("Name"), at_host_key, host)),
        stamp_of(ad_index_find(pool->jobs.other_index, NAME("RemoteHost"), at_host_key, host))};
    g_array_set_size(lists->by_slot, pool->slots.all->len);
    KeptJobs *kept = &g_array_index(lists->by_slot, KeptJobs, slot->index);
    if (memcmp(&kept->stamps, &stamps, sizeof stamps) == 0) {
        INVARIANT(is_current(pool, evaluator, slot, kept->jobs));
        return kept->jobs;
    }
    kept->jobs = kept->jobs ?: job_list_new();
    evaluator_take_reads(evaluator);
    list_jobs(pool, evaluator, slot, kept->jobs);
    bool varies = evaluator_take_reads(evaluator) & (EXPR_READS_CLOCK | EXPR_READS_RANDOM);
    kept->stamps = !varies && are_named_alike(machine, slot) ? stamps : (Stamps){0};
    return kept->jobs;
}
