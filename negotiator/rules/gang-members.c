/* The pool keeps each submitter's gangs for later cycles, and each table finds their running members anew.
 *
 * What holds: they are used again only while the submitter has the same stamp, and so the same runs, and only
 * if neither the clock nor chance had a say in them. */
#include "negotiator/rules/gang-members.h"

#include "classad/invariant.h"
#include "negotiator/pool/running-jobs.h"
#include "negotiator/pool/tallies.h"
#include "negotiator/rules/support.h"

#include <math.h>
#include <string.h>

typedef struct {
    uint64_t stamp;   /* 0 if they are not to be used again */
    GPtrArray *gangs; /* those with an idle member */
} KeptGangs;

struct GangTable {
    const RuleContext *context;
    GPtrArray *gangs;
    GPtrArray *only_running; /* owns those of them that have no idle member */
    GHashTable *distinct;    /* of them all; filled when needed */
    Gang **by_autocluster;   /* the last one asked for */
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
    g_ptr_array_set_size(gang->running, 0);
    gang->preempting = 0;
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
    if (named != NULL)
        g_ptr_array_sort(gang->running, slots_compare_names);
}

static const char *gang_name(const GangTable *table, const Ad *job)
{
    const char *name = ad_key(table->context->evaluator, job, NAME("GangName"), table->scratch);
    return name != NULL && *name != '\0' ? name : NULL;
}

/* A new one is added to both the set and its owner. */
static Gang *gang_named(const char *name, const Submitter *submitter, GHashTable *distinct, GPtrArray *owner)
{
    Gang *gang = g_hash_table_lookup(distinct, &(Gang){.submitter = submitter, .name = (char *)name});
    if (gang != NULL)
        return gang;
    gang = g_new(Gang, 1);
    *gang = (Gang){.submitter = submitter, .name = g_strdup(name), .index = NOWHERE};
    gang->runs = g_ptr_array_new();
    gang->running = g_ptr_array_new();
    g_ptr_array_add(owner, gang);
    g_hash_table_add(distinct, gang);
    return gang;
}

static void list_gang(GangTable *table, Gang *gang)
{
    gang->index = table->gangs->len;
    g_ptr_array_add(table->gangs, gang);
    find_running(table->context, gang);
}

static Gang *find_gang(GangTable *table, const Ad *job, const Submitter *submitter)
{
    const char *name = gang_name(table, job);
    if (name == NULL)
        return NULL;
    if (g_hash_table_size(table->distinct) == 0)
        for (guint i = 0; i < table->gangs->len; i++)
            g_hash_table_add(table->distinct, table->gangs->pdata[i]);
    Gang *gang = gang_named(name, submitter, table->distinct, table->only_running);
    if (gang->index == NOWHERE)
        list_gang(table, gang);
    return gang;
}

const Gang *gang_of_idle(GangTable *table, const Job *job)
{
    Gang **last = &table->by_autocluster[job->autocluster->index];
    if (*last == NULL || (*last)->submitter != job->submitter)
        *last = find_gang(table, job->ad, job->submitter);
    return *last;
}

const Gang *gang_on_slot(GangTable *table, const Slot *occupied)
{
    g_autoptr(GArray) jobs = running_jobs_of_slot(table->context->pool, table->context->evaluator, occupied);
    const Job *job = jobs->len > 0 ? g_array_index(jobs, RunningJob, 0).job : NULL;
    return job != NULL && occupied->occupant != NULL ? find_gang(table, job->ad, occupied->occupant) : NULL;
}

static void add_run(Evaluator *evaluator, Gang *gang, const JobRun *run)
{
    const Job *job = run->jobs[0];
    g_ptr_array_add(gang->runs, (void *)run);
    gang->idle += run->count;
    double size = ceil(ad_number(evaluator, job->ad, NAME("GangSize"), 0));
    gang->stated_size = (uint32_t)fmin(fmax(gang->stated_size, size), UINT32_MAX);
    const char *key = gang->key == NULL ? ad_string(evaluator, job->ad, NAME("GangKey"), "") : "";
    if (*key != '\0')
        gang->key = name_intern(key, strlen(key));
}

static KeptGangs read_gangs(const GangTable *table, const Submitter *submitter)
{
    Evaluator *evaluator = table->context->evaluator;
    GPtrArray *gangs = g_ptr_array_new_with_free_func(gang_free);
    g_autoptr(GHashTable) distinct = g_hash_table_new(hash_gang, equal_gangs);
    evaluator_take_reads(evaluator);
    for (const JobRun *run = submitter->runs; run < submitter->runs + submitter->run_count; run++) {
        const char *name = gang_name(table, run->jobs[0]->ad);
        if (name != NULL)
            add_run(evaluator, gang_named(name, submitter, distinct, gangs), run);
    }
    bool varies = evaluator_take_reads(evaluator) & (EXPR_READS_CLOCK | EXPR_READS_RANDOM);
    return (KeptGangs){varies ? 0 : submitter_stamp(submitter), gangs};
}

#ifdef CHECK_INVARIANTS
static bool are_current(const GangTable *table, const Submitter *submitter, const GPtrArray *kept)
{
    g_autoptr(GPtrArray) fresh = read_gangs(table, submitter).gangs;
    bool same = fresh->len == kept->len;
    for (guint i = 0; same && i < fresh->len; i++) {
        const Gang *a = fresh->pdata[i], *b = kept->pdata[i];
        same = equal_gangs(a, b) && a->key == b->key && a->stated_size == b->stated_size &&
               a->idle == b->idle && a->runs->len == b->runs->len &&
               memcmp(a->runs->pdata, b->runs->pdata, a->runs->len * sizeof(void *)) == 0;
    }
    return same;
}
#endif

static void kept_gangs_clear(void *data)
{
    g_clear_pointer(&((KeptGangs *)data)->gangs, g_ptr_array_unref);
}

/* By Submitter.index. */
static KeptGangs *kept_gangs(Pool *pool)
{
    GArray *all = pool_kept(pool, KEPT_GANGS);
    if (all == NULL) {
        all = pool_keep(pool, KEPT_GANGS, g_array_new(FALSE, TRUE, sizeof(KeptGangs)),
                        (GDestroyNotify)g_array_unref);
        g_array_set_clear_func(all, kept_gangs_clear);
    }
    return (KeptGangs *)(void *)g_array_set_size(all, pool_submitters(pool)->len)->data;
}

static void list_idle_gangs(GangTable *table, const Submitter *submitter, KeptGangs *kept)
{
    INVARIANT(kept->stamp != submitter_stamp(submitter) || are_current(table, submitter, kept->gangs));
    if (kept->stamp != submitter_stamp(submitter)) {
        kept_gangs_clear(kept);
        *kept = read_gangs(table, submitter);
    }
    /* Another table of this cycle may read them again. */
    if (kept->stamp == 0)
        context_own(table->context, g_ptr_array_ref(kept->gangs), (GDestroyNotify)g_ptr_array_unref);
    for (guint i = 0; i < kept->gangs->len; i++) {
        Gang *gang = kept->gangs->pdata[i];
        list_gang(table, gang);
        gang->size = gang->stated_size ?: gang->idle + gang->running->len;
        for (guint r = 0; r < gang->runs->len; r++)
            table->by_autocluster[((const JobRun *)gang->runs->pdata[r])->autocluster->index] = gang;
    }
}

GangTable *gang_table_new(const RuleContext *context)
{
    GangTable *table = context_new0(context, GangTable, 1);
    *table = (GangTable){
        .context = context,
        .gangs = context_list(context, NULL),
        .only_running = context_list(context, gang_free),
        .distinct = context_table(context, hash_gang, equal_gangs, NULL, NULL),
        .by_autocluster = context_new0(context, Gang *, pool_autocluster_limit(context->pool)),
        .scratch = context_string(context),
    };
    const GPtrArray *submitters = pool_submitters(context->pool);
    KeptGangs *kept = kept_gangs(context->pool);
    for (guint i = 0; i < submitters->len; i++)
        list_idle_gangs(table, submitters->pdata[i], &kept[i]);
    return table;
}

const GPtrArray *gang_table_list(const GangTable *table)
{
    return table->gangs;
}
