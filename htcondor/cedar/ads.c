#include "htcondor/cedar/ads.h"

#include <stdlib.h>
#include <string.h>

/* Stands before a secret on a connection that encrypts nothing else. */
#define SECRET_MARKER "ZKM"

static bool starts_with_name(const char *line, const char *name)
{
    size_t length = strlen(name);
    return g_ascii_strncasecmp(line, name, length) == 0 && !g_ascii_isalnum(line[length]) &&
           line[length] != '_';
}

static inline bool is_secret(const char *line)
{
    static const char *const names[] = {"Capability",  "ChildClaimIds", "ClaimId",
                                        "ClaimIdList", "ClaimIds",      "TransferKey"};
    switch (line[0] | ' ') {
    case '_' | ' ':
        return g_ascii_strncasecmp(line, "_condor_priv", strlen("_condor_priv")) == 0;
    case 'c':
        if ((line[1] | ' ') != 'a' && (line[1] | ' ') != 'h' && (line[1] | ' ') != 'l')
            return false;
        break;
    case 't':
        if ((line[1] | ' ') != 'r')
            return false;
        break;
    default:
        /* HTCondor starts each line with a plain name. Anything else might spell one of these. */
        return line[0] != '\0' && !g_ascii_isalpha(line[0]);
    }
    for (size_t i = 0; i < G_N_ELEMENTS(names); i++)
        if (starts_with_name(line, names[i]))
            return true;
    return false;
}

/* A line whose name is at fault is left out. A schedd's own ad has some with users' names in them. */
static bool add_as_error(AdCache *cache, const char *line)
{
    const char *equals = strchr(line, '=');
    if (equals == NULL)
        return false;
    g_autofree char *replacement = g_strdup_printf("%.*s= error", (int)(equals - line), line);
    ad_cache_add(cache, replacement, strlen(replacement), NULL, NULL);
    return true;
}

static bool read_attribute(CedarStream *stream, AdCache *cache, AdManner manner)
{
    size_t length = 0;
    const char *line = cedar_get_string(stream, &length);
    if (length == strlen(SECRET_MARKER) && g_str_equal(line, SECRET_MARKER))
        line = cedar_get_string(stream, &length);
    if (!(manner & AD_WITH_SECRETS) && is_secret(line))
        return true;
    return (length > 0 && (ad_cache_add(cache, line, length, NULL, NULL) || add_as_error(cache, line))) ||
           cedar_fail(stream, CEDAR_ERROR_PROTOCOL, "an ad holds something other than attributes");
}

const Ad *cedar_get_ad(CedarStream *stream, AdCache *cache, AdManner manner)
{
    g_autoptr(AdCache) own_cache = cache == NULL ? ad_cache_new(SYNTAX_OLD) : NULL;
    cache = cache != NULL ? cache : own_cache;
    int64_t count = cedar_get_integer(stream);
    if (count < 0 || count > CEDAR_MAX_ATTRIBUTES)
        cedar_fail(stream, CEDAR_ERROR_PROTOCOL, "an ad has more than %d attributes", CEDAR_MAX_ATTRIBUTES);
    for (int64_t i = 0; i < count && read_attribute(stream, cache, manner); i++)
        ;
    if (!(manner & AD_WITHOUT_TYPES)) {
        cedar_get_string(stream, NULL);
        cedar_get_string(stream, NULL);
    }
    if (!cedar_check(stream, NULL))
        ad_cache_drop_ad(cache);
    return ad_cache_end_ad(cache);
}

static void free_text(gpointer text)
{
    g_string_free(text, true);
}

GHashTable *cedar_texts_new(void)
{
    return g_hash_table_new_full(NULL, NULL, (GDestroyNotify)expr_unref, free_text);
}

static void append_expr(GString *line, const Expr *expr, GHashTable *texts)
{
    if (texts == NULL || !expr_is_node(expr)) {
        expr_print(line, expr, SYNTAX_OLD);
        return;
    }
    GString *text = g_hash_table_lookup(texts, expr);
    if (text == NULL) {
        text = g_string_new(NULL);
        expr_print(text, expr, SYNTAX_OLD);
        g_hash_table_insert(texts, (gpointer)expr_ref(expr), text);
    }
    g_string_append_len(line, text->str, (gssize)text->len);
}

void cedar_put_ad(CedarStream *stream, const Ad *ad, GHashTable *texts, AdManner manner)
{
    g_autoptr(GString) line = g_string_sized_new(256);
    const Name *name;
    const Expr *expr;
    cedar_put_integer(stream, (int64_t)ad_size(ad));
    for (AdIter iter = {.ad = ad}; ad_iter_next(&iter, &name, &expr);) {
        g_string_set_size(line, name->length + strlen(" = "));
        memcpy(mempcpy(line->str, name->text, name->length), " = ", sizeof " = ");
        append_expr(line, expr, texts);
        cedar_put_text(stream, line->str, line->len);
    }
    if (!(manner & AD_WITHOUT_TYPES)) {
        cedar_put_string(stream, "");
        cedar_put_string(stream, "");
    }
}

const Ad *cedar_get_last_ad(CedarStream *stream)
{
    const Ad *ad = cedar_get_ad(stream, NULL, AD_PUBLIC);
    cedar_get_end(stream);
    return ad;
}

void cedar_put_last_ad(CedarStream *stream, AdBuilder *builder)
{
    g_autoptr(ConstAd) ad = ad_builder_end(builder);
    cedar_put_ad(stream, ad, NULL, AD_PUBLIC);
    cedar_put_end(stream);
}

static int compare_names(gconstpointer a, gconstpointer b)
{
    return strcmp(literal_text(*(const Ad *const *)a, NAME("Name")),
                  literal_text(*(const Ad *const *)b, NAME("Name")));
}

void cedar_sort_by_name(GPtrArray *ads)
{
    g_ptr_array_sort(ads, compare_names);
}
