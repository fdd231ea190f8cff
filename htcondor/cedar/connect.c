#include "htcondor/cedar/connect.h"

#include "htcondor/cedar/listener.h"
#include "htcondor/cedar/session.h"

#include <fcntl.h>
#include <math.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <string.h>

enum {
    MAX_AD_BYTES = 64 * 1024,
    /* A daemon sends its greeting as soon as it has connected. */
    GREETING_SECONDS = 5,
};

static CedarStream *connect_directly(const CedarAddress *address, double timeout, GError **error)
{
    g_autoptr(GSocketClient) client = g_socket_client_new();
    g_socket_client_set_enable_proxy(client, false);
    g_socket_client_set_timeout(client, (guint)CLAMP(ceil(timeout), 1, 1e6));
    for (guint i = 0; i < address->endpoints->len; i++) {
        g_autoptr(GSocketConnection) connection =
            g_socket_client_connect(client, address->endpoints->pdata[i], NULL, i == 0 ? error : NULL);
        if (connection == NULL)
            continue;
        g_clear_error(error);
        /* The connection closes its socket when it goes, so the stream gets a descriptor of its own. */
        int descriptor = g_socket_get_fd(g_socket_connection_get_socket(connection));
        g_autoptr(GSocket) socket = g_socket_new_from_fd(fcntl(descriptor, F_DUPFD_CLOEXEC, 0), error);
        if (socket == NULL)
            return NULL;
        g_socket_set_option(socket, IPPROTO_TCP, TCP_NODELAY, true, NULL);
        return cedar_stream_new(socket);
    }
    return NULL;
}

/* One request to a broker. */
typedef struct {
    CedarStream *broker;
    CedarListener *listener;
    char *secret; /* by which the daemon's call is told from any other */
    gint64 deadline;
} CallBack;

static void call_back_clear(CallBack *call)
{
    g_clear_pointer(&call->broker, cedar_stream_free);
    g_clear_pointer(&call->listener, cedar_listener_free);
    g_free(call->secret);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(CallBack, call_back_clear)

static bool send_request(CallBack *call, const Network *network, const char *id, GError **error)
{
    /* The daemon reaches the broker, and so most likely this end of the connection to it. */
    g_autoptr(GInetAddress) host = cedar_own_host(call->broker);
    call->listener = cedar_listener_new(network, &(ListenerPlace){.host = host}, error);
    if (call->listener == NULL)
        return false;
    uint8_t random[24];
    cedar_random(random, sizeof random);
    call->secret = g_compute_checksum_for_data(G_CHECKSUM_SHA256, random, sizeof random);
    g_autofree char *address = cedar_listener_address(call->listener);
    AdBuilder *builder = ad_builder_new(NULL);
    ad_builder_set_string(builder, NAME("CCBID"), id);
    ad_builder_set_string(builder, NAME("ClaimId"), call->secret);
    ad_builder_set_string(builder, NAME("Name"), "haggle");
    ad_builder_set_string(builder, NAME("MyAddress"), address);
    if (network->assumes_firewall && cedar_listener_shared_port_id(call->listener) == NULL)
        ad_builder_set(builder, NAME("CCBStreamingRequired"), value_boolean(true));
    g_autoptr(ConstAd) request = ad_builder_end(builder);
    cedar_put_ad(call->broker, request, NULL, AD_WITH_SECRETS);
    cedar_put_end(call->broker);
    cedar_flush(call->broker);
    cedar_set_allowance(call->broker, MAX_AD_BYTES);
    return cedar_check(call->broker, error);
}

static bool read_greeting(const CallBack *call, CedarStream *stream)
{
    cedar_set_timeouts(stream, GREETING_SECONDS, GREETING_SECONDS);
    cedar_set_allowance(stream, MAX_AD_BYTES);
    bool is_greeting = cedar_get_integer(stream) == CEDAR_BROKER_CALL_BACK;
    g_autoptr(ConstAd) greeting = cedar_get_ad(stream, NULL, AD_WITH_SECRETS);
    if (!cedar_get_end(stream) || !is_greeting ||
        !g_str_equal(literal_text(greeting, NAME("ClaimId")), call->secret))
        return cedar_fail(stream, CEDAR_ERROR_PROTOCOL, "the call that came back is not the daemon's");
    cedar_start_over(stream);
    return true;
}

/* NULL if the call is someone else's. */
static CedarStream *take_call(const CallBack *call)
{
    g_autoptr(GSocket) connection = g_socket_accept(cedar_listener_socket(call->listener), NULL, NULL);
    g_autoptr(CedarStream) stream =
        connection != NULL ? cedar_listener_open(call->listener, connection, NULL) : NULL;
    return stream != NULL && read_greeting(call, stream) ? g_steal_pointer(&stream) : NULL;
}

/* The broker's report may come before the call or after it. A broker that relays gives its own connection. */
static CedarStream *await_call(CallBack *call, GError **error)
{
    GPollFD watched[] = {{g_socket_get_fd(cedar_listener_socket(call->listener)), G_IO_IN, 0},
                         {g_socket_get_fd(cedar_stream_socket(call->broker)), G_IO_IN, 0}};
    bool reported = false;
    for (gint64 left; (left = (call->deadline - g_get_monotonic_time()) / 1000) > 0;) {
        if (g_poll(watched, reported ? 1 : 2, (gint)MIN(left, G_MAXINT)) <= 0)
            continue;
        if (watched[0].revents != 0) {
            CedarStream *stream = take_call(call);
            if (stream != NULL)
                return stream;
            continue;
        }
        g_autoptr(ConstAd) report = cedar_get_last_ad(call->broker);
        if (literal_number_or(report, NAME("Result"), false) == 0)
            cedar_fail(call->broker, CEDAR_ERROR_CLOSED, "%.300s", literal_text(report, NAME("ErrorString")));
        else if (literal_number_or(report, NAME("ProxyMode"), false) != 0 &&
                 read_greeting(call, call->broker))
            return g_steal_pointer(&call->broker);
        if (!cedar_check(call->broker, error))
            return NULL;
        reported = true;
    }
    g_set_error(error, G_IO_ERROR, G_IO_ERROR_TIMED_OUT, "the daemon did not call back");
    return NULL;
}

/* The contact is "BROKER#ID". */
static CedarStream *connect_by_broker(const Security *security, const char *contact, double timeout,
                                      GError **error)
{
    const char *id = strchr(contact, '#');
    g_autofree char *broker = g_strndup(contact, strcspn(contact, "#"));
    g_auto(CallBack) call = {.deadline =
                                 g_get_monotonic_time() + (gint64)(MIN(timeout, 1e6) * G_USEC_PER_SEC)};
    g_autoptr(CedarAddress) address = cedar_address_parse(broker, CEDAR_DEFAULT_PORT, NULL);
    CedarStream *stream = NULL;
    if (id == NULL || address == NULL || address->brokers != NULL)
        g_set_error(error, CEDAR_ERROR, CEDAR_ERROR_INVALID, "that is no broker's address and id");
    else
        call.broker = cedar_call(security, &(Callee){.address = broker, .timeout = timeout},
                                 CEDAR_BROKER_REQUEST, error);
    if (call.broker != NULL && send_request(&call, security->network, id + 1, error))
        stream = await_call(&call, error);
    g_prefix_error(error, "through CCB at %.*s: ", (int)MIN(strcspn(broker, "?"), 200), broker);
    return stream;
}

static CedarStream *connect_by_any_broker(const Security *security, GStrv contacts, double timeout,
                                          GError **error)
{
    CedarStream *stream = NULL;
    for (char **contact = contacts; stream == NULL && *contact != NULL; contact++) {
        g_clear_error(error);
        stream = connect_by_broker(security, *contact, timeout, error);
    }
    return stream;
}

CedarStream *cedar_connect(const Security *security, const CedarAddress *address, double timeout,
                           GError **error)
{
    bool is_neighbour = address->private_name != NULL &&
                        g_strcmp0(address->private_name, security->network->private_name) == 0;
    if (is_neighbour && address->private_address != NULL)
        address = address->private_address;
    CedarStream *stream = address->brokers != NULL && !is_neighbour
                              ? connect_by_any_broker(security, address->brokers, timeout, error)
                              : connect_directly(address, timeout, error);
    if (stream == NULL)
        return NULL;
    cedar_set_timeouts(stream, timeout, timeout);
    if (address->shared_port_id != NULL) {
        cedar_put_integer(stream, CEDAR_SHARED_PORT_CONNECT);
        cedar_put_string(stream, address->shared_port_id);
        cedar_put_string(stream, "haggle");
        cedar_put_integer(stream, -1); /* no deadline */
        cedar_put_integer(stream, 0);  /* no further arguments */
        cedar_put_end(stream);
        cedar_start_over(stream);
    }
    return stream;
}
