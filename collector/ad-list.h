/* Ads to and from the protocol's AdList. Ads that share a base on one side share it on the other. */
#pragma once

#include "classad/ad.h"
#include "collector/protocol.h"

/* Free with ad_list_free(), or hold in g_autoptr(Haggle__AdList). */
Haggle__AdList *ad_list_pack(const Ad *const *ads, size_t count);
void ad_list_free(Haggle__AdList *list);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Haggle__AdList, ad_list_free)

/* Appends to an ad_array_new(). A NULL list is an empty one. */
bool ad_list_unpack(const Haggle__AdList *list, GPtrArray *ads, GError **error);
