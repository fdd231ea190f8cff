/* The pool's life, its members, and the order in which they are indexed. */
#include "negotiator/pool/hash.h"
#include "negotiator/pool/pool-private.h"

#include <string.h>

static void *slab_take(Slab *slab, size_t size)
{
    void *record = slab->unused;
    if (record == NULL)
        return region_allocate(&slab->region, size);
    slab->unused = *(void **)record;
    return record;
}

static void slab_return(Slab *slab, void *record)
{
    *(void **)record = slab->unused;
    slab->unused = record;
}

/* A rank knob may be tried with the ads exchanged, so each name in it is read from both. */
static void add_policy_word(Pool *pool, const Name *name)
{
    vocabulary_use(&pool->job_words, (TargetRef){.name = name});
    vocabulary_use(&pool->slot_words, (TargetRef){.name = name});
}

static void learn_policy_words(Pool *pool)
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
        add_policy_word(pool, refs->targets[i].name);
    if (refs->whole)
        add_policy_word(pool, NULL);
    pool->policy_traits = refs->traits;
    vocabulary_use(&pool->job_words, (TargetRef){.name = NAME("RequestCpus")->key});
    vocabulary_settle(&pool->slot_words, NULL);
}

Pool *pool_new(const MatchPolicy *policy)
{
    Pool *pool = g_new0(Pool, 1);
    pool->policy = policy;
    pool->evaluator = evaluator_new_with_maps(0, policy->user_maps);
    pool->slots = g_ptr_array_new();
    pool->offering = g_ptr_array_new();
    pool->limit_holders = g_ptr_array_new();
    pool->pending_slots = g_ptr_array_new();
    pool->families = g_ptr_array_new();
    pool->resource_lists =
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)resource_list_free);
    pool->pending_jobs = g_ptr_array_new();
    pool->other_jobs = g_ptr_array_new();
    pool->autoclusters = g_ptr_array_new();
    pool->profiles = g_ptr_array_new();
    pool->submitters = g_ptr_array_new();
    pool->touched_submitters = g_ptr_array_new();
    pool->submitters_by_name = g_hash_table_new(g_str_hash, g_str_equal);
    pool->left_out = g_hash_table_new(NULL, NULL);
    pool->clocked_slots = g_hash_table_new(NULL, NULL);
    pool->clocked_jobs = g_hash_table_new(NULL, NULL);
    vocabulary_init(&pool->job_words);
    vocabulary_init(&pool->slot_words);
    vocabulary_init(&pool->peer_words);
    closure_table_init(&pool->family_table, &pool->job_words, true);
    closure_table_init(&pool->profile_table, &pool->slot_words, false);
    closure_table_init(&pool->autocluster_table, &pool->slot_words, false);
    closure_table_init(&pool->peer_table, &pool->peer_words, true);
    pool->slot_index = ad_index_new(pool->slots, policy->user_maps);
    pool->other_job_index = ad_index_new(pool->other_jobs, policy->user_maps);
    learn_policy_words(pool);
    return pool;
}

Slot *pool_add_slot(Pool *pool, const Ad *ad, void *data)
{
    SlotEntry *entry = slab_take(&pool->slot_slab, sizeof *entry);
    *entry = (SlotEntry){.slot = {.ad = slot_ad_for_matching(pool->policy, ad), .data = data},
                         .offering_at = NOWHERE,
                         .holder_at = NOWHERE};
    list_add(pool->slots, entry, offsetof(Slot, index));
    ad_index_add(pool->slot_index, entry);
    list_add(pool->pending_slots, entry, offsetof(SlotEntry, pending_at));
    return &entry->slot;
}

void pool_remove_slot(Pool *pool, Slot *slot)
{
    slot_withdraw(pool, slot_entry(slot));
    list_remove(pool->pending_slots, slot, offsetof(SlotEntry, pending_at));
    list_remove(pool->slots, slot, offsetof(Slot, index));
    ad_index_remove(pool->slot_index, slot);
    ad_unref(slot->ad);
    slab_return(&pool->slot_slab, slot);
}

Job *pool_add_job(Pool *pool, const Ad *ad, void *data)
{
    JobEntry *entry = slab_take(&pool->job_slab, sizeof *entry);
    *entry = (JobEntry){.job = {.ad = ad_ref(ad), .data = data}};
    job_make_pending(pool, entry);
    return &entry->job;
}

void pool_remove_job(Pool *pool, Job *job)
{
    job_withdraw(pool, job_entry(job));
    ad_unref(job->ad);
    slab_return(&pool->job_slab, job);
}

SubmitterEntry *pool_submitter(Pool *pool, const char *name)
{
    SubmitterEntry *entry = g_hash_table_lookup(pool->submitters_by_name, name);
    if (entry != NULL)
        return entry;
    entry = g_new0(SubmitterEntry, 1);
    entry->submitter.name = g_strdup(name);
    idle_queue_init(&entry->queue);
    list_add(pool->submitters, entry, offsetof(Submitter, index));
    g_hash_table_insert(pool->submitters_by_name, (void *)entry->submitter.name, entry);
    return entry;
}

Batch *batch_new(Pool *pool, const Name *const *fact_names, size_t fact_count)
{
    Batch *batch = g_new0(Batch, 1);
    batch->pool = pool;
    batch->facts.names = fact_names;
    batch->facts.count = fact_count;
    return batch;
}

void batch_free(Batch *batch)
{
    region_clear(&batch->readings.region);
    g_free(batch);
}

Submitter **batch_submitter(Batch *batch, const Expr *const *naming_facts)
{
    uint64_t hash = 0;
    for (size_t i = 0; i < NAMING_FACTS; i++)
        hash = hash_step(hash, (uintptr_t)naming_facts[i]);
    __auto_type known = &batch->known[hash % KNOWN_SUBMITTERS];
    for (size_t i = 0; i < NAMING_FACTS; i++) {
        if (known->facts[i] != naming_facts[i] || hash_unless_literal(naming_facts[i]) != 0)
            known->submitter = NULL;
        known->facts[i] = naming_facts[i];
    }
    return &known->submitter;
}

static void drop_submitter(Pool *pool, SubmitterEntry *entry)
{
    list_remove(pool->submitters, entry, offsetof(Submitter, index));
    g_hash_table_remove(pool->submitters_by_name, entry->submitter.name);
    idle_queue_clear(&entry->queue);
    g_free((char *)entry->submitter.name);
    g_free(entry);
}

static void settle_submitters(Pool *pool)
{
    for (guint i = 0; i < pool->touched_submitters->len; i++) {
        SubmitterEntry *entry = pool->touched_submitters->pdata[i];
        Submitter *submitter = &entry->submitter;
        if (!submitter_is_active(submitter) && submitter->idle_count == 0 && entry->pending_claims == 0) {
            drop_submitter(pool, entry);
            continue;
        }
        entry->touched = false;
        idle_queue_settle(&entry->queue);
        submitter->usage = tally_total(&entry->usage);
        submitter->demand_cpus = tally_total(&entry->demand_cpus);
        submitter->runs = (const JobRun *)(void *)entry->queue.runs->data;
        submitter->run_count = entry->queue.runs->len;
    }
    g_ptr_array_set_size(pool->touched_submitters, 0);
}

bool pool_meets(Pool *pool, const Expr *constraint, const Ad *ad)
{
    if (constraint == NULL)
        return true;
    evaluator_seed(pool->evaluator, 0);
    return value_is_true(evaluate(pool->evaluator, constraint, &(Scope){.ad = ad}, NULL));
}

bool pool_note_clock(Pool *pool, GHashTable *clocked, void *member)
{
    evaluator_reset(pool->evaluator);
    if (!(evaluator_take_reads(pool->evaluator) & EXPR_READS_CLOCK))
        return false;
    g_hash_table_add(clocked, member);
    return true;
}

static void set_clock(Pool *pool, int64_t now)
{
    if (pool->now == now)
        return;
    pool->now = now;
    evaluator_set_now(pool->evaluator, now);
    g_autoptr(GList) slots = g_hash_table_get_keys(pool->clocked_slots);
    for (const GList *link = slots; link != NULL; link = link->next) {
        slot_withdraw(pool, link->data);
        list_add(pool->pending_slots, link->data, offsetof(SlotEntry, pending_at));
    }
    g_autoptr(GList) jobs = g_hash_table_get_keys(pool->clocked_jobs);
    for (const GList *link = jobs; link != NULL; link = link->next) {
        job_withdraw(pool, link->data);
        job_make_pending(pool, link->data);
    }
}

/* In queue order, in which neighbours are most alike. */
static void make_idle_jobs_pending(Pool *pool)
{
    for (guint i = 0; i < pool->submitters->len; i++) {
        IdleQueue *queue = &((SubmitterEntry *)pool->submitters->pdata[i])->queue;
        for (uint32_t position = 0; position < queue->length; position++) {
            JobEntry *entry = job_entry(queue->jobs[position]);
            if (entry == NULL)
                continue;
            job_withdraw(pool, entry);
            job_make_pending(pool, entry);
        }
    }
}

/* Autoclusters depend on what slots and other jobs read, and what slots read depends on which of their
 * attributes jobs read. Words are seldom new, so this seldom goes round twice. */
void pool_prepare(Pool *pool, int64_t now)
{
    set_clock(pool, now);
    slots_index_pending(pool);
    bool stale = vocabulary_settle(&pool->job_words, NULL);
    do {
        if (stale)
            make_idle_jobs_pending(pool);
        jobs_index_pending(pool);
        guint first_new_word = 0;
        if (vocabulary_settle(&pool->slot_words, &first_new_word))
            families_review(pool, first_new_word);
        stale = vocabulary_settle(&pool->job_words, NULL);
        stale |= vocabulary_settle(&pool->peer_words, NULL);
    } while (stale);
    settle_submitters(pool);
    references_clear(&pool->refs);
}

void pool_free(Pool *pool)
{
    if (pool == NULL)
        return;
    ad_index_forget(pool->slot_index);
    ad_index_forget(pool->other_job_index);
    while (pool->slots->len > 0)
        pool_remove_slot(pool, pool->slots->pdata[pool->slots->len - 1]);
    while (pool->other_jobs->len > 0)
        pool_remove_job(pool, pool->other_jobs->pdata[pool->other_jobs->len - 1]);
    make_idle_jobs_pending(pool);
    for (guint i = 0; i < pool->pending_jobs->len; i++)
        if (pool->pending_jobs->pdata[i] != NULL)
            pool_remove_job(pool, pool->pending_jobs->pdata[i]);
    settle_submitters(pool);

    GPtrArray *const arrays[] = {pool->slots,         pool->offering,          pool->limit_holders,
                                 pool->pending_slots, pool->families,          pool->pending_jobs,
                                 pool->other_jobs,    pool->autoclusters,      pool->profiles,
                                 pool->submitters,    pool->touched_submitters};
    for (size_t i = 0; i < G_N_ELEMENTS(arrays); i++)
        g_ptr_array_unref(arrays[i]);
    g_clear_pointer(&pool->slots_by_name, g_hash_table_unref);
    ad_index_free(pool->slot_index);
    ad_index_free(pool->other_job_index);
    g_hash_table_unref(pool->resource_lists);
    g_hash_table_unref(pool->submitters_by_name);
    g_hash_table_unref(pool->left_out);
    g_hash_table_unref(pool->clocked_slots);
    g_hash_table_unref(pool->clocked_jobs);
    closure_table_clear(&pool->family_table);
    closure_table_clear(&pool->profile_table);
    closure_table_clear(&pool->autocluster_table);
    closure_table_clear(&pool->peer_table);
    vocabulary_clear(&pool->job_words);
    vocabulary_clear(&pool->slot_words);
    vocabulary_clear(&pool->peer_words);
    region_clear(&pool->slot_slab.region);
    region_clear(&pool->job_slab.region);
    references_clear(&pool->refs);
    evaluator_free(pool->evaluator);
    g_free(pool);
}

double pool_size(const Pool *pool)
{
    return tally_total(&pool->size);
}

uint32_t pool_autocluster_limit(const Pool *pool)
{
    return pool->autoclusters->len;
}

const GPtrArray *pool_slots(const Pool *pool)
{
    return pool->slots;
}

const GPtrArray *pool_submitters(const Pool *pool)
{
    return pool->submitters;
}

const GPtrArray *pool_autoclusters(const Pool *pool)
{
    return pool->autoclusters;
}

const GPtrArray *pool_other_jobs(const Pool *pool)
{
    return pool->other_jobs;
}

const GPtrArray *pool_limit_holders(const Pool *pool)
{
    return pool->limit_holders;
}

AdIndex *pool_slot_index(const Pool *pool)
{
    return pool->slot_index;
}

AdIndex *pool_other_job_index(const Pool *pool)
{
    return pool->other_job_index;
}

Submitter *pool_find_submitter(const Pool *pool, const char *name)
{
    return g_hash_table_lookup(pool->submitters_by_name, name);
}

Slot *pool_find_slot(Pool *pool, const char *name)
{
    if (pool->slots_by_name == NULL) {
        pool->slots_by_name = g_hash_table_new(g_str_hash, g_str_equal);
        for (guint i = 0; i < pool->slots->len; i++) {
            Slot *slot = pool->slots->pdata[i];
            if (slot->name != NULL)
                g_hash_table_replace(pool->slots_by_name, (void *)slot->name, slot);
        }
    }
    return g_hash_table_lookup(pool->slots_by_name, name);
}

GPtrArray *pool_significant_names(const Pool *pool)
{
    GPtrArray *names = g_ptr_array_new();
    for (guint i = 0; i < pool->job_words.settled; i++) {
        const Name *name = ((const TargetRef *)pool->job_words.words->pdata[i])->name;
        if (name != NULL && !g_ptr_array_find(names, name, NULL))
            g_ptr_array_add(names, (void *)name);
    }
    return names;
}
