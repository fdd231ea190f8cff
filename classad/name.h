/* Attribute names, interned for the whole process so that they compare as pointers.
 * Safe across threads. A name is reclaimed with its last user. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

/* What an unscoped name means when no attribute has that name. */
typedef enum {
    SCOPE_NAME_NONE,
    SCOPE_NAME_MY,       /* the innermost ad */
    SCOPE_NAME_TARGET,   /* the other ad of a match */
    SCOPE_NAME_SELF,     /* as MY */
    SCOPE_NAME_OTHER,    /* as TARGET */
    SCOPE_NAME_PARENT,   /* the ad around the innermost */
    SCOPE_NAME_TOPLEVEL, /* also `root` */
    SCOPE_NAME_AD,       /* this side of a match */
    SCOPE_NAME_LEFT,     /* the side that the evaluation began in */
    SCOPE_NAME_RIGHT,
} ScopeName;

typedef struct Name Name;
struct Name {
    const Name *key; /* the same for every spelling that differs only in letter case: the lower-case one */
    uint32_t hash;   /* of the key */
    uint32_t length;
    gint refs;
    gint layouts;  /* of a key: how many have it, in any spelling */
    uint8_t scope; /* a ScopeName */
    bool is_clock; /* CurrentTime */
    bool is_permanent;
    char text[]; /* as spelled, NUL-terminated */
};

/* A key for tables of spellings, in which letter case counts. */
typedef struct {
    const char *text;
    size_t length;
} NameText;
guint name_text_hash(gconstpointer key);
gboolean name_text_equal(gconstpointer first, gconstpointer second);

const Name *name_intern(const char *text, size_t length);
const Name *name_ref(const Name *name);
void name_unref(const Name *name);

/* A name that is never reclaimed, for the ones that code spells out. */
const Name *name_permanent(const char *text);

/* NAME("Cpus") interns once per place of use. */
#define NAME(literal)                                                        \
    __extension__({                                                          \
        static const Name *cached_name;                                      \
        const Name *found = __atomic_load_n(&cached_name, __ATOMIC_ACQUIRE); \
        if (G_UNLIKELY(found == NULL)) {                                     \
            found = name_permanent(literal);                                 \
            __atomic_store_n(&cached_name, found, __ATOMIC_RELEASE);         \
        }                                                                    \
        found;                                                               \
    })

static inline bool name_equal(const Name *a, const Name *b)
{
    return a->key == b->key;
}

static inline bool name_is_among(const Name *name, const Name *const *names, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (name_equal(name, names[i]))
            return true;
    return false;
}

/* Whether the name has a meaning even where no attribute gives it one. */
static inline bool name_is_special(const Name *name)
{
    return name->scope != SCOPE_NAME_NONE || name->is_clock;
}

static inline ScopeName name_scope(const Name *name)
{
    return (ScopeName)name->scope;
}
