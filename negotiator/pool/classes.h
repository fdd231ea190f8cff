/* What the matcher needs of a pool beyond pool.h: its slots and jobs sorted into classes that match alike.
 * As there, all is valid from pool_prepare() until the next change. It is read-only, but for the memos that
 * the pool stores for the matcher, so that they outlast a cycle: Signature.risks, JobForm and KeptRanks. */
#pragma once

#include "negotiator/pool/pool.h"
#include "negotiator/pool/references.h"
#include "negotiator/pool/resources.h"

/* The attributes of an ad that matching can read, kept once for all the ads that agree in them. */
struct Signature {
    uint64_t hash; /* the same in every process, whatever the order of the lookups */
    Lookup *lookups;
    uint32_t lookup_count;
    bool any_literal; /* all literals count as equal */
    const Ad *ad;     /* one that has these lookups */
    unsigned figures; /* the submitter's figures that it names */
    bool whole, reads_any_target;
    uint8_t risks; /* 0 until match/risks.c has worked them out */
    ExprTraits traits;
    uint32_t users;

    /* Private. */
    uint64_t variant;               /* tells apart signatures that agree in their lookups */
    struct SignificantAttr **attrs; /* what it reads of the other ad */
    uint32_t attr_count;
    void *record; /* its class or autocluster */
};

/* Whether it names this attribute of the other ad. */
bool signature_targets(const Signature *signature, const Name *name);

/* Slots whose expressions are the same, as far as matching reads them; their literals may differ. */
struct SlotClass {
    uint32_t index; /* its place in PoolClasses.of_slots */
    Signature *signature;
    const ResourceList *resources; /* NULL if its slots are taken whole */
    uint64_t terms;                /* a hash of Requirements and the Consumption attributes, literal or not */
    bool occupied;
    bool plain_devices;              /* its slots may differ in AvailableGPUs; see lists_plain_devices() */
    bool read_by_jobs;               /* some attribute that jobs read is no literal */
    bool steady_is_known, is_steady; /* memos of match/vain-searches.c */
};

/* What the matcher has worked out from the expressions of job classes that differ only in literals, as
 * those of one cluster often do. All zeroes knows nothing. */
typedef struct {
    uint8_t risks; /* as in Signature */
    bool has_requests;
    uint8_t constant_requests, required_requests; /* a bit for each measure; see match/least-amounts.c */
} JobForm;

/* Jobs that are the same to the slots and the ranks. Its autoclusters differ only to the rules. */
struct JobClass {
    uint32_t index;                   /* its place in PoolClasses.of_jobs */
    uint32_t vain_at[2], next_try[2]; /* memos of match/vain-searches.c, for free slots and occupied ones */
    bool steady_is_known, is_steady;  /* likewise */
    Signature *signature;
    JobForm *form; /* NULL unless it has shared one with another class */
};

/* The arrays are in no stated order. */
typedef struct {
    GPtrArray *offering; /* the slots that have a class */
    GPtrArray *of_slots, *of_jobs;
    ExprTraits policy_traits; /* of the rank and preemption knobs */
    bool jobs_name_devices;   /* an idle job has, or once had, a name such as a device's */
} PoolClasses;

const PoolClasses *pool_classes(const Pool *pool);
const MatchPolicy *pool_policy(const Pool *pool);
/* Its clock is that of pool_prepare(). A borrower resets it. */
Evaluator *pool_evaluator(Pool *pool);

/* NEGOTIATOR_PRE_JOB_RANK and NEGOTIATOR_POST_JOB_RANK, where they follow from the slot's ad and at most one
 * of the policy's slot_variables. */
typedef struct {
    uint8_t known; /* a bit for each */
    double values[2];
    const Name *variable; /* NULL if the slot had none */
    double variable_value;
} KeptRanks;

/* Empty at first, and kept until the slot leaves the pool. */
KeptRanks *slot_kept_ranks(const Slot *slot);
/* A memo of match/vain-searches.c. It is 0 whenever the slot has come to be offering. */
uint32_t *slot_pass_number(const Slot *slot);
const Expr *slot_weight_expr(const MatchPolicy *policy, const Ad *ad);

/* An attribute's value with no target, without starting an evaluation for a literal. */
static inline Value value_in_ad(Evaluator *evaluator, const Ad *ad, const Expr *expr)
{
    if (expr == NULL)
        return VALUE_OF_UNDEFINED;
    if (expr_kind(expr) == EXPR_LITERAL)
        return expr_literal(expr);
    evaluator_seed(evaluator, 0);
    return evaluate(evaluator, expr, &(Scope){.ad = ad}, NULL);
}
