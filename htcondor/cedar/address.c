#include "htcondor/cedar/address.h"

#include <fcntl.h>
#include <math.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <string.h>

static bool add_endpoint(CedarAddress *address, const char *text, uint16_t default_port)
{
    GSocketConnectable *endpoint = *text != '\0' ? g_network_address_parse(text, default_port, NULL) : NULL;
    if (endpoint != NULL)
        g_ptr_array_add(address->endpoints, endpoint);
    return endpoint != NULL;
}

/* The other protocols' addresses, joined by '+' and with '-' for each ':'. */
static void add_alternatives(CedarAddress *address, const char *list, const char *primary)
{
    g_auto(GStrv) items = g_strsplit(list, "+", 0);
    for (char **item = items; *item != NULL; item++)
        if (!g_str_equal(g_strdelimit(*item, "-", ':'), primary))
            add_endpoint(address, *item, CEDAR_DEFAULT_PORT);
}

static void read_parameters(CedarAddress *address, const char *query, const char *primary)
{
    g_auto(GStrv) parameters = g_strsplit_set(query, "&;", 0);
    for (char **parameter = parameters; *parameter != NULL; parameter++) {
        const char *equals = strchr(*parameter, '=');
        g_autofree char *value = equals != NULL ? g_uri_unescape_string(equals + 1, NULL) : NULL;
        if (value == NULL)
            continue;
        if (g_str_has_prefix(*parameter, "sock=") && address->shared_port_id == NULL)
            address->shared_port_id = g_steal_pointer(&value);
        else if (g_str_has_prefix(*parameter, "addrs="))
            add_alternatives(address, value, primary);
        else if (g_str_has_prefix(*parameter, "CCBID="))
            address->brokered = true;
    }
}

CedarAddress *cedar_address_parse(const char *text, uint16_t default_port, GError **error)
{
    bool bracketed = text[0] == '<' && g_str_has_suffix(text, ">");
    g_autofree char *primary = bracketed ? g_strndup(text + 1, strlen(text) - 2) : g_strdup(text);
    char *query = strchr(primary, '?');
    if (query != NULL)
        *query++ = '\0';

    g_autoptr(CedarAddress) address = g_new0(CedarAddress, 1);
    address->endpoints = g_ptr_array_new_with_free_func(g_object_unref);
    if (strpbrk(primary, "<> ") != NULL || !add_endpoint(address, primary, default_port)) {
        g_set_error(error, CEDAR_ERROR, CEDAR_ERROR_INVALID,
                    "\"%s\" is not an address; give HOST or HOST:PORT", text);
        return NULL;
    }
    if (query != NULL)
        read_parameters(address, query, primary);
    return g_steal_pointer(&address);
}

void cedar_address_free(CedarAddress *address)
{
    g_ptr_array_unref(address->endpoints);
    g_free(address->shared_port_id);
    g_free(address);
}

static GSocket *connect_any(const CedarAddress *address, double timeout, GError **error)
{
    g_autoptr(GSocketClient) client = g_socket_client_new();
    g_socket_client_set_enable_proxy(client, false);
    g_socket_client_set_timeout(client, (guint)CLAMP(ceil(timeout), 1, 1e6));
    for (guint i = 0; i < address->endpoints->len; i++) {
        GSocketConnection *connection =
            g_socket_client_connect(client, address->endpoints->pdata[i], NULL, i == 0 ? error : NULL);
        if (connection == NULL)
            continue;
        g_clear_error(error);
        /* The connection closes its socket when it goes, so the stream gets a descriptor of its own. */
        int descriptor = g_socket_get_fd(g_socket_connection_get_socket(connection));
        GSocket *socket = g_socket_new_from_fd(fcntl(descriptor, F_DUPFD_CLOEXEC, 0), error);
        g_object_unref(connection);
        return socket;
    }
    if (address->brokered)
        g_prefix_error(error, "it expects CCB, which Haggle lacks: ");
    return NULL;
}

CedarStream *cedar_address_connect(const CedarAddress *address, double timeout, GError **error)
{
    g_autoptr(GSocket) socket = connect_any(address, timeout, error);
    if (socket == NULL)
        return NULL;
    g_socket_set_option(socket, IPPROTO_TCP, TCP_NODELAY, true, NULL);
    CedarStream *stream = cedar_stream_new(socket);
    cedar_set_timeouts(stream, timeout, timeout);
    if (address->shared_port_id != NULL) {
        cedar_put_integer(stream, CEDAR_SHARED_PORT_CONNECT);
        cedar_put_string(stream, address->shared_port_id);
        cedar_put_string(stream, "haggle");
        cedar_put_integer(stream, -1); /* no deadline */
        cedar_put_integer(stream, 0);  /* no further arguments */
        cedar_put_end(stream);
        cedar_forget_transcript(stream);
    }
    return stream;
}

static GInetAddress *host_of(GSocketAddress *address)
{
    if (!G_IS_INET_SOCKET_ADDRESS(address))
        return NULL;
    return g_object_ref(g_inet_socket_address_get_address(G_INET_SOCKET_ADDRESS(address)));
}

GInetAddress *cedar_peer_host(const CedarStream *stream)
{
    g_autoptr(GSocketAddress) peer = g_socket_get_remote_address(cedar_stream_socket(stream), NULL);
    return host_of(peer);
}

bool cedar_peer_is_local(const CedarStream *stream)
{
    g_autoptr(GSocketAddress) address = g_socket_get_local_address(cedar_stream_socket(stream), NULL);
    g_autoptr(GInetAddress) own = host_of(address);
    g_autoptr(GInetAddress) peer = cedar_peer_host(stream);
    if (own == NULL)
        return true;
    return peer != NULL && (g_inet_address_get_is_loopback(peer) || g_inet_address_equal(own, peer));
}
