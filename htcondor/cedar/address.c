#include "htcondor/cedar/address.h"

#include <string.h>

enum {
    MAX_BROKERS = 16,
};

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

static GStrv split_brokers(const char *list)
{
    g_auto(GStrv) contacts = g_strsplit(list, " ", 0);
    g_autoptr(GStrvBuilder) brokers = g_strv_builder_new();
    for (int i = 0; i < MAX_BROKERS && contacts[i] != NULL; i++)
        g_strv_builder_add(brokers, contacts[i]);
    return g_strv_builder_end(brokers);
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
        else if (g_str_has_prefix(*parameter, "alias=") && address->host_name == NULL)
            address->host_name = g_steal_pointer(&value);
        else if (g_str_has_prefix(*parameter, "addrs="))
            add_alternatives(address, value, primary);
        else if (g_str_has_prefix(*parameter, "CCBID=") && address->brokers == NULL &&
                 *g_strstrip(value) != '\0')
            address->brokers = split_brokers(value);
        else if (g_str_has_prefix(*parameter, "PrivNet=") && address->private_name == NULL)
            address->private_name = g_steal_pointer(&value);
        /* One that has another inside is none, which also bounds the recursion. */
        else if (g_str_has_prefix(*parameter, "PrivAddr=") && address->private_address == NULL &&
                 strstr(value, "PrivAddr=") == NULL)
            address->private_address = cedar_address_parse(value, CEDAR_DEFAULT_PORT, NULL);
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
    if (address->host_name == NULL)
        address->host_name = g_strdup(g_network_address_get_hostname(address->endpoints->pdata[0]));
    return g_steal_pointer(&address);
}

void cedar_address_free(CedarAddress *address)
{
    g_ptr_array_unref(address->endpoints);
    g_free(address->host_name);
    g_free(address->shared_port_id);
    g_strfreev(address->brokers);
    g_free(address->private_name);
    g_clear_pointer(&address->private_address, cedar_address_free);
    g_free(address);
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

GInetAddress *cedar_own_host(const CedarStream *stream)
{
    g_autoptr(GSocketAddress) own = g_socket_get_local_address(cedar_stream_socket(stream), NULL);
    return host_of(own);
}

bool cedar_peer_is_local(const CedarStream *stream)
{
    g_autoptr(GInetAddress) own = cedar_own_host(stream);
    g_autoptr(GInetAddress) peer = cedar_peer_host(stream);
    if (own == NULL)
        return true;
    return peer != NULL && (g_inet_address_get_is_loopback(peer) || g_inet_address_equal(own, peer));
}
