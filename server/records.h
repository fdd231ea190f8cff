/* What is kept of the last cycle, and the ads that tell of it. */
#pragma once

#include "negotiator/result/result.h"
#include "server/service.h"

/* Does not change once the cycle is recorded, so any thread may hold and read it. */
typedef struct {
    gint refs;
    Settings *settings;
    CycleResult *result;     /* its pointers into the pool last only until the next cycle */
    GPtrArray *jobs, *slots; /* the ads of each match; after those, the first job of each wait */
    bool *dropped;           /* by match */
    uint32_t slot_count, autocluster_count, idle_jobs, started;
    uint64_t number;
    double seconds, commit_seconds;
    double total_seconds; /* of all cycles so far */
} CycleRecord;

/* Takes over the result. */
CycleRecord *cycle_record_new(CycleResult *result, const Pool *pool, Settings *settings, double seconds);
CycleRecord *cycle_record_ref(CycleRecord *record);
/* Accepts NULL. */
void cycle_record_unref(CycleRecord *record);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(CycleRecord, cycle_record_unref)

/* Appends ads of MyType Group, Submitter, Match and Wait. */
void cycle_record_ads(const CycleRecord *record, GPtrArray *ads);
/* The server's counters, and the figures of the last cycle, which may be NULL. Needs the lock. */
const Ad *negotiator_ad(const Service *service, const CycleRecord *last);
