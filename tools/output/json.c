#include "tools/output/json.h"

#include "classad/formats/attribute-text.h"
#include "tools/output/output.h"

#include <math.h>
#include <string.h>
#include <yajl/yajl_gen.h>

enum {
    BLOCK_BYTES = 1 << 16,
};

struct Json {
    yajl_gen generator;
    GString *out;
    bool prints; /* `out` is a buffer of standard output */
    bool closes_object;
};

static void collect(void *data, const char *bytes, size_t length)
{
    Json *json = data;
    if (json->prints && json->out->len >= BLOCK_BYTES)
        output_drain(json->out);
    g_string_append_len(json->out, bytes, (gssize)length);
}

Json *json_new_string(GString *out, bool indented)
{
    Json *json = g_new(Json, 1);
    *json = (Json){.generator = yajl_gen_alloc(NULL), .out = out};
    yajl_gen_config(json->generator, yajl_gen_print_callback, collect, json);
    yajl_gen_config(json->generator, yajl_gen_beautify, indented);
    yajl_gen_config(json->generator, yajl_gen_indent_string, "  ");
    return json;
}

Json *json_new(void)
{
    Json *json = json_new_string(g_string_new(NULL), true);
    json->prints = true;
    return json;
}

Json *json_new_object(void)
{
    Json *json = json_new();
    json->closes_object = true;
    json_begin_object(json, NULL);
    return json;
}

void json_free(Json *json)
{
    if (json == NULL)
        return;
    if (json->closes_object)
        json_end_object(json);
    if (json->out->len > 0 && json->out->str[json->out->len - 1] != '\n')
        g_string_append_c(json->out, '\n');
    if (json->prints) {
        output_drain(json->out);
        g_string_free(json->out, true);
    }
    yajl_gen_free(json->generator);
    g_free(json);
}

static void write_text(Json *json, const char *text)
{
    g_autofree char *repaired = utf8_repair(text, strlen(text));
    const char *valid = repaired ? repaired : text;
    yajl_gen_string(json->generator, (const unsigned char *)valid, strlen(valid));
}

static yajl_gen after_key(Json *json, const char *key)
{
    if (key != NULL)
        write_text(json, key);
    return json->generator;
}

void json_begin_object(Json *json, const char *key)
{
    yajl_gen_map_open(after_key(json, key));
}

void json_end_object(Json *json)
{
    yajl_gen_map_close(json->generator);
}

void json_begin_array(Json *json, const char *key)
{
    yajl_gen_array_open(after_key(json, key));
}

void json_end_array(Json *json)
{
    yajl_gen_array_close(json->generator);
}

void json_string(Json *json, const char *key, const char *value)
{
    yajl_gen generator = after_key(json, key);
    if (value == NULL)
        yajl_gen_null(generator);
    else
        write_text(json, value);
}

void json_integer(Json *json, const char *key, int64_t value)
{
    yajl_gen_integer(after_key(json, key), value);
}

void json_real(Json *json, const char *key, double value)
{
    if (!isfinite(value)) {
        json_string(json, key, NULL);
        return;
    }
    /* Most figures are whole, and printf is slow on reals. */
    if (fabs(value) < 1e15 && value == trunc(value)) {
        json_integer(json, key, (int64_t)value);
        return;
    }
    /* yajl's own twenty digits would print 0.1 as 0.10000000000000000555. */
    char text[G_ASCII_DTOSTR_BUF_SIZE];
    g_ascii_formatd(text, sizeof text, "%.15g", value);
    json_raw(json, key, text, strlen(text));
}

void json_boolean(Json *json, const char *key, bool value)
{
    yajl_gen_bool(after_key(json, key), value);
}

void json_value(Json *json, const char *key, Value value)
{
    if (value.type == VALUE_INTEGER)
        json_integer(json, key, value.integer);
    else if (value.type == VALUE_REAL)
        json_real(json, key, value.real);
    else if (value.type == VALUE_BOOLEAN)
        json_boolean(json, key, value.integer);
    else
        json_string(json, key, value.type == VALUE_STRING ? value.string : NULL);
}

void json_raw(Json *json, const char *key, const char *text, size_t length)
{
    yajl_gen_number(after_key(json, key), text, length);
}
