/* The AUTH_SSL_* settings, and OpenSSL contexts that follow them. */
#pragma once

#include "config/config.h"

typedef struct {
    GStrv certificates, keys; /* paths, in pairs */
    GStrv ca_files;           /* the last readable one counts */
    char *ca_folder;
    bool default_cas;
} TlsSide;

typedef struct {
    TlsSide client, server;
    char *ciphers;
    bool require_client_certificate, require_client_mapping, allow_client_proxy;
    bool skip_host_check;
    char *known_hosts;
    bool trust_at_first_sight;
    bool is_tool;
} TlsSettings;

bool tls_settings_read(TlsSettings *settings, const Config *config, bool is_tool, GError **error);
void tls_settings_clear(TlsSettings *settings);

typedef struct ssl_ctx_st TlsContext;
/* Reads the files afresh, so that a renewed certificate needs no reconfiguration. */
TlsContext *tls_context_new(const TlsSettings *settings, bool as_server, GError **error);
void tls_context_free(TlsContext *context);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(TlsContext, tls_context_free)

/* The first reason in the thread's queue of OpenSSL's errors, which it empties. */
const char *tls_take_error(void);
