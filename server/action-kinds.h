/* What each action does to one job, and which jobs it applies to. */
#pragma once

#include "server/claims.h"
#include "server/session.h"

typedef struct ActionKind ActionKind;

/* A request that is being answered. */
typedef struct {
    Session *session;
    Service *service;
    const Haggle__Act *request;
    const ActionKind *kind;
    Selector *selector;
    int64_t asked; /* the time that the constraint sees */
    char *reason;
    const Ad *edits; /* or NULL */
    bool edits_identity;
    GHashTable *outcomes; /* by operand */
    GPtrArray *errors;    /* for operand_errors_add() */
    uint64_t changed;
} Act;

/* Each has either `perform` or `rewrite`. */
struct ActionKind {
    /* With the lock. `claim` is NULL if the job has none. */
    void (*perform)(const Act *act, const Ad *job, Claim *claim);
    const char *verb;
    const char *done;      /* for the log and for reasons */
    unsigned statuses;     /* of the jobs that it applies to */
    unsigned claim_states; /* 0 if it needs no claim */
    const char *otherwise; /* what a job is that it does not apply to, in HTCondor's words */
    /* Needs no lock. Gives the job's new ad, or NULL if that is not allowed. */
    const Ad *(*rewrite)(const Act *act, const Ad *job, GError **error);
};

/* NULL if it is unknown. */
const ActionKind *action_kind(Haggle__Act__Action action);

/* As far as the job's ad tells. */
bool action_may_apply(const ActionKind *kind, const Ad *job);
bool action_applies(const ActionKind *kind, const Ad *job, const Claim *claim);
/* Completes "Job 12.0 ...". */
const char *action_wrong_state(const Act *act, const Ad *job);
