/* Rules: limits on where and when jobs start, beyond Requirements and fair share.
 *
 * A rule is one file that defines `const Rule rule_NAME`, and a line in rules.def. The cycle knows none by
 * name, and asks nothing of a rule that is not in use or does not concern the job. Every hook but begin()
 * and concern() is optional. A hook sees one job of an autocluster and speaks for all of them, so a rule
 * lists what it reads of jobs in the MatchPolicy. */
#pragma once

#include "negotiator/accountant/ledger.h"
#include "negotiator/result/result.h"

typedef struct Cycle Cycle;

/* Lasts from begin() to end(). */
typedef struct {
    Cycle *cycle; /* for the services at the end of this file */
    Pool *pool;
    Matcher *matcher;
    Evaluator *evaluator;
    const Policy *policy;
    int64_t now;
} RuleContext;

/* Which hooks a rule wants for an autocluster. */
typedef enum {
    CONCERN_NONE = 0,
    CONCERN_JOB = 1 << 0,     /* admit_job */
    CONCERN_OFFER = 1 << 1,   /* admit_offer */
    CONCERN_RECORD = 1 << 2,  /* record and take_back */
    CONCERN_PLACE = 1 << 3,   /* place and explain */
    CONCERN_VICTIM = 1 << 4,  /* record and take_back, but only for a match that preempts */
    CONCERN_CONFINE = 1 << 5, /* confine */
} Concern;

typedef struct {
    const char *name; /* as reasons show it, such as "concurrency-limit" */

    /* Reads its knobs. What it adds to the arrays of `match` it gives a reference. */
    bool (*configure)(const Config *config, MatchPolicy *match, void **settings, GError **error);
    GDestroyNotify free_settings;

    /* Its state for one cycle, or NULL if it is not in use. `notes` is from ledger_notes(). */
    void *(*begin)(const RuleContext *context, const void *settings, const GPtrArray *notes);
    /* Once every rule has begun, and before any match. */
    void (*prepare)(void *state);
    GDestroyNotify end;
    /* Asked once for each autocluster that the cycle tries, before any hook below. */
    Concern (*concern)(void *state, const Job *job);

    /* Whether the job may start at all, and whether it may take this offer (see Request.admit). `why` is
     * NULL unless the cycle wants the reason; a refusal then fills in the subject, numbers and text, which
     * the cycle copies at once. */
    bool (*admit_job)(void *state, const Job *job, Obstacle *why);
    Admission (*admit_offer)(void *state, const Job *job, Offer *offer, Obstacle *why);
    /* For speed alone: the few slots outside which admit_offer() would now refuse the job, or NULL. */
    const GPtrArray *(*confine)(void *state, const Job *job);

    /* A match is being made: the shares are charged, and the slot is not yet cut. Matches are taken back
     * newest first, once the matcher has been rolled back. */
    void (*record)(void *state, const Match *match);
    void (*take_back)(void *state, const Match *match);

    /* The turn has come to this run, and the rule starts its jobs, alone or with others of the submitter,
     * through cycle_place(). If it leaves no new match, the autocluster is skipped for the rest of the turn.
     */
    void (*place)(void *state, const JobRun *run);
    /* Whether place() is why the job waits, though a slot fits it and no hard limit is in the way. */
    bool (*explain)(void *state, const Job *job, Obstacle *why);
    /* Once, after finish(): may take the blame, with cycle_blame(), for waits that are WAIT_NO_SLOT. It
     * leaves the matcher as it was. */
    void (*explain_no_slot)(void *state, Wait *waits, uint32_t count);

    /* The matches are final. Adds to `notes` all that the rule wants back in the next cycle (see
     * ledger_note_new), and returns the time at which it wants one, or 0. */
    int64_t (*finish)(void *state, GPtrArray *notes);
} Rule;

#define RULE(name) extern const Rule rule_##name;
#include "negotiator/rules/rules.def"
#undef RULE

enum {
#define RULE(name) RULE_INDEX_##name,
#include "negotiator/rules/rules.def"
#undef RULE
    RULE_COUNT
};
extern const Rule *const all_rules[RULE_COUNT];

/* The submitter's figures as they now stand. */
const SubmitterRecord *cycle_submitter(const Cycle *cycle, const Submitter *submitter);
/* How many of a run's jobs are matched. They are always its first. */
uint32_t cycle_matched(const Cycle *cycle, const JobRun *run);

/* In begin(): adds to the result's warnings, taking over the text. */
void cycle_warn(Cycle *cycle, char *text);

/* From prepare() on: what another rule's begin() returned. */
void *cycle_rule_state(const Cycle *cycle, const Rule *rule);
/* From prepare() on: whether the ceiling, the group caps and admit_job() let the job start at this cost. */
bool cycle_may_start(Cycle *cycle, const Job *job, double cost);

/* In begin(), record() or finish(): adds to a submitter's usage, or takes from it, beyond its slots' weights.
 */
void cycle_surcharge(Cycle *cycle, const Submitter *submitter, double weight);
/* In record(): gives the job an attribute, taking over the reference to the expression. */
void cycle_assign(Cycle *cycle, const Name *name, const Expr *expr);
/* In finish(): the match that was made at this cycle_mark() also stops the jobs on these slots, unless
 * another match does. */
void cycle_evict(Cycle *cycle, uint32_t mark, const GPtrArray *slots);

/* In place(): matches the next job of one of the submitter's runs, under every bound and rule. All the jobs
 * of one place() count as one for the round-up. */
bool cycle_place(Cycle *cycle, const JobRun *run);
/* The same for a copy of that job, which itself stays idle. */
bool cycle_place_copy(Cycle *cycle, const JobRun *run);
/* In place(): the undo log. A rollback leaves no trace of the matches since the mark in slots, shares or
 * rules, nor of the services that record() used. */
uint32_t cycle_mark(const Cycle *cycle);
void cycle_rollback(Cycle *cycle, uint32_t mark);

/* In explain_no_slot(): the job's best offer as the slots now stand, whatever the limits and rules. */
bool cycle_best_offer(Cycle *cycle, const Job *job, Offer *offer);
/* In explain_no_slot(): gives the wait this reason, which is filled in as for a refusal. */
void cycle_blame(Cycle *cycle, const Rule *rule, Wait *wait, Obstacle *why);
