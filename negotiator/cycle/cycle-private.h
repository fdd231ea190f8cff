/* The state that the steps of one cycle share. */
#pragma once

#include "negotiator/cycle/cycle.h"
#include "negotiator/rules/cycle-services.h"

#include <math.h>
#include <string.h>

/* Who is slicing, and out of what. */
typedef struct {
    const Group *group; /* NULL if the pie has none */
    double allowance;   /* INFINITY if it has none */
    bool preemption;
    bool for_floors, sweep;
} PieTerms;

/* A submitter as the cycle works on it. */
typedef struct {
    SubmitterRecord *record;
    double claim;        /* 1 / priority */
    uint32_t *matched;   /* by run */
    uint64_t counted_in; /* the last pass over a list that counted it */

    /* When it last got a match, or else first had its chance; reasons are sought there. */
    struct {
        bool known;
        uint32_t matches_made;
        PieTerms terms;
        double target; /* its share of that pie */
    } last;
} Contender;

/* A place in a pie's list. A submitter has one for all its runs, unless USE_GLOBAL_JOB_PRIOS splits them. */
typedef struct {
    Contender *contender;
    uint32_t first_run, end_run;
    int64_t highest, lowest; /* of those runs, it has the ones whose JobPrio is in this range */
} Seat;

typedef struct {
    Seat *seats;
    uint32_t count;
} SeatList;

/* What is known of an autocluster, by Autocluster.index. Each mask has a bit for each rule in use. */
typedef struct {
    uint64_t skipped_in; /* the turn in which it last went without */
    bool known;
    uint16_t check_job, check_offer, confine, record, record_victim, place;
} AutoclusterState;

typedef struct {
    Contender *contender;
    PieTerms terms;
    double target, limit, free_slice, headroom;
    double spent, spent_free;
    bool lenient;
    /* These three are settled before each job, or each set of jobs that a rule places as one. */
    bool over, round_up_free, round_up_preemption;
    bool priced_out; /* a job went without while an offer to it failed on price alone */
} Turn;

/* What it takes to undo a match, beside the match itself. */
typedef struct {
    size_t matcher_mark;
    uint32_t *run_matched;
    uint32_t first_charge;
    uint16_t recorded_by;
} MatchUndo;

/* A change of usage other than a match's own cost. */
typedef struct {
    SubmitterRecord *record;
    double weight;
    bool preempted; /* else a surcharge */
} Charge;

typedef struct {
    const Rule *rule;
    void *state;
} ActiveRule;

typedef struct Families Families;

struct Cycle {
    RuleContext context;
    const Policy *policy;
    Matcher *matcher;
    CycleOptions options;
    CycleResult *result;

    Contender *contenders;    /* by place */
    Contender **by_submitter; /* by Submitter.index */
    uint32_t *run_matched;    /* backs Contender.matched */
    SeatList line;            /* everyone who negotiates, in order */
    SeatList floor_list;      /* room for the list of a floor pie; no seats if no one has a floor */
    AutoclusterState *autoclusters;
    uint64_t stamp; /* numbers turns and passes over lists */
    uint64_t turns; /* how many have been taken */
    Turn turn;

    ActiveRule rules[RULE_COUNT];
    uint32_t rule_count;

    GArray *matches, *undo; /* of Match and MatchUndo */
    GArray *charges;
    uint32_t matches_made; /* how many of the matches stand */
    /* Of the match being made. */
    GPtrArray *victims;
    AdBuilder *assigned;
    GHashTable *stopped; /* every match's victims, once cycle_evict() has needed them */

    Families *families; /* for ALLOW_PSLOT_PREEMPTION; else NULL */
};

static inline Contender *contender_of(const Cycle *cycle, const Submitter *submitter)
{
    return cycle->by_submitter[submitter->index];
}

static inline bool takes_part(const SubmitterRecord *record)
{
    return !record->excluded && submitter_is_active(record->submitter);
}

static inline GroupRecord *group_record(const Cycle *cycle, const Group *group)
{
    return &cycle->result->groups[group->index];
}

/* contenders.c: the submitters' records, their order, and the groups' usage and demand. */
void cycle_line_up(Cycle *cycle, const Ledger *ledger);

/* rules/rules.c */
void rules_begin(Cycle *cycle, const Ledger *ledger);
AutoclusterState *rules_autocluster(Cycle *cycle, const Job *job);
bool rules_admit_job(Cycle *cycle, const Job *job, Obstacle *why);
Admission rules_admit_offer(Cycle *cycle, const Job *job, Offer *offer, Obstacle *why);
const GPtrArray *rules_confine(Cycle *cycle, const Job *job);
/* Returns the rules that were told, for rules_take_back(). */
uint16_t rules_record(Cycle *cycle, const Match *match);
void rules_take_back(Cycle *cycle, const Match *match, uint16_t recorded_by);
/* False if no rule places this run. */
bool rules_place(Cycle *cycle, const JobRun *run);
bool rules_explain(Cycle *cycle, const Job *job, Obstacle *why);
void rules_explain_no_slot(Cycle *cycle);
/* Completes a reason that the rule filled in. Accepts NULL. */
void rules_sign(Cycle *cycle, const Rule *rule, Obstacle *why);
void rules_finish(Cycle *cycle);
void rules_end(Cycle *cycle);

/* search.c: a job's search for a slot, under the hard limits. */
typedef struct {
    Request request;
    Cycle *cycle;
    const Group *capped; /* the submitter's group, if caps apply */
    bool ask_rules;
} Search;

/* Starts with no limit at all. A search stays where it is made, since its request points back to it. */
void search_init(Search *search, Cycle *cycle, const Job *job, bool preemption);
/* Each of these returns whether it narrowed the search. */
bool search_limit_by_headroom(Search *search, double headroom);
bool search_limit_by_caps(Search *search, const PieTerms *terms);
bool search_limit_by_rules(Search *search);
/* Leaves in cycle->victims the slots that the offer would empty. */
bool search_find(Search *search, Offer *best);
bool search_any(Search *search);
/* The set of standing figures (see pool/standing.h) that an expression, which may be NULL, can read. */
unsigned figures_read_by(const Expr *expr, bool *reads_more);
/* The group, of this one and its ancestors, with the least room under its cap; NULL if none has a cap.
 * Groups that also hold `spared`, if not NULL, are left out. */
const GroupRecord *tightest_cap(const Cycle *cycle, const Group *group, const Group *spared);

/* matches.c: making and unmaking matches. */
/* With no `run_matched` to advance, the match is for a copy of the job. */
void cycle_make_match(Cycle *cycle, const Search *search, const Offer *offer, uint32_t *run_matched);
/* Puts slots, shares and rules back as they were at that moment, but keeps the list of matches. */
void cycle_rewind(Cycle *cycle, uint32_t matches_made);

/* families.c: making room in a partitionable slot by preempting its dynamic slots. */
Families *families_new(Cycle *cycle);
void families_free(Families *families);
/* Replaces *best, which holds an offer if `found`, and cycle->victims, if it has a better one. */
bool families_find(Families *families, const Request *request, bool found, Offer *best);
bool families_any(Families *families, const Request *request);
/* Gives the slot what the cut lacks. Whatever more the victims hold is not free until they have gone. */
void families_make_room(Families *families, const Offer *offer);
/* After a match is made, changed or undone. Accepts NULL. */
void families_note_match(Families *families, const Match *match);

/* reasons.c. Leaves the matcher and the rules rewound. */
void cycle_find_reasons(Cycle *cycle);
