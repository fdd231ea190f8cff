/* Sorting the slots that can make offers into families by their expressions. */
#include "negotiator/pool/hash.h"
#include "negotiator/pool/pool-private.h"

#include <string.h>

static const ResourceList *listed_resources(Batch *batch, const Ad *ad)
{
    Pool *pool = batch->pool;
    const Expr *expr = ad_lookup(ad, NAME("MachineResources"));
    if (batch->resources != NULL && expr == batch->resources_text && hash_unless_literal(expr) == 0)
        return batch->resources;
    const char *text = resource_list_text(pool->evaluator, ad);
    ResourceList *list = g_hash_table_lookup(pool->resource_lists, text);
    if (list == NULL) {
        list = resource_list_parse(text);
        g_hash_table_insert(pool->resource_lists, g_strdup(text), list);
    }
    batch->resources_text = expr;
    return batch->resources = list;
}

static const ResourceList *resources_to_cut(Batch *batch, const Slot *slot)
{
    if (!slot->partitionable)
        return NULL;
    const Pool *pool = batch->pool;
    const ResourceList *list = listed_resources(batch, slot->ad);
    for (uint32_t i = 0; pool->policy->whole_slots && i < list->count; i++)
        if (ad_lookup(slot->ad, list->items[i].consumption) == NULL)
            return NULL;
    return list->count > 0 ? list : NULL;
}

static void reach_for_offers(Pool *pool, const Slot *slot, const ResourceList *resources)
{
    const MatchPolicy *policy = pool->policy;
    References *refs = &pool->refs;
    references_start(refs, slot->ad);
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
static void reach_if_computed(const TargetRef *word, void *refs)
{
    if (word->name == NULL)
        references_add_all(refs, FOLLOW_GUARDS);
    else if (hash_unless_literal(ad_lookup(((const References *)refs)->ad, word->name)) != 0)
        references_add_attribute(refs, word->name, FOLLOW_GUARDS);
}

static void reach_word(const TargetRef *word, void *refs)
{
    if (word->name != NULL)
        references_add_attribute(refs, word->name, FOLLOW_GUARDS);
}

/* The index takes these from one slot of a family for all, so here a literal's value counts. */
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

/* The reading also holds the literals that jobs read, which are not part of the family. */
static SlotFamily *read_family(Batch *batch, Reading *reading, const Slot *slot,
                               const ResourceList *resources, uint64_t terms)
{
    Pool *pool = batch->pool;
    References *refs = &pool->refs;
    reach_for_offers(pool, slot, resources);
    uint32_t lookups_for_offers = refs->lookup_count;
    vocabulary_visit(&pool->slot_words, slot->ad, reach_if_computed, refs);
    bool read_by_jobs = refs->lookup_count > lookups_for_offers;
    const Findings *findings = reading_record(&batch->readings, reading, refs);
    vocabulary_visit(&pool->slot_words, slot->ad, reach_word, refs);
    reading_record(&batch->readings, reading, refs);

    bool occupied = slot->occupant != NULL;
    Closure *closure =
        closure_acquire(&pool->family_table, findings, terms + (uintptr_t)resources + occupied);
    if (closure->data == NULL) {
        SlotFamily *family = closure->data = g_new(SlotFamily, 1);
        *family =
            (SlotFamily){.closure = closure, .resources = resources, .terms = terms, .occupied = occupied};
        list_add(pool->families, family, offsetof(SlotFamily, index));
    }
    SlotFamily *family = closure->data;
    family->read_by_jobs |= read_by_jobs;
    return family;
}

static SlotFamily *acquire_family(Batch *batch, const Slot *slot)
{
    const ResourceList *resources = resources_to_cut(batch, slot);
    bool occupied = slot->occupant != NULL;
    uint64_t terms = hash_terms(slot->ad, resources);
    /* Families most often differ in these two. */
    uint64_t variant = hash_unless_literal(ad_lookup(slot->ad, NAME("Start"))) +
                       hash_unless_literal(ad_lookup(slot->ad, NAME("Rank"))) * 3 + (uintptr_t)resources +
                       occupied + terms;
    Reading *reading = readings_recall(&batch->readings, slot->ad, variant);
    SlotFamily *family = reading != NULL ? reading->data : NULL;
    if (family != NULL && family->resources == resources && family->terms == terms &&
        family->occupied == occupied) {
        family->closure->users++;
        return family;
    }
    reading = readings_add(&batch->readings, slot->ad, variant);
    return reading->data = read_family(batch, reading, slot, resources, terms);
}

void family_join(Batch *batch, SlotEntry *entry)
{
    entry->family = acquire_family(batch, &entry->slot);
    list_add(batch->pool->offering, entry, offsetof(SlotEntry, offering_at));
}

static void release_family(Pool *pool, SlotFamily *family)
{
    Closure *closure = family->closure;
    if (closure->users == 1) {
        list_remove(pool->families, family, offsetof(SlotFamily, index));
        g_free(family);
    }
    closure_release(&pool->family_table, closure);
}

void family_leave(Pool *pool, SlotEntry *entry)
{
    if (entry->family == NULL)
        return;
    list_remove(pool->offering, entry, offsetof(SlotEntry, offering_at));
    release_family(pool, g_steal_pointer(&entry->family));
}

static bool has_computed_word(Batch *batch, const Ad *ad)
{
    const Expr *facts[MAX_FACTS];
    facts_read(&batch->facts, ad, facts);
    for (size_t i = 0; i < batch->facts.count; i++)
        if (hash_unless_literal(facts[i]) != 0)
            return true;
    return false;
}

void families_review(Pool *pool, guint first_new_word)
{
    const Name *names[MAX_FACTS];
    size_t count = pool->slot_words.settled - first_new_word;
    bool all = count > MAX_FACTS;
    for (size_t i = 0; !all && i < count; i++) {
        names[i] = ((const TargetRef *)pool->slot_words.words->pdata[first_new_word + i])->name;
        all = names[i] == NULL;
    }
    g_autoptr(Batch) batch = batch_new(pool, names, count);
    for (guint i = 0; i < pool->offering->len; i++) {
        SlotEntry *entry = pool->offering->pdata[i];
        SlotFamily *old = entry->family;
        if (!all && !old->read_by_jobs && !has_computed_word(batch, entry->slot.ad))
            continue;
        entry->family = acquire_family(batch, &entry->slot);
        release_family(pool, old);
    }
}
