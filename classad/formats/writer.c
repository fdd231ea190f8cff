/* The text of a base ad is made once, and each ad on it prints only what it changes. */
#include "classad/formats/writer.h"

#include "classad/formats/attribute-text.h"

#include <string.h>

enum {
    MOST_KEPT_BYTES = 4 << 20,
};

typedef struct {
    const char *opening, *between_ads, *closing;
    const char *ad_opening, *before_attribute, *ad_closing;
    bool commas; /* whether the first byte of before_attribute is left out before the first */
    void (*print)(GString *out, const Name *name, const Expr *value);
} FormatStyle;

static const FormatStyle styles[] = {
    [AD_FORMAT_LONG] = {"", "", "", "", "\n", "\n\n", true, long_attribute_print},
    [AD_FORMAT_BRACKETED] = {"{\n", ",\n", "}\n", "[", "; ", " ]\n", true, bracketed_attribute_print},
    [AD_FORMAT_JSON] = {"[\n", ",\n", "]\n", "{", ",\n  ", "\n}\n", true, json_attribute_print},
    [AD_FORMAT_JSON_LINES] = {"", "", "", "{", ", ", " }\n", true, json_line_attribute_print},
    [AD_FORMAT_XML] = {"<?xml version=\"1.0\"?>\n<!DOCTYPE classads SYSTEM \"classads.dtd\">\n<classads>\n",
                       "", "</classads>\n", "<c>", "\n    ", "\n</c>\n\n", false, xml_attribute_print},
};

typedef struct {
    const Ad *ad;
    GString *text;
    size_t starts[]; /* of each attribute, and the end */
} BaseText;

struct AdWriter {
    const FormatStyle *style;
    GString *out;
    GHashTable *bases; /* from an ad to its BaseText */
    size_t kept_bytes;
    bool any_ad;
    bool skips_comma;
};

static void base_text_free(gpointer data)
{
    BaseText *base = data;
    ad_unref(base->ad);
    g_string_free(base->text, TRUE);
    g_free(base);
}

AdWriter *ad_writer_new(AdFormat format, GString *out)
{
    AdWriter writer = {&styles[format], out,
                       .bases = g_hash_table_new_full(NULL, NULL, NULL, base_text_free)};
    g_string_append(out, writer.style->opening);
    return g_memdup2(&writer, sizeof writer);
}

void ad_writer_end(AdWriter *writer)
{
    g_string_append(writer->out, writer->style->closing);
    g_hash_table_unref(writer->bases);
    g_free(writer);
}

static const BaseText *base_text(AdWriter *writer, const Ad *ad)
{
    BaseText *base = g_hash_table_lookup(writer->bases, ad);
    if (base != NULL)
        return base;
    if (writer->kept_bytes > MOST_KEPT_BYTES) {
        g_hash_table_remove_all(writer->bases);
        writer->kept_bytes = 0;
    }
    base = g_malloc(sizeof(BaseText) + (ad->count + 1) * sizeof(size_t));
    base->ad = ad_ref(ad);
    base->text = g_string_new(NULL);
    base->starts[0] = 0;
    for (uint32_t i = 0; i < ad->count; i++) {
        g_string_append(base->text, writer->style->before_attribute);
        writer->style->print(base->text, ad->layout->names[i], ad->values[i]);
        base->starts[i + 1] = base->text->len;
    }
    writer->kept_bytes += base->text->allocated_len;
    g_hash_table_insert(writer->bases, (gpointer)ad, base);
    return base;
}

static void append_from_base(AdWriter *writer, const BaseText *base, size_t first, size_t end)
{
    if (first >= end)
        return;
    size_t start = base->starts[first] + writer->skips_comma;
    g_string_append_len(writer->out, base->text->str + start, (gssize)(base->starts[end] - start));
    writer->skips_comma = false;
}

static void append_own(AdWriter *writer, const Name *name, const Expr *value)
{
    g_string_append(writer->out, writer->style->before_attribute + writer->skips_comma);
    writer->style->print(writer->out, name, value);
    writer->skips_comma = false;
}

static void append_delta(AdWriter *writer, const Ad *ad)
{
    const BaseText *base = base_text(writer, ad->base);
    const AdLayout *layout = ad->base->layout;
    size_t next = 0;
    for (uint32_t i = 0; i < ad->count; i++) {
        const Name *name = ad->layout->names[i];
        int found = ad_layout_find(layout, name);
        if (found >= 0 ? ad->values[i] == ad->base->values[found] && name == layout->names[found]
                       : ad->values[i] == NULL)
            continue;
        size_t place = found >= 0 ? (size_t)found : ad_layout_count_before(layout, name);
        append_from_base(writer, base, next, place);
        next = place + (found >= 0);
        if (ad->values[i] != NULL)
            append_own(writer, name, ad->values[i]);
    }
    append_from_base(writer, base, next, layout->count);
}

void ad_writer_add(AdWriter *writer, const Ad *ad)
{
    const FormatStyle *style = writer->style;
    if (writer->any_ad)
        g_string_append(writer->out, style->between_ads);
    writer->any_ad = true;
    writer->skips_comma = style->commas;
    g_string_append(writer->out, style->ad_opening);
    if (ad->base != NULL)
        append_delta(writer, ad);
    else
        append_from_base(writer, base_text(writer, ad), 0, ad->count);
    g_string_append(writer->out, style->ad_closing);
}
