/* Claim classes: the occupied slots of one claimant that PREEMPTION_REQUIREMENTS cannot tell apart. There are
 * about as many as submitters, so a job's right to preempt by priority is settled for all slots in that many
 * steps at most. */
#pragma once

#include "negotiator/match/index/job-reads.h"

enum {
    CLAIMS_UNKNOWN, /* the class of the slots about which only the plain evaluator can tell */
    CLAIMS_SAFE,    /* and of those that no job may preempt by priority */
    FIRST_CLAIM_CLASS,
};

struct ClaimClasses {
    uint32_t *class_of; /* by Slot.index, for occupied candidates */
    uint32_t count;
    unsigned usage_figures;  /* those of the slot that are read */
    Permission *permissions; /* by class, for the job last asked about */
    bool any_open;           /* some slot's is not PERMISSION_REFUSED */
    uint64_t version;        /* moves when a permission does */
    GArray *ever_open;       /* of uint32_t: the classes that have not always been refused. It only grows. */
    size_t work;             /* that asking has cost, in looks at a class */

    /* Private. */
    PartialEvaluator partial;
    GArray *classes;
    GArray *series, *in_order;   /* the second has the classes' numbers, by series */
    uint32_t *first_of_claimant; /* by Submitter.index: a class, or 0 */
    bool ordered_by_usage;       /* the series are, as it was when a job last asked */
    uint32_t open_count;
    GArray *changed;
    bool *is_changed;
    bool any_unknown;
    JobReads job_reads;
    struct KnownPermission *known;
    size_t known_mask;
    struct {
        const Submitter *submitter;
        uint32_t job_reads;
        uint64_t figure_changes;
    } asked;
};

/* Made on demand, and owned by the matcher. */
ClaimClasses *matcher_claim_classes(Matcher *matcher);
/* Whether all the jobs of a submitter have the same permissions. */
bool claim_classes_go_by_submitter(const ClaimClasses *claims);
/* Whether the permissions hold for this job as they stand. */
bool claim_classes_are_current(ClaimClasses *claims, const Job *job);
/* Brings the permissions up to date for this job. */
void claim_classes_ask(ClaimClasses *claims, const Job *job);
/* For one reader: a class whose permission has been set since it was last taken, or NOWHERE. */
uint32_t claim_classes_take_changed(ClaimClasses *claims);
