#include "classad/formats/attribute-text.h"

#include "classad/formats/dialect.h"
#include "classad/times.h"

#include <math.h>
#include <string.h>

enum {
    JSON_INDENT = 2,
    XML_INDENT = 4,
    ONE_LINE = -1,
};

void long_attribute_print(GString *out, const Name *name, const Expr *value)
{
    const char *name_end = name->text + name->length;
    /* A number at the start of a file would make it an accountant's log. */
    if (skip_bare_name(name->text, name_end) == name_end && !g_ascii_isdigit(name->text[0]))
        g_string_append_len(out, name->text, name->length);
    else
        name_print(out, name);
    size_t start = g_string_append_len(out, " = ", 3)->len;
    expr_print(out, value, SYNTAX_OLD);
    if (memchr(out->str + start, '\n', out->len - start) == NULL)
        return;
    /* This form has no escape for a line end, and a bare one would start another attribute. */
    g_auto(GStrv) lines = g_strsplit(out->str + start, "\n", -1);
    g_autofree char *joined = g_strjoinv("\\n", lines);
    g_string_append(g_string_truncate(out, start), joined);
}

void bracketed_attribute_print(GString *out, const Name *name, const Expr *value)
{
    name_print(out, name);
    expr_print(g_string_append_len(out, " = ", 3), value, SYNTAX_NEW);
}

static void break_line(GString *out, int indent)
{
    if (indent == ONE_LINE) {
        g_string_append_c(out, ' ');
        return;
    }
    size_t start = g_string_append_c(out, '\n')->len;
    memset(g_string_set_size(out, start + indent)->str + start, ' ', indent);
}

char *utf8_repair(const char *text, size_t length)
{
    return g_utf8_validate_len(text, length, NULL) ? NULL : g_utf8_make_valid(text, (gssize)length);
}

static void json_escape(GString *out, const char *text, size_t length)
{
    static const char named[] = "\"\\\b\f\n\r\t";
    g_autofree char *repaired = utf8_repair(text, length);
    if (repaired != NULL)
        length = strlen(text = repaired);
    const char *run = text, *end = text + length;
    for (; text < end; text++) {
        if ((unsigned char)*text >= ' ' && *text != '"' && *text != '\\')
            continue;
        g_string_append_len(out, run, text - run);
        run = text + 1;
        const char *found = memchr(named, *text, sizeof named - 1);
        if (found != NULL)
            g_string_append_c(g_string_append_c(out, '\\'), "\"\\bfnrt"[found - named]);
        else
            g_string_append_printf(out, "\\u%04X", *text);
    }
    g_string_append_len(out, run, end - run);
}

static void json_string_print(GString *out, const char *text, size_t length)
{
    json_escape(g_string_append_c(out, '"'), text, length);
    g_string_append_c(out, '"');
}

static bool json_literal_print(GString *out, Value value)
{
    if (value.type == VALUE_RELATIVE_TIME)
        value = value_real(value.real);
    if (value.type == VALUE_UNDEFINED)
        g_string_append(out, "null");
    else if (value.type == VALUE_STRING && !g_str_has_prefix(value.string, JSON_EXPR_START))
        json_string_print(out, value.string, value.length);
    else if (value.type == VALUE_REAL ? isfinite(value.real)
                                      : value.type == VALUE_BOOLEAN || value.type == VALUE_INTEGER)
        value_print(out, value, SYNTAX_OLD);
    else
        return false;
    return true;
}

static void json_member_print(GString *out, const Name *name, const Expr *value, int indent);

static void json_container_print(GString *out, const Expr *expr, int indent)
{
    bool is_ad = expr_kind(expr) == EXPR_AD;
    g_autoptr(GPtrArray) names = is_ad ? ad_names_for_printing(expr_ad(expr)) : NULL;
    size_t count = is_ad ? names->len : expr_child_count(expr);
    int inner = indent == ONE_LINE ? ONE_LINE : indent + JSON_INDENT;
    g_string_append_c(out, is_ad ? '{' : '[');
    for (size_t i = 0; i < count; i++) {
        break_line(i > 0 ? g_string_append_c(out, ',') : out, inner);
        const Name *name = is_ad ? names->pdata[i] : NULL;
        json_member_print(out, name, is_ad ? ad_lookup(expr_ad(expr), name) : expr_child(expr, i), inner);
    }
    break_line(out, indent);
    g_string_append_c(out, is_ad ? '}' : ']');
}

/* The name is NULL in a list. */
static void json_member_print(GString *out, const Name *name, const Expr *value, int indent)
{
    if (name != NULL) {
        json_string_print(out, name->text, name->length);
        g_string_append_len(out, ": ", 2);
    }
    if (expr_kind(value) == EXPR_LIST || expr_kind(value) == EXPR_AD) {
        json_container_print(out, value, indent);
    } else if (expr_kind(value) != EXPR_LITERAL || !json_literal_print(out, expr_literal(value))) {
        g_autoptr(GString) source = g_string_new(NULL);
        expr_print(source, value, SYNTAX_NEW);
        json_escape(g_string_append(out, "\"\\/Expr("), source->str, source->len);
        g_string_append(out, ")\\/\"");
    }
}

void json_attribute_print(GString *out, const Name *name, const Expr *value)
{
    json_member_print(out, name, value, JSON_INDENT);
}

void json_line_attribute_print(GString *out, const Name *name, const Expr *value)
{
    json_member_print(out, name, value, ONE_LINE);
}

/* Escapes what was appended from `start` on. */
static void xml_escape_from(GString *out, size_t start, const char *special)
{
    static const char marked[] = "&<>\"";
    static const char *const entities[] = {"&amp;", "&lt;", "&gt;", "&quot;"};
    size_t first = start + strcspn(out->str + start, special);
    if (first == out->len)
        return;
    g_autofree char *rest = g_strdup(out->str + first);
    g_string_truncate(out, first);
    for (const char *byte = rest; *byte != '\0'; byte++) {
        size_t plain = strcspn(byte, special);
        g_string_append_len(out, byte, (gssize)plain);
        byte += plain;
        if (*byte == '\0')
            break;
        if (*byte != '\\')
            g_string_append(out, entities[strchr(marked, *byte) - marked]);
        else if (*++byte == '"') /* in a string, where quotes go bare */
            g_string_append_c(out, '"');
        else
            g_string_append_len(out, byte - 1, 2);
    }
}

static void xml_real_print(GString *out, double real)
{
    g_string_append(out, "<r>");
    if (isfinite(real))
        value_print(out, value_real(real), SYNTAX_NEW);
    else
        g_string_append(out, isnan(real) ? "NaN" : real < 0 ? "-INF" : "INF");
    g_string_append(out, "</r>");
}

static void xml_string_print(GString *out, Value string)
{
    /* The tag's end and the text's end take the places of the quotes. */
    size_t quote = g_string_append(out, "<s")->len;
    value_print(out, string, SYNTAX_NEW);
    out->str[quote] = '>';
    xml_escape_from(g_string_truncate(out, out->len - 1), quote + 1, "&<>\\");
    g_string_append(out, "</s>");
}

static void xml_literal_print(GString *out, Value value)
{
    switch (value.type) {
    case VALUE_BOOLEAN:
        g_string_append(out, value.integer ? "<b v=\"t\"/>" : "<b v=\"f\"/>");
        break;
    case VALUE_INTEGER:
        value_print(g_string_append(out, "<i>"), value, SYNTAX_NEW);
        g_string_append(out, "</i>");
        break;
    case VALUE_REAL:
    case VALUE_RELATIVE_TIME:
        xml_real_print(out, value.real);
        break;
    case VALUE_STRING:
        xml_string_print(out, value);
        break;
    case VALUE_ABSOLUTE_TIME:
        absolute_time_print(g_string_append(out, "<at>"), value);
        g_string_append(out, "</at>");
        break;
    default:
        g_string_append(out, value.type == VALUE_ERROR ? "<er/>" : "<un/>");
    }
}

static void xml_member_print(GString *out, const Name *name, const Expr *value, int indent);

static void xml_value_print(GString *out, const Expr *value, int indent)
{
    if (expr_kind(value) == EXPR_LITERAL) {
        xml_literal_print(out, expr_literal(value));
    } else if (expr_kind(value) == EXPR_LIST) {
        g_string_append(out, "<l>");
        for (size_t i = 0; i < expr_child_count(value); i++)
            xml_value_print(out, expr_child(value, i), indent);
        g_string_append(out, "</l>");
    } else if (expr_kind(value) == EXPR_AD) {
        g_autoptr(GPtrArray) names = ad_names_for_printing(expr_ad(value));
        g_string_append(out, "<c>");
        for (guint i = 0; i < names->len; i++) {
            break_line(out, indent + XML_INDENT);
            xml_member_print(out, names->pdata[i], ad_lookup(expr_ad(value), names->pdata[i]),
                             indent + XML_INDENT);
        }
        break_line(out, indent);
        g_string_append(out, "</c>");
    } else {
        size_t start = g_string_append(out, "<e>")->len;
        expr_print(out, value, SYNTAX_NEW);
        xml_escape_from(out, start, "&<>");
        g_string_append(out, "</e>");
    }
}

/* Values have escapes for what XML cannot hold, but names have none. */
static void xml_name_append(GString *out, const Name *name)
{
    g_autofree char *repaired = utf8_repair(name->text, name->length);
    for (const char *at = repaired ?: name->text; *at != '\0'; at = g_utf8_next_char(at)) {
        gunichar character = g_utf8_get_char(at);
        bool is_allowed = character >= ' ' && character != 0xFFFE && character != 0xFFFF;
        g_string_append_unichar(out, is_allowed ? character : 0xFFFD);
    }
}

static void xml_member_print(GString *out, const Name *name, const Expr *value, int indent)
{
    size_t start = g_string_append(out, "<a n=\"")->len;
    xml_name_append(out, name);
    xml_escape_from(out, start, "&<>\"");
    xml_value_print(g_string_append(out, "\">"), value, indent);
    g_string_append(out, "</a>");
}

void xml_attribute_print(GString *out, const Name *name, const Expr *value)
{
    xml_member_print(out, name, value, XML_INDENT);
}
