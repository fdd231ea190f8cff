#include "collector/rpc/expr-cache.h"

#include <pthread.h>

enum {
    /* The cache starts afresh when it holds this much. */
    MAX_BYTES = 1 << 20,
    BYTES_PER_ENTRY = 128,
    MAX_TEXT = 16384,
};

struct ExprCache {
    pthread_mutex_t lock;
    GHashTable *by_text;
    size_t bytes;
};

ExprCache *expr_cache_new(void)
{
    ExprCache *cache = g_new(ExprCache, 1);
    *cache = (ExprCache){
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .by_text = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)expr_unref)};
    return cache;
}

void expr_cache_free(ExprCache *cache)
{
    g_hash_table_unref(cache->by_text);
    g_free(cache);
}

static const Expr *recall(ExprCache *cache, const char *text)
{
    pthread_mutex_lock(&cache->lock);
    const Expr *expr = g_hash_table_lookup(cache->by_text, text);
    if (expr != NULL)
        expr_ref(expr);
    pthread_mutex_unlock(&cache->lock);
    return expr;
}

static void remember(ExprCache *cache, const char *text, size_t length, const Expr *expr)
{
    pthread_mutex_lock(&cache->lock);
    if (cache->bytes > MAX_BYTES) {
        g_hash_table_remove_all(cache->by_text);
        cache->bytes = 0;
    }
    cache->bytes += length + BYTES_PER_ENTRY;
    g_hash_table_insert(cache->by_text, g_strdup(text), (void *)expr_ref(expr));
    pthread_mutex_unlock(&cache->lock);
}

const Expr *expr_cache_parse(ExprCache *cache, const char *text, GError **error)
{
    size_t length = strlen(text);
    /* An integer takes no memory, and less time to parse than to find. */
    bool worthwhile = cache != NULL && length <= MAX_TEXT && strspn(text, G_CSET_DIGITS) < length;
    const Expr *expr = worthwhile ? recall(cache, text) : NULL;
    if (expr == NULL && (expr = expr_parse(text, length, SYNTAX_NEW, NULL, error)) != NULL && worthwhile)
        remember(cache, text, length, expr);
    return expr;
}
