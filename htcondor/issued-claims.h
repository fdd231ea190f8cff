/* The claim ids that schedds were given and that the collector still shows as unused.
 *
 * An issued claim holds its slot out of the cycles until the collector has heard from the startd again, so no
 * id goes out twice on the word of a stale ad. Only a digest of the id is kept. */
#pragma once

#include "negotiator/driver/clock-step.h"
#include "negotiator/result/result.h"

typedef struct {
    char *digest, *slot, *submitter;
    char *limits; /* the job's concurrency limits, or "" */
    int64_t time;
    int64_t heard; /* the slot's LastHeardFrom at that time */
    double cost;   /* as the cycle counted it */
    double charge; /* what the first job will occupy, which is less if it takes a partitionable slot whole */
} IssuedClaim;

typedef struct IssuedClaims IssuedClaims;

IssuedClaims *issued_claims_new(void);

/* Free with g_free(). */
char *issued_claim_digest(const char *claim_id);

/* Copies the issued claim. */
void issued_claims_add(IssuedClaims *issued, const IssuedClaim *claim);
/* For an id that never left the process. */
void issued_claims_withdraw(IssuedClaims *issued, const char *slot, const char *digest);
bool issued_claims_are_empty(const IssuedClaims *issued);

/* Forgets those of the slot's issued claims whose id is gone, or that an ad heard `grace` seconds later still
 * shows unused. Gives the rest, as const IssuedClaim, or NULL. */
const GPtrArray *issued_claims_review(IssuedClaims *issued, const char *slot, GStrv claim_ids, int64_t heard,
                                      double grace, int64_t now);
/* Forgets the issued claims of slots that no review has seen for long. */
void issued_claims_expire(IssuedClaims *issued, int64_t now);
void issued_claims_step(IssuedClaims *issued, ClockStep step);

/* Appends to an ad_array_new(). */
void issued_claims_to_ads(const IssuedClaims *issued, GPtrArray *ads);
/* False if the ad is of another type. */
bool issued_claims_put_ad(IssuedClaims *issued, const Ad *ad, int64_t now);
