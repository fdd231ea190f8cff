/* What a pslot offers a job once it has taken in some of its children, by the plain evaluator. This is the
 * definition that index/pslot-index.c must agree with. The reference engine tries every pslot for every job.
 */
#include "classad/invariant.h"
#include "negotiator/match/pslots-private.h"
#include "negotiator/pool/hash.h"
#include "negotiator/pool/slot-names.h"

#include <stdlib.h>
#include <string.h>

/* The most that its Rank can be. */
static double highest_rank(const Slot *slot)
{
    const Expr *rank = ad_lookup(slot->ad, NAME("Rank"));
    return rank == NULL ? 0 : expr_kind(rank) == EXPR_LITERAL ? rank_or(expr_literal(rank), 0) : INFINITY;
}

/* No child whose CurrentRank is this or more can be preempted. */
static double rank_beyond_reach(const Matcher *matcher)
{
    if (policy_may_preempt_by_priority(matcher->policy))
        return NAN;
    const GPtrArray *slots = pool_slots(matcher->pool);
    double highest = -INFINITY;
    for (guint i = 0; i < slots->len; i++)
        if (!((const Slot *)slots->pdata[i])->dynamic)
            highest = greater(highest, highest_rank(slots->pdata[i]));
    return highest;
}

static int compare_children(const void *left, const void *right)
{
    const ChildSlot *a = left, *b = right;
    if (a->parent != b->parent)
        return a->parent->index < b->parent->index ? -1 : 1;
    if (a->current_rank != b->current_rank)
        return a->current_rank < b->current_rank ? -1 : 1;
    return strcmp(a->slot->name, b->slot->name);
}

static int compare_pslots(const void *left, const void *right)
{
    return strcmp(((const Pslot *)left)->slot->name, ((const Pslot *)right)->slot->name);
}

/* Of ChildSlot, with each parent's together. */
static GArray *list_children(Matcher *matcher)
{
    Evaluator *evaluator = matcher->evaluator;
    GArray *children = g_array_new(FALSE, FALSE, sizeof(ChildSlot));
    const GPtrArray *slots = pool_slots(matcher->pool);
    double beyond_reach = rank_beyond_reach(matcher);
    for (guint i = 0; i < slots->len; i++) {
        const Slot *slot = slots->pdata[i];
        if (slot->occupant == NULL || !slot->candidate || !slot->dynamic)
            continue;
        /* Early preemption is for slots that are taken whole. */
        if (matcher->policy->early_preemption &&
            ad_number(evaluator, slot->ad, NAME("RetirementTimeRemaining"), 0) > 0)
            continue;
        double rank = rank_or(value_in_ad(evaluator, slot->ad, ad_lookup(slot->ad, NAME("CurrentRank"))), 0);
        const Slot *parent = rank >= beyond_reach ? NULL : slot_parent(matcher->pool, slot->name);
        if (parent != NULL && parent->candidate &&
            (matcher->set_aside == NULL || !set_aside_has_slot(matcher->set_aside, parent)))
            g_array_append_vals(children, &(ChildSlot){slot, parent, rank, .permission = PERMISSION_UNKNOWN},
                                1);
    }
    g_array_sort(children, compare_children);
    return children;
}

static void read_resources(Matcher *matcher, Pslot *pslot)
{
    const Ad *ad = pslot->slot->ad;
    const ResourceList *resources = pslot->resources;
    double *amount = pslot->amounts = g_new(double, (size_t)pslot->count * resources->count);
    for (ChildSlot *child = pslot->children; child < pslot->children + pslot->count; child++) {
        child->amounts = amount;
        for (uint32_t i = 0; i < resources->count; i++)
            *amount++ =
                greater(amount_left(matcher, &(SlotState){.slot = child->slot}, resources->items[i].name), 0);
    }
    for (Measure resource = 0; resource < MEASURE_COUNT; resource++) {
        pslot->places[resource] = -1;
        for (uint32_t i = 0; i < resources->count; i++)
            if (name_equal(resources->items[i].request, measure_request(resource)) &&
                cuts_as_usual(&resources->items[i], ad))
                pslot->places[resource] = (int)i;
    }
    const Name *weighing = weighing_attribute(matcher->policy, ad);
    pslot->costs_cpus =
        weighing != NULL && name_equal(weighing, NAME("Cpus")) && pslot->places[MEASURE_CPUS] >= 0;
}

static void list_pslots(Pslots *pslots)
{
    GArray *list = g_array_new(FALSE, FALSE, sizeof(Pslot));
    const ChildSlot *end = pslots->children + pslots->child_count;
    for (ChildSlot *first = pslots->children, *next = first; first < end; first = next) {
        while (next < end && next->parent == first->parent)
            next++;
        Pslot pslot = {.slot = first->parent,
                       .children = first,
                       .count = (uint32_t)(next - first),
                       .rank = ad_lookup(first->parent->ad, NAME("Rank")),
                       .resources = resource_list_of_slot(pslots->matcher->evaluator, first->parent->ad),
                       .never_by_rank = highest_rank(first->parent) <= first->current_rank};
        if (pslot.resources->count > MAX_SLOT_RESOURCES) {
            resource_list_release(pslot.resources);
            continue;
        }
        read_resources(pslots->matcher, &pslot);
        pslots->any_by_rank |= !pslot.never_by_rank;
        g_array_append_val(list, pslot);
    }
    g_array_sort(list, compare_pslots);
    pslots->count = list->len;
    pslots->items = (Pslot *)(void *)g_array_free(list, FALSE);
}

static uint32_t *places_by_slot(const Matcher *matcher)
{
    size_t size = pool_slots(matcher->pool)->len * sizeof(uint32_t);
    return memset(g_malloc(size), UINT8_MAX, size);
}

Pslots *pslots_new(Matcher *matcher)
{
    g_assert(matcher->pslots == NULL && matcher_mark(matcher) == 0);
    g_autoptr(GArray) children = list_children(matcher);
    if (children->len == 0)
        return NULL;
    const GPtrArray *variables = matcher->policy->slot_variables;
    Pslots *pslots = matcher->pslots = g_new(Pslots, 1);
    *pslots = (Pslots){
        .matcher = matcher,
        .child_count = children->len,
        .pslot_of = places_by_slot(matcher),
        .child_of = places_by_slot(matcher),
        /* With RemoteUser before them, and one to spare after. */
        .overrides = g_new(Override, 2 + MAX_SLOT_RESOURCES + (variables != NULL ? variables->len : 0)),
        .victims = g_ptr_array_new(),
        .kept = g_ptr_array_new(),
    };
    pslots->children = g_array_steal(children, NULL);
    pslots->overrides[0] = (Override){NAME("RemoteUser"), value_cstring("various_dSlot_users")};
    list_pslots(pslots);
    for (uint32_t i = 0; i < pslots->count; i++) {
        const Pslot *pslot = &pslots->items[i];
        pslots->pslot_of[pslot->slot->index] = i;
        for (const ChildSlot *child = pslot->children; child < pslot->children + pslot->count; child++) {
            pslots->pslot_of[child->slot->index] = i;
            pslots->child_of[child->slot->index] = (uint32_t)(child - pslots->children);
        }
    }
    return pslots;
}

void pslots_free(Pslots *pslots)
{
    g_clear_pointer(&pslots->index, pslot_index_free);
    for (Pslot *pslot = pslots->items; pslot < pslots->items + pslots->count; pslot++) {
        resource_list_release(pslot->resources);
        g_free(pslot->amounts);
    }
    g_ptr_array_unref(pslots->victims);
    g_ptr_array_unref(pslots->kept);
    g_free(pslots->items);
    g_free(pslots->children);
    g_free(pslots->pslot_of);
    g_free(pslots->child_of);
    g_free(pslots->overrides);
    g_free(pslots);
}

bool pslots_may_offer(const Pslots *pslots, OfferKind kind)
{
    if (kind == OFFER_PRIORITY_PREEMPTION)
        return policy_may_preempt_by_priority(pslots->matcher->policy);
    return kind == OFFER_RANK_PREEMPTION && pslots->any_by_rank;
}

void pslots_note_change(Pslots *pslots, const SlotState *state)
{
    uint32_t pslot = pslots->pslot_of[state->slot->index], child = pslots->child_of[state->slot->index];
    if (pslot == NOWHERE)
        return;
    if (child != NOWHERE)
        pslots->children[child].removed = state->removed;
    if (pslots->index != NULL)
        pslot_index_note_change(pslots->index, pslot, child);
}

void merge_start(Pslots *pslots, const Pslot *pslot)
{
    MergedSlot *merged = &pslots->merged;
    const SlotState now = matcher_state(pslots->matcher, pslot->slot);
    merged->pslot = pslot;
    merged->state = now;
    merged->state.changed = pslots->overrides + 1;
    for (uint32_t i = 0; i < now.changed_count; i++)
        merged->state.changed[i] = now.changed[i];
    for (uint32_t i = 0; i < pslot->resources->count; i++) {
        double amount = amount_left(pslots->matcher, &now, pslot->resources->items[i].name);
        merged->amounts[i] = isnan(amount) ? 0 : amount;
        merged->overrides[i] = NULL;
    }
}

static Override *override_for(SlotState *state, const Name *name)
{
    uint32_t place = 0;
    while (place < state->changed_count && !name_equal(state->changed[place].name, name))
        place++;
    state->changed_count += place == state->changed_count;
    state->changed[place].name = name;
    return &state->changed[place];
}

void merge_child(MergedSlot *merged, const ChildSlot *child)
{
    const ResourceList *resources = merged->pslot->resources;
    for (uint32_t i = 0; i < resources->count; i++) {
        if (child->amounts[i] <= 0)
            continue;
        if (merged->overrides[i] == NULL)
            merged->overrides[i] = override_for(&merged->state, resources->items[i].name);
        merged->amounts[i] += child->amounts[i];
        merged->overrides[i]->value = quantity_value(merged->amounts[i]);
    }
}

Room merged_room(const MergedSlot *merged)
{
    Room room;
    for (Measure resource = 0; resource < MEASURE_COUNT; resource++) {
        int place = merged->pslot->places[resource];
        room.of[resource] = place < 0 ? INFINITY : greater(merged->amounts[place], 0);
    }
    return room;
}

/* As in HTCondor, the ranks see a RemoteUser, so that they can tell it from a free slot. */
SlotState merged_for_ranks(const MergedSlot *merged)
{
    SlotState state = merged->state;
    if (state.slot->claimant == NULL) {
        state.changed--;
        state.changed_count++;
    }
    return state;
}

/* A child that makes no offer itself has no class, so what it reads of the figures is not known. */
static Value ask_slot(Matcher *matcher, const Expr *expr, const Slot *slot, const Job *job)
{
    if (expr == NULL || expr_kind(expr) == EXPR_LITERAL)
        return expr != NULL ? expr_literal(expr) : VALUE_OF_UNDEFINED;
    const Scope my = matcher_slot_scope(matcher, slot), target = matcher_job_scope(matcher, job);
    uint64_t seed = hash_step(job->autocluster->job_class->signature->hash, g_str_hash(slot->name));
    evaluator_seed(matcher->evaluator, hash_step(seed, (uint64_t)matcher->now));
    return evaluate(matcher->evaluator, expr, &my, &target);
}

Value pslot_rank(Pslots *pslots, const Pslot *pslot, const Job *job)
{
    return ask_slot(pslots->matcher, pslot->rank, pslot->slot, job);
}

static bool may_preempt(Matcher *matcher, const ChildSlot *child, const Job *job)
{
    if (child->permission != PERMISSION_UNKNOWN)
        return child->permission == PERMISSION_GIVEN;
    return child->slot->claimant != job->submitter &&
           value_is_true(ask_slot(matcher, matcher->policy->preemption_requirements, child->slot, job));
}

Room literal_requests(const Job *job)
{
    Room least = {0};
    for (Measure resource = MEASURE_CPUS; resource <= MEASURE_MEMORY; resource++) {
        const Expr *request = ad_lookup(job->ad, measure_request(resource));
        if (request != NULL && expr_kind(request) == EXPR_LITERAL)
            least.of[resource] = greater(rank_or(expr_literal(request), 0), 0);
    }
    return least;
}

/* Most requests come at the end of a turn, when the submitter can pay for little. */
bool pslot_costs_too_much(const PslotSearch *search, const Pslot *pslot)
{
    double least = pslot->costs_cpus ? search->least.of[MEASURE_CPUS] : 0;
    return pslot->never_by_rank && search->request->max_cost[OFFER_PRIORITY_PREEMPTION] < least;
}

static bool fits(const PslotSearch *search, Offer *offer)
{
    const MergedSlot *merged = &search->pslots->merged;
    const Room room = merged_room(merged);
    for (Measure resource = 0; resource < MEASURE_COUNT; resource++)
        if (room.of[resource] < short_of(search->least.of[resource]))
            return false;
    return offer_make(search->pslots->matcher, search->request->job, &merged->state, offer) == REFUSAL_NONE;
}

static Victims victims_in_hand(const Pslots *pslots)
{
    return (Victims){(const Slot *const *)pslots->victims->pdata, pslots->victims->len};
}

/* The last victim's PREEMPTION_RANK is the offer's. */
static void rank_offer(const PslotSearch *search, const ChildSlot *last, OfferKind kind, Offer *offer)
{
    Pslots *pslots = search->pslots;
    Matcher *matcher = pslots->matcher;
    const Job *job = search->request->job;
    const SlotState state = merged_for_ranks(&pslots->merged);
    offer->merged = victims_in_hand(pslots);
    offer->kind = kind;
    offer_add_ranks(matcher, job, &state, offer);
    offer->ranks[RANK_PREEMPTION] =
        rank_or(ask_slot(matcher, matcher->policy->preemption_rank, last->slot, job), -INFINITY);
}

#ifdef CHECK_INVARIANTS
static bool is_as_foretold(const PslotSearch *search, const ChildSlot *last, OfferKind kind)
{
    const Offer *foretold = search->foretold;
    Offer offer;
    g_assert(fits(search, &offer));
    rank_offer(search, last, kind, &offer);
    g_assert(offer.cut_count == foretold->cut_count);
    for (uint32_t i = 0; i < offer.cut_count; i++)
        g_assert(offer.cut[i].amount == foretold->cut[i].amount);
    return offer.cost == foretold->cost && offer_compare(&offer, foretold) == 0;
}
#endif

bool pslot_offer(const PslotSearch *search, const Pslot *pslot, Offer *offer)
{
    Pslots *pslots = search->pslots;
    const Job *job = search->request->job;
    bool by_priority = search->request->max_cost[OFFER_PRIORITY_PREEMPTION] >= 0;
    evaluator_reset(pslots->matcher->evaluator);
    double rank = rank_or(pslot_rank(pslots, pslot, job), 0);
    g_ptr_array_set_size(pslots->victims, 0);
    for (const ChildSlot *child = pslot->children; child < pslot->children + pslot->count; child++) {
        bool by_rank = rank > child->current_rank;
        if (rank < child->current_rank || (!by_rank && !by_priority))
            break;
        if (child->removed || (!by_rank && !may_preempt(pslots->matcher, child, job)))
            continue;
        if (pslots->victims->len == 0) {
            merge_start(pslots, pslot);
            /* A slot that fits as it is needs no victim: if the job could not have it, that was for its
             * price. */
            if (pslots->merged.state.removed || fits(search, offer))
                break;
        }
        g_ptr_array_add(pslots->victims, (void *)child->slot);
        merge_child(&pslots->merged, child);
        OfferKind kind = by_rank ? OFFER_RANK_PREEMPTION : OFFER_PRIORITY_PREEMPTION;
        if (search->foretold != NULL && search->foretold_victims == pslots->victims->len) {
            INVARIANT(is_as_foretold(search, child, kind));
            *offer = *search->foretold;
            offer->merged = victims_in_hand(pslots);
            return true;
        }
        if (fits(search, offer)) {
            rank_offer(search, child, kind, offer);
            return true;
        }
    }
    return false;
}

/* Rules decide with the slot as preemption would leave it. */
Admission pslot_offer_admission(const PslotSearch *search, Offer *offer)
{
    Pslots *pslots = search->pslots;
    const Request *request = search->request;
    if (request->admit == NULL)
        return ADMIT_YES;
    matcher_swap_state(pslots->matcher, &pslots->merged.state);
    Admission admission = request->admit(offer, request->data);
    matcher_swap_state(pslots->matcher, &pslots->merged.state);
    return admission;
}

void pslot_offer_keep(PslotSearch *search, const Offer *offer)
{
    Pslots *pslots = search->pslots;
    GPtrArray *spare = pslots->kept;
    g_assert(offer->merged.slots == (const Slot *const *)pslots->victims->pdata);
    pslots->kept = pslots->victims;
    pslots->victims = spare;
    search->found = true;
    if (search->best != NULL)
        *search->best = *offer;
}

static bool scan_pslots(PslotSearch *search)
{
    const Pslots *pslots = search->pslots;
    bool kept = false;
    search->least = literal_requests(search->request->job);
    for (const Pslot *pslot = pslots->items; pslot < pslots->items + pslots->count; pslot++) {
        Offer offer;
        if (pslot_costs_too_much(search, pslot) || !pslot_offer(search, pslot, &offer) ||
            offer.cost > search->request->max_cost[offer.kind] ||
            (search->found && offer_compare(search->best, &offer) < 0) ||
            pslot_offer_admission(search, &offer) != ADMIT_YES)
            continue;
        pslot_offer_keep(search, &offer);
        kept = true;
        if (search->best == NULL)
            break;
    }
    return kept;
}

bool pslots_find(Pslots *pslots, const Request *request, bool found, Offer *best)
{
    Matcher *matcher = pslots->matcher;
    /* A schedd sets this in every request, so the jobs in its queue lack it. */
    if (!ad_boolean(matcher->evaluator, request->job->ad, NAME("WantPslotPreemption"), true) ||
        (matcher->set_aside != NULL && set_aside_has_job(matcher->set_aside, request->job)))
        return false;
    PslotSearch search = {.pslots = pslots, .request = request, .best = best, .found = found};
    return matcher->policy->engine == ENGINE_REFERENCE ? scan_pslots(&search) : pslot_index_search(&search);
}

void pslots_make_room(Pslots *pslots, const Offer *offer)
{
    for (const Portion *portion = offer->cut; portion < offer->cut + offer->cut_count; portion++) {
        const SlotState state = matcher_state(pslots->matcher, offer->slot);
        if (!(amount_left(pslots->matcher, &state, portion->name) >= portion->amount))
            matcher_set(pslots->matcher, offer->slot, portion->name, quantity_value(portion->amount));
    }
}
