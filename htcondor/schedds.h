/* Talks to all schedds at once, each in a thread of its own, so that none can hold up the rest.
 *
 * A cycle waits for a slow schedd only briefly. The schedd carries on meanwhile, and its requests go into
 * the next cycle. One thread calls these functions. */
#pragma once

#include "htcondor/request-list.h"
#include "htcondor/setup.h"

typedef struct Schedds Schedds;

/* `answered_late` is called, from any thread, when requests come that no cycle is waiting for. */
Schedds *schedds_new(void (*answered_late)(void *data), void *data);

/* Gives the request lists that have requests, which are borrowed until schedds_deliver(). Appends to `failed`
 * the names of the submitters whose schedd did not answer. */
GPtrArray *schedds_fetch(Schedds *schedds, Setup *setup, const GPtrArray *submitters, const Ad *terms,
                         GString *failed);
/* Sends what the cycle has put in the request lists. */
void schedds_deliver(Schedds *schedds, Setup *setup);

/* Calls `withdraw` once for each match with an issued claim that could not be sent. */
void schedds_take_unsent(Schedds *schedds, void (*withdraw)(const MatchAnswer *answer, void *data),
                         void *data);

/* Where a submitter's schedd listens; "" if the ad does not say. */
const char *submitter_schedd_address(const Ad *submitter);
