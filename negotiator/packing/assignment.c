/* From patterns to the places on each slot. */
#include "classad/quantity.h"
#include "negotiator/packing/patterns.h"

#include <math.h>
#include <string.h>

enum {
    MOST_COPIES = 1 << 20,
    /* A required place that is given up must be made again elsewhere, so it counts for this many others. */
    COST_OF_REQUIRED = 4,
};

static void set_places(Packing *packing, uint32_t slot, const Pattern *pattern)
{
    uint32_t *places = packing_places(packing, slot);
    memset(places, 0, packing->item_count * sizeof *places);
    for (uint32_t i = 0; pattern != NULL && i < pattern->part_count; i++)
        places[pattern->parts[i].item] = pattern->parts[i].count;
}

static uint32_t jobs_that_stay(const Pattern *pattern, const uint32_t *places)
{
    uint32_t count = 0;
    for (const PatternPart *part = pattern->parts; part < pattern->parts + pattern->part_count; part++)
        count += MIN(part->count, places[part->item]);
    return count;
}

/* Takes it off the list of open slots. */
static uint32_t take_nearest_slot(const Packing *packing, const Pattern *pattern, GArray *open)
{
    guint nearest = 0;
    int64_t most = -1;
    for (guint i = 0; i < open->len; i++) {
        uint32_t slot = g_array_index(open, uint32_t, i);
        int64_t staying = packing->type_of[slot] == pattern->type
                              ? (int64_t)jobs_that_stay(pattern, packing_places(packing, slot))
                              : -1;
        nearest = staying > most ? i : nearest;
        most = MAX(most, staying);
    }
    g_assert(most >= 0);
    uint32_t slot = g_array_index(open, uint32_t, nearest);
    g_array_remove_index_fast(open, nearest);
    return slot;
}

/* Counts one of them off, if the table has any. */
static bool take_pattern(GHashTable *left, const Pattern *pattern)
{
    void *key = NULL, *count = NULL;
    if (!g_hash_table_lookup_extended(left, pattern, &key, &count) || count == NULL)
        return false;
    g_hash_table_insert(left, key, GUINT_TO_POINTER(GPOINTER_TO_UINT(count) - 1));
    return true;
}

void packing_assign(Packing *packing, const GPtrArray *patterns, double *work)
{
    g_autoptr(GHashTable) left = g_hash_table_new(pattern_hash, patterns_equal);
    for (guint i = 0; i < patterns->len; i++) {
        guint count = GPOINTER_TO_UINT(g_hash_table_lookup(left, patterns->pdata[i]));
        g_hash_table_insert(left, patterns->pdata[i], GUINT_TO_POINTER(count + 1));
    }
    g_autoptr(GArray) open = g_array_new(FALSE, FALSE, sizeof(uint32_t));
    for (uint32_t slot = 0; slot < packing->slot_count; slot++) {
        g_autofree Pattern *own = pattern_new(packing, packing->type_of[slot], packing_places(packing, slot));
        if (!take_pattern(left, own))
            g_array_append_val(open, slot);
    }
    for (guint i = 0; i < patterns->len; i++) {
        const Pattern *pattern = patterns->pdata[i];
        if (!take_pattern(left, pattern))
            continue;
        *work -= (double)open->len * pattern->part_count;
        set_places(packing, take_nearest_slot(packing, pattern, open), pattern);
    }
    for (guint i = 0; i < open->len; i++)
        set_places(packing, g_array_index(open, uint32_t, i), NULL);
}

typedef struct {
    uint32_t item;
    double capacity; /* how many the slots could hold if they held nothing else */
} RankedItem;

/* The items are served from the hardest to place to the easiest, and each may take required places only from
 * easier ones. So one pass ends it. */
typedef struct {
    Packing *packing;
    RankedItem *items; /* the easiest first */
    int64_t *surplus;  /* by item: its places less those that it requires */
} Repair;

static int compare_easiest_first(const void *left, const void *right)
{
    const RankedItem *a = left, *b = right;
    if (a->capacity != b->capacity)
        return a->capacity > b->capacity ? -1 : 1;
    return a->item < b->item ? -1 : 1;
}

/* How many jobs of one item must go before no more of them would help a job of the other to fit. */
static double jobs_in_the_way(const SlotType *type, uint32_t item, uint32_t incoming, const double *left)
{
    const double *frees = type_needs(type, item), *needs = type_needs(type, incoming);
    double count = 0;
    for (uint32_t i = 0; i < type->resource_count; i++)
        if (frees[i] > 0)
            count = greater(count, ceil((needs[i] - left[i] - TOLERANCE) / frees[i]));
    return count;
}

/* The cost of one more place on the slot for the item at this rank, or INFINITY. Fills `places` with what
 * the slot would then have. */
static double try_slot(const Repair *repair, uint32_t rank, uint32_t slot, uint32_t *places)
{
    const Packing *packing = repair->packing;
    const SlotType *type = &packing->types[packing->type_of[slot]];
    uint32_t incoming = repair->items[rank].item;
    if (type_copies(type, incoming, type->room, 1) == 0)
        return INFINITY;
    g_autofree double *left = g_memdup2(type->room, type->resource_count * sizeof(double));
    memcpy(places, packing_places(packing, slot), packing->item_count * sizeof *places);
    for (uint32_t item = 0; item < packing->item_count; item++)
        if (places[item] > 0)
            type_take(type, item, places[item], left);

    double cost = 0;
    for (int required = 0; required <= 1; required++) {
        for (uint32_t i = 0; i < (required ? rank : packing->item_count); i++) {
            uint32_t item = repair->items[i].item;
            double count = required ? places[item] : lesser(places[item], (double)repair->surplus[item]);
            if (count <= 0)
                continue;
            count = lesser(count, jobs_in_the_way(type, item, incoming, left));
            type_take(type, item, -count, left);
            places[item] -= (uint32_t)count;
            cost += (required ? COST_OF_REQUIRED : 1) * count / repair->items[i].capacity;
        }
    }
    places[incoming]++;
    return type_copies(type, incoming, left, 1) > 0 ? cost : INFINITY;
}

static bool make_place(const Repair *repair, uint32_t rank, double *work)
{
    Packing *packing = repair->packing;
    g_autofree uint32_t *tried = g_new(uint32_t, packing->item_count);
    double least = INFINITY;
    uint32_t cheapest = 0;
    for (uint32_t slot = 0; slot < packing->slot_count && least > 0; slot++) {
        double cost = try_slot(repair, rank, slot, tried);
        cheapest = cost < least ? slot : cheapest;
        least = lesser(cost, least);
        *work -= 4.0 * packing->item_count;
    }
    if (isinf(least))
        return false;
    try_slot(repair, rank, cheapest, tried);
    uint32_t *places = packing_places(packing, cheapest);
    for (uint32_t item = 0; item < packing->item_count; item++) {
        repair->surplus[item] += (int64_t)tried[item] - places[item];
        places[item] = tried[item];
    }
    return true;
}

bool packing_repair(Packing *packing, const uint32_t *required, double *work)
{
    g_autofree RankedItem *items = g_new(RankedItem, packing->item_count);
    g_autofree int64_t *surplus = g_new(int64_t, packing->item_count);
    for (uint32_t item = 0; item < packing->item_count; item++) {
        items[item] = (RankedItem){.item = item};
        surplus[item] = -(int64_t)required[item];
        for (uint32_t slot = 0; slot < packing->slot_count; slot++) {
            const SlotType *type = &packing->types[packing->type_of[slot]];
            items[item].capacity += type_copies(type, item, type->room, MOST_COPIES);
            surplus[item] += packing_places(packing, slot)[item];
        }
    }
    qsort(items, packing->item_count, sizeof(RankedItem), compare_easiest_first);
    const Repair repair = {packing, items, surplus};
    for (uint32_t rank = packing->item_count; rank-- > 0;)
        while (surplus[items[rank].item] < 0)
            if (*work <= 0 || !make_place(&repair, rank, work))
                return false;
    return true;
}
