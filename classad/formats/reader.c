/* Tells the formats apart, and gives each to its reader. */
#include "classad/formats/stream.h"
#include "classad/formats/text-kind.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static bool refuse(const Stream *stream, const char *cause, GError **error)
{
    g_set_error(error, CLASSAD_ERROR, CLASSAD_ERROR_SYNTAX, "%s:%zu: %s", stream->source.name,
                stream->scan.line, cause);
    return false;
}

static bool check_is_text(const Stream *stream, GError **error)
{
    enum {
        SAMPLE_BYTES = 4096
    };
    const char *text = stream->scan.cursor;
    size_t length = MIN(stream->scan.end - text, SAMPLE_BYTES);
    if (memchr(text, '\0', length) != NULL)
        return refuse(stream, "this is not plain text: decompress it, or convert it from UTF-16 to UTF-8",
                      error);
    const char *carriage_return = memchr(text, '\r', length);
    if (carriage_return != NULL && carriage_return + 1 < text + length &&
        memchr(text, '\n', carriage_return + 2 - text) == NULL)
        return refuse(stream, "lines end in a carriage return alone: convert them with tr '\\r' '\\n'",
                      error);
    return true;
}

/* NULL if the text so far does not tell. */
static const Dialect *dialect_of(const Scan *scan)
{
    const char *first = scan->cursor;
    if (*first != '[' && *first != '{')
        return *first == '<' ? &xml_dialect : &long_dialect;
    const char *second = skip_blank(first + 1, scan->end);
    if (second == scan->end || (*second == '/' && !scan->ended))
        return scan->ended ? &json_dialect : NULL;
    bool is_json = *first == '[' ? *second == '{' || *second == '#' : *second != '[';
    if (*first == '[' && *second == ']') {
        /* An empty ad, or an empty array: what follows tells. */
        Scan rest = *scan;
        rest.cursor = skip_blank(second + 1, scan->end);
        is_json = starts_with(rest.cursor, rest.end, "[") &&
                  starts_with(skip_blank(rest.cursor + 1, rest.end), rest.end, "{");
    }
    return is_json ? &json_dialect : &bracketed_dialect;
}

/* Moves to the first text that is not filler. *dialect stays NULL if there is none. */
static bool find_dialect(Stream *stream, const Dialect **dialect, GError **error)
{
    Scan *scan = &stream->scan;
    for (;;) {
        ScanStep step = STEP_NEEDS_TEXT;
        if (!scan_filler(scan, &step)) {
            const char *after = skip_comment(scan->cursor, scan->end);
            if (after != NULL && after > scan->cursor) {
                scan_move(scan, after);
                continue;
            }
            if ((after != NULL || scan->ended) && (*dialect = dialect_of(scan)) != NULL)
                return true;
        }
        if (step == STEP_NEEDS_TEXT && scan->ended)
            return true;
        if (step == STEP_NEEDS_TEXT && !stream_refill(stream, error))
            return false;
    }
}

static bool read_stream(Stream *stream, off_t size, AdSink sink, void *data, GError **error)
{
    const Dialect *dialect = NULL;
    if (!find_dialect(stream, &dialect, error))
        return false;
    if (dialect == NULL)
        return true;
    if (swf_starts(stream->scan.cursor, stream->scan.end))
        return swf_read(stream, sink, data, error);
    if (accountant_log_starts(stream->scan.cursor, stream->scan.end))
        return accountant_log_read(stream, sink, data, error);
    if (!segments_read_ads(stream, size, dialect, sink, data, error) ||
        !stream_read_ads(stream, dialect, sink, data, error))
        return false;
    if (stream->scan.open_lists == 0)
        return true;
    stream->scan.line--;
    return refuse(stream,
                  stream->scan.open_lists > 0 ? "syntax error: the text ends within a list of ads"
                                              : "syntax error: a list of ads is closed, but was not opened",
                  error);
}

static void explain_syntax_error(const char *sample, size_t length, GError *error)
{
    TextKind kind = text_kind_guess(sample, length);
    if (kind == TEXT_UNKNOWN || kind == TEXT_ADS)
        return;
    g_autofree char *plain = error->message;
    error->message = g_strdup_printf("%s; this looks like %s, not ads%s", plain, text_kind_name(kind),
                                     kind == TEXT_TABLE ? " (-long or -json saves ads)" : "");
}

/* `size` is that of a file which can be read by position, or else 0. */
static bool read_source(TextSource source, off_t size, AdSink sink, void *data, GError **error)
{
    g_auto(Stream) stream = {0};
    stream_start(&stream, source, 1);
    if (!stream_refill(&stream, error) || !check_is_text(&stream, error))
        return false;
    /* A pipe cannot be read again. */
    size_t length = MIN(stream.scan.end - stream.scan.cursor, TEXT_SAMPLE_BYTES);
    g_autofree char *sample = g_strndup(stream.scan.cursor, length);
    GError *failure = NULL;
    if (read_stream(&stream, size, sink, data, &failure))
        return true;
    if (g_error_matches(failure, CLASSAD_ERROR, CLASSAD_ERROR_SYNTAX))
        explain_syntax_error(sample, length, failure);
    g_propagate_error(error, failure);
    return false;
}

bool ads_read_file(const char *path, AdSink sink, void *data, GError **error)
{
    bool is_input = strcmp(path, "-") == 0;
    TextSource source = {.name = is_input ? "standard input" : path, .limit = -1};
    source.fd = is_input ? STDIN_FILENO : open(path, O_RDONLY | O_CLOEXEC);
    if (source.fd < 0)
        return source_fail(&source, error);
    struct stat status;
    bool by_position = fstat(source.fd, &status) == 0 && S_ISREG(status.st_mode) &&
                       (!is_input || lseek(source.fd, 0, SEEK_CUR) == 0);
    bool succeeded = read_source(source, by_position ? status.st_size : 0, sink, data, error);
    if (!is_input)
        close(source.fd);
    return succeeded;
}

bool ads_read_text(const char *source, const char *text, size_t length, AdSink sink, void *data,
                   GError **error)
{
    TextSource whole = {.name = source, .text = length > 0 ? text : "", .limit = (off_t)length};
    return read_source(whole, 0, sink, data, error);
}

bool ads_collect(const Ad *ad, G_GNUC_UNUSED size_t line, void *array, G_GNUC_UNUSED GError **error)
{
    g_ptr_array_add(array, (gpointer)ad);
    return true;
}
