#include "negotiator/match/index/formula.h"

enum {
    MAX_FORMULA_STEPS = 32,
    /* Making one costs about as much as so many evaluations. */
    WORTH_A_FORMULA = 8,
    /* Comparing longer strings counts towards the evaluator's limits. */
    LONG_STRING = 256,
};

static const Variables OTHER_VARIABLES = UINT64_C(1) << MAX_SLOT_RESOURCES;

typedef enum {
    STEP_LITERAL,
    STEP_ATTRIBUTE,    /* one of the slot's that is a literal, or absent */
    STEP_EVALUATE,     /* any other part that no cut changes */
    STEP_APPLY,        /* an operator, on the step `left` and the one before this */
    STEP_IS_UNDEFINED, /* of the step before this */
    STEP_CHOOSE,       /* by the step `condition`, between `left` and the one before this */
} StepKind;

typedef struct {
    uint8_t kind, op, left, condition;
    union {
        const Name *name;
        const Expr *expr;
    };
    Value value; /* when it was last run */
} Step;

/* Places among the steps, in order. */
typedef struct {
    uint8_t count;
    uint8_t of[MAX_FORMULA_STEPS];
} StepList;

typedef struct Steps {
    const Ad *slot;    /* for which all have their values; or NULL */
    StepList per_slot; /* all but the literals */
    StepList per_cut;  /* those that a cut can change */
    uint32_t count;
    Step items[];
} Steps;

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

static Variables variables_in(PartialEvaluator *partial, const SlotClass *slot_class, const Expr *expr)
{
    if (slot_class->resources == NULL || expr_kind(expr) == EXPR_LITERAL)
        return 0;
    references_start(&partial->refs, slot_class->signature->ad);
    references_add_expr(&partial->refs, expr, FOLLOW_BOTH_ADS);
    return variables_reached(partial, slot_class, &partial->refs);
}

void formula_find_variables(PartialEvaluator *partial, Formula *formula, const SlotClass *slot_class)
{
    formula->variables = variables_in(partial, slot_class, formula->expr);
    formula->knows_variables = true;
}

static bool is_small(Value value)
{
    return value.type != VALUE_STRING || value.length < LONG_STRING;
}

typedef struct {
    PartialEvaluator *partial;
    const SlotClass *slot_class;
    uint32_t count;
    Step steps[MAX_FORMULA_STEPS];
    bool varies[MAX_FORMULA_STEPS];
} FormulaDraft;

static bool add_step(FormulaDraft *draft, Step step, bool varies)
{
    if (draft->count == MAX_FORMULA_STEPS)
        return false;
    draft->varies[draft->count] = varies;
    draft->steps[draft->count++] = step;
    return true;
}

static Step step_on_operands(const Expr *expr)
{
    if (expr_kind(expr) == EXPR_BINARY)
        return (Step){STEP_APPLY, .op = expr_operator(expr)};
    if (is_conditional(expr))
        return (Step){.kind = STEP_CHOOSE};
    return (Step){.kind = is_call_of_is_undefined(expr) ? STEP_IS_UNDEFINED : STEP_EVALUATE};
}

static bool add_part(FormulaDraft *draft, const Expr *expr);

/* The operands of what varies may be any parts. Those of the rest must be arithmetic too, since one call of
 * the evaluator costs less than two. */
static bool add_arithmetic(FormulaDraft *draft, const Expr *expr, bool varies)
{
    expr = without_parentheses(expr);
    if (expr_kind(expr) == EXPR_LITERAL)
        return is_small(expr_literal(expr)) &&
               add_step(draft, (Step){STEP_LITERAL, .value = expr_literal(expr)}, false);
    const Ad *ad = draft->slot_class->signature->ad;
    ReferenceKind reference = reference_kind(expr, ad);
    if (reference == REFERS_MY || reference == REFERS_UNSCOPED)
        return !name_is_special(expr_name(expr)) && (varies || own_definition(expr, ad) == NULL) &&
               add_step(draft, (Step){STEP_ATTRIBUTE, .name = expr_name(expr)}, varies);
    Step step = step_on_operands(expr);
    if (step.kind == STEP_EVALUATE || expr_depth(expr) > MAX_FORMULA_STEPS)
        return false;
    for (size_t i = 0; i < expr_child_count(expr); i++) {
        step.condition = step.left;
        step.left = (uint8_t)(draft->count - 1);
        if (!(varies ? add_part(draft, expr_child(expr, i))
                     : add_arithmetic(draft, expr_child(expr, i), false)))
            return false;
    }
    return add_step(draft, step, varies);
}

static bool add_part(FormulaDraft *draft, const Expr *expr)
{
    uint32_t start = draft->count;
    bool varies = variables_in(draft->partial, draft->slot_class, expr) != 0;
    if (add_arithmetic(draft, expr, varies))
        return true;
    draft->count = start;
    return !varies && add_step(draft, (Step){STEP_EVALUATE, .expr = expr}, false);
}

static Steps *steps_new(PartialEvaluator *partial, const SlotClass *slot_class, const Expr *expr)
{
    FormulaDraft draft = {.partial = partial, .slot_class = slot_class};
    if (!add_part(&draft, expr) || (draft.count == 1 && draft.steps[0].kind == STEP_EVALUATE))
        return NULL;
    Steps *steps = intern_allocate(&partial->store, sizeof *steps + draft.count * sizeof(Step));
    steps->count = draft.count;
    for (uint32_t i = 0; i < draft.count; i++) {
        steps->items[i] = draft.steps[i];
        if (draft.steps[i].kind != STEP_LITERAL)
            steps->per_slot.of[steps->per_slot.count++] = (uint8_t)i;
        if (draft.varies[i])
            steps->per_cut.of[steps->per_cut.count++] = (uint8_t)i;
    }
    return steps;
}

static void make_steps(PartialEvaluator *partial, Formula *formula, const SlotClass *slot_class)
{
    formula->steps = steps_new(partial, slot_class, formula->expr);
    const Step *items = formula->steps != NULL && formula->steps->count == 3 ? formula->steps->items : NULL;
    if (items != NULL && items[0].kind == STEP_ATTRIBUTE && items[1].kind == STEP_LITERAL &&
        items[1].value.type == VALUE_INTEGER && items[2].op == OP_GREATER) {
        formula->bounded = items[0].name;
        formula->bound = items[1].value.integer;
    }
}

static bool evaluate_part(PartialEvaluator *partial, const Expr *expr, const Scope *slot, Value *value)
{
    Atom atom = partial_evaluate(partial, expr, slot, NULL);
    if (atom.type == LANE_BOXED)
        *value = expr_literal(atom.cell.box);
    else if (atom.type == LANE_REAL)
        *value = value_real(atom.cell.number);
    else
        *value = (Value){.type = (ValueType)atom.type, .integer = (int64_t)atom.cell.number};
    return atom.type != LANE_UNRESOLVED && is_small(*value) && !partial->near_limits;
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

static Value value_choose(Value condition, Value if_true, Value if_false)
{
    Value truth = value_apply(OP_AND, condition, value_boolean(true));
    return truth.type != VALUE_BOOLEAN ? truth : truth.integer ? if_true : if_false;
}

static bool run_steps(PartialEvaluator *partial, Step *items, const StepList *list, const Scope *slot)
{
    for (const uint8_t *place = list->of, *end = place + list->count; place < end; place++) {
        Step *step = &items[*place];
        if (step->kind == STEP_APPLY)
            step->value = value_apply(step->op, items[step->left].value, step[-1].value);
        else if (step->kind == STEP_IS_UNDEFINED)
            step->value = value_boolean(step[-1].value.type == VALUE_UNDEFINED);
        else if (step->kind == STEP_CHOOSE)
            step->value = value_choose(items[step->condition].value, items[step->left].value, step[-1].value);
        else if (step->kind == STEP_ATTRIBUTE ? !find_attribute(slot, step->name, &step->value)
                                              : !evaluate_part(partial, step->expr, slot, &step->value))
            return false;
    }
    return true;
}

void formula_forget_slot(Formula *formula)
{
    if (formula->steps != NULL)
        formula->steps->slot = NULL;
}

Atom formula_evaluate(PartialEvaluator *partial, Formula *formula, const SlotState *state, const Scope *slot)
{
    const SlotClass *slot_class = state->slot->slot_class;
    if (G_UNLIKELY(formula->steps == NULL && ++formula->uses == WORTH_A_FORMULA))
        make_steps(partial, formula, slot_class);
    Steps *steps = formula->steps;
    if (steps != NULL && !partial->near_limits) {
        bool was_cut = steps->slot == slot->ad && state->changed_count > 0 && slot_class->resources != NULL;
        bool has_value = run_steps(partial, steps->items, was_cut ? &steps->per_cut : &steps->per_slot, slot);
        steps->slot = has_value ? slot->ad : NULL;
        Atom atom = has_value ? atom_of_plain(steps->items[steps->count - 1].value) : ATOM_UNRESOLVED;
        if (atom.type != LANE_UNRESOLVED)
            return atom;
    }
    return partial_evaluate(partial, formula->expr, slot, NULL);
}
