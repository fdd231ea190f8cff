/* Makes matches, and undoes them: in the slots, the shares and the rules. */
#include "negotiator/cycle/cycle-private.h"

static void add_usage(Cycle *cycle, SubmitterRecord *record, double weight)
{
    record->usage += weight;
    group_record(cycle, record->group)->usage += weight;
    for (const Group *group = record->group; group != NULL; group = group->parent)
        group_record(cycle, group)->subtree_usage += weight;
}

/* `sign` is 1 to apply and -1 to undo, here and below. */
static void apply_charge(Cycle *cycle, const Charge *charge, int sign)
{
    double weight = sign * charge->weight;
    add_usage(cycle, charge->record, weight);
    if (charge->preempted)
        charge->record->lost -= weight;
    else
        charge->record->surcharge += weight;
    Turn *turn = &cycle->turn;
    if (!charge->preempted && turn->contender != NULL && turn->contender->record == charge->record) {
        turn->spent += weight;
        turn->spent_free += weight;
    }
}

static void apply_cost(Cycle *cycle, const Match *match, int sign)
{
    SubmitterRecord *record = contender_of(cycle, match->job->submitter)->record;
    double cost = sign * match->cost;
    add_usage(cycle, record, cost);
    record->gained += cost;
    *(match->copy ? &record->copies : &record->matched) += sign;
    cycle->turn.spent += cost;
    if (match->kind == OFFER_FREE)
        cycle->turn.spent_free += cost;
}

static void add_charge(Cycle *cycle, const Submitter *submitter, double weight, bool preempted)
{
    Charge charge = {contender_of(cycle, submitter)->record, weight, preempted};
    g_array_append_val(cycle->charges, charge);
    apply_charge(cycle, &charge, 1);
}

const SubmitterRecord *cycle_submitter(const Cycle *cycle, const Submitter *submitter)
{
    return contender_of(cycle, submitter)->record;
}

void cycle_surcharge(Cycle *cycle, const Submitter *submitter, double weight)
{
    add_charge(cycle, submitter, weight, false);
}

void cycle_assign(Cycle *cycle, const Name *name, const Expr *expr)
{
    if (cycle->assigned == NULL)
        cycle->assigned = ad_builder_new(NULL);
    ad_builder_take(cycle->assigned, name, expr);
}

static void name_victims(Cycle *cycle, Match *match)
{
    const GPtrArray *victims = cycle->victims;
    if (victims->len == match->victim_count)
        return;
    match->victim_count = victims->len;
    match->victims = cycle_result_keep(cycle->result, victims->pdata, victims->len * sizeof(Slot *));
    match->preempted = cycle_submitter(cycle, match->victims[0]->occupant);
}

void cycle_evict(Cycle *cycle, uint32_t mark, const GPtrArray *slots)
{
    Match *matches = (Match *)cycle->matches->data;
    if (cycle->stopped == NULL) {
        cycle->stopped = g_hash_table_new(NULL, NULL);
        for (const Match *match = matches; match < matches + cycle->matches->len; match++)
            for (uint32_t i = 0; i < match->victim_count; i++)
                g_hash_table_add(cycle->stopped, (void *)match->victims[i]);
    }
    g_ptr_array_set_size(cycle->victims, 0);
    for (uint32_t i = 0; i < matches[mark].victim_count; i++)
        g_ptr_array_add(cycle->victims, (void *)matches[mark].victims[i]);
    for (guint i = 0; i < slots->len; i++) {
        const Slot *slot = slots->pdata[i];
        if (slot->occupant == NULL || !g_hash_table_add(cycle->stopped, (void *)slot))
            continue;
        g_ptr_array_add(cycle->victims, (void *)slot);
        add_charge(cycle, slot->occupant, -slot_charge(slot), true);
        if (matcher_is_candidate(cycle->matcher, slot))
            matcher_take(cycle->matcher, &(Offer){.slot = slot});
    }
    name_victims(cycle, &matches[mark]);
    families_note_match(cycle->families, &matches[mark]);
}

static void preempt(Cycle *cycle, const Offer *offer)
{
    for (uint32_t i = 0; i < cycle->victims->len; i++) {
        const Slot *victim = cycle->victims->pdata[i];
        bool in_part = victim == offer->slot && offer->cut_count > 0 && !victim->discounted;
        add_charge(cycle, victim->occupant, in_part ? -offer->cost : -slot_charge(victim), true);
        if (victim != offer->slot)
            matcher_take(cycle->matcher, &(Offer){.slot = victim});
    }
    if (cycle->victims->len > 0 && cycle->victims->pdata[0] != offer->slot)
        families_make_room(cycle->families, offer);
}

void cycle_make_match(Cycle *cycle, const Search *search, const Offer *offer, uint32_t *run_matched)
{
    Match match = {
        .job = search->request.job,
        .slot = offer->slot,
        .submitter = cycle->turn.contender->record,
        .negotiating_group = cycle->turn.terms.group,
        .kind = offer->kind,
        .cost = offer->cost,
        .cut = cycle_result_keep(cycle->result, offer->cut, offer->cut_count * sizeof(Portion)),
        .cut_count = offer->cut_count,
        .copy = run_matched == NULL,
    };
    memcpy(match.ranks, offer->ranks, sizeof match.ranks);
    if (cycle->options.observe != NULL) {
        Decision decision = {cycle->matcher, &search->request, offer,
                             NULL,           match.submitter,  cycle->matches_made};
        cycle->options.observe(&decision, cycle->options.data);
    }

    MatchUndo undo = {matcher_mark(cycle->matcher), run_matched, cycle->charges->len, 0};
    if (!match.copy)
        ++*run_matched;
    apply_cost(cycle, &match, 1);
    preempt(cycle, offer);
    name_victims(cycle, &match);
    undo.recorded_by = rules_record(cycle, &match);
    if (cycle->assigned != NULL)
        match.assigned = ad_builder_end(g_steal_pointer(&cycle->assigned));
    matcher_take(cycle->matcher, offer);
    families_note_match(cycle->families, &match);

    g_array_append_val(cycle->matches, match);
    g_array_append_val(cycle->undo, undo);
    cycle->matches_made++;
}

void cycle_rewind(Cycle *cycle, uint32_t matches_made)
{
    if (matches_made >= cycle->matches_made)
        return;
    matcher_rollback(cycle->matcher, g_array_index(cycle->undo, MatchUndo, matches_made).matcher_mark);
    while (cycle->matches_made > matches_made) {
        cycle->matches_made--;
        const Match *match = &g_array_index(cycle->matches, Match, cycle->matches_made);
        const MatchUndo *undo = &g_array_index(cycle->undo, MatchUndo, cycle->matches_made);
        families_note_match(cycle->families, match);
        rules_take_back(cycle, match, undo->recorded_by);
        for (uint32_t i = cycle->charges->len; i > undo->first_charge; i--)
            apply_charge(cycle, &g_array_index(cycle->charges, Charge, i - 1), -1);
        g_array_set_size(cycle->charges, undo->first_charge);
        apply_cost(cycle, match, -1);
        if (!match->copy)
            --*undo->run_matched;
    }
}

uint32_t cycle_mark(const Cycle *cycle)
{
    return cycle->matches_made;
}

void cycle_rollback(Cycle *cycle, uint32_t mark)
{
    cycle_rewind(cycle, mark);
    for (uint32_t i = mark; i < cycle->matches->len; i++)
        ad_unref(g_array_index(cycle->matches, Match, i).assigned);
    g_array_set_size(cycle->matches, mark);
    g_array_set_size(cycle->undo, mark);
}
