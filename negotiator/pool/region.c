/* Regions share huge pages, a few blocks at a time. A page costs as much to zero whether it is used or not,
 * and a cycle has half a dozen regions that would each leave most of one unused. */
#include "negotiator/pool/region.h"

#include <stdint.h>
#include <sys/mman.h>
#include <unistd.h>

enum {
    FIRST_CHUNK = 16 << 10,
    LARGE_REGION = 256 << 10,
    HUGE_PAGE = 2 << 20,
    PAGE_BLOCKS = 32,
    BLOCK = HUGE_PAGE / PAGE_BLOCKS,
    /* So many pages that have free blocks are tried for a row of them. */
    PAGES_TRIED = 4,
    /* An empty page stays unless more than so many are open, so that each cycle need not zero its own. */
    PAGES_KEPT = 4,
    CACHE_LINE = 64,
    LONG_LOG = 48 * LOG_STEP,
};

typedef struct {
    char *memory;
    uint32_t used; /* a bit for each block */
    GList link;    /* in `open_pages`, if it has a free block */
} SharedPage;

/* The first line of a chunk. */
typedef struct Chunk {
    struct Chunk *older;
    SharedPage *page; /* NULL if it is an allocation of its own */
    uint32_t blocks;  /* its bits there */
    size_t size;
} Chunk;

G_LOCK_DEFINE_STATIC(open_pages);
static GQueue open_pages = G_QUEUE_INIT;

#ifdef __SANITIZE_ADDRESS__
/* The leak checker follows no pointer in a mapping. */
static void *huge_pages_new(size_t size)
{
    return g_aligned_alloc(1, size, HUGE_PAGE);
}

static void huge_pages_free(void *memory, G_GNUC_UNUSED size_t size)
{
    g_aligned_free(memory);
}
#else
/* Not from the heap: where a small page has once been, the kernel puts no huge one. */
static void *huge_pages_new(size_t size)
{
    char *mapped = mmap(NULL, size + HUGE_PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (mapped == MAP_FAILED)
        g_error("failed to allocate %zu bytes", size);
    size_t skipped = -(uintptr_t)mapped % HUGE_PAGE;
    if (skipped > 0)
        munmap(mapped, skipped);
    munmap(mapped + skipped + size, HUGE_PAGE - skipped);
    madvise(mapped + skipped, size, MADV_HUGEPAGE);
    return mapped + skipped;
}

static void huge_pages_free(void *memory, size_t size)
{
    munmap(memory, size);
}
#endif

/* NULL if the page has no row of so many free blocks. */
static Chunk *take_blocks(SharedPage *page, size_t count)
{
    for (size_t first = 0; first + count <= PAGE_BLOCKS; first++) {
        uint32_t blocks = (uint32_t)(((UINT64_C(1) << count) - 1) << first);
        if (page->used & blocks)
            continue;
        page->used |= blocks;
        if (page->used == UINT32_MAX)
            g_queue_unlink(&open_pages, &page->link);
        Chunk *chunk = (Chunk *)(void *)(page->memory + first * BLOCK);
        *chunk = (Chunk){.page = page, .blocks = blocks};
        return chunk;
    }
    return NULL;
}

static Chunk *shared_chunk_new(size_t count, bool may_add_page)
{
    G_LOCK(open_pages);
    Chunk *chunk = NULL;
    const GList *link = open_pages.head;
    for (int tried = 0; chunk == NULL && link != NULL && tried < PAGES_TRIED; tried++) {
        SharedPage *page = link->data;
        link = link->next;
        chunk = take_blocks(page, count);
    }
    if (chunk == NULL && may_add_page) {
        SharedPage *page = g_new(SharedPage, 1);
        *page = (SharedPage){huge_pages_new(HUGE_PAGE), .link.data = page};
        g_queue_push_head_link(&open_pages, &page->link);
        chunk = take_blocks(page, count);
    }
    G_UNLOCK(open_pages);
    return chunk;
}

static void shared_chunk_free(const Chunk *chunk)
{
    G_LOCK(open_pages);
    SharedPage *page = chunk->page;
    if (page->used == UINT32_MAX)
        g_queue_push_head_link(&open_pages, &page->link);
    page->used &= ~chunk->blocks;
    if (page->used == 0 && open_pages.length > PAGES_KEPT) {
        g_queue_unlink(&open_pages, &page->link);
        huge_pages_free(page->memory, HUGE_PAGE);
        g_free(page);
    }
    G_UNLOCK(open_pages);
}

static size_t round_up(size_t size, size_t unit)
{
    return (size + unit - 1) / unit * unit;
}

/* Of this size at least. A small region takes blocks only from pages that are there already. */
static Chunk *chunk_new(size_t size, bool is_large)
{
    Chunk *chunk = NULL;
    if (size >= BLOCK && size <= HUGE_PAGE)
        chunk = shared_chunk_new(round_up(size, BLOCK) / BLOCK, is_large);
    size = round_up(size, chunk != NULL ? BLOCK : size > HUGE_PAGE ? HUGE_PAGE : CACHE_LINE);
    if (chunk == NULL) {
        chunk = size > HUGE_PAGE ? huge_pages_new(size) : g_aligned_alloc(1, size, CACHE_LINE);
        chunk->page = NULL;
    }
    chunk->size = size;
    return chunk;
}

void region_grow(Region *region, size_t needed)
{
    size_t size = MAX(needed + 2 * (size_t)CACHE_LINE, CLAMP(region->size, FIRST_CHUNK, LARGE_REGION / 2));
    Chunk *chunk = chunk_new(size, region->size + needed >= LARGE_REGION);
    chunk->older = region->chunks;
    *region =
        (Region){(char *)chunk + CACHE_LINE, chunk->size - CACHE_LINE, region->size + chunk->size, chunk};
}

void region_clear(Region *region)
{
    for (Chunk *chunk = region->chunks, *older = NULL; chunk != NULL; chunk = older) {
        older = chunk->older;
        if (chunk->page != NULL)
            shared_chunk_free(chunk);
        else if (chunk->size > HUGE_PAGE)
            huge_pages_free(chunk, chunk->size);
        else
            g_aligned_free(chunk);
    }
    *region = (Region){0};
}

/* One call costs half as much as a fault for each page. */
static void populate(G_GNUC_UNUSED char *memory, G_GNUC_UNUSED size_t size)
{
#ifdef MADV_POPULATE_WRITE
    size_t before = (uintptr_t)memory % sysconf(_SC_PAGESIZE);
    madvise(memory - before, before + size, MADV_POPULATE_WRITE);
#endif
}

/* Room that is never touched costs no memory. */
void log_make_room(GArray *log)
{
    guint length = log->len;
    g_array_set_size(log, length == 0 ? LOG_STEP : MAX(length + LOG_STEP, LONG_LOG));
    g_array_set_size(log, length);
    if (length == 0)
        return;
    size_t item_size = g_array_get_element_size(log), size = item_size * LONG_LOG;
    size_t skipped = -(uintptr_t)log->data % HUGE_PAGE;
    if (length == LOG_STEP && size >= skipped + HUGE_PAGE)
        madvise(log->data + skipped, (size - skipped) / HUGE_PAGE * HUGE_PAGE, MADV_HUGEPAGE);
    populate(log->data + item_size * length, item_size * LOG_STEP);
}
