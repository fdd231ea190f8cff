/* Data. One buffer holds the text from the scan's cursor on. `passed` and `column` say what came before
 * it, for limits and messages.
 *
 * What holds. The cursor and the end lie within the buffer, in that order. A format takes a piece whole or
 * leaves the cursor before it, so a refill may move the text, and nothing else points into it. Once the
 * source has ended, the text ends in a line end.
 *
 * Cost. The buffer grows beyond BUFFER_BYTES only for a piece that is larger, and by doubling, so time is
 * linear and memory is bounded by LIMIT_AD_BYTES. One thread uses a stream at a time. */
#include "classad/formats/stream.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

enum {
    /* Small enough to stay in the processor's cache between the copy and the scan. */
    BUFFER_BYTES = 96 << 10,
};

void stream_start(Stream *stream, TextSource source, size_t line)
{
    AdCache *cache = stream->scan.cache;
    if (cache != NULL)
        ad_cache_drop_ad(cache);
    size_t capacity = MAX(stream->capacity, BUFFER_BYTES);
    char *buffer = stream->buffer != NULL ? stream->buffer : g_malloc(capacity);
    *stream = (Stream){
        .source = source,
        .scan = {.cache = cache, .cursor = buffer, .end = buffer, .line = line},
        .buffer = buffer,
        .capacity = capacity,
    };
}

void stream_clear(Stream *stream)
{
    ad_cache_free(stream->scan.cache);
    g_free(stream->buffer);
}

bool source_fail(const TextSource *source, GError **error)
{
    int code = errno;
    g_set_error(error, G_FILE_ERROR, g_file_error_from_errno(code), "%s: %s", source->name, g_strerror(code));
    return false;
}

static ssize_t source_read(TextSource *source, char *into, size_t most)
{
    if (source->limit < 0)
        return TEMP_FAILURE_RETRY(read(source->fd, into, most));
    ssize_t count = MIN((off_t)most, source->limit - source->offset);
    if (source->text != NULL)
        memcpy(into, source->text + source->offset, count);
    else
        count = TEMP_FAILURE_RETRY(pread(source->fd, into, count, source->offset));
    source->offset += MAX(count, 0);
    return count;
}

static size_t cursor_position(const Stream *stream)
{
    return stream->passed + (stream->scan.cursor - stream->buffer);
}

static size_t bytes_before_cursor_on_line(const Stream *stream)
{
    size_t before = stream->scan.cursor - stream->buffer;
    const char *line_end = memrchr(stream->buffer, '\n', before);
    return line_end != NULL ? (size_t)(stream->scan.cursor - line_end - 1) : stream->column + before;
}

/* Hands over the scan's error, with the source, line and column of the cursor. Gives false. */
static bool stream_fail(Stream *stream, GError **error)
{
    g_propagate_prefixed_error(error, g_steal_pointer(&stream->scan.error),
                               "%s:%zu:%zu: ", stream->source.name, stream->scan.line,
                               bytes_before_cursor_on_line(stream) + 1);
    return false;
}

bool stream_refill(Stream *stream, GError **error)
{
    Scan *scan = &stream->scan;
    g_assert(stream->buffer <= scan->cursor && scan->cursor <= scan->end);
    size_t kept = scan->end - scan->cursor, filled = kept;
    size_t in_ad = scan->in_ad ? cursor_position(stream) - stream->ad_start : 0;
    if (in_ad + kept > LIMIT_AD_BYTES || (scan->in_ad && ad_cache_count(scan->cache) > LIMIT_AD_ATTRIBUTES)) {
        g_set_error(error, CLASSAD_ERROR, CLASSAD_ERROR_LIMIT,
                    "%s:%zu: the ad is longer than %d MiB or %d attributes", stream->source.name,
                    scan->in_ad ? stream->ad_line : scan->line, LIMIT_AD_BYTES >> 20, LIMIT_AD_ATTRIBUTES);
        return false;
    }
    bool line_is_open = scan->end > stream->buffer && scan->end[-1] != '\n';
    stream->column = bytes_before_cursor_on_line(stream);
    stream->passed = cursor_position(stream);
    memmove(stream->buffer, scan->cursor, kept);

    /* What is kept gets scanned again, so doubling it keeps the work linear. */
    size_t wanted = MIN(2 * kept, LIMIT_AD_BYTES) + 1;
    if (wanted >= stream->capacity)
        stream->buffer = g_realloc(stream->buffer, stream->capacity = wanted + BUFFER_BYTES);
    while (filled < wanted && !scan->ended) {
        ssize_t count = source_read(&stream->source, stream->buffer + filled, stream->capacity - filled);
        if (count < 0)
            return source_fail(&stream->source, error);
        filled += count;
        scan->ended = count == 0;
    }
    if (scan->ended && (filled > kept ? stream->buffer[filled - 1] != '\n' : line_is_open))
        stream->buffer[filled++] = '\n';
    g_assert(filled <= stream->capacity);
    scan->cursor = stream->buffer;
    scan->end = stream->buffer + filled;
    return true;
}

bool source_deliver(const TextSource *source, const Ad *ad, size_t line, AdSink sink, void *data,
                    GError **error)
{
    if (sink(ad, line, data, error))
        return true;
    g_prefix_error(error, "%s:%zu: ", source->name, line);
    return false;
}

static bool end_ad(Stream *stream, const Dialect *dialect, AdSink sink, void *data, GError **error)
{
    const Name *conflict = ad_cache_conflict(stream->scan.cache);
    if (conflict != NULL && dialect == &long_dialect) {
        g_set_error(error, CLASSAD_ERROR, CLASSAD_ERROR_INVALID,
                    "%s:%zu: this ad sets %s twice; is a blank line missing between two ads?",
                    stream->source.name, stream->ad_line, conflict->text);
        return false;
    }
    stream->scan.in_ad = false;
    const Ad *ad = ad_cache_end_ad(stream->scan.cache);
    if (ad->count > 0)
        return source_deliver(&stream->source, ad, stream->ad_line, sink, data, error);
    ad_unref(ad);
    return true;
}

bool stream_read_ads(Stream *stream, const Dialect *dialect, AdSink sink, void *data, GError **error)
{
    Scan *scan = &stream->scan;
    scan->punctuation = dialect->punctuation;
    if (scan->cache == NULL)
        scan->cache = ad_cache_for_dialect(dialect);
    for (;;) {
        if (scan->in_ad)
            ad_cache_follow(scan);
        switch (scan->in_ad ? dialect->within_ad(scan) : dialect->between_ads(scan)) {
        case STEP_ON:
            break;
        case STEP_AD_BEGINS:
            scan->in_ad = true;
            stream->ad_start = cursor_position(stream);
            stream->ad_line = scan->line;
            break;
        case STEP_AD_ENDS:
            if (!end_ad(stream, dialect, sink, data, error))
                return false;
            break;
        case STEP_NEEDS_TEXT:
            if (scan->ended)
                return true;
            if (!stream_refill(stream, error))
                return false;
            break;
        case STEP_FAILED:
            return stream_fail(stream, error);
        }
    }
}
