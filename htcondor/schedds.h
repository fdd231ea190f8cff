/* Keeps the pool's jobs as the schedds have them, and takes the answers there.
 *
 * Each dialogue with a schedd runs in a thread of its own, so that none can hold up the rest. One thread
 * calls these functions, and none of them waits. */
#pragma once

#include "htcondor/request-list.h"

typedef struct Schedds Schedds;

/* `wake` is called, from any thread, when a dialogue has ended. */
Schedds *schedds_new(CycleDriver *driver, void (*wake)(void *data), void *data);

/* `terms` is what each negotiation opens with. New ones have every list fetched again. */
void schedds_set_terms(Schedds *schedds, Setup *setup, const Ad *terms, bool in_order);
/* The collector's Submitter ads. */
void schedds_set_submitters(Schedds *schedds, const GPtrArray *submitters);
/* Someone has asked for a cycle, without saying what has changed. */
void schedds_doubt_lists(Schedds *schedds);

/* Takes in the dialogues that have ended. True if the pool's jobs have changed since the last call. */
bool schedds_take_news(Schedds *schedds);
/* Of NegotiateCall: the answers that have been sent, or never will be. */
GPtrArray *schedds_take_answers(Schedds *schedds);
/* Sends the lists' answers, and asks what is pressing. With `look`, also asks what is new. */
void schedds_start_dialogues(Schedds *schedds, bool look);
/* Until when a cycle should wait for dialogues that are under way, if it gives an ordinary one `seconds`. */
double schedds_awaited_until(const Schedds *schedds, double seconds);

typedef enum {
    SCHEDD_HAS_NOT_SAID, /* it will be asked */
    SCHEDD_CANNOT_SAY,
    SCHEDD_SAYS_YES,
    SCHEDD_SAYS_NO,
} ScheddWord;

/* Whether the schedd held a match with that tag when it was last asked, if that was after `since`. If so,
 * *slots gets their names: a dynamic slot's once it is claimed. */
ScheddWord schedds_hold_match(Schedds *schedds, const char *address, const char *tag, double since,
                              const GPtrArray **slots);
/* Whether the running jobs that rules need are still to be fetched, for a job that started by `since`. */
bool schedds_lack_running_job(Schedds *schedds, const char *address, const Ad *job, double since);
/* Has the running jobs of every schedd in the pool, and not only those that rules need. */
void schedds_want_all_running(Schedds *schedds, bool wanted);
/* Whether they are there for the schedd of that name. */
bool schedds_have_all_running(const Schedds *schedds, const char *name);
/* A match was not used, so the job may be idle still. */
void schedds_note_unused(Schedds *schedds, const char *address, const char *submitter);

typedef struct {
    guint schedds, submitters; /* with requests */
    uint64_t jobs;
    char *failed; /* the submitters whose schedd does not answer; free with g_free() */
} ScheddsFigures;

guint schedds_count(const Schedds *schedds);
ScheddsFigures schedds_figures(const Schedds *schedds);
