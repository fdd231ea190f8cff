/* A configuration in HTCondor's macro language. Knob names ignore letter case. */
#pragma once

#include "classad/expr.h"

#define CONFIG_ERROR (config_error_quark())
GQuark config_error_quark(void);
typedef enum {
    CONFIG_ERROR_INVALID,
} ConfigError;

typedef struct Config Config;

/* Holds the defaults of the knob table. */
Config *config_new(void);
void config_free(Config *config);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Config, config_free)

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

/* Whether the user's configuration, and not only a default, sets the knob. */
bool config_is_set(const Config *config, const char *knob);
/* The names that the user's configuration sets, without daemon prefixes. Free with g_strfreev(). */
GStrv config_names(const Config *config);
/* "file:line", or "default". Free with g_free(). */
char *config_origin(const Config *config, const char *knob);
