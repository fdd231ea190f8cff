/* The suspect parts of one kind of ad, and trying them against another ad. */
#pragma once

#include "negotiator/match/runaway.h"
#include "negotiator/pool/match-policy.h"
#include "negotiator/pool/signature.h"

typedef struct {
    GArray *list;
    GPtrArray *inputs; /* of const Name: ads of the kind that agree in these give the same results */
    uint64_t key;      /* for Runaways: the same for kinds with the same suspect expressions */
    bool has_suspect_strings;
} Probes;

/* For a family of slots, or a profile of jobs. NULL if nothing is suspect. */
Probes *probes_of_slots(Closure *family, const MatchPolicy *policy);
Probes *probes_of_jobs(Closure *profile);
/* Accepts NULL. */
void probes_free(Probes *probes);

typedef enum {
    FAULT_NONE,
    FAULT_CYCLE, /* of references, in an expression that every match needs */
    FAULT_WORK,
    FAULT_STRING, /* the ad has one that makes the other ad's expression too much work */
} FaultKind;

typedef struct {
    FaultKind kind;
    const Name *attribute;
    bool forbids_match;  /* so the two could not match in any case; a Rank does not */
    bool whatever_other; /* it read nothing of the other ad */
} Fault;

typedef struct {
    Evaluator *evaluator;
    Runaways runaways;
    int64_t steps; /* of all trials so far */
} Prober;

/* What goes wrong through the ad's own fault, when it meets the other ad, which is of that closure. */
Fault probes_try(Prober *prober, const Probes *probes, const Ad *ad, const Ad *other, Closure *of_other);
