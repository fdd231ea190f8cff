#include "negotiator/match/index/formula.h"

#include "negotiator/pool/hash.h"

enum {
    MAX_FORMULA_STEPS = 32,
    KNOWN_FORMULAS = 256,
    /* Making one costs about as much as so many evaluations. */
    WORTH_A_FORMULA = 8,
    /* Comparing longer strings counts towards the evaluator's limits. */
    LONG_STRING = 256,
};

static const Variables OTHER_VARIABLES = UINT64_C(1) << MAX_SLOT_RESOURCES;

typedef enum {
    STEP_FIXED,     /* pushes a part that no cut changes */
    STEP_ATTRIBUTE, /* pushes one of the slot's */
    STEP_APPLY,     /* replaces the top two by the result of an operator */
} StepKind;

typedef struct {
    StepKind kind;
    const Expr *expr;
    Value value; /* of a fixed part, for the formula's slot */
} Step;

typedef struct {
    const Ad *slot;
    bool has_values;
    uint32_t count;
    Step steps[];
} Formula;

typedef struct KnownFormula {
    const SlotClass *slot_class;
    const Expr *expr;
    bool for_cut_slots;
    uint32_t uses;
    Formula *formula; /* NULL if it is not yet worth making, or the expression is no such arithmetic */
} KnownFormula;

static Variables resource_bit(const SlotClass *slot_class, const Name *name)
{
    for (uint32_t i = 0; i < slot_class->resources->count; i++)
        if (name_equal(slot_class->resources->items[i].name, name))
            return (Variables)1 << i;
    return 0;
}

Variables variables_changed(const SlotState *state)
{
    Variables changed = 0;
    for (uint32_t i = 0; i < state->changed_count; i++)
        changed |= resource_bit(state->slot->slot_class, state->changed[i].name) ?: OTHER_VARIABLES;
    return changed;
}

Variables variables_reached(const PartialEvaluator *partial, const SlotClass *slot_class,
                            const References *refs)
{
    Variables reached = references_are_unbounded(refs) ? UINT64_MAX : 0;
    for (const Lookup *lookup = refs->lookups; lookup < refs->lookups + refs->lookup_count; lookup++)
        reached |= resource_bit(slot_class, lookup->name) |
                   (policy_varies(partial->matcher->policy, lookup->name) ? OTHER_VARIABLES : 0);
    return reached;
}

typedef struct {
    PartialEvaluator *partial;
    const SlotClass *slot_class;
    bool for_cut_slots;
    uint32_t begun, count;
    Step steps[MAX_FORMULA_STEPS];
} FormulaDraft;

static bool is_fixed(const FormulaDraft *draft, const Expr *expr)
{
    if (!draft->for_cut_slots)
        return expr_kind(expr) == EXPR_LITERAL;
    References *refs = &draft->partial->refs;
    references_start(refs, draft->slot_class->signature->ad);
    references_add_expr(refs, expr, FOLLOW_BOTH_ADS);
    return variables_reached(draft->partial, draft->slot_class, refs) == 0;
}

static bool add_steps(FormulaDraft *draft, const Expr *expr)
{
    if (draft->begun++ == MAX_FORMULA_STEPS)
        return false;
    expr = without_parentheses(expr);
    const Ad *ad = draft->slot_class->signature->ad;
    ReferenceKind reference = reference_kind(expr, ad);
    StepKind kind = STEP_APPLY;
    if (is_fixed(draft, expr))
        kind = STEP_FIXED;
    else if (reference == REFERS_MY || reference == REFERS_UNSCOPED)
        kind = STEP_ATTRIBUTE;
    else if (expr_kind(expr) != EXPR_BINARY || !add_steps(draft, expr_child(expr, 0)) ||
             !add_steps(draft, expr_child(expr, 1)))
        return false;
    draft->steps[draft->count++] = (Step){.kind = kind, .expr = expr};
    return kind != STEP_ATTRIBUTE || !name_is_special(expr_name(expr));
}

static Formula *formula_new(PartialEvaluator *partial, const KnownFormula *known)
{
    FormulaDraft draft = {
        .partial = partial, .slot_class = known->slot_class, .for_cut_slots = known->for_cut_slots};
    if (!add_steps(&draft, known->expr))
        return NULL;
    Formula *formula = intern_allocate(&partial->store, sizeof *formula + draft.count * sizeof(Step));
    formula->count = draft.count;
    memcpy(formula->steps, draft.steps, draft.count * sizeof(Step));
    return formula;
}

static bool is_small(Value value)
{
    return value.type != VALUE_STRING || value.length < LONG_STRING;
}

static bool find_fixed_value(PartialEvaluator *partial, Step *step, const Scope *slot)
{
    if (expr_kind(step->expr) == EXPR_LITERAL) {
        step->value = expr_literal(step->expr);
        return is_small(step->value);
    }
    Atom atom = partial_evaluate(partial, step->expr, slot, NULL);
    if (atom.type == LANE_BOXED)
        step->value = expr_literal(atom.cell.box);
    else if (atom.type == LANE_REAL)
        step->value = value_real(atom.cell.number);
    else
        step->value = (Value){.type = (ValueType)atom.type, .integer = (int64_t)atom.cell.number};
    return atom.type != LANE_UNRESOLVED && is_small(step->value);
}

static bool find_attribute(const Scope *slot, const Name *name, Value *value)
{
    const Override *override = find_override(slot, name);
    if (override != NULL) {
        *value = override->value;
        return is_small(*value);
    }
    const Expr *own = ad_lookup(slot->ad, name);
    if (own != NULL && expr_kind(own) != EXPR_LITERAL)
        return false;
    *value = own != NULL ? expr_literal(own) : VALUE_OF_UNDEFINED;
    return is_small(*value);
}

static Atom run_steps(const Formula *formula, const Scope *slot)
{
    Value stack[MAX_FORMULA_STEPS];
    stack[0] = VALUE_OF_UNDEFINED;
    size_t height = 0;
    for (const Step *step = formula->steps; step < formula->steps + formula->count; step++) {
        if (step->kind == STEP_FIXED) {
            stack[height++] = step->value;
        } else if (step->kind == STEP_ATTRIBUTE) {
            if (!find_attribute(slot, expr_name(step->expr), &stack[height++]))
                return ATOM_UNRESOLVED;
        } else {
            g_assert(height >= 2);
            height--;
            stack[height - 1] = value_apply(expr_operator(step->expr), stack[height - 1], stack[height]);
        }
    }
    return atom_of_plain(stack[0]);
}

static bool is_for(const KnownFormula *known, const SlotClass *slot_class, const Expr *expr, bool is_cut)
{
    return known->expr == expr && known->slot_class == slot_class && known->for_cut_slots == is_cut;
}

/* Each has two places, so that a slot's few expressions seldom displace each other. */
static Formula *formula_for(PartialEvaluator *partial, const Expr *expr, const SlotState *state)
{
    if (G_UNLIKELY(partial->formulas == NULL))
        partial->formulas = intern_allocate(&partial->store, KNOWN_FORMULAS * sizeof(KnownFormula));
    const SlotClass *slot_class = state->slot->slot_class;
    bool is_cut = state->changed_count > 0 && slot_class->resources != NULL;
    size_t bucket = hash_step(expr_hash(expr), slot_class->index * 2 + is_cut) % KNOWN_FORMULAS;
    KnownFormula *known = &partial->formulas[bucket], *second = &partial->formulas[bucket ^ 1];
    if (!is_for(known, slot_class, expr, is_cut)) {
        if (!is_for(second, slot_class, expr, is_cut))
            *second = (KnownFormula){.slot_class = slot_class, .expr = expr, .for_cut_slots = is_cut};
        const KnownFormula displaced = *known;
        *known = *second;
        *second = displaced;
    }
    if (known->formula == NULL && ++known->uses == WORTH_A_FORMULA)
        known->formula = formula_new(partial, known);
    return known->formula;
}

Atom formula_evaluate(PartialEvaluator *partial, const Expr *expr, const SlotState *state, const Scope *slot)
{
    Formula *formula = expr_kind(expr) != EXPR_LITERAL ? formula_for(partial, expr, state) : NULL;
    if (formula != NULL && formula->slot != slot->ad) {
        formula->slot = slot->ad;
        formula->has_values = true;
        for (Step *step = formula->steps; step < formula->steps + formula->count; step++)
            if (step->kind == STEP_FIXED)
                formula->has_values &= find_fixed_value(partial, step, slot);
    }
    Atom atom = formula != NULL && formula->has_values && !partial->near_limits ? run_steps(formula, slot)
                                                                                : ATOM_UNRESOLVED;
    return atom.type != LANE_UNRESOLVED ? atom : partial_evaluate(partial, expr, slot, NULL);
}
