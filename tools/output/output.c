#include "tools/output/output.h"

#include "tools/output/progress.h"
#include "tools/output/terminal.h"

#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

void output_open(void)
{
    static char buffer[1 << 16];
    if (!isatty(STDOUT_FILENO))
        setvbuf(stdout, buffer, _IOFBF, sizeof buffer);
}

static G_NORETURN void fail_to_write(void)
{
    if (errno == EPIPE) {
        /* GIO ignores the signal once it has opened a socket. */
        signal(SIGPIPE, SIG_DFL);
        raise(SIGPIPE);
    } else {
        fprintf(stderr, "haggle: cannot write the output: %s\n", g_strerror(errno));
    }
    _exit(EXIT_FAILURE);
}

void output_flush_if_read(void)
{
    signal(SIGPIPE, SIG_IGN);
    if (fflush(stdout) == 0 || errno != EPIPE)
        output_flush();
}

void output_flush(void)
{
    if (fflush(stdout) != 0 || ferror(stdout))
        fail_to_write();
}

static void output_write(const char *bytes, size_t length)
{
    if (fwrite(bytes, 1, length, stdout) != length)
        fail_to_write();
}

void output_text(const char *text)
{
    output_write(text, strlen(text));
}

void output_drain(GString *buffer)
{
    output_write(buffer->str, buffer->len);
    g_string_truncate(buffer, 0);
}

void output_printf(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    if (vprintf(format, arguments) < 0)
        fail_to_write();
    va_end(arguments);
}

G_GNUC_PRINTF(2, 0) static GString *format_safely(const char *prefix, const char *format, va_list arguments)
{
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    GString *safe = g_string_new(prefix);
    terminal_append_lines(safe, text);
    return safe;
}

void output_safe_printf(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autoptr(GString) text = format_safely("", format, arguments);
    va_end(arguments);
    output_drain(text);
}

static GAsyncQueue *diverted_warnings;

void output_divert_warnings(GAsyncQueue *lines)
{
    diverted_warnings = lines;
}

G_GNUC_PRINTF(2, 0) static void print_diagnostic(const char *prefix, const char *format, va_list arguments)
{
    if (diverted_warnings != NULL) {
        g_async_queue_push(diverted_warnings, g_strdup_vprintf(format, arguments));
        return;
    }
    g_autoptr(GString) line = format_safely(prefix, format, arguments);
    progress_clear();
    /* Keeps the order when both streams go to one file. A failure shows at output_flush(). */
    fflush(stdout);
    fprintf(stderr, "%s\n", line->str);
}

void output_warning(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    print_diagnostic("haggle: ", format, arguments);
    va_end(arguments);
}

void output_note(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    print_diagnostic("", format, arguments);
    va_end(arguments);
}

G_DEFINE_QUARK(haggle_usage_error, usage_error)

bool usage_error(GError **error, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_propagate_error(error, g_error_new_valist(USAGE_ERROR, 0, format, arguments));
    va_end(arguments);
    return false;
}
