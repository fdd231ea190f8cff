/* The resources that a partitionable slot is cut by. */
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
    const Name *name;         /* Memory */
    const Name *request;      /* RequestMemory */
    const Name *consumption;  /* ConsumptionMemory */
    const Expr *usual_amount; /* stands in for a consumption that the slot lacks */
} Resource;

typedef struct {
    uint32_t count;
    Resource items[];
} ResourceList;

const char *resource_list_text(Evaluator *evaluator, const Ad *slot);
/* Each name once, and without Swap. */
ResourceList *resource_list_parse(const char *text);
void resource_list_free(ResourceList *list);
