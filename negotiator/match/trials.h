/* The risky parts of one kind of ad, and trying them against another ad. */
#pragma once

#include "negotiator/match/runaway.h"
#include "negotiator/pool/classes.h"

typedef struct {
    GArray *list;
    GPtrArray *inputs; /* of const Name: ads of the kind that agree in these give the same results */
    uint64_t key;      /* for Runaways: the same for kinds with the same risky expressions */
    bool has_risky_strings;
} TrialExprs;

/* For a class of slots, or a class of jobs. NULL if nothing is risky. */
TrialExprs *trial_exprs_of_slots(Signature *slot_class, const MatchPolicy *policy);
TrialExprs *trial_exprs_of_jobs(Signature *job_class);
/* Accepts NULL. */
void trial_exprs_free(TrialExprs *exprs);

typedef enum {
    FAULT_NONE,
    FAULT_CYCLE, /* of references, in an expression that every match needs */
    FAULT_WORK,
    FAULT_STRING, /* the ad has one that makes the other ad's expression too much work */
} TrialFaultKind;

typedef struct {
    TrialFaultKind kind;
    const Name *attribute;
    bool forbids_match;  /* so the two could not match in any case; a Rank does not */
    bool whatever_other; /* it read nothing of the other ad */
} TrialFault;

typedef struct {
    Evaluator *evaluator;
    Runaways runaways;
    int64_t steps; /* of all trials so far */
} TrialRunner;

/* What goes wrong through the ad's own fault, when it meets the other ad, which is of that signature. */
TrialFault trial_run(TrialRunner *runner, const TrialExprs *exprs, const Ad *ad, const Ad *other,
                     Signature *of_other);
