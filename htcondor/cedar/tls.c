#include "htcondor/cedar/tls.h"

#include "htcondor/cedar/protocol.h"
#include "htcondor/cedar/secret-files.h"

#include <fcntl.h>
#include <openssl/err.h>
#include <openssl/ssl.h>
#include <unistd.h>

/* Only commas separate these, as a path may have spaces. */
static bool read_paths(const Config *config, const char *prefix, const char *ending, GStrv *paths,
                       GError **error)
{
    g_autofree char *knob = g_strconcat(prefix, ending, NULL), *value = NULL;
    if (!config_get_string(config, knob, &value, error))
        return false;
    *paths = g_strsplit(value != NULL ? value : "", ",", 0);
    for (char **path = *paths; *path != NULL; path++)
        g_strstrip(*path);
    return true;
}

static bool read_side(TlsSide *side, const Config *config, const char *prefix, GError **error)
{
    g_autofree char *folder_knob = g_strconcat(prefix, "CADIR", NULL);
    g_autofree char *defaults_knob = g_strconcat(prefix, "USE_DEFAULT_CAS", NULL);
    return read_paths(config, prefix, "CERTFILE", &side->certificates, error) &&
           read_paths(config, prefix, "KEYFILE", &side->keys, error) &&
           read_paths(config, prefix, "CAFILE", &side->ca_files, error) &&
           config_get_string(config, folder_knob, &side->ca_folder, error) &&
           config_get_boolean(config, defaults_knob, &side->default_cas, error);
}

static bool read_proxy(TlsSide *client, const Config *config, GError **error)
{
    bool wanted = false;
    if (!config_get_boolean(config, "AUTH_SSL_USE_CLIENT_PROXY_ENV_VAR", &wanted, error))
        return false;
    char *proxy[] = {(char *)g_getenv("X509_USER_PROXY"), NULL};
    if (wanted && *proxy != NULL) {
        g_strfreev(client->certificates);
        g_strfreev(client->keys);
        client->certificates = g_strdupv(proxy);
        client->keys = g_strdupv(proxy);
    }
    return true;
}

static bool read_known_hosts(TlsSettings *settings, const Config *config, GError **error)
{
    if (!config_get_string(config, "SEC_KNOWN_HOSTS", &settings->known_hosts, error))
        return false;
    if (settings->known_hosts == NULL && getuid() != 0)
        settings->known_hosts = g_build_filename(g_get_home_dir(), ".condor", "known_hosts", NULL);
    return settings->known_hosts != NULL ||
           config_get_string(config, "SEC_SYSTEM_KNOWN_HOSTS", &settings->known_hosts, error);
}

bool tls_settings_read(TlsSettings *settings, const Config *config, bool is_tool, GError **error)
{
    settings->is_tool = is_tool;
    return read_side(&settings->client, config, "AUTH_SSL_CLIENT_", error) &&
           read_side(&settings->server, config, "AUTH_SSL_SERVER_", error) &&
           read_proxy(&settings->client, config, error) && read_known_hosts(settings, config, error) &&
           config_get_string(config, "AUTH_SSL_CIPHERLIST", &settings->ciphers, error) &&
           config_get_boolean(config, "AUTH_SSL_REQUIRE_CLIENT_CERTIFICATE",
                              &settings->require_client_certificate, error) &&
           config_get_boolean(config, "AUTH_SSL_REQUIRE_CLIENT_MAPPING", &settings->require_client_mapping,
                              error) &&
           config_get_boolean(config, "AUTH_SSL_ALLOW_CLIENT_PROXY", &settings->allow_client_proxy, error) &&
           config_get_boolean(config, "SSL_SKIP_HOST_CHECK", &settings->skip_host_check, error) &&
           config_get_boolean(config, "BOOTSTRAP_SSL_SERVER_TRUST", &settings->trust_at_first_sight, error);
}

static void side_clear(TlsSide *side)
{
    g_strfreev(side->certificates);
    g_strfreev(side->keys);
    g_strfreev(side->ca_files);
    g_free(side->ca_folder);
}

void tls_settings_clear(TlsSettings *settings)
{
    side_clear(&settings->client);
    side_clear(&settings->server);
    g_free(settings->ciphers);
    g_free(settings->known_hosts);
}

const char *tls_take_error(void)
{
    const char *reason = ERR_reason_error_string(ERR_get_error());
    ERR_clear_error();
    return reason != NULL ? reason : "unknown error";
}

static bool refuse(const char *what, GError **error)
{
    return CEDAR_REFUSE(error, SECURITY, "%s is unusable: %s", what, tls_take_error());
}

static bool is_readable(const char *path)
{
    int file = open(path, O_RDONLY | O_CLOEXEC);
    return file >= 0 && close(file) == 0;
}

static bool load_certificates(TlsContext *context, const TlsSide *side, GError **error)
{
    for (char **chain = side->certificates, **key = side->keys; *chain && *key; chain++, key++) {
        if (!is_readable(*chain) || !is_readable(*key))
            continue;
        if (SSL_CTX_use_certificate_chain_file(context, *chain) != 1)
            return refuse(*chain, error);
        if (SSL_CTX_use_PrivateKey_file(context, *key, SSL_FILETYPE_PEM) != 1 ||
            SSL_CTX_check_private_key(context) != 1)
            return refuse(*key, error);
    }
    return true;
}

static bool load_cas(TlsContext *context, const TlsSide *side, GError **error)
{
    const char *file = NULL;
    for (char **path = side->ca_files; *path != NULL; path++)
        file = is_readable(*path) ? *path : file;
    if (file != NULL && SSL_CTX_load_verify_file(context, file) != 1)
        return refuse(file, error);
    if (side->ca_folder != NULL && SSL_CTX_load_verify_dir(context, side->ca_folder) != 1)
        return refuse(side->ca_folder, error);
    return !side->default_cas || SSL_CTX_set_default_verify_paths(context) == 1 ||
           refuse("the system's list of CAs", error);
}

static bool configure(TlsContext *context, const TlsSettings *settings, bool as_server, GError **error)
{
    const TlsSide *side = as_server ? &settings->server : &settings->client;
    SSL_CTX_set_min_proto_version(context, MAX(TLS1_2_VERSION, SSL_CTX_get_min_proto_version(context)));
    SSL_CTX_set_num_tickets(context, 0);
    SSL_CTX_set_default_passwd_cb_userdata(context, ""); /* or an encrypted key would prompt */
    if (as_server && settings->allow_client_proxy)
        X509_VERIFY_PARAM_set_flags(SSL_CTX_get0_param(context), X509_V_FLAG_ALLOW_PROXY_CERTS);
    if (settings->ciphers != NULL && SSL_CTX_set_cipher_list(context, settings->ciphers) != 1)
        return refuse("AUTH_SSL_CIPHERLIST", error);
    use_real_user(true);
    bool loaded = load_certificates(context, side, error);
    use_real_user(false);
    if (loaded && (as_server || settings->require_client_certificate) &&
        SSL_CTX_get0_certificate(context) == NULL)
        return CEDAR_REFUSE(error, SECURITY,
                            "AUTH_SSL_%s_CERTFILE and _KEYFILE name no readable certificate and key",
                            as_server ? "SERVER" : "CLIENT");
    return loaded && load_cas(context, side, error);
}

TlsContext *tls_context_new(const TlsSettings *settings, bool as_server, GError **error)
{
    ERR_clear_error();
    g_autoptr(TlsContext) context = SSL_CTX_new(as_server ? TLS_server_method() : TLS_client_method());
    bool made = context != NULL ? configure(context, settings, as_server, error) : refuse("OpenSSL", error);
    return made ? g_steal_pointer(&context) : NULL;
}

void tls_context_free(TlsContext *context)
{
    SSL_CTX_free(context);
}
