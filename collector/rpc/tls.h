/* Mutual TLS: each side shows a certificate that the pool's authority signed. */
#pragma once

#include <gio/gio.h>

typedef struct {
    GTlsCertificate *certificate;
    GTlsDatabase *authority;
} TlsCredentials;

/* Each is a PEM file. `key` may be NULL if the certificate's file holds it. */
TlsCredentials *tls_credentials_load(const char *certificate, const char *key, const char *authority,
                                     GError **error);
TlsCredentials *tls_credentials_ref(TlsCredentials *credentials);
void tls_credentials_unref(TlsCredentials *credentials);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(TlsCredentials, tls_credentials_unref)

/* These shake hands, and give the encrypted stream. */
GIOStream *tls_connect(const TlsCredentials *credentials, GIOStream *plain, GSocketConnectable *server,
                       GError **error);
/* *peer_name gets the common name of the client's certificate. */
GIOStream *tls_accept(const TlsCredentials *credentials, GIOStream *plain, char **peer_name, GError **error);

/* Sends small messages at once, and notices a vanished peer within about a minute. */
void socket_tune_tcp(GSocket *socket);
