#include "collector/projection.h"

enum {
    /* Beyond this, whole ads are cheaper. */
    MAX_NAMES = 256
};

typedef struct {
    GPtrArray *names;
    GHashTable *seen; /* names' keys, and expressions */
    bool everything;
} Projection;

static void add_name(Projection *projection, const Name *name)
{
    if (projection->names->len == MAX_NAMES)
        projection->everything = true;
    else if (g_hash_table_add(projection->seen, (void *)name->key))
        g_ptr_array_add(projection->names, (void *)name_ref(name));
}

static void add_references(Projection *projection, const Expr *expr)
{
    if (expr_traits(expr) & EXPR_READS_ANY_NAME)
        projection->everything = true;
    if (!(expr_traits(expr) & EXPR_READS_NAMES) || projection->everything)
        return;
    ExprKind kind = expr_kind(expr);
    if (kind == EXPR_AD) {
        const Name *name;
        const Expr *value;
        for (AdIter iter = {.ad = expr_ad(expr)}; ad_iter_next(&iter, &name, &value);)
            add_references(projection, value);
        return;
    }
    if (kind == EXPR_REFERENCE || kind == EXPR_ABSOLUTE || kind == EXPR_SELECT)
        add_name(projection, expr_name(expr));
    /* MY.Cpus reads one attribute, but a bare MY, as in MY["Cpus"], may read any. */
    if (kind == EXPR_SELECT && expr_kind(expr_child(expr, 0)) == EXPR_REFERENCE) {
        add_name(projection, expr_name(expr_child(expr, 0)));
        return;
    }
    if (kind == EXPR_REFERENCE && name_scope(expr_name(expr)) != SCOPE_NAME_NONE)
        projection->everything = true;
    for (size_t i = 0; i < expr_child_count(expr); i++)
        add_references(projection, expr_child(expr, i));
}

/* Follows the names from `first` to `end` in every ad, which may add more. */
static void follow(Projection *projection, guint first, guint end, const GPtrArray *ads)
{
    for (guint i = 0; i < ads->len && !projection->everything; i++) {
        for (guint j = first; j < end; j++) {
            const Expr *expr = ad_lookup(ads->pdata[i], projection->names->pdata[j]);
            if (expr != NULL && expr_traits(expr) != 0 && g_hash_table_add(projection->seen, (void *)expr))
                add_references(projection, expr);
        }
    }
}

GPtrArray *projection_names(char *const *asked, size_t asked_count, const GPtrArray *ads)
{
    g_autoptr(GPtrArray) names = g_ptr_array_new_with_free_func((GDestroyNotify)name_unref);
    g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
    Projection projection = {names, seen, .everything = asked_count == 0};
    for (size_t i = 0; i < asked_count && !projection.everything; i++) {
        const Name *name = name_intern(asked[i], strlen(asked[i]));
        add_name(&projection, name);
        name_unref(name);
    }
    for (guint first = 0, end; first < (end = names->len); first = end)
        follow(&projection, first, end, ads);
    return projection.everything ? NULL : g_steal_pointer(&names);
}
