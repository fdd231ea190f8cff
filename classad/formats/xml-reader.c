/* XML: <c> ads of <a n="Name"> attributes, in <classads>. expat decodes each new attribute.
 *
 * As in HTCondor, the outer element may be missing, repeated or left open. The DTD is never read. */
#include "classad/formats/value-builder.h"
#include "classad/times.h"

#include <expat.h>
#include <string.h>

#define ROOT "<classads>"

typedef struct {
    XML_Parser parser;
    size_t consumed; /* before this piece */
    size_t depth;
    GString *text;
    ValueBuilder builder;
} XmlDecoder;

static const char *property(const char **properties, const char *name)
{
    for (; *properties != NULL; properties += 2)
        if (strcmp(*properties, name) == 0)
            return properties[1];
    return "";
}

static bool open_element(ValueBuilder *builder, const char *tag, const char **properties)
{
    static const char *const leaves[] = {"s", "i", "r", "e", "un", "er", "at", "rt", NULL};
    if (strcmp(tag, "a") == 0)
        return value_builder_name(builder, property(properties, "n"), strlen(property(properties, "n")));
    if (strcmp(tag, "b") == 0)
        return value_builder_add(
            builder, expr_from_value(value_boolean(g_ascii_tolower(*property(properties, "v")) == 't')));
    if (strcmp(tag, "l") == 0 || strcmp(tag, "c") == 0)
        return value_builder_open(builder, *tag == 'l' ? EXPR_LIST : EXPR_AD);
    return g_strv_contains(leaves, tag) || value_builder_fail(builder, "ClassAd XML has no such element");
}

/* The text is that of a bracketed string, but its quotes are bare and a last backslash is itself. */
static bool add_string(ValueBuilder *builder, const GString *text)
{
    if (memchr(text->str, '\\', text->len) == NULL)
        return value_builder_add_string(builder, text->str, text->len);
    g_autoptr(GString) source = g_string_new("\"");
    for (const char *byte = text->str; *byte != '\0'; byte++) {
        if (*byte == '\\' && byte[1] != '\0')
            g_string_append_c(source, *byte++);
        else if (*byte == '\\' || *byte == '"')
            g_string_append_c(source, '\\');
        g_string_append_c(source, *byte);
    }
    g_string_append_c(source, '"');
    return value_builder_add_source(builder, source->str, source->len);
}

static Value number_or_time(const char *tag, char *text)
{
    g_strstrip(text);
    if (strcmp(tag, "at") == 0)
        return absolute_time_parse(text);
    if (strcmp(tag, "rt") == 0)
        return relative_time_parse(text);
    if (*tag == 'i') {
        gint64 integer = 0;
        bool valid = g_ascii_string_to_signed(text, 10, G_MININT64, G_MAXINT64, &integer, NULL);
        return valid ? value_integer(integer) : VALUE_OF_ERROR;
    }
    char *end = NULL;
    double real = g_ascii_strtod(text, &end);
    return end > text && *end == '\0' ? value_real(real) : VALUE_OF_ERROR;
}

static bool close_element(ValueBuilder *builder, const char *tag, GString *text)
{
    if (strcmp(tag, "s") == 0)
        return add_string(builder, text);
    if (strcmp(tag, "a") == 0 || strcmp(tag, "b") == 0)
        return true;
    if (strcmp(tag, "l") == 0 || strcmp(tag, "c") == 0)
        return value_builder_close(builder);
    if (strcmp(tag, "e") == 0)
        return value_builder_add_source(builder, text->str, text->len);
    if (strcmp(tag, "un") == 0 || strcmp(tag, "er") == 0)
        return value_builder_add(builder, expr_from_value(*tag == 'u' ? VALUE_OF_UNDEFINED : VALUE_OF_ERROR));
    Value value = number_or_time(tag, text->str);
    if (value.type == VALUE_ERROR)
        return value_builder_fail(builder, "the text is not the number or time that its element calls for");
    return value_builder_add(builder, expr_from_value(value));
}

static void on_start(void *data, const char *tag, const char **properties)
{
    XmlDecoder *decoder = data;
    decoder->depth++;
    g_string_truncate(decoder->text, 0);
    if (decoder->builder.error == NULL && !open_element(&decoder->builder, tag, properties))
        XML_StopParser(decoder->parser, XML_FALSE);
}

static void on_end(void *data, const char *tag)
{
    XmlDecoder *decoder = data;
    if (decoder->depth == 0)
        value_builder_fail(&decoder->builder, "expected '</c>'");
    decoder->depth--;
    if (decoder->builder.error != NULL || !close_element(&decoder->builder, tag, decoder->text))
        XML_StopParser(decoder->parser, XML_FALSE);
}

static void on_text(void *data, const char *text, int length)
{
    g_string_append_len(((XmlDecoder *)data)->text, text, length);
}

static XmlDecoder *decoder_new(void)
{
    XmlDecoder *decoder = g_new0(XmlDecoder, 1);
    decoder->parser = XML_ParserCreate(NULL);
    if (decoder->parser == NULL || XML_Parse(decoder->parser, ROOT, strlen(ROOT), XML_FALSE) != XML_STATUS_OK)
        g_error("no memory for an XML parser");
    decoder->consumed = strlen(ROOT);
    XML_SetUserData(decoder->parser, decoder);
    XML_SetElementHandler(decoder->parser, on_start, on_end);
    XML_SetCharacterDataHandler(decoder->parser, on_text);
    decoder->text = g_string_new(NULL);
    value_builder_init(&decoder->builder);
    return decoder;
}

static void decoder_free(void *data)
{
    XmlDecoder *decoder = data;
    XML_ParserFree(decoder->parser);
    g_string_free(decoder->text, TRUE);
    value_builder_clear(&decoder->builder);
    g_free(decoder);
}

static bool decode(void **data, const char *text, size_t length, DecodedAttribute *attribute, GError **error)
{
    XmlDecoder *decoder = *data != NULL ? *data : (*data = decoder_new());
    if (XML_Parse(decoder->parser, text, (int)length, XML_FALSE) != XML_STATUS_OK)
        value_builder_fail(&decoder->builder, XML_ErrorString(XML_GetErrorCode(decoder->parser)));
    else if (decoder->depth > 0)
        value_builder_fail(&decoder->builder, "the text ends within an attribute");
    if (value_builder_finish(&decoder->builder, attribute, error)) {
        decoder->consumed += length;
        return true;
    }
    XML_Index fault = XML_GetCurrentByteIndex(decoder->parser) - (XML_Index)decoder->consumed;
    attribute->error_offset = CLAMP(fault, 0, (XML_Index)length);
    g_clear_pointer(data, decoder_free);
    return false;
}

/* Past the tag, comment or other markup that starts here; NULL if the text ends first. */
static const char *markup_end(const char *text, const char *end)
{
    if (end - text > 1 && text[1] == '!') {
        const char *closer = starts_with(text, end, "<!--")  ? "-->"
                             : starts_with(text, end, "<![") ? "]]>"
                                                             : ">";
        const char *found = memmem(text, end - text, closer, strlen(closer));
        return found != NULL ? found + strlen(closer) : NULL;
    }
    for (; text < end && *text != '>'; text++)
        if ((*text == '"' || *text == '\'') && (text = memchr(text + 1, *text, end - text - 1)) == NULL)
            return NULL;
    return text < end ? text + 1 : NULL;
}

static bool is_tag(const char *text, const char *end, const char *start)
{
    return starts_with(text, end, start) && !g_ascii_isalnum(text[strlen(start)]);
}

static ScanStep between_ads(Scan *scan)
{
    ScanStep step;
    if (scan_filler(scan, &step))
        return step;
    const char *tag = scan->cursor, *end = *tag == '<' ? markup_end(tag, scan->end) : tag;
    if (end == NULL)
        return scan->ended ? scan_fail(scan, tag, "the tag is not closed") : STEP_NEEDS_TEXT;
    bool is_ad = is_tag(tag, end, "<c");
    if (!is_ad && !is_tag(tag, end, "<classads") && !is_tag(tag, end, "</classads") &&
        !starts_with(tag, end, "<?") && !starts_with(tag, end, "<!"))
        return scan_fail(scan, tag, "expected '<c>' to begin an ad");
    scan_move(scan, end);
    return is_ad && end[-2] != '/' ? STEP_AD_BEGINS : STEP_ON;
}

static ScanStep within_ad(Scan *scan)
{
    size_t depth = 0;
    const char *tag, *end = scan->cursor;
    while ((tag = memchr(end, '<', scan->end - end)) != NULL && (end = markup_end(tag, scan->end)) != NULL) {
        if (tag[1] == '!' || tag[1] == '?')
            continue;
        if (tag[1] == '/' && depth == 0) {
            if (!is_tag(tag, end, "</c"))
                return scan_fail(scan, tag, "expected '</c>'");
            scan_move(scan, end);
            return STEP_AD_ENDS;
        }
        depth = tag[1] == '/' ? depth - 1 : depth + (end[-2] != '/');
        if (depth == 0)
            return ad_cache_add_piece(scan, end);
    }
    return scan_unclosed_ad(scan, "</c>");
}

const Dialect xml_dialect = {
    .between_ads = between_ads,
    .within_ad = within_ad,
    .terminator = '>',
    .name_end = '>',
    .is_markup = true,
    .gaps = (const char *const[]){"\n<c>", NULL},
    .decode = decode,
    .decoder_free = decoder_free,
};
