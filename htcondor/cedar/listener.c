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
};

struct CedarListener {
    GSocket *socket;
    char *shared_port_id, *socket_path, *shared_port_ad;
    bool made_path;
    char *first_address;
};

/* "<...>" with one more parameter. */
static char *with_parameter(const char *address, const char *name, const char *value)
{
    g_autofree char *escaped = value != NULL ? g_uri_escape_string(value, ":[]", false) : NULL;
    return g_strdup_printf("%.*s%c%s%s%s>", (int)strlen(address) - 1, address,
                           strchr(address, '?') ? '&' : '?', name, value != NULL ? "=" : "",
                           value != NULL ? escaped : "");
}

static void add_parameter(char **address, const char *name, const char *value)
{
    g_autofree char *before = *address;
    *address = with_parameter(before, name, value);
}

/* The private address leads to the shared port too, and so needs the daemon's name as well. */
static gboolean name_in_private_address(const GMatchInfo *match, GString *result, gpointer id)
{
    g_autofree char *escaped = g_match_info_fetch(match, 0);
    g_autofree char *port = g_uri_unescape_string(escaped, NULL);
    g_autofree char *own =
        port != NULL && g_str_has_suffix(port, ">") ? with_parameter(port, "sock", id) : NULL;
    if (own != NULL)
        g_string_append_uri_escaped(result, own, ":[]", false);
    else
        g_string_append(result, escaped);
    return false;
}

static char *address_behind_shared_port(const char *shared_port_ad, char *id)
{
    g_autoptr(GPtrArray) ads = ad_array_new();
    if (!ads_read_file(shared_port_ad, ads_collect, ads, NULL) || ads->len == 0)
        return NULL;
    const char *port = literal_text(ads->pdata[0], NAME("MyAddress"));
    if (!g_str_has_suffix(port, ">"))
        return NULL;
    g_autoptr(GRegex) private_address = g_regex_new("(?<=[?&]PrivAddr=)[^&>]+", G_REGEX_RAW, 0, NULL);
    char *address = g_regex_replace_eval(private_address, port, -1, 0, 0, name_in_private_address, id, NULL);
    if (strstr(port, "noUDP") == NULL)
        add_parameter(&address, "noUDP", NULL);
    add_parameter(&address, "sock", id);
    return address;
}

static GSocket *listen_at(GSocketAddress *address, GError **error)
{
    g_autoptr(GSocket) socket = g_socket_new(g_socket_address_get_family(address), G_SOCKET_TYPE_STREAM,
                                             G_SOCKET_PROTOCOL_DEFAULT, error);
    if (socket == NULL)
        return NULL;
    g_socket_set_listen_backlog(socket, BACKLOG);
    return g_socket_bind(socket, address, true, error) && g_socket_listen(socket, error)
               ? g_steal_pointer(&socket)
               : NULL;
}

static GSocket *listen_at_path(const Network *network, const char *path)
{
    if (strlen(path) >= sizeof((struct sockaddr_un){0}.sun_path))
        return NULL;
    /* A folder that a tool made would belong to the wrong user. */
    if (!network->is_tool)
        g_mkdir(network->socket_folder, 0755);
    g_unlink(path);
    g_autoptr(GSocketAddress) address = g_unix_socket_address_new(path);
    return listen_at(address, NULL);
}

static bool is_for_shared_port(GSocket *socket)
{
    return socket != NULL && g_socket_get_family(socket) == G_SOCKET_FAMILY_UNIX;
}

/* False if no shared port daemon runs, or none could reach the listener. */
static bool join_shared_port(CedarListener *listener, const Network *network, const ListenerPlace *place)
{
    if (network->shared_port_ad == NULL || place->port != 0 ||
        (place->socket != NULL && !is_for_shared_port(place->socket)))
        return false;
    g_autofree char *id = place->socket_name != NULL
                              ? g_path_get_basename(place->socket_name)
                              : g_strdup_printf("haggle_%x_%x", (unsigned)getpid(), g_random_int());
    g_autofree char *address = address_behind_shared_port(network->shared_port_ad, id);
    if (address == NULL)
        return false;
    g_autofree char *path = place->socket != NULL ? g_strdup(place->socket_name)
                                                  : g_build_filename(network->socket_folder, id, NULL);
    listener->socket = place->socket != NULL ? g_object_ref(place->socket) : listen_at_path(network, path);
    if (listener->socket == NULL)
        return false;
    listener->made_path = place->socket == NULL;
    listener->socket_path = g_steal_pointer(&path);
    listener->shared_port_id = g_steal_pointer(&id);
    listener->shared_port_ad = g_strdup(network->shared_port_ad);
    listener->first_address = g_steal_pointer(&address);
    return true;
}

static GSocket *listen_at_port(const Network *network, GInetAddress *host, uint16_t chosen, GError **error)
{
    g_autoptr(GInetAddress) any = g_inet_address_new_any(g_inet_address_get_family(host));
    GInetAddress *interface = network->binds_everywhere && !g_inet_address_get_is_loopback(host) ? any : host;
    unsigned last = chosen != 0 ? chosen : network->high_port;
    GSocket *socket = NULL;
    for (unsigned port = chosen != 0 ? chosen : network->low_port; socket == NULL && port <= last; port++) {
        g_autoptr(GSocketAddress) address = g_inet_socket_address_new(interface, port);
        socket = listen_at(address, port == last ? error : NULL);
    }
    return socket;
}

static char *plain_address(GInetAddress *host, uint16_t port)
{
    g_autoptr(GSocketAddress) address = g_inet_socket_address_new(host, port);
    g_autofree char *endpoint = g_socket_connectable_to_string(G_SOCKET_CONNECTABLE(address));
    g_autofree char *listed = g_strdelimit(g_strdup(endpoint), ":", '-');
    return g_strdup_printf("<%s?addrs=%s&noUDP>", endpoint, listed);
}

static GInetAddress *public_host(const Network *network, GInetAddress *own, GError **error)
{
    if (network->forwarding_host == NULL)
        return g_object_ref(own);
    g_autoptr(GResolver) resolver = g_resolver_get_default();
    g_autolist(GInetAddress) found =
        g_resolver_lookup_by_name(resolver, network->forwarding_host, NULL, error);
    g_prefix_error(error, "TCP_FORWARDING_HOST: ");
    return found != NULL ? g_object_ref(found->data) : NULL;
}

static char *address_of_own_port(const Network *network, GInetAddress *own, uint16_t port, GError **error)
{
    g_autoptr(GInetAddress) public = public_host(network, own, error);
    if (public == NULL)
        return NULL;
    char *address = plain_address(public, port);
    if (network->alias != NULL)
        add_parameter(&address, "alias", network->alias);
    g_autoptr(GInetAddress) chosen =
        network->private_host != NULL ? g_inet_address_new_from_string(network->private_host) : NULL;
    GInetAddress *private = chosen != NULL ? chosen : own;
    if (network->private_name != NULL && !g_inet_address_equal(private, public)) {
        g_autofree char *private_address = plain_address(private, port);
        add_parameter(&address, "PrivAddr", private_address);
        add_parameter(&address, "PrivNet", network->private_name);
    }
    return address;
}

static bool open_own_port(CedarListener *listener, const Network *network, const ListenerPlace *place,
                          GError **error)
{
    g_autoptr(GInetAddress) own = place->host != NULL     ? g_object_ref(place->host)
                                  : network->host != NULL ? g_inet_address_new_from_string(network->host)
                                                          : NULL;
    if (own == NULL)
        return CEDAR_REFUSE(error, INVALID, "NETWORK_INTERFACE fits no address here");
    bool listens =
        place->socket != NULL && g_socket_get_family(place->socket) == g_inet_address_get_family(own);
    listener->socket =
        listens ? g_object_ref(place->socket) : listen_at_port(network, own, place->port, error);
    g_autoptr(GSocketAddress) bound =
        listener->socket != NULL ? g_socket_get_local_address(listener->socket, error) : NULL;
    if (bound != NULL)
        listener->first_address = address_of_own_port(
            network, own, g_inet_socket_address_get_port(G_INET_SOCKET_ADDRESS(bound)), error);
    return listener->first_address != NULL;
}

CedarListener *cedar_listener_new(const Network *network, const ListenerPlace *place, GError **error)
{
    CedarListener *listener = g_new0(CedarListener, 1);
    if (!join_shared_port(listener, network, place) && !open_own_port(listener, network, place, error)) {
        cedar_listener_free(listener);
        return NULL;
    }
    g_socket_set_blocking(listener->socket, false);
    return listener;
}

void cedar_listener_unlink(CedarListener *listener)
{
    if (listener->made_path)
        g_unlink(listener->socket_path);
}

void cedar_listener_free(CedarListener *listener)
{
    cedar_listener_unlink(listener);
    g_clear_object(&listener->socket);
    g_free(listener->shared_port_id);
    g_free(listener->socket_path);
    g_free(listener->shared_port_ad);
    g_free(listener->first_address);
    g_free(listener);
}

GSocket *cedar_listener_socket(const CedarListener *listener)
{
    return listener->socket;
}

char *cedar_listener_address(CedarListener *listener)
{
    char *address = NULL;
    if (listener->socket_path != NULL) {
        g_utime(listener->socket_path, NULL);
        address = address_behind_shared_port(listener->shared_port_ad, listener->shared_port_id);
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
