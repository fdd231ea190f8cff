#include "negotiator/pool/layout-cache.h"

#include "negotiator/pool/hash.h"
#include "negotiator/pool/submitter-figures.h"

#include <stdlib.h>
#include <string.h>

enum {
    MAX_TRIES = 8,
    FEW_LOOKUPS = 48,
};

static const AdLayout *base_layout(const Ad *ad)
{
    return ad->base != NULL ? ad->base->layout : NULL;
}

static uint64_t hash_layouts(const Ad *ad)
{
    return hash_step((uintptr_t)ad->layout << 16, (uintptr_t)base_layout(ad));
}

static AttrPlace find_place(const Ad *ad, const Name *name)
{
    if (!any_layout_has(name))
        return NO_PLACE;
    int position = ad_layout_find(ad->layout, name);
    if (position >= 0 || ad->base == NULL)
        return position;
    return -2 - ad_layout_find(ad->base->layout, name);
}

static inline const Expr *expr_at(const Ad *ad, AttrPlace place)
{
    if (place >= 0)
        return ad->values[place];
    return place != NO_PLACE ? ad->base->values[-2 - place] : NULL;
}

void attrs_read(AttrReader *reader, const Ad *ad, const Expr **exprs)
{
    __auto_type row = &reader->rows[hash_layouts(ad) % CACHE_ROWS];
    if (row->own != ad->layout || row->base != base_layout(ad)) {
        row->own = ad->layout;
        row->base = base_layout(ad);
        for (size_t i = 0; i < reader->count; i++)
            row->places[i] = find_place(ad, reader->names[i]);
    }
    for (size_t i = 0; i < reader->count; i++)
        exprs[i] = expr_at(ad, row->places[i]);
}

static CachedRefs **row_of(LayoutCache *cache, const Ad *ad, uint64_t variant)
{
    return &cache->rows[hash_step(hash_layouts(ad), variant) % G_N_ELEMENTS(cache->rows)];
}

static bool is_undefined(const Expr *expr)
{
    return expr_kind(expr) == EXPR_LITERAL && expr_literal(expr).type == VALUE_UNDEFINED;
}

/* Whether references.c finds the same in both. Of constants it reads only `undefined`, and eval()'s text. */
static bool refer_alike(const Expr *a, const Expr *b)
{
    if (a == b || a == NULL || b == NULL || expr_traits(a) != expr_traits(b))
        return a == b;
    if (!(expr_traits(a) & EXPR_READS_NAMES))
        return is_undefined(a) == is_undefined(b);
    if (expr_kind(a) == EXPR_AD || (expr_traits(a) & EXPR_READS_ANY_NAME))
        return expr_equal(a, b);
    if (expr_kind(a) != expr_kind(b) || expr_operator(a) != expr_operator(b) ||
        expr_name(a) != expr_name(b) || expr_child_count(a) != expr_child_count(b))
        return false;
    for (size_t i = 0; i < expr_child_count(a); i++)
        if (!refer_alike(expr_child(a, i), expr_child(b, i)))
            return false;
    return true;
}

/* Where each job names its machine, the same few thousand expressions come again and again. */
static bool is_alike(LayoutCache *cache, Lookup *lookup, const Expr *expr)
{
    if (cache->known_alike == NULL)
        cache->known_alike = g_hash_table_new(NULL, NULL);
    if (g_hash_table_lookup(cache->known_alike, expr) == lookup)
        return true;
    if (!refer_alike(lookup->expr, expr))
        return false;
    g_hash_table_insert(cache->known_alike, (void *)expr, lookup);
    return true;
}

void layout_cache_clear(LayoutCache *cache)
{
    region_clear(&cache->region);
    g_clear_pointer(&cache->known_alike, g_hash_table_unref);
}

/* 0 if the entry holds for the ad, or else a hash of the first expression that differs. Each expression that
 * agrees takes the old one's place, so the next ad's is likely to be the very same. */
static inline uint64_t first_difference(LayoutCache *cache, CachedRefs *cached, const Ad *ad,
                                        bool any_constants)
{
    for (uint32_t part = 0; part < cached->part_count; part++) {
        RefSet *set = &cached->parts[part];
        set->ad = ad;
        for (uint32_t i = 0; i < set->lookup_count; i++) {
            const Expr *expr = expr_at(ad, cached->places[part][i]);
            if (!lookups_agree(set->lookups[i].expr, expr, true) &&
                !(any_constants && is_alike(cache, &set->lookups[i], expr)))
                return hash_step(set->lookups[i].name->hash, hash_unless_literal(expr)) | 1;
            set->lookups[i].expr = expr;
        }
    }
    return 0;
}

static bool has_layouts_of(const CachedRefs *cached, const Ad *ad)
{
    return cached->own == ad->layout && cached->base == base_layout(ad);
}

static CachedRefs *find_variant(LayoutCache *cache, const Ad *ad, uint64_t variant)
{
    CachedRefs *cached = *row_of(cache, ad, variant);
    for (int tries = 0; cached != NULL && tries < MAX_TRIES; tries++, cached = cached->next)
        if (cached->variant == variant && has_layouts_of(cached, ad))
            return cached;
    return NULL;
}

/* What tells an ad from one entry leads to the next, so the entries form a tree of decisions. */
CachedRefs *layout_cache_find(LayoutCache *cache, const Ad *ad, uint64_t *variant)
{
    for (int tries = 0; tries < MAX_TRIES; tries++) {
        CachedRefs *cached = find_variant(cache, ad, *variant);
        uint64_t difference = cached != NULL ? first_difference(cache, cached, ad, false) : 0;
        if (difference == 0)
            return cached;
        *variant = hash_step(*variant, difference) << 1 | (*variant & 1);
    }
    return NULL;
}

CachedRefs *layout_cache_find_alike(LayoutCache *cache, const Ad *ad, uint64_t variant)
{
    for (size_t i = 0; i < G_N_ELEMENTS(cache->newest) && cache->newest[i] != NULL; i++) {
        CachedRefs *cached = cache->newest[i];
        if (has_layouts_of(cached, ad) && (cached->variant & 1) == (variant & 1) &&
            first_difference(cache, cached, ad, true) == 0)
            return cached;
    }
    return NULL;
}

bool layout_cache_has_seen(LayoutCache *cache, const Ad *ad)
{
    uint64_t hash = hash_layouts(ad), *seen = &cache->seen[hash % G_N_ELEMENTS(cache->seen)];
    bool has_seen = *seen == hash;
    *seen = hash;
    return has_seen;
}

CachedRefs *layout_cache_add(LayoutCache *cache, const Ad *ad, uint64_t variant)
{
    CachedRefs **row = row_of(cache, ad, variant);
    CachedRefs *cached = region_allocate(&cache->region, sizeof *cached);
    *cached = (CachedRefs){.next = *row, .own = ad->layout, .base = base_layout(ad), .variant = variant};
    memmove(cache->newest + 1, cache->newest, sizeof cache->newest - sizeof(CachedRefs *));
    return cache->newest[0] = *row = cached;
}

static int compare_lookups(const void *left, const void *right)
{
    uintptr_t a = (uintptr_t)((const Lookup *)left)->name;
    uintptr_t b = (uintptr_t)((const Lookup *)right)->name;
    return (a > b) - (a < b);
}

/* Most ads have a few dozen, for which qsort() is far slower. */
static void sort_lookups(Lookup *lookups, uint32_t count)
{
    if (count > FEW_LOOKUPS) {
        qsort(lookups, count, sizeof(Lookup), compare_lookups);
        return;
    }
    for (uint32_t sorted = 1; sorted < count; sorted++) {
        Lookup next = lookups[sorted];
        uint32_t place = sorted;
        for (; place > 0 && compare_lookups(&lookups[place - 1], &next) > 0; place--)
            lookups[place] = lookups[place - 1];
        lookups[place] = next;
    }
}

RefSet *layout_cache_record(LayoutCache *cache, CachedRefs *cached, const References *refs)
{
    Region *region = &cache->region;
    RefSet *set = &cached->parts[cached->part_count];
    *set = (RefSet){.ad = refs->ad, .traits = refs->traits, .whole = refs->whole};

    /* A name that is in neither layout needs no test. */
    Lookup *found = region_allocate(region, (refs->lookup_count - cached->lookups_used) * sizeof(Lookup));
    for (; cached->lookups_used < refs->lookup_count; cached->lookups_used++) {
        Lookup lookup = refs->lookups[cached->lookups_used];
        set->figures |= figure_bit(lookup.name);
        if (lookup.expr != NULL ||
            (refs->ad->base != NULL && ad_layout_find(refs->ad->layout, lookup.name) >= 0))
            found[set->lookup_count++] = lookup;
    }
    sort_lookups(found, set->lookup_count);
    set->lookups = found;
    AttrPlace *places = cached->places[cached->part_count++] =
        region_allocate(region, set->lookup_count * sizeof(AttrPlace));
    for (uint32_t i = 0; i < set->lookup_count; i++)
        places[i] = find_place(refs->ad, found[i].name);

    set->target_count = refs->target_count - cached->targets_used;
    TargetRef *targets = region_allocate(region, set->target_count * sizeof(TargetRef));
    for (uint32_t i = 0; i < set->target_count; i++)
        targets[i] = refs->targets[cached->targets_used++];
    set->targets = targets;
    set->attrs = memset(region_allocate(region, set->target_count * sizeof(SignificantAttr *)), 0,
                        set->target_count * sizeof(SignificantAttr *));
    return set;
}
