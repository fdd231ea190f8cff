/* The sources of a configuration, in HTCondor's order. */
#include "classad/formats/text-kind.h"
#include "config/config-private.h"
#include "config/templates.h"

#include <string.h>
#include <unistd.h>

typedef struct {
    Config *config;
    const ConfigSources *sources;
    GHashTable *done; /* the local files and folders that were read */
} ConfigLoader;

static MacroReader reader_of(Config *config)
{
    return (MacroReader){.macros = config->macros, .dialect = &config->dialect};
}

static int compare_paths(gconstpointer a, gconstpointer b)
{
    return strcmp(*(char *const *)a, *(char *const *)b);
}

static bool read_folder(Config *config, const char *path, GError **error)
{
    static const char exclusion_knob[] = "LOCAL_CONFIG_DIR_EXCLUDE_REGEXP";
    g_autofree char *pattern = config_expand(config, exclusion_knob, error);
    g_autoptr(GDir) folder = pattern ? g_dir_open(path, 0, error) : NULL;
    if (folder == NULL)
        return false;
    g_autoptr(GRegex) excluded = g_regex_new(pattern, G_REGEX_RAW, 0, error);
    if (excluded == NULL)
        return macro_origin_blame(config_macro_origin(config, exclusion_knob), error);

    g_autoptr(GPtrArray) files = g_ptr_array_new_with_free_func(g_free);
    for (const char *name; (name = g_dir_read_name(folder)) != NULL;)
        if (*pattern == '\0' || !g_regex_match(excluded, name, 0, NULL))
            g_ptr_array_add(files, g_build_filename(path, name, NULL));
    g_ptr_array_sort(files, compare_paths);
    for (guint i = 0; i < files->len; i++)
        if (!g_file_test(files->pdata[i], G_FILE_TEST_IS_DIR) &&
            !config_read_file(config, files->pdata[i], error))
            return false;
    return true;
}

/* A file, or a command that ends in a bar. */
static bool include(Config *config, const char *source, MacroOrigin origin, GError **error)
{
    MacroReader reader = reader_of(config);
    return macro_include(&reader, "", source, origin, error);
}

static bool read_local_folder(const ConfigLoader *loader, const char *path, MacroOrigin origin,
                              GError **error)
{
    g_autofree char *found = macro_locate(path, origin);
    macro_note_location(&loader->config->dialect, origin, path, found);
    if (g_file_test(found, G_FILE_TEST_IS_DIR))
        return read_folder(loader->config, found, error);
    macro_warn(&loader->config->dialect, origin, "passed over LOCAL_CONFIG_DIR %s, which is not here", path);
    return true;
}

/* Away from the pool, a copy of the main file names local files that only its own machine has. */
static bool read_local_file(const ConfigLoader *loader, const char *path, MacroOrigin origin, GError **error)
{
    static const char required_knob[] = "REQUIRE_LOCAL_CONFIG_FILE";
    Config *config = loader->config;
    g_autofree char *found = macro_locate(path, origin);
    bool required = true;
    if (!config_get_boolean(config, required_knob, &required, error))
        return false;
    if (g_str_has_suffix(path, "|") || g_file_test(found, G_FILE_TEST_EXISTS) ||
        (required && (loader->sources->in_htcondor_pool || config_is_set(config, required_knob))))
        return include(config, path, origin, error);
    if (required)
        macro_warn(&config->dialect, origin, "passed over LOCAL_CONFIG_FILE %s, which is not here", path);
    return true;
}

typedef bool (*LocalReader)(const ConfigLoader *loader, const char *path, MacroOrigin origin, GError **error);

/* What is read may change the knob, and then reading goes on with what is new in it. */
static bool read_listed(const ConfigLoader *loader, const char *knob, LocalReader read_one, GError **error)
{
    for (;;) {
        g_autofree char *list = config_expand(loader->config, knob, error);
        if (list == NULL)
            return false;
        g_auto(GStrv) paths =
            g_str_has_suffix(list, "|") ? g_strsplit(list, "\n", 1) : macro_split_list(list);
        char **path = paths;
        while (*path != NULL && g_hash_table_contains(loader->done, *path))
            path++;
        if (*path == NULL)
            return true;
        MacroOrigin origin = config_macro_origin(loader->config, knob);
        if (g_hash_table_size(loader->done) == MACRO_MAX_LOCAL_SOURCES) {
            macro_fail(error, CONFIG_ERROR_LIMIT, "more than %d local files and folders",
                       MACRO_MAX_LOCAL_SOURCES);
            return macro_origin_blame(origin, error);
        }
        g_hash_table_add(loader->done, g_strdup(*path));
        if (!read_one(loader, *path, origin, error))
            return false;
    }
}

static char *find_pool_file(const Config *config, GError **error)
{
    static const char *const places[] = {"/etc/condor/condor_config", "/usr/local/etc/condor_config",
                                         "$(TILDE)/condor_config"};
    if (g_getenv("CONDOR_CONFIG") != NULL)
        return g_strdup(g_getenv("CONDOR_CONFIG"));
    for (size_t i = 0; i < G_N_ELEMENTS(places); i++) {
        g_autofree char *path = macros_expand(config->macros, places[i], NULL);
        if (path != NULL && g_file_test(path, G_FILE_TEST_EXISTS))
            return g_steal_pointer(&path);
    }
    macro_fail(error, CONFIG_ERROR_NOT_FOUND, "found no HTCondor configuration; name it in CONDOR_CONFIG");
    return NULL;
}

static bool sets_a_knob(const Config *config)
{
    g_auto(GStrv) names = config_names(config);
    for (char **name = names; *name != NULL; name++)
        if (strchr(*name, '_') != NULL && knob_find(*name) != NULL)
            return true;
    return false;
}

/* Ads in the long form, and many error messages, are good definitions of macros. */
static bool read_main_file(Config *config, const char *path, GError **error)
{
    g_autofree char *text = macro_load_source(&config->dialect, path, error);
    if (text == NULL)
        return false;
    MacroOrigin origin = {path, 0};
    g_autoptr(GError) failure = NULL;
    bool is_read = config_read_text(config, path, text, &failure);
    TextKind kind = sets_a_knob(config) ? TEXT_CONFIG : text_kind_guess(text, strlen(text));
    bool is_other = kind != TEXT_CONFIG && kind != TEXT_UNKNOWN && !(is_read && kind == TEXT_TABLE);
    g_autofree char *likeness =
        is_other ? g_strdup_printf("this looks like %s, not a configuration", text_kind_name(kind)) : NULL;
    if (!is_read)
        g_set_error(error, failure->domain, failure->code, "%s%s%s", failure->message, is_other ? "; " : "",
                    likeness ?: "");
    else if (is_other)
        macro_warn(&config->dialect, origin, "%s", likeness);
    return is_read;
}

static bool read_main(Config *config, const char *path, GError **error)
{
    bool is_folder = g_file_test(path, G_FILE_TEST_IS_DIR);
    config->root = is_folder ? g_strdup(path) : g_path_get_dirname(path);
    if (g_str_has_suffix(path, "|"))
        return include(config, path, (MacroOrigin){"configuration", 0}, error);
    return is_folder ? read_folder(config, path, error) : read_main_file(config, path, error);
}

static bool read_user_file(Config *config, GError **error)
{
    g_autofree char *name = macros_expand(config->macros, "$(USER_CONFIG_FILE:user_config)", error);
    if (name == NULL)
        return false;
    g_autofree char *folder = g_build_filename(g_get_home_dir(), ".condor", NULL);
    g_autofree char *path = g_canonicalize_filename(name, folder);
    return !g_file_test(path, G_FILE_TEST_IS_REGULAR) || config_read_file(config, path, error);
}

static bool read_files(Config *config, const ConfigSources *sources, GError **error)
{
    if (sources->path == NULL && !sources->in_htcondor_pool)
        return true;
    g_autofree char *path = sources->path ? g_strdup(sources->path) : find_pool_file(config, error);
    if (path == NULL || strcmp(path, "ONLY_ENV") == 0)
        return path != NULL;
    g_autoptr(GHashTable) done = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    ConfigLoader loader = {config, sources, done};
    return read_main(config, path, error) &&
           read_listed(&loader, "LOCAL_CONFIG_DIR", read_local_folder, error) &&
           read_listed(&loader, "LOCAL_CONFIG_FILE", read_local_file, error) &&
           read_listed(&loader, "LOCAL_CONFIG_DIR", read_local_folder, error) &&
           (!sources->in_htcondor_pool || getuid() == 0 || read_user_file(config, error));
}

static bool read_environment(Config *config, GError **error)
{
    static const char prefix[] = "_CONDOR_";
    g_auto(GStrv) variables = g_listenv();
    for (char **variable = variables; *variable != NULL; variable++) {
        if (g_ascii_strncasecmp(*variable, prefix, strlen(prefix)) != 0)
            continue;
        const char *name = *variable + strlen(prefix);
        g_autofree char *source = g_strconcat("environment variable ", *variable, NULL);
        MacroOrigin origin = {source, 0};
        if (macro_name_is_valid(name) &&
            !macros_define(config->macros, name, g_getenv(*variable), origin, error))
            return macro_origin_blame(origin, error);
    }
    return true;
}

/* AUTO_USE_CATEGORY_NAME = CONDITION is a `use` line that waits for the end of the files. */
static bool apply_automatic_templates(Config *config, GError **error)
{
    static const char prefix[] = "AUTO_USE_";
    g_auto(GStrv) names = config_names(config);
    for (char **name = names; *name != NULL; name++) {
        if (g_ascii_strncasecmp(*name, prefix, strlen(prefix)) != 0)
            continue;
        g_autofree char *category = g_strdup(*name + strlen(prefix));
        const char *template = macro_cut(category, '_');
        bool wanted = false;
        MacroReader reader = reader_of(config);
        if (template != NULL && config_get_boolean(config, *name, &wanted, NULL) && wanted &&
            !macro_use(&reader, category, template, config_macro_origin(config, *name), error))
            return false;
    }
    return true;
}

static bool read_settings(Config *config, const char *const *settings, GError **error)
{
    guint earlier = config->template_uses->len;
    for (; settings != NULL && *settings != NULL; settings++) {
        MacroReader reader = reader_of(config);
        reader.overrides = true;
        if (!macro_reader_read(&reader, *settings, (MacroOrigin){"--set", 0}, true, error))
            return false;
    }
    /* A file's template may be for another daemon, but one given here was meant to act. */
    for (guint i = earlier; i < config->template_uses->len; i++) {
        const TemplateUse *use = &g_array_index(config->template_uses, TemplateUse, i);
        if (template_find(use->category, use->name) == NULL)
            return macro_fail(error, CONFIG_ERROR_INVALID,
                              "%s: no such template; `haggle config --policies` lists them",
                              use->description);
    }
    return true;
}

/* A number or an expression with such a slip is an error, but any text is a string or a list. */
static void warn_of_odd_text(Config *config, const char *name)
{
    const Knob *knob = knob_find(name);
    bool is_text = knob != NULL ? knob->type == KNOB_STRING || knob->type == KNOB_LIST
                                : macro_name_equal(name, "UID_DOMAIN");
    g_autofree char *value = is_text ? config_expand(config, name, NULL) : NULL;
    if (value == NULL || strchr(value, '\n') != NULL)
        return;
    MacroOrigin origin = config_macro_origin(config, name);
    if (strstr(value, " #") != NULL || strstr(value, "\t#") != NULL)
        macro_warn(&config->dialect, origin,
                   "the # and what follows are part of %s: a comment needs a line of its own", name);
    else if (*value == '"' && !macro_name_equal(name, "NEGOTIATOR_NAME") &&
             (knob == NULL || !g_str_has_prefix(knob->name, "MACHINE_RESOURCE_")))
        macro_warn(&config->dialect, origin, "the quotes are part of %s: write its value without them", name);
}

static Config *checked(Config *config)
{
    g_auto(GStrv) names = config_names(config);
    for (char **name = names; *name != NULL; name++)
        warn_of_odd_text(config, *name);
    return config;
}

bool config_apply_settings(Config *config, const char *const *settings, GError **error)
{
    return read_settings(config, settings, error) && config_define_user_maps(config, false, error);
}

Config *config_load(const ConfigSources *sources, GError **error)
{
    g_autoptr(Config) config = config_new();
    config->dialect.run_commands = sources->run_commands;
    if (sources->local_name != NULL) {
        config->local_name = g_strdup(sources->local_name);
        macros_add_prefix(config->macros, sources->local_name);
    }
    g_autoptr(GError) failure = NULL;
    if (read_files(config, sources, &failure) && read_environment(config, &failure) &&
        apply_automatic_templates(config, &failure) && read_settings(config, sources->settings, &failure) &&
        (sources->without_user_maps || config_define_user_maps(config, sources->in_htcondor_pool, &failure)))
        return checked(g_steal_pointer(&config));
    bool refused = g_error_matches(failure, CONFIG_ERROR, CONFIG_ERROR_COMMAND);
    g_set_error(error, failure->domain, failure->code, "%s%s", failure->message,
                refused ? "; --run-config-commands allows it" : "");
    return NULL;
}
