/* For speed alone: the most that any free slot has left of cores, memory and GPUs. A full pool's queue is
 * nearly all jobs that ask for more, and this tells each of them in a few comparisons, with no search. */
#pragma once

#include "negotiator/cycle/cycle-private.h"

/* The context owns it. NULL if the cycle takes no shortcuts. */
FreeRoom *room_new(Cycle *cycle);
/* True only if no free slot would make the job an offer; or, with `gets_only_spare`, none within
 * rules_spare(). Both accept a NULL room. */
bool room_rules_out(FreeRoom *room, Autocluster *autocluster, bool gets_only_spare);
/* A search of the free slots has found nothing. */
void room_note_vain_search(FreeRoom *room);
