/* Ads: immutable, reference-counted maps from names to expressions that any thread may read.
 *
 * An ad may stand on a base ad, such as its cluster's, and hold only what differs. A base has no
 * base itself. Ads with the same own names, in any order, share one layout, so code that visits
 * many ads can look a name up once per layout. */
#pragma once

#include "classad/expr.h"
#include "classad/layout.h"

struct Ad {
    gint refs;
    uint32_t count; /* of values */
    const AdLayout *layout;
    const Ad *base;
    const Expr *values[]; /* by layout position; NULL hides the base's attribute */
};

/* An ad whose values the caller has yet to fill in, each with a reference of its own. Takes over the
 * reference to the layout, and adds one to the base, which may be NULL. */
Ad *ad_allocate(const AdLayout *layout, const Ad *base);

const Ad *ad_ref(const Ad *ad);
/* Accepts NULL. */
void ad_unref(const Ad *ad);

/* g_autoptr(ConstAd) holds a const Ad *. */
typedef const Ad ConstAd;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(ConstAd, ad_unref)

/* An empty array that owns the ads put in it. */
GPtrArray *ad_array_new(void);

/* Borrowed from the ad; NULL if absent. */
static inline const Expr *ad_lookup(const Ad *ad, const Name *name)
{
    /* Most names that are sought in vain are in no ad at all, and this layout may be far from the cache. */
    if (!any_layout_has(name))
        return NULL;
    int position = ad_layout_find(ad->layout, name);
    if (position >= 0)
        return ad->values[position];
    if (ad->base == NULL)
        return NULL;
    position = ad_layout_find(ad->base->layout, name);
    return position >= 0 ? ad->base->values[position] : NULL;
}

static inline void prefetch_ad(const Ad *ad)
{
    enum {
        CACHE_LINE = 64,
        TYPICAL_SIZE = 8 * CACHE_LINE,
    };
    for (size_t offset = 0; offset < TYPICAL_SIZE; offset += CACHE_LINE)
        __builtin_prefetch((const char *)ad + offset);
}

/* Whether both ads lack the attribute, or have equal expressions for it. */
static inline bool ads_agree_on(const Ad *a, const Ad *b, const Name *name)
{
    return expr_equal_or_both_absent(ad_lookup(a, name), ad_lookup(b, name));
}

/* Visits the ad's attributes, its base's included, in no stated order. */
typedef struct {
    const Ad *ad;
    size_t position;
} AdIter;
bool ad_iter_next(AdIter *iter, const Name **name, const Expr **expr);

/* Of const Name, borrowed, in the order in which a nested ad prints. The caller frees the array. */
GPtrArray *ad_names_for_printing(const Ad *ad);

/* The number of attributes, the base's included. */
size_t ad_size(const Ad *ad);
bool ad_equal(const Ad *a, const Ad *b);

typedef struct AdBuilder AdBuilder;

/* Starts from the attributes of `from`, if not NULL, and shares its storage: deriving an ad costs
 * what changes, not what it holds. */
AdBuilder *ad_builder_new(const Ad *from);
void ad_builder_free(AdBuilder *builder);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(AdBuilder, ad_builder_free)

/* Takes over the reference to expr, and replaces any attribute of that name. */
void ad_builder_take(AdBuilder *builder, const Name *name, const Expr *expr);
void ad_builder_set(AdBuilder *builder, const Name *name, Value value);
void ad_builder_set_string(AdBuilder *builder, const Name *name, const char *text);
void ad_builder_remove(AdBuilder *builder, const Name *name);
/* Sets every attribute of another ad. */
void ad_builder_merge(AdBuilder *builder, const Ad *ad);
const Expr *ad_builder_lookup(const AdBuilder *builder, const Name *name);
/* Frees the builder. */
const Ad *ad_builder_end(AdBuilder *builder);

/* Starts from a copy of every attribute, and so stands on no base. */
static inline AdBuilder *ad_builder_new_flat(const Ad *from)
{
    AdBuilder *builder = ad_builder_new(NULL);
    ad_builder_merge(builder, from);
    return builder;
}

/* One ad in the bracketed syntax. */
const Ad *ad_parse(const char *text, size_t length, size_t *error_offset, GError **error);
