#include "negotiator/match/index/fold.h"

#include "negotiator/match/index/device-lists.h"
#include "negotiator/match/index/eval-texts.h"
#include "negotiator/match/risks.h"

#include <string.h>

enum {
    MAX_TERMS = 4096,
    MAX_DEPTH = 600,
    MAX_REFERENCE_DEPTH = 24,
    /* For all the expressions of one ad, since references can multiply them. */
    MAX_STEPS = 20000,
    /* Of TERM_JOB_EXPRESSION, and of TERM_SLOT_EXPRESSION, in a cycle. Each may cost a section, or a column.
     */
    MAX_EXPRESSIONS = 32,
    TERM_WORDS = sizeof(Term) / sizeof(uintptr_t),
    KEY_HEAD_WORDS = 2,
};

struct FoldState {
    PartialEvaluator *partial;
    InternStore *store;
    MatchSide side;
    const Ad *ad;
    const SlotClass *slot_class;
    GPtrArray *preconditions;
    GArray *clauses;
    unsigned steps, depth, reference_depth;
    bool too_large, may_draw;
    unsigned expression_counts[2]; /* by the side of their programs */
    uint32_t count;
    const Expr *exprs[MAX_TERMS];
    struct {
        uintptr_t head[KEY_HEAD_WORDS];
        Term terms[MAX_TERMS];
    } key;
};

FoldState *fold_state_new(PartialEvaluator *partial)
{
    FoldState *state = g_new(FoldState, 1);
    state->partial = partial;
    state->preconditions = g_ptr_array_new();
    state->clauses = g_array_new(FALSE, FALSE, sizeof(Folded));
    state->depth = state->reference_depth = 0;
    state->may_draw = false;
    state->expression_counts[SIDE_JOB] = state->expression_counts[SIDE_SLOT] = 0;
    return state;
}

void fold_state_free(FoldState *state)
{
    g_ptr_array_unref(state->preconditions);
    g_array_unref(state->clauses);
    g_free(state);
}

void fold_start_job(FoldState *state, const Ad *job, InternStore *store)
{
    state->store = store;
    state->side = SIDE_JOB;
    state->ad = job;
    state->slot_class = NULL;
    state->steps = 0;
}

void fold_start_slots(FoldState *state, const SlotClass *slot_class, InternStore *store)
{
    fold_start_job(state, slot_class->signature->ad, store);
    state->side = SIDE_SLOT;
    state->slot_class = slot_class;
}

static uint32_t emit(FoldState *state, TermKind kind, const void *operand, const Expr *expr)
{
    if (state->count == MAX_TERMS) {
        state->too_large = true;
        state->count--;
    }
    state->key.terms[state->count] = (Term){.kind = kind, .size = 1, .constant = operand};
    state->exprs[state->count] = expr;
    return state->count++;
}

/* Each of the fold_ functions emits a term for the expression, and returns whether it reads the ad alone. */
static bool fold(FoldState *state, const Expr *expr);

static bool emit_own(FoldState *state, const Expr *expr)
{
    if (expr_kind(expr) == EXPR_LITERAL && expr_literal(expr).type <= VALUE_BOOLEAN)
        emit(state, TERM_CONSTANT, expr, NULL);
    else
        emit(state, TERM_PARAMETER, NULL, expr);
    return true;
}

static bool emit_attribute(FoldState *state, MatchSide side, const Name *name)
{
    emit(state, side == SIDE_JOB ? TERM_JOB_ATTRIBUTE : TERM_SLOT_ATTRIBUTE, name->key, NULL);
    return false;
}

static bool emit_unresolved(FoldState *state)
{
    emit(state, TERM_UNRESOLVED, NULL, NULL);
    return false;
}

static bool other_side_has(const FoldState *state, const Name *name)
{
    return partial_side_has(state->partial, other_side(state->side), name);
}

static unsigned own_figure(const FoldState *state, const Name *name)
{
    if (state->side == SIDE_JOB)
        return figure_bit(name) & FIGURES_OF_JOB;
    return state->slot_class->occupied ? figure_bit(name) & FIGURES_OF_SLOT : 0;
}

/* Whether the cycle may put a value in front of the ad's own. */
static bool may_be_overridden(const FoldState *state, const Name *name)
{
    if (state->side == SIDE_JOB)
        return g_str_has_prefix(name->key->text, "request");
    const ResourceList *resources = state->slot_class->resources;
    for (uint32_t i = 0; resources != NULL && i < resources->count; i++)
        if (name_equal(resources->items[i].name, name))
            return true;
    return policy_varies(state->partial->matcher->policy, name);
}

static bool reads_own_ad_alone(const FoldState *state, const References *refs)
{
    if (references_are_unbounded(refs) || (refs->traits & EXPR_READS_RANDOM))
        return false;
    for (uint32_t i = 0; i < refs->target_count; i++)
        if (other_side_has(state, refs->targets[i].name))
            return false;
    for (uint32_t i = 0; i < refs->lookup_count; i++)
        if (own_figure(state, refs->lookups[i].name) & FIGURES_OF_SLOT_USAGE)
            return false;
    return true;
}

/* `counted` is NULL, or a name that is not among the references. */
static const NameList *shared_names(FoldState *state, const References *refs, const Name *counted)
{
    g_autofree uintptr_t *key = g_new(uintptr_t, refs->lookup_count + 3);
    uint32_t count = 0;
    key[0] = KEY_NAMES;
    for (uint32_t i = 0; i < refs->lookup_count; i++)
        if (other_side_has(state, refs->lookups[i].name))
            key[++count] = (uintptr_t)refs->lookups[i].name;
    if (counted != NULL)
        key[++count] = (uintptr_t)counted;
    key[count + 1] = counted != NULL;
    NameList *set =
        intern_record(&state->partial->store, key, count + 2, sizeof *set + count * sizeof(Name *));
    *set = (NameList){count, counted != NULL};
    memcpy(set->names, key + 1, count * sizeof(Name *));
    return set;
}

/* What the expression, whose references have just been found, may read of the other ad. */
static const NameList *names_read(FoldState *state, const Expr *expr)
{
    References *refs = &state->partial->refs;
    const Name *counted = state->side == SIDE_JOB ? counted_list_name(expr, state->ad, SIDE_JOB) : NULL;
    if (counted == NULL)
        return shared_names(state, refs, NULL);
    references_start(refs, state->ad);
    references_add_expr(refs, expr_child(expr, 0), FOLLOW_BOTH_ADS);
    for (uint32_t i = 0; i < refs->lookup_count; i++)
        if (refs->lookups[i].name == counted && other_side_has(state, counted))
            return shared_names(state, refs, NULL);
    return shared_names(state, refs, counted);
}

static void close_term(FoldState *state, uint32_t start, unsigned op)
{
    state->key.terms[start].op = op;
    state->key.terms[start].size = state->count - start;
}

/* By its form. Evaluating it tells whether the attributes that it names do the same. */
static bool reads_other_ad_alone(const FoldState *state, const Expr *expr)
{
    if (expr_traits(expr) == 0)
        return true;
    ReferenceKind reference = reference_kind(expr, state->ad);
    if (reference == REFERS_UNSCOPED)
        return !partial_side_has(state->partial, state->side, expr_name(expr)) &&
               !may_be_overridden(state, expr_name(expr));
    if (reference != REFERS_ELSEWHERE)
        return reference == REFERS_TARGET;
    ExprKind kind = expr_kind(expr);
    bool alone = kind == EXPR_CALL ? expr_call_is_strict(expr) || is_conditional(expr)
                                   : kind >= EXPR_SUBSCRIPT && kind <= EXPR_LIST;
    for (size_t i = 0; alone && i < expr_child_count(expr); i++)
        alone = reads_other_ad_alone(state, expr_child(expr, i));
    return alone;
}

static bool has_room_for_expression(FoldState *state, const Expr *canonical)
{
    const uintptr_t key[] = {KEY_EXPRESSION + state->side, (uintptr_t)canonical};
    bool *is_counted = intern_record(&state->partial->store, key, G_N_ELEMENTS(key), sizeof *is_counted);
    if (!*is_counted && state->expression_counts[state->side] < MAX_EXPRESSIONS) {
        state->expression_counts[state->side]++;
        *is_counted = true;
    }
    return *is_counted;
}

/* For what is compared, or reckoned with. If it reads only the other ad, it is worked out once for each of
 * those, as an attribute is. That includes ads that it will never meet, so it must not be risky. */
static bool fold_operand(FoldState *state, const Expr *expr)
{
    uint32_t start = state->count;
    bool own = fold(state, expr);
    if (state->count != start + 1 || state->key.terms[start].kind != TERM_OPAQUE)
        return own;
    const Expr *opaque = state->exprs[start];
    if (!reads_other_ad_alone(state, opaque) || expr_is_risky(opaque, NULL))
        return false;
    const Expr *canonical = partial_canonical(state->partial, opaque);
    if (has_room_for_expression(state, canonical)) {
        state->count = start;
        emit(state, state->side == SIDE_JOB ? TERM_SLOT_EXPRESSION : TERM_JOB_EXPRESSION, canonical, NULL);
    }
    return false;
}

static OpaqueCall call_of(const Expr *expr)
{
    size_t count = expr_kind(expr) == EXPR_CALL ? expr_child_count(expr) : 0;
    if (count != 2 && (count != 3 || expr_kind(expr_child(expr, 2)) != EXPR_LITERAL ||
                       expr_literal(expr_child(expr, 2)).type != VALUE_STRING))
        return CALLS_ANYTHING;
    const Name *name = expr_name(expr);
    if (name_equal(name, NAME("stringListMember")) || name_equal(name, NAME("stringListIMember")))
        return CALLS_STRING_LIST_MEMBER;
    if (name_equal(name, NAME("stringListSubsetMatch")) || name_equal(name, NAME("stringListISubsetMatch")))
        return CALLS_STRING_LIST_SUBSET;
    if (name_equal(name, NAME("regexp")))
        return CALLS_REGEXP;
    if (name_equal(name, NAME("stringListsIntersect")) && count == 2)
        return CALLS_STRING_LISTS_INTERSECT;
    bool is_member = name_equal(name, NAME("member")) || name_equal(name, NAME("identicalMember"));
    return is_member && count == 2 ? CALLS_MEMBER : CALLS_ANYTHING;
}

/* Gives the opaque term that was just emitted its operands, if it is a test that can be looked up. */
static void fold_test(FoldState *state, const Expr *expr)
{
    OpaqueCall call = call_of(expr);
    uint32_t start = state->count - 1;
    bool plain = call != CALLS_ANYTHING;
    for (uint32_t i = 0; plain && i < 2; i++) {
        fold_operand(state, expr_child(expr, i));
        plain = state->count == start + 2 + i && state->key.terms[start + 1 + i].kind <= TERM_SLOT_ATTRIBUTE;
        /* The job must be the one with the pattern. */
        if (plain && call == CALLS_REGEXP)
            plain = term_is_from_job(&(Program){.side = state->side}, &state->key.terms[start + 1]);
    }
    if (plain && expr_child_count(expr) == 3)
        emit(state, TERM_CONSTANT, partial_canonical(state->partial, expr_child(expr, 2)), NULL);
    if (plain)
        close_term(state, start, call);
    else
        state->count = start + 1;
}

/* NULL unless it is a call of random() that gives a plain number below a literal. */
static const Expr *bound_of_draw(const FoldState *state, const Expr *expr)
{
    if (expr_kind(expr) != EXPR_CALL || !name_equal(expr_name(expr), NAME("random")) ||
        expr_child_count(expr) > 1)
        return NULL;
    const Expr *bound = expr_child_count(expr) > 0
                            ? partial_canonical(state->partial, expr_child(expr, 0))
                            : partial_keep(state->partial, expr_from_value(value_real(1)));
    Atom atom = expr_kind(bound) == EXPR_LITERAL ? atom_of_plain(expr_literal(bound)) : ATOM_UNRESOLVED;
    return (atom.type == LANE_INTEGER || atom.type == LANE_REAL) && atom.cell.number > 0 &&
                   isfinite(atom.cell.number)
               ? bound
               : NULL;
}

static bool fold_chance(FoldState *state, const Expr *expr)
{
    const Expr *bound = state->may_draw ? bound_of_draw(state, expr) : NULL;
    if (bound == NULL)
        return emit_unresolved(state);
    /* Whatever else draws is unresolved, and so then is any lane that evaluates it. */
    state->may_draw = false;
    emit(state, TERM_DRAW, bound, NULL);
    return false;
}

static bool fold_opaque(FoldState *state, const Expr *expr)
{
    if (!(expr_traits(expr) & (EXPR_READS_NAMES | EXPR_READS_RANDOM)))
        return emit_own(state, expr);
    References *refs = &state->partial->refs;
    references_start(refs, state->ad);
    references_add_expr(refs, expr, FOLLOW_PLAIN);
    if (reads_own_ad_alone(state, refs))
        return emit_own(state, expr);
    references_start(refs, state->ad);
    references_add_expr(refs, expr, FOLLOW_BOTH_ADS);
    if (refs->traits & EXPR_READS_RANDOM)
        return fold_chance(state, expr);
    if (references_are_unbounded(refs)) {
        emit(state, TERM_TRACED, traced_expr_for(state->partial, expr, state->side), NULL);
    } else {
        emit(state, TERM_OPAQUE, names_read(state, expr), expr);
        fold_test(state, expr);
    }
    return false;
}

/* A slot's attribute is one column, however many programs read it. */
static bool emit_own_attribute(FoldState *state, const Expr *reference)
{
    if (state->side == SIDE_JOB || expr_name(reference)->is_clock)
        return emit_own(state, reference);
    emit_attribute(state, SIDE_SLOT, expr_name(reference));
    return true;
}

static bool fold_definition(FoldState *state, const Expr *reference, const Expr *definition)
{
    uint32_t start = state->count;
    state->reference_depth++;
    bool own = fold(state, definition);
    state->reference_depth--;
    if (!own && !may_be_overridden(state, expr_name(reference)))
        return false;
    state->count = start;
    return own ? emit_own(state, reference) : emit_attribute(state, state->side, expr_name(reference));
}

static bool fold_reference(FoldState *state, const Expr *expr, ReferenceKind kind)
{
    const Name *name = expr_name(expr);
    if (kind != REFERS_TARGET) {
        unsigned figure = own_figure(state, name);
        if (figure & FIGURES_OF_SLOT_USAGE)
            return emit_attribute(state, SIDE_SLOT, name);
        const Expr *definition = ad_lookup(state->ad, name);
        if (figure == 0 && definition != NULL && expr_kind(definition) != EXPR_LITERAL)
            return fold_definition(state, expr, definition);
        if (figure != 0 || definition != NULL || kind == REFERS_MY || name->is_clock ||
            !other_side_has(state, name))
            return emit_own_attribute(state, expr);
        if (state->side == SIDE_SLOT && may_be_overridden(state, name))
            return emit_unresolved(state);
    }
    if (name->is_clock)
        return fold_opaque(state, expr);
    if (!other_side_has(state, name))
        return emit_own(state, expr_from_value(VALUE_OF_UNDEFINED));
    return emit_attribute(state, other_side(state->side), name);
}

static bool fold_operation(FoldState *state, const Expr *expr, TermKind kind, Operator op)
{
    uint32_t start = emit(state, kind, NULL, NULL);
    bool own = true;
    for (size_t i = 0; i < expr_child_count(expr); i++)
        own &= (kind == TERM_BINARY && op <= OP_ISNT ? fold_operand : fold)(state, expr_child(expr, i));
    if (own) {
        state->count = start;
        return emit_own(state, expr);
    }
    if (kind == TERM_BINARY && expr_child_count(expr) == 1)
        emit_own(state, expr_from_value(VALUE_OF_UNDEFINED));
    close_term(state, start, op);
    return false;
}

static bool fold_node(FoldState *state, const Expr *expr)
{
    ReferenceKind reference = reference_kind(expr, state->ad);
    if (reference != REFERS_ELSEWHERE)
        return fold_reference(state, expr, reference);
    if (expr_kind(expr) == EXPR_UNARY)
        return fold_operation(state, expr, TERM_UNARY, expr_operator(expr));
    if (expr_kind(expr) == EXPR_BINARY)
        return fold_operation(state, expr, TERM_BINARY, expr_operator(expr));
    if (is_conditional(expr))
        return fold_operation(state, expr, TERM_CONDITIONAL, 0);
    if (is_call_of_is_undefined(expr))
        return fold_operation(state, expr, TERM_BINARY, OP_IS);
    const Expr *meaning = references_spell_out(&state->partial->refs, expr);
    if (meaning == NULL && state->side == SIDE_JOB && is_call_of_eval(expr))
        meaning = job_eval_meaning(state->partial, expr, state->ad);
    return meaning != NULL ? fold(state, meaning) : fold_opaque(state, expr);
}

static bool fold(FoldState *state, const Expr *expr)
{
    expr = without_parentheses(expr);
    if (!(expr_traits(expr) & (EXPR_READS_NAMES | EXPR_READS_RANDOM)))
        return emit_own(state, expr);
    if (++state->steps > MAX_STEPS || state->depth == MAX_DEPTH ||
        state->reference_depth > MAX_REFERENCE_DEPTH) {
        state->too_large = true;
        return emit_unresolved(state);
    }
    state->depth++;
    bool own = fold_node(state, expr);
    state->depth--;
    return own;
}

static const Program *intern_program(FoldState *state)
{
    size_t terms_size = state->count * sizeof(Term);
    state->key.head[0] = KEY_PROGRAM;
    state->key.head[1] = state->side;
    Program *program =
        intern_record(&state->partial->store, (const uintptr_t *)&state->key,
                      KEY_HEAD_WORDS + (size_t)state->count * TERM_WORDS, sizeof *program + terms_size);
    if (program->count > 0)
        return program;
    *program = (Program){.side = state->side, .count = state->count};
    memcpy(program->terms, state->key.terms, terms_size);
    for (const Term *term = program->terms; term < program->terms + program->count; term++) {
        program->reads_usage |=
            term->kind == TERM_SLOT_ATTRIBUTE && (figure_bit(term->name) & FIGURES_OF_SLOT_USAGE);
        program->opaque |= term->kind == TERM_OPAQUE || term->kind == TERM_TRACED;
    }
    return program;
}

static void begin(FoldState *state)
{
    state->count = 0;
    state->too_large = false;
}

static Folded finish(FoldState *state, const Expr *source, bool own)
{
    size_t size = state->count * sizeof(Expr *);
    return (Folded){intern_program(state), intern_enlarge(state->store, state->exprs, size, size), source,
                    own};
}

static bool fold_root(FoldState *state, const Expr *expr)
{
    begin(state);
    bool own = fold(state, expr);
    if (!state->too_large)
        return own;
    begin(state);
    return fold_opaque(state, expr);
}

Folded fold_expr(FoldState *state, const Expr *expr)
{
    bool own = fold_root(state, expr);
    return finish(state, expr, own);
}

Folded fold_rank(FoldState *state, const Expr *expr)
{
    state->may_draw = true;
    Folded folded = fold_expr(state, expr);
    state->may_draw = false;
    return folded;
}

/* The expression that a conjunct only refers to, or NULL. */
static const Expr *definition_to_split(const FoldState *state, const Expr *expr)
{
    const Expr *definition = own_definition(expr, state->ad);
    if (definition == NULL || state->reference_depth == MAX_REFERENCE_DEPTH ||
        own_figure(state, expr_name(expr)) != 0 || may_be_overridden(state, expr_name(expr)))
        return NULL;
    return definition;
}

void fold_add_conjuncts(FoldState *state, const Expr *expr)
{
    expr = expr != NULL ? without_parentheses(expr) : expr_from_value(VALUE_OF_UNDEFINED);
    if (expr_kind(expr) == EXPR_LITERAL && value_is_true(expr_literal(expr)))
        return;
    bool may_split = ++state->steps < MAX_STEPS;
    const Expr *definition = may_split ? definition_to_split(state, expr) : NULL;
    if (definition != NULL) {
        state->reference_depth++;
        fold_add_conjuncts(state, definition);
        state->reference_depth--;
    } else if (may_split && expr_kind(expr) == EXPR_BINARY && expr_operator(expr) == OP_AND) {
        fold_add_conjuncts(state, expr_child(expr, 0));
        fold_add_conjuncts(state, expr_child(expr, 1));
    } else if (fold_root(state, expr)) {
        g_ptr_array_add(state->preconditions, (void *)expr);
    } else {
        Folded clause = finish(state, expr, false);
        g_array_append_val(state->clauses, clause);
    }
}

static bool fold_number(FoldState *state, const Name *name)
{
    uint32_t start = emit(state, TERM_NUMBER, NULL, NULL);
    bool own = fold_reference(state, partial_keep(state->partial, expr_new_reference(name)), REFERS_MY);
    close_term(state, start, 0);
    return own;
}

bool fold_add_rank_test(FoldState *state, Operator op)
{
    begin(state);
    uint32_t start = emit(state, TERM_BINARY, NULL, NULL);
    bool own = fold_number(state, NAME("Rank"));
    own &= fold_number(state, NAME("CurrentRank"));
    close_term(state, start, op);
    if (state->too_large) {
        begin(state);
        own = emit_unresolved(state);
    }
    if (!own) {
        Folded clause = finish(state, NULL, false);
        g_array_append_val(state->clauses, clause);
    }
    return !own;
}

uint32_t fold_clause_count(const FoldState *state)
{
    return state->clauses->len;
}

Conjuncts fold_conjuncts(FoldState *state)
{
    size_t gates_size = state->preconditions->len * sizeof(Expr *);
    size_t clauses_size = state->clauses->len * sizeof(Folded);
    Conjuncts conjuncts = {
        .preconditions = intern_enlarge(state->store, state->preconditions->pdata, gates_size, gates_size),
        .clauses = intern_enlarge(state->store, state->clauses->data, clauses_size, clauses_size),
        .precondition_count = state->preconditions->len,
        .clause_count = state->clauses->len,
    };
    g_ptr_array_set_size(state->preconditions, 0);
    g_array_set_size(state->clauses, 0);
    return conjuncts;
}
