/* The indexed engine.
 *
 * Slots of a slot class are folded once into a seating, and sit in the sections that their programs name
 * (seating.c). Jobs of a job class are folded once into a plan, which has a plan through each section
 * (plan.c). A plan binds programs to the job's values, and runs them on a leaf at a time (run.c), over
 * columns that are filled as they are needed (columns.c). The search (search.c, leaf.c) walks the leaves in
 * order of rank. A lane that the programs are unresolved of is left to the plain evaluator. */
#pragma once

#include "negotiator/match/index/section.h"

/* One slot class's programs for one kind of offer. */
struct SlotPrograms {
    const SlotClass *slot_class;
    OfferKind kind;
    Conjuncts conjuncts;
    uint32_t preemption_clauses; /* the first; unlike Requirements, they see the job's own requests */
    bool ranks_are_precondition; /* its Rank and CurrentRank read the slot alone */
    Folded knobs[KNOB_COUNT];
    Section *sections[1 << KNOB_COUNT]; /* by the knobs that depend on the job */
};

/* A seating's programs are numbered: its knobs, then its clauses. */
static inline const Folded *program_at(const SlotPrograms *programs, uint32_t root)
{
    return root < KNOB_COUNT ? &programs->knobs[root] : &programs->conjuncts.clauses[root - KNOB_COUNT];
}

typedef struct {
    LaneRef lanes_of[2]; /* an occupied slot has one for each kind of preemption */
    bool changed;
} SlotLanes;

typedef struct {
    uint32_t job_reads, slot_reads;
    Atom result;
} OpaqueMemo;

typedef struct JobPlan JobPlan;
typedef struct BoundProgram BoundProgram;

enum {
    RECENT_BINDINGS = 1024
};

struct MatchIndex {
    Matcher *matcher;
    PartialEvaluator partial;
    FoldState *folding;
    SlotPrograms **programs; /* by slot class and seat */
    SlotLanes *lanes_of;     /* as the matcher's states */
    GPtrArray *sections, *changed;
    bool built;

    InternStore plan_store;   /* emptied when it grows too large */
    JobPlan **job_plans;      /* by job class, for those that all submitters share */
    GArray *key, *thresholds; /* scratch */
    BoundProgram *recent_bindings[RECENT_BINDINGS];
    uint64_t serial;
    uint32_t searches;
    const Job *job; /* of the current search */
    OpaqueMemo *memos;
    size_t memo_mask;
};

static inline bool index_has_pairs_set_aside(const MatchIndex *index)
{
    return G_UNLIKELY(index->matcher->set_aside != NULL) && set_aside_has_any_pair(index->matcher->set_aside);
}

/* Room for so many words of a key, until the next call. */
static inline uintptr_t *index_key(MatchIndex *index, size_t words)
{
    if (index->key->len < words)
        g_array_set_size(index->key, (guint)words);
    return (uintptr_t *)(void *)index->key->data;
}

/* Pointers by leaf id, in a store. */
typedef struct {
    void **items;
    uint32_t room;
} IdTable;

static inline void **id_table_at(IdTable *table, InternStore *store, uint32_t place, uint32_t id_limit)
{
    if (G_UNLIKELY(place >= table->room)) {
        uint32_t room = MAX(id_limit, table->room * 2);
        table->items =
            intern_enlarge(store, table->items, table->room * sizeof(void *), room * sizeof(void *));
        table->room = room;
    }
    return &table->items[place];
}

/* The leaves in which a search is known to find nothing. */
typedef struct {
    uint64_t *bits; /* by leaf id */
    uint32_t room;
    uint32_t checked_at;
    uint32_t first_open;
    uint32_t rollbacks;
    IdTable never;        /* results whose known lanes an admit function has refused for good */
    double least_refused; /* the lowest cost among the offers in closed leaves */
} ClosedLeaves;

/* seating.c */

void index_insert_slots(MatchIndex *index);
void index_move_changed(MatchIndex *index);

/* columns.c */

/* A column's values in one leaf. */
typedef struct {
    LaneTypes types;
    Mask filled;
    uint32_t stamp;
    double least, greatest; /* bounds on its numbers, if it is a column's */
    LaneCell cells[LANE_COUNT];
} LaneBlock;

typedef enum {
    COLUMN_ATTRIBUTE,
    COLUMN_PARAMETER,
    COLUMN_OWN_READS, /* of the slot's own opaque term */
    COLUMN_JOB_READS, /* of what a job's opaque term reads */
} ColumnKind;

struct SlotColumn {
    IdTable blocks;
    ColumnKind kind;
    bool reads_usage;
    const void *operand; /* a name or a set of them */
    uint32_t root, term;
};

SlotColumn *column_for_names(Section *section, ColumnKind kind, const void *operand);
SlotColumn *column_for_term(Section *section, ColumnKind kind, uint32_t root, uint32_t term);
const LaneBlock *column_fill(MatchIndex *index, SlotColumn *column, const Leaf *leaf, Mask wanted);

static inline const LaneBlock *column_block(MatchIndex *index, SlotColumn *column, const Leaf *leaf,
                                            Mask wanted)
{
    const LaneBlock *block = leaf->id < column->blocks.room ? column->blocks.items[leaf->id] : NULL;
    if (block != NULL && block->stamp >= leaf->inserted_at && (wanted & ~block->filled) == 0 &&
        !column->reads_usage)
        return block;
    return column_fill(index, column, leaf, wanted);
}

/* run.c */

typedef struct {
    SlotColumn *column; /* if it differs by slot; for an opaque term, the slot's class */
    Atom atom;          /* if not; for an opaque term, the job's class */
} TermInput;

/* A program with the job's values, for one section. Jobs with the same values share one. */
struct BoundProgram {
    Folded folded;
    const PartialScope *job; /* of its first user */
    uint32_t root;
    uint32_t users;
    IdTable results;        /* once it is shared: pages of results for a clause, and blocks for a rank */
    ClosedLeaves *failures; /* made on demand: the leaves in which the clause holds nowhere */
    TermInput inputs[];     /* by term */
};

enum {
    /* In place of a slot's root. A program's results are kept in one form only. */
    ROOT_JOB_CLAUSE = 0,
    ROOT_JOB_RANK = 1,
};

typedef struct {
    Mask known, passing, unresolved;
    uint32_t stamp;
} LaneResults;

/* Made if need be. It knows nothing of the lanes inserted since it was last asked for. */
LaneResults *lane_results_at(MatchIndex *index, IdTable *pages, const Leaf *leaf);

Atom job_input(MatchIndex *index, const Folded *folded, uint32_t position, const PartialScope *job);
/* The scope is kept. */
BoundProgram *program_bind(MatchIndex *index, Section *section, const Folded *folded, uint32_t root,
                           const PartialScope *job);
void rank_run(MatchIndex *index, BoundProgram *binding, const Leaf *leaf, Mask active, Lanes *out);
/* The lanes in which the clause may be true. Adds to *unresolved those in which it may not. */
Mask clause_run(MatchIndex *index, BoundProgram *binding, const Leaf *leaf, Mask active, Mask *unresolved);

/* plan.c */

/* A clause that compares one attribute of the slot with a number. Most do. */
typedef struct {
    SlotColumn *column;
    Operator op;
    double number;
} Threshold;

/* What a job takes from the slots of one consumption policy. */
typedef struct JobCut JobCut;
struct JobCut {
    JobCut *next;
    const ConsumptionPolicy *consumption;
    bool impossible;
    PartialScope job; /* as Requirements see it; has unknown requests unless all the portions are known */
    Portion *portions;
};

typedef struct {
    JobPlan *job_plan;
    Section *section;
    JobCut *cut;
    uint64_t serial;
    double cost; /* NaN unless it is the same for all slots */
    bool impossible;
    bool bound; /* if not, it has only the limits of the cut */
    bool has_learnt;
    bool unresolved;
    bool costly_ranks; /* the evaluator works some out */
    Threshold *thresholds;
    BoundProgram **clauses; /* the live ones last */
    uint32_t threshold_count, clause_count, cacheable_count;
    BoundProgram *ranks[RANK_COUNT], *exchanged_ranks[RANK_COUNT];
    ClosedLeaves closed;
} SectionPlan;

struct JobPlan {
    const Job *job;
    PartialScope own;
    bool folded, ranked;
    Conjuncts conjuncts;
    Folded rank;
    bool rank_varies;
    double fixed_rank;
    JobCut *cuts;
    IdTable section_plans; /* by section */
};

JobPlan *job_plan_for(MatchIndex *index, const Job *job);
SectionPlan *section_plan_for(MatchIndex *index, JobPlan *job_plan, Section *section);
/* Binds the rest of the plan's clauses. */
void plan_bind(MatchIndex *index, SectionPlan *plan);
void job_plan_find_rank(MatchIndex *index, JobPlan *job_plan);
/* One dynamic rank of some lanes. */
void plan_rank(MatchIndex *index, SectionPlan *plan, const Leaf *leaf, RankLevel level, Mask lanes,
               LaneCell *out);

/* progress.c */

/* Brought up to date, as is the plan's own. */
ClosedLeaves *plan_closed_leaves(MatchIndex *index, SectionPlan *plan, const Request *request);
void close_leaf(ClosedLeaves *closed, const Leaf *leaf, double least_refused);
void binding_note_failure(MatchIndex *index, BoundProgram *clause, const Leaf *leaf);
/* Closes the leaves in which other jobs have found one of the plan's clauses to hold nowhere. */
void plan_learn_failures(MatchIndex *index, SectionPlan *plan, ClosedLeaves *closed);
