/* The resources that a partitionable slot is cut by, and the names of the attributes that go with each. */
#pragma once

#include "classad/eval.h"
#include "classad/quantity.h"

enum {
    MAX_SLOT_RESOURCES = 32, /* a slot that lists more in MachineResources offers nothing */
    MAX_LISTED_RESOURCES = MAX_SLOT_RESOURCES + 1, /* enough of a list to tell that */
};

static inline bool amount_fits(double amount, double left)
{
    return amount >= 0 && amount - TOLERANCE <= left;
}

typedef struct {
    const Name *name;         /* GPUs: how much a slot has free */
    const Name *request;      /* RequestGPUs: how much a job asks for */
    const Name *consumption;  /* ConsumptionGPUs: how much the slot cuts for a job */
    const Name *total;        /* TotalSlotGPUs: how much it has when no job runs there */
    const Name *children;     /* ChildGPUs: a list of what its dynamic slots hold */
    const Name *assigned;     /* AssignedGPUs: the ids of a slot's devices */
    const Name *claimed;      /* ClaimedGPUs: those of them that its dynamic slots hold */
    const Name *available;    /* AvailableGPUs: references to the nested ads of the free ones */
    const Expr *usual_amount; /* stands in for a consumption that the slot lacks */
    const Expr *clause;       /* RequestGPUs <= GPUs, which stands for its cut in an analysis */
} Resource;

/* Each name once, and without Swap. At most MAX_LISTED_RESOURCES. */
typedef struct {
    gint users; /* private */
    uint32_t count;
    Resource items[];
} ResourceList;

/* Whether the slot has a ConsumptionX for each. One that does is cut even where slots are matched whole. */
static inline bool has_consumption_policy(const Ad *slot, const ResourceList *resources)
{
    for (uint32_t i = 0; i < resources->count; i++)
        if (ad_lookup(slot, resources->items[i].consumption) == NULL)
            return false;
    return true;
}

/* The resources in a text such as "Cpus Memory GPUs". Equal texts give the same list for as long as anyone
 * holds it. Safe across threads. */
const ResourceList *resource_list_get(const char *text);
/* Those in a slot's MachineResources. */
const ResourceList *resource_list_of_slot(Evaluator *evaluator, const Ad *slot);
/* Once for each call of those two. Accepts NULL. */
void resource_list_release(const ResourceList *list);

typedef const ResourceList ConstResourceList;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(ConstResourceList, resource_list_release)

/* g_hash_table_add() hands a list over to the set, which holds each once until it is freed. */
GHashTable *resource_list_set_new(void);

/* The ids in an attribute such as AssignedGPUs: a comma-separated string or a list. Free with g_strfreev().
 */
GStrv ad_ids(Evaluator *evaluator, const Ad *ad, const Name *name);
/* The attribute that holds a device's properties: "GPUs_GPU_4701" for "GPUs" and "GPU-4701". Free with
 * g_free(). */
char *device_attribute(const char *resource, const char *id);

/* Whether it starts with GPUs_. */
static inline bool is_device_name(const Name *name)
{
    return name->length >= strlen("gpus_") && memcmp(name->key->text, "gpus_", strlen("gpus_")) == 0;
}

/* The nested ad of literals that a list's item is, or names in the slot; or NULL. */
const Ad *device_of(const Ad *slot, const Expr *item);
/* Whether its AvailableGPUs is as HTCondor writes it: a list of such names, each that of a nested ad of
 * literals. No two machines have the same names. But the list reads nothing that a cut changes, and nothing
 * of a job unless that has_device_name(), since an item is sought in the job first. So to a slot's class it
 * is as good as a literal. */
bool lists_plain_devices(const Ad *slot);
bool has_device_name(const Ad *ad);
