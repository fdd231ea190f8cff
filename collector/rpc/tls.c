#include "collector/rpc/tls.h"

#include "collector/rpc/protocol.h"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <openssl/x509.h>

G_DEFINE_AUTOPTR_CLEANUP_FUNC(X509, X509_free)

TlsCredentials *tls_credentials_load(const char *certificate, const char *key, const char *authority,
                                     GError **error)
{
    g_autoptr(TlsCredentials) credentials = g_atomic_rc_box_new0(TlsCredentials);
    credentials->certificate = g_tls_certificate_new_from_files(certificate, key ? key : certificate, error);
    if (credentials->certificate == NULL) {
        g_prefix_error(error, "%s: ", certificate);
        return NULL;
    }
    g_autofree char *absolute = g_canonicalize_filename(authority, NULL);
    /* The database would take a missing or empty file as trusting no one. */
    g_autoptr(GTlsCertificate) first = g_tls_certificate_new_from_file(absolute, error);
    credentials->authority = first != NULL ? g_tls_file_database_new(absolute, error) : NULL;
    if (credentials->authority == NULL) {
        g_prefix_error(error, "%s: ", authority);
        return NULL;
    }
    return g_steal_pointer(&credentials);
}

TlsCredentials *tls_credentials_ref(TlsCredentials *credentials)
{
    return g_atomic_rc_box_acquire(credentials);
}

static void clear_credentials(void *data)
{
    TlsCredentials *credentials = data;
    g_clear_object(&credentials->certificate);
    g_clear_object(&credentials->authority);
}

void tls_credentials_unref(TlsCredentials *credentials)
{
    g_atomic_rc_box_release_full(credentials, clear_credentials);
}

static bool shake_hands(const TlsCredentials *credentials, GIOStream *stream, GError **error)
{
    GTlsConnection *connection = G_TLS_CONNECTION(stream);
    g_tls_connection_set_certificate(connection, credentials->certificate);
    g_tls_connection_set_database(connection, credentials->authority);
    /* Messages carry their length, so a cut is seen without it. */
    g_tls_connection_set_require_close_notify(connection, FALSE);
    return g_tls_connection_handshake(connection, NULL, error);
}

GIOStream *tls_connect(const TlsCredentials *credentials, GIOStream *plain, GSocketConnectable *server,
                       GError **error)
{
    g_autoptr(GIOStream) stream = g_tls_client_connection_new(plain, server, error);
    return stream != NULL && shake_hands(credentials, stream, error) ? g_steal_pointer(&stream) : NULL;
}

/* NULL unless the subject has exactly one, without a NUL in it. */
static char *common_name(GTlsCertificate *certificate)
{
    g_autoptr(GByteArray) der = NULL;
    g_object_get(certificate, "certificate", &der, NULL);
    const unsigned char *cursor = der->data;
    g_autoptr(X509) parsed = d2i_X509(NULL, &cursor, der->len);
    if (parsed == NULL)
        return NULL;
    X509_NAME *subject = X509_get_subject_name(parsed);
    int position = X509_NAME_get_index_by_NID(subject, NID_commonName, -1);
    if (position < 0 || X509_NAME_get_index_by_NID(subject, NID_commonName, position) >= 0)
        return NULL;
    const ASN1_STRING *value = X509_NAME_ENTRY_get_data(X509_NAME_get_entry(subject, position));
    const char *text = (const char *)ASN1_STRING_get0_data(value);
    int length = ASN1_STRING_length(value);
    return length > 0 && g_utf8_validate_len(text, length, NULL) ? g_strndup(text, length) : NULL;
}

/* A server is asked about every client's certificate, sound or not. */
static gboolean accept_if_sound(G_GNUC_UNUSED GTlsConnection *connection,
                                G_GNUC_UNUSED GTlsCertificate *certificate, GTlsCertificateFlags faults,
                                G_GNUC_UNUSED void *data)
{
    return faults == 0;
}

GIOStream *tls_accept(const TlsCredentials *credentials, GIOStream *plain, char **peer_name, GError **error)
{
    g_autoptr(GIOStream) stream = g_tls_server_connection_new(plain, credentials->certificate, error);
    if (stream == NULL)
        return NULL;
    g_object_set(stream, "authentication-mode", G_TLS_AUTHENTICATION_REQUIRED, NULL);
    g_signal_connect(stream, "accept-certificate", G_CALLBACK(accept_if_sound), NULL);
    if (!shake_hands(credentials, stream, error))
        return NULL;
    *peer_name = common_name(g_tls_connection_get_peer_certificate(G_TLS_CONNECTION(stream)));
    if (*peer_name == NULL) {
        (void)REFUSE(error, DENIED, "the client's certificate must have one common name");
        return NULL;
    }
    return g_steal_pointer(&stream);
}

void socket_tune_tcp(GSocket *socket)
{
    g_socket_set_keepalive(socket, TRUE);
    g_socket_set_option(socket, IPPROTO_TCP, TCP_NODELAY, 1, NULL);
    g_socket_set_option(socket, IPPROTO_TCP, TCP_KEEPIDLE, 20, NULL);
    g_socket_set_option(socket, IPPROTO_TCP, TCP_KEEPINTVL, 10, NULL);
    g_socket_set_option(socket, IPPROTO_TCP, TCP_KEEPCNT, 4, NULL);
}
