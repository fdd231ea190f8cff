#include "htcondor/fetch-log.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    KIND_LOG = 0, /* the others are histories of jobs */
    PIECE_SIZE = 64 * 1024,
    EMPTY_FILE_MARK = 666,
};

typedef enum {
    FETCH_SENDING,
    FETCH_UNKNOWN_NAME,
    FETCH_CANNOT_OPEN,
    FETCH_UNKNOWN_KIND,
} FetchResult;

/* The name is that of a knob without its _LOG, and then any ending of the file, as in NEGOTIATOR.old. Other
 * knobs that end in _LOG are not looked up: JOB_QUEUE_LOG, for one, holds claim ids. */
static char *log_path(const Setup *setup, const char *name)
{
    size_t length = strcspn(name, ".");
    g_autofree char *log = g_ascii_strup(name, (gssize)length);
    const char *path = g_str_equal(log, "NEGOTIATOR")         ? setup->log_file
                       : g_str_equal(log, "NEGOTIATOR_MATCH") ? setup->match_log_file
                                                              : NULL;
    return path != NULL && strchr(name, '/') == NULL ? g_strconcat(path, name + length, NULL) : NULL;
}

static void put_file(CedarStream *stream, int file, int64_t size)
{
    cedar_put_integer(stream, size);
    if (cedar_is_encrypted(stream))
        cedar_put_integer(stream, PIECE_SIZE);
    cedar_put_end(stream);
    g_autofree char *piece = g_malloc(PIECE_SIZE);
    for (int64_t left = size; left > 0 && cedar_check(stream, NULL); left -= PIECE_SIZE) {
        size_t count = (size_t)MIN(left, PIECE_SIZE);
        if (read(file, piece, count) != (ssize_t)count)
            cedar_fail(stream, CEDAR_ERROR_INVALID, "the log became shorter while it was sent");
        cedar_put_file_piece(stream, piece, count);
    }
    if (size == 0)
        cedar_put_lone_integer(stream, EMPTY_FILE_MARK);
}

void fetch_log_serve(CedarStream *stream, const Setup *setup)
{
    int64_t kind = cedar_get_integer(stream);
    g_autofree char *path = log_path(setup, cedar_get_string(stream, NULL));
    if (!cedar_get_end(stream))
        return;
    if (kind != KIND_LOG || path == NULL) {
        cedar_put_lone_integer(stream, kind != KIND_LOG ? FETCH_UNKNOWN_KIND : FETCH_UNKNOWN_NAME);
        return;
    }
    int file = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    struct stat status;
    if (file >= 0 && fstat(file, &status) == 0 && S_ISREG(status.st_mode)) {
        cedar_put_integer(stream, FETCH_SENDING);
        put_file(stream, file, status.st_size);
    } else {
        cedar_put_lone_integer(stream, FETCH_CANNOT_OPEN);
    }
    if (file >= 0)
        close(file);
}
