/* Why each job that is still idle waits. The matching loop spends nothing on this: afterwards, each
 * submitter's autoclusters are put to the same search again, with one limit added at a time, and the limit
 * that leaves no offer is the reason.
 *
 * If no slot fits at the end, the matches are wound back to the submitter's last chance, and it is asked
 * again there. The log only winds backwards, so submitters are taken latest first, and each match is undone
 * once. The result's matches and figures stay as the cycle ended. */
#include "negotiator/cycle/sample-offers.h"

#include <stdlib.h>

/* The jobs of one submitter that wait, as a stretch of the result's waits. */
typedef struct {
    SubmitterState *state;
    Wait *waits;
    uint32_t count;
    bool began_with_its_share;
} SubmitterWaits;

/* What lasts from one submitter's waits to the next's. */
typedef struct {
    const Wait **first_of_autocluster;
    SampleOffers samples;
} Findings;

/* Looks again under a narrower search. On failure, *offer is still the one that the new limit ruled out. */
static bool still_fits(JobSearch *search, SampleOffers *samples, Offer *offer)
{
    Offer next;
    if (!search_find_sample(search, samples, &next))
        return false;
    *offer = next;
    return true;
}

/* For speed alone: an offer that the rules admit needs no second search. The best is still the best. */
static bool rules_keep(const JobSearch *search, Offer *best)
{
    if (search->cycle->room == NULL || best->kind != OFFER_FREE)
        return false;
    Offer admitted = *best;
    if (rules_admit_offer(search->cycle, search->request.job, &admitted, NULL) != ADMIT_YES ||
        admitted.cost > search->request.max_cost[OFFER_FREE])
        return false;
    *best = admitted;
    return true;
}

static Obstacle bound_obstacle(WaitReason reason, const char *subject, double used, double limit,
                               const Offer *offer)
{
    return (Obstacle){.reason = reason,
                      .subject = subject,
                      .used = used,
                      .limit = limit,
                      .needed = offer->cost,
                      .whole_slot = offer->slot->partitionable && offer->cut_count == 0};
}

static Obstacle ceiling_obstacle(const SubmitterRecord *record, const Offer *offer)
{
    return bound_obstacle(WAIT_CEILING, NULL, record->usage, record->ceiling, offer);
}

static Obstacle cap_obstacle(const Cycle *cycle, const SubmitterRecord *record, const Offer *offer)
{
    const GroupRecord *cap = tightest_cap(cycle, record->group, NULL);
    return bound_obstacle(WAIT_GROUP_CAP, cap->group->name, cap->subtree_usage, cap->cap, offer);
}

static Obstacle share_obstacle(JobSearch *search, const SubmitterState *state, Offer *offer)
{
    Cycle *cycle = search->cycle;
    const PieTerms *terms = &state->last.terms;
    /* The pie of autoregrouped submitters has an allowance and no group. No priority gets past that. */
    double usage = terms->group != NULL ? group_record(cycle, terms->group)->usage : state->record->usage;
    if (state->last.known && usage + offer->cost > terms->allowance + TOLERANCE)
        return bound_obstacle(WAIT_GROUP_SHARE, terms->group != NULL ? terms->group->name : ROOT_GROUP_NAME,
                              usage, terms->allowance, offer);
    double share = state->last.known ? state->last.target : state->record->entitled;
    if (state->record->usage + offer->cost > share + TOLERANCE)
        return bound_obstacle(WAIT_SHARE, NULL, state->record->usage, share, offer);
    /* The offer was not to be had during the submitter's turn: it came later, or others took it. */
    if (offer->kind != OFFER_FREE || cycle->log.matches_made < cycle->log.matches->len)
        return (Obstacle){.reason = WAIT_NO_SLOT};
    /* It may have been only a sample. */
    search_find(search, offer);
    return (Obstacle){.reason = WAIT_AFTER_TURN,
                      .subject = cycle_result_keep_text(cycle->result, offer->slot->name)};
}

static Obstacle find_obstacle(JobSearch *search, SampleOffers *samples, const SubmitterState *state,
                              const PieTerms *terms)
{
    Cycle *cycle = search->cycle;
    const Job *job = search->request.job;
    const SubmitterRecord *record = state->record;
    Obstacle why = {.reason = WAIT_NO_SLOT};
    Offer offer;
    if (!schedds_bring_job(cycle, job, &why))
        return why;
    if (record->excluded)
        return (Obstacle){.reason = WAIT_EXCLUDED};
    if (!search_find_sample(search, samples, &offer)) {
        why.text = cycle_result_keep_text(cycle->result, matcher_why_set_aside(cycle->matcher, job));
        why.reason = why.text != NULL ? WAIT_SET_ASIDE : WAIT_NO_SLOT;
        return why;
    }
    if (search_limit_by_headroom(search, submitter_headroom(cycle, record)) &&
        !still_fits(search, samples, &offer))
        return ceiling_obstacle(record, &offer);
    if (!rules_admit_job(cycle, job, &why)) {
        why.permanent = why.text == NULL && why.needed > why.limit + TOLERANCE;
        return why;
    }
    /* If the rules admit the offer, it is at a cost that the ceiling does not. */
    if (search_limit_by_rules(search) && !rules_keep(search, &offer) && !still_fits(search, samples, &offer))
        return rules_admit_offer(cycle, job, &offer, &why) != ADMIT_YES ? why
                                                                        : ceiling_obstacle(record, &offer);
    if (search_limit_by_caps(search, terms) && !still_fits(search, samples, &offer))
        return cap_obstacle(cycle, record, &offer);
    if (rules_explain(cycle, job, &why))
        return why;
    return share_obstacle(search, state, &offer);
}

static void open_search(JobSearch *search, Cycle *cycle, const Job *job)
{
    search_init(search, cycle, job, cycle->policy->match.preemption);
    search->request.among = cycle->options.among;
}

static void tell_observer(const JobSearch *search, const Wait *wait)
{
    const Cycle *cycle = search->cycle;
    if (cycle->options.observe != NULL) {
        Decision decision = {cycle->matcher, &search->request, NULL,
                             wait,           wait->submitter,  .matches_made = cycle->log.matches_made};
        cycle->options.observe(&decision, cycle->options.data);
    }
}

bool cycle_best_offer(Cycle *cycle, const Job *job, Offer *offer)
{
    JobSearch search;
    open_search(&search, cycle, job);
    return search_find(&search, offer);
}

void cycle_blame(Cycle *cycle, const Rule *rule, Wait *wait, Obstacle *why)
{
    rules_sign(cycle, rule, why);
    wait->obstacle = *why;
    JobSearch search;
    open_search(&search, cycle, wait->jobs[0]);
    tell_observer(&search, wait);
}

/* Gives a reason to each wait that has none better than "no slot". Returns whether any is left so. */
static bool examine(Cycle *cycle, const SubmitterWaits *list, const PieTerms *terms, Findings *findings)
{
    bool before_its_chance =
        list->state->last.known && cycle->log.matches_made < list->state->last.matches_made;
    uint64_t stamp = ++cycle->stamp;
    bool open = false;
    cycle_enter_pie(cycle, terms);
    for (Wait *wait = list->waits; wait < list->waits + list->count; wait++) {
        if (wait->obstacle.reason != WAIT_NO_SLOT)
            continue;
        const Job *job = wait->jobs[0];
        uint32_t autocluster = job->autocluster->index;
        JobSearch search;
        open_search(&search, cycle, job);
        if (cycle->autoclusters[autocluster].skipped_in != stamp) {
            cycle->autoclusters[autocluster].skipped_in = stamp;
            findings->first_of_autocluster[autocluster] = wait;
            wait->obstacle = find_obstacle(&search, &findings->samples, list->state, terms);
        } else {
            wait->obstacle = findings->first_of_autocluster[autocluster]->obstacle;
        }
        open |= wait->obstacle.reason == WAIT_NO_SLOT;
        if (before_its_chance && wait->obstacle.reason == WAIT_NO_SLOT)
            continue;
        wait->matches_made = cycle->log.matches_made;
        tell_observer(&search, wait);
    }
    return open;
}

static SubmitterWaits list_waits(const Cycle *cycle, SubmitterState *state)
{
    CycleResult *result = cycle->result;
    const Submitter *submitter = state->record->submitter;
    SubmitterWaits list = {.state = state, .waits = &result->waits[result->wait_count]};
    for (uint32_t i = 0; i < submitter->run_count; i++) {
        const JobRun *run = &submitter->runs[i];
        uint32_t matched = state->matched[i];
        if (matched < run->count)
            list.waits[list.count++] =
                (Wait){.submitter = state->record,
                       .jobs = run->jobs + matched,
                       .count = run->count - matched,
                       .slot_set_aside = cycle_result_keep_text(
                           result, matcher_slot_set_aside(cycle->matcher, run->jobs[0]))};
    }
    result->wait_count += list.count;
    return list;
}

static int compare_latest_first(const void *left, const void *right)
{
    const SubmitterState *a = ((const SubmitterWaits *)left)->state,
                         *b = ((const SubmitterWaits *)right)->state;
    if (a->last.matches_made != b->last.matches_made)
        return a->last.matches_made > b->last.matches_made ? -1 : 1;
    return (a > b) - (a < b);
}

/* It got nothing, and it or its group began the cycle with all that it is due. So others went first. */
static bool began_with_its_share(const Cycle *cycle, const SubmitterState *state)
{
    const SubmitterRecord *record = state->record;
    const GroupRecord *group = group_record(cycle, record->group);
    double due_to_group = floor(greater(group->first_allocated, group->allowance) + TOLERANCE);
    bool group_is_full = cycle->result->group_count > 1 && group->usage_before >= due_to_group - TOLERANCE;
    return submitter_started(record) == 0 &&
           (group_is_full || record->usage_before >= record->entitled - TOLERANCE);
}

/* Does so if that match is about to be undone on the way back to `matches_made`. */
static void retell_last_match(Cycle *cycle, uint32_t matches_made)
{
    GArray *all = cycle->log.to_retell;
    RetoldMatch *last = all->len > 0 ? &g_array_index(all, RetoldMatch, all->len - 1) : NULL;
    if (last == NULL || last->matches_made < matches_made)
        return;
    cycle_rewind(cycle, last->matches_made);
    const Match *match = &g_array_index(cycle->log.matches, Match, last->matches_made);
    cycle_enter_pie(cycle, &(PieTerms){.group = match->negotiating_group});
    Request *request = &last->search.request;
    request->data = &last->search;
    request->among = NULL;
    request->bar_count = 0;
    search_limit_by_rules(&last->search);
    const Decision decision = {cycle->matcher,     request,     &last->offer, NULL,        match->submitter,
                               last->matches_made, match->copy, true,         match->batch};
    cycle->options.observe(&decision, cycle->options.data);
    g_array_set_size(all, 0);
}

/* Rewinding moves the records' live figures, which the result must keep as they ended. */
static void examine_last_chances(Cycle *cycle, SubmitterWaits *lists, uint32_t count, Findings *findings)
{
    CycleResult *result = cycle->result;
    size_t submitters_size = result->submitter_count * sizeof(SubmitterRecord);
    size_t groups_size = result->group_count * sizeof(GroupRecord);
    g_autofree void *submitters = g_memdup2(result->submitters, submitters_size);
    g_autofree void *groups = g_memdup2(result->groups, groups_size);

    qsort(lists, count, sizeof(SubmitterWaits), compare_latest_first);
    uint32_t passed_over = 0;
    for (uint32_t i = 0; i < count; i++) {
        const SubmitterState *state = lists[i].state;
        retell_last_match(cycle, state->last.matches_made);
        cycle_rewind(cycle, state->last.matches_made);
        if (examine(cycle, &lists[i], &state->last.terms, findings) && cycle->log.matches_made > 0 &&
            lists[i].began_with_its_share)
            lists[passed_over++] = lists[i];
    }
    retell_last_match(cycle, 0);
    for (uint32_t i = 0; i < passed_over; i++) {
        cycle_rewind(cycle, 0);
        examine(cycle, &lists[i], &lists[i].state->last.terms, findings);
    }
    memcpy(result->submitters, submitters, submitters_size);
    memcpy(result->groups, groups, groups_size);
}

void cycle_find_reasons(Cycle *cycle)
{
    CycleResult *result = cycle->result;
    size_t run_count = 0;
    for (uint32_t i = 0; i < result->submitter_count; i++)
        run_count += result->submitters[i].submitter->run_count;
    result->waits = g_new(Wait, run_count + 1);
    g_autofree const Wait **first_of_autocluster =
        g_new(const Wait *, pool_autocluster_limit(cycle->context.pool));
    Findings findings = {.first_of_autocluster = first_of_autocluster};
    g_autofree SubmitterWaits *open = g_new(SubmitterWaits, result->submitter_count);
    uint32_t open_count = 0;

    const PieTerms last_pie = {.allowance = INFINITY, .sweep = true};
    for (uint32_t i = 0; i < result->submitter_count; i++) {
        SubmitterState *state = &cycle->submitters[i];
        if (cycle->options.whose_waits != NULL && cycle->options.whose_waits != state->record->submitter)
            continue;
        SubmitterWaits list = list_waits(cycle, state);
        list.began_with_its_share = began_with_its_share(cycle, state);
        /* Slots may take a job in its group's own pie, and not in the last. */
        if (examine(cycle, &list, &last_pie, &findings) && state->last.known &&
            (state->last.matches_made < cycle->log.matches_made || state->last.terms.group != NULL ||
             (list.began_with_its_share && cycle->log.matches_made > 0)))
            open[open_count++] = list;
    }
    rules_explain_no_slot(cycle);
    if (cycle->options.explain == EXPLAIN_FULLY && (open_count > 0 || cycle->log.to_retell->len > 0))
        examine_last_chances(cycle, open, open_count, &findings);
}
