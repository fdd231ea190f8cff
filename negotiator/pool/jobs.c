/* Finding each new job's place: whether it is idle, its submitter and its autocluster. */
#include "classad/job-status.h"
#include "negotiator/pool/hash.h"
#include "negotiator/pool/pool-private.h"

#include <math.h>
#include <string.h>

enum {
    PREFETCH_DISTANCE = 24,
};

/* The first three name the submitter. */
typedef enum {
    FACT_ACCOUNTING_GROUP,
    FACT_OWNER,
    FACT_USER,
    FACT_STATUS,
    FACT_UNIVERSE,
    FACT_WANT_PARALLEL,
    FACT_CLUSTER,
    FACT_PRIORITY,
    FACT_PRE_PRIORITY_1,
    FACT_PRE_PRIORITY_2,
    FACT_POST_PRIORITY_1,
    FACT_POST_PRIORITY_2,
    FACT_CPUS,
    FACT_REQUIREMENTS,
    FACT_RANK,
    FACT_PROC,
    FACT_COUNT,
} Fact;

static const char *text_of(Evaluator *evaluator, const Ad *ad, const Name *name)
{
    Value value = fact_value(evaluator, ad, ad_lookup(ad, name));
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

static int64_t integer_of(Pool *pool, const Ad *ad, const Expr *fact)
{
    Value value = fact_value(pool->evaluator, ad, fact);
    if (value.type == VALUE_REAL)
        value = value_truncated(value.real);
    return value.type == VALUE_INTEGER ? value.integer : 0;
}

static bool waits_for_a_slot(Pool *pool, const Ad *ad, const Expr *const *facts)
{
    if (integer_of(pool, ad, facts[FACT_STATUS]) != JOB_IDLE)
        return false;
    return universe_needs_slot(integer_of(pool, ad, facts[FACT_UNIVERSE]));
}

/* `haggle submit` makes a gang of a parallel job, with an ad for each node. HTCondor has one ad for all. */
static bool is_parallel(Pool *pool, const Ad *ad, const Expr *const *facts)
{
    if (pool->policy->jobs_are_requests ||
        (integer_of(pool, ad, facts[FACT_UNIVERSE]) != UNIVERSE_PARALLEL &&
         !value_is_true(fact_value(pool->evaluator, ad, facts[FACT_WANT_PARALLEL]))))
        return false;
    Value gang = fact_value(pool->evaluator, ad, ad_lookup(ad, NAME("GangName")));
    return gang.type == VALUE_UNDEFINED || gang.type == VALUE_ERROR ||
           (gang.type == VALUE_STRING && gang.length == 0);
}

static void read_priority_pair(Pool *pool, const Ad *ad, const Expr *const *facts, int32_t *pair)
{
    for (size_t i = 0; i < 2; i++) {
        int64_t priority = facts[i] != NULL ? integer_of(pool, ad, facts[i]) : 0;
        pair[i] = (int32_t)CLAMP(priority, INT32_MIN, INT32_MAX);
    }
}

/* `sign` is 1 as the job comes and -1 as it goes. */
static void add_demand(Pool *pool, SubmitterEntry *submitter, const JobEntry *entry, int sign)
{
    if (entry->job.autocluster == NULL || !entry->job.autocluster->parallel) {
        submitter->submitter.demand_count += sign;
        tally_add(&submitter->demand_cpus, entry->cpus, sign);
    }
    pool_touch_submitter(pool, submitter);
}

static Closure *acquire_peers(Pool *pool, Readings *readings, const Ad *ad)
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
    Reading *reading = readings_recall(readings, ad, variant);
    if (reading == NULL) {
        reading = readings_add(readings, ad, variant);
        references_start(&pool->refs, ad);
        references_add_attributes(&pool->refs, (const Name *const *)names->pdata, names->len, FOLLOW_PLAIN);
        reading_record(readings, reading, &pool->refs);
    }
    return closure_acquire(&pool->peer_table, &reading->parts[0], 0);
}

static void enqueue(Pool *pool, JobEntry *entry)
{
    SubmitterEntry *submitter = (SubmitterEntry *)entry->job.submitter;
    entry->stage = JOB_QUEUED;
    idle_queue_add(&submitter->queue, &entry->job);
    submitter->submitter.idle_count++;
    add_demand(pool, submitter, entry, 1);
}

/* The last idle job that was examined in full. Most jobs differ from it only in attributes that do not
 * matter, which comparing a few of their own values shows. */
typedef struct {
    const JobEntry *entry;
    int proc_position;
    GArray *telling; /* of Place: those of its own values that do matter */
} Precedent;

static void set_precedent(Precedent *precedent, const JobEntry *entry, const Reading *reading)
{
    precedent->entry = entry;
    precedent->proc_position = ad_layout_find(entry->job.ad->layout, NAME("ProcId"));
    size_t most = 0;
    for (uint32_t part = 0; part < reading->part_count; part++)
        most += reading->parts[part].lookup_count;
    g_array_set_size(precedent->telling, (guint)most);
    guint count = 0;
    for (uint32_t part = 0; part < reading->part_count; part++)
        for (uint32_t i = 0; i < reading->parts[part].lookup_count; i++)
            if (reading->places[part][i] >= 0)
                g_array_index(precedent->telling, Place, count++) = reading->places[part][i];
    g_array_set_size(precedent->telling, count);
}

static bool differs_harmlessly(const Precedent *precedent, const Ad *ad)
{
    const Ad *model = precedent->entry->job.ad;
    if (ad->layout != model->layout || ad->base != model->base)
        return false;
    for (guint i = 0; i < precedent->telling->len; i++) {
        Place place = g_array_index(precedent->telling, Place, i);
        if (!lookups_agree(ad->values[place], model->values[place], false))
            return false;
    }
    return true;
}

static bool follow_precedent(Pool *pool, const Precedent *precedent, JobEntry *entry)
{
    const Ad *ad = entry->job.ad;
    if (precedent->entry == NULL || !differs_harmlessly(precedent, ad))
        return false;
    const Expr *proc =
        precedent->proc_position >= 0 ? ad->values[precedent->proc_position] : ad_lookup(ad, NAME("ProcId"));
    if (proc == NULL || expr_kind(proc) != EXPR_LITERAL || expr_literal(proc).type != VALUE_INTEGER)
        return false;
    void *data = entry->job.data;
    *entry = *precedent->entry;
    entry->job.ad = ad;
    entry->job.data = data;
    entry->job.proc = expr_literal(proc).integer;
    autocluster_share(entry->job.autocluster);
    if (entry->peers != NULL)
        entry->peers->users++;
    enqueue(pool, entry);
    return true;
}

/* Returns the job's submitter, and notes how many cores it wants. */
static Submitter *read_demand(Batch *batch, JobEntry *entry, const Expr *const *facts)
{
    Pool *pool = batch->pool;
    const Ad *ad = entry->job.ad;
    Submitter **submitter = batch_submitter(batch, facts);
    if (*submitter == NULL) {
        g_autofree char *name = job_submitter_name(pool->evaluator, ad);
        *submitter = &pool_submitter(pool, name)->submitter;
    }
    double cpus = 1;
    value_to_number(fact_value(pool->evaluator, ad, facts[FACT_CPUS]), &cpus);
    entry->cpus = cpus >= 0 ? cpus : 0;
    return *submitter;
}

/* A schedd does not know the negotiator's constraint when it reports how many jobs are idle. */
static void leave_out(Batch *batch, JobEntry *entry, const Expr *const *facts)
{
    SubmitterEntry *submitter = (SubmitterEntry *)read_demand(batch, entry, facts);
    g_hash_table_insert(batch->pool->left_out, entry, submitter);
    add_demand(batch->pool, submitter, entry, 1);
}

static void examine_idle(Batch *batch, Precedent *precedent, JobEntry *entry, const Expr *const *facts)
{
    Pool *pool = batch->pool;
    const Ad *ad = entry->job.ad;
    entry->job.submitter = read_demand(batch, entry, facts);

    /* Even, unlike the variant of a reading for peers. */
    uint64_t variant =
        hash_step(hash_unless_literal(facts[FACT_REQUIREMENTS]), hash_unless_literal(facts[FACT_RANK]) << 1)
        << 1;
    const Reading *reading = autocluster_reading(batch, ad, variant, batch->facts.names, FACT_PROC);
    entry->job.autocluster = autocluster_acquire(pool, reading, is_parallel(pool, ad, facts));
    enqueue(pool, entry);
    if (pool_note_clock(pool, pool->clocked_jobs, entry))
        precedent->entry = NULL;
    else
        set_precedent(precedent, entry, reading);
}

static void examine(Batch *batch, Precedent *precedent, JobEntry *entry)
{
    Pool *pool = batch->pool;
    Job *job = &entry->job;
    const Expr *facts[FACT_COUNT];
    facts_read(&batch->facts, job->ad, facts);
    job->cluster = integer_of(pool, job->ad, facts[FACT_CLUSTER]);
    job->proc = integer_of(pool, job->ad, facts[FACT_PROC]);
    job->priority = integer_of(pool, job->ad, facts[FACT_PRIORITY]);
    read_priority_pair(pool, job->ad, &facts[FACT_PRE_PRIORITY_1], job->pre_priority);
    read_priority_pair(pool, job->ad, &facts[FACT_POST_PRIORITY_1], job->post_priority);
    entry->peers = acquire_peers(pool, &batch->readings, job->ad);
    if (waits_for_a_slot(pool, job->ad, facts)) {
        if (pool_meets(pool, pool->policy->job_constraint, job->ad)) {
            examine_idle(batch, precedent, entry, facts);
            return;
        }
        if (!is_parallel(pool, job->ad, facts))
            leave_out(batch, entry, facts);
    }
    entry->stage = JOB_OTHER;
    entry->position = pool->other_jobs->len;
    g_ptr_array_add(pool->other_jobs, entry);
    ad_index_add(pool->other_job_index, entry);
    pool_note_clock(pool, pool->clocked_jobs, entry);
}

void jobs_index_pending(Pool *pool)
{
    GPtrArray *pending = pool->pending_jobs;
    if (pending->len == 0)
        return;
    const Name *const names[FACT_COUNT] = {
        [FACT_ACCOUNTING_GROUP] = NAME("AccountingGroup"),
        [FACT_OWNER] = NAME("Owner"),
        [FACT_USER] = NAME("User"),
        [FACT_STATUS] = NAME("JobStatus"),
        [FACT_UNIVERSE] = NAME("JobUniverse"),
        [FACT_WANT_PARALLEL] = NAME("WantParallelScheduling"),
        [FACT_CLUSTER] = NAME("ClusterId"),
        [FACT_PRIORITY] = NAME("JobPrio"),
        [FACT_PRE_PRIORITY_1] = NAME("PreJobPrio1"),
        [FACT_PRE_PRIORITY_2] = NAME("PreJobPrio2"),
        [FACT_POST_PRIORITY_1] = NAME("PostJobPrio1"),
        [FACT_POST_PRIORITY_2] = NAME("PostJobPrio2"),
        [FACT_CPUS] = NAME("RequestCpus"),
        [FACT_REQUIREMENTS] = NAME("Requirements"),
        [FACT_RANK] = NAME("Rank"),
        [FACT_PROC] = NAME("ProcId"),
    };
    g_autoptr(Batch) batch = batch_new(pool, names, FACT_COUNT);
    g_autoptr(GArray) telling = g_array_new(FALSE, FALSE, sizeof(Place));
    Precedent precedent = {.telling = telling};
    for (guint i = 0; i < pending->len; i++) {
        const JobEntry *ahead =
            i + PREFETCH_DISTANCE < pending->len ? pending->pdata[i + PREFETCH_DISTANCE] : NULL;
        if (ahead != NULL) {
            __builtin_prefetch(ahead->job.ad);
            __builtin_prefetch(&ahead->job.ad->values[4]);
        }
        JobEntry *entry = pending->pdata[i];
        if (entry != NULL && !follow_precedent(pool, &precedent, entry))
            examine(batch, &precedent, entry);
    }
    g_ptr_array_set_size(pending, 0);
}

void job_make_pending(Pool *pool, JobEntry *entry)
{
    entry->stage = JOB_PENDING;
    entry->position = pool->pending_jobs->len;
    g_ptr_array_add(pool->pending_jobs, entry);
}

static void dequeue(Pool *pool, JobEntry *entry)
{
    SubmitterEntry *submitter = (SubmitterEntry *)g_steal_pointer(&entry->job.submitter);
    idle_queue_remove(&submitter->queue, &entry->job);
    submitter->submitter.idle_count--;
    add_demand(pool, submitter, entry, -1);
    autocluster_release(pool, g_steal_pointer(&entry->job.autocluster));
}

void job_withdraw(Pool *pool, JobEntry *entry)
{
    if (entry->stage == JOB_PENDING) {
        pool->pending_jobs->pdata[entry->position] = NULL;
        return;
    }
    if (entry->stage == JOB_QUEUED) {
        dequeue(pool, entry);
    } else {
        JobEntry *last = pool->other_jobs->pdata[pool->other_jobs->len - 1];
        last->position = entry->position;
        g_ptr_array_remove_index_fast(pool->other_jobs, entry->position);
        ad_index_remove(pool->other_job_index, entry);
        void *submitter = NULL;
        if (g_hash_table_size(pool->left_out) > 0 &&
            g_hash_table_steal_extended(pool->left_out, entry, NULL, &submitter))
            add_demand(pool, submitter, entry, -1);
    }
    closure_release(&pool->peer_table, g_steal_pointer(&entry->peers));
    if (g_hash_table_size(pool->clocked_jobs) > 0)
        g_hash_table_remove(pool->clocked_jobs, entry);
}
