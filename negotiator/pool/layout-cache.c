#include "negotiator/pool/layout-cache.h"

#include "negotiator/pool/hash.h"
#include "negotiator/pool/submitter-figures.h"

#include <stdlib.h>
#include <string.h>

enum {
    MAX_TRIES = 8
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

/* Each expression that agrees takes the old one's place, so the next ad's is likely to be the very same. */
static bool holds_for(CachedRefs *cached, const Ad *ad)
{
    for (uint32_t part = 0; part < cached->part_count; part++) {
        RefSet *set = &cached->parts[part];
        set->ad = ad;
        for (uint32_t i = 0; i < set->lookup_count; i++) {
            const Expr *expr = expr_at(ad, cached->places[part][i]);
            if (!lookups_agree(set->lookups[i].expr, expr, true))
                return false;
            set->lookups[i].expr = expr;
        }
    }
    return true;
}

CachedRefs *layout_cache_find(LayoutCache *cache, const Ad *ad, uint64_t variant)
{
    CachedRefs *cached = *row_of(cache, ad, variant);
    for (int tries = 0; cached != NULL && tries < MAX_TRIES; tries++, cached = cached->next)
        if (cached->own == ad->layout && cached->base == base_layout(ad) && cached->variant == variant &&
            holds_for(cached, ad))
            return cached;
    return NULL;
}

CachedRefs *layout_cache_add(LayoutCache *cache, const Ad *ad, uint64_t variant)
{
    CachedRefs **row = row_of(cache, ad, variant);
    CachedRefs *cached = region_allocate(&cache->region, sizeof *cached);
    *cached = (CachedRefs){.next = *row, .own = ad->layout, .base = base_layout(ad), .variant = variant};
    return *row = cached;
}

static int compare_lookups(const void *left, const void *right)
{
    uintptr_t a = (uintptr_t)((const Lookup *)left)->name;
    uintptr_t b = (uintptr_t)((const Lookup *)right)->name;
    return (a > b) - (a < b);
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
    qsort(found, set->lookup_count, sizeof(Lookup), compare_lookups);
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
