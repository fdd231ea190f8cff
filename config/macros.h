/* HTCondor's macro language, in which configurations and submit descriptions are written.
 *
 * A set holds definitions as they were written, and expands them on demand, so a later definition
 * changes what an earlier one means. Names ignore letter case. Several threads may look up and expand
 * in a set that none of them changes. */
#pragma once

#include "classad/user-map.h"

#include <glib.h>
#include <stdbool.h>

/* The version of HTCondor that `if version` compares. */
#define MACRO_LANGUAGE_VERSION "25.7.2"

#define CONFIG_ERROR (config_error_quark())
GQuark config_error_quark(void);
typedef enum {
    CONFIG_ERROR_INVALID,
    CONFIG_ERROR_LIMIT,
    CONFIG_ERROR_COMMAND,   /* the text asks for a command, and commands are not allowed */
    CONFIG_ERROR_NOT_FOUND, /* this machine has no HTCondor configuration */
} ConfigError;

/* Sets the error and returns false. */
bool macro_fail(GError **error, ConfigError code, const char *format, ...) G_GNUC_PRINTF(3, 4);

typedef struct {
    const char *source; /* a file's name, or words such as "--set" */
    unsigned line;      /* 0 if the source has no lines */
} MacroOrigin;

/* "file:line". Free with g_free(). */
char *macro_origin_text(MacroOrigin origin);
/* Puts "file:line: " before the error's message, and returns false. */
bool macro_origin_blame(MacroOrigin origin, GError **error);

typedef struct {
    const char *name;  /* as first spelled */
    const char *value; /* not expanded, but for references to itself */
    MacroOrigin origin;
} Macro;

bool macro_name_is_valid(const char *name);
/* For tables whose keys are names. */
guint macro_name_hash(gconstpointer name);
gboolean macro_name_equal(gconstpointer a, gconstpointer b);

typedef struct Macros Macros;

/* Gives the value of a name that the set does not define, or NULL. */
typedef const char *(*MacroFallback)(const char *name, void *data);

Macros *macros_new(void);
void macros_free(Macros *macros);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Macros, macros_free)

void macros_set_fallback(Macros *macros, MacroFallback fallback, void *data);
/* From now on PREFIX.NAME, if defined, stands in front of NAME and of the prefixes added earlier. */
void macros_add_prefix(Macros *macros, const char *prefix);

/* Copies the name, the value and the origin. */
void macros_set(Macros *macros, const char *name, const char *value, MacroOrigin origin);
/* The same, but $(name) in the value stands for the value so far, as it does in a file. */
bool macros_define(Macros *macros, const char *name, const char *value, MacroOrigin origin, GError **error);

/* Borrowed; NULL if the set does not define it. The pointer lasts as long as the set, and the value
 * until the name is defined again. */
const Macro *macros_lookup(const Macros *macros, const char *name);
/* The definitions, in the order that their names first appeared. */
size_t macros_count(const Macros *macros);
const Macro *macros_at(const Macros *macros, size_t index);

/* Replaces $(NAME), $(NAME:default) and the macro functions ($ENV, $INT, $F, ...). An unknown name gives
 * nothing, and $$(NAME) is left alone. The error names no origin. Free the result with g_free(). */
char *macros_expand(const Macros *macros, const char *text, GError **error);

enum {
    MACRO_MAX_NESTING = 256 /* of references; docs/configuration.md states it */
};

/* $FUNCTION(body), where the function's name may be empty. */
typedef struct {
    const char *start; /* at the $ */
    const char *body;
    const char *close; /* at the ) */
} MacroReference;

bool macro_reference_next(const char *text, MacroReference *reference);

/* A ClassAd expression of constants, or yes or no. These leave the result alone if it is anything else. */
bool macro_text_to_number(const char *text, const UserMaps *maps, double *number);
bool macro_text_to_boolean(const char *text, const UserMaps *maps, bool *truth);

/* The whole of a file or of a command's output, as UTF-8 with no NUL. */
char *macro_load_file(const char *path, GError **error);
char *macro_load_command(const char *command, GError **error);

/* For a file in another language that has the same comments and continued lines. Gives each statement, joined
 * and trimmed, and puts "file:line: " before an error. */
typedef bool (*MacroStatementFunc)(const char *statement, void *data, GError **error);
bool macro_file_each_statement(const char *path, MacroStatementFunc take, void *data, GError **error);

/* The items of a list that commas or spaces separate. Free with g_strfreev(). */
GStrv macro_split_list(const char *text);

/* The text being read. */
typedef struct MacroInput MacroInput;

/* The next line as it stands, without its end, for a statement that spans lines. NULL at the end of the
 * text. Borrowed until the next call. */
const char *macro_input_line(MacroInput *input);
/* Where the line last read is. */
MacroOrigin macro_input_origin(const MacroInput *input);

typedef struct {
    /* `+Name = value` defines MY.Name. */
    bool plus_attributes;
    /* `include command : ...` and `include : ... |` run their command, and are errors otherwise. */
    bool run_commands;
    /* Gets each line, joined, trimmed and not expanded, that is no definition and no statement of the
     * language, such as `queue`. The reader adds the origin to an error. If NULL, such a line is an error. */
    bool (*statement)(MacroInput *input, const char *line, void *data, GError **error);
    /* Gives the text for `use CATEGORY : NAME`, or NULL to pass over it. The origin has no source when
     * `if defined` only asks. If this is NULL, `use` is no keyword. */
    const char *(*find_template)(const char *category, const char *name, MacroOrigin origin, void *data);
    /* Gets `warning : TEXT`, and word of what was passed over. May be NULL. */
    void (*warn)(MacroOrigin origin, const char *message, void *data);
    /* Gets each use of a form that HTCondor does not read. The texts are literals. May be NULL. */
    void (*note_extension)(MacroOrigin origin, const char *form, const char *remedy, void *data);
    void *data;
} MacroDialect;

/* These read definitions, comments, continued lines, @= blocks, if/elif/else/endif, include, error and
 * warning. Errors start with "file:line: ". The path "-" is standard input. */
bool macros_read_file(Macros *macros, const MacroDialect *dialect, const char *path, GError **error);
bool macros_read_text(Macros *macros, const MacroDialect *dialect, const char *source, const char *text,
                      GError **error);
