/* The state that the steps of one cycle share. */
#pragma once

#include "classad/invariant.h"
#include "negotiator/cycle/cycle.h"
#include "negotiator/match/pslots.h"
#include "negotiator/rules/cycle-services.h"

#include <math.h>
#include <string.h>

/* Whose pie is being sliced, and how large it may be. */
typedef struct {
    const Group *group; /* NULL if the pie has none */
    double allowance;   /* INFINITY if it has none */
    bool preemption;
    bool for_floors; /* the extra pie that first lifts submitters to their floors */
    bool sweep;      /* the last pie, which gives out what the groups left */
} PieTerms;

/* A submitter as the cycle works on it. */
typedef struct {
    SubmitterRecord *record;
    double inverse_priority; /* shares are in proportion to it */
    uint32_t *matched;       /* by run */
    uint64_t counted_in;     /* the last pass over a list that counted it */

    /* When it last got a match, or else first had its chance; reasons are sought there. */
    struct {
        bool known;
        uint32_t matches_made;
        PieTerms terms;
        double target; /* its share of that pie */
    } last;
} SubmitterState;

/* A place in a pie's list. A submitter has one for all its runs, unless USE_GLOBAL_JOB_PRIOS splits them. */
typedef struct {
    SubmitterState *state;
    uint32_t first_run, end_run;
    int64_t highest, lowest; /* of those runs, it has the ones whose JobPrio is in this range */
} PieEntry;

typedef struct {
    PieEntry *entries;
    uint32_t count;
} PieList;

/* What is known of an autocluster, by Autocluster.index. Each mask has a bit for each rule in use. */
typedef struct {
    uint64_t skipped_in; /* the turn in which it last went without */
    bool known;
    uint16_t check_job, check_offer, confine, record, record_victim, place;
} AutoclusterState;

/* The matches so far, and what it takes to undo them. Only matches.c changes it. */
typedef struct {
    GArray *matches;       /* of Match */
    uint32_t matches_made; /* how many of them stand */
    GArray *undo;          /* for each match; NULL if nothing in the cycle can undo one */
    GArray *usage_changes; /* every change of usage other than a match's own cost */
    GHashTable *stopped;   /* every match's victims, once cycle_evict() has needed them */
    GArray *to_retell;     /* of RetoldMatch: those of the options' `retold` job */
} MatchLog;

typedef struct {
    const Rule *rule;
    void *state;
} ActiveRule;

typedef struct PoolRoom PoolRoom;
typedef struct BatchPlan BatchPlan;

/* Each field is lasting state of the cycle, and the context owns the tables. What belongs to one turn, search
 * or match is passed with it. */
struct Cycle {
    RuleContext context;
    const Policy *policy;
    Matcher *matcher;
    CycleOptions options;
    CycleResult *result;

    SubmitterState *submitters;    /* by place */
    SubmitterState **by_submitter; /* by Submitter.index */
    PieList line;                  /* everyone who negotiates, in order */
    double *gpu_demands; /* the weight that idle jobs' GPUs add, by Submitter.index; NULL if GPUs have none */
    double free_gpu_weight; /* the part of the pool's size that is shared out last */
    bool any_floor;
    double lightest_slot; /* its weight, if slots are matched whole; else 0 */
    AutoclusterState *autoclusters;
    int32_t *starts_by_schedd; /* for the options' schedd_limits; else NULL */
    uint64_t stamp;            /* numbers turns and passes over lists */

    ActiveRule rules[RULE_COUNT]; /* those in use */
    uint32_t rule_count;
    MatchLog log;
    PoolRoom *room;
    BatchPlan *plan;                  /* while the room that a batch has made is given out; else NULL */
    Pslots *pslots;                   /* for ALLOW_PSLOT_PREEMPTION; else NULL */
    bool may_offer[OFFER_KIND_COUNT]; /* false only if no search could find an offer of that kind */
};

/* Tells the matcher whose pie the searches that follow are for. */
static inline void cycle_enter_pie(const Cycle *cycle, const PieTerms *terms)
{
    matcher_set_negotiating_group(cycle->matcher, terms->group != NULL ? terms->group->name : NULL);
}

static inline SubmitterState *submitter_state(const Cycle *cycle, const Submitter *submitter)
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

/* Slots that are matched whole seldom add up to a ceiling or cap, and may each be larger. So the match that
 * reaches such a limit may then pass it, as in HTCondor. */
static inline bool may_pass_limit(const Cycle *cycle, double used)
{
    return cycle->policy->match.whole_slots &&
           (cycle->options.mimic != MIMIC_WHOLE_SLOT_HAGGLE || used <= TOLERANCE);
}

/* What is left under the submitter's ceiling. */
static inline double submitter_headroom(const Cycle *cycle, const SubmitterRecord *record)
{
    double headroom = record->ceiling - record->usage;
    return cycle->options.mimic == MIMIC_HTCONDOR && headroom < cycle->lightest_slot - TOLERANCE ? 0
                                                                                                 : headroom;
}

/* cycle.c: every pie, and so every match. */
void cycle_match_jobs(Cycle *cycle);

/* gpu-weight.c: fills in `gpu_demands` and `free_gpu_weight`. */
void cycle_weigh_gpus(Cycle *cycle);

/* submitters.c: the submitters' records, their order, and the groups' usage and demand. */
void cycle_line_up(Cycle *cycle, const Ledger *ledger);

/* schedd-limits.c: the options' schedd_limits, if there are any. */
void schedds_begin(Cycle *cycle);
/* If not, fills in `why`, which may be NULL. */
bool schedds_bring_job(const Cycle *cycle, const Job *job, Obstacle *why);
/* `sign` is 1 for a match, and -1 for its undoing. */
void schedds_count_start(Cycle *cycle, const Job *job, int sign);

/* rule-calls.c: the cycle's questions to the rules. */
void rules_begin(Cycle *cycle, const Ledger *ledger);
AutoclusterState *rules_autocluster(Cycle *cycle, const Job *job);
bool rules_admit_job(Cycle *cycle, const Job *job, Obstacle *why);
Admission rules_admit_offer(Cycle *cycle, const Job *job, Offer *offer, Obstacle *why);
/* Gives the request the rules' bars, and its `among` if it has none. */
void rules_narrow(Cycle *cycle, Request *request);
/* The least that a rule spares. */
double rules_spare(const Cycle *cycle, const Slot *slot, const Name *resource);
/* Whether the job is held to that, and whether all the submitter's are. */
bool rules_hold_to_spare(const Cycle *cycle, const Job *job);
bool rules_give_only_spare(const Cycle *cycle, const Submitter *submitter);
/* Whether a rule is in use that starts some jobs itself. */
bool rules_may_place(const Cycle *cycle);
/* Returns the rules that were told, for rules_take_back(). */
uint16_t rules_record(Cycle *cycle, Match *match);
void rules_take_back(Cycle *cycle, const Match *match, uint16_t recorded_by);
/* False if no rule places this run. */
bool rules_place(Cycle *cycle, Turn *turn, const JobRun *run);
bool rules_explain(Cycle *cycle, const Job *job, Obstacle *why);
void rules_explain_no_slot(Cycle *cycle);
/* Completes a reason that the rule filled in. Accepts NULL. */
void rules_sign(Cycle *cycle, const Rule *rule, Obstacle *why);
void rules_finish(Cycle *cycle);

/* search.c: a job's search for a slot, under the hard limits. */
typedef struct {
    Request request;
    Cycle *cycle;
    const Group *capped; /* the submitter's group, if caps apply */
    bool ask_rules;
    BatchChange batch; /* for the match that it leads to */
} JobSearch;

/* Sets `pslots` and `may_offer`. */
void searches_begin(Cycle *cycle);
/* Starts with no limit at all. A search stays where it is made, since its request points back to it. */
void search_init(JobSearch *search, Cycle *cycle, const Job *job, bool preemption);
/* Each of these returns whether it narrowed the search. */
bool search_limit_by_headroom(JobSearch *search, double headroom);
bool search_limit_by_caps(JobSearch *search, const PieTerms *terms);
bool search_limit_by_rules(JobSearch *search);
/* The offer's `merged` slots last as long as the result. */
bool search_find(JobSearch *search, Offer *best);
bool search_any(JobSearch *search);
/* The group, of this one and its ancestors, with the least room under its cap; NULL if none has a cap.
 * Groups that also hold `spared`, if not NULL, are left out. */
const GroupRecord *tightest_cap(const Cycle *cycle, const Group *group, const Group *spared);

/* What a match was chosen by. */
typedef struct {
    JobSearch search;
    Offer offer;
    uint32_t matches_made; /* before it */
} RetoldMatch;

/* matches.c: making and unmaking matches. */
MatchLog match_log_new(void);
void match_log_allow_undo(MatchLog *log);
/* Hands the matches to the result. */
void match_log_end(MatchLog *log, CycleResult *result);
/* In the pie of `group`. With no `run_matched` to advance, the match is for a copy of the job. */
void cycle_make_match(const JobSearch *search, const Offer *offer, const Group *group, uint32_t *run_matched);
/* The `run_matched` of the match at that place in the log. */
uint32_t *cycle_run_matched_by(const Cycle *cycle, uint32_t match);
/* Puts slots, shares and rules back as they were after that many matches, but keeps the list of matches. */
void cycle_rewind(Cycle *cycle, uint32_t matches_made);
/* The same, and forgets the later matches. */
void cycle_rollback(Cycle *cycle, uint32_t mark);

/* reasons.c. Leaves the matcher and the rules rewound. */
void cycle_find_reasons(Cycle *cycle);
