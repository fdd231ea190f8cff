#include "htcondor/cedar/security.h"

#include "htcondor/cedar/identity-map.h"
#include "htcondor/cedar/identity-settings.h"
#include "htcondor/cedar/protocol.h"
#include "htcondor/cedar/session-cache.h"

#include <string.h>

static const struct {
    const char *name;
    AccessLevel implied;
} levels[LEVEL_COUNT] = {
    [LEVEL_READ] = {"READ", LEVEL_COUNT},
    [LEVEL_WRITE] = {"WRITE", LEVEL_READ},
    [LEVEL_NEGOTIATOR] = {"NEGOTIATOR", LEVEL_READ},
    [LEVEL_ADMINISTRATOR] = {"ADMINISTRATOR", LEVEL_WRITE},
    [LEVEL_DAEMON] = {"DAEMON", LEVEL_WRITE},
    [LEVEL_ADVERTISE_SCHEDD] = {"ADVERTISE_SCHEDD", LEVEL_READ},
    [LEVEL_CLIENT] = {"CLIENT", LEVEL_COUNT},
};

const char *level_name(AccessLevel level)
{
    return levels[level].name;
}

AccessLevel level_from_name(const char *name)
{
    AccessLevel level = 0;
    while (level < LEVEL_COUNT && g_ascii_strcasecmp(name, levels[level].name) != 0)
        level++;
    return level;
}

AccessLevel level_implied(AccessLevel level)
{
    return levels[level].implied;
}

const char *need_name(SecurityNeed need)
{
    static const char *const names[] = {"NEVER", "OPTIONAL", "PREFERRED", "REQUIRED"};
    return names[need];
}

bool need_from_text(const char *text, SecurityNeed *need)
{
    static const char *const initials[] = {"NF", "O", "P", "RYT"};
    for (SecurityNeed candidate = NEED_NEVER; *text != '\0' && candidate <= NEED_REQUIRED; candidate++) {
        if (strchr(initials[candidate], g_ascii_toupper(*text)) != NULL) {
            *need = candidate;
            return true;
        }
    }
    return false;
}

bool needs_agree_on(SecurityNeed a, SecurityNeed b)
{
    return MIN(a, b) != NEED_NEVER && MAX(a, b) >= NEED_PREFERRED;
}

bool level_needs_key(const LevelPolicy *level)
{
    return level->encryption == NEED_REQUIRED || level->integrity == NEED_REQUIRED;
}

typedef struct {
    const Config *config;
    const char *subsystem; /* the ending of the knobs that are for this program alone */
    AccessLevel level;
    bool legacy;
    char knob[80]; /* where the last setting was found */
} KnobSearch;

/* A level takes what it does not set from a wider one, and last from DEFAULT. */
static bool read_setting(KnobSearch *search, const char *prefix, const char *suffix, GStrv *value,
                         GError **error)
{
    for (AccessLevel level = search->level;;) {
        const char *name = level == LEVEL_COUNT ? "DEFAULT" : level_name(level);
        for (int general = 0; general < 2; general++) {
            g_snprintf(search->knob, sizeof search->knob, "%s_%s%s%s", prefix, name, suffix,
                       general ? "" : search->subsystem);
            if (!config_get_list(search->config, search->knob, value, error))
                return false;
            if (*value != NULL)
                return true;
        }
        if (level == LEVEL_COUNT)
            return true;
        level = level == LEVEL_ADVERTISE_SCHEDD           ? LEVEL_DAEMON
                : level == LEVEL_DAEMON && search->legacy ? LEVEL_WRITE
                                                          : LEVEL_COUNT;
    }
}

static bool refuse(const KnobSearch *search, GStrv value, const char *problem, GError **error)
{
    g_autofree char *origin = config_origin(search->config, search->knob);
    g_autofree char *text = g_strjoinv(", ", value);
    return CEDAR_REFUSE(error, SECURITY, "%s: %s = %s: %s", origin, search->knob, text, problem);
}

static bool read_need(KnobSearch *search, const char *suffix, SecurityNeed *need, GError **error)
{
    g_auto(GStrv) value = NULL;
    return read_setting(search, "SEC", suffix, &value, error) &&
           (value == NULL || (value[0] != NULL && need_from_text(value[0], need)) ||
            refuse(search, value, "give REQUIRED, PREFERRED, OPTIONAL or NEVER", error));
}

static bool check_ciphers(KnobSearch *search, GError **error)
{
    g_auto(GStrv) ciphers = NULL;
    if (!read_setting(search, "SEC", "_CRYPTO_METHODS", &ciphers, error))
        return false;
    for (char **cipher = ciphers; cipher != NULL && *cipher != NULL; cipher++)
        if (g_ascii_strcasecmp(*cipher, "AES") == 0)
            return true;
    return ciphers == NULL || refuse(search, ciphers, "Haggle lacks these ciphers, and has only AES", error);
}

static bool read_seconds(KnobSearch *search, const char *prefix, const char *suffix, double *seconds,
                         GError **error)
{
    g_auto(GStrv) value = NULL;
    return read_setting(search, prefix, suffix, &value, error) &&
           (value == NULL || config_get_number(search->config, search->knob, seconds, error));
}

static bool read_lifetime(KnobSearch *search, SessionLifetime *lifetime, GError **error)
{
    *lifetime =
        (SessionLifetime){.duration = g_str_equal(search->subsystem, "_TOOL") ? 60 : 86400, .lease = 3600};
    g_autofree char *own_prefix = g_strconcat("SEC", search->subsystem, NULL);
    return read_seconds(search, "SEC", "_SESSION_DURATION", &lifetime->duration, error) &&
           read_seconds(search, own_prefix, "_SESSION_DURATION", &lifetime->duration, error) &&
           read_seconds(search, "SEC", "_SESSION_LEASE", &lifetime->lease, error);
}

static bool read_level(KnobSearch *search, LevelPolicy *level, GError **error)
{
    *level = (LevelPolicy){.negotiation = NEED_PREFERRED,
                           .authentication = NEED_OPTIONAL,
                           .encryption = NEED_OPTIONAL,
                           .integrity = NEED_OPTIONAL};
    if (!read_need(search, "_NEGOTIATION", &level->negotiation, error) ||
        !read_need(search, "_AUTHENTICATION", &level->authentication, error) ||
        !read_need(search, "_ENCRYPTION", &level->encryption, error) ||
        !read_need(search, "_INTEGRITY", &level->integrity, error) ||
        !read_setting(search, "SEC", "_AUTHENTICATION_METHODS", &level->methods, error) ||
        !read_setting(search, "ALLOW", "", &level->allow, error) ||
        !read_setting(search, "DENY", "", &level->deny, error) || !check_ciphers(search, error) ||
        !read_lifetime(search, &level->session, error))
        return false;
    if (level->methods == NULL)
        level->methods = macro_split_list("FS IDTOKENS");
    /* Each of them takes a negotiation. */
    SecurityNeed strictest = MAX(level->authentication, MAX(level->encryption, level->integrity));
    if (strictest == NEED_REQUIRED || level->negotiation != NEED_NEVER)
        level->negotiation = MAX(level->negotiation, strictest);
    return true;
}

static bool read_token_folders(Security *security, const Config *config, bool is_tool, GError **error)
{
    g_autofree char *own = NULL, *system = NULL, *ignored = NULL;
    if (!config_get_string(config, "SEC_TOKEN_DIRECTORY", &own, error) ||
        !config_get_string(config, "SEC_TOKEN_SYSTEM_DIRECTORY", &system, error) ||
        !config_get_string(config, "LOCAL_CONFIG_DIR_EXCLUDE_REGEXP", &ignored, error))
        return false;
    g_autoptr(GStrvBuilder) folders = g_strv_builder_new();
    g_autofree char *personal = g_build_filename(g_get_home_dir(), ".condor", "tokens.d", NULL);
    if (own == NULL && is_tool)
        g_strv_builder_add(folders, personal);
    if (own != NULL || system != NULL)
        g_strv_builder_add(folders, own != NULL ? own : system);
    security->token_folders = g_strv_builder_end(folders);
    security->ignored_files = g_regex_new(ignored != NULL ? ignored : "^$", G_REGEX_RAW, 0, error);
    return security->ignored_files != NULL;
}

static bool read_general(Security *security, const Config *config, GError **error)
{
    bool no_dns = false;
    security->match_sessions = security->pool_users_are_equivalent = true;
    bool read =
        config_get_boolean(config, "SEC_ENABLE_MATCH_PASSWORD_AUTHENTICATION", &security->match_sessions,
                           error) &&
        config_get_boolean(config, "USE_POOL_USERNAME_EQUIVALENT", &security->pool_users_are_equivalent,
                           error) &&
        config_get_boolean(config, "NO_DNS", &no_dns, error) &&
        config_get_boolean(config, "FS_ROOT_TO_CONDOR", &security->root_is_daemon_user, error) &&
        config_get_string(config, "UID_DOMAIN", &security->uid_domain, error) &&
        config_get_string(config, "TRUST_DOMAIN", &security->trust_domain, error) &&
        config_get_string(config, "FS_LOCAL_DIR", &security->fs_folder, error) &&
        config_get_string(config, "SEC_PASSWORD_FILE", &security->password_file, error) &&
        config_get_string(config, "SEC_PASSWORD_DIRECTORY", &security->key_folder, error) &&
        config_get_string(config, "SEC_TOKEN_POOL_SIGNING_KEY_FILE", &security->pool_key_file, error) &&
        config_get_boolean(config, "SEC_TOKEN_POOL_SIGNING_KEY_IS_PASSWORD", &security->pool_key_is_password,
                           error) &&
        config_get_number(config, "SEC_TOKEN_MAX_AGE", &security->token_max_age, error) &&
        config_get_expr(config, "SEC_TOKEN_REVOCATION_EXPR", &security->token_revocation, error) &&
        (security->token_revocation != NULL || /* HTCondor still follows its older name */
         config_get_expr(config, "SEC_TOKEN_BLACKLIST_EXPR", &security->token_revocation, error));
    security->use_dns = !no_dns;
    if (security->uid_domain == NULL)
        security->uid_domain = g_strdup(g_get_host_name());
    if (security->trust_domain == NULL)
        security->trust_domain = g_strdup(security->uid_domain);
    return read;
}

static bool prepare_to_serve(Security *security, const Config *config, GError **error)
{
    security->identity_settings = identity_settings_describe(security, config);
    /* Without it, a client would not learn that its session has ended. */
    bool clients_listen = true;
    if (!config_get_boolean(config, "SEC_ENABLE_RESUME_SERVER_RESPONSE", &clients_listen, error))
        return false;
    for (AccessLevel level = 0; !clients_listen && level < LEVEL_CLIENT; level++)
        security->levels[level].session.duration = 0;
    return true;
}

void security_inherit_sessions(Security *security, const Security *previous)
{
    if (g_str_equal(security->identity_settings, previous->identity_settings)) {
        session_cache_unref(security->server_sessions);
        security->server_sessions = session_cache_ref(previous->server_sessions);
    }
}

Security *security_new(const Config *config, bool is_tool, GError **error)
{
    const char *unknown = config_unknown_template(config, "SECURITY");
    if (unknown != NULL) {
        g_set_error(error, CEDAR_ERROR, CEDAR_ERROR_SECURITY,
                    "%s: Haggle does not know this security template; write out its settings", unknown);
        return NULL;
    }
    g_autoptr(Security) security = g_atomic_rc_box_new0(Security);
    security->client_sessions = session_cache_new();
    security->server_sessions = session_cache_new();
    security->identity_map_files = g_ptr_array_new_with_free_func(g_free);
    security->warnings = g_ptr_array_new_with_free_func(g_free);
    if ((security->network = network_new(config, is_tool, error)) == NULL)
        return NULL;
    KnobSearch search = {.config = config, .subsystem = is_tool ? "_TOOL" : "_NEGOTIATOR"};
    if (!config_get_boolean(config, "LEGACY_ALLOW_SEMANTICS", &search.legacy, error) ||
        !read_general(security, config, error) || !read_token_folders(security, config, is_tool, error) ||
        !tls_settings_read(&security->tls, config, is_tool, error) ||
        !identity_map_load(security, config, error))
        return NULL;
    if (!kerberos_settings_read(&security->kerberos, config, is_tool, error))
        return NULL;
    for (search.level = is_tool ? LEVEL_CLIENT : 0; search.level < LEVEL_COUNT; search.level++)
        if (!read_level(&search, &security->levels[search.level], error))
            return NULL;
    return is_tool || prepare_to_serve(security, config, error) ? g_steal_pointer(&security) : NULL;
}

static void security_clear(gpointer data)
{
    Security *security = data;
    g_clear_pointer(&security->network, network_free);
    for (AccessLevel level = 0; level < LEVEL_COUNT; level++) {
        g_strfreev(security->levels[level].methods);
        g_strfreev(security->levels[level].allow);
        g_strfreev(security->levels[level].deny);
    }
    session_cache_unref(security->client_sessions);
    session_cache_unref(security->server_sessions);
    g_free(security->identity_settings);
    g_free(security->uid_domain);
    g_free(security->trust_domain);
    g_free(security->fs_folder);
    g_strfreev(security->token_folders);
    g_clear_pointer(&security->ignored_files, g_regex_unref);
    g_free(security->key_folder);
    g_free(security->pool_key_file);
    expr_unref(security->token_revocation);
    g_free(security->password_file);
    kerberos_settings_clear(&security->kerberos);
    tls_settings_clear(&security->tls);
    g_clear_pointer(&security->identity_map, g_ptr_array_unref);
    g_ptr_array_unref(security->identity_map_files);
    g_ptr_array_unref(security->warnings);
}

void security_unref(Security *security)
{
    g_atomic_rc_box_release_full(security, security_clear);
}
