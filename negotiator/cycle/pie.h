/* Fair share: slicing a pie among submitters, and the rounds that give each group its pies. */
#pragma once

#include "negotiator/cycle/cycle-private.h"

/* One submitter's turn in one spin. It lives on the stack of serve(), and rules that place jobs are handed
 * it. */
struct Turn {
    Cycle *cycle;
    SubmitterState *state;
    const PieTerms *terms;
    double target;     /* its share of the pie */
    double limit;      /* the most that it may spend in this turn */
    double free_slice; /* the most that it may spend on free slots */
    double headroom;   /* under its ceiling */
    double spent, spent_free;
    bool lenient; /* it goes on past its limit, for the sake of rank preemptions */
    /* These three are settled before each job, or each set of jobs that a rule places as one. */
    bool over, round_up_free, round_up_preemption;
    bool priced_out; /* a job went without while an offer to it failed on price alone */
};

/* Whether the group's submitters also have a share of the root's pie. */
static inline bool regroups(const Group *group)
{
    return group->autoregroup && group->parent != NULL;
}

/* The floor pie, if any, and then the pie itself. Takes those whom it drops off the list. Returns whether
 * anyone had a turn. */
bool pie_slice(Cycle *cycle, PieList *list, const PieTerms *terms);
/* Whether any job could still get a slot in such a pie, and whether an occupied one. */
bool pie_has_slots(const Cycle *cycle, bool preemption);
bool pie_may_preempt(const Cycle *cycle, bool preemption);

/* Returns whether the submitter is done with this pie. */
bool turn_take(Turn *turn, PieEntry *entry);
/* Marks the present as the moment at which to ask why the submitter got no more. */
void submitter_note_chance(const Cycle *cycle, SubmitterState *state, const PieTerms *terms, double target);

/* The pies of every group, round by round, and then the sweep. The first round is already allocated. */
void groups_negotiate(Cycle *cycle);
