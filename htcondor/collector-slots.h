/* The collector's slots with their claim ids, kept from one look to the next. */
#pragma once

#include "htcondor/ip-versions.h"
#include "htcondor/setup.h"
#include "negotiator/driver/driver.h"

/* The `data` of the pool's slots, but for those that stand in for claims. */
typedef struct {
    const Ad *ad;      /* as the collector has it */
    const Ad *counted; /* what the pool has of it, which may be an earlier ad; NULL for nothing */
    const Ad *secrets; /* the private ad, or NULL */
    GStrv claim_ids;   /* NULL if there are none */
    int64_t heard;
    IpVersions ip_versions;
    bool disowned;   /* its parent no longer lists it */
    bool forgotten;  /* by a collector that has restarted; it counts as usage, and makes no offers */
    bool closed;     /* while claims on it are in flight */
    double woken_at; /* when it was last matched without a claim id; 0 if never */
    DriverEntry *entry;
} CollectorSlot;

typedef struct CollectorSlots CollectorSlots;

CollectorSlots *collector_slots_new(CycleDriver *driver);

/* Fetches what has changed, as far as the collector can spare the time. `thorough` asks for a listing of all
 * slots, which shows those that have gone, ahead of its time. After a failure they are as they were. */
bool collector_slots_look(CollectorSlots *slots, Setup *setup, bool thorough, GError **error);
/* When the last look that fetched anything began, on steady_clock(). */
double collector_slots_as_of(const CollectorSlots *slots);
/* Puts what has changed into the pool; true if anything has. The slots that `closed` names make no offers,
 * and the pool keeps them and their children as they were, unless `shown` names them too. */
bool collector_slots_update_pool(CollectorSlots *slots, GHashTable *closed, GHashTable *shown);

/* NULL if there is none. */
CollectorSlot *collector_slots_find(const CollectorSlots *slots, const char *name);
guint collector_slots_count(const CollectorSlots *slots, IpVersions versions);
/* Whether the ads of all the dynamic slots that a partitionable slot tells of have come. */
bool collector_slots_have_children(const CollectorSlots *slots, const CollectorSlot *parent);
/* The names of those whose ads have not come, but for any that an `earlier` ad of the parent named. */
GPtrArray *collector_slots_unseen_children(const CollectorSlots *slots, const CollectorSlot *parent,
                                           const Ad *earlier);
/* Within which every slot advertises again. */
double collector_slots_recovery_time(const CollectorSlots *slots);
/* The cores of a partitionable slot that are neither free nor that submitter's. */
double collector_slots_cpus_of_others(const CollectorSlots *slots, const CollectorSlot *parent,
                                      const char *submitter);

/* When the collector started, if that was too lately for every machine to have advertised since; else 0. */
int64_t collector_recent_start(const Setup *setup);
