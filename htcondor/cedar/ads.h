/* Ads on the wire: a count, that many `Name = expr` strings, and two empty strings. */
#pragma once

#include "classad/formats/ad-cache.h"
#include "classad/literal.h"
#include "htcondor/cedar/stream.h"

enum {
    CEDAR_MAX_ATTRIBUTES = 1000000,
};

typedef enum {
    /* Claim ids and keys are dropped as they are read, so that no later code can show them. */
    AD_PUBLIC = 0,
    AD_WITH_SECRETS = 1 << 0,
    AD_WITHOUT_TYPES = 1 << 1, /* the two empty strings are left out */
} AdManner;

/* Empty after a failure, never NULL. An expression that does not parse reads as `error`. The cache may be
 * NULL; with one of SYNTAX_OLD, a run of similar ads is read quickly and shares memory. */
const Ad *cedar_get_ad(CedarStream *stream, AdCache *cache, AdManner manner);

/* Remembers the text of the expressions that a run of ads have in common. */
GHashTable *cedar_texts_new(void);
/* `texts` may be NULL. */
void cedar_put_ad(CedarStream *stream, const Ad *ad, GHashTable *texts, AdManner manner);

/* A message that is one public ad, or that ends in one. Putting frees the builder. */
const Ad *cedar_get_last_ad(CedarStream *stream);
void cedar_put_last_ad(CedarStream *stream, AdBuilder *builder);

void cedar_sort_by_name(GPtrArray *ads);
