/* Finding each new job's place: whether it is idle, its submitter and its autocluster.
 *
 * A job is in one of three places: the pending list, its submitter's idle queue, or the other jobs. One that
 * is like the job before it costs a few comparisons of pointers; any other, a look in the layout cache. */
#include "classad/job-status.h"
#include "negotiator/pool/hash.h"
#include "negotiator/pool/pool-private.h"
#include "negotiator/pool/prefetch.h"

#include <math.h>
#include <string.h>

enum {
    PREFETCH_DISTANCE = 20,
};

/* The first three name the submitter. */
typedef enum {
    ATTR_ACCOUNTING_GROUP,
    ATTR_OWNER,
    ATTR_USER,
    ATTR_STATUS,
    ATTR_UNIVERSE,
    ATTR_WANT_PARALLEL,
    ATTR_CLUSTER,
    ATTR_PRIORITY,
    ATTR_PRE_PRIORITY_1,
    ATTR_PRE_PRIORITY_2,
    ATTR_POST_PRIORITY_1,
    ATTR_POST_PRIORITY_2,
    ATTR_CPUS,
    ATTR_REQUIREMENTS,
    ATTR_RANK,
    ATTR_PROC,
    ATTR_COUNT,
} JobAttr;
G_STATIC_ASSERT((int)ATTR_COUNT <= (int)MAX_READER_ATTRS);

static const char *text_of(Evaluator *evaluator, const Ad *ad, const Name *name)
{
    Value value = value_in_ad(evaluator, ad, ad_lookup(ad, name));
    return value.type == VALUE_STRING && value.length > 0 ? value.string : NULL;
}

char *job_submitter_name(Evaluator *evaluator, const Ad *job)
{
    const char *user = text_of(evaluator, job, NAME("User"));
    const char *name = text_of(evaluator, job, NAME("AccountingGroup"));
    if (name == NULL)
        name = text_of(evaluator, job, NAME("Owner"));
    if (name == NULL)
        return g_strdup(user != NULL ? user : "");
    const char *domain = user != NULL && strchr(name, '@') == NULL ? strrchr(user, '@') : NULL;
    return g_strconcat(name, domain, NULL);
}

char *pool_job_submitter_name(const Pool *pool, Evaluator *evaluator, const Ad *job)
{
    const char *name =
        pool->policy->submitters_are_named ? text_of(evaluator, job, NAME("HaggleSubmitter")) : NULL;
    return name != NULL ? g_strdup(name) : job_submitter_name(evaluator, job);
}

static int64_t integer_of(Pool *pool, const Ad *ad, const Expr *expr)
{
    Value value = value_in_ad(pool->evaluator, ad, expr);
    if (value.type == VALUE_REAL)
        value = value_truncated(value.real);
    return value.type == VALUE_INTEGER ? value.integer : 0;
}

static bool waits_for_a_slot(Pool *pool, const Ad *ad, const Expr *const *exprs)
{
    if (integer_of(pool, ad, exprs[ATTR_STATUS]) != JOB_IDLE)
        return false;
    return universe_needs_slot(integer_of(pool, ad, exprs[ATTR_UNIVERSE]));
}

/* `haggle submit` makes a gang of a parallel job, with an ad for each node. HTCondor has one ad for all. */
static bool is_parallel(Pool *pool, const Ad *ad, const Expr *const *exprs)
{
    if (pool->policy->jobs_are_requests ||
        (integer_of(pool, ad, exprs[ATTR_UNIVERSE]) != UNIVERSE_PARALLEL &&
         !value_is_true(value_in_ad(pool->evaluator, ad, exprs[ATTR_WANT_PARALLEL]))))
        return false;
    Value gang = value_in_ad(pool->evaluator, ad, ad_lookup(ad, NAME("GangName")));
    return gang.type == VALUE_UNDEFINED || gang.type == VALUE_ERROR ||
           (gang.type == VALUE_STRING && gang.length == 0);
}

static void read_priority_pair(Pool *pool, const Ad *ad, const Expr *const *exprs, int32_t *pair)
{
    for (size_t i = 0; i < 2; i++) {
        int64_t priority = exprs[i] != NULL ? integer_of(pool, ad, exprs[i]) : 0;
        pair[i] = (int32_t)CLAMP(priority, INT32_MIN, INT32_MAX);
    }
}

/* Of so many jobs like this one as they come, or with -1 of one as it goes. */
static void add_demand(Pool *pool, SubmitterEntry *submitter, const JobEntry *entry, int count)
{
    if (entry->job.autocluster == NULL || !entry->job.autocluster->parallel) {
        ExactSum cpus = {0};
        sum_add(&cpus, entry->cpus, 1);
        submitter->submitter.demand_count += count;
        submitter->demand_cpus.units += cpus.units * count;
    }
    pool_touch_submitter(pool, submitter);
}

static Signature *acquire_peers(Pool *pool, LayoutCache *cache, const Ad *ad)
{
    const GPtrArray *names = pool->policy->peer_names;
    uint64_t variant = 0;
    for (guint i = 0; names != NULL && i < names->len; i++) {
        const Expr *expr = ad_lookup(ad, names->pdata[i]);
        if (expr != NULL)
            variant = hash_step(variant, expr_hash(expr)) | 1;
    }
    if (variant == 0)
        return NULL;
    CachedRefs *cached = layout_cache_find(cache, ad, &variant);
    if (cached == NULL) {
        cached = layout_cache_add(cache, ad, variant);
        references_start(&pool->refs, ad);
        references_add_attributes(&pool->refs, (const Name *const *)names->pdata, names->len, FOLLOW_PLAIN);
        layout_cache_record(cache, cached, &pool->refs);
    }
    return signature_acquire(&pool->signatures.peers, &cached->parts[0], 0);
}

static inline void enqueue(JobEntry *entry, bool like_last)
{
    SubmitterEntry *submitter = (SubmitterEntry *)entry->job.submitter;
    INVARIANT(signature_fits(entry->job.autocluster->signature, entry->job.ad));
    INVARIANT(signature_fits(entry->job.autocluster->job_class->signature, entry->job.ad));
    entry->stage = JOB_QUEUED;
    (like_last ? idle_queue_add_like_last : idle_queue_add)(&submitter->queue, &entry->job);
}

static void count_idle(Pool *pool, const JobEntry *entry, int count)
{
    entry->job.submitter->idle_count += count;
    add_demand(pool, (SubmitterEntry *)entry->job.submitter, entry, count);
}

/* The last idle job that was examined in full. Most jobs differ from it only in attributes that do not
 * matter, which comparing a few of their own values shows. */
typedef struct {
    const JobEntry *entry;
    int copies; /* the jobs like it that are queued, but not yet counted */
    int proc_position;
    GArray *significant; /* of AttrPlace: those of its own values that do matter */
} PreviousJob;

static void set_previous(PreviousJob *previous, const JobEntry *entry, const CachedRefs *cached)
{
    previous->entry = entry;
    previous->proc_position = ad_layout_find(entry->job.ad->layout, NAME("ProcId"));
    size_t most = 0;
    for (uint32_t part = 0; part < cached->part_count; part++)
        most += cached->parts[part].lookup_count;
    g_array_set_size(previous->significant, (guint)most);
    guint count = 0;
    for (uint32_t part = 0; part < cached->part_count; part++)
        for (uint32_t i = 0; i < cached->parts[part].lookup_count; i++)
            if (cached->places[part][i] >= 0)
                g_array_index(previous->significant, AttrPlace, count++) = cached->places[part][i];
    g_array_set_size(previous->significant, count);
}

static bool differs_harmlessly(const PreviousJob *previous, const Ad *ad)
{
    const Ad *model = previous->entry->job.ad;
    if (ad->layout != model->layout || ad->base != model->base)
        return false;
    for (guint i = 0; i < previous->significant->len; i++) {
        AttrPlace place = g_array_index(previous->significant, AttrPlace, i);
        if (!lookups_agree(ad->values[place], model->values[place], false))
            return false;
    }
    return true;
}

static bool copy_previous(PreviousJob *previous, JobEntry *entry)
{
    const Ad *ad = entry->job.ad;
    if (previous->entry == NULL || !differs_harmlessly(previous, ad))
        return false;
    const Expr *proc =
        previous->proc_position >= 0 ? ad->values[previous->proc_position] : ad_lookup(ad, NAME("ProcId"));
    if (proc == NULL || expr_kind(proc) != EXPR_LITERAL || expr_literal(proc).type != VALUE_INTEGER)
        return false;
    void *data = entry->job.data;
    *entry = *previous->entry;
    entry->job.ad = ad;
    entry->job.data = data;
    entry->job.proc = expr_literal(proc).integer;
    enqueue(entry, true);
    previous->copies++;
    return true;
}

static void count_copies(Pool *pool, PreviousJob *previous)
{
    if (previous->copies == 0)
        return;
    const JobEntry *entry = previous->entry;
    entry->job.autocluster->signature->users += previous->copies;
    if (entry->peers != NULL)
        entry->peers->users += previous->copies;
    count_idle(pool, entry, previous->copies);
    previous->copies = 0;
}

/* Returns the job's submitter, and notes how many cores it wants. */
static Submitter *read_demand(PoolBatch *batch, JobEntry *entry, const Expr *const *exprs)
{
    Pool *pool = batch->pool;
    const Ad *ad = entry->job.ad;
    Submitter **submitter = batch_submitter(batch, exprs);
    if (*submitter == NULL) {
        g_autofree char *name = pool_job_submitter_name(pool, pool->evaluator, ad);
        *submitter = &pool_submitter(pool, name)->submitter;
    }
    double cpus = 1;
    value_to_number(value_in_ad(pool->evaluator, ad, exprs[ATTR_CPUS]), &cpus);
    entry->cpus = cpus >= 0 ? cpus : 0;
    return *submitter;
}

/* A schedd does not know the negotiator's constraint when it reports how many jobs are idle. */
static void leave_out(PoolBatch *batch, JobEntry *entry, const Expr *const *exprs)
{
    SubmitterEntry *submitter = (SubmitterEntry *)read_demand(batch, entry, exprs);
    g_hash_table_insert(batch->pool->jobs.left_out, entry, submitter);
    add_demand(batch->pool, submitter, entry, 1);
}

static void examine_idle(PoolBatch *batch, PreviousJob *previous, JobEntry *entry, const Expr *const *exprs)
{
    Pool *pool = batch->pool;
    const Ad *ad = entry->job.ad;
    entry->job.submitter = read_demand(batch, entry, exprs);

    /* Even, unlike the variant for peers. */
    uint64_t variant =
        hash_step(hash_unless_literal(exprs[ATTR_REQUIREMENTS]), hash_unless_literal(exprs[ATTR_RANK]) << 1)
        << 1;
    const CachedRefs *cached = autocluster_refs(batch, ad, variant, batch->attrs.names, ATTR_PROC);
    entry->job.autocluster = autocluster_acquire(batch, cached, is_parallel(pool, ad, exprs));
    enqueue(entry, false);
    count_idle(pool, entry, 1);
    if (pool_note_clock(pool, pool->jobs.clock_readers, entry))
        previous->entry = NULL;
    else
        set_previous(previous, entry, cached);
}

static void examine(PoolBatch *batch, PreviousJob *previous, JobEntry *entry)
{
    Pool *pool = batch->pool;
    Job *job = &entry->job;
    const Expr *exprs[ATTR_COUNT];
    attrs_read(&batch->attrs, job->ad, exprs);
    job->cluster = integer_of(pool, job->ad, exprs[ATTR_CLUSTER]);
    job->proc = integer_of(pool, job->ad, exprs[ATTR_PROC]);
    job->priority = integer_of(pool, job->ad, exprs[ATTR_PRIORITY]);
    read_priority_pair(pool, job->ad, &exprs[ATTR_PRE_PRIORITY_1], job->pre_priority);
    read_priority_pair(pool, job->ad, &exprs[ATTR_POST_PRIORITY_1], job->post_priority);
    entry->peers = acquire_peers(pool, &batch->cache, job->ad);
    if (waits_for_a_slot(pool, job->ad, exprs)) {
        if (pool_meets(pool, pool->policy->job_constraint, job->ad)) {
            examine_idle(batch, previous, entry, exprs);
            return;
        }
        if (!is_parallel(pool, job->ad, exprs))
            leave_out(batch, entry, exprs);
    }
    entry->stage = JOB_OTHER;
    entry->position = pool->jobs.others->len;
    g_ptr_array_add(pool->jobs.others, entry);
    ad_index_add(pool->jobs.other_index, entry);
    pool_note_clock(pool, pool->jobs.clock_readers, entry);
}

/* Each step needs what the one before has fetched: the entry, its ad, and the ad's cluster. */
PREFETCHER void prefetch_after(JobEntry *const *pending, guint position, guint count)
{
    if (position + 3 * PREFETCH_DISTANCE >= count)
        return;
    JobEntry *const *near = pending + position + PREFETCH_DISTANCE, *const *far = near + PREFETCH_DISTANCE;
    __builtin_prefetch(far[PREFETCH_DISTANCE]);
    if (*far != NULL) {
        __builtin_prefetch((*far)->job.ad);
        __builtin_prefetch(&(*far)->job.ad->values[4]);
    }
    const Ad *base = near[0] != NULL && near[-1] != NULL ? near[0]->job.ad->base : NULL;
    if (base != NULL && base != near[-1]->job.ad->base)
        prefetch_ad(base);
}

void jobs_index_pending(Pool *pool)
{
    JobEntry **pending = pending_jobs(pool);
    guint count = pool->jobs.pending->len;
    if (count == 0)
        return;
    const Name *const names[ATTR_COUNT] = {
        [ATTR_ACCOUNTING_GROUP] =
            pool->policy->submitters_are_named ? NAME("HaggleSubmitter") : NAME("AccountingGroup"),
        [ATTR_OWNER] = NAME("Owner"),
        [ATTR_USER] = NAME("User"),
        [ATTR_STATUS] = NAME("JobStatus"),
        [ATTR_UNIVERSE] = NAME("JobUniverse"),
        [ATTR_WANT_PARALLEL] = NAME("WantParallelScheduling"),
        [ATTR_CLUSTER] = NAME("ClusterId"),
        [ATTR_PRIORITY] = NAME("JobPrio"),
        [ATTR_PRE_PRIORITY_1] = NAME("PreJobPrio1"),
        [ATTR_PRE_PRIORITY_2] = NAME("PreJobPrio2"),
        [ATTR_POST_PRIORITY_1] = NAME("PostJobPrio1"),
        [ATTR_POST_PRIORITY_2] = NAME("PostJobPrio2"),
        [ATTR_CPUS] = NAME("RequestCpus"),
        [ATTR_REQUIREMENTS] = NAME("Requirements"),
        [ATTR_RANK] = NAME("Rank"),
        [ATTR_PROC] = NAME("ProcId"),
    };
    g_autoptr(PoolBatch) batch = batch_new(pool, names, ATTR_COUNT);
    g_autoptr(GArray) significant = g_array_new(FALSE, FALSE, sizeof(AttrPlace));
    PreviousJob previous = {.significant = significant};
    const GPtrArray *read_by_peers = pool->significant.of_peers.attrs;
    bool had_peers = read_by_peers->len > 0;
    for (guint i = 0; i < count; i++) {
        prefetch_after(pending, i, count);
        /* What the first Affinity reads will tell jobs apart, so the rest would only be examined twice. */
        if (!had_peers && read_by_peers->len > 0)
            return;
        JobEntry *entry = g_steal_pointer(&pending[i]);
        if (entry == NULL || copy_previous(&previous, entry))
            continue;
        count_copies(pool, &previous);
        examine(batch, &previous, entry);
    }
    count_copies(pool, &previous);
    g_array_set_size(pool->jobs.pending, 0);
}

void job_make_pending(Pool *pool, JobEntry *entry)
{
    entry->stage = JOB_PENDING;
    entry->position = pool->jobs.pending->len;
    LOG_APPEND(pool->jobs.pending, JobEntry *) = entry;
}

static void dequeue(Pool *pool, JobEntry *entry)
{
    count_idle(pool, entry, -1);
    SubmitterEntry *submitter = (SubmitterEntry *)g_steal_pointer(&entry->job.submitter);
    idle_queue_remove(&submitter->queue, &entry->job);
    autocluster_release(pool, g_steal_pointer(&entry->job.autocluster));
}

void job_withdraw(Pool *pool, JobEntry *entry)
{
    if (entry->stage == JOB_PENDING) {
        pending_jobs(pool)[entry->position] = NULL;
        return;
    }
    if (entry->stage == JOB_QUEUED) {
        dequeue(pool, entry);
    } else {
        JobEntry *last = pool->jobs.others->pdata[pool->jobs.others->len - 1];
        last->position = entry->position;
        g_ptr_array_remove_index_fast(pool->jobs.others, entry->position);
        ad_index_remove(pool->jobs.other_index, entry);
        void *submitter = NULL;
        if (g_hash_table_size(pool->jobs.left_out) > 0 &&
            g_hash_table_steal_extended(pool->jobs.left_out, entry, NULL, &submitter))
            add_demand(pool, submitter, entry, -1);
    }
    signature_release(&pool->signatures.peers, g_steal_pointer(&entry->peers));
    if (g_hash_table_size(pool->jobs.clock_readers) > 0)
        g_hash_table_remove(pool->jobs.clock_readers, entry);
}
