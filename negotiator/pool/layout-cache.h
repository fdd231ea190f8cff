/* Reading many ads quickly. Ads share a few layouts, so where a name is, and what matching can reach, is
 * found once for all the ads that have the same layouts and the same expressions in those places.
 * All of this borrows from the ads, and lasts for one batch of them. */
#pragma once

#include "negotiator/pool/references.h"
#include "negotiator/pool/region.h"

enum {
    MAX_FACTS = 16,
    READING_ROWS = 64,
};

/* Positions among an ad's own values count from 0, and those among its base's down from -2. */
typedef int32_t Place;
#define NO_PLACE (-1)

/* A fixed list of attributes. */
typedef struct {
    const Name *const *names;
    size_t count;
    struct {
        const AdLayout *own, *base;
        Place places[MAX_FACTS];
    } rows[READING_ROWS];
} FactReader;

/* `facts` gets the expression of each name, or NULL. */
void facts_read(FactReader *reader, const Ad *ad, const Expr **facts);

typedef struct Word Word;

/* What one or more walks of a References found. */
typedef struct {
    const Ad *ad;
    Lookup *lookups; /* in an order that depends on the names alone */
    uint32_t lookup_count;
    const TargetRef *targets;
    Word **words; /* for the mentions; NULL until a closure has been made of them */
    uint32_t target_count;
    ExprTraits traits;
    unsigned standing; /* the figures that were looked up */
    bool whole;
} Findings;

enum {
    MAX_READING_PARTS = 3
};

typedef struct Reading Reading;
struct Reading {
    Reading *next;
    const AdLayout *own, *base;
    uint64_t variant;
    Findings parts[MAX_READING_PARTS];
    Place *places[MAX_READING_PARTS];
    uint32_t part_count;
    uint32_t lookups_used, mentions_used; /* of the reach, while it is being recorded */
    void *data;                           /* the caller's */
};

typedef struct {
    Region region;
    Reading *rows[READING_ROWS * 4];
} Readings;

/* An earlier reading that holds for this ad, with the ad's own literals in it, or NULL. The variant is
 * whatever else the reading depends on, and may hash the expressions that most often differ. */
Reading *readings_recall(Readings *readings, const Ad *ad, uint64_t variant);
Reading *readings_add(Readings *readings, const Ad *ad, uint64_t variant);
/* Adds a part: what the reach has found since the last. */
Findings *reading_record(Readings *readings, Reading *reading, const References *refs);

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
