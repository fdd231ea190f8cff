/* One negotiation cycle: a function of the pool, the ledger, the policy and the time. */
#pragma once

#include "negotiator/accountant/ledger.h"
#include "negotiator/cycle/schedd-limits.h"
#include "negotiator/result/result.h"
#include "negotiator/rules/rules.h"

/* Reasons are found once the matches are made, and never change them. */
typedef enum {
    /* As below; then, for a job that no slot is left for, goes back to when its submitter last got
     * something, or to the start if it began with its share, to see whether a slot fitted then and what kept
     * the job from it. */
    EXPLAIN_FULLY,
    /* What holds each job at the end of the cycle. Cheaper: enough to say why cores stand idle. */
    EXPLAIN_AT_END,
    /* The same, but only obstacle_name() is sure: a rule's details may be about any slot that it refuses. */
    EXPLAIN_BY_NAME,
    /* No waits at all. */
    EXPLAIN_NOTHING,
} Explain;

/* A job is about to take an offer, or the reason why it waits has been found. Both may be told more than
 * once for a job (a gang is taken back, a better reason is found), and the last telling stands. */
typedef struct {
    Matcher *matcher;                 /* the slots at that moment, to examine but not to change */
    const Request *request;           /* the job, with the bounds and rules that applied to it */
    const Offer *offer;               /* NULL if it waits */
    const Wait *wait;                 /* NULL if it matches; request->job is the first of its jobs */
    const SubmitterRecord *submitter; /* at that moment */
    uint32_t matches_made;            /* how many matches have been made */
    bool is_copy;   /* the offer is for a copy of the job, of which there may be thousands */
    bool is_retold; /* see CycleOptions */
    /* After the plain cycle's matches, those of a rearranged batch are told from the first. No search chose
     * their offers, so the request has none of the turn's bounds. */
    BatchChange batch;
} Decision;

/* Another negotiator whose habits the cycle follows, to foretell its matches. Both match whole slots. */
typedef enum {
    MIMIC_NONE,
    /* It has no sweep, and passes over whoever has less left than the lightest slot weighs. */
    MIMIC_HTCONDOR,
    /* `haggle htcondor` without CutsPartitionableSlots: only one who has nothing passes a ceiling or cap. */
    MIMIC_WHOLE_SLOT_HAGGLE,
} Mimic;

typedef struct {
    Explain explain;
    Mimic mimic;
    const ScheddLimits *schedd_limits;                     /* optional */
    void (*observe)(const Decision *decision, void *data); /* optional */
    void *data;
    /* Optional, of const Slot: the reasons tell what keeps each job from these slots alone. */
    const GPtrArray *among;
    /* Optional, with EXPLAIN_FULLY. If this job starts, the cycle is wound back at the end, and the observer
     * is told again of its last match. The request then has no rule's passing state, such as the domain that
     * a gang was trying. */
    const Job *retold;
    const Submitter *whose_waits; /* optional: no one else's are found */
    /* For tests: every group gets every round-robin step. */
    bool without_shortcuts;
} CycleOptions;

/* The pool was made with policy->match. The cycle prepares it for `now`, and changes nothing else.
 * `options` may be NULL. */
CycleResult *cycle_run(Pool *pool, const Ledger *ledger, const Policy *policy, int64_t now,
                       const CycleOptions *options);

/* Gives the ledger what rules remember of the cycle. Charging the matches is up to whoever starts them. */
void cycle_commit(const CycleResult *result, const Policy *policy, Ledger *ledger);
