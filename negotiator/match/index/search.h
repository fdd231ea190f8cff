/* One search, as search.c drives it and leaf.c carries it out in each leaf. */
#pragma once

#include "negotiator/match/index/index-private.h"

typedef struct {
    MatchIndex *index;
    const Request *request;
    JobPlan *job_plan;
    Offer *best; /* NULL if any offer will do */
    bool found;

    SectionPlan *plan;
    ClosedLeaves *closed; /* NULL if only some slots are looked at */
    unsigned dynamic;     /* a bit for each rank level that the section's order does not give */
    bool reads_usage;     /* what the plain evaluator says may not hold for the next search */
} IndexSearch;

/* Finds the best offer of these lanes, unless that found so far is better. */
void search_leaf(IndexSearch *search, Leaf *leaf, Mask lanes);

/* A rank that is not dynamic. */
static inline double static_rank(const IndexSearch *search, const IndexedSlot *indexed, RankLevel level)
{
    if (level == RANK_JOB)
        return search->job_plan->fixed_rank;
    return level == RANK_KIND ? search->plan->section->kind : indexed->ranks[level_knob(level)];
}
