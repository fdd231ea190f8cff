/* One submitter's turn: its jobs in queue order, for as long as its slice lasts.
 *
 * The matched jobs of a run are always its first, so a count for each run says where the turn stands. Once a
 * job goes without, the rest of its autocluster is skipped until the next turn. So a turn costs a search for
 * each match, and at most two more for each autocluster. `spent` is the cost and the surcharges of the turn's
 * matches that still stand. */
#include "negotiator/cycle/pie.h"
#include "negotiator/cycle/room.h"
#include "negotiator/pool/prefetch.h"

enum {
    /* How many runs ahead memory is fetched. Most runs take less time than one cache miss. */
    AHEAD = 6
};

void submitter_note_chance(const Cycle *cycle, SubmitterState *state, const PieTerms *terms, double target)
{
    if (terms->for_floors)
        return;
    state->last.known = true;
    state->last.matches_made = cycle->log.matches_made;
    state->last.terms = *terms;
    state->last.target = target;
}

static uint32_t *run_matched(const Cycle *cycle, const JobRun *run)
{
    const Submitter *submitter = run->jobs[0]->submitter;
    return &submitter_state(cycle, submitter)->matched[run - submitter->runs];
}

uint32_t cycle_matched(const Cycle *cycle, const JobRun *run)
{
    return *run_matched(cycle, run);
}

/* The most that an offer may cost out of what is left of a bound; negative if nothing is left. */
static double price_limit(double left, bool round_up)
{
    if (round_up)
        return INFINITY;
    return left > TOLERANCE ? left + TOLERANCE : -1;
}

static bool find_affordable(Turn *turn, JobSearch *search, Offer *offer)
{
    double *max_cost = search->request.max_cost;
    double hard_free = max_cost[OFFER_FREE], hard_preemption = max_cost[OFFER_PRIORITY_PREEMPTION];
    double free_price =
        turn->over ? -1 : price_limit(turn->free_slice - turn->spent_free, turn->round_up_free);
    double preemption_price =
        turn->over ? -1 : price_limit(turn->limit - turn->spent, turn->round_up_preemption);

    max_cost[OFFER_FREE] = lesser(hard_free, free_price);
    max_cost[OFFER_PRIORITY_PREEMPTION] = lesser(hard_preemption, preemption_price);
    if (search_find(search, offer))
        return true;

    /* One job priced out keeps the submitter in the pie, and so does being over: no need to ask again. */
    if (!turn->priced_out && !turn->over) {
        max_cost[OFFER_FREE] = free_price < hard_free ? hard_free : -1;
        max_cost[OFFER_PRIORITY_PREEMPTION] = preemption_price < hard_preemption ? hard_preemption : -1;
        max_cost[OFFER_RANK_PREEMPTION] = -1;
        turn->priced_out = search_any(search);
    }
    return false;
}

static void spend(Turn *turn, double weight, OfferKind kind)
{
    turn->spent += weight;
    turn->spent_free += kind == OFFER_FREE ? weight : 0;
}

static bool place(Turn *turn, const JobRun *run, bool copy)
{
    Cycle *cycle = turn->cycle;
    uint32_t *matched = run_matched(cycle, run);
    if (*matched == run->count)
        return false;
    const Job *job = run->jobs[*matched];
    if (!schedds_bring_job(cycle, job, NULL) || !rules_admit_job(cycle, job, NULL))
        return false;

    JobSearch search;
    search_init(&search, cycle, job, turn->terms->preemption);
    search_limit_by_headroom(&search, turn->headroom - turn->spent);
    search_limit_by_caps(&search, turn->terms);
    search_limit_by_rules(&search);
    Offer offer;
    if (!find_affordable(turn, &search, &offer))
        return false;
    double surcharge = turn->state->record->surcharge;
    cycle_make_match(&search, &offer, turn->terms->group, copy ? NULL : matched);
    spend(turn, offer.cost, offer.kind);
    /* What rules charge for the match comes out of the turn too. */
    spend(turn, turn->state->record->surcharge - surcharge, OFFER_FREE);
    return true;
}

bool turn_place(Turn *turn, const JobRun *run)
{
    return place(turn, run, false);
}

bool turn_place_copy(Turn *turn, const JobRun *run)
{
    return place(turn, run, true);
}

bool turn_minds_price(const Turn *turn)
{
    return !turn->priced_out && !turn->over && !(turn->round_up_free && turn->round_up_preemption);
}

void turn_rollback(Turn *turn, uint32_t mark)
{
    const Match *matches = (const Match *)turn->cycle->log.matches->data;
    for (uint32_t i = turn->cycle->log.matches_made; i-- > mark;)
        spend(turn, -matches[i].cost, matches[i].kind);
    double surcharge = turn->state->record->surcharge;
    cycle_rollback(turn->cycle, mark);
    spend(turn, turn->state->record->surcharge - surcharge, OFFER_FREE);
}

static bool turn_goes_on(Turn *turn)
{
    turn->over = turn->spent >= turn->limit - TOLERANCE;
    turn->round_up_free = turn->spent_free <= TOLERANCE && turn->free_slice > TOLERANCE;
    turn->round_up_preemption = turn->spent <= TOLERANCE && turn->limit > TOLERANCE;
    if (turn->spent >= turn->headroom - TOLERANCE)
        return false;
    return !turn->over || turn->lenient;
}

/* The submitter stays in the pie, and no later job could pay for anything. */
static bool turn_is_decided(const Turn *turn)
{
    return turn->priced_out && turn->free_slice <= TOLERANCE &&
           !pie_may_preempt(turn->cycle, turn->terms->preemption);
}

static bool preempts_only_by_priority(const Cycle *cycle)
{
    return cycle->pslots == NULL && !cycle->may_offer[OFFER_RANK_PREEMPTION];
}

/* For speed alone: whether turn_place() is sure to fail, as it does for most jobs in a full pool. */
static bool has_no_room(const Turn *turn, const JobRun *run)
{
    Cycle *cycle = turn->cycle;
    if (pie_may_preempt(cycle, turn->terms->preemption) &&
        !(preempts_only_by_priority(cycle) && room_rules_out_permitted(cycle->room, run->jobs[0], INFINITY)))
        return false;
    return room_rules_out_free(cycle->room, run->autocluster, INFINITY,
                               rules_hold_to_spare(cycle, run->jobs[0]));
}

/* The same of every job of the turn. */
static bool none_has_room(const Turn *turn)
{
    Cycle *cycle = turn->cycle;
    const Submitter *submitter = turn->state->record->submitter;
    if (cycle->room == NULL || rules_may_place(cycle))
        return false;
    /* Past its limit, a turn can pay for nothing else. */
    if (turn->over && !cycle->may_offer[OFFER_RANK_PREEMPTION])
        return true;
    if (pie_may_preempt(cycle, turn->terms->preemption) &&
        !(preempts_only_by_priority(cycle) && room_rules_out_all_permitted(cycle->room, submitter)))
        return false;
    return room_rules_out_all_free(cycle->room, submitter, rules_give_only_spare(cycle, submitter));
}

/* Returns false if the turn ended on the way. */
static bool take_run(Turn *turn, const JobRun *run, const uint32_t *matched, uint64_t stamp)
{
    Cycle *cycle = turn->cycle;
    AutoclusterState *autocluster = &cycle->autoclusters[run->autocluster->index];
    while (*matched < run->count && autocluster->skipped_in != stamp) {
        uint32_t before = cycle->log.matches_made;
        if (!(rules_may_place(cycle) && rules_place(cycle, turn, run)) && !has_no_room(turn, run))
            turn_place(turn, run);
        if (cycle->log.matches_made == before) {
            autocluster->skipped_in = stamp;
            return !turn_is_decided(turn);
        }
        for (uint32_t i = before + 1; i < cycle->log.matches_made; i++)
            g_array_index(cycle->log.matches, Match, i).with_previous = true;
        submitter_note_chance(cycle, turn->state, turn->terms, turn->target);
        if (!turn_goes_on(turn))
            return false;
    }
    return true;
}

static bool entry_has(const PieEntry *entry, const JobRun *run)
{
    /* The usual entry has them all, which spares a look at the job. */
    if (entry->highest == INT64_MAX && entry->lowest == INT64_MIN)
        return true;
    return run->jobs[0]->priority <= entry->highest && run->jobs[0]->priority >= entry->lowest;
}

bool turn_take(Turn *turn, PieEntry *entry)
{
    g_assert(entry->state == turn->state);
    cycle_enter_pie(turn->cycle, turn->terms);
    if (!turn_goes_on(turn))
        return false;
    if (none_has_room(turn))
        return !turn->over;
    const JobRun *runs = entry->state->record->submitter->runs;
    const uint32_t *matched = entry->state->matched;
    while (entry->first_run < entry->end_run && matched[entry->first_run] == runs[entry->first_run].count)
        entry->first_run++;

    uint64_t stamp = ++turn->cycle->stamp;
    for (uint32_t i = entry->first_run; i < entry->end_run; i++) {
        if (i + 2 * AHEAD < entry->end_run) {
            __builtin_prefetch(runs[i + 2 * AHEAD].autocluster);
            __builtin_prefetch(&runs[i + 2 * AHEAD].autocluster->least + 1);
            __builtin_prefetch(runs[i + 2 * AHEAD].jobs);
            __builtin_prefetch(&runs[i + AHEAD].jobs[0]->autocluster);
            __builtin_prefetch(&turn->cycle->autoclusters[runs[i + AHEAD].autocluster->index]);
        }
        if (turn->cycle->autoclusters[runs[i].autocluster->index].skipped_in == 0)
            prefetch_classes_after(&runs[i], &runs[entry->end_run]);
        if (entry_has(entry, &runs[i]) && !take_run(turn, &runs[i], &matched[i], stamp))
            return false;
    }
    return !turn->over && !turn->priced_out;
}
