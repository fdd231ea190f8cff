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

enum {
    LOG_STEP = 1024
};

void log_make_room(GArray *log);

/* Room for one more item in an array that grows in no other way. Against g_array_append_val(), it spares a
 * call for each item, most of the copying, and a fault for each page. */
static inline void *log_extend(GArray *log, size_t item_size)
{
    if (G_UNLIKELY(log->len % LOG_STEP == 0))
        log_make_room(log);
    return log->data + item_size * log->len++;
}

#define LOG_APPEND(log, Type) (*(Type *)log_extend(log, sizeof(Type)))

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
