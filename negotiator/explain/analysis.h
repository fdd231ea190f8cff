/* Why a job and a set of slots do not fit each other: both sides' Requirements, clause by clause.
 *
 * Only the cut and Requirements count here, not occupants, shares or rules. The cost is one evaluation for
 * each slot and clause. */
#pragma once

#include "classad/eval.h"

typedef enum {
    CLAUSE_JOB,      /* of the job's Requirements */
    CLAUSE_RESOURCE, /* partitionable slots must have the amount to cut: `RequestMemory <= Memory` */
    CLAUSE_SLOT,     /* of some slots' Requirements */
} ClauseSide;

typedef enum {
    NEAREST_LARGEST,
    NEAREST_SMALLEST,
    NEAREST_CLOSEST,
} Nearness;

/* For a clause that compares something of the slot with something of the job. It is taken from the slots
 * that fail this clause and the fewest others, so that meeting it would really help. */
typedef struct {
    Nearness nearness;
    const Expr *offered; /* the slot's side of the comparison */
    const Expr *value;   /* what that comes to, as a literal; NULL if there is no nearest value */
    const Expr *wanted;  /* likewise for the job's side, on that slot */
    uint32_t slot;       /* its position */
    uint32_t failures;   /* how many clauses it fails, this one included */
    const Expr *utmost;  /* the nearest value on any slot that fails the clause, whatever else it fails */
} Nearest;

typedef struct {
    ClauseSide side;
    const Expr *expr;
    uint32_t applies;   /* the slots it concerns: all, for the job's clauses */
    uint32_t passed;    /* of those */
    uint32_t undefined; /* of the rest: it was undefined or an error there, not false */
    uint32_t waived;    /* of the rest: it fails there only on a passing condition, and that is waived */
    uint32_t alone;     /* slots that would fit but for this clause */
    bool given_up;      /* it kept passing the evaluator's work limit */
    Nearest nearest;
    const Name *missing; /* if it is undefined everywhere: an attribute it reads that the other side lacks */
    const Name *instead; /* and one that the other side has, if `missing` looks like a typo of it */
    const Name *unknown; /* an attribute of the job that has no value; `missing` is then what that lacks */
} Clause;

typedef struct {
    uint32_t slot_count;
    uint32_t job_accepts;  /* slots that pass all of the job's clauses */
    uint32_t slot_accepts; /* slots whose own clauses the job passes */
    uint32_t fit_count;    /* slots that pass everything */
    GArray *fitting;       /* of uint32_t: their positions */
    GPtrArray *clauses;    /* of Clause: the job's in order, then the others as first met */
    /* The smallest set of those clauses that no slot passes together, the job's own preferred. Empty if a
     * slot fits or there is none. If that set is too large to search for, it is one with no clause to spare.
     */
    GPtrArray *conflict;
} Analysis;

typedef enum {
    ANALYSIS_PLAIN = 0,
    ANALYSIS_WAIVE_PASSING = 1 << 0, /* a clause that fails only on a passing condition rules out no slot */
    ANALYSIS_WHOLE_SLOTS = 1 << 1,   /* as in the MatchPolicy */
} AnalysisMode;

/* The job's scope may carry the Submitter* attributes. The evaluator is reset. */
Analysis *analysis_new(Evaluator *evaluator, const Scope *job, const Ad *const *slots, size_t count,
                       AnalysisMode mode);
void analysis_free(Analysis *analysis);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Analysis, analysis_free)

/* The position of the first slot that fits, or -1. Much quicker than a whole analysis. */
gssize analysis_first_fit(Evaluator *evaluator, const Scope *job, const Ad *const *slots, size_t count);

/* These append plain words that hold users' text, unescaped. */

/* The clause as written, cut if it is very long. */
void clause_print(const Clause *clause, GString *out);
/* Such as "the largest Disk on offer is 5000, and the job needs 8000". False if there is nothing to say. */
bool clause_describe_remedy(const Clause *clause, GString *out);
/* Such as "no slot passes TARGET.Disk >= RequestDisk (the largest ...)". For an analysis with a conflict. */
void analysis_describe_conflict(const Analysis *analysis, GString *out);

/* Names the first clause that keeps a job from one slot. It serves for many pairs, and is much quicker than
 * an analysis of each. */
typedef struct ConditionNamer ConditionNamer;

/* `whole_slots` is as in the MatchPolicy. */
ConditionNamer *condition_namer_new(Evaluator *evaluator, bool whole_slots);
void condition_namer_free(ConditionNamer *namer);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(ConditionNamer, condition_namer_free)

/* Unless the two fit, appends `lead` and then, say, "its own KeyboardIdle > 900 (KeyboardIdle is 12)". */
void condition_namer_describe(ConditionNamer *namer, const Scope *job, const Ad *slot, const char *lead,
                              GString *out);
