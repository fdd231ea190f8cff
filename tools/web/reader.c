#include "tools/web/reader.h"

#include "tools/output/output.h"
#include "tools/web/report-markup.h"
#include "tools/web/routes.h"

#include <errno.h>
#include <gio/gunixconnection.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    /* For a page that asks the live pool about its past. A stalled pool must not hold up the other pages. */
    POOL_TIMEOUT_SECONDS = 2
};

struct Reader {
    struct event_base *events;
    GUnixConnection *requests; /* each is a socket, on which the address comes and the page goes back */
};

static GUnixConnection *connection_of(int descriptor)
{
    g_autoptr(GSocket) socket = g_socket_new_from_fd(descriptor, NULL);
    return G_UNIX_CONNECTION(g_socket_connection_factory_create_connection(socket));
}

static G_NORETURN void write_page(Reading *reading, int socket)
{
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    alarm(PAGE_SECONDS);
    inquiry_set_pool_timeout(POOL_TIMEOUT_SECONDS);
    char *address = NULL;
    size_t size = 0;
    if (getline(&address, &size, fdopen(socket, "r")) < 0)
        _exit(EXIT_FAILURE);
    Page *page = page_new(g_strchomp(address), reading);
    report_markup_divert(page);
    route_find(page->path)->write(page);
    alarm(0);
    message_send(socket, g_variant_new(PAGE_MESSAGE, page->status, page->title, page->html->str));
    _exit(EXIT_SUCCESS);
}

static void serve_pages(Reading *reading, GUnixConnection *requests)
{
    signal(SIGCHLD, SIG_IGN);
    for (int socket; (socket = g_unix_connection_receive_fd(requests, NULL, NULL)) >= 0; close(socket))
        if (fork() == 0)
            write_page(reading, socket);
    /* With SIGCHLD ignored, this waits for all. */
    wait(NULL);
}

static G_NORETURN void read_and_serve(History *seen, int requests, int report)
{
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    const int handled_by_server[] = {SIGINT, SIGTERM, SIGCHLD};
    for (size_t i = 0; i < G_N_ELEMENTS(handled_by_server); i++)
        signal(handled_by_server[i], SIG_DFL);
    /* Reports reach a page through their tables alone. */
    if (freopen("/dev/null", "w", stdout) == NULL)
        _exit(EXIT_FAILURE);
    alarm(READING_SECONDS);
    GError *error = NULL;
    Reading *reading = reading_new(seen, &error);
    alarm(0);
    GVariant *sample = history_sample(reading != NULL ? reading_result(reading) : NULL);
    g_autoptr(GStrvBuilder) warnings = g_strv_builder_new();
    for (guint i = 0; reading != NULL && i < reading->warnings->len; i++)
        g_strv_builder_add(warnings, reading->warnings->pdata[i]);
    if (reading != NULL)
        history_add(seen, sample);
    message_send(report, g_variant_new(READING_MESSAGE, error != NULL ? error->message : "",
                                       error != NULL && error->domain == USAGE_ERROR,
                                       g_strv_builder_end(warnings), sample));
    if (reading != NULL)
        serve_pages(reading, connection_of(requests));
    _exit(EXIT_SUCCESS);
}

static bool fail_to(const char *what, GError **error)
{
    g_set_error(error, G_IO_ERROR, (int)g_io_error_from_errno(errno), "cannot %s: %s", what,
                g_strerror(errno));
    return false;
}

static bool make_sockets(int ends[2], GError **error)
{
    return socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) == 0 || fail_to("make a socket", error);
}

/* A copy of a browser's connection would keep that open. */
static void close_all_but(int first, int second)
{
    unsigned low = MIN(first, second), high = MAX(first, second);
    close_range(STDERR_FILENO + 1, low - 1, 0);
    close_range(low + 1, high - 1, 0);
    close_range(high + 1, UINT_MAX, 0);
}

Reader *reader_start(struct event_base *events, History *seen, bool is_first, MessageFunc receive, void *data,
                     GError **error)
{
    int requests[2] = {-1, -1}, report[2] = {-1, -1};
    pid_t child = -1;
    if (make_sockets(requests, error) && make_sockets(report, error) && (child = fork()) < 0)
        fail_to("start a process", error);
    if (child <= 0) {
        close(requests[0]);
        close(report[0]);
    }
    if (child == 0) {
        if (!is_first)
            close_all_but(requests[1], report[1]);
        read_and_serve(seen, requests[1], report[1]);
    }
    close(requests[1]);
    close(report[1]);
    if (child < 0)
        return NULL;
    message_await(events, report[0], "", receive, data);
    return g_memdup2(&(Reader){events, connection_of(requests[0])}, sizeof(Reader));
}

void reader_free(Reader *reader)
{
    g_object_unref(reader->requests);
    g_free(reader);
}

bool reader_ask(Reader *reader, const char *address, MessageFunc receive, void *data, GError **error)
{
    int ends[2];
    if (!make_sockets(ends, error))
        return false;
    bool sent = g_unix_connection_send_fd(reader->requests, ends[1], NULL, error);
    close(ends[1]);
    g_autofree char *line = g_strconcat(address, "\n", NULL);
    if (sent)
        message_await(reader->events, ends[0], line, receive, data);
    else
        close(ends[0]);
    return sent;
}
