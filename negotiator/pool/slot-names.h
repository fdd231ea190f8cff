/* How the name of a dynamic slot follows from that of its parent, the partitionable slot that it is cut from,
 * and the other way round. */
#pragma once

#include "negotiator/pool/pool.h"

/* "slot1_7@host" for "slot1@host", or for "host", and 7. Free with g_free(). */
char *dynamic_slot_name(const char *parent, uint32_t number);
/* "slot1@host" for "slot1_7@host", kept in `scratch`. NULL for a name of another form. */
const char *parent_slot_name(const char *dynamic, GString *scratch);
/* "host" for "slot1@host", and for "host". */
const char *slot_name_host(const char *name);

typedef const void *(*SlotLookupFunc)(void *slots, const char *name);
/* What `lookup` has under "slot1@host" or else under "host", for "slot1_7@host". NULL if nothing. */
const void *look_up_parent(const char *dynamic, SlotLookupFunc lookup, void *slots);

/* The parent in the pool of a slot of this name, which need not be there itself; or NULL. */
const Slot *slot_parent(Pool *pool, const char *name);
/* The slot of that name, else its parent. */
const Slot *slot_or_parent(Pool *pool, const char *name);
