/* Reading many ads quickly. Ads share a few layouts, so where a name is, and what matching can refer to, is
 * found once for all the ads that have the same layouts and the same expressions in those places.
 *
 * An entry is compared with the ad at each use, so it cannot be stale: a hit costs a comparison, usually of
 * pointers, for each lookup. All of this borrows from the ads, and lasts for one batch of them. */
#pragma once

#include "negotiator/pool/references.h"
#include "negotiator/pool/region.h"

enum {
    MAX_READER_ATTRS = 16,
    CACHE_ROWS = 64,
};

/* Positions among an ad's own values count from 0, and those among its base's down from -2. */
typedef int32_t AttrPlace;
#define NO_PLACE (-1)

/* A fixed list of attributes. */
typedef struct {
    const Name *const *names;
    size_t count;
    struct {
        const AdLayout *own, *base;
        AttrPlace places[MAX_READER_ATTRS];
    } rows[CACHE_ROWS];
} AttrReader;

/* `exprs` gets the expression of each name, or NULL. */
void attrs_read(AttrReader *reader, const Ad *ad, const Expr **exprs);

typedef struct SignificantAttr SignificantAttr;

/* What was added to a References between two calls of layout_cache_record(). */
typedef struct {
    const Ad *ad;
    Lookup *lookups; /* in an order that depends on the names alone */
    uint32_t lookup_count;
    const TargetRef *targets;
    SignificantAttr **attrs; /* for the targets; NULL until a signature has been made of them */
    uint32_t target_count;
    ExprTraits traits;
    unsigned figures; /* the figures that were looked up */
    bool whole;
} RefSet;

enum {
    MAX_CACHED_PARTS = 3
};

typedef struct CachedRefs CachedRefs;
struct CachedRefs {
    CachedRefs *next;
    const AdLayout *own, *base;
    uint64_t variant;
    RefSet parts[MAX_CACHED_PARTS];
    AttrPlace *places[MAX_CACHED_PARTS];
    uint32_t part_count;
    uint32_t lookups_used, targets_used; /* of `refs`, while it is being recorded */
    void *data;                          /* the caller's */
};

typedef struct {
    Region region;
    CachedRefs *rows[CACHE_ROWS * 8];
    CachedRefs *newest[4];
    GHashTable *known_alike;   /* made on demand: for an Expr, a Lookup whose own refers alike */
    uint64_t seen[CACHE_ROWS]; /* for layout_cache_has_seen() */
} LayoutCache;

void layout_cache_clear(LayoutCache *cache);

/* An earlier entry that holds for this ad, with the ad's own literals in it. The variant is whatever else the
 * entry depends on, and may hash the expressions that most often differ. If there is none, it gives NULL, and
 * the variant to add one under, which has the same lowest bit. */
CachedRefs *layout_cache_find(LayoutCache *cache, const Ad *ad, uint64_t *variant);
/* One of the newest entries whose variant has this lowest bit, if its expressions differ from the ad's only
 * in their constants, and so refer to the same. It then has the ad's. */
CachedRefs *layout_cache_find_alike(LayoutCache *cache, const Ad *ad, uint64_t variant);
/* Whether it was lately asked the same about these layouts. If not, an entry for them may never be used. */
bool layout_cache_has_seen(LayoutCache *cache, const Ad *ad);
CachedRefs *layout_cache_add(LayoutCache *cache, const Ad *ad, uint64_t variant);
/* Adds a part: what `refs` has found since the last. */
RefSet *layout_cache_record(LayoutCache *cache, CachedRefs *cached, const References *refs);

static inline uint64_t hash_unless_literal(const Expr *expr)
{
    return expr != NULL && expr_kind(expr) != EXPR_LITERAL ? expr_hash(expr) : 0;
}

static inline bool lookups_agree(const Expr *a, const Expr *b, bool any_literal)
{
    if (a == b || a == NULL || b == NULL)
        return a == b;
    if (any_literal && expr_kind(a) == EXPR_LITERAL)
        return expr_kind(b) == EXPR_LITERAL;
    return expr_equal(a, b);
}
