#include "negotiator/rules/gang-members.h"

#include "negotiator/pool/running-jobs.h"
#include "negotiator/rules/support.h"

#include <math.h>
#include <string.h>

struct GangTable {
    const RuleContext *context;
    GPtrArray *gangs;
    GHashTable *distinct;
    Gang **by_autocluster; /* the last one asked for */
    GString *scratch;
};

static guint hash_gang(const void *data)
{
    const Gang *gang = data;
    return text_hash_folded(gang->name) + gang->submitter->index * 0x9E3779B1U;
}

static gboolean equal_gangs(const void *left, const void *right)
{
    const Gang *a = left, *b = right;
    return a->submitter == b->submitter && text_equal_folded(a->name, b->name);
}

static void gang_free(void *data)
{
    Gang *gang = data;
    g_free(gang->name);
    g_clear_pointer(&gang->key, name_unref);
    g_ptr_array_unref(gang->runs);
    g_ptr_array_unref(gang->running);
    g_free(gang);
}

static void find_running(const RuleContext *context, Gang *gang)
{
    const AdGroup *named =
        ad_index_find(pool_other_job_index(context->pool), NAME("GangName"), ad_key, gang->name);
    for (guint i = 0; named != NULL && i < named->members->len; i++) {
        const Job *job = named->members->pdata[i];
        const Slot *slot = job_slot(context->pool, context->evaluator, job);
        g_autofree char *submitter =
            slot != NULL ? pool_job_submitter_name(context->pool, context->evaluator, job->ad) : NULL;
        if (slot == NULL || strcmp(submitter, gang->submitter->name) != 0)
            continue;
        g_ptr_array_add(gang->running, (void *)slot);
        gang->preempting +=
            text_equal_folded(ad_string(context->evaluator, slot->ad, NAME("State"), ""), "Preempting");
    }
    g_ptr_array_sort(gang->running, slots_compare_names);
}

static Gang *find_gang(GangTable *table, const Ad *job, const Submitter *submitter)
{
    const char *name = ad_key(table->context->evaluator, job, NAME("GangName"), table->scratch);
    if (name == NULL || *name == '\0')
        return NULL;
    Gang *gang = g_hash_table_lookup(table->distinct, &(Gang){.submitter = submitter, .name = (char *)name});
    if (gang != NULL)
        return gang;
    gang = g_new(Gang, 1);
    *gang = (Gang){.submitter = submitter, .name = g_strdup(name), .index = table->gangs->len};
    gang->runs = g_ptr_array_new();
    gang->running = g_ptr_array_new();
    find_running(table->context, gang);
    g_ptr_array_add(table->gangs, gang);
    g_hash_table_add(table->distinct, gang);
    return gang;
}

static Gang *find_idle(GangTable *table, const Job *job)
{
    Gang **last = &table->by_autocluster[job->autocluster->index];
    if (*last == NULL || (*last)->submitter != job->submitter)
        *last = find_gang(table, job->ad, job->submitter);
    return *last;
}

const Gang *gang_of_idle(GangTable *table, const Job *job)
{
    return find_idle(table, job);
}

const Gang *gang_on_slot(GangTable *table, const Slot *occupied)
{
    g_autoptr(GArray) jobs = running_jobs_of_slot(table->context->pool, table->context->evaluator, occupied);
    const Job *job = jobs->len > 0 ? g_array_index(jobs, RunningJob, 0).job : NULL;
    return job != NULL && occupied->occupant != NULL ? find_gang(table, job->ad, occupied->occupant) : NULL;
}

static void add_run(GangTable *table, const JobRun *run)
{
    const Job *job = run->jobs[0];
    Gang *gang = find_idle(table, job);
    if (gang == NULL)
        return;
    Evaluator *evaluator = table->context->evaluator;
    g_ptr_array_add(gang->runs, (void *)run);
    gang->idle += run->count;
    double size = ceil(ad_number(evaluator, job->ad, NAME("GangSize"), 0));
    gang->size = (uint32_t)fmin(fmax(gang->size, size), UINT32_MAX);
    const char *key = gang->key == NULL ? ad_string(evaluator, job->ad, NAME("GangKey"), "") : "";
    if (*key != '\0')
        gang->key = name_intern(key, strlen(key));
}

GangTable *gang_table_new(const RuleContext *context)
{
    GangTable *table = context_new0(context, GangTable, 1);
    *table = (GangTable){
        .context = context,
        .gangs = context_list(context, gang_free),
        .distinct = context_table(context, hash_gang, equal_gangs, NULL, NULL),
        .by_autocluster = context_new0(context, Gang *, pool_autocluster_limit(context->pool)),
        .scratch = context_string(context),
    };
    const GPtrArray *submitters = pool_submitters(context->pool);
    for (guint i = 0; i < submitters->len; i++) {
        const Submitter *submitter = submitters->pdata[i];
        for (uint32_t run = 0; run < submitter->run_count; run++)
            add_run(table, &submitter->runs[run]);
    }
    for (guint i = 0; i < table->gangs->len; i++) {
        Gang *gang = table->gangs->pdata[i];
        if (gang->size == 0)
            gang->size = gang->idle + gang->running->len;
    }
    return table;
}

const GPtrArray *gang_table_list(const GangTable *table)
{
    return table->gangs;
}
