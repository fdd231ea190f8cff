#include "htcondor/cedar/collectors.h"

#include "htcondor/cedar/address.h"

#include <string.h>

enum {
    /* What a collector has to start a command in, while there is another to try. */
    HASTY_SECONDS = 5,
};

/* A collector on port 0 took any free one, and says which in a file. */
static char *read_address_file(const Config *config, GError **error)
{
    g_autofree char *path = config_expand(config, "COLLECTOR_ADDRESS_FILE", error);
    char *address = NULL;
    if (path == NULL || !g_file_get_contents(path, &address, NULL, error))
        return NULL;
    address[strcspn(address, "\n")] = '\0';
    return address;
}

static char *complete_address(const Config *config, const char *host, double port, GError **error)
{
    size_t length = strcspn(host, "?");
    g_autofree char *endpoint = g_strndup(host, length);
    if (g_str_has_suffix(endpoint, ":0"))
        return read_address_file(config, error);
    if (*host == '<' || (strchr(endpoint, ':') != NULL && !g_str_has_suffix(endpoint, "]")))
        return g_strdup(host);
    return g_strdup_printf("%s:%.0f%s", endpoint, port, host + length);
}

static bool is_one_of(const char *text, const Config *config, const char *knob, const char *other_knob)
{
    g_autofree char *value = config_expand(config, knob, NULL);
    g_autofree char *other = config_expand(config, other_knob, NULL);
    return (value != NULL && g_ascii_strcasecmp(text, value) == 0) ||
           (other != NULL && g_ascii_strcasecmp(text, other) == 0);
}

static bool is_on_this_machine(const Config *config, const char *collector)
{
    g_autoptr(CedarAddress) address = cedar_address_parse(collector, CEDAR_DEFAULT_PORT, NULL);
    if (address == NULL)
        return false;
    const char *host = g_network_address_get_hostname(address->endpoints->pdata[0]);
    if (is_one_of(host, config, "FULL_HOSTNAME", "HOSTNAME"))
        return true;
    g_autoptr(GResolver) resolver = g_resolver_get_default();
    g_autolist(GInetAddress) found = g_resolver_lookup_by_name(resolver, host, NULL, NULL);
    for (const GList *each = found; each != NULL; each = each->next) {
        g_autofree char *text = g_inet_address_to_string(each->data);
        if (g_str_equal(text, "127.0.0.1") || is_one_of(text, config, "IPV4_ADDRESS", "IPV6_ADDRESS"))
            return true;
    }
    return false;
}

GStrv cedar_collectors(const Config *config, const char *hosts, GError **error)
{
    g_auto(GStrv) list = hosts != NULL ? macro_split_list(hosts) : NULL;
    double port = CEDAR_DEFAULT_PORT;
    if ((hosts == NULL && !config_get_list(config, "COLLECTOR_HOST", &list, error)) ||
        !config_get_number(config, "COLLECTOR_PORT", &port, error))
        return NULL;
    if (list == NULL || *list == NULL) {
        g_set_error(error, CEDAR_ERROR, CEDAR_ERROR_INVALID, "%s names no collector",
                    hosts != NULL ? "--pool" : "COLLECTOR_HOST");
        return NULL;
    }
    g_autoptr(GPtrArray) addresses = g_ptr_array_new_null_terminated(1, g_free, true);
    int local = 0;
    for (char **host = list; *host != NULL; host++) {
        char *address = complete_address(config, *host, port, error);
        if (address == NULL)
            return NULL;
        bool preferred = hosts == NULL && list[1] != NULL && is_on_this_machine(config, address);
        g_ptr_array_insert(addresses, preferred ? local++ : -1, address);
    }
    return g_strdupv((GStrv)addresses->pdata);
}

static GMutex lock;
static char *answered_last;

/* Of the strings in `collectors`. */
static GPtrArray *order_of_asking(GStrv collectors)
{
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&lock);
    GPtrArray *order = g_ptr_array_new();
    for (char **collector = collectors; *collector != NULL; collector++)
        g_ptr_array_insert(order, g_strcmp0(*collector, answered_last) == 0 ? 0 : -1, *collector);
    return order;
}

static void stay_with(const char *collector)
{
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&lock);
    g_free(answered_last);
    answered_last = g_strdup(collector);
}

bool cedar_ask_collectors(GStrv collectors, double timeout, CollectorQuestion ask, void *data, GError **error)
{
    g_autoptr(GPtrArray) order = order_of_asking(collectors);
    /* The first round is a hasty one. Those that it cuts short may only be busy, and join the order again. */
    guint hasty = order->len > 1 && timeout > HASTY_SECONDS ? order->len : 0;
    g_autoptr(GError) failure = NULL;
    for (guint i = 0; i < order->len; i++) {
        char *address = order->pdata[i];
        gint64 began = g_get_monotonic_time();
        g_clear_error(&failure);
        if (ask(&(Callee){.address = address, .timeout = i < hasty ? HASTY_SECONDS : timeout}, data,
                &failure)) {
            stay_with(address);
            return true;
        }
        double waited = (double)(g_get_monotonic_time() - began) / G_USEC_PER_SEC;
        if (i < hasty && waited < timeout && g_error_matches(failure, G_IO_ERROR, G_IO_ERROR_TIMED_OUT))
            g_ptr_array_add(order, address);
        g_prefix_error(&failure, "the collector at %s: ", address);
    }
    g_propagate_error(error, g_steal_pointer(&failure));
    return false;
}
