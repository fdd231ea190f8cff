/* What the files of the macro language share. */
#pragma once

#include "classad/eval.h"
#include "config/macros.h"

/* docs/configuration.md states these. */
enum {
    MACRO_MAX_VALUE_BYTES = 16 << 20,
    MACRO_MAX_TOTAL_BYTES = 256 << 20,
    MACRO_MAX_INCLUDE_DEPTH = 32,
    MACRO_MAX_SOURCES = 10000,
    MACRO_MAX_LOCAL_SOURCES = 1000,
};

/* The unexpanded value from the set or its fallback; NULL if there is none. */
const char *macros_raw_value(const Macros *macros, const char *name);
/* The name without the set's prefix, if it has one. */
const char *macros_strip_prefix(const Macros *macros, const char *name);

/* The ) that matches the ( at open, or NULL. */
const char *macro_closing_parenthesis(const char *open);
/* Ends the text at its first separator outside parentheses and quotes, and returns what follows, or NULL. */
char *macro_cut(char *text, char separator);

/* What replaces $(name), or NULL to leave it. */
typedef const char *(*MacroReplacement)(const char *name, void *data);
/* Replaces some references and expands nothing. An empty replacement yields to the reference's default. */
char *macro_substitute(const char *text, MacroReplacement replacement, void *data, GError **error);

typedef struct Expansion Expansion;
char *expansion_text(Expansion *expansion, const char *text, GError **error);
/* The expanded value of the macro of that name, or a copy of `otherwise` if there is none. */
char *expansion_value(Expansion *expansion, const char *name, const char *otherwise, GError **error);
const UserMaps *expansion_user_maps(const Expansion *expansion);

bool macro_function_exists(const char *name);
/* The arguments are already expanded, and may be overwritten. */
char *macro_function_call(Expansion *expansion, const char *name, char *arguments, GError **error);

/* The maps that userMap() reads in $EVAL() and its like. They may be NULL. */
void macros_set_user_maps(Macros *macros, const UserMaps *maps);
const UserMaps *macros_user_maps(const Macros *macros);

/* macro_load_file() for a file of statements, which also notes an encoding that HTCondor does not read. */
char *macro_load_source(const MacroDialect *dialect, const char *path, GError **error);

struct MacroInput {
    const char *next;
    GString *line;
    MacroOrigin origin;
    bool fixed_origin; /* a template's lines all count as its `use` line */
};

/* The next line that is no comment and not blank, trimmed, with its continuations. */
bool macro_input_statement(MacroInput *input, GString *statement, MacroOrigin *origin);

/* One call of macros_read_file() or macros_read_text(), with all that it includes. */
typedef struct {
    Macros *macros;
    const MacroDialect *dialect;
    bool overrides; /* a definition replaces the prefixed one that would hide it */
    unsigned depth;
    unsigned sources;
} MacroReader;

bool macro_reader_read(MacroReader *reader, const char *text, MacroOrigin start, bool fixed_origin,
                       GError **error);
void macro_warn(const MacroDialect *dialect, MacroOrigin origin, const char *format, ...) G_GNUC_PRINTF(3, 4);
/* Does nothing for text that is not a line of a file, such as an option. */
void macro_note_extension(const MacroDialect *dialect, MacroOrigin origin, const char *form,
                          const char *remedy);

/* A relative path starts from the working folder, as in HTCondor, or failing that from the origin's. */
char *macro_locate(const char *path, MacroOrigin origin);
/* Notes it as an extension if macro_locate() found the path beside the origin. */
void macro_note_location(const MacroDialect *dialect, MacroOrigin origin, const char *path,
                         const char *found);
/* `include OPTIONS : TARGET` and `use CATEGORY : TEMPLATES`. Their errors name an origin. */
bool macro_include(MacroReader *reader, const char *options, const char *target, MacroOrigin origin,
                   GError **error);
bool macro_use(MacroReader *reader, const char *category, const char *templates, MacroOrigin origin,
               GError **error);

typedef struct {
    bool active;  /* the current branch is being read */
    bool settled; /* no later branch will be */
    bool in_else;
    MacroOrigin origin;
} Conditional;

/* The open `if` statements of one text. */
typedef struct {
    size_t depth;
    Conditional open[64];
} Conditionals;

bool conditionals_active(const Conditionals *conditionals);
bool conditionals_is_keyword(const char *word);
bool conditionals_step(Conditionals *conditionals, const MacroReader *reader, const char *keyword,
                       const char *condition, MacroOrigin origin, GError **error);
