/* One search, as search.c drives it and leaf.c carries it out in each leaf. */
#pragma once

#include "negotiator/match/index/index-private.h"

typedef struct {
    Index *index;
    const Request *request;
    Plan *plan;
    Offer *best; /* NULL if any offer will do */
    bool found;

    Track *track;
    Progress *progress; /* NULL if only some slots are looked at */
    unsigned dynamic;   /* a bit for each rank level that the section's order does not give */
    bool fleeting;      /* what the plain evaluator says may not hold for the next search */
} Search;

/* Finds the best offer of these lanes, unless that found so far is better. */
void search_leaf(Search *search, Leaf *leaf, Mask lanes);

/* A rank that is not dynamic. */
static inline double static_rank(const Search *search, const Entrant *entrant, RankLevel level)
{
    if (level == RANK_JOB)
        return search->plan->fixed_rank;
    return level == RANK_KIND ? search->track->section->kind : entrant->ranks[level_knob(level)];
}
