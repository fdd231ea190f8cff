/* The pool's insides, which the matcher reads too. */
#pragma once

#include "negotiator/pool/pool.h"
#include "negotiator/pool/resources.h"
#include "negotiator/pool/signature.h"

#define NOWHERE UINT32_MAX

/* A sum that is exact, so that it does not depend on the order of its terms or on those taken back. */
typedef struct {
    __int128 units;
} Tally;

static inline void tally_add(Tally *tally, double amount, int sign)
{
    amount = sign * CLAMP(amount, -0x1p60, 0x1p60);
    int64_t whole = (int64_t)amount;
    tally->units += (__int128)whole * (INT64_C(1) << 44) + (int64_t)((amount - (double)whole) * 0x1p44);
}

static inline double tally_total(const Tally *tally)
{
    return (double)tally->units * 0x1p-44;
}

/* Slots whose expressions are the same, as far as matching reads them; their literals may differ. */
typedef struct {
    Closure *closure;
    uint32_t index;                /* its place in the pool's families */
    const ResourceList *resources; /* NULL if its slots are taken whole */
    uint64_t terms;                /* a hash of Requirements and the Consumption attributes, literal or not */
    bool occupied;
    bool read_by_jobs; /* some attribute that jobs read is no literal */
} SlotFamily;

typedef struct {
    Slot slot;
    SlotFamily *family; /* NULL unless it might make some job an offer */
    uint32_t offering_at, holder_at, pending_at;
    uint8_t known_ranks; /* a bit for each of these, which the index keeps */
    double ranks[2];     /* before and after the job's */
    char *computed_name;
} SlotEntry;

/* Jobs that are the same to the slots and the ranks. The autoclusters of a profile differ only to the rules.
 */
typedef struct {
    Closure *closure;
    uint32_t index; /* its place in the pool's profiles */
} Profile;

typedef struct {
    Autocluster autocluster;
    Closure *closure; /* what the rules read besides */
    Profile *profile;
} AutoclusterEntry;

typedef enum {
    JOB_PENDING,
    JOB_QUEUED,
    JOB_OTHER,
} JobStage;

typedef struct {
    Job job;
    Closure *peers; /* of its expressions over other jobs, or NULL */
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
    IdleQueue queue;
    Tally usage, demand_cpus;
    uint32_t pending_claims;
    bool touched;
} SubmitterEntry;

/* Fixed-size records, reused. */
typedef struct {
    Region region;
    void *unused;
} Slab;

struct Pool {
    const MatchPolicy *policy;
    Evaluator *evaluator;
    int64_t now;
    References refs;
    Slab slot_slab, job_slab;

    GPtrArray *slots, *offering, *limit_holders, *pending_slots, *families;
    GHashTable *slots_by_name; /* made on demand */
    GHashTable *resource_lists;
    Tally size;

    GPtrArray *pending_jobs, *other_jobs, *autoclusters, *profiles;
    GPtrArray *submitters, *touched_submitters;
    GHashTable *submitters_by_name;
    GHashTable *left_out; /* idle JobEntry outside NEGOTIATOR_JOB_CONSTRAINT -> SubmitterEntry */
    AdIndex *slot_index, *other_job_index;

    /* Those whose place in the pool depends on the time. */
    GHashTable *clocked_slots, *clocked_jobs;

    Vocabulary job_words, slot_words, peer_words; /* what is read of jobs, of slots, and of jobs by jobs */
    ClosureTable family_table, profile_table, autocluster_table, peer_table;
    ExprTraits policy_traits;
};

static inline SlotEntry *slot_entry(const Slot *slot)
{
    return (SlotEntry *)slot;
}

static inline JobEntry *job_entry(const Job *job)
{
    return (JobEntry *)job;
}

static inline Profile *autocluster_profile(const Autocluster *autocluster)
{
    return ((const AutoclusterEntry *)autocluster)->profile;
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

static inline void prefetch_ad(const Ad *ad)
{
    enum {
        CACHE_LINE = 64,
        TYPICAL_SIZE = 8 * CACHE_LINE,
    };
    for (size_t offset = 0; offset < TYPICAL_SIZE; offset += CACHE_LINE)
        __builtin_prefetch((const char *)ad + offset);
}

/* An attribute's value with no target, without starting an evaluation for a literal. */
static inline Value fact_value(Evaluator *evaluator, const Ad *ad, const Expr *expr)
{
    if (expr == NULL)
        return VALUE_OF_UNDEFINED;
    if (expr_kind(expr) == EXPR_LITERAL)
        return expr_literal(expr);
    evaluator_seed(evaluator, 0);
    return evaluate(evaluator, expr, &(Scope){.ad = ad}, NULL);
}

enum {
    NAMING_FACTS = 3,
    KNOWN_SUBMITTERS = 512,
};

/* What is remembered while a batch of ads is indexed. */
typedef struct {
    Pool *pool;
    FactReader facts;
    Readings readings;
    const Expr *resources_text;
    const ResourceList *resources;
    struct {
        const Expr *facts[NAMING_FACTS];
        Submitter *submitter;
    } known[KNOWN_SUBMITTERS];
} Batch;

/* pool.c */

/* Made if need be. Its public figures are brought up to date at the end of pool_prepare(). */
SubmitterEntry *pool_submitter(Pool *pool, const char *name);
bool pool_meets(Pool *pool, const Expr *constraint, const Ad *ad);
Batch *batch_new(Pool *pool, const Name *const *fact_names, size_t fact_count);
void batch_free(Batch *batch);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Batch, batch_free)
/* Where the submitter is kept that these attributes name. NULL is there unless it is known. */
Submitter **batch_submitter(Batch *batch, const Expr *const *naming_facts);

static inline void pool_touch_submitter(Pool *pool, SubmitterEntry *entry)
{
    if (!entry->touched)
        g_ptr_array_add(pool->touched_submitters, entry);
    entry->touched = true;
}

/* Notes whether the evaluations since the last call read the clock. */
bool pool_note_clock(Pool *pool, GHashTable *clocked, void *member);

/* slots.c */

void slots_index_pending(Pool *pool);
/* Takes the slot out of every index, and leaves it pending or not as it was. */
void slot_withdraw(Pool *pool, SlotEntry *entry);
const Expr *slot_weight_expr(const MatchPolicy *policy, const Ad *ad);

/* slot-families.c */

void family_join(Batch *batch, SlotEntry *entry);
void family_leave(Pool *pool, SlotEntry *entry);
/* After a change in what jobs read of slots. */
void families_review(Pool *pool, guint first_new_word);

/* jobs.c */

void jobs_index_pending(Pool *pool);
/* Takes the job out of every index, and leaves it in no stage. */
void job_withdraw(Pool *pool, JobEntry *entry);
void job_make_pending(Pool *pool, JobEntry *entry);

/* autoclusters.c */

/* Its parts are what the profile depends on, what the autocluster does besides, and then what the attributes
 * named and the job constraint do. */
const Reading *autocluster_reading(Batch *batch, const Ad *ad, uint64_t variant, const Name *const *names,
                                   size_t count);
Autocluster *autocluster_acquire(Pool *pool, const Reading *reading, bool parallel);

static inline void autocluster_share(Autocluster *autocluster)
{
    ((AutoclusterEntry *)autocluster)->closure->users++;
}

void autocluster_release(Pool *pool, Autocluster *autocluster);

/* queue.c */

void idle_queue_init(IdleQueue *queue);
void idle_queue_clear(IdleQueue *queue);
void idle_queue_add(IdleQueue *queue, Job *job);
void idle_queue_remove(IdleQueue *queue, Job *job);
/* Brings the runs up to date. */
void idle_queue_settle(IdleQueue *queue);
