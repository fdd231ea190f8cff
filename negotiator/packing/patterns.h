/* A pattern is one way to fill a slot: so many jobs of each item. */
#pragma once

#include "negotiator/packing/packing.h"

typedef struct {
    uint32_t item, count;
} PatternPart;

/* The parts are in order of item, so equal patterns have equal bytes. */
typedef struct {
    uint32_t type, part_count;
    PatternPart parts[];
} Pattern;

/* `counts` is by item. Free with g_free(). */
Pattern *pattern_new(const Packing *packing, uint32_t type, const uint32_t *counts);
guint pattern_hash(gconstpointer data);
gboolean patterns_equal(gconstpointer left, gconstpointer right);

/* How many jobs of the item fit in these amounts, up to `most`. */
uint32_t type_copies(const SlotType *type, uint32_t item, const double *left, uint32_t most);
/* Takes that many jobs' needs from the amounts. The count may be negative. */
void type_take(const SlotType *type, uint32_t item, double count, double *left);

/* Adds to `found` a few patterns of the type whose jobs' prices come to more than `to_beat`. They are found
 * greedily, so better ones may exist. `prices` and `most` are by item. */
void patterns_find(const Packing *packing, uint32_t type, const double *prices, const uint32_t *most,
                   double to_beat, GPtrArray *found, double *work);

/* assignment.c */

/* Gives each pattern to a slot of its type, one that holds much the same if it can, and empties the others.
 */
void packing_assign(Packing *packing, const GPtrArray *patterns, double *work);
/* Makes places until each item has as many as it requires, at the cost of those that are not required. */
bool packing_repair(Packing *packing, const uint32_t *required, double *work);
