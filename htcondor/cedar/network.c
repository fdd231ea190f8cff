#include "htcondor/cedar/network.h"

static bool read_ports(Network *network, const Config *config, GError **error)
{
    double low = 0, high = 0;
    bool read = config_get_number(config, "LOWPORT", &low, error) &&
                config_get_number(config, "HIGHPORT", &high, error) &&
                config_get_number(config, "IN_LOWPORT", &low, error) &&
                config_get_number(config, "IN_HIGHPORT", &high, error);
    network->low_port = (uint16_t)CLAMP(low, 0, UINT16_MAX);
    network->high_port = (uint16_t)CLAMP(high, network->low_port, UINT16_MAX);
    return read;
}

static bool read_shared_port(Network *network, const Config *config, GError **error)
{
    bool wanted = false;
    g_autofree char *folder = NULL, *lock = NULL;
    if (!config_get_boolean(config, "USE_SHARED_PORT", &wanted, error) ||
        !config_get_boolean(config, network->is_tool ? "TOOL_USE_SHARED_PORT" : "NEGOTIATOR_USE_SHARED_PORT",
                            &wanted, error) ||
        !config_get_string(config, "DAEMON_SOCKET_DIR", &folder, error) ||
        !config_get_string(config, "LOCK", &lock, error))
        return false;
    if (!wanted || folder == NULL || lock == NULL)
        return true;
    network->socket_folder =
        g_str_equal(folder, "auto") ? g_build_filename(lock, "daemon_sock", NULL) : g_steal_pointer(&folder);
    return config_get_string(config, "SHARED_PORT_DAEMON_AD_FILE", &network->shared_port_ad, error);
}

Network *network_new(const Config *config, bool is_tool, GError **error)
{
    g_autoptr(Network) network = g_new(Network, 1);
    *network = (Network){.binds_everywhere = true, .is_tool = is_tool};
    bool read = config_get_string(config, "IP_ADDRESS", &network->host, error) &&
                config_get_string(config, "HOST_ALIAS", &network->alias, error) &&
                config_get_string(config, "TCP_FORWARDING_HOST", &network->forwarding_host, error) &&
                config_get_string(config, "PRIVATE_NETWORK_NAME", &network->private_name, error) &&
                config_get_string(config, "PRIVATE_NETWORK_INTERFACE", &network->private_host, error) &&
                config_get_boolean(config, "BIND_ALL_INTERFACES", &network->binds_everywhere, error) &&
                config_get_boolean(config, "TOOLS_ASSUME_FIREWALLS", &network->assumes_firewall, error) &&
                read_ports(network, config, error) && read_shared_port(network, config, error);
    return read ? g_steal_pointer(&network) : NULL;
}

void network_free(Network *network)
{
    g_free(network->host);
    g_free(network->alias);
    g_free(network->forwarding_host);
    g_free(network->private_name);
    g_free(network->private_host);
    g_free(network->shared_port_ad);
    g_free(network->socket_folder);
    g_free(network);
}
