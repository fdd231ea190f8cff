/* Expressions as text, spelled as HTCondor spells them. */
#include "classad/evaluator.h"

#include <math.h>
#include <string.h>

enum {
    LEVEL_CONDITIONAL = 0,
    LEVEL_UNARY = 11,
    LEVEL_ELVIS = 12,
    LEVEL_PRIMARY = 13,
    LIST_INDENT = 3,
    AD_INDENT = 4,
    MOST_INDENTED_BYTES = 1 << 20, /* or a deep and long list would grow as the square of its size */
};

static const struct {
    const char *text;
    int level;
} operators[] = {
    [OP_OR] = {"||", 1},
    [OP_AND] = {"&&", 2},
    [OP_BIT_OR] = {"|", 3},
    [OP_BIT_XOR] = {"^", 4},
    [OP_BIT_AND] = {"&", 5},
    [OP_EQUAL] = {"==", 6},
    [OP_NOT_EQUAL] = {"!=", 6},
    [OP_IS] = {"=?=", 6},
    [OP_ISNT] = {"=!=", 6},
    [OP_LESS] = {"<", 7},
    [OP_LESS_OR_EQUAL] = {"<=", 7},
    [OP_GREATER] = {">", 7},
    [OP_GREATER_OR_EQUAL] = {">=", 7},
    [OP_SHIFT_LEFT] = {"<<", 8},
    [OP_SHIFT_RIGHT] = {">>", 8},
    [OP_SHIFT_RIGHT_UNSIGNED] = {">>>", 8},
    [OP_ADD] = {"+", 9},
    [OP_SUBTRACT] = {"-", 9},
    [OP_MULTIPLY] = {"*", 10},
    [OP_DIVIDE] = {"/", 10},
    [OP_MODULO] = {"%", 10},
    [OP_NEGATE] = {"-", LEVEL_UNARY},
    [OP_PLUS] = {"+", LEVEL_UNARY},
    [OP_NOT] = {"!", LEVEL_UNARY},
    [OP_BIT_NOT] = {"~", LEVEL_UNARY},
    [OP_ELVIS] = {"?:", LEVEL_ELVIS},
};

typedef struct {
    GString *out;
    Syntax syntax;
    bool multiline;
    int indent;
} ExprPrinter;

static void print_quoted(GString *out, const char *text, size_t length, char quote)
{
    static const char controls[] = "\a\b\f\n\r\t\v";
    g_string_append_c(out, quote);
    size_t done = 0;
    for (size_t i = 0; i < length; i++) {
        char byte = text[i];
        if (g_ascii_isprint(byte) && byte != quote && byte != '\\')
            continue;
        g_string_append_len(out, text + done, (gssize)(i - done));
        done = i + 1;
        const char *control = memchr(controls, byte, sizeof controls - 1);
        if (g_ascii_isprint(byte))
            g_string_append_c(g_string_append_c(out, '\\'), byte);
        else if (control != NULL)
            g_string_append_printf(out, "\\%c", "abfnrtv"[control - controls]);
        else
            g_string_append_printf(out, "\\%03o", (unsigned char)byte);
    }
    g_string_append_c(g_string_append_len(out, text + done, (gssize)(length - done)), quote);
}

static void print_old_string(GString *out, const char *text, size_t length)
{
    g_string_append_c(out, '"');
    const char *end = text + length;
    for (const char *quote; (quote = memchr(text, '"', (size_t)(end - text))) != NULL; text = quote + 1)
        g_string_append(g_string_append_len(out, text, quote - text), "\\\"");
    g_string_append_len(out, text, end - text);
    g_string_append_c(out, '"');
}

static bool is_identifier(const Name *name)
{
    static const char *const keywords[] = {"true", "false", "undefined", "error", "is", "isnt", NULL};
    for (size_t i = 0; i < name->length; i++)
        if (!g_ascii_isalnum(name->text[i]) && name->text[i] != '_')
            return false;
    return name->length > 0 && !g_ascii_isdigit(name->text[0]) && !g_strv_contains(keywords, name->key->text);
}

void name_print(GString *out, const Name *name)
{
    if (is_identifier(name))
        g_string_append_len(out, name->text, name->length);
    else
        print_quoted(out, name->text, name->length, '\'');
}

/* Most of what differs between ads is integers, and printf() takes several times as long. */
static void print_integer(GString *out, int64_t integer)
{
    char digits[24];
    char *end = digits + sizeof digits;
    char *first = end;
    uint64_t rest = integer < 0 ? -(uint64_t)integer : (uint64_t)integer;
    do
        *--first = (char)('0' + rest % 10);
    while ((rest /= 10) > 0);
    if (integer < 0)
        *--first = '-';
    g_string_append_len(out, first, end - first);
}

static void print_real(GString *out, double real, Syntax syntax)
{
    if (!isfinite(real)) {
        const char *infinity = real < 0 ? "-INF" : "INF";
        if (syntax == SYNTAX_EXACT && isinf(real))
            g_string_append(out, real < 0 ? "-1e999" : "1e999");
        else
            g_string_append_printf(out, "real(\"%s\")", isnan(real) ? "NaN" : infinity);
        return;
    }
    char digits[G_ASCII_DTOSTR_BUF_SIZE];
    g_ascii_formatd(digits, sizeof digits, syntax == SYNTAX_NEW && real != 0 ? "%.15E" : "%.16G", real);
    if (syntax == SYNTAX_EXACT && g_ascii_strtod(digits, NULL) != real)
        g_ascii_formatd(digits, sizeof digits, "%.17G", real);
    g_string_append(out, digits);
    if (strpbrk(digits, ".E") == NULL)
        g_string_append(out, ".0");
}

static void print_time(GString *out, Value time, Syntax syntax)
{
    g_string_append(out, time.type == VALUE_ABSOLUTE_TIME ? "absTime(" : "relTime(");
    if (time.type == VALUE_RELATIVE_TIME && syntax == SYNTAX_EXACT) {
        print_real(out, time.real, syntax);
        g_string_append_c(out, ')');
        return;
    }
    g_string_append_c(out, '"');
    if (time.type == VALUE_ABSOLUTE_TIME)
        absolute_time_print(out, time);
    else
        relative_time_print(out, time.real);
    g_string_append(out, "\")");
}

void value_print(GString *out, Value value, Syntax syntax)
{
    switch (value.type) {
    case VALUE_UNDEFINED:
        g_string_append(out, "undefined");
        break;
    case VALUE_ERROR:
        g_string_append(out, "error");
        break;
    case VALUE_BOOLEAN:
        g_string_append(out, value.integer ? "true" : "false");
        break;
    case VALUE_INTEGER:
        print_integer(out, value.integer);
        break;
    case VALUE_REAL:
        print_real(out, value.real, syntax);
        break;
    case VALUE_STRING:
        if (syntax == SYNTAX_OLD)
            print_old_string(out, value.string, value.length);
        else
            print_quoted(out, value.string, value.length, '"');
        break;
    case VALUE_LIST:
    case VALUE_AD: {
        g_autoptr(ConstExpr) expr = expr_from_value(value);
        expr_print(out, expr, syntax);
        break;
    }
    default:
        print_time(out, value, syntax);
    }
}

static void print_expr(ExprPrinter *printer, const Expr *expr);

static int level_of(const Expr *expr)
{
    if (expr_kind(expr) == EXPR_UNARY || expr_kind(expr) == EXPR_BINARY)
        return operators[expr_operator(expr)].level;
    return expr_kind(expr) == EXPR_CONDITIONAL ? LEVEL_CONDITIONAL : LEVEL_PRIMARY;
}

/* Written parentheses are nodes. These are for trees that a program put together. */
static void print_operand(ExprPrinter *printer, const Expr *operand, int lowest_level)
{
    bool enclose = level_of(operand) < lowest_level;
    if (enclose)
        g_string_append_c(printer->out, '(');
    print_expr(printer, operand);
    if (enclose)
        g_string_append_c(printer->out, ')');
}

static bool is_literal_of(const Expr *expr, ValueType type)
{
    return expr_kind(expr) == EXPR_LITERAL && expr_literal(expr).type == type;
}

static void print_unary(ExprPrinter *printer, const Expr *expr)
{
    g_string_append_c(printer->out, ' ');
    g_string_append(printer->out, operators[expr_operator(expr)].text);
    size_t start = printer->out->len;
    print_operand(printer, expr_child(expr, 0), LEVEL_UNARY);
    /* The sign would otherwise become part of the number. */
    if (printer->syntax == SYNTAX_EXACT && expr_operator(expr) == OP_NEGATE &&
        g_ascii_isdigit(printer->out->str[start]))
        g_string_insert_c(printer->out, (gssize)start, ' ');
}

static void print_binary(ExprPrinter *printer, const Expr *expr)
{
    Operator op = expr_operator(expr);
    const char *text = operators[op].text;
    if (printer->syntax != SYNTAX_OLD && (op == OP_IS || op == OP_ISNT))
        text = op == OP_IS ? "is" : "isnt";
    bool groups_right = op == OP_ELVIS;
    print_operand(printer, expr_child(expr, 0), operators[op].level + groups_right);
    g_string_append_c(printer->out, ' ');
    g_string_append(printer->out, text);
    g_string_append_c(printer->out, ' ');
    print_operand(printer, expr_child(expr, 1), operators[op].level + !groups_right);
}

static void print_break(ExprPrinter *printer, int indent_change, const char *on_one_line)
{
    printer->indent += indent_change;
    if (printer->multiline && printer->out->len < MOST_INDENTED_BYTES)
        g_string_append_printf(printer->out, "\n%*s", printer->indent, "");
    else
        g_string_append(printer->out, on_one_line);
}

static void print_opening(ExprPrinter *printer, char bracket, int indent, bool empty)
{
    print_break(printer, indent, "");
    g_string_append_c(printer->out, bracket);
    if (empty && printer->multiline)
        printer->indent += indent;
    else
        print_break(printer, indent, " ");
}

static void print_closing(ExprPrinter *printer, char bracket, int indent)
{
    print_break(printer, -indent, " ");
    g_string_append_c(printer->out, bracket);
    printer->indent -= indent;
}

static void print_children(ExprPrinter *printer, const Expr *expr)
{
    for (size_t i = 0; i < expr_child_count(expr); i++) {
        if (i > 0)
            g_string_append_c(printer->out, ',');
        if (i > 0 && expr_kind(expr) == EXPR_LIST)
            print_break(printer, 0, "");
        print_expr(printer, expr_child(expr, i));
    }
}

static gint shorter_name_first(gconstpointer first, gconstpointer second)
{
    const Name *a = *(const Name *const *)first;
    const Name *b = *(const Name *const *)second;
    if (a->length != b->length)
        return a->length < b->length ? -1 : 1;
    return strcmp(a->key->text, b->key->text);
}

GPtrArray *ad_names_for_printing(const Ad *ad)
{
    GPtrArray *names = g_ptr_array_new();
    AdIter iter = {.ad = ad};
    const Name *name = NULL;
    const Expr *value = NULL;
    while (ad_iter_next(&iter, &name, &value))
        g_ptr_array_add(names, (gpointer)name);
    g_ptr_array_sort(names, shorter_name_first);
    return names;
}

static void print_attributes(ExprPrinter *printer, const Ad *ad)
{
    g_autoptr(GPtrArray) names = ad_names_for_printing(ad);
    for (guint i = 0; i < names->len; i++) {
        if (i > 0) {
            g_string_append(printer->out, "; ");
            print_break(printer, 0, "");
        }
        name_print(printer->out, names->pdata[i]);
        g_string_append(printer->out, " = ");
        print_expr(printer, ad_lookup(ad, names->pdata[i]));
    }
}

static void print_expr(ExprPrinter *printer, const Expr *expr)
{
    GString *out = printer->out;
    switch (expr_kind(expr)) {
    case EXPR_LITERAL:
        value_print(out, expr_literal(expr), printer->syntax);
        break;
    case EXPR_REFERENCE:
        name_print(out, expr_name(expr));
        break;
    case EXPR_ABSOLUTE:
        name_print(g_string_append(out, "."), expr_name(expr));
        break;
    case EXPR_SELECT:
        print_operand(printer, expr_child(expr, 0), LEVEL_PRIMARY);
        /* "5.a" would read as a malformed number. */
        g_string_append(out, is_literal_of(expr_child(expr, 0), VALUE_INTEGER) ? " ." : ".");
        name_print(out, expr_name(expr));
        break;
    case EXPR_SUBSCRIPT:
        print_operand(printer, expr_child(expr, 0), LEVEL_PRIMARY);
        g_string_append_c(out, '[');
        print_expr(printer, expr_child(expr, 1));
        g_string_append_c(out, ']');
        break;
    case EXPR_CALL:
    case EXPR_PARENTHESES:
        if (expr_kind(expr) == EXPR_CALL)
            name_print(out, expr_name(expr));
        g_string_append_c(out, '(');
        print_children(printer, expr);
        g_string_append_c(out, ')');
        break;
    case EXPR_UNARY:
        print_unary(printer, expr);
        break;
    case EXPR_BINARY:
        print_binary(printer, expr);
        break;
    case EXPR_CONDITIONAL:
        print_operand(printer, expr_child(expr, 0), LEVEL_CONDITIONAL + 1);
        g_string_append(out, " ? ");
        print_expr(printer, expr_child(expr, 1));
        g_string_append(out, " : ");
        print_expr(printer, expr_child(expr, 2));
        break;
    case EXPR_LIST:
        print_opening(printer, '{', LIST_INDENT, expr_child_count(expr) == 0);
        print_children(printer, expr);
        print_closing(printer, '}', LIST_INDENT);
        break;
    case EXPR_AD:
        print_opening(printer, '[', AD_INDENT, ad_size(expr_ad(expr)) == 0);
        print_attributes(printer, expr_ad(expr));
        print_closing(printer, ']', AD_INDENT);
        break;
    }
}

void expr_print(GString *out, const Expr *expr, Syntax syntax)
{
    print_expr(&(ExprPrinter){.out = out, .syntax = syntax}, expr);
}

void expr_print_multiline(GString *out, const Expr *expr)
{
    print_expr(&(ExprPrinter){.out = out, .syntax = SYNTAX_NEW, .multiline = true}, expr);
}
