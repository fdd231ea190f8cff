/* The claim ids that schedds were given and that the collector still shows as unused.
 *
 * A handout holds its slot out of the cycles until the collector has heard from the startd again, so no id
 * goes out twice on the word of a stale ad. Only a digest of the id is kept. */
#pragma once

#include "negotiator/live/clock-step.h"
#include "negotiator/result/result.h"

typedef struct {
    char *digest, *slot, *submitter;
    char *limits; /* the job's concurrency limits, or "" */
    int64_t time;
    int64_t heard; /* the slot's LastHeardFrom at that time */
    double cost;   /* as the cycle counted it */
    double charge; /* what the first job will occupy, which is less if it takes a partitionable slot whole */
} Handout;

typedef struct Handouts Handouts;

Handouts *handouts_new(void);
void handouts_free(Handouts *handouts);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Handouts, handouts_free)

/* Free with g_free(). */
char *handout_digest(const char *claim_id);

/* Copies the handout. */
void handouts_add(Handouts *handouts, const Handout *handout);
/* For an id that never left the process. */
void handouts_withdraw(Handouts *handouts, const char *slot, const char *digest);
bool handouts_are_empty(const Handouts *handouts);

/* Forgets those of the slot's handouts whose id is gone, or that an ad heard `grace` seconds later still
 * shows unused. Gives the rest, as const Handout, or NULL. */
const GPtrArray *handouts_review(Handouts *handouts, const char *slot, GStrv claim_ids, int64_t heard,
                                 double grace, int64_t now);
/* Forgets the handouts of slots that no review has seen for long. */
void handouts_expire(Handouts *handouts, int64_t now);
void handouts_step(Handouts *handouts, ClockStep step);

/* Appends to an ad_array_new(). */
void handouts_to_ads(const Handouts *handouts, GPtrArray *ads);
/* False if the ad is of another type. */
bool handouts_put_ad(Handouts *handouts, const Ad *ad, int64_t now);
