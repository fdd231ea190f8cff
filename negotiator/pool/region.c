#include "negotiator/pool/region.h"

#include <stdint.h>
#include <sys/mman.h>

enum {
    FIRST_CHUNK = 16 << 10,
    LARGE_REGION = 256 << 10,
    HUGE_PAGE = 2 << 20,
    CACHE_LINE = 64,
    LONG_LOG = 48 * LOG_STEP,
};

/* A chunk's first line holds the address of the one before. */
void region_grow(Region *region, size_t needed)
{
    bool large = region->size >= LARGE_REGION;
    size_t unit = large ? HUGE_PAGE : MAX(region->size, FIRST_CHUNK);
    size_t size = ((needed + CACHE_LINE) / unit + 1) * unit;
    void **chunk = g_aligned_alloc(1, size, large ? HUGE_PAGE : CACHE_LINE);
    if (large)
        madvise(chunk, size, MADV_HUGEPAGE);
    *chunk = region->chunks;
    *region = (Region){(char *)chunk + CACHE_LINE, size - CACHE_LINE, region->size + size, chunk};
}

void region_clear(Region *region)
{
    for (void **chunk = region->chunks; chunk != NULL;) {
        void **older = *chunk;
        g_aligned_free(chunk);
        chunk = older;
    }
    *region = (Region){0};
}

/* Room that is never touched costs no memory. */
void log_make_room(GArray *log)
{
    guint length = log->len;
    g_array_set_size(log, length == 0 ? LOG_STEP : MAX(length + LOG_STEP, LONG_LOG));
    g_array_set_size(log, length);
    if (length != LOG_STEP)
        return;
    size_t size = (size_t)g_array_get_element_size(log) * LONG_LOG;
    size_t skipped = -(uintptr_t)log->data % HUGE_PAGE;
    if (size >= skipped + HUGE_PAGE)
        madvise(log->data + skipped, (size - skipped) / HUGE_PAGE * HUGE_PAGE, MADV_HUGEPAGE);
}
