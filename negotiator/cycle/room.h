/* For speed alone: the most that any free slot has left of each measure, and the most that any occupied one
 * has. A full pool's queue is nearly all jobs that ask for more, and this tells each of them in a few
 * comparisons, with no search. All of these accept a NULL room. */
#pragma once

#include "negotiator/cycle/cycle-private.h"

/* The context owns it. NULL if the cycle takes no shortcuts. */
PoolRoom *room_new(Cycle *cycle);
/* True only if no free slot would make such a job an offer within the cost; or, with `gets_only_spare`, none
 * within rules_spare(). */
bool room_rules_out_free(PoolRoom *room, Autocluster *autocluster, double max_cost, bool gets_only_spare);
/* The same of all the submitter's jobs, at any cost. */
bool room_rules_out_all_free(PoolRoom *room, const Submitter *submitter, bool gets_only_spare);
/* Likewise, for an offer by an occupied slot itself. */
bool room_rules_out_occupied(PoolRoom *room, const Request *request);
/* Likewise, for a preemption by priority: the slots that the job is allowed to preempt are all too small. */
bool room_rules_out_permitted(PoolRoom *room, const Job *job, double max_cost);
/* The same of all the submitter's jobs, at any cost. Only after this is the above known of any of them. */
bool room_rules_out_all_permitted(PoolRoom *room, const Submitter *submitter);
/* A search of the free slots, or of the occupied ones, has found nothing. */
void room_note_vain_search(PoolRoom *room, bool occupied);
/* The matcher has undone a match in this slot. */
void room_note_undoing(PoolRoom *room, const Slot *slot);
