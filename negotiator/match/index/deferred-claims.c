#include "negotiator/match/index/deferred-claims.h"

#include "negotiator/match/index/claim-classes.h"

enum {
    /* A lane costs about so much of ClaimClasses.work. Once asking has cost more than that, all get theirs.
     */
    WORK_PER_LANE = 16
};

typedef struct {
    bool has_lanes;
    uint32_t count;
    uint32_t last; /* of its slots, by their place among the offering ones */
} DeferredClass;

struct DeferredClaims {
    ClaimClasses *claims;
    DeferredClass *classes;
    uint32_t *previous; /* by such a place: the slot before it in its class */
    uint32_t admitted;  /* of ClaimClasses.ever_open */
    size_t slots_deferred, slots_admitted;
};

DeferredClaims *deferred_claims_new(MatchIndex *index)
{
    Matcher *matcher = index->matcher;
    /* Where usage is read, a walk needs the claim classes anyway. Elsewhere they cost about what they save.
     */
    if (!matcher->may_offer[OFFER_PRIORITY_PREEMPTION] || !(matcher->slot_figures & FIGURES_OF_SLOT_USAGE))
        return NULL;
    InternStore *store = &index->partial.store;
    const GPtrArray *slots = matcher->classes->offering;
    DeferredClaims *deferred = intern_allocate(store, sizeof *deferred);
    const ClaimClasses *claims = deferred->claims = matcher_claim_classes(matcher);
    deferred->classes = intern_allocate(store, claims->count * sizeof(DeferredClass));
    deferred->previous = intern_allocate(store, slots->len * sizeof(uint32_t));
    deferred->classes[CLAIMS_UNKNOWN].has_lanes = true;
    for (guint place = 0; place < slots->len; place++) {
        uint32_t number = claims->class_of[((const Slot *)slots->pdata[place])->index];
        if (number < FIRST_CLAIM_CLASS)
            continue;
        deferred->previous[place] = deferred->classes[number].last;
        deferred->classes[number].last = place;
        deferred->classes[number].count++;
        deferred->slots_deferred++;
    }
    return deferred;
}

bool deferred_claims_have(const DeferredClaims *deferred, const Slot *slot)
{
    return deferred != NULL && !deferred->classes[deferred->claims->class_of[slot->index]].has_lanes;
}

static void admit_class(MatchIndex *index, DeferredClass *claim_class)
{
    DeferredClaims *deferred = index->deferred;
    if (claim_class->has_lanes)
        return;
    claim_class->has_lanes = true;
    deferred->slots_deferred -= claim_class->count;
    deferred->slots_admitted += claim_class->count;
    for (uint32_t i = 0, place = claim_class->last; i < claim_class->count; i++) {
        index_insert_for_priority(index, &index->matcher->states[place]);
        place = deferred->previous[place];
    }
}

void deferred_claims_admit(MatchIndex *index)
{
    DeferredClaims *deferred = index->deferred;
    if (deferred == NULL || deferred->slots_deferred == 0)
        return;
    ClaimClasses *claims = deferred->claims;
    claim_classes_ask(claims, index->job);
    bool admits_all = claims->work > deferred->slots_deferred * WORK_PER_LANE;
    const uint32_t *ever_open = (const uint32_t *)(void *)claims->ever_open->data;
    size_t coming = 0;
    for (uint32_t i = deferred->admitted; i < claims->ever_open->len; i++)
        coming += deferred->classes[ever_open[i]].count;
    /* Many slots are sorted sooner than they are inserted. */
    bool sorts = (admits_all ? deferred->slots_deferred : coming) > deferred->slots_admitted;
    if (sorts)
        index_unbuild_for_priority(index);
    while (deferred->admitted < claims->ever_open->len)
        admit_class(index, &deferred->classes[ever_open[deferred->admitted++]]);
    for (uint32_t number = FIRST_CLAIM_CLASS; admits_all && number < claims->count; number++)
        admit_class(index, &deferred->classes[number]);
    if (sorts)
        index_build_sections(index);
}
