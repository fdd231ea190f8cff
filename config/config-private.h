#pragma once

#include "config/config.h"
#include "config/macros-private.h"

struct Config {
    Macros *macros;
    MacroDialect dialect;
    GPtrArray *warnings;    /* NULL-terminated */
    GArray *template_uses;  /* of TemplateUse */
    GArray *extensions;     /* of Extension */
    GPtrArray *asked_about; /* the Templates that `if defined use` has named */
    GStringChunk *texts;    /* what those point to */
    char *local_name;
    char *root; /* the main file's folder */
};

/* Reads the maps that the configuration names, in place of those it had. One whose file is missing is an
 * error if `required`, and otherwise a warning. */
bool config_define_user_maps(Config *config, bool required, GError **error);
