#include "negotiator/packing/patterns.h"

#include "classad/quantity.h"
#include "negotiator/pool/hash.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum {
    FIRST_ITEMS = 6, /* how many items get a try at going in first */
    WORK_PER_AMOUNT = 2,
};

static size_t pattern_size(uint32_t part_count)
{
    return sizeof(Pattern) + part_count * sizeof(PatternPart);
}

Pattern *pattern_new(const Packing *packing, uint32_t type, const uint32_t *counts)
{
    uint32_t part_count = 0;
    for (uint32_t item = 0; item < packing->item_count; item++)
        part_count += counts[item] > 0;
    Pattern *pattern = g_malloc(pattern_size(part_count));
    *pattern = (Pattern){.type = type};
    for (uint32_t item = 0; item < packing->item_count; item++)
        if (counts[item] > 0)
            pattern->parts[pattern->part_count++] = (PatternPart){item, counts[item]};
    return pattern;
}

guint pattern_hash(gconstpointer data)
{
    const Pattern *pattern = data;
    uint64_t hash = pattern->type;
    for (const PatternPart *part = pattern->parts; part < pattern->parts + pattern->part_count; part++)
        hash = hash_step(hash, (uint64_t)part->item << 32 | part->count);
    return (guint)hash;
}

gboolean patterns_equal(gconstpointer left, gconstpointer right)
{
    const Pattern *a = left, *b = right;
    return a->part_count == b->part_count && memcmp(a, b, pattern_size(a->part_count)) == 0;
}

uint32_t type_copies(const SlotType *type, uint32_t item, const double *left, uint32_t most)
{
    const double *needs = type_needs(type, item);
    double copies = most;
    for (uint32_t i = 0; i < type->resource_count; i++)
        if (needs[i] > 0)
            copies = lesser(copies, (left[i] + TOLERANCE) / needs[i]);
    return (uint32_t)greater(copies, 0);
}

void type_take(const SlotType *type, uint32_t item, double count, double *left)
{
    const double *needs = type_needs(type, item);
    for (uint32_t i = 0; i < type->resource_count; i++)
        left[i] -= count * needs[i];
}

typedef struct {
    uint32_t item;
    double density; /* its price, over the part of what is left that it takes */
} Candidate;

/* One slot as it is being filled. */
typedef struct {
    const SlotType *type;
    const double *prices;
    const uint32_t *most;
    uint32_t *counts;     /* by item */
    double *left, *scale; /* by resource */
    Candidate *candidates;
    uint32_t candidate_count;
    double price, work;
} Filling;

/* Drops the candidates that no longer fit, and returns the densest of the others, or NULL. The less there is
 * of a resource, the more it counts, which tends to use them all up together. */
static const Candidate *weigh_candidates(Filling *filling)
{
    uint32_t resource_count = filling->type->resource_count, kept = 0;
    filling->work += (double)WORK_PER_AMOUNT * filling->candidate_count * resource_count;
    for (uint32_t i = 0; i < resource_count; i++)
        filling->scale[i] = 1 / (greater(filling->left[i], 0) + TOLERANCE);
    const Candidate *densest = NULL;
    for (uint32_t c = 0; c < filling->candidate_count; c++) {
        uint32_t item = filling->candidates[c].item;
        const double *needs = type_needs(filling->type, item);
        double sum = TOLERANCE, largest = 0;
        for (uint32_t i = 0; i < resource_count; i++) {
            double part = needs[i] * filling->scale[i];
            sum += part;
            largest = greater(largest, part);
        }
        if (largest > 1 || filling->counts[item] == filling->most[item])
            continue;
        Candidate *candidate = &filling->candidates[kept++];
        *candidate = (Candidate){item, filling->prices[item] / (sum + largest)};
        if (densest == NULL || candidate->density > densest->density)
            densest = candidate;
    }
    filling->candidate_count = kept;
    return densest;
}

/* Adds one in `divisor` of the jobs that would fit, and at least one. */
static void add_jobs(Filling *filling, uint32_t item, uint32_t divisor)
{
    uint32_t copies =
        type_copies(filling->type, item, filling->left, filling->most[item] - filling->counts[item]);
    copies = MAX(copies / divisor, 1);
    type_take(filling->type, item, copies, filling->left);
    filling->counts[item] += copies;
    filling->price += copies * filling->prices[item];
}

static void empty_slot(Filling *filling, const Candidate *candidates, uint32_t count)
{
    memcpy(filling->left, filling->type->room, filling->type->resource_count * sizeof(double));
    memcpy(filling->candidates, candidates, count * sizeof(Candidate));
    filling->candidate_count = count;
    filling->price = 0;
    for (uint32_t c = 0; c < count; c++)
        filling->counts[candidates[c].item] = 0;
}

static int compare_densest_first(const void *left, const void *right)
{
    const Candidate *a = left, *b = right;
    if (a->density != b->density)
        return a->density > b->density ? -1 : 1;
    return a->item < b->item ? -1 : 1;
}

void patterns_find(const Packing *packing, uint32_t type, const double *prices, const uint32_t *most,
                   double to_beat, GPtrArray *found, double *work)
{
    uint32_t resource_count = packing->types[type].resource_count, count = 0;
    g_autofree uint32_t *counts = g_new0(uint32_t, packing->item_count);
    g_autofree double *left = g_new(double, resource_count), *scale = g_new(double, resource_count);
    g_autofree Candidate *all = g_new(Candidate, packing->item_count);
    g_autofree Candidate *candidates = g_new(Candidate, packing->item_count);
    Filling filling = {&packing->types[type], prices, most, counts, left, scale, .candidates = candidates};
    for (uint32_t item = 0; item < packing->item_count; item++)
        if (prices[item] > TOLERANCE && isfinite(*type_needs(filling.type, item)))
            all[count++] = (Candidate){.item = item};
    empty_slot(&filling, all, count);
    weigh_candidates(&filling);
    count = filling.candidate_count;
    memcpy(all, candidates, count * sizeof(Candidate));
    qsort(all, count, sizeof(Candidate), compare_densest_first);

    for (uint32_t attempt = 0; attempt < 2 * MIN(count, FIRST_ITEMS); attempt++) {
        empty_slot(&filling, all, count);
        add_jobs(&filling, all[attempt / 2].item, attempt % 2 == 0 ? 3 : 1);
        for (const Candidate *next; (next = weigh_candidates(&filling)) != NULL;)
            add_jobs(&filling, next->item, 3);
        if (filling.price > to_beat) {
            g_ptr_array_add(found, pattern_new(packing, type, counts));
            to_beat = filling.price + TOLERANCE;
        }
    }
    *work -= filling.work + packing->item_count;
}
