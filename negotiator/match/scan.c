/* The reference engine: every slot, for every job, with no index or cache. */
#include "negotiator/match/matcher-private.h"

bool scan_search(Matcher *matcher, const Request *request, Offer *best)
{
    const GPtrArray *slots = request->among != NULL ? request->among : pool_slots(matcher->pool);
    bool found = false;
    for (guint i = 0; i < slots->len; i++) {
        Offer offer;
        if (matcher_consider(matcher, request->job, slots->pdata[i], &offer) != REFUSAL_NONE ||
            offer.cost > request->max_cost[offer.kind])
            continue;
        if (request->admit != NULL && request->admit(&offer, request->data) != ADMIT_YES)
            continue;
        if (best == NULL)
            return true;
        if (!found || offer_compare(&offer, best) < 0)
            *best = offer;
        found = true;
    }
    evaluator_reset(matcher->evaluator);
    return found;
}
