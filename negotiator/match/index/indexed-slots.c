/* Giving each slot its lanes: folding its family, trying its gates and working out its own ranks. */
#include "negotiator/match/index/index-private.h"

enum {
    /* Every search visits every section, so past this many, rare families share a plain one. */
    MANY_SECTIONS = 128,
    RARE_FAMILY = 4,
    PREFETCH_DISTANCE = 4,
};

static const Cutter *find_cutter(Index *index, const SlotFamily *family)
{
    const ResourceList *resources = family->resources;
    if (resources == NULL)
        return NULL;
    const Ad *ad = family->closure->ad;
    const Name *weighing = weighing_attribute(index->matcher->policy, ad);
    uintptr_t key[MAX_SLOT_RESOURCES + 3] = {KEY_CUTTER, (uintptr_t)resources, 0};
    for (uint32_t i = 0; i < resources->count; i++) {
        key[3 + i] = (uintptr_t)sides_canonical(&index->sides, amount_expr(&resources->items[i], ad));
        if (weighing != NULL && name_equal(weighing, resources->items[i].name))
            key[2] = i + 1;
    }
    bool is_new = false;
    Cutter *cutter = intern_record(&index->sides.store, key, resources->count + 3,
                                   sizeof *cutter + resources->count * sizeof(Expr *), &is_new);
    cutter->resources = resources;
    cutter->weighing = (int)key[2] - 1;
    for (uint32_t i = 0; is_new && i < resources->count; i++)
        cutter->amounts[i] = amount_expr(&resources->items[i], ad);
    return cutter;
}

static const Expr *knob_expr(const Index *index, OfferKind kind, RankKnob knob)
{
    const Expr *expr = rank_knob(index->matcher->policy, knob_level(knob));
    return expr == NULL || (knob == KNOB_PREEMPTION && kind == OFFER_FREE) ? expr_from_integer(0) : expr;
}

static Seating *seating_new(Index *index, const SlotFamily *family, OfferKind kind)
{
    Folder *folder = index->folder;
    Seating *seating = intern_allocate(&index->sides.store, sizeof *seating);
    seating->family = family;
    seating->kind = kind;
    folder_start_family(folder, family, &index->sides.store);
    if (kind != OFFER_FREE)
        seating->ranks_are_gate =
            !fold_add_rank_test(folder, kind == OFFER_RANK_PREEMPTION ? OP_GREATER : OP_EQUAL);
    if (kind == OFFER_PRIORITY_PREEMPTION)
        fold_add_conjuncts(folder, index->matcher->policy->preemption_requirements);
    seating->preemption_clauses = fold_clause_count(folder);
    fold_add_conjuncts(folder, ad_lookup(family->closure->ad, NAME("Requirements")));
    seating->conjuncts = fold_conjuncts(folder);
    for (RankKnob knob = 0; knob < KNOB_COUNT; knob++)
        seating->knobs[knob] = fold_expr(folder, knob_expr(index, kind, knob));
    return seating;
}

static Section *section_new(Index *index, OfferKind kind, unsigned dynamic)
{
    Section *section = intern_allocate(&index->sides.store, sizeof *section);
    *section = (Section){
        .store = &index->sides.store,
        .index = index->sections->len,
        .kind = kind,
        .least_cost = INFINITY,
        .waiting = index->built ? NULL : g_array_new(FALSE, FALSE, sizeof(Entrant)),
    };
    for (RankKnob knob = 0; knob < KNOB_COUNT; knob++)
        section->dynamic_levels |= (dynamic >> knob & 1) << knob_level(knob);
    g_ptr_array_add(index->sections, section);
    return section;
}

static Section *plain_section(Index *index, OfferKind kind, unsigned dynamic)
{
    bool is_new = false;
    const uintptr_t key[] = {KEY_SECTION, kind, dynamic};
    Section **section =
        intern_record(&index->sides.store, key, G_N_ELEMENTS(key), sizeof(Section *), &is_new);
    if (is_new) {
        *section = section_new(index, kind, dynamic);
        (*section)->plain = true;
        (*section)->least_cost = 0;
    }
    return *section;
}

static Section *find_section(Index *index, const Seating *seating, unsigned dynamic)
{
    const Cutter *cutter = find_cutter(index, seating->family);
    uint32_t root_count = KNOB_COUNT + seating->conjuncts.clause_count;
    uintptr_t *key = index_key(index, 4 + root_count);
    key[0] = KEY_SECTION;
    key[1] = (uintptr_t)seating->preemption_clauses * OFFER_KIND_COUNT + seating->kind;
    key[2] = dynamic;
    key[3] = (uintptr_t)cutter;
    for (uint32_t root = 0; root < root_count; root++)
        key[4 + root] =
            root >= KNOB_COUNT || (dynamic >> root & 1) ? (uintptr_t)seating_root(seating, root)->program : 0;
    bool is_new = false;
    Section **section = intern_record(&index->sides.store, key, 4 + root_count, sizeof(Section *), &is_new);
    if (*section != NULL)
        return *section;
    if (index->sections->len >= MANY_SECTIONS && seating->family->closure->users < RARE_FAMILY)
        return plain_section(index, seating->kind, dynamic);
    *section = section_new(index, seating->kind, dynamic);
    (*section)->cutter = cutter;
    (*section)->model = seating;
    if (cutter != NULL)
        (*section)->least_cost = 0;
    return *section;
}

static bool passes_rank_gate(Index *index, OfferKind kind, const Viewpoint *slot, bool *doubtful)
{
    Atom atoms[] = {atom_of_whole(sides_attribute(&index->sides, NAME("Rank"), slot)),
                    atom_of_whole(sides_attribute(&index->sides, NAME("CurrentRank"), slot))};
    double rank = 0;
    double current = 0;
    atom_rank(atoms[0], &rank);
    atom_rank(atoms[1], &current);
    *doubtful |= atoms[0].type == LANE_UNSURE || atoms[1].type == LANE_UNSURE;
    return *doubtful || (kind == OFFER_RANK_PREEMPTION ? rank > current : rank == current);
}

/* The gate that stopped one slot goes first, since it is likely to stop the next. */
static bool passes_gates(Index *index, const Seating *seating, const Viewpoint *slot, bool *doubtful)
{
    if (seating->ranks_are_gate && !passes_rank_gate(index, seating->kind, slot, doubtful))
        return false;
    const Expr **gates = seating->conjuncts.gates;
    for (uint32_t i = 0; i < seating->conjuncts.gate_count; i++) {
        const Expr *gate = gates[i];
        Atom atom = sides_evaluate(&index->sides, gate, &slot->scope, NULL);
        if (!atom_may_be_true(atom_of_whole(atom), doubtful)) {
            gates[i] = gates[0];
            gates[0] = gate;
            return false;
        }
    }
    return true;
}

/* False if the job has a say. */
static bool own_rank(Index *index, const Folded *knob, const Viewpoint *slot, double *rank)
{
    if (!knob->own)
        return false;
    Atom atom = sides_evaluate(&index->sides, knob->source, &slot->scope, NULL);
    if (atom.type == LANE_UNSURE || atom_rank(atom, rank))
        return atom.type != LANE_UNSURE;
    atom = sides_evaluate_alone(&index->sides, knob->source, slot, true);
    if (atom.type != LANE_UNSURE && !atom_rank(atom, rank))
        *rank = -INFINITY;
    return atom.type != LANE_UNSURE;
}

/* A slot that stays in the pool keeps the ranks that depend on its ad alone from one cycle to the next. */
static bool lasting_rank(Index *index, const Seating *seating, RankKnob knob, const SlotState *state,
                         const Viewpoint *slot, double *rank)
{
    SlotEntry *entry = slot_entry(state->slot);
    const Folded *folded = &seating->knobs[knob];
    if (!folded->own || knob >= G_N_ELEMENTS(entry->ranks) || slot->scope.override_count > 0 ||
        index->matcher->policy != index->matcher->pool->policy)
        return own_rank(index, folded, slot, rank);
    if (!(entry->known_ranks >> knob & 1)) {
        Evaluator *evaluator = index->matcher->evaluator;
        evaluator_take_reads(evaluator);
        Atom atom = sides_evaluate(&index->sides, folded->source, &slot->scope, NULL);
        if (atom.type == LANE_UNSURE || !atom_rank(atom, rank))
            return own_rank(index, folded, slot, rank);
        entry->ranks[knob] = *rank;
        entry->known_ranks |= (evaluator_take_reads(evaluator) == 0 && !index->sides.near_limits) << knob;
    }
    *rank = entry->ranks[knob];
    return true;
}

static void take_seat(Index *index, const SlotState *state, const Viewpoint *slot, OfferKind kind, Seat *seat)
{
    const SlotFamily *family = slot_entry(state->slot)->family;
    Seating **known = &index->seatings[family->index * 2 + (kind == OFFER_PRIORITY_PREEMPTION)];
    if (*known == NULL)
        *known = seating_new(index, family, kind);
    Seating *seating = *known;
    Entrant entrant = {.name = state->slot->name, .state = state, .seating = seating, .seat = seat};
    if (!passes_gates(index, seating, slot, &entrant.doubtful))
        return;
    /* A track tests only the resources that it takes some of. */
    for (uint32_t i = 0; family->resources != NULL && i < family->resources->count; i++)
        entrant.doubtful |= !(amount_left(index->matcher, state, family->resources->items[i].name) >= 0);

    unsigned dynamic = 0;
    for (RankKnob knob = 0; knob < KNOB_COUNT; knob++) {
        if (!lasting_rank(index, seating, knob, state, slot, &entrant.ranks[knob])) {
            entrant.ranks[knob] = INFINITY;
            dynamic |= 1U << knob;
        }
    }
    if (seating->sections[dynamic] == NULL)
        seating->sections[dynamic] = find_section(index, seating, dynamic);
    section_add(seating->sections[dynamic], &entrant);
}

/* The usual cut takes a core at least. In a busy pool most partitionable slots have none left. */
static bool is_used_up(Matcher *matcher, const SlotState *state, const ResourceList *resources)
{
    for (uint32_t i = 0; resources != NULL && i < resources->count; i++) {
        const Resource *resource = &resources->items[i];
        if (name_equal(resource->name, NAME("Cpus")))
            return ad_lookup(state->slot->ad, resource->consumption) == NULL &&
                   !amount_fits(1, amount_left(matcher, state, resource->name));
    }
    return false;
}

static void seat_slot(Index *index, const SlotState *state)
{
    Matcher *matcher = index->matcher;
    const SlotFamily *family = slot_entry(state->slot)->family;
    if (state->removed || (family->resources != NULL && family->resources->count > MAX_SLOT_RESOURCES))
        return;
    if (is_used_up(matcher, state, family->resources) ||
        (matcher->screen != NULL && screen_bars_slot(matcher->screen, state->slot)))
        return;
    Seat *seats = index->seats[state - matcher->states].seats;
    const Viewpoint slot = {.scope = slot_scope(matcher, state, matcher->slot_figures), .side = SIDE_SLOT};
    take_seat(index, state, &slot, family->occupied ? OFFER_RANK_PREEMPTION : OFFER_FREE, &seats[0]);
    if (family->occupied && matcher->may_offer[OFFER_PRIORITY_PREEMPTION])
        take_seat(index, state, &slot, OFFER_PRIORITY_PREEMPTION, &seats[1]);
}

void index_seat_slots(Index *index)
{
    const Matcher *matcher = index->matcher;
    guint count = matcher->pool->offering->len;
    for (guint i = 0; i < count; i++) {
        if (i + PREFETCH_DISTANCE < count)
            prefetch_ad(matcher->states[i + PREFETCH_DISTANCE].slot->ad);
        seat_slot(index, &matcher->states[i]);
    }
    for (guint i = 0; i < index->sections->len; i++)
        section_build(index->sections->pdata[i]);
    index->built = true;
}

void index_note_change(Index *index, const SlotState *state)
{
    SlotSeats *seats = &index->seats[state - index->matcher->states];
    if (!seats->changed)
        g_ptr_array_add(index->changed, (void *)state);
    seats->changed = true;
}

void index_reseat_changed(Index *index)
{
    for (guint i = 0; i < index->changed->len; i++) {
        const SlotState *state = index->changed->pdata[i];
        SlotSeats *seats = &index->seats[state - index->matcher->states];
        seats->changed = false;
        section_remove(&seats->seats[0]);
        section_remove(&seats->seats[1]);
        seat_slot(index, state);
    }
    g_ptr_array_set_size(index->changed, 0);
}
