#include "collector/rpc/server.h"

#include "collector/rpc/home.h"

#include <errno.h>
#include <fcntl.h>
#include <math.h>
#include <poll.h>
#include <pthread.h>
#include <pwd.h>
#include <sys/eventfd.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    BACKLOG = 4096,
    /* When descriptors run out, the client stays in the backlog, and would be tried again at once. */
    ACCEPT_PAUSE_MICROSECONDS = 200000,
    /* Beyond the limit, so that whoever runs the pool can always reach it. */
    OWNER_RESERVE = 32,
    /* One user's requests may together take this many times the size limit, apart from small ones. */
    LARGE_MESSAGES_PER_USER = 2,
    SMALL_MESSAGE = 64 * 1024,
};

/* What one user holds. TLS clients count as one user until they have shaken hands. */
typedef struct {
    char *key;
    unsigned connections;
    size_t bytes;
} UserLoad;

struct Server {
    ServerHandlers handlers;
    GPtrArray *listeners; /* of GSource, each of which owns its socket */
    int folder;
    pthread_mutex_t lock; /* over the rest, and connections' `load`, `idle` and `link` */
    pthread_cond_t emptied;
    ServerLimits limits;
    TlsCredentials *credentials;
    GQueue connections; /* the longest idle first */
    unsigned threads;
    GHashTable *loads;
};

struct Connection {
    Server *server;
    GSocketConnection *plain;
    GIOStream *stream; /* that, or TLS over it */
    ServerLimits limits;
    RpcPeer peer;
    uid_t uid;
    int alarm;
    UserLoad *load; /* NULL once it has been hung up on */
    GList link;
    bool idle;  /* waiting for the client to speak */
    bool known; /* has made a request */
};

static GSocket *socket_of(const Connection *connection)
{
    return g_socket_connection_get_socket(connection->plain);
}

static void user_load_free(void *load)
{
    g_free(((UserLoad *)load)->key);
    g_free(load);
}

static void leave(Connection *connection)
{
    UserLoad *load = g_steal_pointer(&connection->load);
    if (load == NULL)
        return;
    g_queue_unlink(&connection->server->connections, &connection->link);
    if (--load->connections == 0 && load->bytes == 0)
        g_hash_table_remove(connection->server->loads, load->key);
}

static void hang_up(Connection *connection)
{
    shutdown(g_socket_get_fd(socket_of(connection)), SHUT_RDWR);
    leave(connection);
}

/* Hangs up on the longest idle connection of one user, or, for NULL, on one that has never spoken. */
static bool make_room(Server *server, const UserLoad *of)
{
    for (GList *link = server->connections.head; link != NULL; link = link->next) {
        Connection *connection = link->data;
        if (connection->idle && (of != NULL ? connection->load == of : !connection->known)) {
            hang_up(connection);
            return true;
        }
    }
    return false;
}

static bool enter(Connection *connection, const char *key, GError **error)
{
    Server *server = connection->server;
    const ServerLimits *limits = &server->limits;
    UserLoad *load = g_hash_table_lookup(server->loads, key);
    bool owner = connection->peer.owner;
    if (!owner && load != NULL && load->connections >= limits->connections_per_user &&
        !make_room(server, load))
        return REFUSE(error, LIMIT, "you have %u connections to the pool already (MAX_CONNECTIONS_PER_USER)",
                      limits->connections_per_user);
    if (server->connections.length >= limits->connections + (owner ? OWNER_RESERVE : 0) &&
        !make_room(server, NULL))
        return REFUSE(error, LIMIT, "the pool has %u connections already (MAX_CONNECTIONS)",
                      limits->connections);
    load = g_hash_table_lookup(server->loads, key);
    if (load == NULL) {
        load = g_new0(UserLoad, 1);
        load->key = g_strdup(key);
        g_hash_table_insert(server->loads, load->key, load);
    }
    load->connections++;
    connection->load = load;
    g_queue_push_tail_link(&server->connections, &connection->link);
    return true;
}

static void set_idle(Connection *connection)
{
    Server *server = connection->server;
    pthread_mutex_lock(&server->lock);
    connection->idle = true;
    if (connection->load != NULL) {
        g_queue_unlink(&server->connections, &connection->link);
        g_queue_push_tail_link(&server->connections, &connection->link);
    }
    pthread_mutex_unlock(&server->lock);
}

static void set_busy(Connection *connection)
{
    pthread_mutex_lock(&connection->server->lock);
    connection->idle = false;
    connection->known = true;
    pthread_mutex_unlock(&connection->server->lock);
}

/* Gives the load that the bytes were counted against, for return_bytes(). */
static UserLoad *borrow_bytes(Connection *connection, size_t length)
{
    pthread_mutex_lock(&connection->server->lock);
    UserLoad *load = connection->load;
    if (load != NULL && !connection->peer.owner &&
        load->bytes + length > LARGE_MESSAGES_PER_USER * (size_t)connection->limits.message_size)
        load = NULL;
    if (load != NULL)
        load->bytes += length;
    pthread_mutex_unlock(&connection->server->lock);
    return load;
}

static void return_bytes(Server *server, UserLoad *load, size_t length)
{
    pthread_mutex_lock(&server->lock);
    load->bytes -= length;
    if (load->connections == 0 && load->bytes == 0)
        g_hash_table_remove(server->loads, load->key);
    pthread_mutex_unlock(&server->lock);
}

bool connection_reply(Connection *connection, Haggle__Reply *reply, GError **error)
{
    reply->now = g_get_real_time() / G_USEC_PER_SEC;
    return message_write(g_io_stream_get_output_stream(connection->stream), &reply->base, error);
}

static bool reply_with_error(Connection *connection, const GError *error)
{
    if (error->domain == G_IO_ERROR || error->domain == G_TLS_ERROR)
        return false;
    Haggle__Reply reply = HAGGLE__REPLY__INIT;
    reply.status =
        error->domain == POOL_ERROR ? (Haggle__Reply__Status)error->code : HAGGLE__REPLY__STATUS__INVALID;
    g_autofree char *text = g_utf8_make_valid(error->message, -1);
    reply.error = text;
    return connection_reply(connection, &reply, NULL);
}

static bool read_and_answer(Connection *connection, void *session, size_t length, GError **error)
{
    g_autoptr(Haggle__Request) request = message_read(g_io_stream_get_input_stream(connection->stream),
                                                      &haggle__request__descriptor, length, error);
    if (request == NULL)
        return false;
    set_busy(connection);
    g_autoptr(GError) refusal = NULL;
    return connection->server->handlers.answer(session, request, &refusal) ||
           reply_with_error(connection, refusal);
}

/* False ends the connection, with the error, if any, as its last reply. */
static bool serve_request(Connection *connection, void *session, GError **error)
{
    size_t length = 0;
    g_socket_set_timeout(socket_of(connection), connection->known ? 0 : connection->limits.timeout);
    if (!message_read_length(g_io_stream_get_input_stream(connection->stream), &length, error))
        return false;
    g_socket_set_timeout(socket_of(connection), connection->limits.timeout);
    if (length > connection->limits.message_size)
        return REFUSE(error, LIMIT, "a request of %zu bytes is over the limit of %u (MAX_MESSAGE_SIZE)",
                      length, connection->limits.message_size);
    if (length <= SMALL_MESSAGE)
        return read_and_answer(connection, session, length, error);
    UserLoad *load = borrow_bytes(connection, length);
    if (load == NULL)
        return REFUSE(error, LIMIT, "you have too many large requests under way; send this one after them");
    bool answered = read_and_answer(connection, session, length, error);
    return_bytes(connection->server, load, length);
    return answered;
}

static void identify_user(Connection *connection)
{
    struct passwd entry, *found = NULL;
    char strings[16384];
    getpwuid_r(connection->uid, &entry, strings, sizeof strings, &found);
    connection->peer.name = found != NULL ? g_strdup(found->pw_name) : g_strdup_printf("%u", connection->uid);
}

static bool identify_certificate(Connection *connection, GError **error)
{
    Server *server = connection->server;
    pthread_mutex_lock(&server->lock);
    g_autoptr(TlsCredentials) credentials =
        server->credentials ? tls_credentials_ref(server->credentials) : NULL;
    pthread_mutex_unlock(&server->lock);
    socket_tune_tcp(socket_of(connection));
    g_socket_set_timeout(socket_of(connection), connection->limits.timeout);
    g_autoptr(GError) failure = NULL;
    if (credentials != NULL)
        connection->stream =
            tls_accept(credentials, G_IO_STREAM(connection->plain), &connection->peer.name, &failure);
    if (failure != NULL)
        g_warning("refused a TLS client: %s", failure->message);
    if (connection->stream == NULL)
        return false;
    g_autofree char *key = g_strconcat("certificate ", connection->peer.name, NULL);
    pthread_mutex_lock(&server->lock);
    bool present = connection->load != NULL;
    leave(connection);
    bool entered = present && enter(connection, key, error);
    pthread_mutex_unlock(&server->lock);
    return entered;
}

static void connection_free(Connection *connection)
{
    if (connection->alarm >= 0)
        close(connection->alarm);
    g_clear_object(&connection->stream);
    g_object_unref(connection->plain);
    g_free(connection->peer.name);
    g_free(connection);
}

static void serve_requests(Connection *connection, GError **error)
{
    const ServerHandlers *handlers = &connection->server->handlers;
    void *session = handlers->open(connection, handlers->data);
    while (serve_request(connection, session, error))
        set_idle(connection);
    handlers->close(session);
}

static void end_connection(Connection *connection, const GError *error)
{
    Server *server = connection->server;
    if (error != NULL && connection->stream != NULL)
        reply_with_error(connection, error);
    pthread_mutex_lock(&server->lock);
    leave(connection);
    pthread_mutex_unlock(&server->lock);
    connection_free(connection);
    pthread_mutex_lock(&server->lock);
    if (--server->threads == 0)
        pthread_cond_signal(&server->emptied);
    pthread_mutex_unlock(&server->lock);
}

static void *run_connection(void *data)
{
    Connection *connection = data;
    g_autoptr(GError) error = NULL;
    if (!connection->peer.remote)
        identify_user(connection);
    if (!connection->peer.remote || identify_certificate(connection, &error))
        serve_requests(connection, &error);
    end_connection(connection, error);
    return NULL;
}

/* Takes over `plain`, so that the connection's thread is its only owner. */
static Connection *connection_new(Server *server, GSocketConnection *plain)
{
    Connection *connection = g_new(Connection, 1);
    *connection = (Connection){.server = server,
                               .plain = plain,
                               .uid = (uid_t)-1,
                               .idle = true,
                               .link.data = connection,
                               .alarm = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)};
    connection->peer.remote = g_socket_get_family(socket_of(connection)) != G_SOCKET_FAMILY_UNIX;
    if (connection->peer.remote)
        return connection;
    connection->stream = G_IO_STREAM(g_object_ref(plain));
    g_autoptr(GCredentials) credentials = g_socket_get_credentials(socket_of(connection), NULL);
    if (credentials != NULL)
        connection->uid = g_credentials_get_unix_user(credentials, NULL);
    connection->peer.owner = connection->uid == 0 || connection->uid == geteuid();
    return connection;
}

static gboolean accept_client(GSocket *listener, G_GNUC_UNUSED GIOCondition condition, void *data)
{
    Server *server = data;
    int descriptor = accept4(g_socket_get_fd(listener), NULL, NULL, SOCK_CLOEXEC);
    if (descriptor < 0 && errno != EAGAIN && errno != ECONNABORTED) {
        g_warning("cannot accept a client: %s", g_strerror(errno));
        g_usleep(ACCEPT_PAUSE_MICROSECONDS);
    }
    GSocket *socket = descriptor >= 0 ? g_socket_new_from_fd(descriptor, NULL) : NULL;
    if (socket == NULL) {
        if (descriptor >= 0)
            close(descriptor);
        return G_SOURCE_CONTINUE;
    }
    Connection *connection = connection_new(server, g_socket_connection_factory_create_connection(socket));
    g_object_unref(socket);
    g_autofree char *key = g_strdup_printf("uid %u", connection->uid);
    g_autoptr(GError) error = NULL;
    pthread_mutex_lock(&server->lock);
    server->threads++;
    connection->limits = server->limits;
    bool entered = enter(connection, key, &error);
    pthread_mutex_unlock(&server->lock);
    GThread *thread = NULL;
    if (entered && connection->alarm >= 0)
        thread = g_thread_try_new("client", run_connection, connection, &error);
    if (thread != NULL)
        g_thread_unref(thread);
    else
        end_connection(connection, error);
    return G_SOURCE_CONTINUE;
}

static void stop_listening(void *source)
{
    g_source_destroy(source);
    g_source_unref(source);
}

Server *server_new(const ServerHandlers *handlers)
{
    Server *server = g_new(Server, 1);
    *server = (Server){.handlers = *handlers,
                       .listeners = g_ptr_array_new_with_free_func(stop_listening),
                       .folder = -1,
                       .lock = PTHREAD_MUTEX_INITIALIZER,
                       .emptied = PTHREAD_COND_INITIALIZER,
                       .loads = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, user_load_free)};
    return server;
}

void server_free(Server *server)
{
    g_ptr_array_unref(server->listeners);
    if (server->folder >= 0) {
        unlinkat(server->folder, HOME_SOCKET, 0);
        close(server->folder);
    }
    pthread_mutex_lock(&server->lock);
    while (server->connections.head != NULL)
        hang_up(server->connections.head->data);
    while (server->threads > 0)
        pthread_cond_wait(&server->emptied, &server->lock);
    pthread_mutex_unlock(&server->lock);
    g_clear_pointer(&server->credentials, tls_credentials_unref);
    g_hash_table_unref(server->loads);
    g_free(server);
}

void server_configure(Server *server, const ServerLimits *limits, TlsCredentials *credentials)
{
    pthread_mutex_lock(&server->lock);
    server->limits = *limits;
    g_clear_pointer(&server->credentials, tls_credentials_unref);
    server->credentials = credentials != NULL ? tls_credentials_ref(credentials) : NULL;
    pthread_mutex_unlock(&server->lock);
}

static bool listen_on(Server *server, GSocketAddress *address, GError **error)
{
    g_autoptr(GSocket) socket = g_socket_new(g_socket_address_get_family(address), G_SOCKET_TYPE_STREAM,
                                             G_SOCKET_PROTOCOL_DEFAULT, error);
    if (socket == NULL)
        return false;
    g_socket_set_listen_backlog(socket, BACKLOG);
    if (!g_socket_bind(socket, address, TRUE, error) || !g_socket_listen(socket, error))
        return false;
    GSource *source = g_socket_create_source(socket, G_IO_IN, NULL);
    g_source_set_callback(source, G_SOURCE_FUNC(accept_client), server, NULL);
    g_source_attach(source, NULL);
    g_ptr_array_add(server->listeners, source);
    return true;
}

bool server_listen_locally(Server *server, const char *home, GError **error)
{
    server->folder = open(home, O_PATH | O_DIRECTORY | O_CLOEXEC);
    unlinkat(server->folder, HOME_SOCKET, 0);
    g_autoptr(GSocketAddress) address = home_socket_address(server->folder);
    mode_t mask = umask(0111);
    bool listening = listen_on(server, address, error);
    umask(mask);
    if (!listening)
        g_prefix_error(error, "%s/" HOME_SOCKET ": ", home);
    return listening;
}

bool server_listen_with_tls(Server *server, const char *text, GError **error)
{
    g_autoptr(GSocketConnectable) parsed = g_network_address_parse(text, 0, error);
    if (parsed == NULL)
        return false;
    GNetworkAddress *named = G_NETWORK_ADDRESS(parsed);
    guint16 port = g_network_address_get_port(named);
    g_autoptr(GSocketAddress) address =
        g_inet_socket_address_new_from_string(g_network_address_get_hostname(named), port);
    if (address == NULL || port == 0)
        return REFUSE(error, INVALID, "'%s' is not an IP address and port, such as 0.0.0.0:9619", text);
    return listen_on(server, address, error);
}

const RpcPeer *connection_peer(const Connection *connection)
{
    return &connection->peer;
}

bool connection_sleep(Connection *connection, double seconds, GError **error)
{
    struct pollfd watched[] = {{.fd = g_socket_get_fd(socket_of(connection)), .events = POLLRDHUP},
                               {.fd = connection->alarm, .events = POLLIN}};
    poll(watched, G_N_ELEMENTS(watched), (int)ceil(1000 * CLAMP(seconds, 0, 3600)));
    eventfd_t rings;
    eventfd_read(connection->alarm, &rings);
    if (watched[0].revents != 0)
        g_set_error(error, G_IO_ERROR, G_IO_ERROR_CONNECTION_CLOSED, "the client has gone");
    return watched[0].revents == 0;
}

void connection_wake(Connection *connection)
{
    eventfd_write(connection->alarm, 1);
}
