/* Memory that is freed all at once. A large region is on huge pages: in a cycle of a few milliseconds, the
 * faults of small ones are a fifth of the time. */
#pragma once

#include <glib.h>
#include <stdbool.h>

/* All zeroes is an empty region. */
typedef struct {
    char *next;
    size_t left;
    size_t size; /* of all its chunks */
    void *chunks;
} Region;

void region_grow(Region *region, size_t needed);
void region_clear(Region *region);

/* Aligned for pointers, integers and doubles. */
static inline void *region_allocate(Region *region, size_t size)
{
    size = (size + sizeof(double) - 1) & ~(sizeof(double) - 1);
    if (G_UNLIKELY(size >= region->left))
        region_grow(region, size);
    void *memory = region->next;
    region->next += size;
    region->left -= size;
    return memory;
}
