/* The readers of every ad format, and the writers: what one writes must read again. */
#include "classad/formats/reader.h"
#include "classad/formats/writer.h"
#include "tests/fuzz/fuzz.h"

#include <string.h>

/* The long form has no way to write some strings, nor XML some names. */
static bool must_read_back(const GString *text, AdFormat format)
{
    for (size_t i = 0; format == AD_FORMAT_XML && i < text->len; i++)
        if (!g_ascii_isprint(text->str[i]) && text->str[i] != '\n')
            return false;
    return format != AD_FORMAT_LONG || strpbrk(text->str, "\\\r") == NULL;
}

static void write_and_read(const GPtrArray *ads, AdFormat format)
{
    g_autoptr(GString) text = g_string_new(NULL);
    AdWriter *writer = ad_writer_new(format, text);
    for (guint i = 0; i < ads->len; i++)
        ad_writer_add(writer, ads->pdata[i]);
    ad_writer_end(writer);
    g_autoptr(GPtrArray) again = ad_array_new();
    g_autoptr(GError) error = NULL;
    if (!ads_read_text("written", text->str, text->len, ads_collect, again, &error) &&
        must_read_back(text, format) && !g_error_matches(error, CLASSAD_ERROR, CLASSAD_ERROR_LIMIT))
        g_error("%s in:\n%s", error->message, text->str);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    g_autoptr(GPtrArray) ads = ad_array_new();
    g_autoptr(GError) error = NULL;
    bool read = ads_read_text("input", (const char *)data, size, ads_collect, ads, &error);
    g_assert_true(read == (error == NULL));
    for (AdFormat format = AD_FORMAT_LONG; read && format <= AD_FORMAT_XML; format++)
        write_and_read(ads, format);
    return 0;
}
