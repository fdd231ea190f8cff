#include "htcondor/cedar/kerberos-settings.h"

#include "htcondor/cedar/secret-files.h"

#include <string.h>
#include <unistd.h>

/* False unless the line is blank, a comment or REALM = DOMAIN. */
static bool read_realm(GHashTable *domains, const char *line)
{
    g_autofree char *text = g_strndup(line, strcspn(line, "#"));
    g_auto(GStrv) words = macro_split_list(g_strdelimit(text, "=", ' '));
    guint count = g_strv_length(words);
    if (count >= 2)
        g_hash_table_insert(domains, g_strdup(words[0]), g_strdup(words[1]));
    return count == 0 || count == 2;
}

/* A file that cannot be read lists no realm, and so lets nobody in. */
static void read_map_file(KerberosSettings *settings, const char *path)
{
    settings->domains = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    g_autoptr(GError) error = NULL;
    g_auto(GStrv) lines = secret_file_read_lines(path, &error);
    if (lines == NULL) {
        settings->fault = g_strdup_printf("%s; KERBEROS admits no realm without this map", error->message);
        return;
    }
    for (size_t i = 0; lines[i] != NULL; i++)
        if (!read_realm(settings->domains, lines[i]) && settings->fault == NULL)
            settings->fault = g_strdup_printf("%s:%zu: expected REALM = DOMAIN", path, i + 1);
}

bool kerberos_settings_read(KerberosSettings *settings, const Config *config, bool is_tool, GError **error)
{
    settings->uses_keytab = !is_tool || getuid() == 0;
    g_autofree char *map_file = NULL;
    if (!config_get_string(config, "KERBEROS_SERVER_SERVICE", &settings->service, error) ||
        !config_get_string(config, "KERBEROS_SERVER_KEYTAB", &settings->keytab, error) ||
        !config_get_string(config, "KERBEROS_SERVER_PRINCIPAL", &settings->principal, error) ||
        !config_get_string(config, "KERBEROS_SERVER_USER", &settings->user, error) ||
        !config_get_string(config, "DEFAULT_DOMAIN_NAME", &settings->default_domain, error) ||
        !config_get_string(config, "KERBEROS_MAP_FILE", &map_file, error))
        return false;
    if (settings->service == NULL)
        settings->service = g_strdup("host");
    if (map_file != NULL)
        read_map_file(settings, map_file);
    return true;
}

void kerberos_settings_clear(KerberosSettings *settings)
{
    g_free(settings->service);
    g_free(settings->keytab);
    g_free(settings->principal);
    g_free(settings->user);
    g_free(settings->default_domain);
    g_clear_pointer(&settings->domains, g_hash_table_unref);
    g_free(settings->fault);
}

char *kerberos_user(const KerberosSettings *settings, const char *principal)
{
    const char *at = strrchr(principal, '@');
    const char *domain = at == NULL                  ? NULL
                         : settings->domains != NULL ? g_hash_table_lookup(settings->domains, at + 1)
                                                     : at + 1;
    if (domain == NULL)
        return NULL;
    g_autofree char *name = g_strndup(principal, MIN(strcspn(principal, "/"), (size_t)(at - principal)));
    bool is_daemon = g_str_equal(name, settings->service) ||
                     (settings->user != NULL && g_strcmp0(principal, settings->principal) == 0);
    const char *daemon_user = settings->user != NULL ? settings->user : "condor";
    return g_strconcat(is_daemon ? daemon_user : name, "@", domain, NULL);
}
