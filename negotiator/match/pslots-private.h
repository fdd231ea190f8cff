/* What the definition of a pslot's offer (pslots.c) shares with its index (index/pslot-index.c). */
#pragma once

#include "negotiator/match/least-amounts.h"
#include "negotiator/match/matcher-private.h"

/* The amounts by which a slot that is too small is told without evaluating anything. */
typedef struct {
    double of[MEASURE_COUNT];
} Room;

/* An amount that is surely too little for a job that asks for `least`. */
static inline double short_of(double least)
{
    return least * (1 - 2 * TOLERANCE) - 2 * TOLERANCE;
}

typedef struct {
    const Slot *slot;
    const Slot *parent;
    double current_rank;
    const double *amounts; /* of its pslot's resources */
    Permission permission; /* for the job being asked about, as far as the index has told */
    bool removed;
} ChildSlot;

typedef struct {
    const Slot *slot;
    ChildSlot *children; /* lowest CurrentRank first */
    uint32_t count;
    const Expr *rank;
    const ResourceList *resources;
    double *amounts;           /* backs the children's */
    int places[MEASURE_COUNT]; /* among the resources; -1 where the request does not set the cut */
    bool never_by_rank;
    bool costs_cpus; /* a cut costs at least the job's RequestCpus */
} Pslot;

/* A pslot as it would be with some of its children's resources. The matcher knows nothing of it. */
typedef struct {
    const Pslot *pslot;
    SlotState state;
    double amounts[MAX_SLOT_RESOURCES];
    Override *overrides[MAX_SLOT_RESOURCES]; /* in the state; NULL until a child has added to the resource */
} MergedSlot;

typedef struct PslotIndex PslotIndex;

struct Pslots {
    Matcher *matcher;
    Pslot *items; /* by name */
    ChildSlot *children;
    uint32_t count, child_count;
    uint32_t *pslot_of; /* by Slot.index, for parents and children; else NOWHERE */
    uint32_t *child_of; /* likewise, for children */
    bool any_by_rank;
    MergedSlot merged;   /* the one in hand */
    Override *overrides; /* backs it */
    GPtrArray *victims;  /* of the offer last made */
    GPtrArray *kept;     /* and of the best */
    PslotIndex *index;   /* made on demand, by the indexed engine */
};

/* One job's search. */
typedef struct {
    Pslots *pslots;
    const Request *request;
    Room least;  /* that the job takes; 0 where that is not known */
    Offer *best; /* NULL if any offer will do */
    bool found;

    /* For speed alone: what the pslot offers if it comes to take in so many children. */
    const Offer *foretold;
    uint32_t foretold_victims;
} PslotSearch;

void merge_start(Pslots *pslots, const Pslot *pslot);
void merge_child(MergedSlot *merged, const ChildSlot *child);
/* INFINITY where it sets no bound. */
Room merged_room(const MergedSlot *merged);
/* As the ranks see it. Only its last override is free for the caller to add. */
SlotState merged_for_ranks(const MergedSlot *merged);

/* The pslot's Rank of the job. */
Value pslot_rank(Pslots *pslots, const Pslot *pslot, const Job *job);
/* What a job's literal RequestCpus and RequestMemory say. */
Room literal_requests(const Job *job);
bool pslot_costs_too_much(const PslotSearch *search, const Pslot *pslot);
/* Takes in children until the job fits. The request's bounds on cost only say whether priority may preempt.
 */
bool pslot_offer(const PslotSearch *search, const Pslot *pslot, Offer *offer);
/* These two are for the offer last made. */
Admission pslot_offer_admission(const PslotSearch *search, Offer *offer);
void pslot_offer_keep(PslotSearch *search, const Offer *offer);

static inline double rank_or(Value value, double fallback)
{
    rank_of(value, &fallback);
    return fallback;
}

/* index/pslot-index.c. The search returns whether it kept an offer. */
bool pslot_index_search(PslotSearch *search);
void pslot_index_note_change(PslotIndex *index, uint32_t pslot, uint32_t child);
void pslot_index_free(PslotIndex *index);
