/* Fair share: slicing a pie among submitters, and the rounds that give each group its pies. */
#pragma once

#include "negotiator/cycle/cycle-private.h"

/* The floor pie, if any, and then the pie itself. Takes those whom it drops off the list. */
void pie_slice(Cycle *cycle, SeatList *list, const PieTerms *terms);
/* Whether any job could still get a slot in such a pie, and whether an occupied one. */
bool pie_has_slots(const Cycle *cycle, bool preemption);
bool pie_may_preempt(const Cycle *cycle, bool preemption);

/* Takes the turn that cycle->turn sets out. Returns whether the submitter is done with this pie. */
bool turn_take(Cycle *cycle, Seat *seat);
/* Marks the present as the moment at which to ask why the submitter got no more. */
void contender_note_chance(const Cycle *cycle, Contender *contender, const PieTerms *terms, double target);

/* The pies of every group, round by round, and then the sweep. The first round is already allocated. */
void groups_negotiate(Cycle *cycle);
