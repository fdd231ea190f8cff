#pragma once

#include "config/config.h"
#include "config/macros-private.h"

/* A `use` line that was passed over. */
typedef struct {
    char *category;
    char *name;
    char *place;
    char *description;
} UnknownTemplate;

struct Config {
    Macros *macros;
    MacroDialect dialect;
    GPtrArray *warnings;          /* NULL-terminated */
    GPtrArray *unknown_templates; /* of UnknownTemplate */
    char *local_name;
    char *root; /* the main file's folder */
};

/* The knob's value, expanded and trimmed, and "" if it has none. An error names the knob and its origin. */
char *config_expand(const Config *config, const char *knob, GError **error);
MacroOrigin config_macro_origin(const Config *config, const char *knob);
