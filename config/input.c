/* Text from files and commands, and its lines. */
#include "config/macros-private.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

static char *decode(const GString *bytes, const char *source, const MacroDialect *dialect, GError **error)
{
    gsize length = bytes->len;
    bool wide = g_str_has_prefix(bytes->str, "\xff\xfe") || g_str_has_prefix(bytes->str, "\xfe\xff");
    g_autofree char *text =
        wide ? g_convert(bytes->str, (gssize)length, "UTF-8", "UTF-16", NULL, &length, NULL)
             : g_strdup(bytes->str);
    if (text == NULL || strlen(text) != length) {
        macro_fail(error, CONFIG_ERROR_INVALID, "%s: is not a text file", source);
        return NULL;
    }
    static const char byte_order_mark[] = "\xef\xbb\xbf";
    bool is_marked = g_str_has_prefix(text, byte_order_mark);
    const char *carriage_return = strchr(text, '\r');
    const char *form = wide        ? "UTF-16"
                       : is_marked ? "a byte-order mark"
                       : carriage_return != NULL && strchr(text, '\n') == NULL
                           ? "lines that end in a carriage return alone"
                           : NULL;
    if (dialect != NULL && form != NULL)
        macro_note_extension(dialect, (MacroOrigin){source, 1}, form,
                             "Save the file as plain UTF-8, with Unix line ends.");
    return is_marked ? g_strdup(text + strlen(byte_order_mark)) : g_steal_pointer(&text);
}

static void set_system_error(const char *source, GError **error)
{
    int cause = errno;
    g_set_error(error, G_FILE_ERROR, g_file_error_from_errno(cause), "%s: %s", source, g_strerror(cause));
}

static char *load_stream(FILE *stream, const char *source, const MacroDialect *dialect, GError **error)
{
    g_autoptr(GString) bytes = g_string_new(NULL);
    char chunk[16384];
    while (!feof(stream)) {
        size_t length = fread(chunk, 1, sizeof chunk, stream);
        if (ferror(stream)) {
            set_system_error(source, error);
            return NULL;
        }
        if (bytes->len + length > MACRO_MAX_TOTAL_BYTES) {
            macro_fail(error, CONFIG_ERROR_LIMIT, "%s: is larger than %d MiB", source,
                       MACRO_MAX_TOTAL_BYTES >> 20);
            return NULL;
        }
        g_string_append_len(bytes, chunk, (gssize)length);
    }
    return decode(bytes, source, dialect, error);
}

char *macro_load_source(const MacroDialect *dialect, const char *path, GError **error)
{
    if (strcmp(path, "-") == 0)
        return load_stream(stdin, path, dialect, error);
    FILE *stream = fopen(path, "re");
    if (stream == NULL) {
        set_system_error(path, error);
        return NULL;
    }
    char *text = load_stream(stream, path, dialect, error);
    (void)fclose(stream);
    return text;
}

char *macro_load_file(const char *path, GError **error)
{
    return macro_load_source(NULL, path, error);
}

char *macro_load_command(const char *command, GError **error)
{
    g_autofree char *output = NULL;
    int status = 0;
    if (!g_spawn_command_line_sync(command, &output, NULL, &status, error) ||
        !g_spawn_check_wait_status(status, error)) {
        g_prefix_error(error, "%s: ", command);
        return NULL;
    }
    return g_steal_pointer(&output);
}

const char *macro_input_line(MacroInput *input)
{
    if (*input->next == '\0')
        return NULL;
    size_t length = strcspn(input->next, "\r\n");
    g_string_append_len(g_string_truncate(input->line, 0), input->next, (gssize)length);
    input->next += length;
    input->next += *input->next == '\r';
    input->next += *input->next == '\n';
    input->origin.line += !input->fixed_origin;
    return input->line->str;
}

MacroOrigin macro_input_origin(const MacroInput *input)
{
    return input->origin;
}

bool macro_input_statement(MacroInput *input, GString *statement, MacroOrigin *origin)
{
    g_string_truncate(statement, 0);
    while (macro_input_line(input) != NULL) {
        const char *line = g_strstrip(input->line->str);
        if (statement->len == 0)
            *origin = input->origin;
        /* A line that is commented out still says whether the statement goes on. */
        bool continues = g_str_has_suffix(line, "\\");
        if (*line != '#')
            g_string_append_len(statement, line, (gssize)strlen(line) - continues);
        if (!continues && statement->len > 0)
            break;
    }
    g_string_truncate(statement, strlen(g_strchomp(statement->str)));
    return statement->len > 0;
}

bool macro_file_each_statement(const char *path, MacroStatementFunc take, void *data, GError **error)
{
    g_autofree char *text = macro_load_file(path, error);
    if (text == NULL)
        return false;
    g_autoptr(GString) line = g_string_new(NULL);
    g_autoptr(GString) statement = g_string_new(NULL);
    MacroInput input = {text, line, {path, 0}, false};
    for (MacroOrigin origin; macro_input_statement(&input, statement, &origin);) {
        /* No-break spaces, from a web page. In quotes they may be meant. */
        if (strchr(statement->str, '"') == NULL)
            g_string_replace(statement, "\xc2\xa0", " ", 0);
        if (!take(g_strstrip(statement->str), data, error))
            return macro_origin_blame(origin, error);
    }
    return true;
}
