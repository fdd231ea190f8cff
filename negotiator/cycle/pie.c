/* Slicing a pie: the slot weight that a list of submitters may share.
 *
 * A spin gives each submitter on the list a target in inverse proportion to its priority, and a turn in which
 * to reach it. One that has nothing more to ask is taken off the list, so that the next spin shares its part
 * among the others. The list only shrinks and keeps its order, and spins go on only while each makes a match
 * or shortens the list, so they end. A spin costs three passes over the list, besides its turns. */
#include "negotiator/cycle/pie.h"

typedef struct {
    Cycle *cycle;
    const PieTerms *terms;
    bool first, lenient;
    double size;        /* what the shares are of */
    double inverse_sum; /* summed over the list */
    double group_room;  /* at the start of the spin */
    double left;
    bool any_turn;
} Spin;

bool pie_may_preempt(const Cycle *cycle, bool preemption)
{
    return preemption &&
           (cycle->policy->pslot_preemption || matcher_may_offer(cycle->matcher, OFFER_RANK_PREEMPTION) ||
            matcher_may_offer(cycle->matcher, OFFER_PRIORITY_PREEMPTION));
}

bool pie_has_slots(const Cycle *cycle, bool preemption)
{
    return matcher_may_offer(cycle->matcher, OFFER_FREE) || pie_may_preempt(cycle, preemption);
}

static double group_room(const Cycle *cycle, const PieTerms *terms)
{
    if (terms->group == NULL)
        return INFINITY;
    return greater(0, terms->allowance - group_record(cycle, terms->group)->usage);
}

static bool allowance_is_used(const Spin *spin)
{
    return !spin->lenient && group_room(spin->cycle, spin->terms) <= TOLERANCE;
}

static double target_of(const Spin *spin, const SubmitterState *state)
{
    return state->inverse_priority / spin->inverse_sum * spin->size;
}

static double slice_of(const Spin *spin, const SubmitterState *state)
{
    double slice = INFINITY;
    if (!spin->cycle->policy->ignore_priorities)
        slice = greater(0, target_of(spin, state) - state->record->usage);
    return spin->terms->preemption ? slice : lesser(slice, spin->group_room);
}

/* A submitter with several entries has one share. */
static bool count_once(SubmitterState *state, uint64_t pass)
{
    bool first = state->counted_in != pass;
    state->counted_in = pass;
    return first;
}

static void work_out_shares(Spin *spin, PieList *list)
{
    uint64_t pass = ++spin->cycle->stamp;
    uint32_t kept = 0;
    spin->inverse_sum = 0;
    for (uint32_t i = 0; i < list->count; i++) {
        SubmitterState *state = list->entries[i].state;
        if (!spin->terms->preemption && state->record->submitter->demand_count == 0)
            continue;
        list->entries[kept++] = list->entries[i];
        if (count_once(state, pass))
            spin->inverse_sum += state->inverse_priority;
    }
    list->count = kept;

    pass = ++spin->cycle->stamp;
    spin->group_room = group_room(spin->cycle, spin->terms);
    spin->left = 0;
    for (uint32_t i = 0; i < list->count; i++)
        if (count_once(list->entries[i].state, pass))
            spin->left += slice_of(spin, list->entries[i].state);
}

/* If a group rounded the end of its allowance up to another whole machine, the groups after it could find
 * none. What they leave comes back in the sweep. */
static bool is_too_little(const Spin *spin, const SubmitterRecord *record, double limit)
{
    const Cycle *cycle = spin->cycle;
    if (spin->first || limit >= cycle->lightest_slot - TOLERANCE)
        return false;
    if (cycle->options.mimic != MIMIC_NONE)
        return cycle->options.mimic == MIMIC_HTCONDOR;
    return spin->terms->group != NULL && submitter_started(record) > 0;
}

/* Returns whether the submitter is dropped. */
static bool serve(Spin *spin, PieEntry *entry)
{
    Cycle *cycle = spin->cycle;
    SubmitterState *state = entry->state;
    const SubmitterRecord *record = state->record;
    /* Those ahead may have rounded up into its share. */
    double target = lesser(target_of(spin, state), record->usage + greater(0, spin->left));
    if (!state->last.known)
        submitter_note_chance(cycle, state, spin->terms, target);

    double headroom = submitter_headroom(cycle, record);
    if (record->idle == 0 || headroom <= TOLERANCE)
        return true;
    if (!spin->first && spin->left < -TOLERANCE)
        return false;

    double slice = slice_of(spin, state);
    double limit = lesser(slice, spin->left);
    if (spin->terms->for_floors)
        limit = lesser(limit, record->floor - record->usage);
    /* Leniency buys nothing but rank preemptions. */
    bool lenient = spin->lenient && (cycle->policy->pslot_preemption ||
                                     matcher_may_offer(cycle->matcher, OFFER_RANK_PREEMPTION));
    if ((limit <= TOLERANCE && !lenient) || is_too_little(spin, record, limit))
        return false;

    Turn turn = {
        .cycle = cycle,
        .state = state,
        .terms = spin->terms,
        .target = target,
        .limit = limit,
        .free_slice = lesser(slice, spin->group_room),
        .headroom = headroom,
        .lenient = lenient,
    };
    spin->any_turn = true;
    bool done = turn_take(&turn, entry);
    spin->left -= turn.spent;
    return done;
}

/* Returns whether another spin could come out differently. */
static bool spin_once(Spin *spin, PieList *list)
{
    Cycle *cycle = spin->cycle;
    if (allowance_is_used(spin))
        return false;
    work_out_shares(spin, list);
    if (!spin->terms->preemption && spin->left <= TOLERANCE)
        return false;

    uint32_t matches_made = cycle->log.matches_made;
    uint32_t count = list->count, kept = 0;
    for (uint32_t i = 0; i < count; i++)
        if (allowance_is_used(spin) || !serve(spin, &list->entries[i]))
            list->entries[kept++] = list->entries[i];
    list->count = kept;
    return kept < count || cycle->log.matches_made > matches_made;
}

static Spin first_spin(Cycle *cycle, const PieTerms *terms, double size)
{
    return (Spin){
        .cycle = cycle,
        .terms = terms,
        .first = true,
        .lenient = terms->preemption,
        .size = size,
    };
}

/* Returns whether anyone had a turn. */
static bool lift_to_floors(Cycle *cycle, const PieList *list, const PieTerms *terms, double size)
{
    g_autofree PieEntry *entries = g_new(PieEntry, list->count);
    PieList below = {.entries = entries};
    for (uint32_t i = 0; i < list->count; i++) {
        const SubmitterRecord *record = list->entries[i].state->record;
        if (record->usage < record->floor - TOLERANCE)
            entries[below.count++] = list->entries[i];
    }
    PieTerms extra = *terms;
    extra.for_floors = true;
    Spin spin = first_spin(cycle, &extra, size);
    spin_once(&spin, &below);
    return spin.any_turn;
}

static bool slice_pie_of_size(Cycle *cycle, PieList *list, const PieTerms *terms, double size)
{
    Spin spin = first_spin(cycle, terms, size);
    spin.any_turn = cycle->any_floor && !terms->sweep && lift_to_floors(cycle, list, terms, size);
    while (list->count > 0 && pie_has_slots(cycle, terms->preemption) && spin_once(&spin, list))
        spin.first = spin.lenient = false;
    return spin.any_turn;
}

bool pie_slice(Cycle *cycle, PieList *list, const PieTerms *terms)
{
    double size = lesser(cycle->result->pool_size, terms->allowance);
    double without_free_gpus = lesser(size, cycle->result->pool_size - cycle->free_gpu_weight);
    bool any_turn = slice_pie_of_size(cycle, list, terms, without_free_gpus);
    if (!(without_free_gpus < size))
        return any_turn;
    /* A share of what is free is no ground to evict anyone. */
    PieTerms rest = *terms;
    rest.preemption = false;
    return slice_pie_of_size(cycle, list, &rest, size) || any_turn;
}
