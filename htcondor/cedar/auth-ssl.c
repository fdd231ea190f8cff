/* SSL: a TLS handshake, carried in CEDAR messages. It only proves identities; the session's key comes from
 * ECDH, as with every method. */
#include "htcondor/cedar/auth.h"
#include "htcondor/cedar/identity-map.h"
#include "htcondor/cedar/known-hosts.h"

#include <openssl/err.h>
#include <openssl/ssl.h>
#include <openssl/x509v3.h>

typedef enum {
    STATUS_UNABLE = -1,
    STATUS_READY = 0,
    STATUS_SENDING = 1,
    STATUS_RECEIVING = 2,
    STATUS_QUITTING = 3,
    STATUS_FINISHED = 4,
} Status;

enum {
    MAX_TURNS = 32,
    UNUSED_KEY_SIZE = 256, /* a key for the ciphers before AES */
};

typedef struct {
    Authentication *auth;
    const TlsSettings *settings;
    SSL *ssl;
    const char *failure;
} TlsDialogue;

static void tls_dialogue_clear(TlsDialogue *dialogue)
{
    SSL_free(dialogue->ssl);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(TlsDialogue, tls_dialogue_clear)

static Status quit(TlsDialogue *dialogue, const char *why)
{
    if (dialogue->failure == NULL)
        dialogue->failure = why;
    return STATUS_QUITTING;
}

static Status status_after(TlsDialogue *dialogue, int result)
{
    if (result > 0)
        return STATUS_FINISHED;
    return SSL_get_error(dialogue->ssl, result) == SSL_ERROR_WANT_READ ? STATUS_RECEIVING
                                                                       : quit(dialogue, tls_take_error());
}

static void put_records(TlsDialogue *dialogue, Status status)
{
    CedarStream *stream = dialogue->auth->stream;
    BIO *out = SSL_get_wbio(dialogue->ssl);
    char *bytes = NULL;
    long size = BIO_get_mem_data(out, &bytes);
    cedar_put_integer(stream, status);
    cedar_put_integer(stream, size);
    cedar_put_bytes(stream, bytes, (size_t)size);
    cedar_put_end(stream);
    (void)BIO_reset(out);
}

static Status get_records(TlsDialogue *dialogue)
{
    CedarStream *stream = dialogue->auth->stream;
    int64_t status = cedar_get_integer(stream);
    size_t size = (size_t)cedar_get_integer(stream);
    const uint8_t *bytes = cedar_get_bytes(stream, size);
    if (bytes != NULL)
        BIO_write(SSL_get_rbio(dialogue->ssl), bytes, (int)size);
    if (!cedar_get_end(stream))
        return quit(dialogue, "the connection failed");
    if (status == STATUS_SENDING || status == STATUS_RECEIVING || status == STATUS_FINISHED)
        return (Status)status;
    /* The records may end in an alert, which says why. */
    char byte = 0;
    bool alerted = SSL_get_error(dialogue->ssl, SSL_peek(dialogue->ssl, &byte, 1)) == SSL_ERROR_SSL;
    return quit(dialogue, alerted ? auth_failure(dialogue->auth, "the peer refused: %s", tls_take_error())
                                  : "the peer refused");
}

/* The sides send in turn until both have finished the step, or one quits. */
static bool take_turns(TlsDialogue *dialogue, Status (*step)(TlsDialogue *), bool own_turn)
{
    Status own = STATUS_RECEIVING, theirs = STATUS_RECEIVING;
    for (int turn = 0; own != STATUS_FINISHED || theirs != STATUS_FINISHED; turn++, own_turn = !own_turn) {
        ERR_clear_error();
        if (own_turn) {
            own = turn >= MAX_TURNS        ? quit(dialogue, "the handshake does not end")
                  : own == STATUS_FINISHED ? own
                                           : step(dialogue);
            put_records(dialogue, own);
        } else {
            theirs = get_records(dialogue);
        }
        if (own == STATUS_QUITTING || theirs == STATUS_QUITTING)
            return false;
    }
    return true;
}

static Status shake_hands(TlsDialogue *dialogue)
{
    return status_after(dialogue, SSL_do_handshake(dialogue->ssl));
}

/* As /O=Example/CN=Ann. Free with g_free(). */
static char *subject_of(const X509 *certificate)
{
    char *line = X509_NAME_oneline(X509_get_subject_name(certificate), NULL, 0);
    char *subject = g_strdup(line != NULL ? line : "");
    OPENSSL_free(line);
    return subject;
}

static bool only_lacks_ca(int problem)
{
    return problem == X509_V_ERR_DEPTH_ZERO_SELF_SIGNED_CERT ||
           problem == X509_V_ERR_SELF_SIGNED_CERT_IN_CHAIN ||
           problem == X509_V_ERR_UNABLE_TO_GET_ISSUER_CERT ||
           problem == X509_V_ERR_UNABLE_TO_GET_ISSUER_CERT_LOCALLY ||
           problem == X509_V_ERR_UNABLE_TO_VERIFY_LEAF_SIGNATURE;
}

static bool is_in_known_hosts(const TlsDialogue *dialogue, const X509 *certificate)
{
    uint8_t *bytes = NULL;
    int size = i2d_X509(certificate, &bytes);
    g_autofree char *encoded = size > 0 ? g_base64_encode(bytes, (size_t)size) : NULL;
    OPENSSL_free(bytes);
    return encoded != NULL && known_hosts_trust(dialogue->settings, dialogue->auth->server_name, encoded);
}

/* If known_hosts has the top of the chain, OpenSSL goes on to check the signatures and dates below it. */
static int on_verification(int passed, X509_STORE_CTX *store)
{
    if (passed)
        return true;
    TlsDialogue *dialogue =
        SSL_get_app_data(X509_STORE_CTX_get_ex_data(store, SSL_get_ex_data_X509_STORE_CTX_idx()));
    const X509 *certificate = X509_STORE_CTX_get_current_cert(store);
    int problem = X509_STORE_CTX_get_error(store);
    bool may_be_known = !SSL_is_server(dialogue->ssl) && only_lacks_ca(problem);
    if (may_be_known && is_in_known_hosts(dialogue, certificate))
        return true;
    g_autofree char *subject = certificate != NULL ? subject_of(certificate) : g_strdup("");
    quit(dialogue, auth_failure(dialogue->auth, "the certificate %.200s is not trusted: %s%s", subject,
                                X509_verify_cert_error_string(problem),
                                may_be_known ? "; see AUTH_SSL_CLIENT_CAFILE and known_hosts" : ""));
    return false;
}

/* Each side first says whether it could load its files, the server before the client. */
static bool begin(TlsDialogue *dialogue, bool as_server)
{
    CedarStream *stream = dialogue->auth->stream;
    g_autoptr(GError) error = NULL;
    g_autoptr(TlsContext) context = tls_context_new(dialogue->settings, as_server, &error);
    SSL *ssl = dialogue->ssl = context != NULL ? SSL_new(context) : NULL;
    if (ssl == NULL)
        quit(dialogue, auth_failure(dialogue->auth, "%s", error != NULL ? error->message : tls_take_error()));
    int64_t theirs = as_server ? STATUS_READY : cedar_get_lone_integer(stream);
    cedar_put_lone_integer(stream, ssl != NULL ? STATUS_READY : STATUS_UNABLE);
    if ((as_server ? cedar_get_lone_integer(stream) : theirs) != STATUS_READY)
        quit(dialogue, "the peer could not load its certificate or its CAs");
    if (dialogue->failure != NULL)
        return false;
    SSL_set_bio(ssl, BIO_new(BIO_s_mem()), BIO_new(BIO_s_mem()));
    SSL_set_app_data(ssl, dialogue);
    SSL_set_verify(ssl, SSL_VERIFY_PEER, on_verification);
    (as_server ? SSL_set_accept_state : SSL_set_connect_state)(ssl);
    return true;
}

/* A proxy certificate stands for the one that it was made from. NULL if the peer showed none. */
static char *peer_subject(const TlsDialogue *dialogue)
{
    STACK_OF(X509) *chain = SSL_get0_verified_chain(dialogue->ssl);
    for (int i = 0; i < sk_X509_num(chain); i++)
        if ((X509_get_extension_flags(sk_X509_value(chain, i)) & EXFLAG_PROXY) == 0)
            return subject_of(sk_X509_value(chain, i));
    return NULL;
}

static void identify_peer(const TlsDialogue *dialogue)
{
    Authentication *auth = dialogue->auth;
    char *subject = peer_subject(dialogue);
    auth->peer->user = g_strdup(subject != NULL ? "ssl@unmapped" : UNAUTHENTICATED_USER);
    auth->name_to_map = subject != NULL ? subject : g_strdup("unauthenticated");
}

/* As in HTCondor, the common name counts even beside alternative names, but never as a wildcard. */
static bool is_for_host(X509 *certificate, const char *host)
{
    if (g_hostname_is_ip_address(host) && X509_check_ip_asc(certificate, host, 0) == 1)
        return true;
    return *host != '.' &&
           (X509_check_host(certificate, host, 0, X509_CHECK_FLAG_NEVER_CHECK_SUBJECT, NULL) == 1 ||
            X509_check_host(certificate, host, 0,
                            X509_CHECK_FLAG_ALWAYS_CHECK_SUBJECT | X509_CHECK_FLAG_NO_WILDCARDS, NULL) == 1);
}

static Status accept_server(TlsDialogue *dialogue)
{
    const char *host = dialogue->auth->server_name;
    X509 *certificate = SSL_get0_peer_certificate(dialogue->ssl);
    if (certificate == NULL)
        return quit(dialogue, "the server showed no certificate");
    if (!dialogue->settings->skip_host_check && !is_for_host(certificate, host)) {
        g_autofree char *subject = subject_of(certificate), *shown = g_strescape(host, NULL);
        return quit(dialogue,
                    auth_failure(dialogue->auth, "the certificate %.200s is not for the host %.200s", subject,
                                 shown));
    }
    uint8_t key[UNUSED_KEY_SIZE];
    return status_after(dialogue, SSL_read(dialogue->ssl, key, sizeof key));
}

static Status accept_client(TlsDialogue *dialogue)
{
    g_autofree char *subject = peer_subject(dialogue);
    if (subject == NULL && dialogue->settings->require_client_certificate)
        return quit(dialogue, "the client showed no certificate");
    if (subject != NULL && dialogue->settings->require_client_mapping) {
        g_autofree char *user = identity_map_apply(dialogue->auth->security, "SSL", subject);
        if (user == NULL)
            return quit(dialogue,
                        auth_failure(dialogue->auth, "CERTIFICATE_MAPFILE does not map %.200s", subject));
    }
    uint8_t key[UNUSED_KEY_SIZE];
    cedar_random(key, sizeof key);
    return status_after(dialogue, SSL_write(dialogue->ssl, key, sizeof key));
}

static const char *authenticate(Authentication *auth, bool as_server)
{
    g_auto(TlsDialogue) dialogue = {.auth = auth, .settings = &auth->security->tls};
    if (!begin(&dialogue, as_server) || !take_turns(&dialogue, shake_hands, !as_server) ||
        !take_turns(&dialogue, as_server ? accept_client : accept_server, as_server))
        return dialogue.failure;
    identify_peer(&dialogue);
    return NULL;
}

const char *auth_ssl_client(Authentication *auth)
{
    return authenticate(auth, false);
}

const char *auth_ssl_server(Authentication *auth)
{
    return authenticate(auth, true);
}
