#include "classad/formats/arguments.h"

#include "classad/formats/reader.h"

#include <string.h>

const Expr *expr_parse_located(const char *source, size_t line, const char *text, size_t start,
                               GError **error)
{
    size_t offset = 0;
    const Expr *expr = expr_parse(text + start, strlen(text + start), SYNTAX_NEW, &offset, error);
    if (expr != NULL)
        return expr;
    size_t column = 1;
    for (size_t i = 0; i < start + offset; i++) {
        line += text[i] == '\n';
        column = text[i] == '\n' ? 1 : column + 1;
    }
    g_prefix_error(error, "%s:%zu:%zu: ", source, line, column);
    return NULL;
}

static bool keep_only_ad(const Ad *ad, G_GNUC_UNUSED size_t line, void *data, GError **error)
{
    const Ad **kept = data;
    if (*kept == NULL) {
        *kept = ad;
        return true;
    }
    ad_unref(ad);
    g_set_error(error, CLASSAD_ERROR, CLASSAD_ERROR_INVALID,
                "a second ad starts here, but only one is wanted");
    return false;
}

const Ad *ad_read_one(const char *source, const char *text, GError **error)
{
    /* In a file, [] is JSON's empty list of ads. */
    g_autoptr(ConstAd) ad = text != NULL ? ad_parse(text, strlen(text), NULL, NULL) : NULL;
    if (ad == NULL && !(text != NULL ? ads_read_text(source, text, strlen(text), keep_only_ad, &ad, error)
                                     : ads_read_file(source, keep_only_ad, &ad, error)))
        return NULL;
    if (ad == NULL)
        g_set_error(error, CLASSAD_ERROR, CLASSAD_ERROR_INVALID, "%s: there is no ad in it", source);
    return g_steal_pointer(&ad);
}
