/* Rules: limits on where and when jobs start, beyond Requirements and fair share.
 *
 * A rule is one file that defines `const Rule rule_NAME`, and a line in rules.def. The cycle knows none by
 * name, and asks nothing of a rule that is not in use or does not concern the job. Every hook but begin()
 * and concern() is optional. A hook sees one job of an autocluster and speaks for all of them, so a rule
 * lists what it reads of jobs: in `reads`, or in the MatchPolicy if that depends on knobs. */
#pragma once

#include "negotiator/accountant/ledger.h"
#include "negotiator/rules/context.h"

typedef struct Turn Turn;

/* Which hooks a rule wants for an autocluster. */
typedef enum {
    CONCERN_NONE = 0,
    CONCERN_JOB = 1 << 0,     /* admit_job */
    CONCERN_OFFER = 1 << 1,   /* admit_offer, places and add_bars */
    CONCERN_RECORD = 1 << 2,  /* record and take_back */
    CONCERN_PLACE = 1 << 3,   /* place and explain */
    CONCERN_VICTIM = 1 << 4,  /* record and take_back, but only for a match that preempts */
    CONCERN_CONFINE = 1 << 5, /* confine */
    CONCERN_SPARE = 1 << 6,   /* spare */
} Concern;

typedef struct {
    const char *name; /* as reasons show it, such as "concurrency-limit" */

    /* Expressions for what it always reads of a job, such as "MY.GangName". */
    const char *reads[3];
    /* Reads its knobs. What it adds to the arrays of `match` it gives a reference. */
    bool (*configure)(const Config *config, MatchPolicy *match, void **settings, GError **error);
    GDestroyNotify free_settings;

    /* Its state for one cycle, in the context's memory, or NULL if it is not in use. `notes` is from
     * ledger_notes(). */
    void *(*begin)(const RuleContext *context, const void *settings, const GPtrArray *notes);
    /* Once every rule has begun, and before any match. */
    void (*prepare)(void *state);
    /* Asked once for each autocluster that the cycle tries, before any hook below but spare(). A rule that
     * has spare() is asked again and again, and its latest CONCERN_SPARE stands. */
    Concern (*concern)(void *state, const Job *job);

    /* Whether the job may start at all, and whether it may take this offer (see Request.admit). `why` is
     * NULL unless the cycle wants the reason; a refusal then fills in the subject, numbers and text, which
     * the cycle copies at once. */
    bool (*admit_job)(void *state, const Job *job, Obstacle *why);
    Admission (*admit_offer)(void *state, const Job *job, Offer *offer, Obstacle *why);
    bool may_raise_cost; /* of an offer that it admits */
    /* For speed alone: the few slots outside which admit_offer() would now refuse the job, or NULL. */
    const GPtrArray *(*confine)(void *state, const Job *job);
    /* For speed alone: the most of a resource that admit_offer() would let a job cut from a free slot, until
     * some slot changes. Negative if it would admit no offer there. */
    double (*spare)(void *state, const Slot *slot, const Name *resource);
    /* Whether that holds for all of the submitter's jobs. A rule that holds every job to it needs none. */
    bool (*gives_only_spare)(void *state, const Submitter *submitter);
    /* For speed alone: no more than this many jobs of the job's run, started one after another with no other
     * match between, would be admitted in these rooms (see support.h). */
    double (*places)(void *state, const Job *job, const GArray *rooms);
    /* For speed alone: names the Bar of each class that the request's job is in. admit_offer() fills them, so
     * that a slot which it refuses for good is refused once for a class, and not once for each autocluster.
     */
    void (*add_bars)(void *state, Request *request);

    /* A match is being made: the shares are charged, and the slot is not yet cut. The rule may change the
     * match through match_assign() alone. Matches are taken back newest first, once the matcher has been
     * rolled back, and take_back() must leave the rule answering as it did before that record(). The cycle
     * itself undoes matcher_set() and cycle_surcharge(). */
    void (*record)(void *state, Match *match);
    void (*take_back)(void *state, const Match *match);

    /* The turn has come to this run, and the rule starts its jobs, alone or with others of the submitter,
     * through turn_place(). If it leaves no new match, the autocluster is skipped for this turn. */
    void (*place)(void *state, Turn *turn, const JobRun *run);
    /* Whether place() is why the job waits, though a slot fits it and no hard limit is in the way. */
    bool (*explain)(void *state, const Job *job, Obstacle *why);
    /* Once, after finish(): may take the blame, with cycle_blame(), for waits that are WAIT_NO_SLOT. It
     * leaves the matcher as it was. */
    void (*explain_no_slot)(void *state, Wait *waits, uint32_t count);

    /* The matches are final. Adds to `notes` all that the rule wants back in the next cycle (see
     * ledger_note_new), and returns the time at which it wants one, or 0. */
    int64_t (*finish)(void *state, GPtrArray *notes);
} Rule;
