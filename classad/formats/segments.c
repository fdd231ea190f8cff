/* Reads a large file on several threads.
 *
 * Data. The file is cut into segments of about SEGMENT_BYTES, at guessed gaps between ads. The queue has a
 * ring of WINDOW places for those that have been taken and not yet delivered.
 *
 * What holds. A segment that starts in a true gap and reads cleanly to its end also ends in one, so the
 * guesses are proved in order. The first segment that fails, for a wrong guess or a fault in the text, is
 * left to the ordinary reader with all that follows. So the sink gets the same ads, lines and errors as
 * with one thread. Always, delivered <= taken <= delivered + WINDOW.
 *
 * Threads. Each has its own stream and cache, and reads with the lock released. The lock guards the ring,
 * `taken`, `delivered` and `stopped`. Only the calling thread calls the sink, and it reads segments too.
 *
 * Cost. At most WINDOW segments' ads wait in memory, and at most that many are read in vain. */
#include "classad/formats/stream.h"

#include <pthread.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum {
    SEGMENT_BYTES = 2 << 20,
    FIRST_SEARCH_BYTES = 16 << 10,
    MOST_THREADS = 4,
    /* Segments that are read and not yet delivered. */
    WINDOW = 16,
    HEAP_AHEAD_BYTES = 8 << 20,
    PREFETCH_DISTANCE = 4,
};

typedef struct {
    const Ad *ad;
    size_t line;
} LocatedAd;

typedef struct {
    GArray *ads; /* of LocatedAd */
    off_t end;
    size_t lines;
    int open_lists;
    bool succeeded;
    bool done;
} Segment;

typedef struct {
    TextSource source;
    const Dialect *dialect;
    size_t count;
    pthread_mutex_t lock;
    pthread_cond_t changed;
    size_t taken, delivered;
    bool stopped;
    Segment segments[WINDOW];
} SegmentQueue;

/* Where the segment starts; -1 if no gap is near. */
static off_t segment_start(const SegmentQueue *queue, size_t index)
{
    if (index == 0 || index == queue->count)
        return index == 0 ? 0 : queue->source.limit;
    off_t offset = (off_t)index * SEGMENT_BYTES;
    for (size_t size = FIRST_SEARCH_BYTES; size <= SEGMENT_BYTES; size *= 4) {
        g_autofree char *text = g_malloc(size);
        ssize_t length = pread(queue->source.fd, text, size, offset);
        for (const char *const *gap = queue->dialect->gaps; *gap != NULL && length > 0; gap++) {
            const char *found = memmem(text, length, *gap, strlen(*gap));
            if (found != NULL)
                return offset + (found - text) + 1;
        }
    }
    return -1;
}

static bool keep(const Ad *ad, size_t line, void *ads, G_GNUC_UNUSED GError **error)
{
    g_array_append_vals(ads, &(LocatedAd){ad, line}, 1);
    return true;
}

/* On small pages, faults are a tenth of the time of loading, and misses of the TLB as much of a cycle's. Once
 * a block of this size has been freed, glibc takes the next from the top of the thread's heap, and leaves it
 * there for the ads that follow. */
static void put_heap_on_huge_pages(void)
{
    g_autofree char *ahead = g_malloc(HEAP_AHEAD_BYTES);
    size_t page = sysconf(_SC_PAGESIZE);
    madvise(ahead + -(uintptr_t)ahead % page, HEAP_AHEAD_BYTES - page, MADV_HUGEPAGE);
}

static Segment segment_read(const SegmentQueue *queue, Stream *stream, size_t index)
{
    put_heap_on_huge_pages();
    TextSource range = queue->source;
    range.offset = segment_start(queue, index);
    range.limit = segment_start(queue, index + 1);
    Segment segment = {.ads = g_array_new(FALSE, FALSE, sizeof(LocatedAd)), .end = range.limit, .done = true};
    if (range.offset < 0 || range.limit < 0)
        return segment;
    stream_start(stream, range, 0);
    segment.succeeded = stream_read_ads(stream, queue->dialect, keep, segment.ads, NULL);
    segment.lines = stream->scan.line;
    segment.open_lists = stream->scan.open_lists;
    return segment;
}

static void segment_clear(Segment *segment)
{
    if (segment->ads == NULL)
        return;
    for (guint i = 0; i < segment->ads->len; i++)
        ad_unref(g_array_index(segment->ads, LocatedAd, i).ad);
    g_clear_pointer(&segment->ads, g_array_unref);
}

/* With the lock held: reads a segment if one can be taken, or else waits for a change. */
static void read_or_wait(SegmentQueue *queue, Stream *stream)
{
    if (queue->taken == queue->count || queue->taken == queue->delivered + WINDOW) {
        pthread_cond_wait(&queue->changed, &queue->lock);
        return;
    }
    size_t index = queue->taken++;
    pthread_mutex_unlock(&queue->lock);
    Segment segment = segment_read(queue, stream, index);
    pthread_mutex_lock(&queue->lock);
    g_assert(index >= queue->delivered && index < queue->delivered + WINDOW);
    g_assert(!queue->segments[index % WINDOW].done);
    queue->segments[index % WINDOW] = segment;
    pthread_cond_broadcast(&queue->changed);
}

static gpointer help(gpointer data)
{
    SegmentQueue *queue = data;
    g_auto(Stream) stream = {0};
    pthread_mutex_lock(&queue->lock);
    while (!queue->stopped && queue->taken < queue->count)
        read_or_wait(queue, &stream);
    pthread_mutex_unlock(&queue->lock);
    return NULL;
}

static Segment next_segment(SegmentQueue *queue, Stream *stream)
{
    pthread_mutex_lock(&queue->lock);
    Segment *place = &queue->segments[queue->delivered % WINDOW];
    while (!place->done)
        read_or_wait(queue, stream);
    Segment segment = *place;
    *place = (Segment){0};
    queue->delivered++;
    pthread_cond_broadcast(&queue->changed);
    pthread_mutex_unlock(&queue->lock);
    return segment;
}

static bool deliver_in_order(SegmentQueue *queue, Stream *stream, AdSink sink, void *data, GError **error)
{
    TextSource rest = queue->source;
    size_t line = 1;
    int open_lists = 0;
    bool accepted = true;
    for (bool readable = true; readable && accepted && queue->delivered < queue->count;) {
        Segment segment = next_segment(queue, stream);
        readable = segment.succeeded;
        for (guint i = 0; readable && accepted && i < segment.ads->len; i++) {
            LocatedAd *found = &g_array_index(segment.ads, LocatedAd, i);
            if (i + PREFETCH_DISTANCE < segment.ads->len)
                prefetch_ad(found[PREFETCH_DISTANCE].ad);
            accepted =
                source_deliver(&rest, g_steal_pointer(&found->ad), line + found->line, sink, data, error);
        }
        if (readable) {
            rest.offset = segment.end;
            line += segment.lines;
            open_lists += segment.open_lists;
        }
        segment_clear(&segment);
    }
    stream_start(stream, rest, line);
    stream->scan.open_lists = open_lists;
    return accepted;
}

bool segments_read_ads(Stream *stream, off_t size, const Dialect *dialect, AdSink sink, void *data,
                       GError **error)
{
    SegmentQueue queue = {.source = stream->source, .dialect = dialect, .count = size / SEGMENT_BYTES};
    queue.source.offset = 0;
    queue.source.limit = size;
    if (queue.count < 2)
        return true;
    pthread_mutex_init(&queue.lock, NULL);
    pthread_cond_init(&queue.changed, NULL);
    GThread *helpers[MOST_THREADS - 1];
    size_t helper_count = MIN(g_get_num_processors(), MOST_THREADS) - 1;
    /* Without a helper, this thread does its share. */
    for (size_t i = 0; i < helper_count; i++)
        helpers[i] = g_thread_try_new("read ads", help, &queue, NULL);

    bool accepted = deliver_in_order(&queue, stream, sink, data, error);

    pthread_mutex_lock(&queue.lock);
    queue.stopped = true;
    pthread_cond_broadcast(&queue.changed);
    pthread_mutex_unlock(&queue.lock);
    for (size_t i = 0; i < helper_count; i++)
        if (helpers[i] != NULL)
            g_thread_join(helpers[i]);
    for (size_t i = 0; i < WINDOW; i++)
        segment_clear(&queue.segments[i]);
    pthread_mutex_destroy(&queue.lock);
    pthread_cond_destroy(&queue.changed);
    return accepted;
}
