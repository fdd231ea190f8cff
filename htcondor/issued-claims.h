/* The claim ids that schedds were given and whose use the collector does not show yet. They are saved with
 * the accounts, before they go out. Only a digest of each id is kept. */
#pragma once

#include "negotiator/driver/clock-step.h"
#include "negotiator/result/result.h"

typedef struct {
    char *digest, *slot, *submitter;
    char *schedd, *schedd_name; /* its address and its name, or "" */
    char *limits;               /* the job's concurrency limits, or "" */
    int64_t time;
    int64_t heard;    /* the slot's LastHeardFrom at that time */
    double cost;      /* the most that the schedd can take with it */
    double charge;    /* what it is meant to take */
    double cpus_left; /* on the slot once the schedd has had its part of the leftovers; negative if it has
                         none */

    /* Not saved. The times are on steady_clock(), and 0 for never. */
    const Ad *job;     /* may be NULL */
    const Ad *offered; /* the slot's ad as it was matched; may be NULL */
    char *alias;       /* another slot that shows the same id, or NULL */
    bool is_unsent, is_in_pool;
    bool is_shown;     /* by the collector, so that its slot is open again */
    GPtrArray *unseen; /* once shown, the names of dynamic slots that may be its own and have no ad yet */
    double held_at;    /* when the schedd was last known to have it */
    double used_at;    /* when the slot was first seen without the id */
} IssuedClaim;

/* Whether a stand-in slot is to count for it. */
static inline bool issued_claim_counts(const IssuedClaim *claim)
{
    return !claim->is_shown || claim->unseen->len > 0;
}

typedef struct IssuedClaims IssuedClaims;

IssuedClaims *issued_claims_new(void);

/* Free with g_free(). */
char *issued_claim_digest(const char *claim_id);
/* As much of a digest as tells a schedd's matches apart. Free with g_free(). */
char *issued_claim_tag(const char *digest);

/* Copies the issued claim. */
void issued_claims_add(IssuedClaims *issued, const IssuedClaim *claim);
/* Of IssuedClaim, by digest. Removing one frees it. */
GHashTable *issued_claims_table(const IssuedClaims *issued);
void issued_claims_step(IssuedClaims *issued, ClockStep step);

/* Appends to an ad_array_new(). */
void issued_claims_to_ads(const IssuedClaims *issued, GPtrArray *ads);
/* False if the ad is of another type. */
bool issued_claims_put_ad(IssuedClaims *issued, const Ad *ad, int64_t now);
