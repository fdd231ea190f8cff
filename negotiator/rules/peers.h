/* How jobs' Affinity and AntiAffinity relate them to one another.
 *
 * Each of the two, with its key, is a term. Jobs of one submitter that agree in every attribute that those
 * expressions name are one JobPeer, so an expression is evaluated once for a pair of peers, not of jobs.
 * Where it starts from an equality such as TARGET.App == MY.App, most pairs are told apart by a hash and
 * never evaluated. Where it compares numbers, their ranges do the same (see term-ranges.h). */
#pragma once

#include "negotiator/rules/support.h"
#include "negotiator/rules/term-ranges.h"

typedef enum {
    AFFINITY,
    ANTI_AFFINITY,
    AFFINITY_KINDS,
} AffinityKind;

enum {
    UNLISTED_KEY = -1
};

typedef struct {
    const Expr *expr; /* NULL if the job has no such term */
    int key;          /* its place in AFFINITY_KEYS, or UNLISTED_KEY */
    int guard;        /* the attribute that another job must have a certain value of, or -1 */
    uint32_t guard_hash;
    const RangeTest *ranges; /* or NULL */
} AffinityTerm;

typedef struct JobPeer JobPeer;

/* A run of idle jobs. */
typedef struct PeerRun {
    const JobRun *run;
    JobPeer *peer;
    const struct PeerRun *earlier; /* of the same peer, or NULL */
} PeerRun;

#define NO_JOBS ((Size){INFINITY, INFINITY})

/* What is learnt of a peer in one cycle. It starts as all zeroes. */
typedef struct {
    Bar clashes, no_partner; /* for affinity.c */
    GPtrArray *homes;        /* likewise; it is freed with the rest */
    uint32_t asked_in_vain;  /* for blocked-slots.c */

    /* Private. */
    bool is_met, spares_idle;
    struct {
        const JobPeer *other;
        bool answer;
    } as_subject[AFFINITY_KINDS], as_object[AFFINITY_KINDS];
    GPtrArray *objects[AFFINITY_KINDS];
} PeerInCycle;

struct JobPeer {
    const Ad *ad;               /* of one such job */
    const Submitter *submitter; /* may be NULL for a running job */
    const PeerRun *runs;        /* the last of its idle ones; NULL if it has none */
    Size least;                 /* of those jobs, or NO_JOBS */
    AffinityTerm terms[AFFINITY_KINDS];
    Range *ranges; /* by name */
    PeerInCycle now;

    /* Private. */
    const Ad *identity;            /* set if the attributes do not tell it from others */
    bool is_noted[AFFINITY_KINDS]; /* the term's names and key are known to be among those in use */
    uint32_t hash, value_count;
    struct PeerValue {
        const Expr *expr;
        uint32_t hash; /* alike for values that are ==; 0 if it takes evaluation */
    } values[];
};

const Name *term_name(AffinityKind kind);
const Name *term_key_name(AffinityKind kind);
/* The slot attribute that the job's term goes by. Borrowed from the ad or the evaluator. */
const char *term_key(Evaluator *evaluator, const Ad *job, AffinityKind kind);
/* AFFINITY_KEYS, as const Name. */
const GPtrArray *affinity_keys(const Policy *policy);
int affinity_key_index(const GPtrArray *keys, const char *key);

typedef struct Peers Peers;

/* The pool's, brought up to date for this cycle. NULL if no idle job has a term, and no running one has an
 * AntiAffinity. */
Peers *peers_for_cycle(const RuleContext *context, const GPtrArray *keys);
/* False only if no term that matters to this cycle goes by that key. */
bool peers_use_key(const Peers *peers, AffinityKind kind, int key);

typedef struct {
    JobPeer *peer;
    const Slot *slot;
} RunningPeer;

/* Of RunningPeer: the running jobs that have a submitter, and an AntiAffinity that may be true of an idle
 * job. */
const GArray *peers_repelling(const Peers *peers);

JobPeer *peer_of_idle(Peers *peers, const Job *job);
JobPeer *peer_of_running(Peers *peers, const Ad *job, const Submitter *submitter);

bool peer_evaluate(Peers *peers, JobPeer *subject, AffinityKind kind, JobPeer *object);

/* Whether the subject has this term, and it is true of the object. */
static inline bool peer_selects(Peers *peers, JobPeer *subject, AffinityKind kind, JobPeer *object)
{
    const AffinityTerm *term = &subject->terms[kind];
    if (term->expr == NULL)
        return false;
    if (expr_kind(term->expr) == EXPR_LITERAL)
        return value_is_true(expr_literal(term->expr));
    uint32_t hash = term->guard >= 0 ? object->values[term->guard].hash : 0;
    return (hash == 0 || hash == term->guard_hash) &&
           (term->ranges == NULL || range_test_may_hold(term->ranges, subject->ranges, object->ranges)) &&
           peer_evaluate(peers, subject, kind, object);
}

/* With those whose jobs have gone. */
size_t peers_count(const Peers *peers);

typedef bool (*PeerTest)(JobPeer *peer, void *data);

/* Whether `test` is true of some idle peer. It is not asked of those that the subject's AntiAffinity is known
 * to be false of, nor of those whose jobs are all too large for the room. */
bool peers_any_idle(Peers *peers, const JobPeer *subject, Size room, PeerTest test, void *data);

/* The peers that the term is true of, in no stated order: at least of the idle ones, and those met before
 * the first call. For an AntiAffinity, only other submitters' idle ones. Borrowed. */
const GPtrArray *peer_objects(Peers *peers, JobPeer *subject, AffinityKind kind);
