/* Statements: telling them apart, and definitions. */
#include "config/macros-private.h"

#include <string.h>

/* One text that is being read. */
typedef struct {
    MacroReader *reader;
    MacroInput input;
    Conditionals conditionals;
    MacroOrigin origin; /* of the statement in hand */
} OpenText;

void macro_warn(const MacroDialect *dialect, MacroOrigin origin, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *message = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    if (dialect->warn != NULL)
        dialect->warn(origin, message, dialect->data);
}

void macro_note_extension(const MacroDialect *dialect, MacroOrigin origin, const char *form,
                          const char *remedy)
{
    if (dialect->note_extension != NULL && origin.line > 0)
        dialect->note_extension(origin, form, remedy, dialect->data);
}

static const char *skip_spaces(const char *text)
{
    return text + strspn(text, " \t");
}

/* A name or keyword. A name may be made of references, with any character inside them. */
static const char *end_of_word(const char *line)
{
    const char *c = line;
    while (*c != '\0' && strchr(" \t=:", *c) == NULL && !g_str_has_prefix(c, "@=")) {
        const char *close = *c == '(' ? macro_closing_parenthesis(c) : NULL;
        c = (close ? close : c) + 1;
    }
    return c;
}

static bool define(OpenText *open_text, const char *word, const char *value, GError **error)
{
    const MacroReader *reader = open_text->reader;
    if (!conditionals_active(&open_text->conditionals))
        return true;
    bool attribute = reader->dialect->plus_attributes && *word == '+';
    g_autofree char *spelled = macros_expand(reader->macros, word + attribute, error);
    if (spelled == NULL)
        return false;
    if (!macro_name_is_valid(spelled))
        return macro_fail(error, CONFIG_ERROR_INVALID, "\"%.200s\" is not a name", word);
    if (strchr(spelled, '-') != NULL)
        macro_note_extension(reader->dialect, open_text->origin, "a name with a hyphen",
                             "Use an underscore.");
    g_autofree char *name = g_strconcat(attribute ? "MY." : "", spelled, NULL);
    const Macro *hiding = reader->overrides ? macros_lookup(reader->macros, name) : NULL;
    return macros_define(reader->macros, hiding ? hiding->name : name, value, open_text->origin, error);
}

static bool define_block(OpenText *open_text, const char *word, const char *tag, GError **error)
{
    g_autoptr(GString) value = g_string_new(NULL);
    g_autoptr(GString) line = g_string_new(NULL);
    MacroOrigin origin;
    while (macro_input_statement(&open_text->input, line, &origin)) {
        if (line->str[0] == '@' && strcmp(line->str + 1, tag) == 0)
            return define(open_text, word, value->str, error);
        if (value->len > 0)
            g_string_append_c(value, '\n');
        g_string_append(value, line->str);
    }
    return macro_fail(error, CONFIG_ERROR_INVALID, "no line \"@%.200s\" ends the value of %.200s", tag, word);
}

static bool report(const OpenText *open_text, bool fatal, const char *text, GError **error)
{
    g_autofree char *message = macros_expand(open_text->reader->macros, text, error);
    if (message == NULL)
        return false;
    if (fatal)
        return macro_fail(error, CONFIG_ERROR_INVALID, "%s", message);
    macro_warn(open_text->reader->dialect, open_text->origin, "%s", message);
    return true;
}

/* Any line that reads no other text. */
static bool read_simple(OpenText *open_text, const char *line, const char *word, const char *rest,
                        GError **error)
{
    const MacroDialect *dialect = open_text->reader->dialect;
    if (*rest == '=')
        return define(open_text, word, skip_spaces(rest + 1), error);
    if (g_str_has_prefix(rest, "@=")) {
        if (rest == line + strlen(word))
            macro_note_extension(dialect, open_text->origin, "@= straight after a name",
                                 "Put a space before it.");
        return define_block(open_text, word, skip_spaces(rest + 2), error);
    }
    if (conditionals_is_keyword(word))
        return conditionals_step(&open_text->conditionals, open_text->reader, word, rest, open_text->origin,
                                 error);
    if (!conditionals_active(&open_text->conditionals))
        return true;
    if (*rest == ':' && (macro_name_equal(word, "error") || macro_name_equal(word, "warning")))
        return report(open_text, macro_name_equal(word, "error"), skip_spaces(rest + 1), error);
    if (dialect->statement != NULL)
        return dialect->statement(&open_text->input, line, dialect->data, error);
    /* The form of definition that HTCondor once had for expressions. */
    if (*rest == ':')
        return define(open_text, word, skip_spaces(rest + 1), error);
    return macro_fail(error, CONFIG_ERROR_INVALID, "expected NAME = VALUE, not \"%.200s\"", line);
}

static bool read_statement(OpenText *open_text, const char *line, GError **error)
{
    if (*line == '[' && strchr(line, '=') == NULL) {
        if (strpbrk(line, " \t") != NULL)
            macro_note_extension(open_text->reader->dialect, open_text->origin, "a [heading] with spaces",
                                 "Make it a comment.");
        return true;
    }
    const char *end = end_of_word(line);
    g_autofree char *word = g_strndup(line, end - line);
    const char *rest = skip_spaces(end);

    const char *keyword = word + (*word == '@');
    bool is_include = macro_name_equal(keyword, "include");
    bool is_use = macro_name_equal(keyword, "use") && open_text->reader->dialect->find_template != NULL;
    if ((is_include || is_use) && *rest != '=' && *rest != '@' &&
        conditionals_active(&open_text->conditionals)) {
        g_autofree char *before = g_strdup(rest);
        const char *after = macro_cut(before, ':');
        if (after != NULL)
            return (is_use ? macro_use : macro_include)(open_text->reader, g_strchomp(before),
                                                        skip_spaces(after), open_text->origin, error);
        macro_fail(error, CONFIG_ERROR_INVALID, "expected %s",
                   is_use ? "use CATEGORY : NAME" : "include : FILE");
        return macro_origin_blame(open_text->origin, error);
    }
    return read_simple(open_text, line, word, rest, error) || macro_origin_blame(open_text->origin, error);
}

/* Text pasted from a web page has these, and they look like spaces. A description's may be in a file's name.
 */
static void replace_no_break_spaces(const OpenText *open_text, GString *statement)
{
    const MacroDialect *dialect = open_text->reader->dialect;
    if (dialect->statement != NULL || strchr(statement->str, '"') != NULL ||
        g_string_replace(statement, "\xc2\xa0", " ", 0) == 0)
        return;
    g_string_truncate(statement, strlen(g_strstrip(statement->str)));
    macro_note_extension(dialect, open_text->origin, "a no-break space as a space", "Type a plain space.");
}

bool macro_reader_read(MacroReader *reader, const char *text, MacroOrigin start, bool fixed_origin,
                       GError **error)
{
    static const char byte_order_mark[] = "\xef\xbb\xbf";
    if (g_str_has_prefix(text, byte_order_mark))
        text += strlen(byte_order_mark);
    g_autoptr(GString) line = g_string_new(NULL);
    g_autoptr(GString) statement = g_string_new(NULL);
    OpenText open_text = {.reader = reader, .input = {text, line, start, fixed_origin}};
    reader->depth++;
    while (macro_input_statement(&open_text.input, statement, &open_text.origin)) {
        replace_no_break_spaces(&open_text, statement);
        if (statement->len > 0 && statement->str[0] != '#' &&
            !read_statement(&open_text, statement->str, error))
            return false;
    }
    reader->depth--;
    if (open_text.conditionals.depth == 0)
        return true;
    macro_fail(error, CONFIG_ERROR_INVALID, "if without endif");
    return macro_origin_blame(open_text.conditionals.open[open_text.conditionals.depth - 1].origin, error);
}

bool macros_read_text(Macros *macros, const MacroDialect *dialect, const char *source, const char *text,
                      GError **error)
{
    MacroReader reader = {.macros = macros, .dialect = dialect};
    return macro_reader_read(&reader, text, (MacroOrigin){source, 0}, false, error);
}

bool macros_read_file(Macros *macros, const MacroDialect *dialect, const char *path, GError **error)
{
    g_autofree char *text = macro_load_source(dialect, path, error);
    return text != NULL && macros_read_text(macros, dialect, path, text, error);
}
