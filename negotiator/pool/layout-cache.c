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

static Place find_place(const Ad *ad, const Name *name)
{
    int position = ad_layout_find(ad->layout, name);
    if (position >= 0 || ad->base == NULL)
        return position;
    return -2 - ad_layout_find(ad->base->layout, name);
}

static inline const Expr *expr_at(const Ad *ad, Place place)
{
    if (place >= 0)
        return ad->values[place];
    return place != NO_PLACE ? ad->base->values[-2 - place] : NULL;
}

void facts_read(FactReader *reader, const Ad *ad, const Expr **facts)
{
    __auto_type row = &reader->rows[hash_layouts(ad) % READING_ROWS];
    if (row->own != ad->layout || row->base != base_layout(ad)) {
        row->own = ad->layout;
        row->base = base_layout(ad);
        for (size_t i = 0; i < reader->count; i++)
            row->places[i] = find_place(ad, reader->names[i]);
    }
    for (size_t i = 0; i < reader->count; i++)
        facts[i] = expr_at(ad, row->places[i]);
}

static Reading **row_of(Readings *readings, const Ad *ad, uint64_t variant)
{
    return &readings->rows[hash_step(hash_layouts(ad), variant) % G_N_ELEMENTS(readings->rows)];
}

/* Each expression that agrees takes the old one's place, so the next ad's is likely to be the very same. */
static bool holds_for(Reading *reading, const Ad *ad)
{
    for (uint32_t part = 0; part < reading->part_count; part++) {
        Findings *findings = &reading->parts[part];
        findings->ad = ad;
        for (uint32_t i = 0; i < findings->lookup_count; i++) {
            const Expr *expr = expr_at(ad, reading->places[part][i]);
            if (!lookups_agree(findings->lookups[i].expr, expr, true))
                return false;
            findings->lookups[i].expr = expr;
        }
    }
    return true;
}

Reading *readings_recall(Readings *readings, const Ad *ad, uint64_t variant)
{
    Reading *reading = *row_of(readings, ad, variant);
    for (int tries = 0; reading != NULL && tries < MAX_TRIES; tries++, reading = reading->next)
        if (reading->own == ad->layout && reading->base == base_layout(ad) && reading->variant == variant &&
            holds_for(reading, ad))
            return reading;
    return NULL;
}

Reading *readings_add(Readings *readings, const Ad *ad, uint64_t variant)
{
    Reading **row = row_of(readings, ad, variant);
    Reading *reading = region_allocate(&readings->region, sizeof *reading);
    *reading = (Reading){.next = *row, .own = ad->layout, .base = base_layout(ad), .variant = variant};
    return *row = reading;
}

static int compare_lookups(const void *left, const void *right)
{
    uintptr_t a = (uintptr_t)((const Lookup *)left)->name;
    uintptr_t b = (uintptr_t)((const Lookup *)right)->name;
    return (a > b) - (a < b);
}

Findings *reading_record(Readings *readings, Reading *reading, const References *refs)
{
    Region *region = &readings->region;
    Findings *findings = &reading->parts[reading->part_count];
    *findings = (Findings){.ad = refs->ad, .traits = refs->traits, .whole = refs->whole};

    /* A name that is in neither layout needs no test. */
    Lookup *found = region_allocate(region, (refs->lookup_count - reading->lookups_used) * sizeof(Lookup));
    for (; reading->lookups_used < refs->lookup_count; reading->lookups_used++) {
        Lookup lookup = refs->lookups[reading->lookups_used];
        findings->standing |= figure_bit(lookup.name);
        if (lookup.expr != NULL ||
            (refs->ad->base != NULL && ad_layout_find(refs->ad->layout, lookup.name) >= 0))
            found[findings->lookup_count++] = lookup;
    }
    qsort(found, findings->lookup_count, sizeof(Lookup), compare_lookups);
    findings->lookups = found;
    Place *places = reading->places[reading->part_count++] =
        region_allocate(region, findings->lookup_count * sizeof(Place));
    for (uint32_t i = 0; i < findings->lookup_count; i++)
        places[i] = find_place(refs->ad, found[i].name);

    findings->target_count = refs->target_count - reading->mentions_used;
    TargetRef *targets = region_allocate(region, findings->target_count * sizeof(TargetRef));
    for (uint32_t i = 0; i < findings->target_count; i++)
        targets[i] = refs->targets[reading->mentions_used++];
    findings->targets = targets;
    findings->words = memset(region_allocate(region, findings->target_count * sizeof(Word *)), 0,
                             findings->target_count * sizeof(Word *));
    return findings;
}
