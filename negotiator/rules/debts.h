/* Who is below what it was promised, and by how much slot weight.
 *
 * A group is promised its quota, and its part of any quota above it that the rest of that subtree leaves
 * unused. A submitter is promised its floor, and its share: by priority, but no more than its priority factor
 * gives it in the long run, since a newcomer's share is nearly the whole pool and does not last. */
#pragma once

#include "negotiator/rules/rule.h"

typedef enum {
    PROMISE_QUOTA, /* to a group; the others are to a submitter */
    PROMISE_SHARE,
    PROMISE_FLOOR,
} PromiseKind;

typedef struct {
    const char *name; /* of the group or submitter */
    PromiseKind kind;
    double promised;
    const double *usage; /* in the cycle's record of it */
    double owed;         /* at the start of the cycle */
    double taken;        /* of that: by the holds that were chosen, and by jobs that need none */
    double held;         /* by the places in those holds that no job has filled yet */
} Debt;

/* A submitter with idle jobs that may hold slots for a debt: its own, or its group's. */
typedef struct {
    const SubmitterRecord *record;
    Debt *debt;
    double taken; /* its part of the debt's */
} Creditor;

/* An array of Creditor, the most starved first, or NULL if there is none. `notes` are the rule's. The context
 * owns it. */
GArray *debts_find(const RuleContext *context, const GPtrArray *notes);

/* How much more may be taken. A group's submitter may be kept to its own share of the debt. */
double creditor_room(const Creditor *creditor, bool within_own_share);
void creditor_take(Creditor *creditor, double weight);

/* Whether the cycle's matches have left less owed than is held. */
bool debt_is_overheld(const Debt *debt);
/* "quota", "share" or "floor". */
const char *debt_kind_name(const Debt *debt);
/* A clause that says who is owed how much. */
char *debt_describe(const Debt *debt);

/* Adds a note of each debt for which something is held. Accepts NULL. */
void debts_save(const GArray *creditors, GPtrArray *notes);
