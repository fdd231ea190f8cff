/* Makes matches, and undoes them: in the slots, the shares and the rules.
 *
 * Data: the MatchLog. Its first `matches_made` matches stand, and each has a MatchUndo that says where the
 * matcher's own log and the list of usage changes stood before it, and which rules were told of it.
 *
 * What holds:
 * - A group's usage is the sum of its submitters', and its subtree usage adds its children's. A submitter's
 *   is usage_before + gained - lost + surcharge. Only add_usage() moves them once the cycle has begun.
 * - Matches are undone newest first. That restores the slots (through the matcher's log), the counts of
 *   matched jobs and each rule's state exactly, and usage to within rounding, since it is subtracted again.
 * - Only reasons.c, batch.c and the rules that place jobs undo matches. A cycle with none keeps no MatchUndo.
 * - Only reasons.c rewinds without forgetting, and no match is made after it has.
 *
 * Cost: beyond the matcher's and the rules', a match or its undoing takes a step for each victim and for each
 * level of the group tree. */
#include "negotiator/cycle/room.h"
#include "negotiator/pool/region.h"

typedef struct {
    size_t matcher_mark;
    uint32_t *run_matched;
    uint32_t first_change;
    uint32_t recorded_victims; /* how many the rules were told of; cycle_evict() may append more */
    uint16_t recorded_by;
#ifdef CHECK_INVARIANTS
    double total_usage; /* before the match */
#endif
} MatchUndo;

/* A change of usage other than a match's own cost. */
typedef struct {
    SubmitterRecord *record;
    double weight;
    bool preempted; /* else a surcharge */
} UsageChange;

#ifdef CHECK_INVARIANTS
/* Rounding grows with the amounts that have passed through the sums, which the pool's size stands for. */
static bool is_about(const CycleResult *result, double a, double b)
{
    return !(fabs(a - b) > 1e-6 * (1 + result->pool_size + fabs(a) + fabs(b)));
}

static bool usage_adds_up(const CycleResult *result)
{
    g_autofree double *own = g_new0(double, result->group_count);
    g_autofree double *below = g_new0(double, result->group_count);
    bool holds = true;
    for (uint32_t i = 0; i < result->submitter_count; i++) {
        const SubmitterRecord *record = &result->submitters[i];
        own[record->group->index] += record->usage;
        holds &= record->matched <= record->idle &&
                 is_about(result, record->usage + record->lost,
                          record->usage_before + record->gained + record->surcharge);
    }
    for (uint32_t i = result->group_count; i-- > 0;) {
        const GroupRecord *record = &result->groups[i];
        holds &= is_about(result, record->usage, own[i]) &&
                 is_about(result, record->subtree_usage, own[i] + below[i]);
        if (record->group->parent != NULL)
            below[record->group->parent->index] += record->subtree_usage;
    }
    return holds;
}
#endif

MatchLog match_log_new(void)
{
    return (MatchLog){.matches = g_array_new(FALSE, FALSE, sizeof(Match)),
                      .usage_changes = g_array_new(FALSE, FALSE, sizeof(UsageChange)),
                      .to_retell = g_array_new(FALSE, FALSE, sizeof(RetoldMatch))};
}

void match_log_allow_undo(MatchLog *log)
{
    g_assert(log->matches->len == 0);
    log->undo = g_array_new(FALSE, FALSE, sizeof(MatchUndo));
}

void match_log_end(MatchLog *log, CycleResult *result)
{
    INVARIANT(usage_adds_up(result));
    g_clear_pointer(&log->undo, g_array_unref);
    g_array_unref(log->usage_changes);
    g_array_unref(log->to_retell);
    g_clear_pointer(&log->stopped, g_hash_table_unref);
    result->match_count = log->matches->len;
    result->matches = (Match *)g_array_free(log->matches, FALSE);
}

static void add_usage(Cycle *cycle, SubmitterRecord *record, double weight)
{
    matcher_note_usage(cycle->matcher);
    record->usage += weight;
    group_record(cycle, record->group)->usage += weight;
    for (const Group *group = record->group; group != NULL; group = group->parent)
        group_record(cycle, group)->subtree_usage += weight;
}

/* `sign` is 1 to apply and -1 to undo, here and below. */
static void apply_change(Cycle *cycle, const UsageChange *change, int sign)
{
    double weight = sign * change->weight;
    add_usage(cycle, change->record, weight);
    if (change->preempted)
        change->record->lost -= weight;
    else
        change->record->surcharge += weight;
}

static void apply_cost(Cycle *cycle, const Match *match, int sign)
{
    SubmitterRecord *record = submitter_state(cycle, match->job->submitter)->record;
    double cost = sign * match->cost;
    add_usage(cycle, record, cost);
    record->gained += cost;
    *(match->copy ? &record->copies : &record->matched) += sign;
    schedds_count_start(cycle, match->job, sign);
}

static void change_usage(Cycle *cycle, const Submitter *submitter, double weight, bool preempted)
{
    UsageChange change = {submitter_state(cycle, submitter)->record, weight, preempted};
    g_array_append_val(cycle->log.usage_changes, change);
    apply_change(cycle, &change, 1);
}

const SubmitterRecord *cycle_submitter(const Cycle *cycle, const Submitter *submitter)
{
    return submitter_state(cycle, submitter)->record;
}

void cycle_surcharge(Cycle *cycle, const Submitter *submitter, double weight)
{
    change_usage(cycle, submitter, weight, false);
}

static void name_victims(Cycle *cycle, Match *match, Victims victims)
{
    if (victims.count == match->victim_count)
        return;
    match->victim_count = victims.count;
    match->victims = cycle_result_keep(cycle->result, victims.slots, victims.count * sizeof(Slot *));
    match->preempted = cycle_submitter(cycle, victims.slots[0]->occupant);
}

void cycle_evict(Cycle *cycle, uint32_t mark, const GPtrArray *slots)
{
    Match *matches = (Match *)cycle->log.matches->data;
    if (cycle->log.stopped == NULL) {
        cycle->log.stopped = g_hash_table_new(NULL, NULL);
        for (const Match *match = matches; match < matches + cycle->log.matches->len; match++)
            for (uint32_t i = 0; i < match->victim_count; i++)
                g_hash_table_add(cycle->log.stopped, (void *)match->victims[i]);
    }
    g_autoptr(GPtrArray) victims = g_ptr_array_new();
    for (uint32_t i = 0; i < matches[mark].victim_count; i++)
        g_ptr_array_add(victims, (void *)matches[mark].victims[i]);
    for (guint i = 0; i < slots->len; i++) {
        const Slot *slot = slots->pdata[i];
        if (slot->occupant == NULL || !g_hash_table_add(cycle->log.stopped, (void *)slot))
            continue;
        g_ptr_array_add(victims, (void *)slot);
        change_usage(cycle, slot->occupant, -slot_charge(slot), true);
        if (matcher_is_candidate(cycle->matcher, slot))
            matcher_take(cycle->matcher, &(Offer){.slot = slot});
    }
    name_victims(cycle, &matches[mark], (Victims){(const Slot *const *)victims->pdata, victims->len});
}

static void preempt(Cycle *cycle, const Offer *offer)
{
    Victims victims = offer_victims(offer);
    for (uint32_t i = 0; i < victims.count; i++) {
        const Slot *victim = victims.slots[i];
        bool in_part = victim == offer->slot && offer->cut_count > 0 && !victim->discounted;
        change_usage(cycle, victim->occupant, in_part ? -offer->cost : -slot_charge(victim), true);
        if (victim != offer->slot)
            matcher_take(cycle->matcher, &(Offer){.slot = victim});
    }
    if (offer->merged.count > 0)
        pslots_make_room(cycle->pslots, offer);
}

/* Like jobs have like cuts, which are kept once. */
static const Portion *keep_cut(Cycle *cycle, const Offer *offer)
{
    size_t size = offer->cut_count * sizeof(Portion);
    const GArray *matches = cycle->log.matches;
    const Match *last = matches->len > 0 ? &g_array_index(matches, Match, matches->len - 1) : NULL;
    bool same = last != NULL && last->cut_count == offer->cut_count;
    for (uint32_t i = 0; same && i < offer->cut_count; i++)
        same = last->cut[i].name == offer->cut[i].name && last->cut[i].amount == offer->cut[i].amount;
    return same ? last->cut : cycle_result_keep(cycle->result, offer->cut, size);
}

void cycle_make_match(const JobSearch *search, const Offer *offer, const Group *group, uint32_t *run_matched)
{
    Cycle *cycle = search->cycle;
    g_assert(cycle->log.matches_made == cycle->log.matches->len);
    Match match = {
        .job = search->request.job,
        .slot = offer->slot,
        .submitter = cycle_submitter(cycle, search->request.job->submitter),
        .negotiating_group = group,
        .kind = offer->kind,
        .cost = offer->cost,
        .cut = keep_cut(cycle, offer),
        .cut_count = offer->cut_count,
        .copy = run_matched == NULL,
        .batch = search->batch,
    };
    memcpy(match.ranks, offer->ranks, sizeof match.ranks);
    if (cycle->options.observe != NULL) {
        Decision decision = {
            cycle->matcher,        &search->request,    offer, NULL, match.submitter, cycle->log.matches_made,
            .is_copy = match.copy, .batch = match.batch};
        cycle->options.observe(&decision, cycle->options.data);
    }
    if (match.job == cycle->options.retold)
        g_array_append_vals(cycle->log.to_retell, &(RetoldMatch){*search, *offer, cycle->log.matches_made},
                            1);

    MatchUndo undo = {matcher_mark(cycle->matcher), run_matched,
                      .first_change = cycle->log.usage_changes->len};
#ifdef CHECK_INVARIANTS
    undo.total_usage = cycle->result->groups[0].subtree_usage;
#endif
    if (!match.copy)
        ++*run_matched;
    apply_cost(cycle, &match, 1);
    if (offer_victims(offer).count > 0) {
        preempt(cycle, offer);
        name_victims(cycle, &match, offer_victims(offer));
    }
    undo.recorded_victims = match.victim_count;
    undo.recorded_by = rules_record(cycle, &match);
    matcher_take(cycle->matcher, offer);

    LOG_APPEND(cycle->log.matches, Match) = match;
    if (cycle->log.undo != NULL)
        LOG_APPEND(cycle->log.undo, MatchUndo) = undo;
    else
        matcher_forget(cycle->matcher);
    cycle->log.matches_made++;
}

void cycle_rewind(Cycle *cycle, uint32_t matches_made)
{
    if (matches_made >= cycle->log.matches_made)
        return;
    g_assert(cycle->log.undo != NULL);
    matcher_rollback(cycle->matcher, g_array_index(cycle->log.undo, MatchUndo, matches_made).matcher_mark);
    while (cycle->log.matches_made > matches_made) {
        cycle->log.matches_made--;
        const Match *match = &g_array_index(cycle->log.matches, Match, cycle->log.matches_made);
        const MatchUndo *undo = &g_array_index(cycle->log.undo, MatchUndo, cycle->log.matches_made);
        room_note_undoing(cycle->room, match->slot);
        if (undo->recorded_by != 0) {
            Match recorded = *match;
            recorded.victim_count = undo->recorded_victims;
            rules_take_back(cycle, &recorded, undo->recorded_by);
        }
        for (uint32_t i = cycle->log.usage_changes->len; i > undo->first_change; i--)
            apply_change(cycle, &g_array_index(cycle->log.usage_changes, UsageChange, i - 1), -1);
        g_array_set_size(cycle->log.usage_changes, undo->first_change);
        apply_cost(cycle, match, -1);
        if (!match->copy)
            --*undo->run_matched;
        /* What finish() charged is taken back with the last match. */
        INVARIANT(is_about(cycle->result, cycle->result->groups[0].subtree_usage, undo->total_usage));
        /* The rules admitted the job before its match, so they must again. */
        INVARIANT(rules_admit_job(cycle, match->job, NULL));
    }
    INVARIANT(matcher_mark(cycle->matcher) ==
              g_array_index(cycle->log.undo, MatchUndo, matches_made).matcher_mark);
}

uint32_t *cycle_run_matched_by(const Cycle *cycle, uint32_t match)
{
    return g_array_index(cycle->log.undo, MatchUndo, match).run_matched;
}

uint32_t cycle_mark(const Cycle *cycle)
{
    return cycle->log.matches_made;
}

void cycle_rollback(Cycle *cycle, uint32_t mark)
{
    g_assert(mark <= cycle->log.matches_made);
    cycle_rewind(cycle, mark);
    for (uint32_t i = mark; i < cycle->log.matches->len; i++)
        ad_unref(g_array_index(cycle->log.matches, Match, i).assigned);
    g_array_set_size(cycle->log.matches, mark);
    g_array_set_size(cycle->log.undo, mark);
    GArray *to_retell = cycle->log.to_retell;
    while (to_retell->len > 0 &&
           g_array_index(to_retell, RetoldMatch, to_retell->len - 1).matches_made >= mark)
        g_array_set_size(to_retell, to_retell->len - 1);
}
