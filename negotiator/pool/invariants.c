/* What holds of a prepared pool, checked by counting everything again. For test builds only. */
#include "negotiator/pool/pool-private.h"

#ifdef CHECK_INVARIANTS

bool signature_fits(const Signature *signature, const Ad *ad)
{
    for (const Lookup *lookup = signature->lookups; lookup < signature->lookups + signature->lookup_count;
         lookup++)
        g_assert(lookups_agree(lookup->expr, ad_lookup(ad, lookup->name), signature->any_literal));
    return true;
}

static void check_places(const GPtrArray *list, size_t offset)
{
    for (guint i = 0; i < list->len; i++)
        g_assert(G_STRUCT_MEMBER(uint32_t, list->pdata[i], offset) == i);
}

typedef struct {
    const Signature *signature;
    const Ad *ad;
    const SlotClass *slot_class; /* NULL for a job */
} ClassMember;

/* A class that lacks a significant attribute may hold ads that differ in it. */
static void check_significant(const TargetRef *attr, void *data)
{
    const ClassMember *member = data;
    const Signature *signature = member->signature;
    const Expr *expr = attr->name != NULL ? ad_lookup(member->ad, attr->name) : NULL;
    if (expr == NULL || (signature->any_literal && expr_kind(expr) == EXPR_LITERAL) ||
        (attr->guard != NULL && ad_lookup(member->ad, attr->guard) == NULL))
        return;
    if (member->slot_class != NULL && slot_class_passes_over(member->slot_class, attr->name))
        return;
    uint32_t i = 0;
    while (i < signature->lookup_count && signature->lookups[i].name != attr->name)
        i++;
    g_assert(i < signature->lookup_count);
}

/* The pool's figures, counted again. */
typedef struct {
    SubmitterEntry *submitters; /* by index */
    GHashTable *users;          /* by Signature or SignificantAttr */
} Recount;

static guint users_of(const Recount *recount, const void *used)
{
    return GPOINTER_TO_UINT(g_hash_table_lookup(recount->users, used));
}

static void add_users(Recount *recount, void *used, guint count)
{
    if (used != NULL)
        g_hash_table_insert(recount->users, used, GUINT_TO_POINTER(users_of(recount, used) + count));
}

static void recount_slots(const Pool *pool, Recount *recount)
{
    ExactSum size = {0};
    guint offering = 0, holders = 0;
    for (guint i = 0; i < pool->slots.all->len; i++) {
        const Slot *slot = pool->slots.all->pdata[i];
        sum_add(&size, slot->weight, slot->counted);
        if (slot->occupant != NULL) {
            SubmitterEntry *occupant = &recount->submitters[slot->occupant->index];
            sum_add(&occupant->usage, slot_charge(slot), 1);
            occupant->submitter.slot_count++;
        }
        if (slot->claimant != slot->occupant)
            recount->submitters[slot->claimant->index].pending_claims++;
        holders += slot_entry(slot)->holder_at != NOWHERE;
        g_assert((slot->slot_class != NULL) == (slot->offering_at != NOWHERE));
        if (slot->slot_class == NULL)
            continue;
        offering++;
        add_users(recount, slot->slot_class->signature, 1);
        significant_visit(&pool->significant.of_slots, slot->ad, check_significant,
                          &(ClassMember){slot->slot_class->signature, slot->ad, slot->slot_class});
        g_assert(slot->slot_class->plain_devices ==
                 (lists_plain_devices(slot->ad) && !pool->classes.jobs_name_devices));
    }
    g_assert(size.units == pool->slots.size.units);
    g_assert(offering == pool->classes.offering->len && holders == pool->slots.limit_holders->len);
}

static void recount_job(Recount *recount, const JobEntry *entry, const Submitter *demander)
{
    add_users(recount, entry->peers, 1);
    if (demander != NULL) {
        recount->submitters[demander->index].submitter.demand_count++;
        sum_add(&recount->submitters[demander->index].demand_cpus, entry->cpus, 1);
    }
}

static void recount_jobs(const Pool *pool, Recount *recount)
{
    for (guint i = 0; i < pool->jobs.others->len; i++) {
        const JobEntry *entry = pool->jobs.others->pdata[i];
        g_assert(entry->stage == JOB_OTHER && entry->position == i && entry->job.autocluster == NULL);
        recount_job(recount, entry, g_hash_table_lookup(pool->jobs.left_out, entry));
    }
    for (guint i = 0; i < pool->submitters.all->len; i++) {
        const Submitter *submitter = pool->submitters.all->pdata[i];
        for (uint32_t r = 0; r < submitter->run_count; r++) {
            const JobRun *run = &submitter->runs[r];
            add_users(recount, run->autocluster->signature, run->count);
            recount->submitters[i].submitter.idle_count += run->count;
            for (Job *const *job = run->jobs; job < run->jobs + run->count; job++) {
                g_assert(job_entry(*job)->stage == JOB_QUEUED && (*job)->submitter == submitter);
                recount_job(recount, job_entry(*job), run->autocluster->parallel ? NULL : submitter);
            }
        }
    }
    const GPtrArray *autoclusters = pool_autoclusters(pool);
    for (guint i = 0; i < autoclusters->len; i++) {
        const Autocluster *autocluster = autoclusters->pdata[i];
        add_users(recount, autocluster->job_class->signature, 1);
        significant_visit(&pool->significant.of_jobs, autocluster->ad, check_significant,
                          &(ClassMember){autocluster->job_class->signature, autocluster->ad, NULL});
        g_assert(pool->classes.jobs_name_devices || !has_device_name(autocluster->ad));
    }
}

static void check_submitter(const Pool *pool, const SubmitterEntry *entry, const SubmitterEntry *counted)
{
    const Submitter *submitter = &entry->submitter;
    g_assert(pool_find_submitter(pool, submitter->name) == submitter && idle_queue_is_sound(&entry->queue));
    g_assert(submitter->slot_count == counted->submitter.slot_count);
    g_assert(submitter->idle_count == counted->submitter.idle_count);
    g_assert(submitter->demand_count == counted->submitter.demand_count);
    g_assert(entry->pending_claims == counted->pending_claims);
    g_assert(submitter->usage == sum_total(&counted->usage));
    g_assert(submitter->demand_cpus == sum_total(&counted->demand_cpus));
}

static void check_signatures(const SignatureTable *table, Recount *recount)
{
    check_places(table->records, 0);
    g_assert(table->records->len == g_hash_table_size(table->signatures));
    GHashTableIter iter;
    g_hash_table_iter_init(&iter, table->signatures);
    for (void *key = NULL; g_hash_table_iter_next(&iter, &key, NULL);) {
        const Signature *signature = key;
        g_assert(signature->users > 0 && signature->users == users_of(recount, signature));
        for (uint32_t i = 0; i < signature->attr_count; i++)
            add_users(recount, signature->attrs[i], 1);
    }
}

/* The policy's own uses, which last as long as the pool, are not counted again. */
static void check_attrs(const SignificantAttrs *significant, const Recount *recount)
{
    g_assert(significant->settled == significant->attrs->len);
    for (guint i = 0; i < significant->attrs->len; i++) {
        const SignificantAttr *attr = significant->attrs->pdata[i];
        g_assert(attr->users >= users_of(recount, attr));
    }
}

bool pool_is_sound(const Pool *pool)
{
    const GPtrArray *submitters = pool->submitters.all;
    g_assert(pool->slots.pending->len == 0 && pool->jobs.pending->len == 0);
    check_places(pool->slots.all, offsetof(Slot, index));
    check_places(pool->classes.offering, offsetof(Slot, offering_at));
    check_places(pool->slots.limit_holders, offsetof(SlotEntry, holder_at));
    check_places(submitters, offsetof(Submitter, index));

    g_autofree SubmitterEntry *counted = g_new0(SubmitterEntry, submitters->len);
    g_autoptr(GHashTable) users = g_hash_table_new(NULL, NULL);
    Recount recount = {counted, users};
    recount_slots(pool, &recount);
    recount_jobs(pool, &recount);
    for (guint i = 0; i < submitters->len; i++)
        check_submitter(pool, submitters->pdata[i], &counted[i]);
    check_signatures(&pool->signatures.slot_classes, &recount);
    check_signatures(&pool->signatures.job_classes, &recount);
    check_signatures(&pool->signatures.autoclusters, &recount);
    check_signatures(&pool->signatures.peers, &recount);
    check_attrs(&pool->significant.of_jobs, &recount);
    check_attrs(&pool->significant.of_slots, &recount);
    check_attrs(&pool->significant.of_peers, &recount);
    return true;
}

#endif
