/* Turns `Name = expr` lines into ads, for any source of many similar ads.
 *
 * A line that was seen lately is not parsed again and gives the same Expr. An ad is stored as a delta on a
 * similar recent one, so the jobs of a cluster share a base and a layout. The cache starts afresh whenever it
 * outgrows a few megabytes. One thread uses it at a time; its ads outlive it. */
#pragma once

#include "classad/ad.h"

typedef struct AdCache AdCache;

/* The syntax is that of the expressions. */
AdCache *ad_cache_new(Syntax syntax);
void ad_cache_free(AdCache *cache);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(AdCache, ad_cache_free)

/* Adds an attribute to the ad being read, in place of any of its name. The text need not end in a NUL or a
 * line end. A failure adds nothing, and sets *error_offset if asked for. */
bool ad_cache_add(AdCache *cache, const char *text, size_t length, size_t *error_offset, GError **error);

/* The ad of the attributes added since the last call of either. */
const Ad *ad_cache_end_ad(AdCache *cache);
void ad_cache_drop_ad(AdCache *cache);
