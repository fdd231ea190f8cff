/* The matcher's insides, shared by the plain evaluation of offers and by both engines. */
#pragma once

#include "negotiator/match/fit.h"
#include "negotiator/match/pslots.h"
#include "negotiator/match/set-aside.h"
#include "negotiator/pool/region.h"

#include <math.h>

/* A candidate as the cycle has changed it. */
typedef struct {
    const Slot *slot;
    Override *changed; /* resources and variables */
    uint32_t changed_count;
    uint32_t changes; /* its entries in the undo log */
    bool removed;
} SlotState;

/* What PREEMPTION_REQUIREMENTS says of a job and an occupied slot. */
typedef enum {
    PERMISSION_UNKNOWN,
    PERMISSION_REFUSED,
    PERMISSION_GIVEN,
} Permission;

typedef struct MatchIndex MatchIndex;
typedef struct Streak Streak;
typedef struct ClaimClasses ClaimClasses;
typedef struct VainSearches VainSearches;

struct Matcher {
    Pool *pool;
    const PoolClasses *classes;
    const MatchPolicy *policy;
    Evaluator *evaluator;
    int64_t now;
    SubmitterFiguresFunc figures_of;
    void *figures_data;
    const char *negotiating_group; /* or NULL */
    uint64_t figure_changes;       /* moves whenever a figure may have */
    unsigned slot_figures;         /* those that any ad or knob may read */
    bool uses_random;
    bool may_offer[OFFER_KIND_COUNT];

    SlotState *states;        /* by place among the pool's offering slots */
    GHashTable *other_states; /* made on demand, for the other candidates */
    GArray *undo;
    uint32_t rollbacks;
    uint64_t version;
    Region region;

    SetAside *set_aside;  /* NULL unless something is set aside */
    bool pairs_set_aside; /* some slot is, from some jobs only */
    MatchIndex *index;    /* made on demand, by the indexed engine */
    ClaimClasses *claims; /* likewise */
    Pslots *pslots;       /* NULL unless pslots_new() has made them */
    Streak *streak;       /* likewise */
    VainSearches *vain;   /* may be NULL */
    Override *slot_overrides, *price_overrides;
    Override job_overrides[SUBMITTER_FIGURE_COUNT];
};

/* matcher.c */

SlotState matcher_state(const Matcher *matcher, const Slot *slot);
/* Exchanges the slot's state for this one, and tells no index or log. The caller exchanges them back before
 * any search or change. */
void matcher_swap_state(Matcher *matcher, SlotState *other);
/* With the submitter's figures in the set. Valid until the next call. */
Scope slot_scope(Matcher *matcher, const SlotState *state, unsigned figures);
Scope job_scope(Matcher *matcher, const Job *job, unsigned figures);

enum {
    FIGURES_OF_USAGE = FIGURES_OF_SLOT_USAGE | 1 << SUBMITTER_USAGE | 1 << SUBMITTER_GROUP_USAGE
};

/* Those that matching may read. */
static inline unsigned job_figures(const Job *job)
{
    const Signature *signature = job->autocluster != NULL ? job->autocluster->job_class->signature : NULL;
    return signature != NULL && !signature->whole ? signature->figures & FIGURES_OF_JOB : FIGURES_OF_JOB;
}

/* offer.c */

/* 0 if it is no number. */
double amount_left(Matcher *matcher, const SlotState *state, const Name *resource);

static inline Value amount_less(Value free, const Portion *portion)
{
    double left = 0;
    value_to_number(free, &left);
    return quantity_left(left - portion->amount);
}

Value amount_after(Matcher *matcher, const SlotState *state, const Portion *portion);
double offer_cost(Matcher *matcher, const SlotState *state, const Offer *offer);

static inline double cost_of_cut(double weight_lost)
{
    return weight_lost > TOLERANCE ? weight_lost : 1;
}

/* As matcher_consider(), without the ranks. */
Refusal offer_make(Matcher *matcher, const Job *job, const SlotState *state, Offer *offer);
/* Whether an occupied slot's Rank puts the job above the one that it has. */
bool slot_prefers(Matcher *matcher, const Job *job, const SlotState *state);
double offer_rank(Matcher *matcher, const Job *job, const SlotState *state, RankLevel level);
void offer_add_ranks(Matcher *matcher, const Job *job, const SlotState *state, Offer *offer);
const Expr *rank_knob(const MatchPolicy *policy, RankLevel level);

/* Leaves *rank alone if the value gives none. */
static inline bool rank_of(Value value, double *rank)
{
    return (value.type != VALUE_REAL || !isnan(value.real)) && value_to_number(value, rank);
}

/* pslots.c */

void pslots_note_change(Pslots *pslots, const SlotState *state);
void pslots_free(Pslots *pslots);

/* vain-searches.c */

/* In the matcher's memory. NULL in a pool's first cycles. */
VainSearches *vain_searches_new(Matcher *matcher);
/* As index_search(). */
bool vain_searches_find(VainSearches *vain, const Request *request, Offer *best);

/* The engines. Without `best`, any offer will do. */

bool scan_search(Matcher *matcher, const Request *request, Offer *best);

bool index_search(Matcher *matcher, const Request *request, Offer *best);
void index_note_change(MatchIndex *index, const SlotState *state);
/* What it takes to undo the call. It has no `branch` if the index noted nothing. */
typedef struct {
    struct BarredBranch *branch;
    uint32_t leaf, lane;
} BarEntry;
BarEntry index_bar(MatchIndex *index, Bar *bar, const Offer *offer);
void index_unbar(BarEntry entry);
void index_free(MatchIndex *index);
void claim_classes_free(ClaimClasses *claims);
