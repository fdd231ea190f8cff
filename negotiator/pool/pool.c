/* The pool's life, its members, and the order in which they are indexed.
 *
 * A new slot or job is only put on a pending list. pool_prepare() then examines each pending one, once. It
 * examines others again only if they read the clock and that has moved, or if the significant attributes have
 * changed: then it costs a pass over all idle jobs, or all offering slots. invariants.c checks the result. */
#include "negotiator/pool/hash.h"
#include "negotiator/pool/pool-private.h"
#include "negotiator/pool/prefetch.h"

#include <string.h>

enum {
    ENTRIES_AHEAD = 16
};

/* A rank knob may be tried with the ads exchanged, so each name in it is read from both. */
static void add_policy_attr(Pool *pool, const Name *name)
{
    significant_use(&pool->significant.of_jobs, (TargetRef){.name = name});
    significant_use(&pool->significant.of_slots, (TargetRef){.name = name});
}

static void add_policy_attrs(Pool *pool)
{
    const MatchPolicy *policy = pool->policy;
    References *refs = &pool->refs;
    references_start(refs, NULL);
    references_add_expr(refs, policy->pre_job_rank, FOLLOW_BOTH_ADS);
    references_add_expr(refs, policy->post_job_rank, FOLLOW_BOTH_ADS);
    if (policy->preemption) {
        references_add_expr(refs, policy->preemption_requirements, FOLLOW_BOTH_ADS);
        references_add_expr(refs, policy->preemption_rank, FOLLOW_BOTH_ADS);
    }
    for (uint32_t i = 0; i < refs->target_count; i++)
        add_policy_attr(pool, refs->targets[i].name);
    if (refs->whole)
        add_policy_attr(pool, NULL);
    pool->classes.policy_traits = refs->traits;
    significant_use(&pool->significant.of_jobs, (TargetRef){.name = NAME("RequestCpus")->key});
    significant_settle(&pool->significant.of_slots);
}

Pool *pool_new(const MatchPolicy *policy)
{
    Pool *pool = g_new0(Pool, 1);
    pool->policy = policy;
    pool->evaluator = evaluator_new_with_maps(0, policy->user_maps);
    pool->slots.all = g_ptr_array_new();
    pool->classes.offering = g_ptr_array_new();
    pool->slots.limit_holders = g_ptr_array_new();
    pool->slots.pending = g_ptr_array_new();
    pool->slots.resource_lists = resource_list_set_new();
    pool->jobs.pending = g_array_new(FALSE, FALSE, sizeof(JobEntry *));
    pool->jobs.others = g_ptr_array_new();
    pool->submitters.all = g_ptr_array_new();
    pool->submitters.touched = g_ptr_array_new();
    pool->submitters.by_name = g_hash_table_new(g_str_hash, g_str_equal);
    pool->jobs.layouts = g_hash_table_new_full(NULL, NULL, (GDestroyNotify)ad_layout_unref, NULL);
    pool->jobs.left_out = g_hash_table_new(NULL, NULL);
    pool->slots.clock_readers = g_hash_table_new(NULL, NULL);
    pool->jobs.clock_readers = g_hash_table_new(NULL, NULL);
    significant_init(&pool->significant.of_jobs);
    significant_init(&pool->significant.of_slots);
    significant_init(&pool->significant.of_peers);
    pool->signatures.slot_classes =
        signature_table(&pool->signatures.memory, &pool->significant.of_jobs, true, sizeof(SlotClass));
    pool->signatures.job_classes =
        signature_table(&pool->signatures.memory, &pool->significant.of_slots, false, sizeof(JobClass));
    pool->signatures.autoclusters =
        signature_table(&pool->signatures.memory, &pool->significant.of_slots, false, sizeof(Autocluster));
    pool->signatures.peers =
        signature_table(&pool->signatures.memory, &pool->significant.of_peers, true, sizeof(uint32_t));
    pool->classes.of_slots = pool->signatures.slot_classes.records;
    pool->classes.of_jobs = pool->signatures.job_classes.records;
    pool->slots.index = ad_index_new(pool->slots.all, policy->user_maps);
    pool->jobs.other_index = ad_index_new(pool->jobs.others, policy->user_maps);
    pool->tallies = g_array_new(FALSE, FALSE, sizeof(Tally));
    add_policy_attrs(pool);
    return pool;
}

Slot *pool_add_slot(Pool *pool, const Ad *ad, void *data)
{
    SlotEntry *entry = region_reuse(&pool->slots.slab.region, &pool->slots.slab.unused, sizeof *entry);
    prefetch_bytes(entry + ENTRIES_AHEAD, sizeof *entry);
    *entry = (SlotEntry){
        .slot = {.ad = slot_ad_for_matching(pool->policy, ad), .data = data, .offering_at = NOWHERE},
        .holder_at = NOWHERE};
    pool->edits++;
    list_add(pool->slots.all, entry, offsetof(Slot, index));
    ad_index_add(pool->slots.index, entry);
    list_add(pool->slots.pending, entry, offsetof(SlotEntry, pending_at));
    return &entry->slot;
}

void pool_remove_slot(Pool *pool, Slot *slot)
{
    pool->edits++;
    slot_withdraw(pool, slot_entry(slot));
    list_remove(pool->slots.pending, slot, offsetof(SlotEntry, pending_at));
    list_remove(pool->slots.all, slot, offsetof(Slot, index));
    ad_index_remove(pool->slots.index, slot);
    ad_unref(slot->ad);
    region_return(&pool->slots.slab.unused, slot);
}

Job *pool_add_job(Pool *pool, const Ad *ad, void *data)
{
    JobEntry *entry = region_reuse(&pool->jobs.slab.region, &pool->jobs.slab.unused, sizeof *entry);
    /* Taking a reference waits for the stores before it, so the next entries must be at hand. */
    prefetch_bytes(entry + ENTRIES_AHEAD, sizeof *entry);
    *entry = (JobEntry){.job = {.ad = ad_ref(ad), .data = data}};
    pool->edits++;
    job_make_pending(pool, entry);
    return &entry->job;
}

void pool_remove_job(Pool *pool, Job *job)
{
    pool->edits++;
    job_withdraw(pool, job_entry(job));
    ad_unref(job->ad);
    region_return(&pool->jobs.slab.unused, job);
}

SubmitterEntry *pool_submitter(Pool *pool, const char *name)
{
    SubmitterEntry *entry = g_hash_table_lookup(pool->submitters.by_name, name);
    if (entry != NULL)
        return entry;
    entry = g_new0(SubmitterEntry, 1);
    entry->submitter.name = g_strdup(name);
    entry->stamp = ++pool->submitters.last_stamp;
    idle_queue_init(&entry->queue);
    list_add(pool->submitters.all, entry, offsetof(Submitter, index));
    g_hash_table_insert(pool->submitters.by_name, (void *)entry->submitter.name, entry);
    return entry;
}

PoolBatch *batch_new(Pool *pool, const Name *const *names, size_t count)
{
    PoolBatch *batch = g_new0(PoolBatch, 1);
    batch->pool = pool;
    batch->attrs.names = names;
    batch->attrs.count = count;
    return batch;
}

void batch_free(PoolBatch *batch)
{
    layout_cache_clear(&batch->cache);
    g_clear_pointer(&batch->classes_by_form, g_hash_table_unref);
    g_free(batch);
}

Submitter **batch_submitter(PoolBatch *batch, const Expr *const *naming)
{
    uint64_t hash = 0;
    for (size_t i = 0; i < NAMING_ATTRS; i++)
        hash = hash_step(hash, (uintptr_t)naming[i]);
    __auto_type known = &batch->known[hash % KNOWN_SUBMITTERS];
    for (size_t i = 0; i < NAMING_ATTRS; i++) {
        if (known->exprs[i] != naming[i] || hash_unless_literal(naming[i]) != 0)
            known->submitter = NULL;
        known->exprs[i] = naming[i];
    }
    return &known->submitter;
}

static void drop_submitter(Pool *pool, SubmitterEntry *entry)
{
    list_remove(pool->submitters.all, entry, offsetof(Submitter, index));
    g_hash_table_remove(pool->submitters.by_name, entry->submitter.name);
    idle_queue_clear(&entry->queue);
    g_free((char *)entry->submitter.name);
    g_free(entry);
}

static void settle_submitters(Pool *pool)
{
    for (guint i = 0; i < pool->submitters.touched->len; i++) {
        SubmitterEntry *entry = pool->submitters.touched->pdata[i];
        Submitter *submitter = &entry->submitter;
        for (SubmitterMemo which = 0; which < MEMO_COUNT; which++)
            g_clear_pointer(&entry->memos[which], g_free);
        if (!submitter_is_active(submitter) && submitter->idle_count == 0 && entry->pending_claims == 0) {
            drop_submitter(pool, entry);
            continue;
        }
        entry->touched = false;
        entry->stamp = ++pool->submitters.last_stamp;
        idle_queue_settle(&entry->queue);
        submitter->usage = sum_total(&entry->usage);
        submitter->demand_cpus = sum_total(&entry->demand_cpus);
        submitter->runs = (const JobRun *)(void *)entry->queue.runs->data;
        submitter->run_count = entry->queue.runs->len;
    }
    g_ptr_array_set_size(pool->submitters.touched, 0);
}

bool pool_meets(Pool *pool, const Expr *constraint, const Ad *ad)
{
    if (constraint == NULL)
        return true;
    evaluator_seed(pool->evaluator, 0);
    return value_is_true(evaluate(pool->evaluator, constraint, &(Scope){.ad = ad}, NULL));
}

bool pool_note_clock(Pool *pool, GHashTable *clock_readers, void *member)
{
    evaluator_reset(pool->evaluator);
    if (!(evaluator_take_reads(pool->evaluator) & EXPR_READS_CLOCK))
        return false;
    g_hash_table_add(clock_readers, member);
    return true;
}

static void set_clock(Pool *pool, int64_t now)
{
    if (pool->now == now)
        return;
    pool->now = now;
    evaluator_set_now(pool->evaluator, now);
    pool->edits += g_hash_table_size(pool->slots.clock_readers) + g_hash_table_size(pool->jobs.clock_readers);
    g_autoptr(GList) slots = g_hash_table_get_keys(pool->slots.clock_readers);
    for (const GList *link = slots; link != NULL; link = link->next) {
        slot_withdraw(pool, link->data);
        list_add(pool->slots.pending, link->data, offsetof(SlotEntry, pending_at));
    }
    g_autoptr(GList) jobs = g_hash_table_get_keys(pool->jobs.clock_readers);
    for (const GList *link = jobs; link != NULL; link = link->next) {
        job_withdraw(pool, link->data);
        job_make_pending(pool, link->data);
    }
}

/* In queue order, in which neighbours are most alike. */
static void make_idle_jobs_pending(Pool *pool)
{
    g_hash_table_remove_all(pool->jobs.layouts);
    for (guint i = 0; i < pool->submitters.all->len; i++) {
        IdleQueue *queue = &((SubmitterEntry *)pool->submitters.all->pdata[i])->queue;
        for (uint32_t position = 0; position < queue->length; position++) {
            JobEntry *entry = job_entry(queue->jobs[position]);
            if (entry == NULL)
                continue;
            job_withdraw(pool, entry);
            job_make_pending(pool, entry);
        }
    }
}

/* Returns whether the autoclusters may be out of date. Many attributes are in no job, such as the one that
 * each new GPU makes significant. */
static bool settle_for_jobs(Pool *pool, SignificantAttrs *significant)
{
    if (!significant_settle(significant))
        return false;
    GHashTableIter iter;
    g_hash_table_iter_init(&iter, pool->jobs.layouts);
    for (void *layout = NULL; g_hash_table_iter_next(&iter, &layout, NULL);)
        if (significant_change_touches(significant, layout))
            return true;
    return pool_job_layouts(pool) == NULL;
}

/* Autoclusters depend on what slots and other jobs read, and what slots read depends on which of their
 * attributes jobs read. Significant attributes are seldom new, so this seldom goes round twice. */
void pool_prepare(Pool *pool, int64_t now)
{
    set_clock(pool, now);
    slots_index_pending(pool);
    bool stale = settle_for_jobs(pool, &pool->significant.of_jobs);
    do {
        if (stale)
            make_idle_jobs_pending(pool);
        bool named_devices = pool->classes.jobs_name_devices;
        jobs_index_pending(pool);
        if (significant_settle(&pool->significant.of_slots) ||
            named_devices != pool->classes.jobs_name_devices)
            slot_classes_review(pool);
        stale = settle_for_jobs(pool, &pool->significant.of_jobs);
        stale |= settle_for_jobs(pool, &pool->significant.of_peers);
    } while (stale || pool->jobs.pending->len > 0);
    settle_submitters(pool);
    references_clear(&pool->refs);
    INVARIANT(pool_is_sound(pool));
}

void pool_free(Pool *pool)
{
    if (pool == NULL)
        return;
    for (PoolKept which = 0; which < KEPT_COUNT; which++)
        pool_keep(pool, which, NULL, NULL);
    ad_index_forget(pool->slots.index);
    ad_index_forget(pool->jobs.other_index);
    while (pool->slots.all->len > 0)
        pool_remove_slot(pool, pool->slots.all->pdata[pool->slots.all->len - 1]);
    while (pool->jobs.others->len > 0)
        pool_remove_job(pool, pool->jobs.others->pdata[pool->jobs.others->len - 1]);
    make_idle_jobs_pending(pool);
    for (guint i = 0; i < pool->jobs.pending->len; i++)
        if (pending_jobs(pool)[i] != NULL)
            pool_remove_job(pool, &pending_jobs(pool)[i]->job);
    g_array_unref(pool->jobs.pending);
    settle_submitters(pool);

    GPtrArray *const arrays[] = {pool->slots.all,         pool->classes.offering, pool->slots.limit_holders,
                                 pool->slots.pending,     pool->jobs.others,      pool->submitters.all,
                                 pool->submitters.touched};
    for (size_t i = 0; i < G_N_ELEMENTS(arrays); i++)
        g_ptr_array_unref(arrays[i]);
    g_clear_pointer(&pool->slots.by_name, g_hash_table_unref);
    ad_index_free(pool->slots.index);
    ad_index_free(pool->jobs.other_index);
    g_hash_table_unref(pool->slots.resource_lists);
    g_hash_table_unref(pool->submitters.by_name);
    g_hash_table_unref(pool->jobs.layouts);
    g_hash_table_unref(pool->jobs.left_out);
    g_hash_table_unref(pool->slots.clock_readers);
    g_hash_table_unref(pool->jobs.clock_readers);
    signature_table_clear(&pool->signatures.slot_classes);
    signature_table_clear(&pool->signatures.job_classes);
    signature_table_clear(&pool->signatures.autoclusters);
    signature_table_clear(&pool->signatures.peers);
    significant_clear(&pool->significant.of_jobs);
    significant_clear(&pool->significant.of_slots);
    significant_clear(&pool->significant.of_peers);
    region_clear(&pool->signatures.memory.region);
    region_clear(&pool->slots.slab.region);
    region_clear(&pool->jobs.slab.region);
    references_clear(&pool->refs);
    g_array_unref(pool->tallies);
    evaluator_free(pool->evaluator);
    g_free(pool);
}

const PoolClasses *pool_classes(const Pool *pool)
{
    return &pool->classes;
}

const MatchPolicy *pool_policy(const Pool *pool)
{
    return pool->policy;
}

Evaluator *pool_evaluator(Pool *pool)
{
    return pool->evaluator;
}

double pool_size(const Pool *pool)
{
    return sum_total(&pool->slots.size);
}

uint32_t pool_autocluster_limit(const Pool *pool)
{
    return pool->signatures.autoclusters.records->len;
}

const GPtrArray *pool_slots(const Pool *pool)
{
    return pool->slots.all;
}

const GPtrArray *pool_submitters(const Pool *pool)
{
    return pool->submitters.all;
}

const GPtrArray *pool_autoclusters(const Pool *pool)
{
    return pool->signatures.autoclusters.records;
}

const GPtrArray *pool_other_jobs(const Pool *pool)
{
    return pool->jobs.others;
}

const GPtrArray *pool_limit_holders(const Pool *pool)
{
    return pool->slots.limit_holders;
}

AdIndex *pool_slot_index(const Pool *pool)
{
    return pool->slots.index;
}

AdIndex *pool_other_job_index(const Pool *pool)
{
    return pool->jobs.other_index;
}

Submitter *pool_find_submitter(const Pool *pool, const char *name)
{
    return g_hash_table_lookup(pool->submitters.by_name, name);
}

Slot *pool_find_slot(Pool *pool, const char *name)
{
    if (pool->slots.by_name == NULL) {
        pool->slots.by_name = g_hash_table_new(g_str_hash, g_str_equal);
        for (guint i = 0; i < pool->slots.all->len; i++) {
            Slot *slot = pool->slots.all->pdata[i];
            if (slot->name != NULL)
                g_hash_table_replace(pool->slots.by_name, (void *)slot->name, slot);
        }
    }
    return g_hash_table_lookup(pool->slots.by_name, name);
}

static void add_significant_names(const SignificantAttrs *significant, GPtrArray *names)
{
    for (guint i = 0; i < significant->settled; i++) {
        const Name *name = ((const TargetRef *)significant->attrs->pdata[i])->name;
        if (name != NULL)
            g_ptr_array_add(names, (void *)name);
    }
}

GPtrArray *pool_significant_names(const Pool *pool)
{
    GPtrArray *names = g_ptr_array_new();
    add_significant_names(&pool->significant.of_jobs, names);
    add_significant_names(&pool->significant.of_peers, names);
    return names;
}

bool pool_reads_variable(const Pool *pool, const Name *name)
{
    return significant_has(&pool->significant.of_slots, name) ||
           significant_has(&pool->significant.of_jobs, name);
}
