/* A binary heap in an array, whose first item goes before all others. It is always inlined, so that the size
 * and the comparison are constants. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <string.h>

typedef struct {
    void *items;
    size_t size; /* of each */
    bool (*goes_before)(const void *a, const void *b);
} Heap;

#define HEAP_STEP static inline __attribute__((always_inline))

/* Exchanges a child with its parent if it goes before it, and returns whether it did. */
HEAP_STEP bool heap_lift(Heap heap, guint child)
{
    char *below = (char *)heap.items + child * heap.size,
         *above = (char *)heap.items + (child - 1) / 2 * heap.size;
    if (!heap.goes_before(below, above))
        return false;
    char spare[64];
    g_assert(heap.size <= sizeof spare);
    memcpy(spare, above, heap.size);
    memcpy(above, below, heap.size);
    memcpy(below, spare, heap.size);
    return true;
}

HEAP_STEP void heap_sift_down(Heap heap, guint count, guint at)
{
    for (guint child; (child = 2 * at + 1) < count; at = child) {
        const char *left = (char *)heap.items + child * heap.size;
        child += child + 1 < count && heap.goes_before(left + heap.size, left);
        if (!heap_lift(heap, child))
            return;
    }
}

HEAP_STEP void heap_sift_up(Heap heap, guint at)
{
    while (at > 0 && heap_lift(heap, at))
        at = (at - 1) / 2;
}

HEAP_STEP void heap_make(Heap heap, guint count)
{
    for (guint at = count / 2; at-- > 0;)
        heap_sift_down(heap, count, at);
}
