#include "tools/web/http.h"

#include "tools/web/assets.h"
#include "tools/web/layout.h"
#include "tools/web/routes.h"
#include "tools/web/what-if-form.h"

#include <errno.h>
#include <event2/buffer.h>
#include <event2/http.h>
#include <event2/listener.h>
#include <netinet/in.h>
#include <openssl/crypto.h>
#include <string.h>

/* docs/web.md states these. */
enum {
    MOST_REQUEST_BYTES = 64 * 1024,
    IDLE_SECONDS = 30,
};

struct HttpServer {
    struct evhttp *http;
    const char *token;
    Follower *follower;
    PageQueue *pages;
};

static void reply(struct evhttp_request *request, HttpStatus status, const char *type, const void *bytes,
                  size_t size)
{
    static const char *const always[][2] = {
        {"Content-Security-Policy",
         "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
         "form-action 'self'; base-uri 'none'; frame-ancestors 'none'"},
        {"Referrer-Policy", "no-referrer"},
        {"X-Content-Type-Options", "nosniff"},
        {"Cross-Origin-Resource-Policy", "same-origin"},
        {"Cross-Origin-Opener-Policy", "same-origin"},
        {"Cache-Control", "no-store"},
    };
    struct evkeyvalq *headers = evhttp_request_get_output_headers(request);
    for (size_t i = 0; i < G_N_ELEMENTS(always); i++)
        evhttp_add_header(headers, always[i][0], always[i][1]);
    evhttp_add_header(headers, "Content-Type", type);
    if (evhttp_request_get_command(request) != EVHTTP_REQ_HEAD)
        evbuffer_add(evhttp_request_get_output_buffer(request), bytes, size);
    evhttp_send_reply(request, (int)status, NULL, NULL);
}

static void reply_with_html(struct evhttp_request *request, HttpStatus status, const Page *page)
{
    reply(request, status, "text/html; charset=utf-8", page->html->str, page->html->len);
}

static void reply_with_content(const PageContent *content, void *request, void *follower)
{
    g_autoptr(Page) page = page_new(evhttp_request_get_uri(request), NULL);
    if (content->status == STATUS_SEE_OTHER)
        evhttp_add_header(evhttp_request_get_output_headers(request), "Location", content->title);
    else
        layout_write(page, content, follower);
    reply_with_html(request, content->status, page);
}

static void refuse(struct evhttp_request *request, Follower *follower, HttpStatus status, const char *title,
                   const char *message)
{
    g_autoptr(Page) page = page_new("", NULL);
    page_fail(page, status, title, message);
    PageContent content = {status, (char *)title, page->html->str,
                           follower != NULL ? follower->date : (ReadingDate){0}};
    reply_with_content(&content, request, follower);
}

static const char *header_of(struct evhttp_request *request, const char *name)
{
    return evhttp_find_header(evhttp_request_get_input_headers(request), name) ?: "";
}

/* A site that points its own name at 127.0.0.1 could otherwise read the pages. A tunnel may change the port.
 */
static bool is_for_this_host(struct evhttp_request *request)
{
    return g_regex_match_simple("^(127\\.0\\.0\\.1|localhost|\\[::1\\])(:[0-9]+)?\\z",
                                header_of(request, "Host"), G_REGEX_CASELESS | G_REGEX_RAW, 0);
}

static bool has_token(const HttpServer *server, struct evhttp_request *request, const Page *page)
{
    static const char scheme[] = "token ";
    const char *header = header_of(request, "Authorization");
    const char *given = g_ascii_strncasecmp(header, scheme, strlen(scheme)) == 0
                            ? header + strlen(scheme)
                            : page_parameter(page, "token");
    return given != NULL && strlen(given) == strlen(server->token) &&
           CRYPTO_memcmp(given, server->token, strlen(given)) == 0;
}

static void on_request(struct evhttp_request *request, void *data)
{
    HttpServer *server = data;
    const char *address = evhttp_request_get_uri(request);
    g_autoptr(Page) page = page_new(address, NULL);
    const Asset *asset = asset_find(page->path);
    const Route *route = route_find(page->path);
    if (!is_for_this_host(request)) {
        refuse(request, NULL, STATUS_FORBIDDEN, "Wrong host",
               "This server answers to 127.0.0.1 and localhost alone.");
    } else if (!(evhttp_request_get_command(request) & (EVHTTP_REQ_GET | EVHTTP_REQ_HEAD))) {
        evhttp_add_header(evhttp_request_get_output_headers(request), "Allow", "GET, HEAD");
        refuse(request, NULL, STATUS_WRONG_METHOD, "Read only", "These pages change nothing.");
    } else if (asset != NULL) {
        reply(request, STATUS_OK, asset->type, asset->bytes, asset->size);
    } else if (page->status != STATUS_OK) {
        refuse(request, NULL, page->status, "Bad address", "The part of the address after ? is malformed.");
    } else if (!has_token(server, request, page)) {
        refuse(request, NULL, STATUS_FORBIDDEN, "This page needs its token",
               "Open the whole address that haggle web printed when it started.");
    } else if (route != NULL) {
        page_queue_ask(server->pages, address, route->runs_what_ifs && what_if_is_asked(page), request);
    } else if (g_str_equal(page->path, "/status")) {
        int64_t dated = server->follower->date.dated;
        g_ascii_string_to_signed(page_parameter(page, "dated") ?: "", 10, 0, INT64_MAX, &dated, NULL);
        layout_write_status(page, server->follower, dated);
        reply_with_html(request, STATUS_OK, page);
    } else {
        refuse(request, server->follower, STATUS_NOT_FOUND, "No such page",
               "The menu has all that there are.");
    }
}

static void listen_again(G_GNUC_UNUSED int socket, G_GNUC_UNUSED short what, void *listener)
{
    evconnlistener_enable(listener);
}

/* With no descriptor left, accepting again at once would only spin. */
static void on_failure_to_accept(struct evconnlistener *listener, G_GNUC_UNUSED void *data)
{
    evconnlistener_disable(listener);
    event_base_once(evconnlistener_get_base(listener), -1, EV_TIMEOUT, listen_again, listener,
                    &(struct timeval){.tv_sec = 1});
}

HttpServer *http_server_new(struct event_base *events, int *port, const char *token, Follower *follower,
                            GError **error)
{
    struct sockaddr_in address = {AF_INET, htons((uint16_t)*port), .sin_addr = {htonl(INADDR_LOOPBACK)}};
    socklen_t size = sizeof address;
    struct evconnlistener *listener = evconnlistener_new_bind(
        events, NULL, NULL, LEV_OPT_REUSEABLE | LEV_OPT_CLOSE_ON_FREE | LEV_OPT_CLOSE_ON_EXEC, SOMAXCONN,
        (struct sockaddr *)&address, (int)size);
    if (listener == NULL) {
        g_set_error(error, REPORT_ERROR, 0, "cannot listen on 127.0.0.1:%d: %s; --port 0 picks a free port",
                    *port, g_strerror(errno));
        return NULL;
    }
    getsockname(evconnlistener_get_fd(listener), (struct sockaddr *)&address, &size);
    *port = ntohs(address.sin_port);
    HttpServer *server = g_new(HttpServer, 1);
    *server = (HttpServer){evhttp_new(events), token, follower,
                           page_queue_new(follower, reply_with_content, follower)};
    /* libevent's own refusal would lack the headers. */
    evhttp_set_allowed_methods(server->http, UINT16_MAX);
    evhttp_set_max_headers_size(server->http, MOST_REQUEST_BYTES);
    evhttp_set_max_body_size(server->http, MOST_REQUEST_BYTES);
    evhttp_set_timeout(server->http, IDLE_SECONDS);
    evhttp_set_gencb(server->http, on_request, server);
    evhttp_bind_listener(server->http, listener);
    evconnlistener_set_error_cb(listener, on_failure_to_accept);
    return server;
}

void http_server_free(HttpServer *server)
{
    page_queue_free(server->pages);
    evhttp_free(server->http);
    g_free(server);
}
