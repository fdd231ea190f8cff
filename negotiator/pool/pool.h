/* The slots and jobs that cycles work on, with the indexes that outlast a cycle.
 *
 * Adding and removing are cheap; pool_prepare() then does work in proportion to what changed. The
 * fields of the structs below are valid from pool_prepare() until the next change, and are read-only.
 * One thread uses a pool at a time. */
#pragma once

#include "negotiator/pool/ad-index.h"
#include "negotiator/pool/match-policy.h"

typedef struct Pool Pool;
typedef struct Submitter Submitter;
/* These three are for the matcher; see classes.h. */
typedef struct Signature Signature;
typedef struct SlotClass SlotClass;
typedef struct JobClass JobClass;

/* In place of a position in an array. */
#define NOWHERE UINT32_MAX

typedef enum {
    MEASURE_CPUS,
    MEASURE_MEMORY,
    MEASURE_DISK,
    MEASURE_GPUS,
    MEASURE_COUNT,
} Measure;

/* See match/least-amounts.h. */
typedef struct {
    float of[2 * MEASURE_COUNT];
} Amounts;

/* Jobs that are the same in every attribute that matching reads. */
typedef struct Autocluster {
    uint32_t index;      /* below pool_autocluster_limit(), for tables */
    bool least_is_known; /* with the next, a memo that the matcher fills */
    Amounts least;
    const Ad *ad;  /* of one such job */
    bool parallel; /* each job is one ad for all the nodes of a parallel job, and so takes no slot */
    JobClass *job_class;
    Signature *signature; /* of what only the rules read */
} Autocluster;

typedef struct Job {
    const Ad *ad;
    void *data; /* the owner's */
    int64_t cluster, proc, priority;
    int32_t pre_priority[2], post_priority[2]; /* PreJobPrio1 and 2, PostJobPrio1 and 2 */
    Submitter *submitter;                      /* NULL unless idle and within NEGOTIATOR_JOB_CONSTRAINT */
    Autocluster *autocluster;                  /* likewise */
} Job;

static inline int job_compare_ids(const Job *a, const Job *b)
{
    if (a->cluster != b->cluster)
        return a->cluster < b->cluster ? -1 : 1;
    return a->proc < b->proc ? -1 : a->proc > b->proc;
}

/* Neighbours in queue order that have one autocluster and one JobPrio. */
typedef struct {
    Autocluster *autocluster;
    Job *const *jobs;
    uint32_t count;
} JobRun;

typedef struct Slot {
    const Ad *ad; /* as matching sees it; see slot_ad_for_matching() */
    void *data;   /* the owner's */
    const char *name;
    const Ad *match_exprs; /* the policy's, which a match passes on; may be NULL */
    Submitter *occupant;   /* who is charged for it; NULL if free */
    Submitter *claimant;   /* whom a job must displace: the owner of a pending claim, else the occupant */
    double weight;
    bool partitionable, dynamic;
    bool visible;          /* within NEGOTIATOR_SLOT_CONSTRAINT */
    bool counted;          /* in the pool size */
    bool shutting_down;    /* within NEGOTIATOR_TRIM_SHUTDOWN_THRESHOLD */
    bool discounted;       /* see slot_is_discounted() */
    bool candidate;        /* as at the start of a cycle */
    bool through_parent;   /* it makes no offer itself, and only ALLOW_PSLOT_PREEMPTION takes it */
    uint32_t index;        /* its place in pool_slots(), for tables */
    uint32_t offering_at;  /* its place in PoolClasses.offering, or NOWHERE */
    SlotClass *slot_class; /* NULL unless it might make some job an offer */
} Slot;

/* Someone who has an idle job, occupies a slot or has a pending claim on one. */
struct Submitter {
    const char *name;
    uint32_t index; /* its place in pool_submitters(), for tables */
    double usage;   /* the weight it occupies */
    uint32_t slot_count;
    uint32_t idle_count;
    /* The idle jobs that its schedd would report: also those outside NEGOTIATOR_JOB_CONSTRAINT, but no
     * parallel ones. Then their RequestCpus. */
    uint32_t demand_count;
    double demand_cpus;
    const JobRun *runs; /* its idle jobs, in queue order */
    uint32_t run_count;
};

/* Whether it takes a share. */
static inline bool submitter_is_active(const Submitter *submitter)
{
    return submitter->demand_count > 0 || submitter->slot_count > 0;
}

/* The policy must outlive the pool. A new policy takes a new pool. */
Pool *pool_new(const MatchPolicy *policy);
void pool_free(Pool *pool);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Pool, pool_free)

/* The pool takes its own reference to the ad. To update an ad, remove it and add the new one. The owner
 * keeps slot names unique. Jobs with the same ids and GlobalJobId come in no stated order. */
Slot *pool_add_slot(Pool *pool, const Ad *ad, void *data);
Job *pool_add_job(Pool *pool, const Ad *ad, void *data);
void pool_remove_slot(Pool *pool, Slot *slot);
void pool_remove_job(Pool *pool, Job *job);

void pool_prepare(Pool *pool, int64_t now);

double pool_size(const Pool *pool);
uint32_t pool_autocluster_limit(const Pool *pool);
/* These are in no stated order. */
const GPtrArray *pool_slots(const Pool *pool);
const GPtrArray *pool_submitters(const Pool *pool);
const GPtrArray *pool_autoclusters(const Pool *pool);
/* Jobs that are not idle, such as running ones. */
const GPtrArray *pool_other_jobs(const Pool *pool);
/* Occupied slots that have ConcurrencyLimits, and slots that have PreemptingConcurrencyLimits. */
const GPtrArray *pool_limit_holders(const Pool *pool);

/* To find pool_slots() and pool_other_jobs() by their attributes. */
AdIndex *pool_slot_index(const Pool *pool);
AdIndex *pool_other_job_index(const Pool *pool);

Submitter *pool_find_submitter(const Pool *pool, const char *name);
Slot *pool_find_slot(Pool *pool, const char *name);
/* The job attributes that the slots, the policy's ranks and other jobs read, as const Name, perhaps twice.
 * The caller frees the array. */
GPtrArray *pool_significant_names(const Pool *pool);
/* Whether a rank knob, an idle job or an offering slot names this one of the policy's slot_variables. */
bool pool_reads_variable(const Pool *pool, const Name *name);

/* The ad with what a negotiator puts in before matching: the match expressions, NegotiatorRequirements as
 * Requirements, and PreemptingRank as CurrentRank. Returns a new reference. */
const Ad *slot_ad_for_matching(const MatchPolicy *policy, const Ad *slot);

/* Whether NEGOTIATOR_DISCOUNT_SUSPENDED_RESOURCES spares the occupant the slot's weight. */
bool slot_is_discounted(const MatchPolicy *policy, Evaluator *evaluator, const Ad *slot);

/* What the slot adds to its occupant's usage. */
static inline double slot_charge(const Slot *slot)
{
    return slot->discounted ? 0 : slot->weight;
}

/* For sorting an array of Slot pointers. */
int slots_compare_names(const void *a, const void *b);

/* What a slot counts for in fair share. */
double slot_weight(const MatchPolicy *policy, Evaluator *evaluator, const Scope *slot, bool partitionable);

/* The submitter that a job is charged to. Free with g_free(). */
char *job_submitter_name(Evaluator *evaluator, const Ad *job);
/* The same, unless the pool's policy has `submitters_are_named`. */
char *pool_job_submitter_name(const Pool *pool, Evaluator *evaluator, const Ad *job);
