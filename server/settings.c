#include "server/settings.h"

#include "config/knobs.h"
#include "config/range.h"
#include "config/unfollowed.h"
#include "negotiator/ads/defaults.h"
#include "negotiator/rules/rules.h"

static bool read_count(const Config *config, const char *knob, double least, unsigned *count, GError **error)
{
    double value = 0;
    bool read = config_get_at_least(config, knob, least, &value, error);
    *count = (unsigned)MIN(value, G_MAXINT32);
    return read;
}

static bool read_limits(Settings *settings, GError **error)
{
    const Config *config = settings->config;
    ServerLimits *limits = &settings->limits;
    return read_count(config, "MAX_MESSAGE_SIZE", 4096, &limits->message_size, error) &&
           read_count(config, "MAX_CONNECTIONS", 1, &limits->connections, error) &&
           read_count(config, "MAX_CONNECTIONS_PER_USER", 1, &limits->connections_per_user, error) &&
           read_count(config, "CLIENT_TIMEOUT", 1, &limits->timeout, error) &&
           read_count(config, "MAX_HISTORY_JOBS", 0, &settings->history_jobs, error) &&
           read_count(config, "USAGE_HISTORY_DAYS", 0, &settings->usage_days, error) &&
           read_count(config, "MAX_JOBS_PER_OWNER", 0, &settings->jobs_per_owner, error) &&
           config_get_at_least(config, "CLASSAD_LIFETIME", 0.1, &settings->lifetime, error);
}

static bool read_tls(Settings *settings, GError **error)
{
    const Config *config = settings->config;
    g_autofree char *certificate = NULL, *key = NULL, *authority = NULL;
    if (!config_get_string(config, "TLS_LISTEN", &settings->listen, error) ||
        !config_get_string(config, "TLS_CERTIFICATE", &certificate, error) ||
        !config_get_string(config, "TLS_KEY", &key, error) ||
        !config_get_string(config, "TLS_CA", &authority, error))
        return false;
    if (settings->listen == NULL)
        return true;
    g_autofree char *origin = config_origin(config, "TLS_LISTEN");
    if (certificate == NULL || authority == NULL)
        return REFUSE(error, INVALID, "%s: TLS_LISTEN needs TLS_CERTIFICATE and TLS_CA", origin);
    settings->credentials = tls_credentials_load(certificate, key, authority, error);
    return settings->credentials != NULL;
}

static bool read_people(Settings *settings, GError **error)
{
    const Config *config = settings->config;
    const GroupTree *tree = settings->policy->groups;
    for (uint32_t i = 0; i < tree->count; i++) {
        g_autofree char *own = g_strconcat("GROUP_USERS_", tree->groups[i].name, NULL);
        GStrv users = NULL;
        if (!config_get_list(config, config_is_set(config, own) ? own : "GROUP_USERS", &users, error))
            return false;
        g_ptr_array_add(settings->group_users, users);
    }
    return config_get_list(config, "POOL_ADMINISTRATORS", &settings->administrators, error) &&
           config_get_list(config, "POOL_MACHINES", &settings->machines, error);
}

/* Under HTCondor the knob is each schedd's own, so the cycle has another name for it. */
static bool pass_on_running_limit(Config *config, GError **error)
{
    return !config_is_set(config, "MAX_JOBS_RUNNING") ||
           config_is_set(config, "NEGOTIATOR_MAX_JOBS_RUNNING") ||
           config_read_text(config, "MAX_JOBS_RUNNING", "NEGOTIATOR_MAX_JOBS_RUNNING = $(MAX_JOBS_RUNNING)\n",
                            error);
}

Settings *settings_load(const ConfigSources *sources, GError **error)
{
    g_autoptr(Settings) settings = g_new(Settings, 1);
    *settings = (Settings){.refs = 1,
                           .config = config_load(sources, error),
                           .group_users = g_ptr_array_new_with_free_func((GDestroyNotify)g_strfreev)};
    if (settings->config == NULL || !schedule_set_running_defaults(settings->config, error) ||
        !pass_on_running_limit(settings->config, error))
        return NULL;
    g_autoptr(Defaults) defaults = defaults_new(settings->config, error);
    settings->policy = defaults != NULL ? policy_new(settings->config, error) : NULL;
    if (settings->policy == NULL || !schedule_configure(&settings->schedule, settings->config, error) ||
        !restart_configure(&settings->restarts, settings->config, error) || !read_limits(settings, error) ||
        !local_policy_configure(&settings->local_policy, settings->config, error) ||
        !read_tls(settings, error) || !read_people(settings, error) ||
        (settings->job_policy = job_policy_new(settings->config, error)) == NULL)
        return NULL;
    settings->domain = g_strdup(defaults_domain(defaults));
    for (const char *const *warning = config_warnings(settings->config); *warning != NULL; warning++)
        g_warning("%s", *warning);
    config_log_unfollowed(settings->config);
    for (guint i = 0; i < settings->policy->warnings->len; i++)
        g_warning("%s", (char *)settings->policy->warnings->pdata[i]);
    return g_steal_pointer(&settings);
}

Settings *settings_ref(Settings *settings)
{
    g_atomic_int_inc(&settings->refs);
    return settings;
}

void settings_unref(Settings *settings)
{
    if (settings == NULL || !g_atomic_int_dec_and_test(&settings->refs))
        return;
    g_clear_pointer(&settings->policy, policy_free);
    g_clear_pointer(&settings->job_policy, job_policy_free);
    g_clear_pointer(&settings->credentials, tls_credentials_unref);
    local_policy_clear(&settings->local_policy);
    config_free(settings->config);
    g_free(settings->listen);
    g_free(settings->domain);
    g_strfreev(settings->administrators);
    g_strfreev(settings->machines);
    g_ptr_array_unref(settings->group_users);
    g_free(settings);
}

static void append_knob(GString *text, const char *name, const char *expanded)
{
    g_autoptr(GString) value = g_string_new(expanded);
    g_string_replace(value, "$", "$(DOLLAR)", 0);
    bool is_block = strchr(value->str, '\n') != NULL || g_str_has_suffix(value->str, "\\");
    g_string_append_printf(text, is_block ? "%s @=end_of_value\n%s\n@end_of_value\n" : "%s = %s\n", name,
                           value->str);
}

/* The maps as they were read: a client may not reach their files, which may also have changed since. */
static void append_user_maps(GString *text, const Config *config)
{
    g_auto(GStrv) names = NULL;
    config_get_list(config, "NEGOTIATOR_CLASSAD_USER_MAP_NAMES", &names, NULL);
    for (char **name = names; name != NULL && *name != NULL; name++) {
        g_autofree char *knob = g_strconcat("CLASSAD_USER_MAPDATA_", *name, NULL);
        append_knob(text, knob, user_maps_text(config_user_maps(config), *name) ?: "");
    }
}

char *settings_text(const Settings *settings, bool other_names)
{
    static const char map_knobs[] = "CLASSAD_USER_MAP";
    GString *text = g_string_new(NULL);
    g_auto(GStrv) names = config_names(settings->config);
    for (char **name = names; *name != NULL; name++) {
        g_autofree char *expanded = NULL;
        if ((other_names || knob_find(*name) != NULL) &&
            g_ascii_strncasecmp(*name, map_knobs, strlen(map_knobs)) != 0 &&
            config_get_string(settings->config, *name, &expanded, NULL))
            append_knob(text, *name, expanded);
    }
    /* Its default is a host's name, and every client must take the same one. */
    g_autofree char *domain = NULL;
    if (!config_is_set(settings->config, "FILESYSTEM_DOMAIN") &&
        config_get_string(settings->config, "FILESYSTEM_DOMAIN", &domain, NULL))
        append_knob(text, "FILESYSTEM_DOMAIN", domain);
    append_user_maps(text, settings->config);
    return g_string_free(text, FALSE);
}
