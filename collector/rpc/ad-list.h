/* Ads to and from the protocol's AdList. Ads that share a base on one side share it on the other. */
#pragma once

#include "classad/ad.h"
#include "collector/rpc/expr-cache.h"
#include "collector/rpc/protocol.h"

/* Free with ad_list_free(), or hold in g_autoptr(Haggle__AdList). */
Haggle__AdList *ad_list_pack(const Ad *const *ads, size_t count);
/* The same, with only the attributes in `names`, distinct const Name; with all if that is NULL. */
Haggle__AdList *ad_list_pack_some(const Ad *const *ads, size_t count, const GPtrArray *names);
void ad_list_free(Haggle__AdList *list);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Haggle__AdList, ad_list_free)

/* Appends to an ad_array_new(). A NULL list is an empty one. */
bool ad_list_unpack(const Haggle__AdList *list, GPtrArray *ads, GError **error);
/* The same, sharing expressions with earlier lists. */
bool ad_list_unpack_cached(const Haggle__AdList *list, ExprCache *cache, GPtrArray *ads, GError **error);
/* One attribute of the ad at `position` in `ads`, for a caller that needs no more. A new string, which is
 * empty unless that is a plain string. */
char *ad_list_peek_text(const Haggle__AdList *list, size_t position, const char *name);

typedef struct AdEncoder AdEncoder;

AdEncoder *ad_encoder_new(void);
void ad_encoder_free(AdEncoder *encoder);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(AdEncoder, ad_encoder_free)

/* One ad's own attributes, without its base, as the bytes of an AdList. Borrowed until the next call. */
const GByteArray *ad_encode(AdEncoder *encoder, const Ad *ad);
/* The reverse, given the base that the ad had, or NULL. */
const Ad *ad_decode(const void *bytes, size_t length, const Ad *base, GError **error);
