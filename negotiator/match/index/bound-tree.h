/* Bounds on offers, in order of rank, to find those that have room for a job without looking at the rest. */
#pragma once

#include "negotiator/match/pslots-private.h"

#include <float.h>

/* A Room, rounded. Rounding keeps the order of amounts, so what has room still seems to. */
typedef struct {
    float of[MEASURE_COUNT];
} RoundedRoom;

static inline float round_amount(double amount)
{
    return amount < FLT_MAX ? (float)amount : INFINITY;
}

static inline bool room_covers(const RoundedRoom *room, const RoundedRoom *least)
{
    bool covers = true;
    for (Measure resource = 0; resource < MEASURE_COUNT; resource++)
        covers &= room->of[resource] >= least->of[resource];
    return covers;
}

static inline void room_widen(RoundedRoom *room, const RoundedRoom *other)
{
    for (Measure resource = 0; resource < MEASURE_COUNT; resource++)
        room->of[resource] = MAX(room->of[resource], other->of[resource]);
}

/* Some offers of one pslot rank no higher than this, and have no more room. */
typedef struct {
    double ranks[RANK_COUNT]; /* the job's own Rank is left at 0 */
    RoundedRoom room;
    uint32_t pslot; /* breaks a tie */
    OfferKind kind;
} Bound;

/* Negative if a is preferred. */
static inline int compare_ranks(const double *a, const double *b)
{
    for (RankLevel level = 0; level < RANK_COUNT; level++)
        if (a[level] != b[level])
            return a[level] > b[level] ? -1 : 1;
    return 0;
}

/* The caller owns it, and leaves it alone while it is in a tree. A tree is a pointer to its root. */
typedef struct BoundNode BoundNode;
struct BoundNode {
    Bound bound;
    RoundedRoom widest; /* in its subtree */
    BoundNode *parent, *children[2];
    uint32_t weight;
};

void bound_tree_insert(BoundNode **root, BoundNode *node, uint32_t random);
void bound_tree_remove(BoundNode **root, BoundNode *node);
/* The best that has that much room, and the next after one; NULL if there is none. */
const BoundNode *bound_tree_first(const BoundNode *root, const RoundedRoom *least);
const BoundNode *bound_tree_next(const BoundNode *node, const RoundedRoom *least);
