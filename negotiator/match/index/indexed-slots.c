/* Putting each slot into its section: folding its class's expressions, trying its preconditions, and working
 * out the ranks that do not depend on the job.
 *
 * A slot has a lane for each kind of offer that it might make, and none if it can make none. Building costs a
 * few evaluations for each slot, and a sort. A slot that the cycle changes is noted, and before the next
 * search is taken out and inserted again, at the cost of that slot alone. */
#include "negotiator/match/index/deferred-claims.h"
#include "negotiator/match/index/search.h"
#include "negotiator/pool/prefetch.h"

enum {
    /* Every search visits every section, so past this many, rare slot classes share a plain one. */
    MANY_SECTIONS = 128,
    RARE_CLASS = 4,
};

static const ConsumptionPolicy *find_consumption(MatchIndex *index, const SlotClass *slot_class)
{
    const ResourceList *resources = slot_class->resources;
    if (resources == NULL)
        return NULL;
    const Ad *ad = slot_class->signature->ad;
    const Name *weighing = weighing_attribute(index->matcher->policy, ad);
    uintptr_t key[MAX_SLOT_RESOURCES + 3] = {KEY_CONSUMPTION, (uintptr_t)resources, 0};
    for (uint32_t i = 0; i < resources->count; i++) {
        key[3 + i] = (uintptr_t)partial_canonical(&index->partial, amount_expr(&resources->items[i], ad));
        if (weighing != NULL && name_equal(weighing, resources->items[i].name))
            key[2] = i + 1;
    }
    ConsumptionPolicy *consumption = intern_record(&index->partial.store, key, resources->count + 3,
                                                   sizeof *consumption + resources->count * sizeof(Expr *));
    if (consumption->resources != NULL)
        return consumption;
    consumption->resources = resources;
    consumption->weighing = (int)key[2] - 1;
    for (uint32_t i = 0; i < resources->count; i++)
        consumption->amounts[i] = amount_expr(&resources->items[i], ad);
    return consumption;
}

static const Expr *knob_expr(const MatchIndex *index, OfferKind kind, RankKnob knob)
{
    const Expr *expr = rank_knob(index->matcher->policy, knob_level(knob));
    return expr == NULL || (knob == KNOB_PREEMPTION && kind == OFFER_FREE) ? expr_from_integer(0) : expr;
}

static SlotPrograms *programs_new(MatchIndex *index, const SlotClass *slot_class, OfferKind kind)
{
    FoldState *folding = index->folding;
    SlotPrograms *programs = intern_allocate(&index->partial.store, sizeof *programs);
    programs->slot_class = slot_class;
    programs->kind = kind;
    fold_start_slots(folding, slot_class, &index->partial.store);
    if (kind != OFFER_FREE)
        programs->ranks_are_precondition =
            !fold_add_rank_test(folding, kind == OFFER_RANK_PREEMPTION ? OP_GREATER : OP_EQUAL);
    if (kind == OFFER_PRIORITY_PREEMPTION)
        fold_add_conjuncts(folding, index->matcher->policy->preemption_requirements);
    programs->preemption_clauses = fold_clause_count(folding);
    fold_add_conjuncts(folding, ad_lookup(slot_class->signature->ad, NAME("Requirements")));
    programs->conjuncts = fold_conjuncts(folding);
    uint32_t count = programs->conjuncts.precondition_count;
    programs->preconditions = intern_allocate(&index->partial.store, count * sizeof(Formula));
    for (uint32_t i = 0; i < count; i++)
        programs->preconditions[i].expr = programs->conjuncts.preconditions[i];
    for (RankKnob knob = 0; knob < KNOB_COUNT; knob++) {
        programs->knobs[knob] = fold_rank(folding, knob_expr(index, kind, knob));
        programs->own_knobs[knob].expr = programs->knobs[knob].source;
    }
    return programs;
}

static SlotPrograms *programs_for(MatchIndex *index, const SlotClass *slot_class, OfferKind kind)
{
    SlotPrograms **known = &index->programs[slot_class->index * 2 + (kind == OFFER_PRIORITY_PREEMPTION)];
    if (*known == NULL)
        *known = programs_new(index, slot_class, kind);
    return *known;
}

/* What tells sections apart, beside their programs. */
typedef struct {
    OfferKind kind;
    unsigned dynamic; /* a bit for each knob that depends on the job */
    bool merged;
} SectionTraits;

static uintptr_t traits_key(SectionTraits traits)
{
    return ((uintptr_t)traits.dynamic * OFFER_KIND_COUNT + traits.kind) * 2 + traits.merged;
}

/* Without a model it is a plain one. */
static Section *section_new(MatchIndex *index, SectionTraits traits, const SlotPrograms *model,
                            const ConsumptionPolicy *consumption)
{
    Section *section = intern_allocate(&index->partial.store, sizeof *section);
    *section = (Section){
        .store = &index->partial.store,
        .index = index->sections->len,
        .kind = traits.kind,
        .merged = traits.merged,
        .consumption = consumption,
        .model = model,
        .least_cost = model == NULL || consumption != NULL ? 0 : INFINITY,
        .waiting = index->built ? NULL : g_array_new(FALSE, FALSE, sizeof(IndexedSlot)),
    };
    for (RankKnob knob = 0; knob < KNOB_COUNT; knob++)
        section->dynamic_levels |= (traits.dynamic >> knob & 1) << knob_level(knob);
    section->cores = attribute_column(section, NAME("Cpus")->key);
    g_ptr_array_add(index->sections, section);
    return section;
}

static Section *plain_section(MatchIndex *index, SectionTraits traits, const ConsumptionPolicy *consumption)
{
    const uintptr_t key[] = {KEY_SECTION, traits_key(traits), (uintptr_t)consumption};
    Section **section = intern_record(&index->partial.store, key, G_N_ELEMENTS(key), sizeof(Section *));
    if (*section == NULL)
        *section = section_new(index, traits, NULL, consumption);
    return *section;
}

static Section *find_section(MatchIndex *index, const SlotPrograms *programs, SectionTraits traits)
{
    const ConsumptionPolicy *consumption = find_consumption(index, programs->slot_class);
    uint32_t root_count = KNOB_COUNT + programs->conjuncts.clause_count;
    g_autofree uintptr_t *key = g_new(uintptr_t, 4 + root_count);
    key[0] = KEY_SECTION;
    key[1] = programs->preemption_clauses;
    key[2] = traits_key(traits);
    key[3] = (uintptr_t)consumption;
    for (uint32_t root = 0; root < root_count; root++)
        key[4 + root] = root >= KNOB_COUNT || (traits.dynamic >> root & 1)
                            ? (uintptr_t)program_at(programs, root)->program
                            : 0;
    Section **section = intern_record(&index->partial.store, key, 4 + root_count, sizeof(Section *));
    if (*section != NULL)
        return *section;
    if (index->sections->len >= MANY_SECTIONS && programs->slot_class->signature->users < RARE_CLASS)
        return plain_section(index, traits, traits.merged ? consumption : NULL);
    return *section = section_new(index, traits, programs, consumption);
}

static bool passes_rank_test(MatchIndex *index, OfferKind kind, const PartialScope *slot, bool *unresolved)
{
    Atom atoms[] = {atom_of_whole(partial_attribute(&index->partial, NAME("Rank"), slot)),
                    atom_of_whole(partial_attribute(&index->partial, NAME("CurrentRank"), slot))};
    double rank = 0;
    double current = 0;
    atom_rank(atoms[0], &rank);
    atom_rank(atoms[1], &current);
    *unresolved |= atoms[0].type == LANE_UNRESOLVED || atoms[1].type == LANE_UNRESOLVED;
    return *unresolved || (kind == OFFER_RANK_PREEMPTION ? rank > current : rank == current);
}

/* The precondition that stopped one slot goes first, since it is likely to stop the next. */
static bool meets_preconditions(MatchIndex *index, const SlotPrograms *programs, const SlotState *state,
                                const PartialScope *slot, bool *unresolved)
{
    if (programs->ranks_are_precondition && !passes_rank_test(index, programs->kind, slot, unresolved))
        return false;
    Formula *preconditions = programs->preconditions;
    for (uint32_t i = 0; i < programs->conjuncts.precondition_count; i++) {
        if (formula_plainly_holds(&preconditions[i], &slot->scope))
            continue;
        Atom atom = formula_evaluate(&index->partial, &preconditions[i], state, &slot->scope);
        if (!atom_may_be_true(atom_of_whole(atom), unresolved)) {
            const Formula precondition = preconditions[i];
            preconditions[i] = preconditions[0];
            preconditions[0] = precondition;
            return false;
        }
    }
    return true;
}

/* False if the job has a say. */
static bool own_rank(MatchIndex *index, SlotPrograms *programs, RankKnob knob, const SlotState *state,
                     const PartialScope *slot, double *rank)
{
    if (!programs->knobs[knob].own)
        return false;
    Formula *formula = &programs->own_knobs[knob];
    Atom atom = formula_evaluate(&index->partial, formula, state, &slot->scope);
    if (atom.type == LANE_UNRESOLVED || atom_rank(atom, rank))
        return atom.type != LANE_UNRESOLVED;
    atom = partial_evaluate_alone(&index->partial, formula->expr, slot, true);
    if (atom.type != LANE_UNRESOLVED && !atom_rank(atom, rank))
        *rank = -INFINITY;
    return atom.type != LANE_UNRESOLVED;
}

/* Those that may read the one variable which the slot has been given. */
static unsigned knobs_reading_variable(MatchIndex *index, SlotPrograms *programs, const SlotState *state)
{
    if (programs->slot_class->resources == NULL)
        return (1U << KNOB_COUNT) - 1;
    unsigned knobs = 0;
    Variables variable = variables_changed(state);
    for (RankKnob knob = 0; knob < KNOB_COUNT; knob++)
        if (!programs->knobs[knob].own ||
            (variable &
             formula_variables(&index->partial, &programs->own_knobs[knob], programs->slot_class)) != 0)
            knobs |= 1U << knob;
    return knobs;
}

static bool may_read_figures(MatchIndex *index, SlotPrograms *programs, RankKnob knob)
{
    if (!(programs->knobs_followed >> knob & 1)) {
        References *refs = &index->partial.refs;
        references_start(refs, programs->slot_class->signature->ad);
        references_add_expr(refs, programs->own_knobs[knob].expr, FOLLOW_BOTH_ADS);
        bool reads = references_are_unbounded(refs);
        for (uint32_t i = 0; i < refs->lookup_count; i++)
            reads |= figure_bit(refs->lookups[i].name) != 0;
        programs->knobs_followed |= 1U << knob;
        programs->knobs_reading_figures |= (unsigned)reads << knob;
    }
    return programs->knobs_reading_figures >> knob & 1;
}

/* Whether the cycle has added at most one of the policy's variables to the slot's ad. Ranks that were kept
 * under another value of it are forgotten. */
static bool can_keep_ranks(MatchIndex *index, SlotPrograms *programs, const SlotState *state)
{
    const MatchPolicy *policy = index->matcher->policy;
    const Override *added =
        state->changed_count > 0 ? state->changed : &(const Override){NULL, value_real(0)};
    if (policy != pool_policy(index->matcher->pool) || state->changed_count > 1 ||
        added->value.type != VALUE_REAL || (added->name != NULL && !policy_varies(policy, added->name)))
        return false;
    KeptRanks *kept = slot_kept_ranks(state->slot);
    if (added->name != kept->variable)
        kept->known = 0;
    else if (kept->known != 0 && added->value.real != kept->variable_value)
        kept->known &= ~knobs_reading_variable(index, programs, state);
    kept->variable = added->name;
    kept->variable_value = added->value.real;
    return true;
}

/* A slot that stays in the pool keeps the ranks that depend on it alone from one cycle to the next. */
static bool kept_rank(MatchIndex *index, SlotPrograms *programs, RankKnob knob, const SlotState *state,
                      const PartialScope *slot, double *rank)
{
    KeptRanks *kept = slot_kept_ranks(state->slot);
    if (!programs->knobs[knob].own || knob >= G_N_ELEMENTS(kept->values) ||
        (slot->scope.override_count > state->changed_count && may_read_figures(index, programs, knob)) ||
        !can_keep_ranks(index, programs, state))
        return own_rank(index, programs, knob, state, slot, rank);
    if (!(kept->known >> knob & 1)) {
        Evaluator *evaluator = index->matcher->evaluator;
        formula_forget_slot(&programs->own_knobs[knob]);
        evaluator_take_reads(evaluator);
        Atom atom = formula_evaluate(&index->partial, &programs->own_knobs[knob], state, &slot->scope);
        if (atom.type == LANE_UNRESOLVED || !atom_rank(atom, rank))
            return own_rank(index, programs, knob, state, slot, rank);
        kept->values[knob] = *rank;
        kept->known |= (evaluator_take_reads(evaluator) == 0 && !index->partial.near_limits) << knob;
    }
    INVARIANT(own_rank(index, programs, knob, state, slot, rank) && *rank == kept->values[knob]);
    *rank = kept->values[knob];
    return true;
}

/* Works out the ranks and `unresolved`. Returns the slot's section, or NULL if it fails a precondition. */
static Section *slot_examine(MatchIndex *index, const PartialScope *slot, IndexedSlot *indexed)
{
    SlotPrograms *programs = indexed->programs;
    const ResourceList *resources = programs->slot_class->resources;
    if (!meets_preconditions(index, programs, indexed->state, slot, &indexed->unresolved))
        return NULL;
    /* A plan tests only the resources that it takes some of. */
    for (uint32_t i = 0; resources != NULL && i < resources->count; i++)
        indexed->unresolved |= !(amount_left(index->matcher, indexed->state, resources->items[i].name) >= 0);

    unsigned dynamic = 0;
    for (RankKnob knob = 0; knob < KNOB_COUNT; knob++) {
        if (!kept_rank(index, programs, knob, indexed->state, slot, &indexed->ranks[knob])) {
            indexed->ranks[knob] = INFINITY;
            dynamic |= 1U << knob;
        }
    }
    const SectionTraits traits = {programs->kind, dynamic, false};
    if (resources != NULL && hides_job_from_cut(indexed->state->slot->ad))
        return plain_section(index, traits, NULL);
    if (programs->sections[dynamic] == NULL)
        programs->sections[dynamic] = find_section(index, programs, traits);
    return programs->sections[dynamic];
}

#ifdef CHECK_INVARIANTS
static bool is_as_examined_afresh(MatchIndex *index, const PartialScope *slot, const IndexedSlot *indexed)
{
    IndexedSlot fresh = *indexed;
    const Section *section = slot_examine(index, slot, &fresh);
    return section == indexed->ref->leaf->section && !fresh.unresolved && compare_slots(&fresh, indexed) == 0;
}
#endif

bool slot_examine_again(MatchIndex *index, const PartialScope *slot, IndexedSlot *indexed, Variables changed)
{
    PartialEvaluator *partial = &index->partial;
    SlotPrograms *programs = indexed->programs;
    const SlotState *state = indexed->state;
    bool unresolved = indexed->unresolved;
    for (uint32_t i = 0; i < programs->conjuncts.precondition_count; i++) {
        Formula *precondition = &programs->preconditions[i];
        if (!formula_plainly_holds(precondition, &slot->scope) &&
            (formula_variables(partial, precondition, programs->slot_class) & changed) &&
            !atom_may_be_true(formula_evaluate(partial, precondition, state, &slot->scope), &unresolved))
            return false;
    }
    for (RankKnob knob = 0; knob < KNOB_COUNT; knob++)
        if (programs->knobs[knob].own &&
            (formula_variables(partial, &programs->own_knobs[knob], programs->slot_class) & changed) &&
            !own_rank(index, programs, knob, state, slot, &indexed->ranks[knob]))
            return false;
    if (unresolved || partial->near_limits)
        return false;
    INVARIANT(is_as_examined_afresh(index, slot, indexed));
    return true;
}

static void give_place(MatchIndex *index, Section *section, IndexedSlot *indexed)
{
    if (section == NULL)
        return;
    if (section->grouping != NULL)
        indexed->group = group_of(index, section, indexed);
    section_add(section, indexed);
}

static void insert_for_kind(MatchIndex *index, const SlotState *state, const PartialScope *slot,
                            OfferKind kind)
{
    LaneRef *ref = &index->lanes_of[state - index->matcher->states].refs[kind == OFFER_PRIORITY_PREEMPTION];
    SlotPrograms *programs = programs_for(index, state->slot->slot_class, kind);
    IndexedSlot indexed = {.name = state->slot->name, .state = state, .programs = programs, .ref = ref};
    give_place(index, slot_examine(index, slot, &indexed), &indexed);
}

/* NULL if the step fails a precondition. */
static Section *section_of_step(MatchIndex *index, IndexedSlot *indexed, OfferKind kind, bool by_programs)
{
    const Slot *slot = indexed->state->slot;
    SectionTraits traits = {kind, 0, true};
    if (slot->slot_class == NULL || slot->claimant != NULL || hides_job_from_cut(slot->ad))
        return plain_section(index, traits, NULL);
    SlotPrograms *programs = indexed->programs = programs_for(index, slot->slot_class, OFFER_FREE);
    if (!by_programs)
        return plain_section(index, traits, find_consumption(index, slot->slot_class));
    const PartialScope scope = {.scope = slot_scope(index->matcher, indexed->state, 0), .side = SIDE_SLOT};
    if (!meets_preconditions(index, programs, indexed->state, &scope, &indexed->unresolved))
        return NULL;
    /* PREEMPTION_RANK is a child's, which no program reads. */
    for (RankKnob knob = 0; knob < KNOB_PREEMPTION; knob++)
        traits.dynamic |= (unsigned)(indexed->ranks[knob] == INFINITY) << knob;
    Section **section = &programs->merged_sections[kind][traits.dynamic];
    if (*section == NULL)
        *section = find_section(index, programs, traits);
    return *section;
}

void index_insert_step(MatchIndex *index, MergeStep *step, OfferKind kind, const double *ranks,
                       bool by_programs)
{
    IndexedSlot indexed = {.name = step->state.slot->name, .state = &step->state, .ref = &step->ref};
    memcpy(indexed.ranks, ranks, sizeof indexed.ranks);
    give_place(index, section_of_step(index, &indexed, kind, by_programs), &indexed);
}

/* The usual cut takes a core at least. In a busy pool most partitionable slots have none left. */
static bool is_used_up(Matcher *matcher, const SlotState *state, const ResourceList *resources)
{
    for (uint32_t i = 0; resources != NULL && i < resources->count; i++) {
        const Resource *resource = &resources->items[i];
        if (name_equal(resource->name, NAME("Cpus")))
            return cuts_as_usual(resource, state->slot->ad) &&
                   !amount_fits(1, amount_left(matcher, state, resource->name));
    }
    return false;
}

static bool may_make_offers(Matcher *matcher, const SlotState *state)
{
    const ResourceList *resources = state->slot->slot_class->resources;
    return !state->removed && (resources == NULL || resources->count <= MAX_SLOT_RESOURCES) &&
           !is_used_up(matcher, state, resources) &&
           (matcher->set_aside == NULL || !set_aside_has_slot(matcher->set_aside, state->slot));
}

static PartialScope scope_to_index(Matcher *matcher, const SlotState *state)
{
    return (PartialScope){.scope = slot_scope(matcher, state, matcher->slot_figures), .side = SIDE_SLOT};
}

static void insert_slot(MatchIndex *index, const SlotState *state)
{
    Matcher *matcher = index->matcher;
    if (!may_make_offers(matcher, state))
        return;
    bool occupied = state->slot->slot_class->occupied;
    const PartialScope slot = scope_to_index(matcher, state);
    insert_for_kind(index, state, &slot, occupied ? OFFER_RANK_PREEMPTION : OFFER_FREE);
    if (occupied && matcher->may_offer[OFFER_PRIORITY_PREEMPTION] &&
        !deferred_claims_have(index->deferred, state->slot))
        insert_for_kind(index, state, &slot, OFFER_PRIORITY_PREEMPTION);
}

void index_insert_for_priority(MatchIndex *index, const SlotState *state)
{
    if (!may_make_offers(index->matcher, state))
        return;
    const PartialScope slot = scope_to_index(index->matcher, state);
    insert_for_kind(index, state, &slot, OFFER_PRIORITY_PREEMPTION);
}

void index_unbuild_for_priority(MatchIndex *index)
{
    for (guint i = 0; i < index->sections->len; i++) {
        Section *section = index->sections->pdata[i];
        if (section->kind == OFFER_PRIORITY_PREEMPTION && !section->merged)
            section_unbuild(section);
    }
    index->built = false;
}

void index_build_sections(MatchIndex *index)
{
    for (guint i = 0; i < index->sections->len; i++) {
        Section *section = index->sections->pdata[i];
        if (section->waiting != NULL)
            section_build(section);
    }
    index->built = true;
    INVARIANT(sections_are_sound(index));
}

void index_insert_slots(MatchIndex *index)
{
    const Matcher *matcher = index->matcher;
    guint count = matcher->classes->offering->len;
    for (guint i = 0; i < count; i++) {
        prefetch_slots_after(matcher->classes->offering, i);
        insert_slot(index, &matcher->states[i]);
    }
    index_build_sections(index);
}

void index_note_change(MatchIndex *index, const SlotState *state)
{
    SlotLanes *lanes = &index->lanes_of[state - index->matcher->states];
    if (!lanes->changed)
        g_ptr_array_add(index->changed, (void *)state);
    lanes->changed = true;
}

void index_move_changed(MatchIndex *index)
{
    streak_end(index);
    for (guint i = 0; i < index->changed->len; i++) {
        const SlotState *state = index->changed->pdata[i];
        SlotLanes *lanes = &index->lanes_of[state - index->matcher->states];
        lanes->changed = false;
        section_remove(&lanes->refs[0]);
        section_remove(&lanes->refs[1]);
        insert_slot(index, state);
    }
    g_ptr_array_set_size(index->changed, 0);
    INVARIANT(sections_are_sound(index));
}
