/* Data. One allocation holds a layout's entry in the registry, its sorted names, and a hash table from a
 * name to its position.
 *
 * What holds. The registry has every living layout, and no two with the same spellings. A layout never
 * changes, so it is read without a lock. Its count falls to zero only under the registry's lock, so
 * whatever is found there is alive.
 *
 * Cost. Finding a name takes constant time. Interning takes the lock and a pass over the names, and a sort
 * if the layout is new; so the readers remember the layouts that they use. */
#include "classad/layout.h"
#include "classad/invariant.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

typedef struct {
    uint32_t hash;
    size_t count;
    const Name *const *names;
} LayoutKey;

/* A layout's registry entry lies just before it. */
typedef struct {
    LayoutKey set;
    AdLayout *layout;
} RegisteredLayout;

static pthread_mutex_t registry_lock = PTHREAD_MUTEX_INITIALIZER;
static GHashTable *registry;

static RegisteredLayout *entry_of(const AdLayout *layout)
{
    return (RegisteredLayout *)layout - 1;
}

static guint entry_hash(gconstpointer entry)
{
    return ((const RegisteredLayout *)entry)->set.hash;
}

/* One of the two is registered, so its buckets spare us sorting the other's names. */
static gboolean entry_equal(gconstpointer a, gconstpointer b)
{
    const RegisteredLayout *registered = ((const RegisteredLayout *)a)->layout != NULL ? a : b;
    const LayoutKey *set = &((const RegisteredLayout *)(registered == a ? b : a))->set;
    const AdLayout *layout = registered->layout;
    if (layout->count != set->count)
        return FALSE;
    for (size_t i = 0; i < set->count; i++) {
        int position = ad_layout_find(layout, set->names[i]);
        if (position < 0 || layout->names[position] != set->names[i])
            return FALSE;
    }
    return TRUE;
}

static int compare_names(const void *a, const void *b)
{
    return strcmp((*(const Name *const *)a)->key->text, (*(const Name *const *)b)->key->text);
}

size_t ad_layout_count_before(const AdLayout *layout, const Name *name)
{
    size_t low = 0, high = layout->count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (compare_names(&layout->names[middle], &name) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

/* HTCondor writes ads in this order. */
static bool is_sorted(const AdLayout *layout)
{
    for (uint32_t i = 1; i < layout->count; i++)
        if (compare_names(&layout->names[i - 1], &layout->names[i]) > 0)
            return false;
    return true;
}

/* Under the lock, so that no addition needs to be atomic. */
static void count_names(const AdLayout *layout, int sign)
{
    for (uint32_t i = 0; i < layout->count; i++) {
        gint *layouts = &((Name *)layout->names[i]->key)->layouts;
        __atomic_store_n(layouts, *layouts + sign, __ATOMIC_RELAXED);
    }
}

static AdLayout *layout_new(const LayoutKey *set)
{
    size_t bucket_count = (size_t)2 << g_bit_storage(set->count);
    RegisteredLayout *entry = g_malloc0(sizeof(RegisteredLayout) + sizeof(AdLayout) +
                                        set->count * sizeof(Name *) + bucket_count * sizeof(uint32_t));
    AdLayout *layout = (AdLayout *)(entry + 1);
    uint32_t *buckets = (uint32_t *)&layout->names[set->count];
    *layout = (AdLayout){.refs = 1, .count = set->count, .mask = bucket_count - 1, .buckets = buckets};
    *entry = (RegisteredLayout){.set = {set->hash, set->count, layout->names}, .layout = layout};

    for (size_t i = 0; i < set->count; i++)
        layout->names[i] = name_ref(set->names[i]);
    if (!is_sorted(layout))
        qsort(layout->names, set->count, sizeof(Name *), compare_names);
    for (uint32_t i = 0; i < layout->count; i++) {
        uint32_t bucket = layout->names[i]->hash;
        while (buckets[bucket & layout->mask] != 0)
            bucket++;
        buckets[bucket & layout->mask] = i + 1;
        INVARIANT(ad_layout_find(layout, layout->names[i]) == (int)i);
    }
    count_names(layout, 1);
    return layout;
}

const AdLayout *ad_layout_intern(const Name *const *names, size_t count)
{
    RegisteredLayout probe = {.set = {.count = count, .names = names}};
    for (size_t i = 0; i < count; i++)
        probe.set.hash += names[i]->hash;

    pthread_mutex_lock(&registry_lock);
    if (registry == NULL)
        registry = g_hash_table_new(entry_hash, entry_equal);
    const RegisteredLayout *found = g_hash_table_lookup(registry, &probe);
    const AdLayout *layout = found != NULL ? ad_layout_ref(found->layout) : layout_new(&probe.set);
    if (found == NULL)
        g_hash_table_add(registry, entry_of(layout));
    pthread_mutex_unlock(&registry_lock);
    return layout;
}

const AdLayout *ad_layout_ref(const AdLayout *layout)
{
    INVARIANT(g_atomic_int_get(&layout->refs) > 0);
    g_atomic_int_inc(&((AdLayout *)layout)->refs);
    return layout;
}

void ad_layout_unref(const AdLayout *layout)
{
    if (layout == NULL)
        return;
    gint *refs = &((AdLayout *)layout)->refs;
    for (gint seen; (seen = g_atomic_int_get(refs)) > 1;)
        if (g_atomic_int_compare_and_exchange(refs, seen, seen - 1))
            return;

    /* The last reference goes under the lock, so that the registry never hands out a dying layout. */
    pthread_mutex_lock(&registry_lock);
    bool last = g_atomic_int_dec_and_test(refs);
    if (last) {
        g_hash_table_remove(registry, entry_of(layout));
        count_names(layout, -1);
    }
    pthread_mutex_unlock(&registry_lock);
    if (!last)
        return;
    for (uint32_t i = 0; i < layout->count; i++)
        name_unref(layout->names[i]);
    g_free(entry_of(layout));
}
