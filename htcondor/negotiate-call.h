/* The NEGOTIATE command: listing one submitter's requests at its schedd, and answering them. */
#pragma once

#include "htcondor/schedd-ads.h"
#include "htcondor/setup.h"

enum {
    /* For each list, and for all the lists that are fetched together. What is beyond waits for its turn. */
    MAX_SCHEDD_REQUESTS = 100000,
    MAX_SCHEDD_JOBS = 1000000,
};

/* A run of equal jobs. */
typedef struct {
    const Ad *ad; /* of the first */
    uint32_t count;
} ListedRequest;

typedef struct {
    const Ad *request;
    const Ad *slot; /* with what the negotiator adds to a match */
    char *claim_ids;
    char *digest;    /* of its issued claim; NULL if there is none */
    char *preempted; /* the submitter, or NULL */
    /* Set as it is sent. */
    bool sent; /* or may have been */
    int64_t cluster, proc;
} MatchAnswer;

void match_answer_free(MatchAnswer *answer);

/* Why a list is to be fetched, from the weakest reason to the strongest. */
typedef enum {
    FETCH_NONE,
    FETCH_ROUTINE, /* it may have changed unnoticed */
    FETCH_NEWS,    /* it has changed */
    FETCH_AWAITED, /* no cycle can be fair without it */
} FetchCause;

typedef struct {
    const Ad *submitter;
    bool is_asked_by_name; /* otherwise its requests are picked out of all the schedd's */
    GPtrArray *matches;    /* of MatchAnswer */
    GPtrArray *rejections; /* of char *, from rejection_text() */
    FetchCause fetch;
    uint32_t expected_jobs; /* how many are idle, as far as is known */
    double fetch_seconds;
    GArray *requests; /* of ListedRequest; NULL until they are fetched */
} NegotiateCall;

NegotiateCall *negotiate_call_new(const Ad *submitter, bool advertised);
void negotiate_call_free(NegotiateCall *negotiation);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(NegotiateCall, negotiate_call_free)

/* The line to one schedd. */
typedef struct {
    const char *address;
    const Setup *setup;
    const Ad *terms;     /* what the opening ad has for every submitter */
    CedarStream *stream; /* may be NULL; a schedd keeps it open for the next negotiation */
    double deadline;
    /* What may still be taken from it. */
    uint32_t requests_left, jobs_left;
    size_t bytes_left;
} ScheddLine;

/* Sends those of the matches that the schedd still has jobs for, and then the rejections. */
bool negotiate_call_answer(NegotiateCall *negotiation, ScheddLine *line, GError **error);
/* With `others_follow`, leaves half of what may be taken, so that one submitter cannot crowd out the rest. */
bool negotiate_call_fetch(NegotiateCall *negotiation, ScheddLine *line, bool others_follow, GError **error);

/* Asks an open negotiation for up to that many ListedRequests. It stays open unless none come, as after a
 * failure. */
GArray *negotiate_call_take_list(CedarStream *stream, uint32_t wanted);

/* Free with g_free(). */
char *rejection_text(const Ad *request, const char *reason);
