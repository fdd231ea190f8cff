/* All that is said to one schedd at one go. The cycles' thread fills in the questions, another thread asks
 * them, and the first then reads the answers. The two share nothing else. */
#pragma once

#include "htcondor/negotiate-call.h"

/* Figures in a schedd's own ad that move when it may have new idle jobs. */
typedef struct {
    bool known;
    int64_t submitted, exited, running;
} QueueFigures;

/* What a schedd is asked besides requests, and besides taking matches, which is its purpose and not counted.
 */
typedef enum {
    QUESTION_REJECTIONS,
    QUESTION_FIGURES,
    QUESTION_ARRIVALS,
    QUESTION_RUNNING,
    QUESTION_CLAIMS,
    QUESTION_COUNT,
} Question;

typedef struct {
    void *owner;
    char *address;
    const Ad *submitter; /* any one of the schedd's, for its session and version */
    Setup *setup;
    const Ad *terms;
    CedarStream *stream; /* as in ScheddLine */

    /* The questions, in the order in which they are asked. */
    GPtrArray *negotiations; /* of NegotiateCall; those for routine are fetched only while that is quick */
    bool wants_figures;
    QueueFigures figures;  /* as last known, and then as they are */
    double arrivals_since; /* if the figures have moved, the jobs that became idle since are listed */
    bool exits_count;      /* as such a move */
    const Expr *running_constraint; /* NULL unless those running jobs are wanted */
    bool wants_all_running;         /* and not only those with rules */
    bool wants_claims;

    /* The answers. The arrays are of const Ad, and NULL unless the schedd has answered. */
    GError *failure;     /* of a negotiation, after which nothing more was asked */
    GError *refusal;     /* of a query */
    GPtrArray *arrivals; /* at most MAX_ARRIVALS */
    GPtrArray *running;
    GPtrArray *claims; /* the slot ads of its matches */
    double began;
    double seconds[QUESTION_COUNT]; /* that each took; 0 if it was not asked */
} Dialogue;

enum {
    MAX_ARRIVALS = 1000,
};

/* A schedd keeps this attribute of a match for as long as the claim. */
#define MATCH_TAG "NegotiatorMatchExprHaggleMatch"

void dialogue_hold(Dialogue *dialogue);
void dialogue_free(Dialogue *dialogue);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Dialogue, dialogue_free)
