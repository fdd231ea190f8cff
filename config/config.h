/* A configuration in HTCondor's macro language. Knob names ignore letter case. */
#pragma once

#include "classad/expr.h"
#include "classad/user-map.h"
#include "config/knobs.h"
#include "config/macros.h"

typedef struct Config Config;

/* Holds the defaults of the knob table. */
Config *config_new(void);
void config_free(Config *config);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Config, config_free)

typedef struct {
    const char *path;            /* the main file, or NULL */
    const char *const *settings; /* KNOB=VALUE or `use` lines from --set, which have the last word; or NULL */
    const char *local_name;      /* as a daemon's -local-name; or NULL */
    bool run_commands;           /* whether a command named as a source of configuration is run */
    /* Be a daemon of an HTCondor pool: without a path, find the main file as HTCondor does (CONDOR_CONFIG,
     * then the usual places), and let a missing local file be an error. */
    bool in_htcondor_pool;
    bool without_user_maps; /* do not read the maps' files */
} ConfigSources;

/* Reads the main file, LOCAL_CONFIG_DIR, LOCAL_CONFIG_FILE, the _CONDOR_ variables and the settings, and
 * the maps of userMap(). It changes nothing outside the configuration. */
Config *config_load(const ConfigSources *sources, GError **error);
/* The last steps of config_load(), the settings and the maps, for a configuration that came another way. */
bool config_apply_settings(Config *config, const char *const *settings, GError **error);
/* For evaluator_new_with_maps(). Borrowed; NULL if there are none. */
const UserMaps *config_user_maps(const Config *config);
/* What loading passed over and the user should hear of, each as "file:line: text". Borrowed, NULL-terminated.
 */
const char *const *config_warnings(const Config *config);
/* "file:line: use CATEGORY : NAME" for the first template of that category that Haggle does not know, and so
 * did not apply; else NULL. Borrowed. */
const char *config_unknown_template(const Config *config, const char *category);

/* A template that a `use` line named, whether or not Haggle has it. */
typedef struct {
    const char *category, *name;
    const char *description;
    MacroOrigin origin;
    bool is_guarded; /* by `if defined use`, so that a program which lacks it does not get here */
} TemplateUse;
const TemplateUse *config_template_uses(const Config *config, size_t *count);

/* A place where a file relies on Haggle's reading more than HTCondor does. */
typedef struct {
    MacroOrigin origin;
    const char *form, *remedy;
} Extension;
const Extension *config_extensions(const Config *config, size_t *count);

/* One file, with what it includes. */
bool config_read_file(Config *config, const char *path, GError **error);
/* `source` names the text in errors and origins. */
bool config_read_text(Config *config, const char *source, const char *text, GError **error);

/* Each getter expands the knob, or else its default in the table. A knob with neither, or an empty one,
 * leaves *value as it was. A value of the wrong type is an error that gives the file and line. */
bool config_get_string(const Config *config, const char *knob, char **value, GError **error);
bool config_get_list(const Config *config, const char *knob, GStrv *value, GError **error);
bool config_get_boolean(const Config *config, const char *knob, bool *value, GError **error);
bool config_get_number(const Config *config, const char *knob, double *value, GError **error);
bool config_get_expr(const Config *config, const char *knob, const Expr **value, GError **error);
/* Fails as the getter for that type would. */
bool config_check_type(const Config *config, const char *knob, KnobType type, GError **error);

/* Whether the user's configuration, and not only a default, sets the knob. */
bool config_is_set(const Config *config, const char *knob);
/* Whether the knob expands to anything. */
bool config_has_text(const Config *config, const char *knob);
/* The names that the user's configuration sets, without daemon prefixes. Free with g_strfreev(). */
GStrv config_names(const Config *config);
/* The name under which to set the knob so that it counts: with a daemon's prefix, if it is set so. Borrowed.
 */
const char *config_name_in_effect(const Config *config, const char *knob);
/* "file:line", or "default". Free with g_free(). */
char *config_origin(const Config *config, const char *knob);
MacroOrigin config_macro_origin(const Config *config, const char *knob);
/* The knob's value, expanded and trimmed, and "" if it has none. An error names the knob and its origin. */
char *config_expand(const Config *config, const char *knob, GError **error);
/* The first $(NAME) in the knob's own value that nothing defines, or NULL. Free with g_free(). */
char *config_undefined_reference(const Config *config, const char *knob);
/* Borrowed and not expanded; NULL if the knob is not set and has no default. */
const char *config_raw_value(const Config *config, const char *knob);
