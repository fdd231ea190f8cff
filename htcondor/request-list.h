/* One submitter's requests at one schedd, the cycle's answers to them, and the dialogue that carries both. */
#pragma once

#include "htcondor/cedar/ads.h"

enum {
    /* For each schedd in each cycle. What is beyond waits for a later one. */
    MAX_SCHEDD_REQUESTS = 100000,
    MAX_SCHEDD_JOBS = 1000000,
};

typedef struct RequestList RequestList;

/* A run of equal jobs. */
typedef struct {
    const Ad *ad; /* of the first */
    uint32_t count;
    RequestList *list;
    char *rejection; /* why some are left without a match, or NULL */
} JobRequest;

typedef struct {
    const Ad *slot; /* with what the negotiator adds to a match */
    char *claim_ids;
    char *digest; /* of its issued claim; NULL if there is none */
    bool sent;    /* or may have been */
} MatchAnswer;

struct RequestList {
    const Ad *submitter;
    GPtrArray *requests; /* of JobRequest */
    GPtrArray *matches;  /* of MatchAnswer */
};

RequestList *request_list_new(const Ad *submitter);
void request_list_free(RequestList *list);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(RequestList, request_list_free)

const char *request_list_submitter(const RequestList *list);
bool request_list_has_answers(const RequestList *list);

/* What may still be taken from the schedd in this cycle. */
typedef struct {
    uint32_t requests, jobs;
} RequestBudget;

/* Each is one negotiation, on a stream where the NEGOTIATE command has just been given. `terms` has what
 * is the same for all submitters. */
bool request_list_fetch(RequestList *list, CedarStream *stream, const Ad *terms, AdCache *cache,
                        RequestBudget *budget);
bool request_list_deliver(RequestList *list, CedarStream *stream, const Ad *terms, GHashTable *texts);
