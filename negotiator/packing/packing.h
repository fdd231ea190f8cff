/* Rearranging jobs among slots so that more fit. It knows only numbers: what the slots have, what the jobs
 * need, and what a job that waits is worth. Jobs that can stand in for each other are one *item*, and such
 * slots are of one *type*. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

typedef struct {
    uint32_t resource_count; /* at least 1 */
    double *room;            /* by resource */
    double *needs;           /* by item, then resource; INFINITY if the item may not go there */
} SlotType;

/* Jobs of one item that wait. */
typedef struct {
    uint32_t item, count;
    double worth; /* of each; above 0 */
} WaitingJobs;

typedef struct {
    uint32_t item_count, type_count, slot_count, waiting_count;
    SlotType *types;
    uint32_t *type_of; /* by slot */
    WaitingJobs *waiting;
    uint32_t *places; /* by slot, then item: for how many jobs. They fit in the slot's room */
} Packing;

/* Frees its arrays, and those of its types. */
void packing_clear(Packing *packing);

/* Tries to change `places` so that no item has fewer in all and some have more, for as much worth as it can
 * find and with few slots changed. If it fails, `places` means nothing.
 *
 * It takes its work off *work, and gives up when none is left. A unit of work takes very roughly a
 * nanosecond, but no clock is read: the outcome depends on the arguments alone. See linear_program_load(). */
bool packing_improve(Packing *packing, double *work);

static inline const double *type_needs(const SlotType *type, uint32_t item)
{
    return &type->needs[(size_t)item * type->resource_count];
}

static inline uint32_t *packing_places(const Packing *packing, uint32_t slot)
{
    return &packing->places[(size_t)slot * packing->item_count];
}
