#include "negotiator/match/index/device-lists.h"

const Name *counted_list_name(const Expr *expr, const Ad *ad, MatchSide side)
{
    if (expr_kind(expr) != EXPR_CALL || expr_child_count(expr) != 2 ||
        !name_equal(expr_name(expr), NAME("countMatches")))
        return NULL;
    const Expr *list = expr_child(expr, 1);
    ReferenceKind kind = reference_kind(list, ad);
    if (kind == REFERS_ELSEWHERE || name_is_special(expr_name(list)) || figure_bit(expr_name(list)) != 0)
        return NULL;
    if (side == SIDE_SLOT)
        return kind != REFERS_TARGET ? expr_name(list)->key : NULL;
    bool in_slot =
        kind == REFERS_TARGET || (kind == REFERS_UNSCOPED && ad_lookup(ad, expr_name(list)) == NULL);
    return in_slot ? expr_name(list)->key : NULL;
}

/* A job looks for an item among its own attributes first. */
static bool may_be_hidden(PartialEvaluator *partial, const Scope *slot, const Name *item)
{
    if (find_override(slot, item) != NULL)
        return true;
    if (is_device_name(item) && !partial->matcher->classes->jobs_name_devices)
        return false;
    return name_is_special(item) || figure_bit(item) != 0 || partial_side_has(partial, SIDE_JOB, item);
}

const Expr *device_list(PartialEvaluator *partial, const Scope *slot, const Name *name)
{
    const Expr *list = find_override(slot, name) == NULL ? ad_lookup(slot->ad, name) : NULL;
    if (list == NULL || expr_kind(list) != EXPR_LIST)
        return NULL;
    for (size_t i = 0; i < expr_child_count(list); i++) {
        const Expr *item = expr_child(list, i);
        if (device_of(slot->ad, item) == NULL ||
            (expr_kind(item) == EXPR_REFERENCE && may_be_hidden(partial, slot, expr_name(item))))
            return NULL;
    }
    return list;
}

static GHashTable *names_in_jobs_and_knobs(const Matcher *matcher)
{
    References refs = {0};
    references_start(&refs, NULL);
    for (RankLevel level = 0; level < RANK_COUNT; level++)
        references_add_expr(&refs, rank_knob(matcher->policy, level), FOLLOW_BOTH_ADS);
    g_autoptr(GHashTable) walked = g_hash_table_new(NULL, NULL);
    for (guint i = 0; i < matcher->classes->of_jobs->len; i++) {
        const Signature *job = ((const JobClass *)matcher->classes->of_jobs->pdata[i])->signature;
        for (const Lookup *lookup = job->lookups; lookup < job->lookups + job->lookup_count; lookup++)
            if (expr_traits(lookup->expr) != 0 && g_hash_table_add(walked, (void *)lookup->expr))
                references_add_expr(&refs, lookup->expr, FOLLOW_BOTH_ADS);
    }
    GHashTable *names = g_hash_table_new_full(NULL, NULL, (GDestroyNotify)name_unref, NULL);
    for (uint32_t i = 0; i < refs.lookup_count; i++)
        g_hash_table_add(names, (void *)name_ref(refs.lookups[i].name));
    references_clear(&refs);
    return names;
}

static bool may_be_read(PartialEvaluator *partial, const Name *property)
{
    if (partial->names_in_jobs == NULL)
        partial->names_in_jobs = names_in_jobs_and_knobs(partial->matcher);
    for (uint32_t i = 0; i < partial->refs.lookup_count; i++)
        if (partial->refs.lookups[i].name == property->key)
            return true;
    return g_hash_table_contains(partial->names_in_jobs, property->key);
}

static size_t add_properties(PartialEvaluator *partial, const Ad *device, uintptr_t *key, size_t length)
{
    const Name *name = NULL;
    const Expr *value = NULL;
    for (AdIter iter = {.ad = device}; ad_iter_next(&iter, &name, &value);) {
        if (may_be_read(partial, name)) {
            key[length++] = (uintptr_t)name->key;
            key[length++] = (uintptr_t)partial_canonical(partial, value);
        }
    }
    key[length++] = 0;
    return length;
}

/* Devices of one kind have the same names, and differ only in what is not read, such as their ids. */
static bool is_like(const Ad *device, const Ad *last, const uintptr_t *key_of_last)
{
    if (last == NULL || device->layout != last->layout || device->base != NULL || last->base != NULL)
        return false;
    for (; *key_of_last != 0; key_of_last += 2)
        if (!ads_agree_on(device, last, (const Name *)*key_of_last))
            return false;
    return true;
}

/* A zero starts the list, and ends each device. */
size_t device_list_add_to_key(PartialEvaluator *partial, const Ad *slot, const Expr *list, size_t length)
{
    partial_key(partial, length + 1)[length] = 0;
    length++;
    const Ad *last = NULL;
    for (size_t i = 0, last_start = length; i < expr_child_count(list); i++) {
        const Ad *device = device_of(slot, expr_child(list, i));
        uintptr_t *key = partial_key(partial, length + 2 * ad_size(device) + 1);
        size_t start = length;
        if (is_like(device, last, key + last_start)) {
            memcpy(key + start, key + last_start, (start - last_start) * sizeof *key);
            length += start - last_start;
        } else {
            length = add_properties(partial, device, key, length);
        }
        last = device;
        last_start = start;
    }
    return length;
}
