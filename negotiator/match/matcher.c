/* The slots as a cycle changes them, and the undo log.
 *
 * A slot's ad never changes. Its state holds the values that stand in front of the ad's, and whether it has
 * been taken whole. Each change logs what it replaced and tells the index, so a take, a set or its undoing
 * costs the same for any size of pool. Starting costs a step for each offering slot. */
#include "negotiator/match/matcher-private.h"
#include "negotiator/pool/tallies.h"

#include <string.h>

enum {
    UNDO_REMOVAL = -1,
    UNDO_FIRST_CHANGE = -2,
    UNDO_BAR = -3,
    MAY_DRAW = EXPR_READS_RANDOM | EXPR_READS_ANY_NAME,
};

typedef struct {
    SlotState *state;
    int position; /* of the override that held the old value, or one of the above */
    union {
        Value old;
        BarEntry bar;
    };
} UndoEntry;

static unsigned slot_figures_in(const Signature *signature, bool reads_any_slot_attribute)
{
    return reads_any_slot_attribute ? FIGURES_OF_SLOT : signature->figures & FIGURES_OF_SLOT;
}

static uint32_t slot_figures_of_job(const Autocluster *autocluster)
{
    const Signature *signature = autocluster->job_class->signature;
    return slot_figures_in(signature, signature->reads_any_target);
}

static uint32_t job_may_draw(const Autocluster *autocluster)
{
    return autocluster->job_class->signature->traits & MAY_DRAW;
}

static void note_signatures(Matcher *matcher)
{
    const PoolClasses *classes = matcher->classes;
    matcher->uses_random =
        (classes->policy_traits & MAY_DRAW) || pool_any_autocluster(matcher->pool, job_may_draw);
    matcher->slot_figures |= pool_any_autocluster(matcher->pool, slot_figures_of_job);
    for (guint i = 0; i < classes->of_slots->len; i++) {
        const SlotClass *slot_class = classes->of_slots->pdata[i];
        matcher->slot_figures |= slot_figures_in(slot_class->signature, slot_class->signature->whole);
        matcher->uses_random |= (slot_class->signature->traits & MAY_DRAW) != 0;
        matcher->may_offer[slot_class->occupied ? OFFER_RANK_PREEMPTION : OFFER_FREE] = true;
    }
    matcher->may_offer[OFFER_PRIORITY_PREEMPTION] =
        matcher->may_offer[OFFER_RANK_PREEMPTION] && policy_may_preempt_by_priority(matcher->policy);
}

static size_t variable_count(const Matcher *matcher)
{
    return matcher->policy->slot_variables != NULL ? matcher->policy->slot_variables->len : 0;
}

Matcher *matcher_new(Pool *pool, int64_t now, SubmitterFiguresFunc figures_of, void *data)
{
    const PoolClasses *classes = pool_classes(pool);
    Matcher *matcher = g_new(Matcher, 1);
    *matcher = (Matcher){
        .pool = pool,
        .classes = classes,
        .policy = pool_policy(pool),
        .evaluator = pool_evaluator(pool),
        .now = now,
        .figures_of = figures_of,
        .figures_data = data,
        .states = g_new(SlotState, classes->offering->len),
        .undo = g_array_new(FALSE, FALSE, sizeof(UndoEntry)),
    };
    for (guint i = 0; i < classes->offering->len; i++)
        matcher->states[i] = (SlotState){.slot = classes->offering->pdata[i]};
    size_t room = MAX_SLOT_RESOURCES + SUBMITTER_FIGURE_COUNT + variable_count(matcher);
    matcher->slot_overrides = region_allocate(&matcher->region, room * sizeof(Override));
    matcher->price_overrides =
        region_allocate(&matcher->region, (room + MAX_SLOT_RESOURCES) * sizeof(Override));
    matcher->set_aside = set_aside_new(matcher);
    matcher->vain = vain_searches_new(matcher);
    note_signatures(matcher);
    return matcher;
}

void matcher_free(Matcher *matcher)
{
    if (matcher == NULL)
        return;
    g_clear_pointer(&matcher->index, index_free);
    g_clear_pointer(&matcher->pslots, pslots_free);
    g_clear_pointer(&matcher->claims, claim_classes_free);
    g_clear_pointer(&matcher->other_states, g_hash_table_unref);
    set_aside_free(matcher->set_aside);
    g_array_unref(matcher->undo);
    g_free(matcher->states);
    region_clear(&matcher->region);
    evaluator_reset(matcher->evaluator);
    evaluator_take_reads(matcher->evaluator);
    g_free(matcher);
}

const MatchPolicy *matcher_policy(const Matcher *matcher)
{
    return matcher->policy;
}

static SlotState *known_state(const Matcher *matcher, const Slot *slot)
{
    uint32_t place = slot->offering_at;
    if (place != NOWHERE)
        return &matcher->states[place];
    return matcher->other_states != NULL ? g_hash_table_lookup(matcher->other_states, slot) : NULL;
}

SlotState matcher_state(const Matcher *matcher, const Slot *slot)
{
    const SlotState *state = known_state(matcher, slot);
    return state != NULL ? *state : (SlotState){.slot = slot, .removed = !slot->candidate};
}

static SlotState *state_to_change(Matcher *matcher, const Slot *slot)
{
    SlotState *state = known_state(matcher, slot);
    if (state != NULL)
        return state;
    if (matcher->other_states == NULL)
        matcher->other_states = g_hash_table_new(NULL, NULL);
    state = region_allocate(&matcher->region, sizeof *state);
    *state = matcher_state(matcher, slot);
    g_hash_table_insert(matcher->other_states, (void *)slot, state);
    return state;
}

void matcher_swap_state(Matcher *matcher, SlotState *other)
{
    SlotState *state = state_to_change(matcher, other->slot);
    const SlotState own = *state;
    *state = *other;
    *other = own;
}

static void note_change(Matcher *matcher, const SlotState *state)
{
    matcher->version++;
    if (matcher->index != NULL && state->slot->slot_class != NULL)
        index_note_change(matcher->index, state);
    if (matcher->pslots != NULL)
        pslots_note_change(matcher->pslots, state);
}

static inline void log_change(Matcher *matcher, SlotState *state, int position, Value old)
{
    LOG_APPEND(matcher->undo, UndoEntry) = (UndoEntry){state, position, .old = old};
    state->changes++;
}

static size_t resource_count(const Slot *slot)
{
    const SlotClass *slot_class = slot->slot_class;
    return slot_class != NULL && slot_class->resources != NULL
               ? MIN(slot_class->resources->count, MAX_SLOT_RESOURCES)
               : MAX_SLOT_RESOURCES;
}

/* NULL unless the cycle has changed it. */
static Override *changed_attribute(const SlotState *state, const Name *name)
{
    return (Override *)find_override(&(Scope){NULL, state->changed, state->changed_count}, name);
}

static void change_again(Matcher *matcher, SlotState *state, Override *changed, Value value)
{
    log_change(matcher, state, (int)(changed - state->changed), changed->value);
    changed->value = value;
}

static void change_first(Matcher *matcher, SlotState *state, const Name *name, Value value)
{
    size_t room = variable_count(matcher) + (state->slot->partitionable ? resource_count(state->slot) : 0);
    g_return_if_fail(state->changed_count < room);
    if (state->changed == NULL)
        state->changed = region_allocate(&matcher->region, room * sizeof(Override));
    log_change(matcher, state, UNDO_FIRST_CHANGE, VALUE_OF_UNDEFINED);
    state->changed[state->changed_count++] = (Override){name, value};
}

static void cut(Matcher *matcher, SlotState *state, const Portion *portion)
{
    Override *changed = changed_attribute(state, portion->name);
    if (changed != NULL)
        change_again(matcher, state, changed, amount_less(changed->value, portion));
    else
        change_first(matcher, state, portion->name, amount_after(matcher, state, portion));
}

void matcher_take(Matcher *matcher, const Offer *offer)
{
    SlotState *state = state_to_change(matcher, offer->slot);
    for (const Portion *portion = offer->cut; portion < offer->cut + offer->cut_count; portion++)
        if (portion->amount != 0)
            cut(matcher, state, portion);
    if (offer->cut_count == 0 && !state->removed) {
        log_change(matcher, state, UNDO_REMOVAL, VALUE_OF_UNDEFINED);
        state->removed = true;
    }
    note_change(matcher, state);
}

void matcher_set(Matcher *matcher, const Slot *slot, const Name *name, Value value)
{
    SlotState *state = state_to_change(matcher, slot);
    Override *changed = changed_attribute(state, name);
    if (changed != NULL)
        change_again(matcher, state, changed, value);
    else
        change_first(matcher, state, name, value);
    note_change(matcher, state);
}

void matcher_bar(Matcher *matcher, Bar *bar, const Offer *offer)
{
    BarEntry entry = matcher->index != NULL ? index_bar(matcher->index, bar, offer) : (BarEntry){0};
    if (entry.branch != NULL)
        LOG_APPEND(matcher->undo, UndoEntry) = (UndoEntry){.position = UNDO_BAR, .bar = entry};
}

size_t matcher_mark(const Matcher *matcher)
{
    return matcher->undo->len;
}

void matcher_forget(Matcher *matcher)
{
    if (matcher->undo->len > LOG_STEP / 2)
        g_array_set_size(matcher->undo, 0);
}

uint64_t matcher_version(const Matcher *matcher)
{
    return matcher->version;
}

void matcher_rollback(Matcher *matcher, size_t mark)
{
    for (size_t i = matcher->undo->len; i-- > mark;) {
        const UndoEntry *undo = &g_array_index(matcher->undo, UndoEntry, i);
        if (undo->position == UNDO_BAR) {
            index_unbar(undo->bar);
            continue;
        }
        SlotState *state = undo->state;
        g_assert(state->changes > 0);
        state->changes--;
        if (undo->position == UNDO_REMOVAL) {
            state->removed = false;
        } else if (undo->position == UNDO_FIRST_CHANGE) {
            state->changed_count--;
        } else {
            state->changed[undo->position].value = undo->old;
        }
        note_change(matcher, state);
    }
    g_array_set_size(matcher->undo, (guint)mark);
    matcher->rollbacks++;
}

bool matcher_is_candidate(const Matcher *matcher, const Slot *slot)
{
    return !matcher_state(matcher, slot).removed;
}

bool matcher_may_offer(const Matcher *matcher, OfferKind kind)
{
    return matcher->may_offer[kind];
}

bool matcher_offers_are_independent(const Matcher *matcher, const Job *job)
{
    return ((matcher->slot_figures | job_figures(job)) & FIGURES_OF_USAGE) == 0 && matcher->pslots == NULL &&
           variable_count(matcher) == 0;
}

void matcher_set_negotiating_group(Matcher *matcher, const char *name)
{
    matcher->figure_changes += name != matcher->negotiating_group;
    matcher->negotiating_group = name;
}

void matcher_note_usage(Matcher *matcher)
{
    matcher->figure_changes++;
}

static size_t add_figures(const Matcher *matcher, const Submitter *submitter, unsigned figures, Override *out)
{
    if (submitter == NULL || figures == 0)
        return 0;
    SubmitterFigures values = {0};
    matcher->figures_of(submitter, &values, matcher->figures_data);
    values.negotiating_group = matcher->negotiating_group ?: values.negotiating_group;
    values.autoregroup &= matcher->negotiating_group == NULL;
    return figure_overrides(&values, figures, out);
}

Scope slot_scope(Matcher *matcher, const SlotState *state, unsigned figures)
{
    const Slot *slot = state->slot;
    size_t count = add_figures(matcher, slot->claimant, figures & FIGURES_OF_SLOT, matcher->slot_overrides);
    if (count == 0)
        return (Scope){slot->ad, state->changed, state->changed_count};
    for (uint32_t i = 0; i < state->changed_count; i++)
        matcher->slot_overrides[count++] = state->changed[i];
    return (Scope){slot->ad, matcher->slot_overrides, count};
}

Scope job_scope(Matcher *matcher, const Job *job, unsigned figures)
{
    size_t count = add_figures(matcher, job->submitter, figures & FIGURES_OF_JOB, matcher->job_overrides);
    return (Scope){job->ad, matcher->job_overrides, count};
}

Scope matcher_slot_scope(Matcher *matcher, const Slot *slot)
{
    const SlotState state = matcher_state(matcher, slot);
    return slot_scope(matcher, &state, FIGURES_OF_SLOT);
}

Scope matcher_job_scope(Matcher *matcher, const Job *job)
{
    return job_scope(matcher, job, FIGURES_OF_JOB);
}

/* Without `best`, any offer will do. */
bool matcher_find(Matcher *matcher, const Request *request, Offer *best)
{
    if (matcher->set_aside != NULL && set_aside_has_job(matcher->set_aside, request->job))
        return false;
    if (matcher->policy->engine == ENGINE_REFERENCE)
        return scan_search(matcher, request, best);
    return matcher->vain != NULL ? vain_searches_find(matcher->vain, request, best)
                                 : index_search(matcher, request, best);
}

bool matcher_any(Matcher *matcher, const Request *request)
{
    return matcher_find(matcher, request, NULL);
}
