/* ALLOW_PSLOT_PREEMPTION: making room in a partitionable slot (a pslot) by preempting its dynamic slots,
 * which HTCondor calls its children.
 *
 * Trying a pslot means giving it its children's resources in the matcher, asking the plain evaluator and
 * rolling back. That is slow, so an OfferCache keeps what each pslot offered one autocluster of one
 * submitter. An entry is stale once a match changes the pslot or a child. The cache only chooses which pslot
 * to try: the offer that is returned is always worked out afresh, and the matcher is left as it was.
 *
 * A search costs a pass over the pslots, and a try of each whose entry is stale. All the caches are dropped
 * when they hold more than MAX_CACHED_OFFERS. */
#include "negotiator/cycle/cycle-private.h"
#include "negotiator/pool/resources.h"
#include "negotiator/pool/slot-names.h"
#include "negotiator/pool/submitter-figures.h"
#include "negotiator/rules/support.h"

#include <stdlib.h>

typedef struct {
    const Slot *slot;
    const Slot *parent;
    double current_rank;
    const double *amounts; /* of its pslot's resources */
    Size size;
} ChildSlot;

typedef struct {
    ChildSlot *children; /* lowest CurrentRank first */
    uint32_t count;
    const Expr *rank;
    const ResourceList *resources;
    double *amounts; /* backs the children's */
    bool never_by_rank;
    bool costs_cpus; /* a cut costs at least the job's RequestCpus */
    uint64_t changed_at;
} Pslot;

/* What a pslot offered when it was last tried. */
typedef struct {
    uint64_t tried_at;
    uint64_t refused_in; /* the question whose request it did not pass */
    bool has_offer;
    OfferKind kind;
    double cost, ranks[RANK_COUNT];
} CachedOffer;

typedef struct {
    const Autocluster *autocluster;
    const Submitter *submitter;
    bool by_priority;
    CachedOffer *offers; /* by pslot */
    uint64_t renewed_at; /* older offers are stale */
} OfferCache;

/* What PREEMPTION_REQUIREMENTS said of a claimant. */
typedef struct {
    uint64_t asked_in;
    bool allowed;
} PreemptionAnswer;

struct PreemptablePslots {
    Cycle *cycle;
    GArray *children, *pslots;
    Pslot **by_slot;    /* by Slot.index, for parents and children */
    uint64_t clock;     /* moves with each change to any slot */
    GPtrArray *victims; /* of the offer last tried */
    GHashTable *caches;
    OfferCache *cache; /* for the job being asked about */
    Size job_size;     /* likewise */

    /* By Submitter.index, if PREEMPTION_REQUIREMENTS reads nothing but the two submitters' figures. */
    PreemptionAnswer *answers;
    uint64_t question; /* numbers the requests */
    bool reads_usage;
};

static guint cache_hash(const void *key)
{
    const OfferCache *cache = key;
    return cache->autocluster->index * 8191 + cache->submitter->index;
}

static gboolean cache_equal(const void *left, const void *right)
{
    const OfferCache *a = left, *b = right;
    return a->autocluster == b->autocluster && a->submitter == b->submitter &&
           a->by_priority == b->by_priority;
}

static void cache_free(void *data)
{
    OfferCache *cache = data;
    g_free(cache->offers);
    g_free(cache);
}

static int compare_children(const void *left, const void *right)
{
    const ChildSlot *a = left, *b = right;
    if (a->parent != b->parent)
        return strcmp(a->parent->name, b->parent->name);
    if (a->current_rank != b->current_rank)
        return a->current_rank < b->current_rank ? -1 : 1;
    return strcmp(a->slot->name, b->slot->name);
}

static double rank_or(Value value, double fallback)
{
    double rank = NAN;
    value_to_number(value, &rank);
    return isnan(rank) ? fallback : rank;
}

static void pslot_clear(void *data)
{
    Pslot *pslot = data;
    resource_list_release(pslot->resources);
    g_free(pslot->amounts);
}

static void read_resources(PreemptablePslots *state, Pslot *pslot)
{
    Evaluator *evaluator = state->cycle->context.evaluator;
    const Slot *parent = pslot->children->parent;
    state->by_slot[parent->index] = pslot;
    pslot->changed_at = state->clock;
    pslot->rank = ad_lookup(parent->ad, NAME("Rank"));
    const ResourceList *resources = pslot->resources = resource_list_of_slot(evaluator, parent->ad);
    double *amount = pslot->amounts = g_new(double, (size_t)pslot->count * resources->count);
    for (ChildSlot *child = pslot->children; child < pslot->children + pslot->count; child++) {
        state->by_slot[child->slot->index] = pslot;
        child->amounts = amount;
        /* What the parent is not cut by sets no bound. */
        child->size = (Size){INFINITY, INFINITY};
        for (uint32_t i = 0; i < resources->count; i++, amount++) {
            const Name *name = resources->items[i].name;
            *amount = greater(ad_number(evaluator, child->slot->ad, name, 0), 0);
            if (name_equal(name, NAME("Cpus")))
                child->size.cpus = *amount;
            else if (name_equal(name, NAME("Memory")))
                child->size.memory = *amount;
        }
    }
    const Name *weighing = weighing_attribute(&state->cycle->policy->match, parent->ad);
    pslot->costs_cpus = weighing != NULL && name_equal(weighing, NAME("Cpus")) &&
                        isfinite(pslot->children->size.cpus) &&
                        ad_lookup(parent->ad, NAME("ConsumptionCpus")) == NULL;
    pslot->never_by_rank = pslot->rank != NULL && expr_kind(pslot->rank) == EXPR_LITERAL &&
                           rank_or(expr_literal(pslot->rank), 0) <= pslot->children->current_rank;
}

PreemptablePslots *pslots_new(Cycle *cycle)
{
    const RuleContext *context = &cycle->context;
    Evaluator *evaluator = context->evaluator;
    PreemptablePslots *state = context_new0(context, PreemptablePslots, 1);
    *state = (PreemptablePslots){
        .cycle = cycle,
        .children = context_array(context, sizeof(ChildSlot)),
        .pslots = context_array(context, sizeof(Pslot)),
        .by_slot = context_new0(context, Pslot *, pool_slots(context->pool)->len),
        .clock = 1,
        .victims = context_list(context, NULL),
        .caches = context_table(context, cache_hash, cache_equal, cache_free, NULL),
    };
    bool reads_ads;
    unsigned figures = figures_read_by(cycle->policy->match.preemption_requirements, &reads_ads);
    state->reads_usage =
        (figures & (FIGURES_OF_SLOT_USAGE | 1 << SUBMITTER_USAGE | 1 << SUBMITTER_GROUP_USAGE)) != 0;
    if (!reads_ads)
        state->answers = context_new0(context, PreemptionAnswer, cycle->result->submitter_count);

    const GPtrArray *slots = pool_slots(context->pool);
    for (guint i = 0; i < slots->len; i++) {
        const Slot *slot = slots->pdata[i];
        if (slot->occupant == NULL || !slot->candidate || !slot->dynamic)
            continue;
        /* Early preemption is for slots that are taken whole. */
        if (cycle->policy->match.early_preemption &&
            ad_number(evaluator, slot->ad, NAME("RetirementTimeRemaining"), 0) > 0)
            continue;
        Value rank = evaluate_attribute(evaluator, NAME("CurrentRank"), &(Scope){.ad = slot->ad}, NULL);
        ChildSlot child = {
            .slot = slot, .parent = slot_parent(context->pool, slot->name), .current_rank = rank_or(rank, 0)};
        if (child.parent != NULL && child.parent->candidate)
            g_array_append_val(state->children, child);
    }
    g_array_sort(state->children, compare_children);
    for (guint i = 0; i < state->children->len; i++) {
        ChildSlot *child = &g_array_index(state->children, ChildSlot, i);
        if (i == 0 || child[-1].parent != child->parent)
            g_array_append_vals(state->pslots, &(Pslot){.children = child}, 1);
        g_array_index(state->pslots, Pslot, state->pslots->len - 1).count++;
    }
    g_array_set_clear_func(state->pslots, pslot_clear);
    for (guint i = 0; i < state->pslots->len; i++)
        read_resources(state, &g_array_index(state->pslots, Pslot, i));
    return state;
}

static Value ask_slot(const Cycle *cycle, const Expr *expr, const Slot *slot, const Job *job)
{
    if (expr == NULL)
        return VALUE_OF_UNDEFINED;
    if (expr_kind(expr) == EXPR_LITERAL)
        return expr_literal(expr);
    const Scope my = matcher_slot_scope(cycle->matcher, slot),
                target = matcher_job_scope(cycle->matcher, job);
    return evaluate(cycle->context.evaluator, expr, &my, &target);
}

static bool may_preempt(PreemptablePslots *state, const Slot *slot, const Job *job)
{
    PreemptionAnswer unshared = {0};
    PreemptionAnswer *answer = state->answers != NULL ? &state->answers[slot->claimant->index] : &unshared;
    if (answer->asked_in != state->question) {
        const Expr *test = matcher_policy(state->cycle->matcher)->preemption_requirements;
        answer->asked_in = state->question;
        answer->allowed =
            slot->claimant != job->submitter && value_is_true(ask_slot(state->cycle, test, slot, job));
    }
    return answer->allowed;
}

static void set_amount(const Cycle *cycle, const Slot *slot, const Name *resource, double amount)
{
    matcher_set(cycle->matcher, slot, resource, quantity_value(amount));
}

/* Moves the amounts, which are by resource, into the parent. */
static void merge(const Cycle *cycle, const Pslot *pslot, double *amounts)
{
    const Slot *parent = pslot->children->parent;
    for (uint32_t i = 0; i < pslot->resources->count; i++) {
        const Name *resource = pslot->resources->items[i].name;
        if (amounts[i] > 0)
            set_amount(cycle, parent, resource, slot_amount(&cycle->context, parent, resource) + amounts[i]);
        amounts[i] = 0;
    }
}

/* A slot that fits as it is needs no victim: if the job could not have it, that was for its price. */
static bool fits_already(const PreemptablePslots *state, const ChildSlot *child, const Job *job, Size *room,
                         Offer *offer)
{
    *room = slot_room(&state->cycle->context, child->parent);
    Size bound = {isinf(child->size.cpus) ? INFINITY : room->cpus,
                  isinf(child->size.memory) ? INFINITY : room->memory};
    return size_copies(bound, state->job_size) >= 1 &&
           matcher_consider(state->cycle->matcher, job, child->parent, offer) == REFUSAL_NONE;
}

/* Takes in children until the job fits. The last one's PREEMPTION_RANK is the offer's. */
static bool merge_until_fit(PreemptablePslots *state, const Pslot *pslot, const Job *job, Offer *offer)
{
    const Cycle *cycle = state->cycle;
    const MatchPolicy *policy = matcher_policy(cycle->matcher);
    const Slot *parent = pslot->children->parent;
    double rank = rank_or(ask_slot(cycle, pslot->rank, parent, job), 0);
    double freed[MAX_SLOT_RESOURCES + 1];
    memset(freed, 0, pslot->resources->count * sizeof *freed);
    Size room = {0};
    for (const ChildSlot *child = pslot->children; child < pslot->children + pslot->count; child++) {
        bool by_rank = rank > child->current_rank;
        if (rank < child->current_rank || (!by_rank && !state->cache->by_priority))
            break;
        if ((!by_rank && !may_preempt(state, child->slot, job)) ||
            !matcher_is_candidate(cycle->matcher, child->slot))
            continue;
        if (state->victims->len == 0 && fits_already(state, child, job, &room, offer))
            break;
        g_ptr_array_add(state->victims, (void *)child->slot);
        for (uint32_t i = 0; i < pslot->resources->count; i++)
            freed[i] += child->amounts[i];
        room = (Size){room.cpus + child->size.cpus, room.memory + child->size.memory};
        if (size_copies(room, state->job_size) < 1)
            continue;
        merge(cycle, pslot, freed);
        if (matcher_consider_merged(cycle->matcher, job, parent, offer) != REFUSAL_NONE)
            continue;
        offer->merged = (Victims){(const Slot *const *)state->victims->pdata, state->victims->len};
        offer->kind = by_rank ? OFFER_RANK_PREEMPTION : OFFER_PRIORITY_PREEMPTION;
        offer->ranks[RANK_KIND] = offer->kind;
        offer->ranks[RANK_PREEMPTION] =
            rank_or(ask_slot(cycle, policy->preemption_rank, child->slot, job), -INFINITY);
        return true;
    }
    return false;
}

static bool is_affordable(const CachedOffer *cached, const Request *request)
{
    return cached->has_offer && cached->cost <= request->max_cost[cached->kind];
}

/* Renews the cached offer. With `judge`, returns whether the offer passes the request, which rules decide
 * with the slot as preemption would leave it. */
static bool try_pslot(PreemptablePslots *state, guint index, const Request *request, bool judge, Offer *offer)
{
    Matcher *matcher = state->cycle->matcher;
    const Pslot *pslot = &g_array_index(state->pslots, Pslot, index);
    CachedOffer *cached = &state->cache->offers[index];
    g_ptr_array_set_size(state->victims, 0);
    size_t mark = matcher_mark(matcher);
    cached->tried_at = state->clock;
    cached->has_offer = matcher_is_candidate(matcher, pslot->children->parent) &&
                        merge_until_fit(state, pslot, request->job, offer);
    if (cached->has_offer) {
        cached->kind = offer->kind;
        cached->cost = offer->cost;
        memcpy(cached->ranks, offer->ranks, sizeof cached->ranks);
    }
    bool passes = judge && is_affordable(cached, request) &&
                  (request->admit == NULL || request->admit(offer, request->data) == ADMIT_YES);
    if (matcher_mark(matcher) != mark)
        matcher_rollback(matcher, mark);
    evaluator_reset(state->cycle->context.evaluator);
    return passes;
}

static bool is_stale(const PreemptablePslots *state, guint index)
{
    uint64_t tried_at = state->cache->offers[index].tried_at;
    return tried_at < state->cache->renewed_at ||
           tried_at < g_array_index(state->pslots, Pslot, index).changed_at;
}

/* Most requests come at the end of a turn, when the submitter can pay for little. */
static bool costs_too_much(const PreemptablePslots *state, guint index, const Request *request)
{
    const Pslot *pslot = &g_array_index(state->pslots, Pslot, index);
    double least = pslot->costs_cpus ? state->job_size.cpus : 0;
    return pslot->never_by_rank && request->max_cost[OFFER_PRIORITY_PREEMPTION] < least;
}

static bool ranks_higher(const CachedOffer *a, const CachedOffer *b)
{
    for (RankLevel level = 0; level < RANK_COUNT; level++)
        if (a->ranks[level] != b->ranks[level])
            return a->ranks[level] > b->ranks[level];
    return false;
}

static bool first_offer(PreemptablePslots *state, const Request *request, Offer *offer)
{
    for (guint i = 0; i < state->pslots->len; i++)
        if (!costs_too_much(state, i, request) &&
            (is_stale(state, i) || is_affordable(&state->cache->offers[i], request)) &&
            try_pslot(state, i, request, true, offer))
            return true;
    return false;
}

static bool best_offer(PreemptablePslots *state, const Request *request, Offer *offer)
{
    CachedOffer *offers = state->cache->offers;
    for (;;) {
        CachedOffer *best = NULL;
        for (guint i = 0; i < state->pslots->len; i++) {
            if (costs_too_much(state, i, request))
                continue;
            if (is_stale(state, i))
                try_pslot(state, i, request, false, offer);
            if (is_affordable(&offers[i], request) && offers[i].refused_in != state->question &&
                (best == NULL || ranks_higher(&offers[i], best)))
                best = &offers[i];
        }
        if (best == NULL)
            return false;
        if (try_pslot(state, (guint)(best - offers), request, true, offer))
            return true;
        best->refused_in = state->question;
    }
}

static void open_cache(PreemptablePslots *state, const Request *request)
{
    enum {
        MAX_CACHED_OFFERS = 1 << 19
    };
    const Job *job = request->job;
    state->question++;
    bool plain = state->cycle->options.without_shortcuts;
    state->job_size = plain ? (Size){0} : job_size(state->cycle->context.evaluator, job);
    if (plain)
        g_hash_table_remove_all(state->caches);
    OfferCache key = {.autocluster = job->autocluster,
                      .submitter = job->submitter,
                      .by_priority = request->max_cost[OFFER_PRIORITY_PREEMPTION] >= 0,
                      .renewed_at = state->clock};
    state->cache = g_hash_table_lookup(state->caches, &key);
    if (state->cache != NULL)
        return;
    if ((size_t)g_hash_table_size(state->caches) * state->pslots->len > MAX_CACHED_OFFERS)
        g_hash_table_remove_all(state->caches);
    key.offers = g_new0(CachedOffer, state->pslots->len);
    state->cache = g_memdup2(&key, sizeof key);
    g_hash_table_add(state->caches, state->cache);
}

/* Where PREEMPTION_REQUIREMENTS reads usage, any match may change any cached offer. An offer is always tried
 * afresh before it is made, and all are before the answer is no. */
static bool look_for(PreemptablePslots *state, const Request *request,
                     bool (*choose)(PreemptablePslots *, const Request *, Offer *), Offer *offer)
{
    /* A schedd sets this in every request, so the jobs in its queue lack it. */
    if (!ad_boolean(state->cycle->context.evaluator, request->job->ad, NAME("WantPslotPreemption"), true))
        return false;
    open_cache(state, request);
    if (choose(state, request, offer))
        return true;
    if (!state->reads_usage || state->cache->renewed_at == state->clock)
        return false;
    state->cache->renewed_at = state->clock;
    state->question++;
    return choose(state, request, offer);
}

bool pslots_any(PreemptablePslots *state, const Request *request)
{
    Offer unused;
    return look_for(state, request, first_offer, &unused);
}

bool pslots_find(PreemptablePslots *state, const Request *request, bool found, Offer *best)
{
    Offer offer;
    if (!look_for(state, request, best_offer, &offer) || (found && offer_compare(best, &offer) < 0))
        return false;
    g_assert(offer.merged.count > 0 && offer.kind != OFFER_FREE);
    *best = offer;
    best->merged.slots =
        cycle_result_keep(state->cycle->result, offer.merged.slots, offer.merged.count * sizeof(Slot *));
    return true;
}

void pslots_make_room(PreemptablePslots *state, const Offer *offer)
{
    for (const Portion *portion = offer->cut; portion < offer->cut + offer->cut_count; portion++)
        if (slot_amount(&state->cycle->context, offer->slot, portion->name) < portion->amount)
            set_amount(state->cycle, offer->slot, portion->name, portion->amount);
}

static void note_change(PreemptablePslots *state, const Slot *slot)
{
    if (state->by_slot[slot->index] != NULL)
        state->by_slot[slot->index]->changed_at = state->clock;
}

void pslots_note_match(PreemptablePslots *state, const Match *match)
{
    if (state == NULL)
        return;
    state->clock++;
    note_change(state, match->slot);
    for (uint32_t i = 0; i < match->victim_count; i++)
        note_change(state, match->victims[i]);
}
