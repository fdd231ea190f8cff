/* One submitter's requests at one schedd, the cycle's answers to them, and the dialogue that carries both. */
#pragma once

#include "htcondor/cedar/ads.h"

enum {
    /* For each schedd in each cycle. What is beyond waits for a later one. */
    MAX_SCHEDD_REQUESTS = 100000,
    MAX_SCHEDD_JOBS = 1000000,
};

typedef struct Docket Docket;

/* A run of equal jobs. */
typedef struct {
    const Ad *ad; /* of the first */
    uint32_t count;
    Docket *docket;
    char *rejection; /* why some are left without a match, or NULL */
} JobRequest;

typedef struct {
    const Ad *slot; /* with what the negotiator adds to a match */
    char *claim_ids;
    char *digest; /* of its handout; NULL if there is none */
    bool sent;    /* or may have been */
} Grant;

struct Docket {
    const Ad *submitter;
    GPtrArray *requests; /* of JobRequest */
    GPtrArray *grants;   /* of Grant */
};

Docket *docket_new(const Ad *submitter);
void docket_free(Docket *docket);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Docket, docket_free)

const char *docket_submitter(const Docket *docket);
bool docket_has_answers(const Docket *docket);

/* What may still be taken from the schedd in this cycle. */
typedef struct {
    uint32_t requests, jobs;
} Ration;

/* Each is one negotiation, on a stream where the NEGOTIATE command has just been given. `terms` has what
 * is the same for all submitters. */
bool docket_fetch(Docket *docket, CedarStream *stream, const Ad *terms, AdCache *cache, Ration *ration);
bool docket_deliver(Docket *docket, CedarStream *stream, const Ad *terms, GHashTable *texts);
