/* Data. One table has a Name for each spelling in use. A name with capitals holds a reference to its key,
 * which is the name in lower case.
 *
 * What holds. Two names are equal but for letter case exactly when they have the same key, and a key is
 * its own key. Only a name's counts ever change, and its references are not counted once it is permanent.
 * They fall to zero only under the lock, so whatever is found in the table is alive.
 *
 * Cost. Interning hashes the text and takes the lock, which NAME() and the readers do once for each name.
 * Comparing names compares two pointers. */
#include "classad/name.h"
#include "classad/invariant.h"

#include <pthread.h>
#include <string.h>
#define XXH_INLINE_ALL
#include <xxhash.h>

/* Of each NameText in use, which lies just before its Name. */
static GHashTable *spellings;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER; /* ThreadSanitizer cannot see a GMutex */

static NameText *spelling_of(Name *name)
{
    return (NameText *)name - 1;
}

guint name_text_hash(gconstpointer key)
{
    const NameText *spelling = key;
    return (guint)XXH3_64bits(spelling->text, spelling->length);
}

gboolean name_text_equal(gconstpointer first, gconstpointer second)
{
    const NameText *a = first;
    const NameText *b = second;
    return a->length == b->length && memcmp(a->text, b->text, a->length) == 0;
}

static ScopeName scope_of(const char *lower_case)
{
    static const struct {
        const char *text;
        ScopeName scope;
    } scopes[] = {
        {"my", SCOPE_NAME_MY},         {"target", SCOPE_NAME_TARGET}, {"self", SCOPE_NAME_SELF},
        {"other", SCOPE_NAME_OTHER},   {"parent", SCOPE_NAME_PARENT}, {"toplevel", SCOPE_NAME_TOPLEVEL},
        {"root", SCOPE_NAME_TOPLEVEL}, {"ad", SCOPE_NAME_AD},         {"left", SCOPE_NAME_LEFT},
        {"right", SCOPE_NAME_RIGHT},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(scopes); i++)
        if (strcmp(scopes[i].text, lower_case) == 0)
            return scopes[i].scope;
    return SCOPE_NAME_NONE;
}

static const Name *intern_locked(const char *text, size_t length)
{
    NameText *spelling = g_hash_table_lookup(spellings, &(NameText){text, length});
    if (spelling != NULL)
        return name_ref((const Name *)(spelling + 1));
    spelling = g_malloc(sizeof(NameText) + sizeof(Name) + length + 1);
    Name *name = (Name *)(spelling + 1);
    *spelling = (NameText){name->text, length};
    name->length = (uint32_t)length;
    name->refs = 1;
    name->layouts = 0;
    name->is_permanent = false;
    memcpy(name->text, text, length);
    name->text[length] = '\0';
    g_autofree char *lower = g_malloc(length + 1);
    for (size_t i = 0; i <= length; i++)
        lower[i] = g_ascii_tolower(name->text[i]);
    bool is_key = memcmp(lower, text, length) == 0;
    name->key = is_key ? name : intern_locked(lower, length);
    g_assert(name->key->key == name->key);
    name->hash = is_key ? name_text_hash(spelling) : name->key->hash;
    name->scope = scope_of(lower);
    name->is_clock = strcmp(lower, "currenttime") == 0;
    g_hash_table_add(spellings, spelling);
    return name;
}

const Name *name_intern(const char *text, size_t length)
{
    pthread_mutex_lock(&lock);
    if (spellings == NULL)
        spellings = g_hash_table_new(name_text_hash, name_text_equal);
    const Name *name = intern_locked(text, length);
    pthread_mutex_unlock(&lock);
    return name;
}

const Name *name_permanent(const char *text)
{
    Name *name = (Name *)name_intern(text, strlen(text));
    __atomic_store_n(&name->is_permanent, true, __ATOMIC_RELAXED);
    return name;
}

static bool is_counted(const Name *name)
{
    return !__atomic_load_n(&name->is_permanent, __ATOMIC_RELAXED);
}

const Name *name_ref(const Name *name)
{
    INVARIANT(g_atomic_int_get(&name->refs) > 0);
    if (is_counted(name))
        __atomic_fetch_add(&((Name *)name)->refs, 1, __ATOMIC_RELAXED);
    return name;
}

static void unref_locked(Name *name)
{
    if (!is_counted(name) || !g_atomic_int_dec_and_test(&name->refs))
        return;
    g_hash_table_remove(spellings, spelling_of(name));
    if (name->key != name)
        unref_locked((Name *)name->key);
    g_free(spelling_of(name));
}

void name_unref(const Name *name)
{
    if (name == NULL || !is_counted(name))
        return;
    Name *owned = (Name *)name;
    gint refs = g_atomic_int_get(&owned->refs);
    while (refs > 1)
        if (g_atomic_int_compare_and_exchange_full(&owned->refs, refs, refs - 1, &refs))
            return;
    pthread_mutex_lock(&lock);
    unref_locked(owned);
    pthread_mutex_unlock(&lock);
}
