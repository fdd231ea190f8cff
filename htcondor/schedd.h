/* What is known of one schedd (schedd.c), and what to ask it next (schedd-questions.c). Only the cycles'
 * thread touches it. */
#pragma once

#include "htcondor/dialogue.h"
#include "htcondor/pace.h"
#include "htcondor/request-list.h"

/* What all schedds have in common. */
typedef struct {
    CycleDriver *driver;
    Setup *setup;
    const Ad *terms;
    bool in_order;
    bool needs_all_running; /* some request has an affinity, which any running job may bear on */
    bool changed;           /* the pool's jobs */
    GPtrArray *answered;    /* of NegotiateCall */
} ScheddsShared;

typedef struct {
    ScheddsShared *shared;
    char *address;
    GHashTable *lists; /* of RequestList, by the submitter's name */
    CedarStream *stream;
    Setup *stream_setup;

    bool busy;    /* in a dialogue */
    bool overdue; /* which has outlasted NEGOTIATOR_SCHEDD_PATIENCE */
    bool failed;  /* in its last */
    double began, retry_at;
    Pace news, routine;
    double seconds[QUESTION_COUNT]; /* that each last took */

    double query_at, query_pause; /* after a query has failed; the pause is 0 if the last was answered */
    QueueFigures figures;
    double arrivals_at;

    bool wants_claims;
    GHashTable *claims; /* by tag, an array of the names of its slots, as of claims_at */
    double claims_at;

    bool wants_running, has_all_running;
    GHashTable *running; /* of const Ad, by GlobalJobId, as of running_at */
    double running_at;
} Schedd;

Schedd *schedd_new(ScheddsShared *shared, const char *address);
/* It has no lists, and is not busy. */
void schedd_free(Schedd *schedd);

void schedd_put_submitter(Schedd *schedd, const Ad *submitter);
/* Drops the lists that have not been put since the last call, unless the schedd itself still has their jobs.
 */
void schedd_drop_unlisted(Schedd *schedd);
/* Has the list fetched for that cause or a stronger one, and again soon after. */
void request_list_doubt(RequestList *list, FetchCause cause);

bool request_list_may_negotiate(const RequestList *list);

/* These three take in what the schedd has said. `sibling` is any one of its Submitter ads, and `jobs` may be
 * NULL for no running ones. A call `is_current` if it was made under the present terms. */
void schedd_take_negotiation(const Schedd *schedd, const NegotiateCall *negotiation, bool is_current);
void schedd_take_arrivals(Schedd *schedd, const GPtrArray *jobs, const Ad *sibling);
void schedd_set_running(Schedd *schedd, const GPtrArray *jobs, const Ad *sibling);

/* The dedicated scheduler's only if there is no other; NULL if there is none. */
const Ad *schedd_any_submitter(const Schedd *schedd);
/* "" if it has none. */
const char *schedd_name(const Schedd *schedd);
/* Whether it answers queries as well as negotiations. */
bool schedd_takes_queries(const Schedd *schedd);
bool schedd_can_list_claims(const Schedd *schedd);
bool schedd_is_awaited(const Schedd *schedd);

/* NULL if there is nothing to say, or no time for it. Otherwise the schedd is busy until it is ended. */
Dialogue *schedd_begin_dialogue(Schedd *schedd, bool look);
void schedd_end_dialogue(Schedd *schedd, Dialogue *dialogue);
/* Takes its jobs and unsent answers out of the pool, until it answers again. */
void schedd_set_aside(Schedd *schedd);
