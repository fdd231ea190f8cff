/* The indexed engine. It lasts one cycle, and finds exactly the offers that scan.c would.
 *
 * The expressions of a slot class are folded once into programs (fold.c), and its slots go into the section
 * that has those programs (indexed-slots.c). Like jobs share a plan (plan.c), which binds their programs and
 * each section's to the job's values. Those run on a leaf at a time (run.c), over columns that are filled as
 * they are needed (columns.c). The search (search.c, leaf.c) walks the leaves in order of rank, and passes
 * over those whose bounds (bounds.c, ranges.c) or strings (postings.c) show that they cannot fit or win. A
 * lane whose result the programs cannot tell is "unresolved", and is left to the plain evaluator (offer.c).
 *
 * These are all the caches that a result rests on. "Insertion" is that of a slot into a lane, which follows
 * each take, set and rollback; it invalidates that lane alone (see section.h). "Usage" is a figure such as
 * RemoteUserResourcesInUse, which a match changes for other slots than its own.
 *
 *   Cache               Holds                     Key                       Invalidated by
 *   ------------------  ------------------------  ------------------------  -------------------------------
 * In the pool, from cycle to cycle:
 *   Slot, Job fields    weight, submitter,        the slot or job           its removal; the clock, if they
 *                       whether idle, and so on                             read it
 *   Slot.slot_class     its class                 signature                 the same; a change in the
 *                                                                           slots' significant attributes
 *   Job.autocluster     its autocluster, class    signature                 the same, in the jobs'
 *   IdleQueue.runs      runs of like jobs         submitter                 a job added or removed
 *   AdIndex             slots or jobs by value    attribute                 kept up at each add, remove
 *   PoolJobs.layouts    the idle jobs' layouts                              nothing: it may hold more
 *   resource_lists      parsed resource lists     MachineResources          nothing
 *   Signature.risks     if it may be too costly   signature                 nothing
 *   JobForm             the same; which requests  job classes that differ   nothing
 *                       are constant or required  only in literals
 *   Autocluster.least   the least it asks for     autocluster               nothing
 *   submitter_memo()    its smallest jobs; its    submitter                 a job or slot of its added or
 *                       runs, by time waited                                removed
 *   Tally               how many autoclusters     test                      kept up at each add, remove
 *                       pass
 *   KeptRanks           ranks that read only the  slot                      its removal; unused while the
 *                       slot's ad                                           cycle has changed the slot
 *   JobClass.vain_at    that older slots make it  job class, offer kind     nothing: newer slots are tried,
 *                       no offer                                            as are those that may vary
 *
 * In the pool, until the end of one batch of pending ads:
 *   AttrReader          where attributes are      the ad's layouts          nothing
 *   LayoutCache         what matching reads       layouts, variant          checked against each ad
 *   PoolBatch.known     a submitter               literals that name it     nothing
 *   PreviousJob         the last job's fields     its significant values    checked against each ad
 *
 * In the index, until the end of the cycle:
 *   partial_side_has()  if any ad has a name      side, name                nothing: the pool is fixed
 *   SlotPrograms        folded expressions        slot class, offer kind    nothing
 *   Formula             an own expression's       slot class, offer kind    nothing; the values that no cut
 *                       steps, and their values                             changes, another slot
 *   IndexedSlot         preconditions, ranks      slot, offer kind          take, set, rollback
 *   DeferredClaims      slots that need no lane   claim class               a job that may preempt the class
 *                       for priority
 *   SlotColumn          a value for each lane     section, name or term     insertion; usage, if it reads
 *                                                                           that
 *   BranchBounds        bounds for each leaf      column or rank, branch,   insertion or removal in the
 *                                                 fewest cores, Bar         leaf; a change to the bar there
 *   Dictionary          slots by a column's       column, kind of key       nothing: it only grows, and takes
 *                       values, words or pieces                             in insertions before each use
 *     .found            the lanes of one probe    probe                     any change in the section
 *   OpaqueMemo          an opaque term's value    two reads ids             nothing: ids stand for values
 *   TracedExpr          job attributes it read    expression                nothing: it only grows
 *   BarredLanes         lanes refused to a class  Bar, leaf                 insertion; a rollback to before
 *                       of jobs                                             the refusal
 *   LeafView            lanes ruled out, ranks,   leaf, plan                insertion; another plan; for
 *                       the best lane                                       ranks that may read usage, each
 *                                                                           search
 *   Streak              the last search's winner  job plan                  another search; a change in any
 *                                                                           other slot; any rollback
 *   Lightest            a leaf's least weight     leaf                      insertion
 *   RefusedLeaves       leaves that a job may     section                   insertion; a change in any
 *                       not preempt                                         permission
 *
 * In the matcher, until the end of the cycle:
 *   ClaimClasses        each claim's class        occupied slot             nothing: what changes has none
 *     .permissions      if a job may preempt it   claim class               another job's values; usage
 *     .in_order         the classes by usage, if  series                    usage
 *                       that is compared
 *     .known            the same                  the values that it reads  nothing
 *   MergeStep           a pslot's room and ranks  pslot, children taken in  a change in it or a child; its
 *                                                                           Rank; an earlier permission
 *   KnownRank           a knob's rank             the values that it reads  nothing
 *   KeptOffer           a pslot's offer, and an   pslot                     the same; another autocluster or
 *                       ADMIT_NEVER                                         submitter; usage, if it is read;
 *                                                                           for the refusal, any rollback
 *
 * In MatchIndex.plan_store, which is also emptied between searches if it grows too large:
 *   JobPrograms         folded Requirements and   the job's expressions,    nothing
 *                       Rank                      whatever its literals;
 *                                                 the texts of its eval()s
 *     .fixed            bindings of clauses with  section                   nothing
 *                       no job's own value
 *   JobPlan             cuts, section plans       job class, figures read,  nothing
 *                                                 submitter if priority
 *                                                 may preempt
 *   SectionPlan         cut, thresholds, clauses  job plan, section         nothing
 *   BoundProgram        a program with a job's    section, program, root,   nothing
 *                       values                    those values
 *     .results          a result for each lane    leaf                      insertion; not kept if it reads
 *                                                                           usage
 *     .failures         leaves where it fails     leaf                      insertion
 *   SectionPlan.closed  leaves with no offer      leaf                      insertion; a max_cost that
 *                                                                           allows a refused offer
 *   AdmitRefusals       ADMIT_NEVER lanes, and    plan, autocluster, admit  the same; any rollback
 *                       leaves with no other      function, bars
 *
 * With --enable-invariants, invariants.c here and in pool/ check these against fresh answers. */
#pragma once

#include "classad/invariant.h"
#include "negotiator/match/index/formula.h"
#include "negotiator/match/index/section.h"

/* One slot class's programs for one kind of offer. */
struct SlotPrograms {
    const SlotClass *slot_class;
    OfferKind kind;
    Conjuncts conjuncts;
    uint32_t preemption_clauses; /* the first; unlike Requirements, they see the job's own requests */
    bool ranks_are_precondition; /* its Rank and CurrentRank read the slot alone */
    Folded knobs[KNOB_COUNT];
    Formula *preconditions, own_knobs[KNOB_COUNT];
    unsigned knobs_followed, knobs_reading_figures;             /* a bit for each, set on demand */
    Section *sections[1 << KNOB_COUNT];                         /* by the knobs that depend on the job */
    Section *merged_sections[OFFER_FREE][1 << KNOB_PREEMPTION]; /* by kind of preemption, then likewise */
};

/* A "root" is the number of a whole expression. A slot class's are its knobs, then its clauses. A job's need
 * only tell clauses from ranks, whose results are kept in different forms. */
enum {
    ROOT_JOB_CLAUSE = INT32_MAX,
    ROOT_JOB_RANK = INT32_MAX - 1,
};

static inline const Folded *program_at(const SlotPrograms *programs, uint32_t root)
{
    return root < KNOB_COUNT ? &programs->knobs[root] : &programs->conjuncts.clauses[root - KNOB_COUNT];
}

typedef struct {
    LaneRef refs[2]; /* an occupied slot has one for each kind of preemption */
    bool changed;
} SlotLanes;

typedef struct {
    uint32_t job_reads, slot_reads;
    Atom result;
} OpaqueMemo;

typedef struct DeferredClaims DeferredClaims;
typedef struct JobPlan JobPlan;
typedef struct JobPrograms JobPrograms;
typedef struct BoundProgram BoundProgram;
typedef struct Probe Probe;

enum {
    RECENT_BINDINGS = 1024
};

#ifdef CHECK_INVARIANTS
/* The kinds of check, each of which has its own allowance of work. */
typedef enum {
    CHECK_SECTIONS,
    CHECK_LANELESS,
    CHECK_COLUMNS,
    CHECK_MEMOS,
    CHECK_CLAUSES,
    CHECK_RULED_OUT,
    CHECK_RANKS,
    CHECK_CLOSED,
    CHECK_OUTRANKED,
    CHECK_KIND_COUNT,
} IndexCheck;

/* False while this kind has used up its allowance, which keeps a large pool's tests quick. */
bool index_may_check(MatchIndex *index, IndexCheck kind);
/* These, and their like in search.h, assert what they check, so that a failure names it, and return true. */
bool sections_are_sound(MatchIndex *index);
bool offering_slots_have_lanes(MatchIndex *index, const Request *request);
bool block_is_current(MatchIndex *index, const SlotColumn *column, const Leaf *leaf, Mask lanes);
#endif

struct MatchIndex {
    Matcher *matcher;
    PartialEvaluator partial;
    FoldState *folding;
    SlotPrograms **programs; /* by slot class, then as SlotLanes.refs */
    SlotLanes *lanes_of;     /* as the matcher's states */
    GPtrArray *sections, *changed;
    bool built;               /* if not, new sections only collect their slots */
    DeferredClaims *deferred; /* optional */

    InternStore plan_store; /* emptied when it grows too large */
    JobPlan **job_plans;    /* by job class, for those that all submitters share */
    GArray *thresholds;     /* scratch */
    BoundProgram *recent_bindings[RECENT_BINDINGS];
    GArray *upper_bounds; /* scratch, of BranchUpperBounds */
    GPtrArray *among;     /* scratch, of LaneRef */
    uint64_t serial;
    uint32_t searches;
    const Job *job; /* of the current search */
    struct {
        const Offer *offer;
        const LaneRef *step;
    } judged; /* the offer of a MergeStep that an admit function now has, if any */
    OpaqueMemo *memos;
    size_t memo_mask;
#ifdef CHECK_INVARIANTS
    uint64_t work_on_checks[CHECK_KIND_COUNT];
#endif
};

/* Records by the id of a leaf or a section, in a store. */
typedef struct {
    void **items;
    uint32_t room;
} IdTable;

/* Zeroed when it is first asked for. */
static inline void *id_table_get(IdTable *table, InternStore *store, uint32_t id, uint32_t id_limit,
                                 size_t size)
{
    if (G_UNLIKELY(id >= table->room)) {
        uint32_t room = MAX(id_limit, table->room * 2);
        table->items =
            intern_enlarge(store, table->items, table->room * sizeof(void *), room * sizeof(void *));
        table->room = room;
    }
    if (G_UNLIKELY(table->items[id] == NULL))
        table->items[id] = intern_allocate(store, size);
    return table->items[id];
}

/* The leaves in which a search is known to find nothing. */
typedef struct {
    uint64_t *bits; /* by leaf id */
    uint32_t room;
    uint32_t checked_at;  /* by the section's clock */
    uint32_t first_open;  /* the leaves at earlier positions are closed */
    double least_refused; /* the lowest cost among the offers in closed leaves */
} ClosedLeaves;

/* indexed-slots.c */

void index_insert_slots(MatchIndex *index);
void index_move_changed(MatchIndex *index);
/* For a slot whose claim was deferred. */
void index_insert_for_priority(MatchIndex *index, const SlotState *state);
/* Between these two, the sections that it inserts into only collect their slots. */
void index_unbuild_for_priority(MatchIndex *index);
void index_build_sections(MatchIndex *index);
/* Gives the step a lane, unless it fails a precondition. The ranks are bounds, and infinite where the job has
 * a say. Without `by_programs`, searches go by those and the cut alone. */
void index_insert_step(MatchIndex *index, MergeStep *step, OfferKind kind, const double *ranks,
                       bool by_programs);

/* columns.c */

/* A column's values in one leaf. */
typedef struct {
    LaneTypes types;
    Mask filled;
    Mask strings; /* if it is a column's; for a COLUMN_LIST, the lists */
    uint32_t stamp;
    uint64_t figure_changes; /* the matcher's, if it is a column's */
    double least, greatest;  /* bounds on its numbers, if it is a column's */
    LaneCell cells[LANE_COUNT];
} LaneBlock;

typedef enum {
    COLUMN_NEW,
    COLUMN_ATTRIBUTE,
    COLUMN_EXPRESSION, /* of a TERM_SLOT_EXPRESSION */
    COLUMN_PARAMETER,
    COLUMN_OWN_READS, /* the reads id of the slot's own opaque term */
    COLUMN_JOB_READS, /* the reads id of what a job's opaque term reads */
    COLUMN_LIST,      /* another column's value, boxed, if it is a list of literals */
    COLUMN_DRAW_KEY,  /* see draws.h */
    COLUMN_BEFORE,    /* an attribute in MergeStep.before */
} ColumnKind;

struct SlotColumn {
    IdTable blocks;
    IdTable bounds; /* see bounds.c */
    ColumnKind kind;
    bool reads_usage;
    const void *operand; /* a name, a set of them, an expression or a column */
    uint32_t root, term;
};

/* A column is of an operand, or else of a term of a slot's root. The arguments that do not apply are zero. */
SlotColumn *column_for(Section *section, ColumnKind kind, const void *operand, uint32_t root, uint32_t term);
SlotColumn *attribute_column(Section *section, const Name *key);
Atom column_value(MatchIndex *index, const SlotColumn *column, const IndexedSlot *indexed);
const LaneBlock *column_fill(MatchIndex *index, SlotColumn *column, const Leaf *leaf, Mask wanted);

static inline const LaneBlock *column_block(MatchIndex *index, SlotColumn *column, const Leaf *leaf,
                                            Mask wanted)
{
    const LaneBlock *block = leaf->id < column->blocks.room ? column->blocks.items[leaf->id] : NULL;
    if (block == NULL || block->stamp < leaf->inserted_at || (wanted & ~block->filled) != 0 ||
        column->reads_usage)
        block = column_fill(index, column, leaf, wanted);
    INVARIANT(block_is_current(index, column, leaf, wanted));
    return block;
}

/* run.c */

typedef struct {
    SlotColumn *column; /* if it differs by slot; for an opaque term, the slot's reads id */
    Atom atom;          /* if not; for an opaque term, the job's reads id */
    Probe *probe;       /* optional, for a test of equality, of membership or with a pattern */
} TermInput;

enum {
    /* A binding with so many is best worked out in full for each slot, and remembered. */
    MANY_USERS = 16
};

/* A program with the job's values, for one section. Jobs with the same values share one. */
struct BoundProgram {
    Folded folded;
    Section *section;
    const PartialScope *job; /* of its first user */
    uint32_t root;
    uint32_t users;
    uint32_t upper_bounds_asked; /* by searches, of a rank */
    IdTable *bounds;             /* made on demand, for a rank; see bounds.c */
    IdTable results;             /* once it is shared: pages of results for a clause, and blocks for a rank */
    ClosedLeaves *failures;      /* made on demand: the leaves in which the clause holds nowhere */
    uint32_t bounded_at;         /* by the section's clock: `failures` has what ranges told then */
    TermInput inputs[];          /* by term */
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

static inline bool is_lower_bound(Operator op)
{
    return op == OP_GREATER || op == OP_GREATER_OR_EQUAL;
}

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
    BoundProgram *of[RANK_COUNT], *exchanged[RANK_COUNT];
} RankBindings;

typedef struct {
    JobPlan *job_plan;
    Section *section;
    JobCut *cut;
    uint64_t serial;
    double cost; /* NaN unless it is the same for all slots */
    bool impossible;
    bool bound; /* if not, it has only the thresholds of the cut */
    bool unresolved;
    bool costly_ranks; /* the evaluator works some out */
    Threshold *thresholds;
    /* Optional, in a merged section: the thresholds on COLUMN_BEFORE. A job fits a step that meets them all
     * only if it fits the one before, and so never takes it. */
    Threshold *before;
    BoundProgram **clauses; /* those that read usage last */
    uint32_t threshold_count, clause_count, cacheable_count;
    RankBindings *ranks; /* made on demand */
    ClosedLeaves closed;
    struct AdmitRefusals *first_refusals; /* see closed-leaves.c */
} SectionPlan;

struct JobPlan {
    const Job *job;
    PartialScope own;
    JobPrograms *programs; /* made on demand */
    bool ranked, rank_varies;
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

/* postings.c */

/* For the term at this position, which has its inputs. NULL unless it is worth looking up. */
Probe *probe_new(MatchIndex *index, const BoundProgram *binding, uint32_t position);

/* What a probe found. Where the column has a value of the probe's kind and the lane is not among these, the
 * term is `otherwise`. It is true elsewhere only if `otherwise` is, or the value is unresolved or a boxed
 * number. */
typedef struct {
    SlotColumn *column;
    bool of_numbers; /* and not of strings */
    bool otherwise;
    const Mask *lanes;  /* by leaf id */
    const Mask *leaves; /* by branch: those with any such lane */
} ProbedLanes;

/* False if it finds too many to be of use. The masks last until the next call. */
bool probe_find(MatchIndex *index, Probe *probe, ProbedLanes *found);

/* As far as is known. False for NULL. */
bool probe_finds_few(const Probe *probe);

/* bars.c */

/* What one Bar has in one branch, by leaf. */
typedef struct BarredBranch {
    Mask lanes[LANE_COUNT];
    uint32_t stamps[LANE_COUNT];         /* by the section's clock */
    uint32_t clock, changes[LANE_COUNT]; /* ticks when a lane is barred or that is undone */
} BarredBranch;

Mask barred_in_leaf(BarredBranch *branch, const Leaf *leaf);

/* bounds.c */

/* For each leaf of a branch, about its slots that have enough cores. The masks have a bit for each leaf. */
typedef struct {
    Mask known;
    uint32_t stamp, bar_stamp;
    Mask numbers, strings;                            /* all are such; NaN is neither */
    Mask booleans, boxed, unresolved;                 /* some are such */
    LaneCell least[LANE_COUNT], greatest[LANE_COUNT]; /* of the numbers */
} BranchBounds;

/* Some leaves of one branch, and the slots in them that a plan could use. */
typedef struct {
    Section *section;
    uint32_t branch;
    Mask leaves;
    unsigned core_level;   /* if not 0, only slots with 2 to this power of cores count */
    BarredBranch *without; /* if not NULL, its lanes do not count; for column_bounds() alone */
} LeafSet;

unsigned plan_core_level(const SectionPlan *plan);
/* For a column, or a rank, that does not read usage. A rank's has only `greatest`, which is infinite where it
 * cannot be told. */
const BranchBounds *column_bounds(MatchIndex *index, SlotColumn *column, const LeafSet *set);
const BranchBounds *rank_bounds(MatchIndex *index, BoundProgram *rank, const LeafSet *set);
/* Those of the leaves in which some slot may pass the plan's thresholds. */
Mask leaves_within_thresholds(MatchIndex *index, const SectionPlan *plan, LeafSet set);

/* ranges.c */

/* Those of the leaves in which the clause may be true for some slot. */
Mask leaves_that_may_pass(MatchIndex *index, const BoundProgram *clause, const LeafSet *set);
/* For each leaf, a number that the rank does not exceed in the slots there that pass the plan's thresholds.
 */
void rank_upper_bounds(MatchIndex *index, const SectionPlan *plan, BoundProgram *rank, const LeafSet *set,
                       LaneCell *out);

/* grouping.c */

/* Deals the section's slots into leaves anew, by the numbers that the rank reads. */
void section_group(MatchIndex *index, Section *section, const BoundProgram *rank);
uint64_t group_of(MatchIndex *index, const Section *section, const IndexedSlot *indexed);

/* closed-leaves.c */

void close_leaf(ClosedLeaves *closed, const Leaf *leaf, double least_refused);
void binding_note_failure(MatchIndex *index, BoundProgram *clause, const Leaf *leaf);
