/* A pool that lasts from cycle to cycle. Whatever runs cycles one after another drives them through this: the
 * server, the simulator, the HTCondor daemon and rebalancing. It reads no clock, socket or database.
 *
 * A cycle's result points into the pool, so a put does not reach the pool at once. Puts queue up;
 * driver_take_puts() closes the queue; and the next driver_prepare() or driver_negotiate() applies
 * it. Until then the last result stays valid, whatever is put.
 *
 * Those last two touch nothing that the other calls do, nor the schedule. So one thread may run them without
 * a lock, while others put under a lock that it holds for driver_take_puts(). */
#pragma once

#include "negotiator/cycle/cycle.h"
#include "negotiator/driver/schedule.h"
#include "negotiator/driver/warnings.h"

typedef enum {
    ENTRY_SLOT,
    ENTRY_JOB,
    ENTRY_KIND_COUNT,
} EntryKind;

/* The place of one slot or job. */
typedef struct DriverEntry DriverEntry;

typedef struct {
    Schedule schedule;
    Pool *pool; /* to read; NULL until it is first prepared */
    Warnings warnings;
    /* Both are optional. The second gives a new reference to what the cycle is to see of a job. */
    WarnFunc warn;
    const Ad *(*job_for_cycle)(const Ad *job);

    /* Private. */
    GQueue entries[ENTRY_KIND_COUNT];
    GHashTable *by_key[ENTRY_KIND_COUNT];
    GArray *puts, *taken;
    const Policy *policy;
    bool policy_is_new;
} CycleDriver;

CycleDriver *driver_new(WarnFunc warn);
void driver_free(CycleDriver *driver);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(CycleDriver, driver_free)

/* Adds or replaces an ad, or with NULL removes it. `data` becomes that of its Slot or Job. Putting the ad
 * that is there already costs the pool nothing. Without a key, it stays until all are removed. */
void driver_put(CycleDriver *driver, EntryKind kind, const char *key, const Ad *ad, void *data);
/* The same for an owner that keeps the entry in place of a key. *entry is NULL while it has no ad. */
void driver_put_at(CycleDriver *driver, EntryKind kind, DriverEntry **entry, const Ad *ad, void *data);
/* Entries that their owners kept are then gone too. */
void driver_remove_all(CycleDriver *driver, EntryKind kind);

/* Under another policy than last time, the pool is built anew from the same ads. A policy must last until the
 * pool has been prepared under the next. */
void driver_take_puts(CycleDriver *driver, const Policy *policy);
Pool *driver_prepare(CycleDriver *driver, int64_t now);
/* Prepares the pool, runs a cycle, and tells those of its warnings that are new. */
CycleResult *driver_negotiate(CycleDriver *driver, const Ledger *ledger, int64_t now,
                              const CycleOptions *options);

/* Its Slot or Job as of the last preparation; NULL if it is newer. */
void *driver_entry_member(const DriverEntry *entry);
