#include "tools/listing/print-format.h"

#include "config/macros.h"
#include "tools/output/output.h"

#include <stdlib.h>
#include <string.h>

enum {
    WIDEST_COLUMN = 9999,
    MOST_SORT_KEYS = 64,
};

typedef struct {
    PrintFormat *format;
    const char *rest; /* of the line */
    enum {
        IN_NO_LIST,
        IN_COLUMNS,
        IN_SORT_KEYS
    } list;
} FormatReader;

static const char *const column_keywords[] = {"AS",       "PRINTF", "PRINTAS", "WIDTH",    "FIT",
                                              "TRUNCATE", "LEFT",   "RIGHT",   "NOPREFIX", "NOSUFFIX",
                                              "OR",       "ALWAYS", NULL};
static const char *const order_keywords[] = {"ASCENDING", "DESCENDING", NULL};

static const char *skip_blanks(const char *text)
{
    return text + strspn(text, " \t\r");
}

/* A word ends at a blank that is outside quotes. */
static size_t word_length(const char *word)
{
    const char *end = word;
    for (char quote = '\0'; *end != '\0' && (quote != '\0' || !g_ascii_isspace(*end)); end++) {
        if (quote != '\0' && *end == '\\' && end[1] != '\0')
            end++;
        else if (*end == quote)
            quote = '\0';
        else if (quote == '\0' && (*end == '"' || *end == '\''))
            quote = *end;
    }
    return end - word;
}

static bool take_keyword(FormatReader *reader, const char *keyword)
{
    size_t length = strlen(keyword);
    if (word_length(reader->rest) != length || g_ascii_strncasecmp(reader->rest, keyword, length) != 0)
        return false;
    reader->rest = skip_blanks(reader->rest + length);
    return true;
}

/* Replaces *text with the next word, without its quotes. */
static bool take_word(FormatReader *reader, char **text, GError **error)
{
    const char *word = reader->rest;
    size_t length = word_length(word);
    if (length == 0)
        return usage_error(error, "the last keyword needs a value");
    size_t quotes = length >= 2 && (*word == '"' || *word == '\'') && word[length - 1] == *word;
    g_free(*text);
    *text = g_strndup(word + quotes, length - 2 * quotes);
    reader->rest = skip_blanks(word + length);
    return true;
}

static bool take_escaped_word(FormatReader *reader, char **text, GError **error)
{
    g_autofree char *typed = NULL;
    if (!take_word(reader, &typed, error))
        return false;
    g_free(*text);
    *text = g_str_has_suffix(typed, "\\") ? g_steal_pointer(&typed) : g_strcompress(typed);
    return true;
}

/* The first word, and those after it up to a keyword. */
static char *take_source(FormatReader *reader, const char *const *keywords)
{
    const char *start = reader->rest;
    for (bool ended = false; !ended;) {
        reader->rest = skip_blanks(reader->rest + MAX(word_length(reader->rest), 1));
        ended = *reader->rest == '\0';
        for (const char *const *keyword = keywords; *keyword != NULL && !ended; keyword++)
            ended = take_keyword(&(FormatReader){.rest = reader->rest}, *keyword);
    }
    return g_strchomp(g_strndup(start, reader->rest - start));
}

static bool refuse_rest(const FormatReader *reader, GError **error)
{
    return usage_error(error, "cannot follow '%s'", reader->rest);
}

static bool read_select_option(FormatReader *reader, GError **error)
{
    PrintFormat *format = reader->format;
    const struct {
        const char *keyword;
        char **text;
    } texts[] = {{"SEPARATOR", &format->label_separator},
                 {"RECORDPREFIX", &format->record_prefix},
                 {"RECORDSUFFIX", &format->record_suffix},
                 {"FIELDPREFIX", &format->field_prefix},
                 {"FIELDSUFFIX", &format->field_suffix}};
    for (size_t i = 0; i < G_N_ELEMENTS(texts); i++)
        if (take_keyword(reader, texts[i].keyword))
            return take_escaped_word(reader, texts[i].text, error);
    if (take_keyword(reader, "BARE"))
        format->has_title = format->has_headings = false;
    else if (take_keyword(reader, "NOTITLE"))
        format->has_title = false;
    else if (take_keyword(reader, "NOHEADER"))
        format->has_headings = false;
    else if (take_keyword(reader, "LABEL"))
        format->has_labels = true;
    else if (!take_keyword(reader, "NOSUMMARY"))
        return refuse_rest(reader, error);
    return true;
}

static bool read_width(FormatReader *reader, PrintColumn *column, GError **error)
{
    g_autofree char *word = NULL;
    gint64 width = 0;
    if (!take_word(reader, &word, error))
        return false;
    if (g_ascii_strcasecmp(word, "AUTO") != 0 &&
        !g_ascii_string_to_signed(word, 10, -WIDEST_COLUMN, WIDEST_COLUMN, &width, NULL))
        return usage_error(error, "WIDTH takes AUTO or a number up to %d, not '%s'", WIDEST_COLUMN, word);
    column->width = labs(width);
    column->is_right_aligned |= width > 0;
    return true;
}

static bool read_renderer(FormatReader *reader, PrintColumn *column, GError **error)
{
    g_autofree char *name = NULL;
    if (!take_word(reader, &name, error))
        return false;
    column->renderer = renderer_named(name);
    if (column->renderer == NULL)
        return usage_error(error, "there is no PRINTAS %s here", name);
    if (column->renderer->source != NULL) {
        expr_unref(column->expr);
        column->expr = option_expression("PRINTAS", column->renderer->source, error);
    }
    return column->expr != NULL;
}

static bool read_printf(FormatReader *reader, PrintColumn *column, char *source, GError **error)
{
    g_autofree char *conversion = NULL;
    if (!take_word(reader, &conversion, error))
        return false;
    fields_free(column->printed);
    column->printed = fields_for_format((char *[]){conversion, source, NULL}, error);
    column->is_cut = false;
    return column->printed != NULL;
}

static bool read_column_option(FormatReader *reader, PrintColumn *column, char *source, GError **error)
{
    if (take_keyword(reader, "AS"))
        return take_word(reader, &column->heading, error);
    if (take_keyword(reader, "OR"))
        return take_word(reader, &column->fallback, error);
    if (take_keyword(reader, "WIDTH"))
        return read_width(reader, column, error);
    if (take_keyword(reader, "PRINTAS"))
        return read_renderer(reader, column, error);
    if (take_keyword(reader, "PRINTF"))
        return read_printf(reader, column, source, error);
    const struct {
        const char *keyword;
        bool *flag, value;
    } flags[] = {{"LEFT", &column->is_right_aligned, false},
                 {"RIGHT", &column->is_right_aligned, true},
                 {"FIT", &column->is_cut, false},
                 {"TRUNCATE", &column->is_cut, true},
                 {"NOPREFIX", &column->has_no_prefix, true},
                 {"NOSUFFIX", &column->has_no_suffix, true}};
    for (size_t i = 0; i < G_N_ELEMENTS(flags); i++) {
        if (take_keyword(reader, flags[i].keyword)) {
            *flags[i].flag = flags[i].value;
            return true;
        }
    }
    return take_keyword(reader, "ALWAYS") || refuse_rest(reader, error);
}

static bool read_column(FormatReader *reader, GError **error)
{
    g_autofree char *source = take_source(reader, column_keywords);
    GArray *columns = reader->format->columns;
    g_array_append_vals(
        columns, &(PrintColumn){g_strdup(source), option_expression("column", source, error), .is_cut = true},
        1);
    PrintColumn *column = &g_array_index(columns, PrintColumn, columns->len - 1);
    bool sound = column->expr != NULL;
    while (sound && *reader->rest != '\0')
        sound = read_column_option(reader, column, source, error);
    return sound;
}

static bool add_expression(GPtrArray *list, const char *keyword, const char *source, GError **error)
{
    const Expr *expr = option_expression(keyword, source, error);
    if (expr != NULL)
        g_ptr_array_add(list, (void *)expr);
    return expr != NULL;
}

static bool read_sort_key(FormatReader *reader, GError **error)
{
    PrintFormat *format = reader->format;
    if (format->sort_keys->len == MOST_SORT_KEYS)
        return usage_error(error, "GROUP BY takes at most %d keys", MOST_SORT_KEYS);
    g_autofree char *source = take_source(reader, order_keywords);
    if (!take_keyword(reader, "ASCENDING") && take_keyword(reader, "DESCENDING"))
        format->descending |= G_GUINT64_CONSTANT(1) << format->sort_keys->len;
    return (*reader->rest == '\0' || refuse_rest(reader, error)) &&
           add_expression(format->sort_keys, "GROUP BY", source, error);
}

static bool read_line(const char *line, void *data, GError **error)
{
    FormatReader *reader = data;
    reader->rest = line;
    if (take_keyword(reader, "SELECT")) {
        reader->list = IN_COLUMNS;
        while (*reader->rest != '\0')
            if (!read_select_option(reader, error))
                return false;
        return true;
    }
    if (take_keyword(reader, "WHERE") || take_keyword(reader, "AND"))
        return add_expression(reader->format->conditions, "WHERE", reader->rest, error);
    if (take_keyword(reader, "SUMMARY")) {
        reader->list = IN_NO_LIST;
        reader->format->has_summary = take_keyword(reader, "STANDARD");
        return reader->format->has_summary || take_keyword(reader, "NONE") ||
               usage_error(error, "SUMMARY takes STANDARD or NONE");
    }
    FormatReader ahead = *reader;
    if (take_keyword(&ahead, "GROUP") && take_keyword(&ahead, "BY")) {
        reader->rest = ahead.rest;
        reader->list = IN_SORT_KEYS;
    }
    if (*reader->rest == '\0' || *reader->rest == '#')
        return true;
    return reader->list == IN_COLUMNS     ? read_column(reader, error)
           : reader->list == IN_SORT_KEYS ? read_sort_key(reader, error)
                                          : refuse_rest(reader, error);
}

static void column_clear(void *data)
{
    PrintColumn *column = data;
    g_free(column->heading);
    expr_unref(column->expr);
    fields_free(column->printed);
    g_free(column->fallback);
}

PrintFormat *print_format_read(const char *path, GError **error)
{
    g_autoptr(PrintFormat) format = g_new(PrintFormat, 1);
    *format = (PrintFormat){
        .columns = g_array_new(FALSE, FALSE, sizeof(PrintColumn)),
        .conditions = g_ptr_array_new_with_free_func((GDestroyNotify)expr_unref),
        .sort_keys = g_ptr_array_new_with_free_func((GDestroyNotify)expr_unref),
        .has_title = true,
        .has_headings = true,
    };
    g_array_set_clear_func(format->columns, column_clear);
    FormatReader reader = {.format = format};
    if (!macro_file_each_statement(path, read_line, &reader, error))
        return NULL;
    return format->columns->len > 0 || usage_error(error, "%s selects no column", path)
               ? g_steal_pointer(&format)
               : NULL;
}

void print_format_free(PrintFormat *format)
{
    if (format == NULL)
        return;
    g_array_unref(format->columns);
    g_ptr_array_unref(format->conditions);
    g_ptr_array_unref(format->sort_keys);
    g_free(format->label_separator);
    g_free(format->record_prefix);
    g_free(format->record_suffix);
    g_free(format->field_prefix);
    g_free(format->field_suffix);
    g_free(format);
}
