/* Sections: slots that share their programs, kept in order of the ranks that do not depend on the job.
 *
 * A section is a row of leaves, none empty. A leaf has up to 64 slots, each in a lane: a place in its arrays
 * and a bit in its masks. Lanes are in no particular order; `order` sorts them, and the leaves are sorted in
 * turn.
 *
 * A slot never changes in its lane. It is removed, and inserted again where it now belongs. Each insertion
 * ticks the section's clock and stamps the lane. A cache notes the clock, and later forgets just the lanes
 * that inserted_since() gives, so a change need not find the caches. It costs a binary search; splitting or
 * merging leaves inserts the slots that move, and renumbers the leaves after them.
 *
 * A branch is to leaves what a leaf is to slots: it has 64 of them by their ids, each a place in its arrays
 * and a bit in its masks. So one vector operation asks a question of thousands of slots. */
#pragma once

#include "negotiator/match/index/fold.h"

#include <string.h>

typedef struct Section Section;
typedef struct SlotPrograms SlotPrograms;
typedef struct Leaf Leaf;
typedef struct Grouping Grouping;
typedef struct SlotColumn SlotColumn;

/* The ranks that knobs give, in order. */
typedef enum {
    KNOB_PRE_JOB,
    KNOB_POST_JOB,
    KNOB_PREEMPTION,
    KNOB_COUNT,
} RankKnob;

static inline RankLevel knob_level(RankKnob knob)
{
    return knob == KNOB_PRE_JOB ? RANK_PRE_JOB : knob == KNOB_POST_JOB ? RANK_POST_JOB : RANK_PREEMPTION;
}

static inline RankKnob level_knob(RankLevel level)
{
    return level == RANK_PRE_JOB ? KNOB_PRE_JOB : level == RANK_POST_JOB ? KNOB_POST_JOB : KNOB_PREEMPTION;
}

typedef struct {
    Leaf *leaf; /* NULL if the slot has no lane */
    uint32_t lane;
} LaneRef;

/* A slot as a section holds it. */
typedef struct {
    double ranks[KNOB_COUNT]; /* infinite where the job decides */
    uint64_t group;           /* see grouping.c */
    const char *name;
    const SlotState *state;
    SlotPrograms *programs;
    LaneRef *ref;
    bool unresolved; /* its offers must be checked by the plain evaluator */
} IndexedSlot;

/* A pslot with the resources of some of its children, as a merged section holds it; see pslot-bounds.c. */
typedef struct {
    SlotState state; /* first, so that a lane leads here */
    LaneRef ref;
    uint32_t victims; /* how many children; 0 if it is not known which a job may preempt */
    /* The pslot with one child fewer. NULL unless its Requirements, and all else that a job may read of it
     * but the resources, are the same there. */
    const SlotState *before;
} MergeStep;

/* A leaf's order. Negative if a comes first. */
static inline int compare_slots(const IndexedSlot *a, const IndexedSlot *b)
{
    for (RankKnob knob = 0; knob < KNOB_COUNT; knob++)
        if (a->ranks[knob] != b->ranks[knob])
            return a->ranks[knob] > b->ranks[knob] ? -1 : 1;
    return strcmp(a->name, b->name);
}

/* The order in which slots are dealt into leaves. It is the same unless the section is grouped. */
static inline int compare_places(const IndexedSlot *a, const IndexedSlot *b)
{
    if (a->group != b->group && a->ranks[KNOB_PRE_JOB] == b->ranks[KNOB_PRE_JOB])
        return a->group < b->group ? -1 : 1;
    return compare_slots(a, b);
}

/* What the last plan to visit a leaf found there. */
typedef struct {
    uint64_t plan; /* its serial */
    uint32_t stamp;
    Mask possible;   /* not known to fail */
    Mask untested;   /* of those, the ones that have passed only the plan's thresholds */
    Mask unresolved; /* and the ones that only the plain evaluator can pass */
    Mask top_of;     /* lanes whose best is `top`, with these ranks */
    unsigned top;
    double top_ranks[RANK_COUNT];
    Mask ranked[RANK_COUNT];
    LaneCell *ranks[RANK_COUNT]; /* made on demand */
} LeafView;

struct Leaf {
    Section *section;
    uint32_t id, position;
    Mask occupied, unresolved;
    uint32_t count;
    uint32_t inserted_at, inserted_before; /* the last two insertions */
    uint32_t last_inserted;
    bool one_pre_job_rank; /* its lanes all have one pre-job rank */
    IndexedSlot first;     /* a copy of its best */
    IndexedSlot
        start; /* the slots of earlier leaves come before this, by compare_places(), and no others do */
    Leaf *next_unused;
    LeafView view;
    uint8_t order[LANE_COUNT]; /* its lanes, best first */
    uint32_t lane_stamps[LANE_COUNT];
    IndexedSlot lanes[LANE_COUNT];
};

typedef struct {
    Mask live;                                            /* its leaves that are in the section's row */
    uint32_t changed_at;                                  /* the latest of `changes` */
    uint32_t insertions[LANE_COUNT], changes[LANE_COUNT]; /* the last of each; a removal is a change too */
    LaneCell positions[LANE_COUNT];
    Leaf *leaves[LANE_COUNT];
} Branch;

/* How slots are cut: the same for all that have the same resources and consumption policy. */
typedef struct {
    const ResourceList *resources;
    int weighing; /* the resource whose amount is the cost, or -1 */
    const Expr *amounts[];
} ConsumptionPolicy;

struct Section {
    InternStore *store;
    uint32_t index;
    OfferKind kind;
    bool merged;                          /* its lanes are of MergeStep, and only bound the offers */
    const ConsumptionPolicy *consumption; /* NULL if slots are taken whole */
    const SlotPrograms *model; /* for the programs; if NULL, the plain evaluator works out every offer */
    unsigned dynamic_levels;   /* a bit for the level of each knob that depends on the job */
    Grouping *grouping;        /* NULL unless it is grouped */
    uint32_t extra_visits;     /* that grouping might have spared */
    double least_cost;
    SlotColumn *recent_attributes[16]; /* by the hash of the name */
    SlotColumn *cores;                 /* its Cpus */

    Leaf **leaves;
    uint32_t *leaf_ids; /* by position too, to pass over leaves without touching them */
    uint32_t leaf_count, leaf_room, id_limit;
    Branch *branches;
    uint32_t branch_count;
    Leaf *unused;
    uint32_t clock;
    uint32_t renumbered_at; /* when positions last changed */
    GArray *waiting;        /* of IndexedSlot, until the section is built */
};

/* Until section_build(), slots are only collected. */
void section_add(Section *section, const IndexedSlot *indexed);
void section_build(Section *section);
/* Takes all slots out of the leaves, and collects them again. */
void section_unbuild(Section *section);
void section_remove(LaneRef *ref);

/* Leaves of the branch, some of which may no longer be live. */
static inline Mask leaves_inserted_since(const Branch *branch, uint32_t stamp)
{
    return branch->changed_at > stamp ? stamps_after(branch->insertions, stamp) : 0;
}

static inline Mask leaves_changed_since(const Branch *branch, uint32_t stamp)
{
    return branch->changed_at > stamp ? stamps_after(branch->changes, stamp) : 0;
}

static inline Mask inserted_since(const Leaf *leaf, uint32_t stamp)
{
    if (leaf->inserted_at <= stamp)
        return 0;
    return leaf->inserted_before <= stamp ? lane_bit(leaf->last_inserted)
                                          : stamps_after(leaf->lane_stamps, stamp);
}
