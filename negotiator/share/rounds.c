/* The rounds in which groups get their pies, and the sweep that follows them. */
#include "negotiator/share/pie.h"
#include "negotiator/share/quota.h"

#include <stdlib.h>

typedef struct {
    GroupRecord *record;
    SeatList list;
    double before; /* its usage at the start of the round */
    double sort_key;
    bool had_chance;
    /* Its last pie that changed nothing. Another would not either, until one of these moves. */
    uint32_t futile_moment;
    double futile_allowance;
} Entrant;

typedef struct {
    Cycle *cycle;
    Entrant *entrants; /* by Group.index */
    Entrant **order;   /* those that may still get a pie in this round */
    uint32_t count, order_count;
    double widest;
} Rounds;

static bool regroups(const Group *group)
{
    return group->autoregroup && group->parent != NULL;
}

/* Returns the storage behind the lists. */
static Seat *make_lists(Rounds *rounds)
{
    const SeatList *line = &rounds->cycle->line;
    for (uint32_t i = 0; i < line->count; i++) {
        const Group *group = line->seats[i].contender->record->group;
        rounds->entrants[group->index].list.count++;
        rounds->entrants[0].list.count += regroups(group);
    }
    Seat *storage = g_new(Seat, 2 * (size_t)line->count + 1);
    Seat *next = storage;
    for (uint32_t i = 0; i < rounds->count; i++) {
        Entrant *entrant = &rounds->entrants[i];
        uint32_t room = entrant->list.count;
        *entrant = (Entrant){
            .record = &rounds->cycle->result->groups[i], .list.seats = next, .futile_allowance = -1};
        next += room;
    }
    for (uint32_t i = 0; i < line->count; i++) {
        const Group *group = line->seats[i].contender->record->group;
        SeatList *own = &rounds->entrants[group->index].list, *root = &rounds->entrants[0].list;
        own->seats[own->count++] = line->seats[i];
        if (regroups(group))
            root->seats[root->count++] = line->seats[i];
    }
    return storage;
}

static double sort_key(const Cycle *cycle, const GroupRecord *record)
{
    const char *name = record->group->name;
    const Override figures[] = {
        {NAME("AccountingGroup"), value_string(name, strlen(name))},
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

static int compare_entrants(const void *left, const void *right)
{
    const Entrant *a = *(Entrant *const *)left, *b = *(Entrant *const *)right;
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
        Entrant *entrant = &rounds->entrants[i];
        const GroupRecord *record = entrant->record;
        entrant->before = record->usage;
        double reach = cycle->policy->groups->any_surplus ? record->allocated : record->quota;
        rounds->widest = greater(rounds->widest, reach - entrant->before);
        if (first || entrant->list.count > 0) {
            entrant->sort_key = sort_key(cycle, record);
            rounds->order[rounds->order_count++] = entrant;
        }
    }
    qsort(rounds->order, rounds->order_count, sizeof(Entrant *), compare_entrants);
    for (uint32_t i = 0; first && i < rounds->order_count; i++) {
        rounds->order[i]->record->place = i + 1;
        rounds->order[i]->record->sort_key = rounds->order[i]->sort_key;
    }
}

static bool gets_pies(const Rounds *rounds, const Entrant *entrant)
{
    double allocated = entrant->record->allocated;
    return allocated > TOLERANCE &&
           (rounds->cycle->policy->match.preemption || entrant->before < allocated - TOLERANCE);
}

static PieTerms terms_at(const Rounds *rounds, const Entrant *entrant, double step)
{
    const Policy *policy = rounds->cycle->policy;
    const GroupRecord *record = entrant->record;
    const Group *group = record->group;
    double room = greater(record->allocated, record->quota) - entrant->before;
    if (room > TOLERANCE && rounds->widest > TOLERANCE)
        room *= lesser(step, rounds->widest) / rounds->widest;
    const GroupRecord *cap = policy->strict_quota ? tightest_cap(rounds->cycle, group, NULL) : NULL;
    if (cap != NULL)
        room = lesser(room, greater(0, cap->cap - cap->subtree_usage));
    return (PieTerms){
        .group = group->parent == NULL && group->autoregroup ? NULL : group,
        .allowance = floor(entrant->before + room + TOLERANCE),
        .preemption = policy->match.preemption,
    };
}

/* An allowance that leaves room for the whole pool is as good as any larger one. */
static double telling_allowance(const Rounds *rounds, const Entrant *entrant, const PieTerms *terms)
{
    return lesser(terms->allowance, entrant->record->usage + rounds->cycle->result->pool_size + 1);
}

static bool is_futile(const Rounds *rounds, const Entrant *entrant, const PieTerms *terms)
{
    if (!terms->preemption && terms->group != NULL && entrant->record->usage >= terms->allowance - TOLERANCE)
        return true;
    return entrant->futile_moment == rounds->cycle->moment &&
           entrant->futile_allowance == telling_allowance(rounds, entrant, terms);
}

/* Those whom the group's first pie did not reach had their chance when it ended. */
static void note_first_chance(const Rounds *rounds, Entrant *entrant, double allowance)
{
    if (entrant->had_chance)
        return;
    entrant->had_chance = true;
    const Group *group = entrant->record->group;
    PieTerms terms = {.group = group, .allowance = allowance};
    for (uint32_t i = 0; i < entrant->list.count; i++) {
        Contender *contender = entrant->list.seats[i].contender;
        if (!contender->last.known && contender->record->group == group)
            contender_note_chance(rounds->cycle, contender, &terms, contender->record->entitled);
    }
}

/* Returns whether the group may get another pie in this round. */
static bool give_pie(Rounds *rounds, Entrant *entrant, double step)
{
    Cycle *cycle = rounds->cycle;
    if (!gets_pies(rounds, entrant)) {
        note_first_chance(rounds, entrant, entrant->record->allocated);
        return false;
    }
    PieTerms terms = terms_at(rounds, entrant, step);
    entrant->record->allowance = terms.allowance;
    if (entrant->list.count > 0 && !is_futile(rounds, entrant, &terms)) {
        uint32_t moment = cycle->moment, listed = entrant->list.count;
        pie_slice(cycle, &entrant->list, &terms);
        bool futile = cycle->moment == moment && entrant->list.count == listed;
        entrant->futile_moment = moment;
        entrant->futile_allowance = futile ? telling_allowance(rounds, entrant, &terms) : -1;
    }
    note_first_chance(rounds, entrant, terms.allowance);
    return entrant->list.count > 0;
}

static bool step_is_futile(const Rounds *rounds, double step)
{
    for (uint32_t i = 0; i < rounds->order_count; i++) {
        PieTerms terms = terms_at(rounds, rounds->order[i], step);
        if (!is_futile(rounds, rounds->order[i], &terms))
            return false;
    }
    return true;
}

/* The number of the next step that may change anything, or of the last. Allowances only grow with the
 * step, so a quota far beyond the pool costs a search and not a step for each core. */
static double next_step(const Rounds *rounds, double number)
{
    double rate = rounds->cycle->policy->round_robin_rate;
    double last = ceil(rounds->widest / rate);
    if (!pie_has_slots(rounds->cycle, rounds->cycle->policy->match.preemption))
        return greater(last, number + 1);
    for (double stride = 1; stride >= 1;) {
        if (number + stride < last && step_is_futile(rounds, (number + stride) * rate)) {
            number += stride;
            stride *= 2;
        } else {
            stride /= 2;
        }
    }
    return number + 1;
}

static void negotiate_round(Rounds *rounds)
{
    for (double number = 1; rounds->order_count > 0; number = next_step(rounds, number)) {
        double step = number * rounds->cycle->policy->round_robin_rate;
        uint32_t kept = 0;
        for (uint32_t i = 0; i < rounds->order_count; i++)
            if (give_pie(rounds, rounds->order[i], step))
                rounds->order[kept++] = rounds->order[i];
        rounds->order_count = kept;
        if (step >= rounds->widest - TOLERANCE)
            break;
    }
}

/* Returns whether any group left part of its allocation for others. */
static bool release_unused(Rounds *rounds)
{
    bool any = false;
    for (uint32_t i = 0; i < rounds->count; i++) {
        GroupRecord *record = rounds->entrants[i].record;
        if (record->usage < record->allocated - TOLERANCE) {
            record->wanted = record->usage;
            any = true;
        }
    }
    return any;
}

static void sweep(Cycle *cycle, Seat *storage)
{
    SeatList list = {.seats = storage};
    for (uint32_t i = 0; i < cycle->line.count; i++) {
        const SubmitterRecord *record = cycle->line.seats[i].contender->record;
        if (submitter_waiting(record) > 0)
            list.seats[list.count++] = cycle->line.seats[i];
    }
    uint32_t first = cycle->moment;
    pie_slice(cycle, &list, &(PieTerms){.allowance = INFINITY, .sweep = true});
    for (uint32_t i = first; i < cycle->moment; i++) {
        const Match *match = &g_array_index(cycle->matches, Match, i);
        group_record(cycle, match->submitter->group)->swept += match->cost;
    }
}

void groups_negotiate(Cycle *cycle)
{
    CycleResult *result = cycle->result;
    g_autofree Entrant *entrants = g_new0(Entrant, result->group_count);
    g_autofree Entrant **order = g_new(Entrant *, result->group_count);
    Rounds rounds = {.cycle = cycle, .entrants = entrants, .order = order, .count = result->group_count};
    g_autofree Seat *storage = make_lists(&rounds);

    for (result->rounds = 1;; result->rounds++) {
        begin_round(&rounds, result->rounds == 1);
        negotiate_round(&rounds);
        if (result->rounds == cycle->policy->max_rounds || !release_unused(&rounds))
            break;
        quotas_allocate(cycle->policy, result->pool_size, result->groups);
    }
    sweep(cycle, storage);
}
