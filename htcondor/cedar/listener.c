#include "htcondor/cedar/listener.h"

#include "classad/formats/reader.h"
#include "htcondor/cedar/ads.h"

#include <gio/gunixfdmessage.h>
#include <gio/gunixsocketaddress.h>
#include <glib/gstdio.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <string.h>
#include <sys/un.h>
#include <unistd.h>
#include <utime.h>

enum {
    BACKLOG = 1024,
    PASS_SECONDS = 20,
    /* A packet's header and one number. */
    PASS_MESSAGE_SIZE = 13,
    PAUSE_MICROSECONDS = 100000,
};

struct CedarListener {
    GSocket *socket;
    GSource *source;
    ConnectionFunc connected;
    void *data;
    char *shared_port_id, *socket_path, *shared_port_ad;
    char *first_address;
};

static char *address_behind_shared_port(const CedarListener *listener)
{
    g_autoptr(GPtrArray) ads = ad_array_new();
    if (!ads_read_file(listener->shared_port_ad, ads_collect, ads, NULL) || ads->len == 0)
        return NULL;
    const char *port = literal_text(ads->pdata[0], NAME("MyAddress"));
    if (!g_str_has_suffix(port, ">"))
        return NULL;
    return g_strdup_printf("%.*s%c%ssock=%s>", (int)strlen(port) - 1, port, strchr(port, '?') ? '&' : '?',
                           strstr(port, "noUDP") ? "" : "noUDP&", listener->shared_port_id);
}

static GSocket *listen_at(GSocketAddress *address, GError **error)
{
    g_autoptr(GSocket) socket = g_socket_new(g_socket_address_get_family(address), G_SOCKET_TYPE_STREAM,
                                             G_SOCKET_PROTOCOL_DEFAULT, error);
    if (socket == NULL)
        return NULL;
    g_socket_set_listen_backlog(socket, BACKLOG);
    g_socket_set_blocking(socket, false);
    return g_socket_bind(socket, address, true, error) && g_socket_listen(socket, error)
               ? g_steal_pointer(&socket)
               : NULL;
}

/* Leaves the listener without a socket if no shared port daemon runs, or none could reach it. */
static bool join_shared_port(CedarListener *listener, const Config *config, GError **error)
{
    bool wanted = false;
    g_autofree char *folder = NULL, *lock = NULL;
    if (!config_get_boolean(config, "USE_SHARED_PORT", &wanted, error) ||
        !config_get_boolean(config, "NEGOTIATOR_USE_SHARED_PORT", &wanted, error) ||
        !config_get_string(config, "SHARED_PORT_DAEMON_AD_FILE", &listener->shared_port_ad, error) ||
        !config_get_string(config, "DAEMON_SOCKET_DIR", &folder, error) ||
        !config_get_string(config, "LOCK", &lock, error))
        return false;
    if (!wanted || listener->shared_port_ad == NULL || folder == NULL || lock == NULL)
        return true;
    listener->shared_port_id = g_strdup_printf("haggle_%x", (unsigned)getpid());
    listener->first_address = address_behind_shared_port(listener);
    g_autofree char *place =
        g_str_equal(folder, "auto") ? g_build_filename(lock, "daemon_sock", NULL) : g_steal_pointer(&folder);
    g_autofree char *path = g_build_filename(place, listener->shared_port_id, NULL);
    g_autoptr(GSocketAddress) address = g_unix_socket_address_new(path);
    if (listener->first_address != NULL && strlen(path) < sizeof((struct sockaddr_un){0}.sun_path)) {
        g_mkdir(place, 0755);
        g_unlink(path);
        listener->socket = listen_at(address, NULL);
    }
    if (listener->socket != NULL) {
        listener->socket_path = g_steal_pointer(&path);
    } else {
        g_clear_pointer(&listener->shared_port_id, g_free);
        g_clear_pointer(&listener->first_address, g_free);
    }
    return true;
}

static bool read_port_range(const Config *config, double *low, double *high, GError **error)
{
    return config_get_number(config, "LOWPORT", low, error) &&
           config_get_number(config, "HIGHPORT", high, error) &&
           config_get_number(config, "IN_LOWPORT", low, error) &&
           config_get_number(config, "IN_HIGHPORT", high, error);
}

static bool open_own_port(CedarListener *listener, const Config *config, GError **error)
{
    g_autofree char *host = NULL;
    bool everywhere = true;
    double low = 0, high = 0;
    if (!config_get_string(config, "IP_ADDRESS", &host, error) ||
        !config_get_boolean(config, "BIND_ALL_INTERFACES", &everywhere, error) ||
        !read_port_range(config, &low, &high, error))
        return false;
    g_autoptr(GInetAddress) own = host != NULL ? g_inet_address_new_from_string(host) : NULL;
    if (own == NULL)
        return CEDAR_REFUSE(error, INVALID, "NETWORK_INTERFACE fits no address here");
    g_autoptr(GInetAddress) any = g_inet_address_new_any(g_inet_address_get_family(own));
    unsigned first = (unsigned)CLAMP(low, 0, UINT16_MAX), last = (unsigned)CLAMP(high, first, UINT16_MAX);
    for (unsigned port = first; listener->socket == NULL && port <= last; port++) {
        g_autoptr(GSocketAddress) address =
            g_inet_socket_address_new(everywhere && !g_inet_address_get_is_loopback(own) ? any : own, port);
        listener->socket = listen_at(address, port == last ? error : NULL);
    }
    g_autoptr(GSocketAddress) bound =
        listener->socket != NULL ? g_socket_get_local_address(listener->socket, error) : NULL;
    if (bound == NULL)
        return false;
    g_autoptr(GSocketAddress) public =
        g_inet_socket_address_new(own, g_inet_socket_address_get_port(G_INET_SOCKET_ADDRESS(bound)));
    g_autofree char *endpoint = g_socket_connectable_to_string(G_SOCKET_CONNECTABLE(public));
    g_autofree char *listed = g_strdelimit(g_strdup(endpoint), ":", '-');
    listener->first_address = g_strdup_printf("<%s?addrs=%s&noUDP>", endpoint, listed);
    return true;
}

static gboolean on_connection(GSocket *socket, G_GNUC_UNUSED GIOCondition condition, gpointer data)
{
    CedarListener *listener = data;
    GSocket *connection = g_socket_accept(socket, NULL, NULL);
    if (connection != NULL)
        listener->connected(connection, listener->data);
    else /* most likely out of descriptors, and the socket stays readable */
        g_usleep(PAUSE_MICROSECONDS);
    return G_SOURCE_CONTINUE;
}

static void discard(CedarListener *listener)
{
    g_clear_object(&listener->socket);
    g_free(listener->shared_port_id);
    g_free(listener->shared_port_ad);
    g_free(listener);
}

CedarListener *cedar_listener_new(const Config *config, ConnectionFunc connected, void *data, GError **error)
{
    CedarListener *listener = g_new(CedarListener, 1);
    *listener = (CedarListener){.connected = connected, .data = data};
    if (!join_shared_port(listener, config, error) ||
        (listener->socket == NULL && !open_own_port(listener, config, error))) {
        discard(listener);
        return NULL;
    }
    listener->source = g_socket_create_source(listener->socket, G_IO_IN, NULL);
    g_source_set_callback(listener->source, G_SOURCE_FUNC(on_connection), listener, NULL);
    g_source_attach(listener->source, NULL);
    return listener;
}

void cedar_listener_close(CedarListener *listener)
{
    g_source_destroy(listener->source);
    if (listener->socket_path != NULL)
        g_unlink(listener->socket_path);
}

char *cedar_listener_address(CedarListener *listener)
{
    char *address = NULL;
    if (listener->socket_path != NULL) {
        g_utime(listener->socket_path, NULL);
        address = address_behind_shared_port(listener);
    }
    return address != NULL ? address : g_strdup(listener->first_address);
}

const char *cedar_listener_shared_port_id(const CedarListener *listener)
{
    return listener->shared_port_id;
}

/* A plain read of one byte too many would lose the descriptor, so no CedarStream may buffer these. */
static GSocket *receive_passed_socket(GSocket *connection, GError **error)
{
    g_socket_set_blocking(connection, true);
    g_socket_set_timeout(connection, PASS_SECONDS);
    char bytes[PASS_MESSAGE_SIZE + 1];
    g_autoptr(GSocket) passed = NULL;
    for (size_t left = sizeof bytes; passed == NULL && left > 0;) {
        GInputVector vector = {bytes, left};
        g_autofree GSocketControlMessage **messages = NULL;
        int count = 0;
        gssize size =
            g_socket_receive_message(connection, NULL, &vector, 1, &messages, &count, NULL, NULL, NULL);
        for (int i = 0; i < count; i++) {
            g_autoptr(GSocketControlMessage) message = messages[i];
            GUnixFDList *list = G_IS_UNIX_FD_MESSAGE(message)
                                    ? g_unix_fd_message_get_fd_list(G_UNIX_FD_MESSAGE(message))
                                    : NULL;
            if (passed == NULL && list != NULL && g_unix_fd_list_get_length(list) > 0)
                passed = g_socket_new_from_fd(g_unix_fd_list_get(list, 0, NULL), NULL);
        }
        left = size > 0 ? left - (size_t)size : 0;
    }
    if (passed == NULL)
        g_set_error(error, CEDAR_ERROR, CEDAR_ERROR_CLOSED, "the shared port passed no connection");
    return g_steal_pointer(&passed);
}

CedarStream *cedar_listener_open(const CedarListener *listener, GSocket *connection, GError **error)
{
    g_autoptr(GSocket) socket = listener->shared_port_id != NULL ? receive_passed_socket(connection, error)
                                                                 : g_object_ref(connection);
    if (socket == NULL)
        return NULL;
    g_socket_set_option(socket, IPPROTO_TCP, TCP_NODELAY, true, NULL);
    return cedar_stream_new(socket);
}
