#include "classad/ad.h"
#include "classad/invariant.h"

Ad *ad_allocate(const AdLayout *layout, const Ad *base)
{
    INVARIANT(base == NULL || base->base == NULL);
    Ad *ad = g_malloc(sizeof(Ad) + layout->count * sizeof(Expr *));
    *ad = (Ad){.refs = 1, .count = layout->count, .layout = layout, .base = base ? ad_ref(base) : NULL};
    return ad;
}

const Ad *ad_ref(const Ad *ad)
{
    g_atomic_int_inc(&((Ad *)ad)->refs);
    return ad;
}

void ad_unref(const Ad *ad)
{
    if (ad == NULL || !g_atomic_int_dec_and_test(&((Ad *)ad)->refs))
        return;
    for (uint32_t i = 0; i < ad->count; i++)
        expr_unref(ad->values[i]);
    ad_layout_unref(ad->layout);
    ad_unref(ad->base);
    g_free((Ad *)ad);
}

static void release_ad(gpointer ad)
{
    ad_unref(ad);
}

GPtrArray *ad_array_new(void)
{
    return g_ptr_array_new_with_free_func(release_ad);
}

bool ad_iter_next(AdIter *iter, const Name **name, const Expr **expr)
{
    const Ad *ad = iter->ad;
    size_t end = ad->count + (ad->base != NULL ? ad->base->count : 0);
    while (iter->position < end) {
        size_t position = iter->position++;
        bool own = position < ad->count;
        const Ad *holder = own ? ad : ad->base;
        if (!own)
            position -= ad->count;
        *name = holder->layout->names[position];
        *expr = holder->values[position];
        if (*expr != NULL && (own || ad_layout_find(ad->layout, *name) < 0))
            return true;
    }
    return false;
}

size_t ad_size(const Ad *ad)
{
    if (ad->base == NULL)
        return ad->count;
    size_t size = ad->base->count;
    for (uint32_t i = 0; i < ad->count; i++) {
        size += ad->values[i] != NULL;
        size -= ad_layout_find(ad->base->layout, ad->layout->names[i]) >= 0;
    }
    return size;
}

static bool own_values_agree(const Ad *ad, const Ad *other)
{
    for (uint32_t i = 0; i < ad->count; i++)
        if (!expr_equal_or_both_absent(ad->values[i], ad_lookup(other, ad->layout->names[i])))
            return false;
    return true;
}

bool ad_equal(const Ad *a, const Ad *b)
{
    if (a == b)
        return true;
    if (a->base == b->base)
        return own_values_agree(a, b) && (a->layout == b->layout || own_values_agree(b, a));
    const Name *name;
    const Expr *expr;
    for (AdIter iter = {.ad = a}; ad_iter_next(&iter, &name, &expr);)
        if (!expr_equal_or_both_absent(expr, ad_lookup(b, name)))
            return false;
    return ad_size(a) == ad_size(b);
}
