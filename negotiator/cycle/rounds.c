/* The rounds in which groups get their pies, and the sweep that follows them.
 *
 * A round gives out what quota.c has allocated, in steps of GROUP_QUOTA_ROUND_ROBIN_RATE. At a low rate there
 * are thousands of steps, and in most of them a small group's allowance is what it was. A pie that changed
 * nothing would change nothing again, so the group's pies are skipped until its allowance grows or a match is
 * made. If the pie never looked at a slot, the matches of other groups do not end the skip.
 *
 * What holds: skipping changes no match (the tests compare with `without_shortcuts`), and a skipped pie would
 * have had no more room than the last one. Steps at which every group is skipped are not taken, so the cost
 * follows the number of times that an allowance grows, not the number of steps. */
#include "negotiator/cycle/pie.h"
#include "negotiator/cycle/quota.h"

#include <stdlib.h>

/* It ends at step `until`, or sooner if the group's usage or one of the two counts moves. */
typedef struct {
    double until;
    double usage;
    uint32_t changes; /* preemptions and surcharges */
    uint32_t matches_made;
    bool through_matches; /* a change in `matches_made` does not end it */
} PieSkip;

typedef struct {
    GroupRecord *record;
    PieList list;
    double before; /* its usage at the start of the round */
    double sort_key;
    bool had_chance;
    PieSkip skip;
} GroupState;

typedef struct {
    Cycle *cycle;
    GroupState *groups; /* by Group.index */
    GroupState **order; /* those that may still get a pie in this round */
    uint32_t count, order_count;
    double widest; /* the most that any group may gain in this round */
    double last_step;
    bool only_attainable; /* the round gives a group no more than that */
    bool preemption;
} Rounds;

/* Returns the storage behind the lists. */
static PieEntry *make_lists(Rounds *rounds)
{
    const PieList *line = &rounds->cycle->line;
    /* Summed apart: GCC 12.2 loses the count if the loop adds to the root's in two ways. See Makefile.am. */
    uint32_t regrouped = 0;
    for (uint32_t i = 0; i < line->count; i++) {
        const Group *group = line->entries[i].state->record->group;
        rounds->groups[group->index].list.count++;
        regrouped += regroups(group);
    }
    rounds->groups[0].list.count += regrouped;
    PieEntry *storage = g_new(PieEntry, 2 * (size_t)line->count + 1);
    PieEntry *next = storage;
    for (uint32_t i = 0; i < rounds->count; i++) {
        GroupState *state = &rounds->groups[i];
        uint32_t room = state->list.count;
        *state = (GroupState){.record = &rounds->cycle->result->groups[i], .list.entries = next};
        next += room;
    }
    for (uint32_t i = 0; i < line->count; i++) {
        const Group *group = line->entries[i].state->record->group;
        PieList *own = &rounds->groups[group->index].list, *root = &rounds->groups[0].list;
        own->entries[own->count++] = line->entries[i];
        if (regroups(group))
            root->entries[root->count++] = line->entries[i];
    }
    return storage;
}

static double sort_key(const Cycle *cycle, const GroupRecord *record)
{
    const Override figures[] = {
        {NAME("AccountingGroup"), value_cstring(record->group->name)},
        {NAME("GroupQuota"), value_real(record->quota)},
        {NAME("GroupResourcesInUse"), value_real(record->usage)},
        {NAME("GroupResourcesAllocated"), value_real(record->allocated)},
    };
    const Scope scope = {.overrides = figures, .override_count = G_N_ELEMENTS(figures)};
    double key = INFINITY;
    if (cycle->policy->group_sort != NULL)
        value_to_number(evaluate(cycle->context.evaluator, cycle->policy->group_sort, &scope, NULL), &key);
    return isnan(key) ? INFINITY : key;
}

static int compare_groups(const void *left, const void *right)
{
    const GroupState *a = *(GroupState *const *)left, *b = *(GroupState *const *)right;
    const Group *first = a->record->group, *second = b->record->group;
    bool first_last = first->parent == NULL && first->autoregroup;
    bool second_last = second->parent == NULL && second->autoregroup;
    if (first_last != second_last)
        return first_last ? 1 : -1;
    if (fabs(a->sort_key - b->sort_key) > TOLERANCE)
        return a->sort_key < b->sort_key ? -1 : 1;
    if (first->depth != second->depth)
        return first->depth < second->depth ? -1 : 1;
    return g_ascii_strcasecmp(first->name, second->name);
}

static void begin_round(Rounds *rounds, bool first)
{
    const Cycle *cycle = rounds->cycle;
    rounds->widest = 0;
    rounds->order_count = 0;
    for (uint32_t i = 0; i < rounds->count; i++) {
        GroupState *state = &rounds->groups[i];
        const GroupRecord *record = state->record;
        state->before = record->usage;
        state->skip = (PieSkip){0};
        double most = cycle->policy->groups->any_surplus ? record->allocated : record->quota;
        most = rounds->only_attainable ? lesser(most, record->attainable) : most;
        rounds->widest = greater(rounds->widest, most - state->before);
        if (first || state->list.count > 0) {
            state->sort_key = sort_key(cycle, record);
            rounds->order[rounds->order_count++] = state;
        }
    }
    rounds->last_step = greater(1, ceil((rounds->widest - TOLERANCE) / cycle->policy->round_robin_rate));
    qsort(rounds->order, rounds->order_count, sizeof(GroupState *), compare_groups);
    for (uint32_t i = 0; first && i < rounds->order_count; i++) {
        rounds->order[i]->record->place = i + 1;
        rounds->order[i]->record->sort_key = rounds->order[i]->sort_key;
    }
}

static bool gets_pies(const Rounds *rounds, const GroupState *state)
{
    double allocated = state->record->allocated;
    return allocated > TOLERANCE && (rounds->preemption || state->before < allocated - TOLERANCE);
}

static double full_room(const Rounds *rounds, const GroupState *state)
{
    const GroupRecord *record = state->record;
    return (rounds->only_attainable ? record->attainable : greater(record->allocated, record->quota)) -
           state->before;
}

static PieTerms terms_at(const Rounds *rounds, const GroupState *state, double step)
{
    const Policy *policy = rounds->cycle->policy;
    const Group *group = state->record->group;
    double room = full_room(rounds, state);
    if (room > TOLERANCE && rounds->widest > TOLERANCE)
        room *= lesser(step * policy->round_robin_rate, rounds->widest) / rounds->widest;
    const GroupRecord *cap = policy->strict_quota ? tightest_cap(rounds->cycle, group, NULL) : NULL;
    if (cap != NULL)
        room = lesser(room, greater(0, cap->cap - cap->subtree_usage));
    return (PieTerms){
        .group = group->parent == NULL && group->autoregroup ? NULL : group,
        .allowance = floor(state->before + room + TOLERANCE),
        .preemption = rounds->preemption,
    };
}

/* The first step at which the group's allowance may pass this one; INFINITY if that would change nothing. */
static double step_of_growth(const Rounds *rounds, const GroupState *state, double allowance)
{
    if (allowance > state->record->usage + rounds->cycle->result->pool_size ||
        terms_at(rounds, state, rounds->last_step).allowance <= allowance)
        return INFINITY;
    double part = (allowance + 1 - state->before - TOLERANCE) / full_room(rounds, state);
    return floor(part * rounds->widest / rounds->cycle->policy->round_robin_rate * (1 - TOLERANCE));
}

/* After a pie that changed nothing. */
static PieSkip plan_skip(const Rounds *rounds, const GroupState *state, const PieTerms *terms, bool searched)
{
    const Cycle *cycle = rounds->cycle;
    PieSkip skip = {.usage = state->record->usage,
                    .changes = cycle->log.usage_changes->len,
                    .matches_made = cycle->log.matches_made};
    /* Without preemption, the pie of a full group does not even spin. */
    bool shut = terms->group != NULL && !terms->preemption && skip.usage >= terms->allowance - TOLERANCE;
    skip.until = step_of_growth(rounds, state, shut ? floor(skip.usage + TOLERANCE) : terms->allowance);
    skip.through_matches = terms->group != NULL && !searched;
    return skip;
}

static bool is_skipped(const Cycle *cycle, const GroupState *state, double step)
{
    const PieSkip *skip = &state->skip;
    return step < skip->until && (skip->through_matches || skip->matches_made == cycle->log.matches_made) &&
           skip->changes == cycle->log.usage_changes->len && skip->usage == state->record->usage;
}

#ifdef CHECK_INVARIANTS
static bool has_no_more_room(const Rounds *rounds, const GroupState *state, double step)
{
    double had = greater(state->record->allowance, floor(state->record->usage + TOLERANCE));
    return had > state->record->usage + rounds->cycle->result->pool_size ||
           !(terms_at(rounds, state, step).allowance > had);
}
#endif

/* Those whom the group's first pie did not reach had their chance when it ended. */
static void note_first_chance(const Rounds *rounds, GroupState *state, double allowance)
{
    if (state->had_chance)
        return;
    state->had_chance = true;
    const Group *group = state->record->group;
    PieTerms terms = {.group = group, .allowance = allowance};
    for (uint32_t i = 0; i < state->list.count; i++) {
        SubmitterState *submitter = state->list.entries[i].state;
        if (!submitter->last.known && submitter->record->group == group)
            submitter_note_chance(rounds->cycle, submitter, &terms, submitter->record->entitled);
    }
}

/* Returns whether the group may get another pie in this round. */
static bool give_pie(Rounds *rounds, GroupState *state, double step)
{
    Cycle *cycle = rounds->cycle;
    if (!gets_pies(rounds, state)) {
        note_first_chance(rounds, state, state->record->allocated);
        return false;
    }
    PieTerms terms = terms_at(rounds, state, step);
    state->record->allowance = terms.allowance;
    uint32_t matches_made = cycle->log.matches_made, listed = state->list.count;
    bool searched = pie_slice(cycle, &state->list, &terms);

    bool futile = cycle->log.matches_made == matches_made && state->list.count == listed;
    state->skip = futile && !cycle->options.without_shortcuts ? plan_skip(rounds, state, &terms, searched)
                                                              : (PieSkip){0};
    note_first_chance(rounds, state, terms.allowance);
    return state->list.count > 0;
}

/* Returns the next step at which a group may need a pie. */
static double take_step(Rounds *rounds, double step)
{
    const Cycle *cycle = rounds->cycle;
    uint32_t matches_made = cycle->log.matches_made, kept = 0;
    double next = rounds->last_step;
    for (uint32_t i = 0; i < rounds->order_count; i++) {
        GroupState *state = rounds->order[i];
        INVARIANT(!is_skipped(cycle, state, step) || has_no_more_room(rounds, state, step));
        if (is_skipped(cycle, state, step) || give_pie(rounds, state, step)) {
            rounds->order[kept++] = state;
            next = lesser(next, state->skip.until);
        }
    }
    rounds->order_count = kept;
    if (!pie_has_slots(cycle, rounds->preemption))
        return rounds->last_step;
    /* The product keeps a step beyond the range of whole doubles moving. */
    double following = lesser(greater(step + 1, step * (1 + TOLERANCE)), rounds->last_step);
    return cycle->log.matches_made != matches_made ? following : greater(following, next);
}

static void negotiate_round(Rounds *rounds)
{
    double step = 1;
    while (step < rounds->last_step && rounds->order_count > 0)
        step = take_step(rounds, step);
    take_step(rounds, rounds->last_step);
}

/* Returns whether any group left part of its allocation for others. */
static bool release_unused(Rounds *rounds)
{
    bool any = false;
    for (uint32_t i = 0; i < rounds->count; i++) {
        GroupRecord *record = rounds->groups[i].record;
        if (record->usage < record->allocated - TOLERANCE) {
            record->wanted = record->usage;
            any = true;
        }
    }
    return any;
}

/* Returns false, and gives nothing, if every group can attain all that it is allocated. */
static bool give_what_is_attainable(Rounds *rounds)
{
    for (uint32_t i = 0; i < rounds->count; i++)
        rounds->only_attainable |= rounds->groups[i].record->attainable < rounds->groups[i].record->allocated;
    if (!rounds->only_attainable)
        return false;
    begin_round(rounds, true);
    negotiate_round(rounds);
    /* The rest stands for what is free, which is no ground to evict anyone. */
    rounds->only_attainable = rounds->preemption = false;
    return true;
}

static void sweep(Cycle *cycle, PieEntry *storage)
{
    PieList list = {.entries = storage};
    for (uint32_t i = 0; i < cycle->line.count; i++) {
        const SubmitterRecord *record = cycle->line.entries[i].state->record;
        if (submitter_waiting(record) > 0)
            list.entries[list.count++] = cycle->line.entries[i];
    }
    uint32_t first = cycle->log.matches_made;
    pie_slice(cycle, &list, &(PieTerms){.allowance = INFINITY, .sweep = true});
    for (uint32_t i = first; i < cycle->log.matches_made; i++) {
        const Match *match = &g_array_index(cycle->log.matches, Match, i);
        group_record(cycle, match->submitter->group)->swept += match->cost;
    }
}

void groups_negotiate(Cycle *cycle)
{
    CycleResult *result = cycle->result;
    g_autofree GroupState *groups = g_new0(GroupState, result->group_count);
    g_autofree GroupState **order = g_new(GroupState *, result->group_count);
    Rounds rounds = {.cycle = cycle,
                     .groups = groups,
                     .order = order,
                     .count = result->group_count,
                     .preemption = cycle->policy->match.preemption};
    g_autofree PieEntry *storage = make_lists(&rounds);

    bool has_begun = give_what_is_attainable(&rounds);
    for (result->rounds = 1;; result->rounds++) {
        begin_round(&rounds, result->rounds == 1 && !has_begun);
        negotiate_round(&rounds);
        if (result->rounds == cycle->policy->max_rounds || !release_unused(&rounds))
            break;
        quotas_allocate(cycle->policy, result->pool_size, result->groups);
    }
    if (cycle->options.mimic != MIMIC_HTCONDOR)
        sweep(cycle, storage);
}
