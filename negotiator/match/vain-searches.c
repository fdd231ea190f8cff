/* Remembering from cycle to cycle that no slot had an offer for a job class, so that only newer slots need be
 * tried. Between the cycles of a busy pool few slots change, and most of a long queue fails as it did before.
 *
 * Passes over the slots are numbered, and a slot has the number of the first pass that saw it as it is now.
 * `JobClass.vain_at` = n says: no slot with a number up to n makes the class that kind of offer, at any cost
 * and whatever the rules admit. That lasts only where the answer follows from the two ads. So a slot that the
 * cycle has changed, or that is not steady, gets a number beyond the pass, and a job class that is not steady
 * learns nothing. Preemption by priority always reads more, and is left to the index.
 *
 * A pass holds until a slot changes. It is made once vain searches have cost about as much, less those that
 * the last pass spared. */
#include "classad/invariant.h"
#include "negotiator/match/least-amounts.h"
#include "negotiator/match/matcher-private.h"
#include "negotiator/pool/tallies.h"

enum {
    FIRST_WARM_MATCHER = 3, /* a report may make a few, and then ends */
    NEWEST_SLOTS = 48,
    MOST_SLOTS_TRIED = 6, /* more would cost as much as a search */
    FEW_SEARCHES = 8,
    SLOTS_PER_SEARCH = 32,
    PASSES_BETWEEN_TRIES = 32, /* to learn, which costs a second search */
    MOST_UNSTEADY_NAMES = 16,
};

static const uint32_t NEVER_AGAIN = UINT32_MAX;

/* By the pool. */
typedef struct {
    uint32_t matchers, passes;
    uint64_t spared; /* searches, by the last pass */
    uint32_t unsteady_count;
    const Name *unsteady_names[MOST_UNSTEADY_NAMES]; /* of attributes that are not steady in some slot */
} Kept;

typedef struct {
    const SlotState *state;
    uint32_t number;
    Amounts amounts;
} NewSlot;

/* Of the free slots, or of the occupied ones. */
typedef struct {
    NewSlot slots[NEWEST_SLOTS + 1]; /* the newest first, and room for one that is left out */
    uint32_t count;
    uint32_t left_out; /* the highest number of the others */
} Newest;

struct VainSearches {
    Matcher *matcher;
    Kept *kept;
    uint32_t pass;     /* 0 before the first */
    uint64_t version;  /* the matcher's, at that pass */
    uint32_t searches; /* in vain, since it ceased to hold */
    Newest newest[2];  /* by whether the slots are occupied */
};

static void kept_free(void *data)
{
    Kept *kept = data;
    for (uint32_t i = 0; i < kept->unsteady_count; i++)
        name_unref(kept->unsteady_names[i]);
    g_free(kept);
}

VainSearches *vain_searches_new(Matcher *matcher)
{
    Kept *kept = pool_kept(matcher->pool, KEPT_VAIN_SEARCHES)
                     ?: pool_keep(matcher->pool, KEPT_VAIN_SEARCHES, g_new0(Kept, 1), kept_free);
    kept->matchers = MIN(kept->matchers + 1, FIRST_WARM_MATCHER);
    /* What is set aside is decided anew in each cycle. */
    if (kept->matchers < FIRST_WARM_MATCHER || matcher->set_aside != NULL)
        return NULL;
    VainSearches *vain = region_allocate(&matcher->region, sizeof *vain);
    *vain = (VainSearches){.matcher = matcher, .kept = kept};
    return vain;
}

static bool varies(const Name *name)
{
    return name->is_clock || figure_bit(name) != 0;
}

/* Whether it reads no clock, chance or figure. A signature's traits would not do: they include the knobs'. */
static bool is_steady(const Expr *expr, const Ad *ad)
{
    if (expr_traits(expr) == 0)
        return true;
    References refs = {0};
    references_start(&refs, ad);
    references_add_expr(&refs, expr, FOLLOW_PLAIN);
    bool steady = !references_are_unbounded(&refs) && (refs.traits & ~EXPR_READS_NAMES) == 0;
    for (uint32_t i = 0; steady && i < refs.lookup_count; i++)
        steady = !varies(refs.lookups[i].name);
    for (uint32_t i = 0; steady && i < refs.target_count; i++)
        steady = !varies(refs.targets[i].name);
    references_clear(&refs);
    return steady;
}

static bool job_class_is_steady(JobClass *job_class)
{
    const Signature *signature = job_class->signature;
    if (job_class->steady_is_known)
        return job_class->is_steady;
    job_class->steady_is_known = job_class->is_steady = true;
    for (uint32_t i = 0; job_class->is_steady && i < signature->lookup_count; i++)
        job_class->is_steady = is_steady(signature->lookups[i].expr, signature->ad);
    return job_class->is_steady;
}

static bool reads_unsteady_name(const Kept *kept, const JobClass *job_class)
{
    for (uint32_t i = 0; i < kept->unsteady_count; i++)
        if (signature_targets(job_class->signature, kept->unsteady_names[i]))
            return true;
    return false;
}

/* False if there is no room for it. */
static bool note_unsteady_name(Kept *kept, const Name *name)
{
    for (uint32_t i = 0; i < kept->unsteady_count; i++)
        if (name_equal(kept->unsteady_names[i], name))
            return true;
    if (kept->unsteady_count == MOST_UNSTEADY_NAMES)
        return false;
    kept->unsteady_names[kept->unsteady_count++] = name_ref(name);
    return true;
}

static bool decides_every_offer(const SlotClass *slot_class, const Name *name)
{
    const ResourceList *resources = slot_class->resources;
    for (uint32_t i = 0; resources != NULL && i < resources->count; i++)
        if (name_equal(name, resources->items[i].name) || name_equal(name, resources->items[i].consumption))
            return true;
    return name_equal(name, NAME("Requirements")) ||
           (slot_class->occupied &&
            (name_equal(name, NAME("Rank")) || name_equal(name, NAME("CurrentRank"))));
}

/* An attribute such as TotalJobRunTime matters only to the jobs that read it. */
static bool slot_class_is_steady(Kept *kept, const SlotClass *slot_class)
{
    const Signature *signature = slot_class->signature;
    for (const Lookup *at = signature->lookups; at < signature->lookups + signature->lookup_count; at++)
        if (!is_steady(at->expr, signature->ad) &&
            (decides_every_offer(slot_class, at->name) || !note_unsteady_name(kept, at->name)))
            return false;
    return true;
}

static bool slot_is_steady(Kept *kept, const SlotState *state)
{
    SlotClass *slot_class = state->slot->slot_class;
    if (!slot_class->steady_is_known)
        slot_class->is_steady = slot_class_is_steady(kept, slot_class);
    slot_class->steady_is_known = true;
    return slot_class->is_steady && state->changes == 0;
}

static void newest_add(Newest *newest, const SlotState *state, uint32_t number)
{
    uint32_t place = newest->count;
    for (; place > 0 && newest->slots[place - 1].number < number; place--)
        newest->slots[place] = newest->slots[place - 1];
    newest->slots[place] = (NewSlot){.state = state, .number = number};
    if (newest->count < NEWEST_SLOTS)
        newest->count++;
    else
        newest->left_out = MAX(newest->left_out, newest->slots[NEWEST_SLOTS].number);
}

static void pass_over_slots(VainSearches *vain)
{
    Matcher *matcher = vain->matcher;
    vain->pass = ++vain->kept->passes;
    vain->version = matcher->version;
    vain->kept->spared = vain->searches = 0;
    for (Newest *newest = vain->newest; newest < vain->newest + 2; newest++)
        newest->count = newest->left_out = 0;
    /* The pool adds slots at the end. */
    for (const SlotState *state = matcher->states + matcher->classes->offering->len;
         state-- > matcher->states;) {
        uint32_t *number = slot_pass_number(state->slot);
        *number = slot_is_steady(vain->kept, state) ? *number ?: vain->pass : vain->pass + 1;
        if (!state->removed)
            newest_add(&vain->newest[state->slot->occupant != NULL], state, *number);
    }
    for (Newest *newest = vain->newest; newest < vain->newest + 2; newest++)
        for (NewSlot *slot = newest->slots; slot < newest->slots + newest->count; slot++)
            slot->amounts = slot_most_amounts(matcher, slot->state->slot);
}

static bool pass_holds(const VainSearches *vain)
{
    return vain->pass != 0 && vain->pass == vain->kept->passes && vain->version == vain->matcher->version;
}

uint32_t matcher_steady_number(const Matcher *matcher, const Slot *slot)
{
    uint32_t number = *slot_pass_number(slot);
    bool is_steady = matcher->vain != NULL && number <= matcher->vain->kept->passes &&
                     matcher->states[slot->offering_at].changes == 0;
    return is_steady ? number : 0;
}

static OfferKind kind_of(bool occupied)
{
    return occupied ? OFFER_RANK_PREEMPTION : OFFER_FREE;
}

static bool makes_offer(Matcher *matcher, const Job *job, const SlotState *state)
{
    Offer offer;
    bool offers = (state->slot->occupant == NULL || slot_prefers(matcher, job, state)) &&
                  offer_make(matcher, job, state, &offer) == REFUSAL_NONE;
    evaluator_reset(matcher->evaluator);
    return offers;
}

bool matcher_never_offers(Matcher *matcher, const Job *job, const Slot *slot)
{
    JobClass *job_class = job->autocluster->job_class;
    return job_class_is_steady(job_class) && !reads_unsteady_name(matcher->vain->kept, job_class) &&
           !makes_offer(matcher, job, &matcher->states[slot->offering_at]);
}

typedef enum {
    RECALL_NOTHING,
    RECALL_NO_OFFER,
    RECALL_AN_OFFER,
} Recall;

static Recall recall(const VainSearches *vain, const Job *job, bool occupied)
{
    const Newest *newest = &vain->newest[occupied];
    uint32_t *vain_at = &job->autocluster->job_class->vain_at[occupied];
    if (*vain_at == 0 || *vain_at < newest->left_out ||
        reads_unsteady_name(vain->kept, job->autocluster->job_class))
        return RECALL_NOTHING;
    const Amounts *least = job_least_amounts(vain->matcher->pool, job->autocluster);
    const SlotState *to_try[MOST_SLOTS_TRIED];
    uint32_t count = 0;
    for (uint32_t i = 0; i < newest->count && newest->slots[i].number > *vain_at; i++) {
        if (!amounts_within(least, &newest->slots[i].amounts))
            continue;
        if (count == MOST_SLOTS_TRIED)
            return RECALL_NOTHING;
        to_try[count++] = newest->slots[i].state;
    }
    for (uint32_t i = 0; i < count; i++)
        if (makes_offer(vain->matcher, job, to_try[i]))
            return RECALL_AN_OFFER;
    *vain_at = vain->pass;
    vain->kept->spared++;
    return RECALL_NO_OFFER;
}

static Request any_offer(const Job *job, bool occupied)
{
    Request request = {.job = job, .max_cost = {-1, -1, -1}};
    request.max_cost[kind_of(occupied)] = INFINITY;
    return request;
}

/* A request that failed proves nothing if it could refuse an offer. Then it takes a second search. */
static void learn(const VainSearches *vain, const Request *failed, bool occupied)
{
    JobClass *job_class = failed->job->autocluster->job_class;
    uint32_t *next_try = &job_class->next_try[occupied];
    bool is_proof =
        failed->admit == NULL && failed->bar_count == 0 && failed->max_cost[kind_of(occupied)] == INFINITY;
    if ((is_proof ? *next_try == NEVER_AGAIN : vain->pass < *next_try) || failed->among != NULL ||
        vain->newest[occupied].left_out >= vain->pass)
        return;
    bool steady = job_class_is_steady(job_class) && !reads_unsteady_name(vain->kept, job_class);
    *next_try = steady ? vain->pass + PASSES_BETWEEN_TRIES : NEVER_AGAIN;
    const Request request = any_offer(failed->job, occupied);
    if (steady && (is_proof || !index_search(vain->matcher, &request, NULL)))
        job_class->vain_at[occupied] = vain->pass;
}

static void note_vain_search(VainSearches *vain)
{
    uint32_t price = FEW_SEARCHES + vain->matcher->classes->offering->len / SLOTS_PER_SEARCH;
    if (++vain->searches + vain->kept->spared > price &&
        vain->kept->passes < NEVER_AGAIN - PASSES_BETWEEN_TRIES - 1)
        pass_over_slots(vain);
}

bool vain_searches_find(VainSearches *vain, const Request *request, Offer *best)
{
    Matcher *matcher = vain->matcher;
    if (!pass_holds(vain)) {
        bool found = index_search(matcher, request, best);
        if (!found)
            note_vain_search(vain);
        return found;
    }
    Request rest = *request;
    bool is_unknown[2];
    for (int occupied = 0; occupied <= 1; occupied++) {
        double *max_cost = &rest.max_cost[kind_of(occupied)];
        Recall known = *max_cost >= 0 ? recall(vain, request->job, occupied) : RECALL_NOTHING;
        INVARIANT(known != RECALL_NO_OFFER ||
                  !scan_search(matcher, (Request[]){any_offer(request->job, occupied)}, NULL));
        is_unknown[occupied] = *max_cost >= 0 && known == RECALL_NOTHING;
        *max_cost = known == RECALL_NO_OFFER ? -1 : *max_cost;
    }
    if (rest.max_cost[OFFER_FREE] < 0 && rest.max_cost[OFFER_RANK_PREEMPTION] < 0 &&
        rest.max_cost[OFFER_PRIORITY_PREEMPTION] < 0)
        return false;
    if (index_search(matcher, &rest, best))
        return true;
    for (int occupied = 0; occupied <= 1; occupied++)
        if (is_unknown[occupied])
            learn(vain, request, occupied);
    return false;
}
