/* What a cycle decided, and the numbers it decided by.
 *
 * Jobs, slots and Submitters are borrowed from the pool, and groups from the policy. The rest, the
 * records' names included, is the result's own and outlasts changes to the pool. */
#pragma once

#include "classad/quantity.h"
#include "negotiator/match/matcher.h"
#include "negotiator/policy/groups.h"

/* Why a group got no more. */
typedef enum {
    BOUND_DEMAND,     /* its submitters have no job left */
    BOUND_SLOTS,      /* no slot was left that its jobs could take */
    BOUND_ALLOCATION, /* it used what it was allocated */
    BOUND_CAP,        /* it reached the cap of `capped_by` */
} GroupBound;

typedef struct {
    const Group *group;   /* has the configured quota */
    double subtree_quota; /* the configured quota, scaled to the pool */
    double quota;         /* its own part of that */
    double cap;           /* on subtree usage; INFINITY if it accepts surplus */
    double demand;        /* its own submitters' usage and idle requests, at the start */
    /* Of the last round of allocation: allocated = min(wanted, quota) + surplus_received. */
    double wanted, allocated;
    double surplus_received;
    double surplus_given;   /* of its own quota, unwanted */
    double first_allocated; /* in the first round */
    double gpu_demand;      /* the part of demand that idle jobs' GPUs add */
    double attainable;      /* of its quota or first allocation, what free GPUs do not stand for */
    double allowance;       /* of its last pie */
    double sort_key;        /* INFINITY if it was no number */
    uint32_t place;         /* in the first round's order, from 1 */
    double usage_before, usage;
    double subtree_usage_before, subtree_usage;
    double swept;     /* the part of usage that the sweep gave */
    uint32_t waiting; /* idle jobs left */
    GroupBound bound;
    const Group *capped_by;
} GroupRecord;

typedef struct {
    const char *name;
    const Submitter *submitter;
    const Group *group; /* the root if it has none */
    uint32_t place;     /* in line, from 1: by priority, then name */
    double priority, factor;
    double ceiling; /* INFINITY for none */
    double floor;
    double share;    /* its fraction, by priority, among its group's active submitters */
    double entitled; /* that fraction of what its group may use, or of the pool */
    double usage_before;
    double surcharge;    /* the part of usage that rules charge beyond its slots' weights */
    double gained, lost; /* weight matched, and preempted */
    double usage;
    double idle_weight;     /* of its idle jobs at the start: RequestCpus, and what their GPUs add */
    uint32_t idle, matched; /* jobs */
    uint32_t copies;        /* matches whose job stays idle */
    bool excluded;          /* by NEGOTIATOR_SUBMITTER_CONSTRAINT */
} SubmitterRecord;

static inline uint32_t submitter_started(const SubmitterRecord *record)
{
    return record->matched + record->copies;
}

/* How many of its jobs are still idle. */
static inline uint32_t submitter_waiting(const SubmitterRecord *record)
{
    return record->idle - record->matched;
}

/* What NEGOTIATOR_OPTIMIZE_BATCH did to a job. */
typedef enum {
    BATCH_NONE, /* the cycle was not rearranged */
    BATCH_KEPT,
    BATCH_MOVED,
    BATCH_ADDED, /* the plain cycle left it waiting */
} BatchChange;

typedef struct {
    const Job *job;
    const Slot *slot;
    const SubmitterRecord *submitter;
    const SubmitterRecord *preempted; /* the first victim's occupant, or NULL */
    const Group *negotiating_group;   /* whose pie it came from; NULL if the pie had none */
    OfferKind kind;
    double cost;
    double ranks[RANK_COUNT];
    const Portion *cut;
    uint32_t cut_count; /* 0 if the slot is taken whole */
    /* The slots whose jobs must stop: the matched slot, or dynamic slots of it, and any that rules add. */
    uint32_t victim_count;
    const Slot *const *victims;
    const Ad *assigned; /* what rules give the job, such as AssignedCpus; or NULL */
    bool with_previous; /* of a gang: it stands or falls with the match before it */
    bool copy;          /* the job stays idle, and a copy of it starts */
    BatchChange batch;
    const Slot *plain_slot; /* if it was kept or moved: where the plain cycle put it */
} Match;

typedef enum {
    WAIT_NO_SLOT, /* no candidate made it an offer: they are busy, or none fits */
    /* Only result_explain_no_offer() tells the next three from the above. */
    WAIT_CLOSED,      /* the machines that would take it are draining, or otherwise closed for now */
    WAIT_CONDITION,   /* an open machine would take it, but for a passing condition in Requirements */
    WAIT_NO_MACHINE,  /* none would, even if empty and free of passing conditions */
    WAIT_AFTER_TURN,  /* a free slot fits it, but did not while its submitter had turns */
    WAIT_SHARE,       /* a slot fitted, but the submitter had had its share */
    WAIT_GROUP_SHARE, /* a slot fitted, but the group had used its allowance */
    WAIT_GROUP_CAP,
    WAIT_CEILING,
    WAIT_RULE,
    WAIT_EXCLUDED,  /* by NEGOTIATOR_SUBMITTER_CONSTRAINT */
    WAIT_WITHHELD,  /* in an HTCondor pool, it does not come before a negotiator; see schedd-limits.h */
    WAIT_SET_ASIDE, /* an expression of its own, or of every slot, passes the evaluator's limits */
} WaitReason;

/* A bound that a job ran into: `used` of `limit` were taken, and it needed `needed` more. */
typedef struct {
    WaitReason reason;
    const char *rule;    /* for WAIT_RULE, the rule's name; for WAIT_WITHHELD, that of the cause */
    const char *subject; /* the group, or the rule's own limit or key; may be NULL */
    double used, limit, needed;
    const char *text; /* the rule's own words, or the state or clause at fault; may be NULL */
    bool permanent;   /* it needs more than the limit itself, on every machine */
    bool whole_slot;  /* `needed` is the weight of a partitionable slot that is matched whole */
} Obstacle;

/* The jobs of one run that were left idle. */
typedef struct {
    const SubmitterRecord *submitter;
    Job *const *jobs;
    uint32_t count;
    uint32_t matches_made; /* how many matches had been made when the obstacle stood */
    Obstacle obstacle;
    const char *slot_set_aside; /* as matcher_slot_set_aside() */
} Wait;

typedef struct CycleResult {
    int64_t now;
    int64_t next_cycle; /* when a rule wants another cycle; 0 if none does */
    double pool_size;
    bool weighs_gpus;            /* in the demand of idle jobs */
    uint32_t rounds;             /* of allocation to groups */
    Match *matches;              /* in the order made */
    Wait *waits;                 /* by the submitter's place, then in queue order */
    SubmitterRecord *submitters; /* the active ones, by place */
    GroupRecord *groups;         /* by Group.index; the root alone without GROUP_NAMES */
    uint32_t match_count, wait_count, submitter_count, group_count;
    GHashTable *notes;             /* by a rule's name, the array of ads that it now remembers */
    GPtrArray *warnings;           /* as matcher_warnings(); may be NULL */
    bool no_offer_is_explained;    /* by result_explain_no_offer() */
    struct ResultStorage *storage; /* private */
} CycleResult;

CycleResult *cycle_result_new(int64_t now);
void cycle_result_free(CycleResult *result);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(CycleResult, cycle_result_free)

/* Copies that last as long as the result; NULL for no bytes, or no text. */
void *cycle_result_keep(CycleResult *result, const void *data, size_t size);
const char *cycle_result_keep_text(CycleResult *result, const char *text);

/* How many running jobs its matches stop. */
uint32_t cycle_result_victim_count(const CycleResult *result);

/* What the Submitter* attributes say of the submitter in the pie of `negotiating`, which may be NULL. */
SubmitterFigures submitter_figures(const CycleResult *result, const SubmitterRecord *record,
                                   const Group *negotiating);

/* The most that fair share could owe the submitter, whatever the others want. */
double submitter_most_due(const CycleResult *result, const SubmitterRecord *record);
/* What its jobs that still wait ask for, in cores, as far as that could be owed. */
double submitter_unmet_demand(const CycleResult *result, const SubmitterRecord *record);

/* A stable word for JSON and tables, such as "group-cap"; for WAIT_RULE, the rule's name. */
const char *obstacle_name(const Obstacle *obstacle);
/* Whether the job fits no machine, or needs more than a hard limit allows. */
bool obstacle_means_never(const Obstacle *obstacle);
/* Whether no slot made the job an offer. */
bool obstacle_is_lack_of_offers(const Obstacle *obstacle);
static inline bool obstacle_is_of_group(const Obstacle *obstacle)
{
    return obstacle->reason == WAIT_GROUP_SHARE || obstacle->reason == WAIT_GROUP_CAP;
}
/* For a table of Obstacle. Equal ones have one description. */
guint obstacle_hash(gconstpointer obstacle);
gboolean obstacles_equal(gconstpointer left, gconstpointer right);
/* Appends one plain clause with the numbers. It holds users' text, unescaped. */
void obstacle_describe(const Obstacle *obstacle, GString *out);
const char *group_bound_name(GroupBound bound);
/* A stable word for JSON; NULL for BATCH_NONE. */
const char *batch_change_name(BatchChange change);
