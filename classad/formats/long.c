/* The long form: a `Name = expr` line for each attribute, and a blank line or a banner between ads. */
#include "classad/formats/dialect.h"

#include <string.h>

const char *skip_bare_name(const char *text, const char *end)
{
    if (text == end || *text == '-' || *text == '.')
        return text;
    while (text < end && (g_ascii_isalnum(*text) || *text == '_' || *text == '.' || *text == '-'))
        text++;
    return text;
}

void assignment_decoder_free(void *decoder)
{
    expr_unref(decoder);
}

/* The decoder holds a quoted name, as a reference to it. Gives `text` if there is no name. */
static const char *read_name(void **decoder, const char *text, const char *end, DecodedAttribute *attribute)
{
    if (text == end || *text != '\'') {
        attribute->name = text;
        attribute->name_length = skip_bare_name(text, end) - text;
        return text + attribute->name_length;
    }
    const char *quote = text + 1;
    while (quote < end && *quote != '\'')
        quote += *quote == '\\' && quote + 1 < end ? 2 : 1;
    const Expr *reference = quote < end ? expr_parse(text, quote + 1 - text, SYNTAX_NEW, NULL, NULL) : NULL;
    expr_unref(*decoder);
    *decoder = (void *)reference;
    if (reference == NULL || expr_name(reference)->length == 0)
        return text;
    attribute->name = expr_name(reference)->text;
    attribute->name_length = expr_name(reference)->length;
    return quote + 1;
}

bool assignment_decode(void **decoder, const char *text, const char *end, Syntax syntax,
                       DecodedAttribute *attribute, GError **error)
{
    const char *name = skip_blank(text, end), *name_end = read_name(decoder, name, end, attribute);
    const char *sign = skip_blank(name_end, end);
    if (name_end == name || sign == end || *sign != '=') {
        attribute->error_offset = (sign == end ? name_end : sign) - text;
        g_set_error(error, CLASSAD_ERROR, CLASSAD_ERROR_SYNTAX, "syntax error: expected %s, as in Cpus = 4",
                    name_end == name ? "an attribute's name" : "'=' after the attribute's name");
        return false;
    }
    while (g_ascii_isspace(end[-1]))
        end--;
    const char *value = skip_space(sign + 1, end);
    attribute->value = expr_parse(value, end - value, syntax, &attribute->error_offset, error);
    attribute->error_offset += value - text;
    return attribute->value != NULL;
}

static bool decode_old(void **decoder, const char *text, size_t length, DecodedAttribute *attribute,
                       GError **error)
{
    return assignment_decode(decoder, text, text + length, SYNTAX_OLD, attribute, error);
}

static bool decode_new(void **decoder, const char *text, size_t length, DecodedAttribute *attribute,
                       GError **error)
{
    return assignment_decode(decoder, text, text + length, SYNTAX_NEW, attribute, error);
}

static ScanStep between_ads(Scan *scan)
{
    ScanStep step;
    return scan_filler(scan, &step) ? step : STEP_AD_BEGINS;
}

static ScanStep within_ad(Scan *scan)
{
    const char *end = memchr(scan->cursor, '\n', scan->end - scan->cursor);
    if (end == NULL)
        return scan->ended ? STEP_AD_ENDS : STEP_NEEDS_TEXT;
    end++;
    if (g_ascii_isalpha(*scan->cursor))
        return ad_cache_add_piece(scan, end);
    const char *content = skip_space(scan->cursor, end);
    if (content < end && !starts_remark(content, end))
        return ad_cache_add_piece(scan, end);
    scan->cursor = end;
    scan->line++;
    return content < end && *content == '#' ? STEP_ON : STEP_AD_ENDS;
}

const Dialect long_dialect = {
    .between_ads = between_ads,
    .within_ad = within_ad,
    .terminator = '\n',
    .name_end = '=',
    .gaps = (const char *const[]){"\n\n", "\n\r\n", "\n***", NULL},
    .decode = decode_old,
    .decoder_free = assignment_decoder_free,
};

const Dialect long_dialect_new_syntax = {
    .name_end = '=', .decode = decode_new, .decoder_free = assignment_decoder_free};
