/* Layouts: sets of attribute names, interned for the whole process so that they compare as pointers.
 * Safe across threads. A layout is reclaimed with its last user. */
#pragma once

#include "classad/name.h"

typedef struct {
    gint refs;
    uint32_t count;
    uint32_t mask;
    const uint32_t *buckets; /* open addressing, at most half full: a position plus one, or zero */
    const Name *names[];     /* in alphabetical order, whatever their letter case */
} AdLayout;

/* The names come in any order, and no two are equal. Spelling counts, so that ads print as written. */
const AdLayout *ad_layout_intern(const Name *const *names, size_t count);
const AdLayout *ad_layout_ref(const AdLayout *layout);
/* Accepts NULL. */
void ad_layout_unref(const AdLayout *layout);

/* The name's position, or -1. */
static inline int ad_layout_find(const AdLayout *layout, const Name *name)
{
    for (uint32_t bucket = name->hash;; bucket++) {
        int position = (int)layout->buckets[bucket & layout->mask] - 1;
        if (position < 0 || name_equal(layout->names[position], name))
            return position;
    }
}

/* If not, no ad in the process has the attribute. */
static inline bool any_layout_has(const Name *name)
{
    return g_atomic_int_get(&name->key->layouts) > 0;
}

/* How many of its names sort before this one. */
size_t ad_layout_count_before(const AdLayout *layout, const Name *name);

static inline const Name *ad_layout_name(const AdLayout *layout, size_t position)
{
    return layout->names[position];
}
