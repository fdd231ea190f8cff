/* The indexed engine.
 *
 * Slots of a family are folded once into a seating, and sit in the sections that their programs name
 * (seating.c). Jobs of a profile are folded once into a plan, which has a track through each section
 * (plan.c). A track binds programs to the job's values, and runs them on a leaf at a time (run.c), over
 * columns that are filled as they are needed (columns.c). The search (search.c, leaf.c) walks the leaves in
 * order of rank. A lane that the programs are unsure of is left to the plain evaluator. */
#pragma once

#include "negotiator/match/index/section.h"

/* One family's programs for one kind of offer. */
struct Seating {
    const SlotFamily *family;
    OfferKind kind;
    Conjuncts conjuncts;
    uint32_t preemption_clauses; /* the first; unlike Requirements, they see the job's own requests */
    bool ranks_are_gate;         /* its Rank and CurrentRank read the slot alone */
    Folded knobs[KNOB_COUNT];
    Section *sections[1 << KNOB_COUNT]; /* by the knobs that depend on the job */
};

/* A seating's programs are numbered: its knobs, then its clauses. */
static inline const Folded *seating_root(const Seating *seating, uint32_t root)
{
    return root < KNOB_COUNT ? &seating->knobs[root] : &seating->conjuncts.clauses[root - KNOB_COUNT];
}

typedef struct {
    Seat seats[2]; /* an occupied slot has one for each kind of preemption */
    bool changed;
} SlotSeats;

typedef struct {
    uint32_t job_class, slot_class;
    Atom result;
} Memo;

typedef struct Plan Plan;
typedef struct Binding Binding;

enum {
    RECENT_BINDINGS = 1024
};

struct Index {
    Matcher *matcher;
    Sides sides;
    Folder *folder;
    Seating **seatings; /* by family and seat */
    SlotSeats *seats;   /* as the matcher's states */
    GPtrArray *sections, *changed;
    bool built;

    InternStore plan_store; /* emptied when it grows too large */
    Plan **plans;           /* by profile, for those that all submitters share */
    GArray *key, *limits;   /* scratch */
    Binding *recent_bindings[RECENT_BINDINGS];
    uint64_t serial;
    uint32_t searches;
    const Job *job; /* of the current search */
    Memo *memos;
    size_t memo_mask;
};

static inline bool index_bars_pairs(const Index *index)
{
    return G_UNLIKELY(index->matcher->screen != NULL) && screen_bars_pairs(index->matcher->screen);
}

/* Room for so many words of a key, until the next call. */
static inline uintptr_t *index_key(Index *index, size_t words)
{
    if (index->key->len < words)
        g_array_set_size(index->key, (guint)words);
    return (uintptr_t *)(void *)index->key->data;
}

/* Pointers by leaf id, in a store. */
typedef struct {
    void **items;
    uint32_t room;
} ByLeaf;

static inline void **by_leaf(ByLeaf *table, InternStore *store, uint32_t place, uint32_t limit)
{
    if (G_UNLIKELY(place >= table->room)) {
        uint32_t room = MAX(limit, table->room * 2);
        table->items =
            intern_enlarge(store, table->items, table->room * sizeof(void *), room * sizeof(void *));
        table->room = room;
    }
    return &table->items[place];
}

/* The leaves in which a search is known to find nothing. */
typedef struct {
    uint64_t *closed; /* by leaf id */
    uint32_t room;
    uint32_t checked_at;
    uint32_t first_open;
    uint32_t rollbacks;
    ByLeaf never;         /* verdicts whose known lanes an admit function has refused for good */
    double least_refused; /* the lowest cost among the offers in closed leaves */
} Progress;

/* seating.c */

void index_seat_slots(Index *index);
void index_reseat_changed(Index *index);

/* columns.c */

/* A column's values in one leaf. */
typedef struct {
    LaneTypes types;
    Mask filled;
    uint32_t stamp;
    double least, greatest; /* bounds on its numbers, if it is a column's */
    Cell cells[LANE_COUNT];
} Block;

typedef enum {
    COLUMN_ATTRIBUTE,
    COLUMN_HOLE,
    COLUMN_OPAQUE_CLASS, /* of the slot's own opaque term */
    COLUMN_NAMES_CLASS,  /* of what a job's opaque term reads */
} ColumnKind;

struct Column {
    ByLeaf blocks;
    ColumnKind kind;
    bool live;
    const void *operand; /* a name or a set of them */
    uint32_t root, term;
};

Column *column_for_names(Section *section, ColumnKind kind, const void *operand);
Column *column_for_term(Section *section, ColumnKind kind, uint32_t root, uint32_t term);
const Block *column_fill(Index *index, Column *column, const Leaf *leaf, Mask wanted);

static inline const Block *column_block(Index *index, Column *column, const Leaf *leaf, Mask wanted)
{
    const Block *block = leaf->id < column->blocks.room ? column->blocks.items[leaf->id] : NULL;
    if (block != NULL && block->stamp >= leaf->born_at && (wanted & ~block->filled) == 0 && !column->live)
        return block;
    return column_fill(index, column, leaf, wanted);
}

/* run.c */

typedef struct {
    Column *column; /* if it differs by slot; for an opaque term, the slot's class */
    Atom atom;      /* if not; for an opaque term, the job's class */
} Input;

/* A program with the job's values, for one section. Jobs with the same values share one. */
struct Binding {
    Folded folded;
    const Viewpoint *job; /* of its first user */
    uint32_t root;
    uint32_t users;
    ByLeaf results;     /* once it is shared: pages of verdicts for a clause, and blocks for a rank */
    Progress *failures; /* made on demand: the leaves in which the clause holds nowhere */
    Input inputs[];     /* by term */
};

enum {
    /* In place of a slot's root. A program's results are kept in one form only. */
    ROOT_JOB_CLAUSE = 0,
    ROOT_JOB_RANK = 1,
};

typedef struct {
    Mask known, passing, unsure;
    uint32_t stamp;
} Verdict;

/* Made if need be. It knows nothing of the lanes born since it was last asked for. */
Verdict *verdict_at(Index *index, ByLeaf *pages, const Leaf *leaf);

Atom job_input(Index *index, const Folded *folded, uint32_t position, const Viewpoint *job);
/* The viewpoint is kept. */
Binding *program_bind(Index *index, Section *section, const Folded *folded, uint32_t root,
                      const Viewpoint *job);
void rank_run(Index *index, Binding *binding, const Leaf *leaf, Mask active, Lanes *out);
/* The lanes in which the clause may be true. Adds to *unsure those in which it may not. */
Mask clause_run(Index *index, Binding *binding, const Leaf *leaf, Mask active, Mask *unsure);

/* plan.c */

/* A clause that compares one attribute of the slot with a number. Most do. */
typedef struct {
    Column *column;
    Operator op;
    double number;
} Limit;

/* What a job takes from the slots of one cutter. */
typedef struct Cut Cut;
struct Cut {
    Cut *next;
    const Cutter *cutter;
    bool impossible;
    Viewpoint job; /* as Requirements see it; has unknown requests unless all the portions are known */
    Portion *portions;
};

typedef struct {
    Plan *plan;
    Section *section;
    Cut *cut;
    uint64_t serial;
    double cost; /* NaN unless it is the same for all slots */
    bool hopeless;
    bool bound; /* if not, it has only the limits of the cut */
    bool has_learnt;
    bool doubtful;
    bool costly_ranks; /* the evaluator works some out */
    Limit *limits;
    Binding **clauses; /* the live ones last */
    uint32_t limit_count, clause_count, lasting_count;
    Binding *ranks[RANK_COUNT], *exchanged_ranks[RANK_COUNT];
    Progress progress;
} Track;

struct Plan {
    const Job *job;
    Viewpoint viewpoint;
    bool folded, ranked;
    Conjuncts conjuncts;
    Folded rank;
    bool rank_varies;
    double fixed_rank;
    Cut *cuts;
    ByLeaf tracks; /* by section */
};

Plan *plan_for(Index *index, const Job *job);
Track *plan_track(Index *index, Plan *plan, Section *section);
/* Binds the rest of the track's clauses. */
void track_bind(Index *index, Track *track);
void plan_find_rank(Index *index, Plan *plan);
/* One dynamic rank of some lanes. */
void track_rank(Index *index, Track *track, const Leaf *leaf, RankLevel level, Mask lanes, Cell *out);

/* progress.c */

/* Brought up to date, as is the track's own. */
Progress *track_progress(Index *index, Track *track, const Request *request);
void progress_close(Progress *progress, const Leaf *leaf, double least_refused);
void binding_note_failure(Index *index, Binding *clause, const Leaf *leaf);
/* Closes the leaves in which other jobs have found one of the track's clauses to hold nowhere. */
void track_learn_failures(Index *index, Track *track, Progress *progress);
