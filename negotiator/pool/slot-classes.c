/* Sorting the slots that can make offers into classes by their expressions.
 *
 * Slots of a class have equal expressions wherever matching reads them, and equal Requirements and
 * consumption policies even if those are literals. So the index folds one slot's expressions for the whole
 * class. A slot costs a look in the layout cache, and the first of its layout and expressions a walk of
 * those. */
#include "negotiator/pool/hash.h"
#include "negotiator/pool/pool-private.h"
#include "negotiator/pool/prefetch.h"

#include <string.h>

static const ResourceList *listed_resources(PoolBatch *batch, const Ad *ad)
{
    Pool *pool = batch->pool;
    const Expr *expr = ad_lookup(ad, NAME("MachineResources"));
    if (batch->resources != NULL && expr == batch->resources_text && hash_unless_literal(expr) == 0)
        return batch->resources;
    const ResourceList *list = resource_list_of_slot(pool->evaluator, ad);
    g_hash_table_add(pool->slots.resource_lists, (void *)list);
    batch->resources_text = expr;
    return batch->resources = list;
}

static const ResourceList *resources_to_cut(PoolBatch *batch, const Slot *slot)
{
    if (!slot->partitionable)
        return NULL;
    const ResourceList *list = listed_resources(batch, slot->ad);
    bool is_cut = !batch->pool->policy->whole_slots || has_consumption_policy(slot->ad, list);
    return is_cut && list->count > 0 ? list : NULL;
}

static void follow_for_offers(Pool *pool, const Slot *slot, const SlotClass *kind)
{
    const ResourceList *resources = kind->resources;
    const MatchPolicy *policy = pool->policy;
    References *refs = &pool->refs;
    references_start(refs, slot->ad);
    if (kind->plain_devices)
        references_pass_over(refs, NAME("AvailableGPUs"));
    /* No guards in these: a request that the job lacks reads as 0. */
    for (uint32_t i = 0; resources != NULL && i < resources->count; i++) {
        references_add_attribute(refs, resources->items[i].consumption, FOLLOW_PLAIN);
        references_add_attribute(refs, resources->items[i].name, FOLLOW_PLAIN);
        references_add_target(refs, resources->items[i].request);
    }
    references_add_attribute(refs, NAME("Requirements"), FOLLOW_GUARDS);
    references_add_attribute(refs, NAME("SlotWeight"), FOLLOW_GUARDS);
    references_add_expr(refs, policy->pre_job_rank, FOLLOW_GUARDS);
    references_add_expr(refs, policy->post_job_rank, FOLLOW_GUARDS);
    if (slot->occupant != NULL) {
        references_add_attribute(refs, NAME("Rank"), FOLLOW_GUARDS);
        references_add_attribute(refs, NAME("CurrentRank"), FOLLOW_GUARDS);
        references_add_expr(refs, policy->preemption_requirements, FOLLOW_GUARDS);
        references_add_expr(refs, policy->preemption_rank, FOLLOW_GUARDS);
    }
}

/* An attribute that a job reads may read the job in turn, unless it is a literal. */
static void follow_if_computed(const TargetRef *attr, void *refs)
{
    if (attr->name == NULL)
        references_add_all(refs, FOLLOW_GUARDS);
    else if (hash_unless_literal(ad_lookup(((const References *)refs)->ad, attr->name)) != 0)
        references_add_attribute(refs, attr->name, FOLLOW_GUARDS);
}

static void follow_significant(const TargetRef *attr, void *refs)
{
    if (attr->name != NULL)
        references_add_attribute(refs, attr->name, FOLLOW_GUARDS);
}

/* A signature omits the attributes that its ad lacks, so pool_reads_variable() finds these among targets. */
static void note_variables(const MatchPolicy *policy, References *refs)
{
    for (const Lookup *lookup = refs->lookups; lookup < refs->lookups + refs->lookup_count; lookup++)
        if (lookup->expr == NULL && policy_varies(policy, lookup->name))
            references_add_target(refs, lookup->name);
}

/* The index takes these from one slot of a class for all, so here a literal's value counts. */
static uint64_t hash_terms(const Ad *slot, const ResourceList *resources)
{
    const Expr *requirements = ad_lookup(slot, NAME("Requirements"));
    uint64_t hash = requirements != NULL ? expr_hash(requirements) : 0;
    for (uint32_t i = 0; resources != NULL && i < resources->count; i++) {
        const Expr *amount = ad_lookup(slot, resources->items[i].consumption);
        hash = hash_step(hash, amount != NULL ? expr_hash(amount) : 0);
    }
    return hash;
}

/* What tells classes apart besides their signatures. */
static SlotClass kind_of_class(PoolBatch *batch, const Slot *slot)
{
    const ResourceList *resources = resources_to_cut(batch, slot);
    return (SlotClass){.resources = resources,
                       .terms = hash_terms(slot->ad, resources),
                       .occupied = slot->occupant != NULL,
                       .plain_devices = !batch->pool->classes.jobs_name_devices &&
                                        ((slot->slot_class != NULL && slot->slot_class->plain_devices) ||
                                         lists_plain_devices(slot->ad))};
}

static uint64_t hash_kind(const SlotClass *kind)
{
    return kind->terms + (uintptr_t)kind->resources + kind->occupied + 2U * kind->plain_devices;
}

static bool is_of_kind(const SlotClass *slot_class, const SlotClass *kind)
{
    return slot_class->resources == kind->resources && slot_class->terms == kind->terms &&
           slot_class->occupied == kind->occupied && slot_class->plain_devices == kind->plain_devices;
}

/* The cache entry also holds the literals that jobs read, which are not part of the slot class. */
static SlotClass *read_slot_class(PoolBatch *batch, CachedRefs *cached, const Slot *slot,
                                  const SlotClass *kind)
{
    Pool *pool = batch->pool;
    References *refs = &pool->refs;
    follow_for_offers(pool, slot, kind);
    uint32_t lookups_for_offers = refs->lookup_count;
    significant_visit(&pool->significant.of_slots, slot->ad, follow_if_computed, refs);
    bool read_by_jobs = refs->lookup_count > lookups_for_offers;
    note_variables(pool->policy, refs);
    const RefSet *set = layout_cache_record(&batch->cache, cached, refs);
    significant_visit(&pool->significant.of_slots, slot->ad, follow_significant, refs);
    layout_cache_record(&batch->cache, cached, refs);

    Signature *signature = signature_acquire(&pool->signatures.slot_classes, set, hash_kind(kind));
    SlotClass *slot_class = signature->record;
    if (signature->users == 1) {
        uint32_t index = slot_class->index;
        *slot_class = *kind;
        slot_class->index = index;
        slot_class->signature = signature;
    }
    slot_class->read_by_jobs |= read_by_jobs;
    return slot_class;
}

/* A slot with a new layout is often like the last one that was walked, as where each names its own GPUs. */
static bool adopt_last_read(PoolBatch *batch, const Ad *ad, uint64_t variant)
{
    References *refs = &batch->pool->refs;
    for (Lookup *lookup = refs->lookups; lookup < refs->lookups + refs->lookup_count; lookup++) {
        const Expr *expr = ad_lookup(ad, lookup->name);
        if (!lookups_agree(lookup->expr, expr, true))
            return false;
        lookup->expr = expr;
    }
    refs->ad = ad;
    if (!layout_cache_has_seen(&batch->cache, ad))
        return true;
    CachedRefs *cached = layout_cache_add(&batch->cache, ad, variant);
    layout_cache_record(&batch->cache, cached, refs);
    cached->data = batch->last_read;
    return true;
}

static SlotClass *slot_class_acquire(PoolBatch *batch, const Slot *slot)
{
    const SlotClass kind = kind_of_class(batch, slot);
    /* Slot classes most often differ in these two. */
    uint64_t variant = hash_unless_literal(ad_lookup(slot->ad, NAME("Start"))) +
                       hash_unless_literal(ad_lookup(slot->ad, NAME("Rank"))) * 3 + hash_kind(&kind);
    CachedRefs *cached = layout_cache_find(&batch->cache, slot->ad, &variant);
    SlotClass *slot_class = cached != NULL ? cached->data : batch->last_read;
    if (slot_class != NULL && is_of_kind(slot_class, &kind) &&
        (cached != NULL || adopt_last_read(batch, slot->ad, variant))) {
        slot_class->signature->users++;
        return slot_class;
    }
    cached = layout_cache_add(&batch->cache, slot->ad, variant);
    cached->data = read_slot_class(batch, cached, slot, &kind);
    bool is_complete =
        !batch->pool->refs.whole && !significant_outnumber(&batch->pool->significant.of_slots, slot->ad);
    batch->last_read = is_complete ? cached->data : NULL;
    return cached->data;
}

uint32_t *slot_pass_number(const Slot *slot)
{
    return &slot_entry(slot)->pass_number;
}

void slot_class_join(PoolBatch *batch, SlotEntry *entry)
{
    entry->pass_number = 0;
    entry->slot.slot_class = slot_class_acquire(batch, &entry->slot);
    INVARIANT(signature_fits(entry->slot.slot_class->signature, entry->slot.ad));
    list_add(batch->pool->classes.offering, entry, offsetof(Slot, offering_at));
}

void slot_class_leave(Pool *pool, SlotEntry *entry)
{
    if (entry->slot.slot_class == NULL)
        return;
    list_remove(pool->classes.offering, entry, offsetof(Slot, offering_at));
    signature_release(&pool->signatures.slot_classes, g_steal_pointer(&entry->slot.slot_class)->signature);
}

/* By the batch's attributes, which have become significant. */
static bool may_change_class(PoolBatch *batch, const Slot *slot)
{
    const SlotClass *slot_class = slot->slot_class;
    if (slot_class->read_by_jobs || (slot_class->plain_devices && batch->pool->classes.jobs_name_devices))
        return true;
    const Expr *exprs[MAX_READER_ATTRS];
    attrs_read(&batch->attrs, slot->ad, exprs);
    for (size_t i = 0; i < batch->attrs.count; i++)
        if (hash_unless_literal(exprs[i]) != 0 && !slot_class_passes_over(slot_class, batch->attrs.names[i]))
            return true;
    return false;
}

void slot_classes_review(Pool *pool)
{
    const Name *names[MAX_READER_ATTRS];
    const SignificantAttrs *significant = &pool->significant.of_slots;
    size_t count = significant->settled - significant->first_new;
    bool all = count > MAX_READER_ATTRS;
    for (size_t i = 0; !all && i < count; i++) {
        names[i] = ((const TargetRef *)significant->attrs->pdata[significant->first_new + i])->name;
        all = names[i] == NULL;
    }
    g_autoptr(PoolBatch) batch = batch_new(pool, names, count);
    for (guint i = 0; i < pool->classes.offering->len; i++) {
        prefetch_slots_after(pool->classes.offering, i);
        SlotEntry *entry = pool->classes.offering->pdata[i];
        SlotClass *old = entry->slot.slot_class;
        if (!all && !may_change_class(batch, &entry->slot))
            continue;
        entry->slot.slot_class = slot_class_acquire(batch, &entry->slot);
        signature_release(&pool->signatures.slot_classes, old->signature);
    }
}
