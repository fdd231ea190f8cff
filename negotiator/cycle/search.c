/* Turns the hard limits into a request. Whatever is a bound on cost becomes one, so that the matcher calls
 * back only for what depends on the slot. */
#include "negotiator/cycle/batch.h"
#include "negotiator/cycle/room.h"

static bool is_literal(const Expr *expr, double *number)
{
    if (expr != NULL && expr_kind(expr) == EXPR_LITERAL)
        value_to_number(expr_literal(expr), number);
    return expr == NULL || expr_kind(expr) == EXPR_LITERAL;
}

/* Where priority may preempt, the matcher has every occupied slot, whatever its Rank. */
static bool any_rank_may_preempt(const Pool *pool)
{
    const GPtrArray *slots = pool_slots(pool);
    for (guint i = 0; i < slots->len; i++) {
        const Slot *slot = slots->pdata[i];
        double rank = 0, current = 0;
        if (slot->occupant != NULL && slot->slot_class != NULL &&
            !(is_literal(ad_lookup(slot->ad, NAME("Rank")), &rank) &&
              is_literal(ad_lookup(slot->ad, NAME("CurrentRank")), &current) && rank <= current))
            return true;
    }
    return false;
}

void searches_begin(Cycle *cycle)
{
    bool *may_offer = cycle->may_offer;
    for (OfferKind kind = 0; kind < OFFER_KIND_COUNT; kind++)
        may_offer[kind] = matcher_may_offer(cycle->matcher, kind);
    if (may_offer[OFFER_PRIORITY_PREEMPTION])
        may_offer[OFFER_RANK_PREEMPTION] = any_rank_may_preempt(cycle->context.pool);
    if (cycle->policy->pslot_preemption && cycle->policy->match.preemption)
        cycle->pslots = pslots_new(cycle->matcher);
    for (OfferKind kind = 0; cycle->pslots != NULL && kind < OFFER_KIND_COUNT; kind++)
        may_offer[kind] |= pslots_may_offer(cycle->pslots, kind);
}

const GroupRecord *tightest_cap(const Cycle *cycle, const Group *group, const Group *spared)
{
    const GroupRecord *tightest = NULL;
    for (; group->parent != NULL; group = group->parent) {
        if (group->accepts_surplus)
            continue;
        if (spared != NULL && group_is_within(spared, group))
            break;
        const GroupRecord *record = group_record(cycle, group);
        if (tightest == NULL || record->cap - record->subtree_usage < tightest->cap - tightest->subtree_usage)
            tightest = record;
    }
    return tightest;
}

/* Dynamic slots preempted for their parent may have several occupants, so then every cap is checked. */
static bool preemption_is_within_caps(const JobSearch *search, const Offer *offer)
{
    const Submitter *occupant = offer->slot->occupant;
    const Group *spared = occupant != NULL ? submitter_state(search->cycle, occupant)->record->group : NULL;
    const GroupRecord *cap = tightest_cap(search->cycle, search->capped, spared);
    return cap == NULL || cap->subtree_usage + offer->cost <= cap->cap + TOLERANCE;
}

static Admission admit(Offer *offer, void *data)
{
    const JobSearch *search = data;
    if (search->ask_rules) {
        Admission answer = rules_admit_offer(search->cycle, search->request.job, offer, NULL);
        if (answer != ADMIT_YES)
            return answer;
        /* A rule may have raised the cost. */
        if (offer->cost > search->request.max_cost[offer->kind])
            return ADMIT_NO;
    }
    if (search->capped != NULL && offer->kind == OFFER_PRIORITY_PREEMPTION &&
        !preemption_is_within_caps(search, offer))
        return ADMIT_NO;
    return ADMIT_YES;
}

void search_init(JobSearch *search, Cycle *cycle, const Job *job, bool preemption)
{
    *search = (JobSearch){.request = {.job = job, .data = search}, .cycle = cycle};
    for (OfferKind kind = 0; kind < OFFER_KIND_COUNT; kind++) {
        bool possible = (kind == OFFER_FREE || preemption) && cycle->may_offer[kind];
        search->request.max_cost[kind] = possible ? INFINITY : -1;
    }
}

static void limit_cost(JobSearch *search, OfferKind kind, double room)
{
    double *bound = &search->request.max_cost[kind];
    *bound = room > TOLERANCE ? lesser(*bound, room + TOLERANCE) : -1;
}

bool search_limit_by_headroom(JobSearch *search, double headroom)
{
    if (isinf(headroom))
        return false;
    if (headroom > TOLERANCE &&
        may_pass_limit(search->cycle, cycle_submitter(search->cycle, search->request.job->submitter)->usage))
        return false;
    limit_cost(search, OFFER_FREE, headroom);
    limit_cost(search, OFFER_PRIORITY_PREEMPTION, headroom);
    /* Rank preemption may pass a ceiling, but not start from it. */
    if (headroom <= TOLERANCE)
        limit_cost(search, OFFER_RANK_PREEMPTION, headroom);
    return true;
}

bool search_limit_by_caps(JobSearch *search, const PieTerms *terms)
{
    const Cycle *cycle = search->cycle;
    const Group *group = submitter_state(cycle, search->request.job->submitter)->record->group;
    if (!(cycle->policy->strict_quota || terms->sweep) || (group->autoregroup && terms->group == NULL))
        return false;
    const GroupRecord *cap = tightest_cap(cycle, group, NULL);
    /* The allowance of a group's own pie is within the cap, and is passed only by rounding up. */
    if (cap == NULL || (!terms->sweep && may_pass_limit(cycle, cap->subtree_usage)))
        return false;
    limit_cost(search, OFFER_FREE, cap->cap - cap->subtree_usage);
    if (search->request.max_cost[OFFER_PRIORITY_PREEMPTION] >= 0) {
        search->capped = group;
        search->request.admit = admit;
    }
    return true;
}

bool search_limit_by_rules(JobSearch *search)
{
    search->ask_rules = rules_autocluster(search->cycle, search->request.job)->check_offer != 0;
    if (search->ask_rules) {
        search->request.admit = admit;
        rules_narrow(search->cycle, &search->request);
    }
    return search->ask_rules;
}

bool cycle_may_start(Cycle *cycle, const Job *job, double cost)
{
    const SubmitterRecord *record = cycle_submitter(cycle, job->submitter);
    JobSearch search = {.request = {.job = job, .max_cost = {-1, -1, INFINITY}}, .cycle = cycle};
    search_limit_by_headroom(&search, submitter_headroom(cycle, record));
    search_limit_by_caps(&search, &(PieTerms){.sweep = true});
    return cost <= search.request.max_cost[OFFER_FREE] && rules_admit_job(cycle, job, NULL);
}

static bool allows_preemption(const Request *request)
{
    return request->max_cost[OFFER_RANK_PREEMPTION] >= 0 || request->max_cost[OFFER_PRIORITY_PREEMPTION] >= 0;
}

/* The request without the kinds of offer that the matcher is known to have none of. */
static Request narrow_request(const JobSearch *search)
{
    Cycle *cycle = search->cycle;
    Request request = search->request;
    double *max_cost = request.max_cost;
    bool gets_only_spare = search->ask_rules && rules_hold_to_spare(cycle, request.job);
    if (max_cost[OFFER_FREE] >= 0 &&
        room_rules_out_free(cycle->room, request.job->autocluster, max_cost[OFFER_FREE], gets_only_spare))
        max_cost[OFFER_FREE] = -1;
    if (allows_preemption(&request) && room_rules_out_occupied(cycle->room, &request))
        max_cost[OFFER_RANK_PREEMPTION] = max_cost[OFFER_PRIORITY_PREEMPTION] = -1;
    if (max_cost[OFFER_PRIORITY_PREEMPTION] >= 0 &&
        room_rules_out_permitted(cycle->room, request.job, max_cost[OFFER_PRIORITY_PREEMPTION]))
        max_cost[OFFER_PRIORITY_PREEMPTION] = -1;
    return request;
}

/* Without `best`, any offer will do, here and below. */
static bool ask_matcher(Cycle *cycle, const Request *request, Offer *best)
{
    bool allows_free = request->max_cost[OFFER_FREE] >= 0;
    bool found = (allows_free || allows_preemption(request)) && matcher_find(cycle->matcher, request, best);
    if (allows_free && (!found || (best != NULL && best->kind != OFFER_FREE)))
        room_note_vain_search(cycle->room, false);
    if (!found && allows_preemption(request))
        room_note_vain_search(cycle->room, true);
    return found;
}

static bool ask_pslots(const JobSearch *search, bool found, Offer *best)
{
    Request request = search->request;
    /* Only the rules' is a mere hint. */
    if (request.among == search->cycle->options.among)
        request.among = NULL;
    return pslots_find(search->cycle->pslots, &request, found, best);
}

/* A job whose best slot is free preempts no slot's children. */
static bool find(JobSearch *search, Offer *best)
{
    Cycle *cycle = search->cycle;
    const Request narrowed = narrow_request(search);
    if (cycle->pslots == NULL || !allows_preemption(&search->request))
        return ask_matcher(cycle, &narrowed, best);
    if (narrowed.max_cost[OFFER_FREE] >= 0) {
        bool found = ask_matcher(cycle, &narrowed, best);
        if (found && (best == NULL || best->kind == OFFER_FREE))
            return true;
        return ask_pslots(search, found, best) || found;
    }
    /* By default a partitionable slot outranks every occupied one, and then those need no search. */
    if (!ask_pslots(search, false, best))
        return ask_matcher(cycle, &narrowed, best);
    Offer other;
    if (best != NULL && best->ranks[RANK_PRE_JOB] <= matcher_highest_occupied_rank(cycle->matcher) &&
        ask_matcher(cycle, &narrowed, &other) && offer_compare(&other, best) < 0)
        *best = other;
    return true;
}

bool search_find(JobSearch *search, Offer *best)
{
    if (search->cycle->plan != NULL && batch_plan_find(search->cycle->plan, search, best))
        return true;
    if (!find(search, best))
        return false;
    if (best->merged.count > 0)
        best->merged.slots =
            cycle_result_keep(search->cycle->result, best->merged.slots, best->merged.count * sizeof(Slot *));
    return true;
}

bool search_any(JobSearch *search)
{
    return find(search, NULL);
}
