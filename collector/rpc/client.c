#include "collector/rpc/client.h"

#include "collector/rpc/home.h"
#include "collector/rpc/tls.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

enum {
    CONNECT_SECONDS = 20
};

struct Client {
    GSocketConnection *connection;
    GIOStream *stream; /* the connection, or TLS over it */
};

static bool connect_to_folder(Client *client, const char *home, GError **error)
{
    int folder = open(home, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (folder < 0) {
        g_set_error_literal(error, G_IO_ERROR, g_io_error_from_errno(errno), g_strerror(errno));
        return false;
    }
    g_autoptr(GSocketAddress) address = home_socket_address(folder);
    g_autoptr(GSocket) socket =
        g_socket_new(G_SOCKET_FAMILY_UNIX, G_SOCKET_TYPE_STREAM, G_SOCKET_PROTOCOL_DEFAULT, error);
    bool connected = socket != NULL && g_socket_connect(socket, address, NULL, error);
    close(folder);
    if (!connected)
        return false;
    client->connection = g_socket_connection_factory_create_connection(socket);
    client->stream = G_IO_STREAM(g_object_ref(client->connection));
    return true;
}

static bool connect_locally(Client *client, const char *home, GError **error)
{
    g_autofree char *own = home == NULL ? home_of_user() : NULL;
    if (own != NULL && connect_to_folder(client, own, NULL))
        return true;
    if (connect_to_folder(client, home != NULL ? home : SYSTEM_HOME, error))
        return true;
    g_autofree char *tried = own != NULL ? g_strconcat(own, " or " SYSTEM_HOME, NULL) : g_strdup(home);
    g_prefix_error(error, "no pool answers in %s (`haggle serve` starts one): ", tried);
    return false;
}

static bool connect_remotely(Client *client, const char *server, GError **error)
{
    const char *certificate = g_getenv("HAGGLE_TLS_CERTIFICATE");
    const char *authority = g_getenv("HAGGLE_TLS_CA");
    if (certificate == NULL || authority == NULL)
        return REFUSE(error, INVALID, "HAGGLE_SERVER needs HAGGLE_TLS_CERTIFICATE and HAGGLE_TLS_CA");
    g_autoptr(TlsCredentials) credentials =
        tls_credentials_load(certificate, g_getenv("HAGGLE_TLS_KEY"), authority, error);
    g_autoptr(GSocketConnectable) address = credentials ? g_network_address_parse(server, 0, error) : NULL;
    if (address == NULL)
        return false;
    g_autoptr(GSocketClient) dialer =
        g_object_new(G_TYPE_SOCKET_CLIENT, "enable-proxy", FALSE, "timeout", CONNECT_SECONDS, NULL);
    client->connection = g_socket_client_connect(dialer, address, NULL, error);
    if (client->connection != NULL)
        client->stream = tls_connect(credentials, G_IO_STREAM(client->connection), address, error);
    if (client->stream == NULL) {
        g_prefix_error(error, "no pool answers at %s: ", server);
        return false;
    }
    socket_tune_tcp(g_socket_connection_get_socket(client->connection));
    client_set_timeout(client, 0);
    return true;
}

Client *client_connect(const char *home, GError **error)
{
    g_autoptr(Client) client = g_new0(Client, 1);
    const char *server = home == NULL ? g_getenv("HAGGLE_SERVER") : NULL;
    bool connected = server != NULL && *server != '\0' ? connect_remotely(client, server, error)
                                                       : connect_locally(client, home_named(home), error);
    return connected ? g_steal_pointer(&client) : NULL;
}

void client_free(Client *client)
{
    g_clear_object(&client->stream);
    g_clear_object(&client->connection);
    g_free(client);
}

void client_set_timeout(Client *client, unsigned seconds)
{
    g_socket_set_timeout(g_socket_connection_get_socket(client->connection), seconds);
}

static Haggle__Request request_holding(const ProtobufCMessage *message)
{
    Haggle__Request request = HAGGLE__REQUEST__INIT;
    const ProtobufCFieldDescriptor *field = haggle__request__descriptor.fields;
    for (; field->descriptor != message->descriptor; field++)
        g_assert(field + 1 < haggle__request__descriptor.fields + haggle__request__descriptor.n_fields);
    request.kind_case = field->id;
    memcpy((char *)&request + field->offset, &message, sizeof(void *));
    return request;
}

Haggle__Reply *client_call(Client *client, const ProtobufCMessage *request, GError **error)
{
    Haggle__Request whole = request_holding(request);
    g_autoptr(GError) failure = NULL;
    bool sent = message_write(g_io_stream_get_output_stream(client->stream), &whole.base, &failure);
    /* A server that hangs up on a request has said why. */
    if (sent || g_error_matches(failure, G_IO_ERROR, G_IO_ERROR_CONNECTION_CLOSED))
        return client_receive(client, error);
    g_propagate_error(error, g_steal_pointer(&failure));
    return NULL;
}

Haggle__Reply *client_receive(Client *client, GError **error)
{
    GInputStream *input = g_io_stream_get_input_stream(client->stream);
    size_t length = 0;
    g_autoptr(Haggle__Reply) reply = NULL;
    if (message_read_length(input, &length, error))
        reply = message_read(input, &haggle__reply__descriptor, length, error);
    if (reply == NULL) {
        g_prefix_error(error, "no answer from the pool: ");
        return NULL;
    }
    if (reply->status != HAGGLE__REPLY__STATUS__OK) {
        g_set_error_literal(error, POOL_ERROR, (int)reply->status, reply->error);
        return NULL;
    }
    return g_steal_pointer(&reply);
}

GSource *client_create_source(Client *client)
{
    GInputStream *input = g_io_stream_get_input_stream(client->stream);
    return g_pollable_input_stream_create_source(G_POLLABLE_INPUT_STREAM(input), NULL);
}

bool client_query(Client *client, const Haggle__Query *query, GPtrArray *ads, int64_t *now, GError **error)
{
    g_autoptr(Haggle__Reply) reply = client_call(client, &query->base, error);
    while (reply != NULL && ad_list_unpack(reply->ads, ads, error)) {
        if (now != NULL)
            *now = reply->now;
        if (!reply->more)
            return true;
        message_free(reply);
        reply = client_receive(client, error);
    }
    return false;
}
