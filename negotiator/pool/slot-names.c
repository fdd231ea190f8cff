#include "negotiator/pool/slot-names.h"

#include <string.h>

char *dynamic_slot_name(const char *parent, uint32_t number)
{
    const char *at = strchr(parent, '@');
    if (at == NULL)
        return g_strdup_printf("slot1_%u@%s", number, parent);
    return g_strdup_printf("%.*s_%u%s", (int)(at - parent), parent, number, at);
}

const char *parent_slot_name(const char *dynamic, GString *scratch)
{
    const char *at = strchrnul(dynamic, '@'), *underscore = memrchr(dynamic, '_', at - dynamic);
    if (underscore == NULL)
        return NULL;
    g_string_append_len(g_string_truncate(scratch, 0), dynamic, underscore - dynamic);
    return g_string_append(scratch, at)->str;
}

const char *slot_name_host(const char *name)
{
    const char *at = strchr(name, '@');
    return at != NULL ? at + 1 : name;
}

const void *look_up_parent(const char *dynamic, SlotLookupFunc lookup, void *slots)
{
    g_autoptr(GString) usual = g_string_new("");
    if (parent_slot_name(dynamic, usual) == NULL)
        return NULL;
    const void *parent = lookup(slots, usual->str);
    return parent != NULL ? parent : lookup(slots, slot_name_host(usual->str));
}

static const void *find_in_pool(void *pool, const char *name)
{
    return pool_find_slot(pool, name);
}

const Slot *slot_parent(Pool *pool, const char *name)
{
    const Slot *parent = look_up_parent(name, find_in_pool, pool);
    return parent != NULL && parent->partitionable ? parent : NULL;
}

const Slot *slot_or_parent(Pool *pool, const char *name)
{
    const Slot *slot = pool_find_slot(pool, name);
    return slot != NULL ? slot : slot_parent(pool, name);
}
