/* KERBEROS: the client sends a ticket for the server's service, and the server shows that it could read it.
 */
#include "htcondor/cedar/address.h"
#include "htcondor/cedar/auth.h"
#include "htcondor/cedar/secret-files.h"

#include <krb5.h>

enum {
    STEP_ABORT = -1,
    STEP_DENY = 0,
    STEP_GRANT = 1,
    STEP_MUTUAL = 3,
    STEP_PROCEED = 4,
};

/* What one authentication holds of the library's. As with a stream, the first failure sticks. */
typedef struct {
    Authentication *auth;
    const KerberosSettings *settings;
    const char *failure;
    char *user; /* the peer, until it has proved that */
    krb5_context context;
    krb5_auth_context connection;
    krb5_keytab keytab;
    krb5_principal client, server;
    krb5_data own_message;
} Exchange;

static void exchange_clear(Exchange *exchange)
{
    g_free(exchange->user);
    if (exchange->context == NULL)
        return;
    krb5_free_data_contents(exchange->context, &exchange->own_message);
    krb5_free_principal(exchange->context, exchange->client);
    krb5_free_principal(exchange->context, exchange->server);
    if (exchange->keytab != NULL)
        krb5_kt_close(exchange->context, exchange->keytab);
    krb5_auth_con_free(exchange->context, exchange->connection);
    krb5_free_context(exchange->context);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Exchange, exchange_clear)

/* The detail may hold names that the peer chose. */
static bool fail(Exchange *exchange, const char *what, const char *detail)
{
    g_autofree char *printable = g_strescape(detail, "\"\\");
    if (exchange->failure == NULL)
        exchange->failure = auth_failure(exchange->auth, "%s%s", what, printable);
    return false;
}

static bool succeeds(Exchange *exchange, krb5_error_code code)
{
    if (code == 0)
        return true;
    const char *message = krb5_get_error_message(exchange->context, code);
    fail(exchange, "", message);
    krb5_free_error_message(exchange->context, message);
    return false;
}

static bool begin(Exchange *exchange)
{
    int socket = g_socket_get_fd(cedar_stream_socket(exchange->auth->stream));
    return succeeds(exchange, krb5_init_context(&exchange->context)) &&
           succeeds(exchange, krb5_auth_con_init(exchange->context, &exchange->connection)) &&
           succeeds(exchange, krb5_auth_con_genaddrs(exchange->context, exchange->connection, socket,
                                                     KRB5_AUTH_CONTEXT_GENERATE_REMOTE_FULL_ADDR));
}

static bool copy_keys(Exchange *exchange, krb5_keytab from)
{
    krb5_kt_cursor cursor = NULL;
    if (!succeeds(exchange, krb5_kt_start_seq_get(exchange->context, from, &cursor)))
        return false;
    for (krb5_keytab_entry entry; krb5_kt_next_entry(exchange->context, from, &entry, &cursor) == 0;) {
        succeeds(exchange, krb5_kt_add_entry(exchange->context, exchange->keytab, &entry));
        krb5_free_keytab_entry_contents(exchange->context, &entry);
    }
    krb5_kt_end_seq_get(exchange->context, from, &cursor);
    return exchange->failure == NULL;
}

/* The keys are copied into memory, so that root's rights serve for this one file: the library's cache of
 * replays must belong to the daemon's user. */
static bool load_keytab(Exchange *exchange)
{
    const char *path = exchange->settings->keytab;
    g_autofree char *copy = g_strdup_printf("MEMORY:%p", (void *)exchange);
    krb5_keytab file = NULL;
    if (!succeeds(exchange, krb5_kt_resolve(exchange->context, copy, &exchange->keytab)) ||
        !succeeds(exchange, path != NULL ? krb5_kt_resolve(exchange->context, path, &file)
                                         : krb5_kt_default(exchange->context, &file)))
        return false;
    use_real_user(true);
    bool copied = copy_keys(exchange, file);
    use_real_user(false);
    krb5_kt_close(exchange->context, file);
    return copied;
}

static char *principal_name(Exchange *exchange, krb5_const_principal principal)
{
    char *text = NULL;
    succeeds(exchange, krb5_unparse_name(exchange->context, principal, &text));
    char *name = g_strdup(text != NULL ? text : "");
    krb5_free_unparsed_name(exchange->context, text);
    return name;
}

static bool identify_peer(Exchange *exchange, krb5_const_principal principal)
{
    const char *name = exchange->auth->name_to_map = principal_name(exchange, principal);
    exchange->user = kerberos_user(exchange->settings, name);
    return exchange->user != NULL || fail(exchange, "KERBEROS_MAP_FILE lacks the realm of ", name);
}

static const char *conclude(Exchange *exchange)
{
    if (exchange->failure == NULL)
        exchange->auth->peer->user = g_steal_pointer(&exchange->user);
    return exchange->failure;
}

static void put_message(CedarStream *stream, const krb5_data *message)
{
    cedar_put_integer(stream, STEP_PROCEED);
    cedar_put_integer(stream, message->length);
    cedar_put_bytes(stream, message->data, message->length);
    cedar_put_end(stream);
}

/* Empty if the peer gave up. Free its data with g_free(). */
static krb5_data get_message(CedarStream *stream)
{
    size_t size = cedar_get_integer(stream) == STEP_PROCEED ? (size_t)cedar_get_integer(stream) : 0;
    const uint8_t *bytes = cedar_get_bytes(stream, size);
    krb5_data message = {.length = bytes != NULL ? (unsigned)size : 0};
    message.data = g_memdup2(bytes, message.length);
    cedar_get_end(stream);
    return message;
}

/* As in HTCondor, a server goes by the name of its address, whatever name it was called by. */
static char *server_host_name(const Authentication *auth)
{
    g_autoptr(GInetAddress) host = cedar_peer_host(auth->stream);
    g_autoptr(GResolver) resolver = g_resolver_get_default();
    if (host == NULL || auth->security->use_dns)
        return host != NULL ? g_resolver_lookup_by_address(resolver, host, NULL, NULL) : NULL;
    g_autofree char *label = g_strdelimit(g_inet_address_to_string(host), ".:", '-');
    const char *domain = auth->security->kerberos.default_domain;
    return domain != NULL ? g_strconcat(*label == '-' ? "0" : "", label, ".", domain, NULL) : NULL;
}

/* A NULL host is this machine. */
static bool name_service(Exchange *exchange, const char *host, krb5_principal *principal)
{
    return succeeds(exchange, krb5_sname_to_principal(exchange->context, host, exchange->settings->service,
                                                      KRB5_NT_SRV_HST, principal));
}

static bool name_server(Exchange *exchange)
{
    g_autofree char *host = server_host_name(exchange->auth);
    return host != NULL ? name_service(exchange, host, &exchange->server)
                        : fail(exchange, "the daemon's address has no host name", "");
}

static bool make_request(Exchange *exchange, krb5_creds *ticket)
{
    return identify_peer(exchange, ticket->server) &&
           succeeds(exchange, krb5_mk_req_extended(exchange->context, &exchange->connection,
                                                   AP_OPTS_MUTUAL_REQUIRED | AP_OPTS_USE_SUBKEY, NULL, ticket,
                                                   &exchange->own_message));
}

static void make_request_by_keytab(Exchange *exchange)
{
    const char *own = exchange->settings->principal;
    if (!load_keytab(exchange) || !name_server(exchange) ||
        !(own != NULL ? succeeds(exchange, krb5_parse_name(exchange->context, own, &exchange->client))
                      : name_service(exchange, NULL, &exchange->client)))
        return;
    g_autofree char *server = principal_name(exchange, exchange->server);
    krb5_creds ticket = {0};
    if (succeeds(exchange, krb5_get_init_creds_keytab(exchange->context, &ticket, exchange->client,
                                                      exchange->keytab, 0, server, NULL)))
        make_request(exchange, &ticket);
    krb5_free_cred_contents(exchange->context, &ticket);
}

static void make_request_by_cache(Exchange *exchange)
{
    krb5_ccache cache = NULL;
    if (!succeeds(exchange, krb5_cc_default(exchange->context, &cache)))
        return;
    krb5_creds *ticket = NULL;
    if (succeeds(exchange, krb5_cc_get_principal(exchange->context, cache, &exchange->client)) &&
        name_server(exchange)) {
        krb5_creds wanted = {.client = exchange->client, .server = exchange->server};
        if (succeeds(exchange, krb5_get_credentials(exchange->context, 0, cache, &wanted, &ticket)))
            make_request(exchange, ticket);
    }
    krb5_free_creds(exchange->context, ticket);
    krb5_cc_close(exchange->context, cache);
}

static bool server_has_key(Exchange *exchange)
{
    krb5_data reply = get_message(exchange->auth->stream);
    krb5_ap_rep_enc_part *contents = NULL;
    bool good = succeeds(exchange, krb5_rd_rep(exchange->context, exchange->connection, &reply, &contents));
    krb5_free_ap_rep_enc_part(exchange->context, contents);
    g_free(reply.data);
    return good;
}

const char *auth_kerberos_client(Authentication *auth)
{
    CedarStream *stream = auth->stream;
    g_auto(Exchange) exchange = {.auth = auth, .settings = &auth->security->kerberos};
    if (begin(&exchange))
        (exchange.settings->uses_keytab ? make_request_by_keytab : make_request_by_cache)(&exchange);
    cedar_put_lone_integer(stream, exchange.failure == NULL ? STEP_PROCEED : STEP_ABORT);
    if (exchange.failure != NULL)
        return exchange.failure;

    put_message(stream, &exchange.own_message);
    if (cedar_get_lone_integer(stream) != STEP_MUTUAL)
        return "the ticket was refused";
    if (!server_has_key(&exchange)) {
        /* HTCondor's server takes any answer here for a yes, so there is no going on to another method. */
        cedar_fail(stream, CEDAR_ERROR_SECURITY, "it did not prove its principal (%s)", exchange.failure);
        return exchange.failure;
    }
    cedar_put_lone_integer(stream, STEP_GRANT);
    return cedar_get_lone_integer(stream) == STEP_GRANT ? conclude(&exchange) : "the principal was refused";
}

/* As in HTCondor, the ticket may be for any principal in the keytab. Gives when it runs out. */
static int64_t accept_request(Exchange *exchange)
{
    krb5_data request = get_message(exchange->auth->stream);
    krb5_ticket *ticket = NULL;
    int64_t expiry = 0;
    if (begin(exchange) && load_keytab(exchange) &&
        succeeds(exchange, krb5_rd_req(exchange->context, &exchange->connection, &request, NULL,
                                       exchange->keytab, NULL, &ticket)) &&
        identify_peer(exchange, ticket->enc_part2->client) &&
        succeeds(exchange, krb5_mk_rep(exchange->context, exchange->connection, &exchange->own_message)))
        expiry = (uint32_t)ticket->enc_part2->times.endtime;
    krb5_free_ticket(exchange->context, ticket);
    g_free(request.data);
    return expiry;
}

const char *auth_kerberos_server(Authentication *auth)
{
    CedarStream *stream = auth->stream;
    if (cedar_get_lone_integer(stream) != STEP_PROCEED)
        return "the peer has no ticket";
    g_auto(Exchange) exchange = {.auth = auth, .settings = &auth->security->kerberos};
    int64_t expiry = accept_request(&exchange);
    cedar_put_lone_integer(stream, exchange.failure == NULL ? STEP_MUTUAL : STEP_DENY);
    if (exchange.failure != NULL)
        return exchange.failure;

    put_message(stream, &exchange.own_message);
    bool agreed = cedar_get_lone_integer(stream) == STEP_GRANT;
    cedar_put_lone_integer(stream, agreed ? STEP_GRANT : STEP_DENY);
    if (!agreed)
        return "the peer refused Haggle's principal";
    auth->peer->expiry = expiry;
    return conclude(&exchange);
}
