/* The parser's entry points, and the work behind its actions. */
#include "classad/parse.h"

#include "classad/limits.h"
#include "classad/times.h"

#include <errno.h>
#include <string.h>

enum {
    SHOWN_TOKEN_BYTES = 40,
    SAFE_DIGITS = 18, /* that always fit an integer */
};

void parse_fail(Parse *parse, size_t offset, ClassAdError code, const char *format, ...)
{
    if (parse->error != NULL)
        return;
    va_list arguments;
    va_start(arguments, format);
    parse->error = g_error_new_valist(CLASSAD_ERROR, (gint)code, format, arguments);
    va_end(arguments);
    parse->error_offset = offset;
}

void parse_fail_at_token(Parse *parse, const char *expected)
{
    size_t length = parse->token_end - parse->token_start;
    g_autofree char *token = g_strndup(parse->text + parse->token_start, MIN(length, SHOWN_TOKEN_BYTES));
    g_autofree char *shown = g_strescape(token, "\"\\");
    g_autofree char *found = length > 0 ? g_strdup_printf("'%s'", shown) : g_strdup("end of text");
    parse_fail(parse, parse->token_start, CLASSAD_ERROR_SYNTAX, "syntax error: unexpected %s%s%s", found,
               expected != NULL ? ", expected " : "", expected != NULL ? expected : "");
}

void parse_fail_too_deep(Parse *parse, size_t offset)
{
    parse_fail(parse, offset, CLASSAD_ERROR_LIMIT, "the expression is nested more than %d levels deep",
               LIMIT_NESTING);
}

/* Reads the escape that follows a backslash. An unknown one stands for its own letter. */
static char read_escape(const char **cursor)
{
    static const char letters[] = "abfnrtv";
    const char *start = *cursor;
    int most_digits = *start <= '3' ? 3 : 2;
    int code = 0;
    while (*cursor - start < most_digits && **cursor >= '0' && **cursor <= '7')
        code = code * 8 + *(*cursor)++ - '0';
    if (*cursor > start)
        return (char)code;
    const char *letter = memchr(letters, *(*cursor)++, sizeof letters - 1);
    return *(letter != NULL ? &"\a\b\f\n\r\t\v"[letter - letters] : start);
}

/* Appends the piece that starts after an opening quote, and gives where it ends. */
static const char *read_piece(GString *out, const char *cursor, const char *last_quote, Syntax syntax)
{
    while (*cursor != *last_quote) {
        char byte = *cursor++;
        if (byte == '\\' && syntax != SYNTAX_OLD)
            byte = read_escape(&cursor);
        else if (byte == '\\' && *cursor == '"' && cursor != last_quote)
            byte = *cursor++;
        g_string_append_c(out, byte);
    }
    return cursor + 1;
}

static GString *unquote(Parse *parse, Syntax syntax)
{
    const char *cursor = parse->text + parse->token_start;
    size_t length = parse->token_end - parse->token_start;
    const char *last_quote = memrchr(cursor, *cursor, length);
    g_autoptr(GString) text = g_string_sized_new(length);
    while (cursor < last_quote) {
        if (*cursor++ == *last_quote)
            cursor = read_piece(text, cursor, last_quote, syntax);
    }
    if (strlen(text->str) == text->len)
        return g_steal_pointer(&text);
    parse_fail(parse, parse->token_start, CLASSAD_ERROR_SYNTAX,
               "syntax error: a string cannot hold a NUL byte");
    return NULL;
}

const Expr *parse_string(Parse *parse)
{
    g_autoptr(GString) text = unquote(parse, parse->syntax);
    return text != NULL ? expr_from_value(value_string(text->str, text->len)) : NULL;
}

const Name *parse_quoted_name(Parse *parse)
{
    g_autoptr(GString) text = unquote(parse, SYNTAX_NEW);
    return text != NULL ? name_intern(text->str, text->len) : NULL;
}

const Expr *parse_integer(Parse *parse, const char *digits)
{
    const char *first = digits + (*digits == '-');
    if (first[0] == '0' && first[1] != '\0') {
        parse_fail(parse, parse->token_start, CLASSAD_ERROR_SYNTAX,
                   "syntax error: an integer cannot start with 0");
        return NULL;
    }
    errno = 0;
    int64_t integer = g_ascii_strtoll(digits, NULL, 10);
    return errno == ERANGE ? expr_from_value(VALUE_OF_ERROR) : expr_from_integer(integer);
}

static void item_free(gpointer expr)
{
    expr_unref(expr);
}

GPtrArray *parse_items_new(const Expr *first)
{
    GPtrArray *items = g_ptr_array_new_with_free_func(item_free);
    g_ptr_array_add(items, (gpointer)first);
    return items;
}

const Expr *parse_list(GPtrArray *items)
{
    const Expr *list = expr_new_list((const Expr *const *)items->pdata, items->len);
    g_free(g_ptr_array_free(items, FALSE));
    return list;
}

/* absTime("...") is a literal. relTime("...") stays a call, with its text in the standard form. */
static const Expr *time_literal(Parse *parse, size_t offset, const Name *function, const char *text)
{
    bool absolute = name_equal(function, NAME("absTime"));
    Value time = absolute ? absolute_time_parse(text) : relative_time_parse(text);
    if (time.type == VALUE_ERROR) {
        parse_fail(parse, offset, CLASSAD_ERROR_SYNTAX, "syntax error: %s needs a time such as \"%s\"",
                   function->text, absolute ? "2024-03-01T12:00:00Z" : "1+02:30:00");
        return NULL;
    }
    if (absolute)
        return expr_from_value(time);
    g_autoptr(GString) standard = g_string_new(NULL);
    relative_time_print(standard, time.real);
    bool exact = relative_time_parse(standard->str).real == time.real;
    const Expr *argument = expr_from_string(exact ? standard->str : text);
    return expr_new_call(NAME("relTime"), &argument, 1);
}

const Expr *parse_call(Parse *parse, size_t offset, const Name *function, GPtrArray *arguments)
{
    const Expr *first = arguments->pdata[0];
    if (arguments->len == 1 && expr_kind(first) == EXPR_LITERAL && expr_literal(first).type == VALUE_STRING &&
        (name_equal(function, NAME("absTime")) || name_equal(function, NAME("relTime")))) {
        const Expr *time = time_literal(parse, offset, function, expr_literal(first).string);
        g_ptr_array_unref(arguments);
        return time;
    }
    const Expr *call = expr_new_call(function, (const Expr *const *)arguments->pdata, arguments->len);
    g_free(g_ptr_array_free(arguments, FALSE));
    return call;
}

/* Most attributes are a small integer or a string without escapes, for which starting the scanner would cost
 * ten times the rest. NULL for anything else. */
static const Expr *plain_literal(const char *text, size_t length)
{
    if (length >= 2 && text[0] == '"') {
        bool plain =
            memchr(text + 1, '"', length - 1) == text + length - 1 && memchr(text, '\\', length) == NULL;
        return plain ? expr_from_value(value_string(text + 1, length - 2)) : NULL;
    }
    if (length == 0 || length > SAFE_DIGITS || (text[0] == '0' && length > 1))
        return NULL;
    int64_t integer = 0;
    for (size_t i = 0; i < length; i++) {
        if (text[i] < '0' || text[i] > '9')
            return NULL;
        integer = integer * 10 + (text[i] - '0');
    }
    return expr_from_integer(integer);
}

const Expr *expr_parse(const char *text, size_t length, Syntax syntax, size_t *error_offset, GError **error)
{
    Parse parse = {.text = text, .length = length, .syntax = syntax};
    /* The scanner would go back to the start of its token at every NUL. */
    const char *nul = length > 0 ? memchr(text, '\0', length) : NULL;
    if (length > LIMIT_EXPRESSION_BYTES)
        parse_fail(&parse, 0, CLASSAD_ERROR_LIMIT, "the expression is longer than %d MiB",
                   LIMIT_EXPRESSION_BYTES >> 20);
    else if (nul != NULL)
        parse_fail(&parse, (size_t)(nul - text), CLASSAD_ERROR_SYNTAX, "syntax error: unexpected NUL byte");
    else
        parse.result = plain_literal(text, length);
    if (parse.error == NULL && parse.result == NULL)
        parse_run(&parse);
    if (parse.error == NULL)
        return parse.result;
    expr_unref(parse.result);
    if (error_offset != NULL)
        *error_offset = parse.error_offset;
    g_propagate_error(error, parse.error);
    return NULL;
}

const Expr *expr_parse_trusted(const char *text)
{
    GError *error = NULL;
    const Expr *expr = expr_parse(text, strlen(text), SYNTAX_NEW, NULL, &error);
    g_assert_no_error(error);
    return expr;
}

const Ad *ad_parse(const char *text, size_t length, size_t *error_offset, GError **error)
{
    g_autoptr(ConstExpr) expr = expr_parse(text, length, SYNTAX_NEW, error_offset, error);
    if (expr == NULL)
        return NULL;
    if (expr_kind(expr) == EXPR_AD)
        return ad_ref(expr_ad(expr));
    if (error_offset != NULL)
        *error_offset = 0;
    g_set_error(error, CLASSAD_ERROR, CLASSAD_ERROR_SYNTAX,
                "syntax error: expected an ad, as in [ Cpus = 4 ]");
    return NULL;
}
