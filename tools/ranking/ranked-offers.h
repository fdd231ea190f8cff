/* The offers that a job had at one moment of a cycle, most preferred first. */
#pragma once

#include "tools/output/json.h"
#include "tools/source/negotiation.h"

typedef enum {
    BAR_NONE,
    BAR_COST, /* beyond the submitter's share, ceiling or group cap */
    BAR_RULE,
} OfferBar;

typedef struct {
    const Slot *slot;
    OfferKind kind;
    OfferBar bar; /* what kept the job from taking it */
    double ranks[RANK_COUNT];
    double price; /* the slot's ScarcityPrice, or NAN if it has none */
} RankedOffer;

/* Of RankedOffer: the offers of these slots. The one that the decision takes, if any, is among them. */
GArray *ranking_new(const Decision *decision, const GPtrArray *slots);
/* The offers to a job that is alone in line, from slots as they stand. Jobs that are not idle keep their
 * places, for the rules. This fills the negotiation's pool, which must have none. */
GArray *ranking_alone(Negotiation *negotiation, const GPtrArray *slots, const GPtrArray *jobs, const Ad *job,
                      int64_t now);

/* The first rank in which they differ, or RANK_COUNT if the name decides. */
RankLevel ranking_decider(const RankedOffer *a, const RankedOffer *b);
/* Such as "the pre-job rank" and "pre-job-rank". Both take RANK_COUNT. */
const char *rank_title(RankLevel level);
const char *rank_key(RankLevel level);
/* The value as tables show it. The caller frees it. */
char *ranked_offer_text(const RankedOffer *ranked, RankLevel level);

/* The first `limit` of them, and `chosen` wherever it stands. `chosen` may be NULL. */
void ranking_print(const GArray *ranking, size_t limit, const RankedOffer *chosen);
void ranked_offer_print_json(Json *json, const char *key, const RankedOffer *ranked);

/* Adds what NEGOTIATOR_OPTIMIZE_BATCH did to the job, if it rearranged the cycle. */
void match_print_batch_json(Json *json, const Match *match);
