/* Finding each new job's place: whether it is idle, its submitter and its shape. */
#include "config/job-status.h"
#include "negotiator/pool/pool-private.h"

#include <math.h>
#include <string.h>

enum {
    PREFETCH_DISTANCE = 8,
};

static const char *text_of(Evaluator *evaluator, const Ad *ad, const Name *name)
{
    Value value = own_value(evaluator, ad, name);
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

static int64_t integer_of(Pool *pool, const Ad *ad, const Name *name)
{
    Value value = own_value(pool->evaluator, ad, name);
    if (value.type == VALUE_REAL)
        value = value_truncated(value.real);
    return value.type == VALUE_INTEGER ? value.integer : 0;
}

static bool waits_for_a_slot(Pool *pool, const Ad *ad)
{
    if (integer_of(pool, ad, NAME("JobStatus")) != JOB_IDLE)
        return false;
    return universe_needs_slot(integer_of(pool, ad, NAME("JobUniverse"))) &&
           pool_meets(pool, pool->policy->job_constraint, ad);
}

static Closure *acquire_peers(Pool *pool, const Ad *ad)
{
    const GPtrArray *names = pool->policy->peer_names;
    bool any = false;
    for (guint i = 0; names != NULL && i < names->len; i++) {
        if (ad_lookup(ad, names->pdata[i]) == NULL)
            continue;
        if (!any)
            reach_start(&pool->reach, ad);
        any = true;
        reach_attribute(&pool->reach, names->pdata[i], REACH_PLAIN);
    }
    return any ? closure_acquire(&pool->peer_table, &pool->reach, 0, 0) : NULL;
}

static void enqueue(Pool *pool, JobEntry *entry)
{
    SubmitterEntry *submitter = (SubmitterEntry *)entry->job.submitter;
    entry->stage = JOB_QUEUED;
    idle_queue_add(&submitter->queue, &entry->job);
    submitter->submitter.idle_count++;
    tally_add(&submitter->idle_cpus, entry->cpus, 1);
    pool_touch_submitter(pool, submitter);
}

/* The last job that was examined in full. Most jobs differ from it only in attributes that do not matter,
 * which comparing their own values shows. */
typedef struct {
    const JobEntry *entry;
    int proc_position;
    GByteArray *harmless; /* by position in its layout */
} Precedent;

static void set_precedent(Pool *pool, Precedent *precedent, const JobEntry *entry)
{
    const Name *const names[] = {NAME("JobStatus"),      NAME("JobUniverse"), NAME("ClusterId"),
                                 NAME("JobPrio"),        NAME("Owner"),       NAME("User"),
                                 NAME("AccountingGroup")};
    for (size_t i = 0; i < G_N_ELEMENTS(names); i++)
        reach_attribute(&pool->reach, names[i], REACH_PLAIN);
    reach_expr(&pool->reach, pool->policy->job_constraint, REACH_PLAIN);
    precedent->entry = entry;
    precedent->proc_position = ad_layout_find(entry->job.ad->layout, NAME("ProcId"));
    g_byte_array_set_size(precedent->harmless, entry->job.ad->count + 1);
    memset(precedent->harmless->data, 0, entry->job.ad->count);
}

static bool differs_harmlessly(const Pool *pool, const Precedent *precedent, const Ad *ad)
{
    const Ad *model = precedent->entry->job.ad;
    if (ad->layout != model->layout || ad->base != model->base)
        return false;
    guint8 *harmless = precedent->harmless->data;
    for (uint32_t i = 0; i < ad->count; i++) {
        if (harmless[i] || ad->values[i] == model->values[i])
            continue;
        harmless[i] = !pool->reach.whole && !reach_has_lookup(&pool->reach, ad_layout_name(ad->layout, i));
        if (!harmless[i] && !lookups_agree(ad->values[i], model->values[i], false))
            return false;
    }
    return true;
}

static bool follow_precedent(Pool *pool, const Precedent *precedent, JobEntry *entry)
{
    const Ad *ad = entry->job.ad;
    if (precedent->entry == NULL || !differs_harmlessly(pool, precedent, ad))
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
    shape_share(entry->job.shape);
    if (entry->peers != NULL)
        entry->peers->users++;
    enqueue(pool, entry);
    return true;
}

static void examine(Pool *pool, Precedent *precedent, JobEntry *entry)
{
    Job *job = &entry->job;
    const Ad *ad = job->ad;
    job->cluster = integer_of(pool, ad, NAME("ClusterId"));
    job->proc = integer_of(pool, ad, NAME("ProcId"));
    job->priority = integer_of(pool, ad, NAME("JobPrio"));
    entry->peers = acquire_peers(pool, ad);
    if (entry->peers != NULL)
        precedent->entry = NULL;
    if (!waits_for_a_slot(pool, ad)) {
        entry->stage = JOB_OTHER;
        entry->position = pool->other_jobs->len;
        g_ptr_array_add(pool->other_jobs, entry);
        ad_index_add(pool->other_job_index, entry);
        pool_note_clock(pool, pool->clocked_jobs, entry);
        return;
    }
    g_autofree char *submitter = job_submitter_name(pool->evaluator, ad);
    job->submitter = &pool_submitter(pool, submitter)->submitter;
    double cpus = 1;
    value_to_number(own_value(pool->evaluator, ad, NAME("RequestCpus")), &cpus);
    entry->cpus = cpus >= 0 ? cpus : 0;
    job->shape = shape_acquire(pool, ad);
    enqueue(pool, entry);
    if (pool_note_clock(pool, pool->clocked_jobs, entry))
        precedent->entry = NULL;
    else
        set_precedent(pool, precedent, entry);
}

void jobs_index_pending(Pool *pool)
{
    GPtrArray *pending = pool->pending_jobs;
    g_autoptr(GByteArray) harmless = g_byte_array_new();
    Precedent precedent = {.harmless = harmless};
    for (guint i = 0; i < pending->len; i++) {
        const JobEntry *ahead =
            i + PREFETCH_DISTANCE < pending->len ? pending->pdata[i + PREFETCH_DISTANCE] : NULL;
        if (ahead != NULL)
            __builtin_prefetch(ahead->job.ad);
        JobEntry *entry = pending->pdata[i];
        if (entry != NULL && !follow_precedent(pool, &precedent, entry))
            examine(pool, &precedent, entry);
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
    tally_add(&submitter->idle_cpus, entry->cpus, -1);
    pool_touch_submitter(pool, submitter);
    shape_release(pool, g_steal_pointer(&entry->job.shape));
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
    }
    closure_release(&pool->peer_table, g_steal_pointer(&entry->peers));
    if (g_hash_table_size(pool->clocked_jobs) > 0)
        g_hash_table_remove(pool->clocked_jobs, entry);
}
