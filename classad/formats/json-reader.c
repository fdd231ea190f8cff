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
    ValueBuilder builder;
} JsonDecoder;

static int on_null(void *data)
{
    return value_builder_add(&((JsonDecoder *)data)->builder, expr_from_value(VALUE_OF_UNDEFINED));
}

static int on_boolean(void *data, int truth)
{
    return value_builder_add(&((JsonDecoder *)data)->builder, expr_from_value(value_boolean(truth)));
}

static int on_number(void *data, const char *text, size_t length)
{
    return value_builder_add_source(&((JsonDecoder *)data)->builder, text, length);
}

/* HTCondor escapes the slashes around an expression, and jq and its like drop those escapes. Without them,
 * the text is a string unless it holds what HTCondor would have wrapped: an expression that is no literal. */
static int on_string(void *data, const unsigned char *bytes, size_t length)
{
    JsonDecoder *decoder = data;
    const char *text = (const char *)bytes, *end = text + length;
    if (!starts_with(text, end, JSON_EXPR_START) ||
        !starts_with(end - strlen(JSON_EXPR_END), end, JSON_EXPR_END))
        return value_builder_add_string(&decoder->builder, text, length);
    const char *source = text + strlen(JSON_EXPR_START);
    size_t source_length = length - strlen(JSON_EXPR_START JSON_EXPR_END);
    const char *written_end = decoder->object->str + yajl_get_bytes_consumed(decoder->parser);
    if (starts_with(written_end - strlen(EXPR_END_AS_WRITTEN), written_end, EXPR_END_AS_WRITTEN))
        return value_builder_add_source(&decoder->builder, source, source_length);
    g_autoptr(ConstExpr) expr = expr_parse(source, source_length, SYNTAX_NEW, NULL, NULL);
    if (expr == NULL || expr_kind(expr) == EXPR_LITERAL)
        return value_builder_add_string(&decoder->builder, text, length);
    return value_builder_add(&decoder->builder, g_steal_pointer(&expr));
}

static int on_key(void *data, const unsigned char *bytes, size_t length)
{
    return value_builder_name(&((JsonDecoder *)data)->builder, (const char *)bytes, length);
}

static int on_object(void *data)
{
    JsonDecoder *decoder = data;
    return decoder->depth++ == 0 || value_builder_open(&decoder->builder, EXPR_AD);
}

static int on_object_end(void *data)
{
    JsonDecoder *decoder = data;
    return --decoder->depth == 0 || value_builder_close(&decoder->builder);
}

static int on_array(void *data)
{
    return value_builder_open(&((JsonDecoder *)data)->builder, EXPR_LIST);
}

static int on_array_end(void *data)
{
    return value_builder_close(&((JsonDecoder *)data)->builder);
}

static JsonDecoder *decoder_new(void)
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
    JsonDecoder *decoder = g_new0(JsonDecoder, 1);
    decoder->parser = yajl_alloc(&callbacks, NULL, decoder);
    yajl_config(decoder->parser, yajl_allow_multiple_values, 1);
    /* A ClassAd string is bytes, and HTCondor writes them as they are. */
    yajl_config(decoder->parser, yajl_dont_validate_strings, 1);
    decoder->object = g_string_new("{");
    value_builder_init(&decoder->builder);
    return decoder;
}

static void decoder_free(void *data)
{
    JsonDecoder *decoder = data;
    yajl_free(decoder->parser);
    g_string_free(decoder->object, TRUE);
    value_builder_clear(&decoder->builder);
    g_free(decoder);
}

static void fail_as_parser_says(JsonDecoder *decoder)
{
    char *message = (char *)yajl_get_error(decoder->parser, 0, NULL, 0);
    const char *kind_end = strchr(g_strchomp(message), ':');
    value_builder_fail(&decoder->builder, kind_end != NULL ? kind_end + strlen(": ") : message);
    yajl_free_error(decoder->parser, (unsigned char *)message);
}

static bool decode(void **data, const char *text, size_t length, DecodedAttribute *attribute, GError **error)
{
    JsonDecoder *decoder = *data != NULL ? *data : (*data = decoder_new());
    GString *object = g_string_truncate(decoder->object, 1);
    g_string_append_len(object, text, (gssize)length - (text[length - 1] == punctuation.separator));
    g_string_append_c(object, '}');
    if (yajl_parse(decoder->parser, (const unsigned char *)object->str, object->len) != yajl_status_ok)
        fail_as_parser_says(decoder);
    else if (decoder->depth > 0)
        value_builder_fail(&decoder->builder, "the text ends within a value");
    if (value_builder_finish(&decoder->builder, attribute, error))
        return true;
    /* The last byte read, not counting our brace. */
    attribute->error_offset = MAX(yajl_get_bytes_consumed(decoder->parser), 2) - 2;
    g_clear_pointer(data, decoder_free);
    return false;
}

const Dialect json_dialect = {
    .between_ads = enclosed_between_ads,
    .within_ad = enclosed_within_ad,
    .punctuation = &punctuation,
    .terminator = ',',
    .name_end = ':',
    .gaps = (const char *const[]){"\n{", "\n  {", "\n    {", NULL},
    .decode = decode,
    .decoder_free = decoder_free,
};
