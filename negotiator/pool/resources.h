/* The resources that a partitionable slot is cut by, and the names of the attributes that go with each. */
#pragma once

#include "classad/eval.h"
#include "classad/quantity.h"

/* A slot that lists more in MachineResources offers nothing. */
enum {
    MAX_SLOT_RESOURCES = 32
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
} Resource;

/* Each name once, and without Swap. It stops at one more than MAX_SLOT_RESOURCES. */
typedef struct {
    gint users; /* private */
    uint32_t count;
    Resource items[];
} ResourceList;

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
