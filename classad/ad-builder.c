#include "classad/ad.h"

/* Up to this many changes are searched one by one, and need no allocation of their own. */
#define FEW_CHANGES 32

typedef struct {
    const Name *name;
    const Expr *expr; /* NULL removes the attribute */
} AdChange;

struct AdBuilder {
    const Ad *from;
    AdChange *changes;
    size_t count, capacity;
    uint64_t hashes;   /* the hash_bit() of each change, which spares most searches for other names */
    GHashTable *index; /* beyond FEW_CHANGES: from a name's key to its place in changes, plus one */
    AdChange first_changes[FEW_CHANGES];
};

AdBuilder *ad_builder_new(const Ad *from)
{
    AdBuilder *builder = g_new(AdBuilder, 1);
    builder->from = from != NULL ? ad_ref(from) : NULL;
    builder->changes = builder->first_changes;
    builder->count = 0;
    builder->capacity = FEW_CHANGES;
    builder->hashes = 0;
    builder->index = NULL;
    return builder;
}

void ad_builder_free(AdBuilder *builder)
{
    if (builder == NULL)
        return;
    for (size_t i = 0; i < builder->count; i++) {
        name_unref(builder->changes[i].name);
        expr_unref(builder->changes[i].expr);
    }
    if (builder->index != NULL) {
        g_hash_table_unref(builder->index);
        g_free(builder->changes);
    }
    ad_unref(builder->from);
    g_free(builder);
}

static uint64_t hash_bit(const Name *name)
{
    return (uint64_t)1 << name->hash % 64;
}

static inline AdChange *find_change(const AdBuilder *builder, const Name *name)
{
    if (!(builder->hashes & hash_bit(name)))
        return NULL;
    if (builder->index != NULL) {
        size_t place = GPOINTER_TO_SIZE(g_hash_table_lookup(builder->index, name->key));
        return place != 0 ? &builder->changes[place - 1] : NULL;
    }
    for (size_t i = 0; i < builder->count; i++)
        if (name_equal(builder->changes[i].name, name))
            return &builder->changes[i];
    return NULL;
}

static void index_change(AdBuilder *builder, size_t place)
{
    g_hash_table_insert(builder->index, (gpointer)builder->changes[place].name->key,
                        GSIZE_TO_POINTER(place + 1));
}

static void grow(AdBuilder *builder)
{
    if (builder->index == NULL) {
        builder->changes = g_memdup2(builder->first_changes, sizeof builder->first_changes);
        builder->index = g_hash_table_new(NULL, NULL);
        for (size_t i = 0; i < builder->count; i++)
            index_change(builder, i);
    }
    builder->capacity *= 4;
    builder->changes = g_renew(AdChange, builder->changes, builder->capacity);
}

void ad_builder_take(AdBuilder *builder, const Name *name, const Expr *expr)
{
    AdChange *change = find_change(builder, name);
    if (change != NULL) {
        expr_unref(change->expr);
        change->expr = expr;
        return;
    }
    if (builder->count == builder->capacity)
        grow(builder);
    builder->changes[builder->count] = (AdChange){name_ref(name), expr};
    if (builder->index != NULL)
        index_change(builder, builder->count);
    builder->count++;
    builder->hashes |= hash_bit(name);
}

void ad_builder_set(AdBuilder *builder, const Name *name, Value value)
{
    ad_builder_take(builder, name, expr_from_value(value));
}

void ad_builder_set_string(AdBuilder *builder, const Name *name, const char *text)
{
    ad_builder_take(builder, name, expr_from_string(text));
}

void ad_builder_remove(AdBuilder *builder, const Name *name)
{
    ad_builder_take(builder, name, NULL);
}

void ad_builder_merge(AdBuilder *builder, const Ad *ad)
{
    const Name *name;
    const Expr *expr;
    for (AdIter iter = {.ad = ad}; ad_iter_next(&iter, &name, &expr);)
        ad_builder_take(builder, name, expr_ref(expr));
}

const Expr *ad_builder_lookup(const AdBuilder *builder, const Name *name)
{
    const AdChange *change = find_change(builder, name);
    if (change != NULL)
        return change->expr;
    return builder->from != NULL ? ad_lookup(builder->from, name) : NULL;
}

/* A removal takes a place in the layout only if there is an attribute of the base to hide. */
static bool needs_place(const AdChange *change, const Ad *base)
{
    return change->expr != NULL || (base != NULL && ad_layout_find(base->layout, change->name) >= 0);
}

static bool fits_layout(const AdBuilder *builder, const Ad *delta)
{
    for (size_t i = 0; i < builder->count; i++) {
        const AdChange *change = &builder->changes[i];
        if ((ad_layout_find(delta->layout, change->name) >= 0) != needs_place(change, delta->base))
            return false;
    }
    return true;
}

/* The layout of the changes, and of the delta's own attributes if there is one. */
static const AdLayout *merged_layout(const AdBuilder *builder, const Ad *delta, const Ad *base)
{
    if (delta != NULL && fits_layout(builder, delta))
        return ad_layout_ref(delta->layout);
    size_t inherited = delta != NULL ? delta->count : 0, count = 0;
    g_autofree const Name **names = g_new(const Name *, inherited + builder->count + 1);
    for (size_t i = 0; i < inherited; i++)
        if (find_change(builder, delta->layout->names[i]) == NULL)
            names[count++] = delta->layout->names[i];
    for (size_t i = 0; i < builder->count; i++)
        if (needs_place(&builder->changes[i], base))
            names[count++] = builder->changes[i].name;
    return ad_layout_intern(names, count);
}

static const Ad *build(AdBuilder *builder)
{
    const Ad *delta = builder->from != NULL && builder->from->base != NULL ? builder->from : NULL;
    const Ad *base = delta != NULL ? delta->base : builder->from;
    Ad *ad = ad_allocate(merged_layout(builder, delta, base), base);
    for (uint32_t i = 0; delta != NULL && i < ad->count; i++) {
        const Name *name = ad->layout->names[i];
        if (find_change(builder, name) != NULL)
            continue;
        const Expr *kept = ad->layout == delta->layout ? delta->values[i] : ad_lookup(delta, name);
        ad->values[i] = kept != NULL ? expr_ref(kept) : NULL;
    }
    for (AdChange *change = builder->changes; change < builder->changes + builder->count; change++) {
        int position = ad_layout_find(ad->layout, change->name);
        if (position >= 0)
            ad->values[position] = g_steal_pointer(&change->expr);
    }
    return ad;
}

const Ad *ad_builder_end(AdBuilder *builder)
{
    const Ad *ad = builder->from != NULL && builder->count == 0 ? ad_ref(builder->from) : build(builder);
    ad_builder_free(builder);
    return ad;
}
