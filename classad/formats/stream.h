/* A window that moves over a file, a pipe or a text, and the loop that reads ads through it. */
#pragma once

#include "classad/formats/dialect.h"
#include "classad/formats/reader.h"

#include <sys/types.h>

enum {
    /* The text of one ad. */
    LIMIT_AD_BYTES = 64 << 20,
    LIMIT_AD_ATTRIBUTES = 500000,
};

typedef struct {
    const char *name;
    int fd;           /* unless there is a text */
    const char *text; /* or NULL */
    off_t offset;
    off_t limit; /* a range is read by position; -1 reads a file as it comes, to its end */
} TextSource;

typedef struct {
    TextSource source;
    Scan scan;
    char *buffer;
    size_t capacity;
    size_t column; /* bytes of the buffer's first line that came before it */
    size_t passed; /* bytes before the buffer */
    size_t ad_start, ad_line;
} Stream;

/* The stream starts as zeroes. Started again, it keeps its buffer and cache. */
void stream_start(Stream *stream, TextSource source, size_t line);
void stream_clear(Stream *stream);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Stream, stream_clear)

/* Keeps the text from the cursor on, and adds to it or sets `ended`. */
bool stream_refill(Stream *stream, GError **error);
/* Gives an ad to the sink, and locates the sink's error. */
bool source_deliver(const TextSource *source, const Ad *ad, size_t line, AdSink sink, void *data,
                    GError **error);

/* To the end of the source. */
bool stream_read_ads(Stream *stream, const Dialect *dialect, AdSink sink, void *data, GError **error);

/* Reads the start of a large file, or all of it, on several threads. Restarts the stream where they stopped,
 * which is before any fault in the text. */
bool segments_read_ads(Stream *stream, off_t size, const Dialect *dialect, AdSink sink, void *data,
                       GError **error);

bool swf_starts(const char *text, const char *end);
bool swf_read(Stream *stream, AdSink sink, void *data, GError **error);

bool accountant_log_starts(const char *text, const char *end);
bool accountant_log_read(Stream *stream, AdSink sink, void *data, GError **error);

/* Sets a G_FILE_ERROR from errno. Gives false. */
bool source_fail(const TextSource *source, GError **error);
