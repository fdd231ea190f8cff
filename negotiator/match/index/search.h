/* One search, as search.c drives it and leaf.c carries it out in each leaf. */
#pragma once

#include "negotiator/match/index/index-private.h"

typedef struct BarredLanes BarredLanes;

typedef struct {
    MatchIndex *index;
    const Request *request;
    JobPlan *job_plan;
    Offer *best; /* NULL if any offer will do */
    bool found;
    BarredLanes *bars[MAX_BARS]; /* of the request's bars that have any */
    uint32_t bar_count;
    struct PslotQuery *pslots; /* NULL unless it is a search of the merged sections */
    const SectionPlan *winner; /* whose programs passed `best`; NULL if the plain evaluator did */

    SectionPlan *plan;
    ClosedLeaves *closed; /* NULL if only some slots are looked at */
    IdTable *never;       /* of LaneResults, known where ADMIT_NEVER was said; NULL likewise, or with no admit
                             function */
    unsigned dynamic;     /* a bit for each rank level that the section's order does not give */
    bool reads_usage;     /* of occupants, so the plain evaluator's word may not hold for the next search */
} IndexSearch;

/* What a search knows of one branch once it has an offer to beat. */
typedef struct {
    LaneCell upper_bounds[LANE_COUNT]; /* on the first dynamic rank */
    Mask outranked;                    /* or else not to be visited in its turn */
} BranchUpperBounds;

/* Made if need be, and brought up to date for a search on behalf of this job. */
MatchIndex *index_ready(Matcher *matcher, const Job *job);
/* Carries out a search that has its index and request, and may have found an offer already. */
void search_run(IndexSearch *search);

/* What is known of the offer that is made at one step, and not at another of its pslot. It holds for the
 * plan's jobs while the step keeps its lane. All zeroes says nothing. */
typedef struct {
    bool has_no_offer, is_never_admitted;
    double cost;
} StepOutcome;

/* Has the step's pslot work out its offer, which becomes the search's best if it wins. `foretold` is
 * the step's own offer, or NULL if the programs cannot tell all of it. */
StepOutcome pslot_try_step(IndexSearch *search, const MergeStep *step, const Offer *foretold);

/* Whether the best offer so far is preferred to this slot's, and to those of all that come after it. */
bool is_settled(const IndexSearch *search, const Section *section, const IndexedSlot *indexed);
/* Searches the plan's section. */
void walk_leaves(IndexSearch *search);
/* A quick test of one lane, which spares a look at the rest of its leaf. If false, it may still fail. */
bool lane_is_ruled_out(const IndexSearch *search, const LaneRef *ref);
/* Finds the best offer of these lanes, unless that found so far is better. */
void search_leaf(IndexSearch *search, Leaf *leaf, Mask wanted);

/* Sets the search's `closed` and `never`, brought up to date. */
void recall_closed_leaves(IndexSearch *search);
/* These close the leaves in which, as can be told without a visit, no slot passes the plan's thresholds, or
 * one of its clauses. */
void close_by_thresholds(IndexSearch *search);
void close_by_clauses(IndexSearch *search);

/* Sets the search's `bars`. */
void recall_bars(IndexSearch *search);
Mask barred_lanes(const IndexSearch *search, const Leaf *leaf);
/* Closes, for this search's like, the leaves in which only barred slots pass the plan's thresholds. */
void close_by_bars(IndexSearch *search);

/* Brings the ranks up to date, for a slot that has since changed in these variables alone. False unless it
 * plainly belongs in its section still. */
bool slot_examine_again(MatchIndex *index, const PartialScope *slot, IndexedSlot *indexed, Variables changed);
/* What a slot that passes the plan offers, without the ranks. */
void plan_offer(Matcher *matcher, const SectionPlan *plan, const SlotState *state, Offer *offer);

/* After a search, notes its winner if a streak may follow. */
void streak_start(const IndexSearch *search);
/* The best offer, if that is from the last search's winner again. If not, the streak ends, and a search must
 * tell. */
bool streak_continue(MatchIndex *index, const Request *request, Offer *best);
/* For when the record of which slots have changed is lost. */
void streak_end(MatchIndex *index);

static inline bool is_closed(const ClosedLeaves *closed, uint32_t leaf_id)
{
    return closed->bits[leaf_id / LANE_COUNT] & lane_bit(leaf_id % LANE_COUNT);
}

/* A rank that is not dynamic. */
static inline double static_rank(const IndexSearch *search, const IndexedSlot *indexed, RankLevel level)
{
    if (level == RANK_JOB)
        return search->job_plan->fixed_rank;
    return level == RANK_KIND ? search->plan->section->kind : indexed->ranks[level_knob(level)];
}

#ifdef CHECK_INVARIANTS
bool step_offers(const IndexSearch *search, const MergeStep *step, Offer *offer);
bool closed_leaves_offer_nothing(const IndexSearch *search);
bool lanes_offer_nothing(const IndexSearch *search, const Leaf *leaf, Mask lanes);
bool leaves_are_outranked(const IndexSearch *search, const Branch *branch, Mask leaves);
bool top_is_best(const IndexSearch *search, const Leaf *leaf, Mask lanes);
#endif
