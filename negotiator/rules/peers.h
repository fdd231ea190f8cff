/* How jobs' Affinity and AntiAffinity relate them to one another.
 *
 * Jobs of one submitter that agree in every attribute that those expressions name are one Peer, so an
 * expression is evaluated once for a pair of peers, not of jobs. Where it starts from an equality such as
 * TARGET.App == MY.App, most pairs are told apart by a hash and never evaluated. */
#pragma once

#include "negotiator/rules/rule.h"

typedef enum {
    WISH_AFFINITY,
    WISH_ANTI_AFFINITY,
    WISH_COUNT,
} WishKind;

enum {
    UNLISTED_KEY = -1
};

typedef struct {
    const Expr *expr; /* NULL if the job has no such wish */
    int key;          /* its place in AFFINITY_KEYS, or UNLISTED_KEY */
    int guard;        /* the attribute that another job must have a certain value of, or -1 */
    uint32_t guard_hash;
} Wish;

typedef struct Peer Peer;
struct Peer {
    const Ad *ad;               /* of one such job */
    const Submitter *submitter; /* may be NULL for a running job */
    GPtrArray *runs;            /* of its idle jobs, as JobRun; NULL if it has none */
    Wish wishes[WISH_COUNT];
    uint32_t index; /* for tables: peers are numbered as they are met */

    /* Private. */
    const void *identity; /* set if the attributes do not tell it from others */
    uint32_t hash, value_count;
    struct {
        const Peer *other;
        bool answer;
    } as_subject[WISH_COUNT], as_object[WISH_COUNT];
    GPtrArray *objects[WISH_COUNT];
    struct PeerValue {
        const Expr *expr;
        uint32_t hash; /* alike for values that are ==; 0 if it takes evaluation */
    } values[];
};

const Name *wish_name(WishKind kind);
const Name *wish_key_name(WishKind kind);
/* The slot attribute that the job's wish goes by. Borrowed from the ad or the evaluator. */
const char *wish_key(Evaluator *evaluator, const Ad *job, WishKind kind);
/* AFFINITY_KEYS, as const Name. */
const GPtrArray *affinity_keys(const Policy *policy);
int affinity_key_index(const GPtrArray *keys, const char *key);

typedef struct Peers Peers;

/* NULL if no idle job has a wish, and no running one has an AntiAffinity. */
Peers *peers_new(const RuleContext *context, const GPtrArray *keys);
void peers_free(Peers *peers);
/* Whether a wish that matters to this cycle goes by that key. */
bool peers_use_key(const Peers *peers, WishKind kind, int key);
/* Of Job: those that are not idle and have an AntiAffinity. */
const GPtrArray *peers_running_with_aversion(const Peers *peers);

Peer *peer_of_idle(Peers *peers, const Job *job);
Peer *peer_of_running(Peers *peers, const Ad *job, const Submitter *submitter);

bool peer_evaluate(Peers *peers, Peer *subject, WishKind kind, Peer *object);

/* Whether the subject has this wish, and it is true of the object. */
static inline bool peer_wishes(Peers *peers, Peer *subject, WishKind kind, Peer *object)
{
    const Wish *wish = &subject->wishes[kind];
    if (wish->expr == NULL)
        return false;
    if (expr_kind(wish->expr) == EXPR_LITERAL)
        return value_is_true(expr_literal(wish->expr));
    uint32_t hash = wish->guard >= 0 ? object->values[wish->guard].hash : 0;
    return (hash == 0 || hash == wish->guard_hash) && peer_evaluate(peers, subject, kind, object);
}

/* The peers that the wish is true of, in no stated order: of the idle ones, and those met before the first
 * call. For an AntiAffinity, only other submitters' idle ones. Borrowed. */
const GPtrArray *peer_objects(Peers *peers, Peer *subject, WishKind kind);
