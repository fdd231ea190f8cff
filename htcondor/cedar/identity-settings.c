#include "htcondor/cedar/identity-settings.h"

#include "htcondor/cedar/secret-files.h"

#include <glib/gstdio.h>

static void describe_file(GString *text, const char *path)
{
    GStatBuf status;
    use_real_user(true);
    if (g_stat(path, &status) == 0)
        g_string_append_printf(text, "%s changed at %jd.%ld\n", path, (intmax_t)status.st_ctim.tv_sec,
                               status.st_ctim.tv_nsec);
    use_real_user(false);
}

static void describe_knob(GString *text, const Security *security, const Config *config, const char *knob)
{
    g_autofree char *value = config_expand(config, knob, NULL);
    g_auto(GStrv) words = macro_split_list(value != NULL ? value : "");
    g_string_append_printf(text, "%s = %s\n", knob, value != NULL ? value : "");
    for (char **word = words; *word != NULL; word++) {
        if (!g_path_is_absolute(*word))
            continue;
        describe_file(text, *word);
        g_autoptr(GPtrArray) names = secret_folder_list(security, *word);
        for (guint i = 0; i < names->len; i++) {
            g_autofree char *path = g_build_filename(*word, names->pdata[i], NULL);
            describe_file(text, path);
        }
    }
}

char *identity_settings_describe(const Security *security, const Config *config)
{
    static const char *const even_by_default[] = {"UID_DOMAIN", "TRUST_DOMAIN", "SEC_PASSWORD_DIRECTORY"};
    GString *text = g_string_new(NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(even_by_default); i++)
        describe_knob(text, security, config, even_by_default[i]);
    g_autoptr(GRegex) pattern =
        g_regex_new("^(SEC_|AUTH_SSL_|KERBEROS_|CERTIFICATE_MAPFILE|FS_ROOT_TO_CONDOR)",
                    G_REGEX_RAW | G_REGEX_CASELESS, 0, NULL);
    g_auto(GStrv) knobs = config_names(config);
    for (char **knob = knobs; *knob != NULL; knob++)
        if (g_regex_match(pattern, *knob, 0, NULL))
            describe_knob(text, security, config, *knob);
    for (guint i = 0; i < security->identity_map_files->len; i++)
        describe_file(text, security->identity_map_files->pdata[i]);
    return g_string_free(text, false);
}
