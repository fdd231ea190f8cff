#include "submit/queue.h"

#include "submit/description.h"

#include <glob.h>
#include <math.h>
#include <string.h>

#define BLANKS " \t"
#define UNIT_SEPARATOR "\x1f"
#define INVALID(error, ...) macro_fail(error, CONFIG_ERROR_INVALID, __VA_ARGS__)

/* [count] [variables] keyword [option] [slice] list */
static const char GRAMMAR[] =
    "^(?<count>.*?)\\s*(?<variables>(?:(?<![\\w.])[a-z_][\\w.]*[\\s,]+)*?)"
    "(?<![\\w.])(?<keyword>in|from|matching)(?=[\\s(\\[]|$)\\s*"
    "(?:(?:(?<=matching\\s)|(?<=\\s\\s))(?<kind>files|dirs|any)(?=[\\s(\\[])\\s*"
    "|(?<=from\\s)(?<table>table)(?=[\\s(\\[])\\s*)?"
    "(?:\\[(?<slice>[-\\d\\s]*:[-\\d\\s:]*|-?\\d+(?=\\][\\s(]))\\]\\s*)?(?<list>.*)$";

const char *queue_arguments(const char *line)
{
    line += strspn(line, BLANKS);
    if (g_ascii_strncasecmp(line, "queue", strlen("queue")) != 0)
        return NULL;
    line += strlen("queue");
    const char *rest = line + strspn(line, BLANKS);
    return (rest > line || strchr("\r\n", *rest) != NULL) && *rest != '=' ? rest : NULL;
}

static bool parse_count(QueueStatement *queue, const char *text, GError **error)
{
    double count = 1;
    if (*text != '\0' &&
        (!macro_text_to_number(text, NULL, &count) || !(count >= 0) || count != floor(count)))
        return INVALID(error, "expected a number of jobs, or `in`, `from` or `matching`, not \"%.200s\"",
                       text);
    queue->repeats = (size_t)fmin(count, SUBMIT_MAX_JOBS + 1);
    return true;
}

static char *read_parenthesised(const char *list, MacroInput *input, GError **error)
{
    if (g_str_has_suffix(list, ")"))
        return g_strndup(list + 1, strlen(list) - 2);
    g_autoptr(GString) text = g_string_new(list + 1);
    for (const char *line; input != NULL && (line = macro_input_line(input)) != NULL;) {
        line += strspn(line, BLANKS);
        if (*line == ')')
            return g_string_free(g_steal_pointer(&text), FALSE);
        if (*line != '#')
            g_string_append(g_string_append_c(text, '\n'), line);
    }
    INVALID(error, "no line that starts with ) ends the list");
    return NULL;
}

static char *read_list(char *list, bool from_elsewhere, MacroInput *input, GError **error)
{
    if (*list == '(')
        return read_parenthesised(list, input, error);
    if (!from_elsewhere)
        return g_strdup(list);
    if (*list == '\0') {
        INVALID(error, "`from` needs a file, a command and |, or a list in parentheses");
        return NULL;
    }
    if (!g_str_has_suffix(list, "|"))
        return macro_load_file(list, error);
    list[strlen(list) - 1] = '\0';
    return macro_load_command(list, error);
}

static void add_pieces(GPtrArray *items, const char *text, const char *separators)
{
    static const char byte_order_mark[] = "\xef\xbb\xbf";
    if (g_str_has_prefix(text, byte_order_mark))
        text += strlen(byte_order_mark);
    while (*text != '\0' && items->len <= SUBMIT_MAX_JOBS) {
        size_t length = strcspn(text, separators);
        if (strspn(text, BLANKS ",") < length)
            g_ptr_array_add(items, g_strstrip(g_strndup(text, length)));
        text += length + (text[length] != '\0');
    }
}

static void add_matches(GPtrArray *items, const char *patterns, const char *kind)
{
    bool files = g_ascii_strcasecmp(kind, "dirs") != 0, folders = g_ascii_strcasecmp(kind, "files") != 0;
    g_autoptr(GHashTable) seen = g_hash_table_new(g_str_hash, g_str_equal);
    g_auto(GStrv) words = macro_split_list(patterns);
    for (GStrv pattern = words; *pattern != NULL; pattern++) {
        glob_t found = {0};
        glob(*pattern, GLOB_MARK, NULL, &found);
        for (size_t i = 0; i < found.gl_pathc; i++) {
            const char *path = found.gl_pathv[i];
            bool is_dots = g_str_has_suffix(path, "/./") || g_str_has_suffix(path, "/../") ||
                           strcmp(path, "./") == 0 || strcmp(path, "../") == 0;
            if ((g_str_has_suffix(path, "/") ? folders && !is_dots : files) &&
                !g_hash_table_contains(seen, path)) {
                g_ptr_array_add(items, g_strdup(path));
                g_hash_table_add(seen, items->pdata[items->len - 1]);
            }
        }
        globfree(&found);
    }
}

static size_t slice_bound(const char *text, size_t count, size_t otherwise)
{
    if (text == NULL || text[strspn(text, BLANKS)] == '\0')
        return otherwise;
    gint64 bound = g_ascii_strtoll(text, NULL, 10);
    return (size_t)CLAMP(bound < 0 ? bound + (gint64)count : bound, 0, (gint64)count);
}

static bool apply_slice(QueueStatement *queue, const char *slice, GError **error)
{
    size_t count = queue->end = queue->items->len;
    if (*slice == '\0')
        return true;
    g_auto(GStrv) parts = g_strsplit(slice, ":", 3);
    queue->first = slice_bound(parts[0], count, 0);
    queue->end = slice_bound(parts[1], count, count);
    gint64 stride = parts[1] != NULL && parts[2] != NULL && *g_strstrip(parts[2]) != '\0'
                        ? g_ascii_strtoll(parts[2], NULL, 10)
                        : 1;
    queue->stride = (size_t)MIN(stride, SUBMIT_MAX_JOBS);
    return stride > 0 || INVALID(error, "the step of [%s] must be above 0", slice);
}

static char *part_of(const GMatchInfo *match, const char *name)
{
    char *part = g_match_info_fetch_named(match, name);
    return part != NULL ? g_strstrip(part) : g_strdup("");
}

static bool parse_items(QueueStatement *queue, const GMatchInfo *match, MacroInput *input, GError **error)
{
    g_autofree char *keyword = part_of(match, "keyword");
    g_autofree char *kind = part_of(match, "kind");
    g_autofree char *list = part_of(match, "list");
    bool by_line = macro_name_equal(keyword, "from");
    g_autofree char *text = read_list(list, by_line, input, error);
    if (text == NULL)
        return false;
    if (macro_name_equal(keyword, "matching"))
        add_matches(queue->items, text, kind);
    else
        add_pieces(queue->items, text, by_line ? "\r\n" : ",\r\n" BLANKS);
    return queue->items->len <= SUBMIT_MAX_JOBS ||
           macro_fail(error, CONFIG_ERROR_LIMIT, "there are more than %d items", SUBMIT_MAX_JOBS);
}

/* A table's first line names the variables. */
static bool name_variables(QueueStatement *queue, const GMatchInfo *match, GError **error)
{
    g_autofree char *table = part_of(match, "table");
    g_autofree char *names = part_of(match, "variables");
    queue->commas_only = *table != '\0';
    if (queue->commas_only && *names == '\0' && queue->items->len > 0) {
        g_free(names);
        names = g_ptr_array_steal_index(queue->items, 0);
    }
    queue->variables = macro_split_list(*names != '\0' ? names : "Item");
    for (GStrv variable = queue->variables; *variable != NULL; variable++)
        if (!macro_name_is_valid(*variable))
            return INVALID(error, "\"%.200s\" is not a name", *variable);
    return true;
}

bool queue_parse(QueueStatement *queue, const char *arguments, MacroInput *input, GError **error)
{
    *queue = (QueueStatement){.items = g_ptr_array_new_with_free_func(g_free), .end = 1, .stride = 1};
    static GRegex *grammar;
    if (g_once_init_enter(&grammar))
        g_once_init_leave(&grammar,
                          g_regex_new(GRAMMAR, G_REGEX_CASELESS | G_REGEX_RAW | G_REGEX_DOTALL, 0, NULL));
    g_autoptr(GMatchInfo) match = NULL;
    if (!g_regex_match(grammar, arguments, 0, &match)) {
        queue->variables = g_new0(char *, 1);
        g_ptr_array_add(queue->items, g_strdup(""));
        return parse_count(queue, arguments, error);
    }
    g_autofree char *count = part_of(match, "count");
    g_autofree char *slice = part_of(match, "slice");
    return parse_count(queue, count, error) && parse_items(queue, match, input, error) &&
           name_variables(queue, match, error) && apply_slice(queue, slice, error);
}

void queue_clear(QueueStatement *queue)
{
    g_strfreev(queue->variables);
    g_clear_pointer(&queue->items, g_ptr_array_unref);
}

/* Ends the field, and returns the next. */
static char *cut_field(char *field, const char *separators)
{
    char *end = field + strcspn(field, separators);
    char *next = end + strspn(end, BLANKS);
    next += *next != '\0' && strchr(separators, *next) != NULL;
    *end = '\0';
    return next + strspn(next, BLANKS);
}

void queue_bind(const QueueStatement *queue, size_t row, Macros *macros, MacroOrigin origin)
{
    g_autofree char *item = g_strdup(queue->items->pdata[row]);
    const char *separators = strstr(item, UNIT_SEPARATOR) ? UNIT_SEPARATOR
                             : queue->commas_only         ? ","
                                                          : "," BLANKS;
    char *field = item;
    /* The last variable takes all that is left. */
    for (GStrv variable = queue->variables; *variable != NULL; variable++) {
        char *next = variable[1] != NULL ? cut_field(field, separators) : NULL;
        macros_set(macros, *variable, g_strchomp(field), origin);
        field = next;
    }
}
