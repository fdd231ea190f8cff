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
    Nest nest;
} Decoder;

static const char *property(const char **properties, const char *name)
{
    for (; *properties != NULL; properties += 2)
        if (strcmp(*properties, name) == 0)
            return properties[1];
    return "";
}

static bool open_element(Nest *nest, const char *tag, const char **properties)
{
    static const char *const leaves[] = {"s", "i", "r", "e", "un", "er", "at", "rt", NULL};
    if (strcmp(tag, "a") == 0)
        return nest_name(nest, property(properties, "n"), strlen(property(properties, "n")));
    if (strcmp(tag, "b") == 0)
        return nest_add(nest,
                        expr_from_value(value_boolean(g_ascii_tolower(*property(properties, "v")) == 't')));
    if (strcmp(tag, "l") == 0 || strcmp(tag, "c") == 0)
        return nest_open(nest, *tag == 'l' ? EXPR_LIST : EXPR_AD);
    return g_strv_contains(leaves, tag) || nest_fail(nest, "ClassAd XML has no such element");
}

/* The text is that of a bracketed string, but its quotes are bare and a last backslash is itself. */
static bool add_string(Nest *nest, const GString *text)
{
    if (memchr(text->str, '\\', text->len) == NULL)
        return nest_add_string(nest, text->str, text->len);
    g_autoptr(GString) source = g_string_new("\"");
    for (const char *byte = text->str; *byte != '\0'; byte++) {
        if (*byte == '\\' && byte[1] != '\0')
            g_string_append_c(source, *byte++);
        else if (*byte == '\\' || *byte == '"')
            g_string_append_c(source, '\\');
        g_string_append_c(source, *byte);
    }
    g_string_append_c(source, '"');
    return nest_add_source(nest, source->str, source->len);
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

static bool close_element(Nest *nest, const char *tag, GString *text)
{
    if (strcmp(tag, "s") == 0)
        return add_string(nest, text);
    if (strcmp(tag, "a") == 0 || strcmp(tag, "b") == 0)
        return true;
    if (strcmp(tag, "l") == 0 || strcmp(tag, "c") == 0)
        return nest_close(nest);
    if (strcmp(tag, "e") == 0)
        return nest_add_source(nest, text->str, text->len);
    if (strcmp(tag, "un") == 0 || strcmp(tag, "er") == 0)
        return nest_add(nest, expr_from_value(*tag == 'u' ? VALUE_OF_UNDEFINED : VALUE_OF_ERROR));
    Value value = number_or_time(tag, text->str);
    if (value.type == VALUE_ERROR)
        return nest_fail(nest, "the text is not the number or time that its element calls for");
    return nest_add(nest, expr_from_value(value));
}

static void on_start(void *data, const char *tag, const char **properties)
{
    Decoder *decoder = data;
    decoder->depth++;
    g_string_truncate(decoder->text, 0);
    if (decoder->nest.error == NULL && !open_element(&decoder->nest, tag, properties))
        XML_StopParser(decoder->parser, XML_FALSE);
}

static void on_end(void *data, const char *tag)
{
    Decoder *decoder = data;
    if (decoder->depth == 0)
        nest_fail(&decoder->nest, "expected '</c>'");
    decoder->depth--;
    if (decoder->nest.error != NULL || !close_element(&decoder->nest, tag, decoder->text))
        XML_StopParser(decoder->parser, XML_FALSE);
}

static void on_text(void *data, const char *text, int length)
{
    g_string_append_len(((Decoder *)data)->text, text, length);
}

static Decoder *decoder_new(void)
{
    Decoder *decoder = g_new0(Decoder, 1);
    decoder->parser = XML_ParserCreate(NULL);
    if (decoder->parser == NULL || XML_Parse(decoder->parser, ROOT, strlen(ROOT), XML_FALSE) != XML_STATUS_OK)
        g_error("no memory for an XML parser");
    decoder->consumed = strlen(ROOT);
    XML_SetUserData(decoder->parser, decoder);
    XML_SetElementHandler(decoder->parser, on_start, on_end);
    XML_SetCharacterDataHandler(decoder->parser, on_text);
    decoder->text = g_string_new(NULL);
    nest_init(&decoder->nest);
    return decoder;
}

static void decoder_free(void *data)
{
    Decoder *decoder = data;
    XML_ParserFree(decoder->parser);
    g_string_free(decoder->text, TRUE);
    nest_clear(&decoder->nest);
    g_free(decoder);
}

static bool decode(void **data, const char *text, size_t length, Attribute *attribute, GError **error)
{
    Decoder *decoder = *data != NULL ? *data : (*data = decoder_new());
    if (XML_Parse(decoder->parser, text, (int)length, XML_FALSE) != XML_STATUS_OK)
        nest_fail(&decoder->nest, XML_ErrorString(XML_GetErrorCode(decoder->parser)));
    else if (decoder->depth > 0)
        nest_fail(&decoder->nest, "the text ends within an attribute");
    if (nest_finish(&decoder->nest, attribute, error)) {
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

static Step between_ads(Scan *scan)
{
    Step step;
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

static Step within_ad(Scan *scan)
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
