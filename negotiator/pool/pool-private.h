/* The pool's insides. What the matcher may see is in classes.h.
 *
 * After pool_prepare(): nothing is pending; each member of an array knows its place there; each count and sum
 * is that of the members; a signature's users are exactly those that point to it; and each slot or job agrees
 * with its class in every significant attribute. The table in match/index/index-private.h lists the caches.
 */
#pragma once

#include "classad/invariant.h"
#include "negotiator/pool/classes.h"
#include "negotiator/pool/signature.h"
#include "negotiator/pool/tallies.h"

/* A sum that is exact, so that it does not depend on the order of its terms or on those taken back. */
typedef struct {
    __int128 units;
} ExactSum;

static inline void sum_add(ExactSum *sum, double amount, int sign)
{
    amount = sign * CLAMP(amount, -0x1p60, 0x1p60);
    int64_t whole = (int64_t)amount;
    sum->units += (__int128)whole * (INT64_C(1) << 44) + (int64_t)((amount - (double)whole) * 0x1p44);
}

static inline double sum_total(const ExactSum *sum)
{
    return (double)sum->units * 0x1p-44;
}

typedef struct {
    Slot slot;
    uint32_t holder_at, pending_at, pass_number;
    KeptRanks ranks;
    char *computed_name;
} SlotEntry;

typedef enum {
    JOB_PENDING,
    JOB_QUEUED,
    JOB_OTHER,
} JobStage;

typedef struct {
    Job job;
    Signature *peers; /* of its expressions over other jobs, or NULL */
    double cpus;
    uint32_t position : 30; /* in the array that its stage names */
    uint32_t stage : 2;
} JobEntry;

/* A submitter's idle jobs. Taking one from the front of a run, or adding one at the end, is constant time. */
typedef struct {
    Job **jobs; /* with gaps between runs */
    uint32_t length, room;
    GArray *runs;
    bool rebuild; /* the runs are stale */
    bool unsorted;
} IdleQueue;

typedef struct {
    Submitter submitter;
    uint64_t stamp;
    IdleQueue queue;
    ExactSum usage, demand_cpus;
    uint32_t pending_claims;
    bool touched;
    void *memos[MEMO_COUNT];
} SubmitterEntry;

/* `unused` is a list of records of this size that have been returned. */
static inline void *region_reuse(Region *region, void **unused, size_t size)
{
    void *record = *unused;
    if (record == NULL)
        return region_allocate(region, size);
    *unused = *(void **)record;
    return record;
}

static inline void region_return(void **unused, void *record)
{
    *(void **)record = *unused;
    *unused = record;
}

/* Fixed-size records, reused. */
typedef struct {
    Region region;
    void *unused;
} Slab;

typedef struct {
    Slab slab;
    GPtrArray *all, *pending, *limit_holders;
    GHashTable *by_name;        /* made on demand */
    GHashTable *clock_readers;  /* those whose place in the pool depends on the time */
    GHashTable *resource_lists; /* holds those that its slots have listed */
    AdIndex *index;
    ExactSum size;
} PoolSlots;

enum {
    MAX_JOB_LAYOUTS = 4096
};

/* The idle jobs are in their submitters' queues. */
typedef struct {
    Slab slab;
    GArray *pending; /* of JobEntry *, with NULL where one has left */
    GPtrArray *others;
    GHashTable *layouts;  /* holds at least those of the idle jobs, unless it has MAX_JOB_LAYOUTS */
    GHashTable *left_out; /* idle JobEntry outside NEGOTIATOR_JOB_CONSTRAINT -> SubmitterEntry */
    GHashTable *clock_readers;
    AdIndex *other_index;
} PoolJobs;

typedef struct {
    AutoclusterTest test;
    uint32_t counts[32]; /* of the autoclusters that have each bit */
    uint32_t bits;       /* those that any has */
} Tally;

struct Pool {
    const MatchPolicy *policy;
    Evaluator *evaluator;
    int64_t now;
    References refs; /* scratch */

    PoolSlots slots;
    PoolJobs jobs;
    struct {
        GPtrArray *all, *touched;
        GHashTable *by_name;
        uint64_t last_stamp;
    } submitters;
    PoolClasses classes;
    struct {
        SignificantAttrs of_jobs, of_slots;
        SignificantAttrs of_peers; /* what jobs read of other jobs */
    } significant;
    struct {
        SignatureTable slot_classes, job_classes, autoclusters, peers;
        SignatureMemory memory;
    } signatures;
    GArray *tallies;
    uint64_t edits;
    struct {
        void *data;
        GDestroyNotify free_data;
    } kept[KEPT_COUNT];
};

static inline SlotEntry *slot_entry(const Slot *slot)
{
    return (SlotEntry *)slot;
}

static inline JobEntry *job_entry(const Job *job)
{
    return (JobEntry *)job;
}

static inline JobEntry **pending_jobs(const Pool *pool)
{
    return (JobEntry **)(void *)pool->jobs.pending->data;
}

/* Arrays whose members know their place, at `offset` in each. */
static inline void list_add(GPtrArray *list, void *member, size_t offset)
{
    G_STRUCT_MEMBER(uint32_t, member, offset) = list->len;
    g_ptr_array_add(list, member);
}

static inline void list_remove(GPtrArray *list, void *member, size_t offset)
{
    uint32_t place = G_STRUCT_MEMBER(uint32_t, member, offset);
    if (place == NOWHERE)
        return;
    G_STRUCT_MEMBER(uint32_t, list->pdata[list->len - 1], offset) = place;
    g_ptr_array_remove_index_fast(list, place);
    G_STRUCT_MEMBER(uint32_t, member, offset) = NOWHERE;
}

enum {
    NAMING_ATTRS = 3,
    KNOWN_SUBMITTERS = 512,
};

/* What is remembered while a batch of ads is indexed. */
typedef struct {
    Pool *pool;
    AttrReader attrs;
    LayoutCache cache;
    GHashTable *classes_by_form; /* of JobClass, by a hash; made on demand */
    SlotClass *last_read;        /* if the pool's `refs` has all that this class depends on */
    const Expr *resources_text;
    const ResourceList *resources;
    struct {
        const Expr *exprs[NAMING_ATTRS];
        Submitter *submitter;
    } known[KNOWN_SUBMITTERS];
} PoolBatch;

/* tallies.c: `sign` is 1 for a new autocluster, and -1 for one that is about to go. */
void tallies_count(Pool *pool, const Autocluster *autocluster, int sign);

/* pool.c */

/* Made if need be. Its public figures are brought up to date at the end of pool_prepare(). */
SubmitterEntry *pool_submitter(Pool *pool, const char *name);
bool pool_meets(Pool *pool, const Expr *constraint, const Ad *ad);
PoolBatch *batch_new(Pool *pool, const Name *const *names, size_t count);
void batch_free(PoolBatch *batch);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(PoolBatch, batch_free)
/* Where the submitter is kept that these attributes name. NULL is there unless it is known. */
Submitter **batch_submitter(PoolBatch *batch, const Expr *const *naming);

static inline void pool_touch_submitter(Pool *pool, SubmitterEntry *entry)
{
    if (!entry->touched)
        g_ptr_array_add(pool->submitters.touched, entry);
    entry->touched = true;
}

/* Notes whether the evaluations since the last call read the clock. */
bool pool_note_clock(Pool *pool, GHashTable *clock_readers, void *member);

/* slots.c */

void slots_index_pending(Pool *pool);
/* Takes the slot out of every index, and leaves it pending or not as it was. */
void slot_withdraw(Pool *pool, SlotEntry *entry);

/* slot-classes.c */

static inline bool slot_class_passes_over(const SlotClass *slot_class, const Name *name)
{
    return slot_class->plain_devices && name_equal(name, NAME("AvailableGPUs"));
}

void slot_class_join(PoolBatch *batch, SlotEntry *entry);
void slot_class_leave(Pool *pool, SlotEntry *entry);
/* After a change in what jobs read of slots. */
void slot_classes_review(Pool *pool);

/* jobs.c */

/* It may stop early, when attributes become significant, and leave the rest pending. */
void jobs_index_pending(Pool *pool);
/* Takes the job out of every index, and leaves it in no stage. */
void job_withdraw(Pool *pool, JobEntry *entry);
void job_make_pending(Pool *pool, JobEntry *entry);

/* autoclusters.c */

/* Its parts are what the job class depends on, what the autocluster does besides, and then what the
 * attributes named and the job constraint do. */
const CachedRefs *autocluster_refs(PoolBatch *batch, const Ad *ad, uint64_t variant, const Name *const *names,
                                   size_t count);
Autocluster *autocluster_acquire(PoolBatch *batch, const CachedRefs *cached, bool parallel);
void autocluster_release(Pool *pool, Autocluster *autocluster);

/* idle-queue.c */

void idle_queue_init(IdleQueue *queue);
void idle_queue_clear(IdleQueue *queue);
void idle_queue_add(IdleQueue *queue, Job *job);
/* The same, for a job that differs from the last one added only in its ProcId. */
void idle_queue_add_like_last(IdleQueue *queue, Job *job);
void idle_queue_remove(IdleQueue *queue, Job *job);
/* Brings the runs up to date. */
void idle_queue_settle(IdleQueue *queue);

#ifdef CHECK_INVARIANTS
/* Each asserts what it checks, so that a failure names it, and returns true. */
bool pool_is_sound(const Pool *pool);
bool signature_fits(const Signature *signature, const Ad *ad);
bool idle_queue_is_sound(const IdleQueue *queue);
#endif
