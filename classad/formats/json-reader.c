/* JSON: an object for each ad, in an array or one after another. yajl decodes each new member. */
#include "classad/formats/value-builder.h"

#include <string.h>
#include <yajl/yajl_parse.h>

#define EXPR_END_AS_WRITTEN ")\\/\""

static const Punctuation punctuation = {'[', ']', '{', '}', ','};

typedef struct {
    yajl_handle parser;
    GString *object; /* the member, in braces */
    size_t depth;    /* of objects */
    Nest nest;
} Decoder;

static int on_null(void *data)
{
    return nest_add(&((Decoder *)data)->nest, expr_from_value(VALUE_OF_UNDEFINED));
}

static int on_boolean(void *data, int truth)
{
    return nest_add(&((Decoder *)data)->nest, expr_from_value(value_boolean(truth)));
}

static int on_number(void *data, const char *text, size_t length)
{
    return nest_add_source(&((Decoder *)data)->nest, text, length);
}

/* HTCondor escapes the slashes around an expression, and jq and its like drop those escapes. Without them,
 * the text is a string unless it holds what HTCondor would have wrapped: an expression that is no literal. */
static int on_string(void *data, const unsigned char *bytes, size_t length)
{
    Decoder *decoder = data;
    const char *text = (const char *)bytes, *end = text + length;
    if (!starts_with(text, end, JSON_EXPR_START) ||
        !starts_with(end - strlen(JSON_EXPR_END), end, JSON_EXPR_END))
        return nest_add_string(&decoder->nest, text, length);
    const char *source = text + strlen(JSON_EXPR_START);
    size_t source_length = length - strlen(JSON_EXPR_START JSON_EXPR_END);
    const char *written_end = decoder->object->str + yajl_get_bytes_consumed(decoder->parser);
    if (starts_with(written_end - strlen(EXPR_END_AS_WRITTEN), written_end, EXPR_END_AS_WRITTEN))
        return nest_add_source(&decoder->nest, source, source_length);
    g_autoptr(ConstExpr) expr = expr_parse(source, source_length, SYNTAX_NEW, NULL, NULL);
    if (expr == NULL || expr_kind(expr) == EXPR_LITERAL)
        return nest_add_string(&decoder->nest, text, length);
    return nest_add(&decoder->nest, g_steal_pointer(&expr));
}

static int on_key(void *data, const unsigned char *bytes, size_t length)
{
    return nest_name(&((Decoder *)data)->nest, (const char *)bytes, length);
}

static int on_object(void *data)
{
    Decoder *decoder = data;
    return decoder->depth++ == 0 || nest_open(&decoder->nest, EXPR_AD);
}

static int on_object_end(void *data)
{
    Decoder *decoder = data;
    return --decoder->depth == 0 || nest_close(&decoder->nest);
}

static int on_array(void *data)
{
    return nest_open(&((Decoder *)data)->nest, EXPR_LIST);
}

static int on_array_end(void *data)
{
    return nest_close(&((Decoder *)data)->nest);
}

static Decoder *decoder_new(void)
{
    static const yajl_callbacks callbacks = {
        .yajl_null = on_null,
        .yajl_boolean = on_boolean,
        .yajl_number = on_number,
        .yajl_string = on_string,
        .yajl_start_map = on_object,
        .yajl_map_key = on_key,
        .yajl_end_map = on_object_end,
        .yajl_start_array = on_array,
        .yajl_end_array = on_array_end,
    };
    Decoder *decoder = g_new0(Decoder, 1);
    decoder->parser = yajl_alloc(&callbacks, NULL, decoder);
    yajl_config(decoder->parser, yajl_allow_multiple_values, 1);
    /* A ClassAd string is bytes, and HTCondor writes them as they are. */
    yajl_config(decoder->parser, yajl_dont_validate_strings, 1);
    decoder->object = g_string_new("{");
    nest_init(&decoder->nest);
    return decoder;
}

static void decoder_free(void *data)
{
    Decoder *decoder = data;
    yajl_free(decoder->parser);
    g_string_free(decoder->object, TRUE);
    nest_clear(&decoder->nest);
    g_free(decoder);
}

static void fail_as_parser_says(Decoder *decoder)
{
    char *message = (char *)yajl_get_error(decoder->parser, 0, NULL, 0);
    const char *kind_end = strchr(g_strchomp(message), ':');
    nest_fail(&decoder->nest, kind_end != NULL ? kind_end + strlen(": ") : message);
    yajl_free_error(decoder->parser, (unsigned char *)message);
}

static bool decode(void **data, const char *text, size_t length, Attribute *attribute, GError **error)
{
    Decoder *decoder = *data != NULL ? *data : (*data = decoder_new());
    GString *object = g_string_truncate(decoder->object, 1);
    g_string_append_len(object, text, (gssize)length - (text[length - 1] == punctuation.separator));
    g_string_append_c(object, '}');
    if (yajl_parse(decoder->parser, (const unsigned char *)object->str, object->len) != yajl_status_ok)
        fail_as_parser_says(decoder);
    else if (decoder->depth > 0)
        nest_fail(&decoder->nest, "the text ends within a value");
    if (nest_finish(&decoder->nest, attribute, error))
        return true;
    /* The last byte read, not counting our brace. */
    attribute->error_offset = MAX(yajl_get_bytes_consumed(decoder->parser), 2) - 2;
    g_clear_pointer(data, decoder_free);
    return false;
}

static Step between_ads(Scan *scan)
{
    return enclosed_between_ads(scan, &punctuation);
}

static Step within_ad(Scan *scan)
{
    return enclosed_within_ad(scan, &punctuation);
}

const Dialect json_dialect = {
    .between_ads = between_ads,
    .within_ad = within_ad,
    .terminator = ',',
    .name_end = ':',
    .gaps = (const char *const[]){"\n{", "\n  {", "\n    {", NULL},
    .decode = decode,
    .decoder_free = decoder_free,
};
