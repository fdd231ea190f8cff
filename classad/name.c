#include "classad/name.h"

#include <string.h>
#define XXH_INLINE_ALL
#include <xxhash.h>

/* Every spelling in use. A count only falls to zero under the lock, so whatever is found is alive. */
static GHashTable *spellings;
static GMutex lock;

static guint spelling_hash(gconstpointer key)
{
    const Name *name = key;
    return (guint)XXH3_64bits(name->text, name->length);
}

static gboolean spelling_equal(gconstpointer first, gconstpointer second)
{
    const Name *a = first;
    const Name *b = second;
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

static Name *candidate_new(const char *text, size_t length)
{
    Name *name = g_malloc(sizeof(Name) + length + 1);
    name->length = (uint32_t)length;
    name->refs = 1;
    memcpy(name->text, text, length);
    name->text[length] = '\0';
    return name;
}

/* Takes the candidate, and gives it or the name of that spelling that already exists. */
static const Name *intern_locked(Name *name)
{
    const Name *known = g_hash_table_lookup(spellings, name);
    if (known != NULL) {
        g_free(name);
        return name_ref(known);
    }
    Name *lower = candidate_new(name->text, name->length);
    for (size_t i = 0; i < lower->length; i++)
        lower->text[i] = g_ascii_tolower(lower->text[i]);
    if (spelling_equal(lower, name)) {
        g_free(lower);
        name->key = name;
        name->hash = spelling_hash(name);
        name->scope = scope_of(name->text);
        name->is_clock = strcmp(name->text, "currenttime") == 0;
    } else {
        name->key = intern_locked(lower);
        name->hash = name->key->hash;
        name->scope = name->key->scope;
        name->is_clock = name->key->is_clock;
    }
    g_hash_table_add(spellings, name);
    return name;
}

const Name *name_intern(const char *text, size_t length)
{
    Name *candidate = candidate_new(text, length);
    g_mutex_lock(&lock);
    if (spellings == NULL)
        spellings = g_hash_table_new(spelling_hash, spelling_equal);
    const Name *name = intern_locked(candidate);
    g_mutex_unlock(&lock);
    return name;
}

const Name *name_permanent(const char *text)
{
    return name_intern(text, strlen(text));
}

const Name *name_ref(const Name *name)
{
    __atomic_fetch_add(&((Name *)name)->refs, 1, __ATOMIC_RELAXED);
    return name;
}

static void unref_locked(Name *name)
{
    if (!g_atomic_int_dec_and_test(&name->refs))
        return;
    g_hash_table_remove(spellings, name);
    if (name->key != name)
        unref_locked((Name *)name->key);
    g_free(name);
}

void name_unref(const Name *name)
{
    if (name == NULL)
        return;
    Name *owned = (Name *)name;
    gint refs = g_atomic_int_get(&owned->refs);
    while (refs > 1)
        if (g_atomic_int_compare_and_exchange_full(&owned->refs, refs, refs - 1, &refs))
            return;
    g_mutex_lock(&lock);
    unref_locked(owned);
    g_mutex_unlock(&lock);
}
