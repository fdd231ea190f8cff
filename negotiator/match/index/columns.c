/* Columns: one value for each slot of a section, worked out when a program first asks for its lane.
 *
 * A column has a block for each leaf. A filled lane holds the slot's present value, and the block's bounds
 * hold every filled number, though they may be wider. So a value costs one evaluation each time that its slot
 * is inserted, whatever the number of jobs. */
#include "negotiator/match/draws.h"
#include "negotiator/match/index/index-private.h"
#include "negotiator/pool/prefetch.h"

enum {
    FEW_LANES = 4,
    MOST_PREFETCHED = 8,
};

SlotColumn *column_for(Section *section, ColumnKind kind, const void *operand, uint32_t root, uint32_t term)
{
    const uintptr_t key[] = {(uintptr_t)section, kind, (uintptr_t)operand, root, term};
    SlotColumn *column = intern_record(section->store, key, G_N_ELEMENTS(key), sizeof *column);
    if (column->kind == COLUMN_NEW) {
        *column = (SlotColumn){.kind = kind, .operand = operand, .root = root, .term = term};
        column->reads_usage = kind == COLUMN_ATTRIBUTE && section->kind != OFFER_FREE &&
                              (figure_bit(operand) & FIGURES_OF_SLOT_USAGE);
    }
    return column;
}

SlotColumn *attribute_column(Section *section, const Name *key)
{
    SlotColumn **recent = &section->recent_attributes[key->hash % G_N_ELEMENTS(section->recent_attributes)];
    if (*recent == NULL || (*recent)->operand != key)
        *recent = column_for(section, COLUMN_ATTRIBUTE, key, 0, 0);
    return *recent;
}

static PartialScope scope_with(MatchIndex *index, const IndexedSlot *indexed, unsigned figures)
{
    figures = indexed->programs->kind != OFFER_FREE ? figures : 0;
    return (PartialScope){.scope = slot_scope(index->matcher, indexed->state, figures), .side = SIDE_SLOT};
}

/* NULL if it cannot be told. */
static const Expr *list_in(MatchIndex *index, const SlotColumn *column, const IndexedSlot *indexed)
{
    if (column->kind == COLUMN_EXPRESSION) {
        const PartialScope slot = scope_with(index, indexed, index->matcher->slot_figures);
        return partial_list_alone(&index->partial, column->operand, &slot);
    }
    const Scope slot = scope_with(index, indexed, 0).scope;
    const Name *name = column->operand;
    const Expr *list = name == NULL ? program_at(indexed->programs, column->root)->exprs[column->term] : NULL;
    if (list != NULL && own_definition(list, slot.ad) != NULL)
        name = expr_name(list);
    if (name == NULL)
        return list;
    if (figure_bit(name) != 0 || find_override(&slot, name) != NULL)
        return NULL;
    return ad_lookup(slot.ad, name) ?: expr_from_value(VALUE_OF_UNDEFINED);
}

static Atom list_value(const Expr *list)
{
    if (list == NULL)
        return ATOM_UNRESOLVED;
    if (list == expr_from_value(VALUE_OF_UNDEFINED))
        return (Atom){.type = LANE_UNDEFINED};
    bool is_plain = expr_kind(list) == EXPR_LIST;
    for (size_t i = 0; is_plain && i < expr_child_count(list); i++)
        is_plain = expr_kind(expr_child(list, i)) == EXPR_LITERAL;
    return is_plain ? (Atom){LANE_BOXED, {.box = list}} : ATOM_UNRESOLVED;
}

static Atom value_before(MatchIndex *index, const SlotColumn *column, const MergeStep *step)
{
    if (step->before == NULL)
        return (Atom){.type = LANE_UNDEFINED};
    const PartialScope slot = {.scope = slot_scope(index->matcher, step->before, 0), .side = SIDE_SLOT};
    return partial_attribute(&index->partial, column->operand, &slot);
}

Atom column_value(MatchIndex *index, const SlotColumn *column, const IndexedSlot *indexed)
{
    if (column->kind == COLUMN_LIST)
        return list_value(list_in(index, column->operand, indexed));
    if (column->kind == COLUMN_BEFORE)
        return value_before(index, column, (const MergeStep *)indexed->state);
    if (column->kind == COLUMN_DRAW_KEY)
        return (Atom){LANE_BOXED, {.bits = slot_draw_key(indexed->state)}};
    unsigned figures = index->matcher->slot_figures;
    PartialEvaluator *partial = &index->partial;
    const Expr *expr = NULL;
    if (column->kind == COLUMN_PARAMETER || column->kind == COLUMN_OWN_READS)
        expr = program_at(indexed->programs, column->root)->exprs[column->term];
    if (column->kind == COLUMN_PARAMETER && expr_kind(expr) == EXPR_LITERAL)
        return partial_evaluate(partial, expr, NULL, NULL);
    bool is_unchanged = indexed->state->changed_count == 0;
    if (column->kind == COLUMN_ATTRIBUTE && (figures != 0 || is_unchanged)) {
        const Expr *own = ad_lookup(indexed->state->slot->ad, column->operand);
        unsigned figure = figures != 0 ? figure_bit(column->operand) : 0;
        bool is_literal = own != NULL && expr_kind(own) == EXPR_LITERAL;
        if (figure == 0 && is_unchanged && is_literal)
            return partial_evaluate(partial, own, NULL, NULL);
        if (figure != 0 || own == NULL || is_literal)
            figures = figure;
    }
    const PartialScope slot = scope_with(index, indexed, figures);
    switch (column->kind) {
    case COLUMN_ATTRIBUTE:
        return partial_attribute(partial, column->operand, &slot);
    case COLUMN_EXPRESSION:
        return partial_evaluate_alone(partial, column->operand, &slot, true);
    case COLUMN_PARAMETER: {
        Atom atom = partial_evaluate(partial, expr, &slot.scope, NULL);
        return column->term == 0 ? atom_of_whole(atom) : atom;
    }
    default:
        return partial_reads_id(partial, &slot, expr, column->operand);
    }
}

PREFETCHER void prefetch_in_lanes(const Leaf *leaf, Mask lanes, const Name *name)
{
    while (lanes != 0)
        prefetch_attribute(leaf->lanes[take_lane(&lanes)].state->slot->ad, name);
}

/* A leaf's slots lie far apart, but most read the attributes that the first of them does. */
static void prefetch_column(MatchIndex *index, const SlotColumn *column, const Leaf *leaf, Mask lanes)
{
    if (__builtin_popcountll(lanes) < FEW_LANES)
        return;
    const IndexedSlot *first = &leaf->lanes[first_lane(lanes)];
    if (column->kind == COLUMN_ATTRIBUTE) {
        prefetch_in_lanes(leaf, lanes, column->operand);
    } else if (column->kind == COLUMN_JOB_READS) {
        const NameList *list = column->operand;
        for (uint32_t i = 0; i < MIN(list->count, MOST_PREFETCHED); i++)
            prefetch_in_lanes(leaf, lanes, list->names[i]);
    } else if (column->kind == COLUMN_PARAMETER || column->kind == COLUMN_OWN_READS) {
        References *refs = &index->partial.refs;
        references_start(refs, first->state->slot->ad);
        references_add_expr(refs, program_at(first->programs, column->root)->exprs[column->term],
                            FOLLOW_PLAIN);
        for (uint32_t i = 0; i < MIN(refs->lookup_count, MOST_PREFETCHED); i++)
            if (refs->lookups[i].expr != NULL)
                prefetch_in_lanes(leaf, lanes, refs->lookups[i].name);
    }
}

const LaneBlock *column_fill(MatchIndex *index, SlotColumn *column, const Leaf *leaf, Mask wanted)
{
    const Section *section = leaf->section;
    LaneBlock *block =
        id_table_get(&column->blocks, section->store, leaf->id, section->id_limit, sizeof *block);
    if (column->reads_usage && block->figure_changes != index->matcher->figure_changes)
        block->filled = 0;
    block->filled &= ~inserted_since(leaf, block->stamp);
    block->stamp = section->clock;
    block->figure_changes = index->matcher->figure_changes;

    Mask missing = wanted & ~block->filled;
    if (missing == 0)
        return block;
    if ((block->filled & leaf->occupied) == 0) {
        block->filled = 0;
        block->least = INFINITY;
        block->greatest = -INFINITY;
    }
    block->filled |= missing;
    block->strings &= ~missing;
    lane_types_merge(&block->types, missing, &(LaneTypes){0});
    prefetch_column(index, column, leaf, missing);
    while (missing != 0) {
        unsigned lane = take_lane(&missing);
        Atom atom = column_value(index, column, &leaf->lanes[lane]);
        lane_types_add(&block->types, lane_bit(lane), atom);
        block->cells[lane] = atom.cell;
        if (atom.type == LANE_BOXED &&
            (column->kind == COLUMN_LIST ||
             (column->kind <= COLUMN_PARAMETER && expr_literal(atom.cell.box).type == VALUE_STRING)))
            block->strings |= lane_bit(lane);
        if (atom.type >= LANE_BOOLEAN && atom.type <= LANE_REAL) {
            /* NaN passes no limit. */
            block->least = isnan(atom.cell.number) ? NAN : MIN(atom.cell.number, block->least);
            block->greatest = MAX(atom.cell.number, block->greatest);
        }
    }
    return block;
}

#ifdef CHECK_INVARIANTS
bool block_is_current(MatchIndex *index, const SlotColumn *column, const Leaf *leaf, Mask lanes)
{
    const LaneBlock *block = column->blocks.items[leaf->id];
    g_assert((lanes & ~(block->filled & leaf->occupied)) == 0);
    while (lanes != 0 && index_may_check(index, CHECK_COLUMNS)) {
        unsigned lane = take_lane(&lanes);
        Atom fresh = column_value(index, column, &leaf->lanes[lane]);
        g_assert((block->types.of[fresh.type] & lane_bit(lane)) &&
                 block->cells[lane].bits == fresh.cell.bits);
        if (numeric_lanes(&block->types) & lane_bit(lane))
            g_assert(!(fresh.cell.number < block->least) && !(fresh.cell.number > block->greatest));
    }
    return true;
}
#endif
