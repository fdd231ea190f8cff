/* Sorting the slots that can make offers into families by their expressions. */
#include "negotiator/match/hash.h"
#include "negotiator/match/matcher.h"
#include "negotiator/pool/pool-private.h"

#include <string.h>

static const ResourceList *resources_to_cut(Pool *pool, const Slot *slot)
{
    if (!slot->partitionable)
        return NULL;
    const char *text = resource_list_text(pool->evaluator, slot->ad);
    ResourceList *list = g_hash_table_lookup(pool->resource_lists, text);
    if (list == NULL) {
        list = resource_list_parse(text);
        g_hash_table_insert(pool->resource_lists, g_strdup(text), list);
    }
    for (uint32_t i = 0; pool->policy->whole_slots && i < list->count; i++)
        if (ad_lookup(slot->ad, list->items[i].consumption) == NULL)
            return NULL;
    return list->count > 0 ? list : NULL;
}

static bool is_computed(const Ad *ad, const Name *name)
{
    const Expr *expr = ad_lookup(ad, name);
    return expr != NULL && expr_kind(expr) != EXPR_LITERAL;
}

/* An attribute that a job reads may read the job in turn, unless it is a literal. */
static uint32_t count_wanted(const Pool *pool, const Ad *ad, guint first_word, Reach *reach)
{
    uint32_t count = 0;
    for (guint i = first_word; i < pool->slot_words.settled; i++) {
        const Name *name = ((const Mention *)pool->slot_words.words->pdata[i])->name;
        if (name != NULL && !is_computed(ad, name))
            continue;
        count++;
        if (reach != NULL && name != NULL)
            reach_attribute(reach, name, REACH_GUARDS);
        else if (reach != NULL)
            reach_everything(reach, REACH_GUARDS);
    }
    return count;
}

static uint32_t reach_slot(Pool *pool, const Slot *slot, const ResourceList *resources)
{
    const MatchPolicy *policy = pool->policy;
    Reach *reach = &pool->reach;
    reach_start(reach, slot->ad);
    /* No guards in these: a request that the job lacks reads as 0. */
    for (uint32_t i = 0; resources != NULL && i < resources->count; i++) {
        reach_attribute(reach, resources->items[i].consumption, REACH_PLAIN);
        reach_attribute(reach, resources->items[i].name, REACH_PLAIN);
        reach_mention(reach, resources->items[i].request);
    }
    reach_attribute(reach, NAME("Requirements"), REACH_GUARDS);
    reach_attribute(reach, NAME("SlotWeight"), REACH_GUARDS);
    reach_expr(reach, policy->pre_job_rank, REACH_GUARDS);
    reach_expr(reach, policy->post_job_rank, REACH_GUARDS);
    if (slot->occupant != NULL) {
        reach_attribute(reach, NAME("Rank"), REACH_GUARDS);
        reach_attribute(reach, NAME("CurrentRank"), REACH_GUARDS);
        reach_expr(reach, policy->preemption_requirements, REACH_GUARDS);
        reach_expr(reach, policy->preemption_rank, REACH_GUARDS);
    }
    return count_wanted(pool, slot->ad, 0, reach);
}

static SlotFamily *acquire_family(Pool *pool, const Slot *slot, const ResourceList *resources)
{
    uint32_t wanted_count = reach_slot(pool, slot, resources);
    const Reach *reach = &pool->reach;
    bool occupied = slot->occupant != NULL;
    Closure *closure = closure_acquire(&pool->family_table, reach, 0, (uintptr_t)resources + occupied);
    SlotFamily *family = closure->data;
    if (family == NULL) {
        family = closure->data = g_new(SlotFamily, 1);
        *family = (SlotFamily){
            .closure = closure, .resources = resources, .occupied = occupied, .recent_row = NOWHERE};
        /* With every attribute read, a slot could pass these tests and still have more. */
        if (!reach->whole) {
            family->tests = g_memdup2(reach->lookups, reach->lookup_count * sizeof(Lookup));
            family->test_count = reach->lookup_count;
        }
        list_add(pool->families, family, offsetof(SlotFamily, index));
    }
    family->wanted_count = wanted_count;
    return family;
}

static bool belongs(const Pool *pool, const SlotFamily *family, const Slot *slot,
                    const ResourceList *resources)
{
    if (family->resources != resources || family->occupied != (slot->occupant != NULL))
        return false;
    for (const Lookup *test = family->tests; test < family->tests + family->test_count; test++)
        if (!lookups_agree(test->expr, ad_lookup(slot->ad, test->name), true))
            return false;
    return count_wanted(pool, slot->ad, 0, NULL) == family->wanted_count;
}

/* The attributes in which families most often differ choose the row of recent families to try. */
static uint32_t recent_row(const Slot *slot)
{
    const Name *const telling[] = {NAME("Start"), NAME("Rank")};
    uint64_t hash = slot->occupant != NULL;
    for (size_t i = 0; i < G_N_ELEMENTS(telling); i++) {
        const Expr *expr = ad_lookup(slot->ad, telling[i]);
        if (expr != NULL && expr_kind(expr) != EXPR_LITERAL)
            hash = hash_step(hash, expr_hash(expr));
    }
    return hash % RECENT_ROWS;
}

static void forget_recent(Pool *pool, SlotFamily *family)
{
    for (size_t way = 0; family->recent_row != NOWHERE && way < RECENT_WAYS; way++)
        if (pool->recent[family->recent_row][way] == family)
            pool->recent[family->recent_row][way] = NULL;
    family->recent_row = NOWHERE;
}

static SlotFamily *find_family(Pool *pool, const Slot *slot)
{
    const ResourceList *resources = resources_to_cut(pool, slot);
    uint32_t row = recent_row(slot);
    SlotFamily **recent = pool->recent[row];
    for (size_t way = 0; way < RECENT_WAYS; way++) {
        if (recent[way] != NULL && belongs(pool, recent[way], slot, resources)) {
            recent[way]->closure->users++;
            return recent[way];
        }
    }
    SlotFamily *family = acquire_family(pool, slot, resources);
    forget_recent(pool, family);
    if (family->tests != NULL) {
        memmove(recent + 1, recent, (RECENT_WAYS - 1) * sizeof(SlotFamily *));
        recent[0] = family;
        family->recent_row = row;
    }
    return family;
}

void family_join(Pool *pool, SlotEntry *entry)
{
    entry->family = find_family(pool, &entry->slot);
    list_add(pool->offering, entry, offsetof(SlotEntry, offering_at));
}

static void release_family(Pool *pool, SlotFamily *family)
{
    Closure *closure = family->closure;
    if (closure->users == 1) {
        forget_recent(pool, family);
        list_remove(pool->families, family, offsetof(SlotFamily, index));
        g_free(family->tests);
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

void families_review(Pool *pool, guint first_new_word)
{
    memset(pool->recent, 0, sizeof pool->recent);
    for (guint i = 0; i < pool->offering->len; i++) {
        SlotEntry *entry = pool->offering->pdata[i];
        SlotFamily *old = entry->family;
        if (old->wanted_count == 0 && count_wanted(pool, entry->slot.ad, first_new_word, NULL) == 0)
            continue;
        entry->family = find_family(pool, &entry->slot);
        release_family(pool, old);
    }
}
