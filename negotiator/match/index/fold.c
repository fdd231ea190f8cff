#include "negotiator/match/index/fold.h"

#include <string.h>

enum {
    MAX_TERMS = 4096,
    MAX_DEPTH = 600,
    MAX_REFERENCE_DEPTH = 24,
    /* For all the expressions of one ad, since references can multiply them. */
    MAX_STEPS = 20000,
    TERM_WORDS = sizeof(Term) / sizeof(uintptr_t),
    KEY_HEAD_WORDS = 2,
};

struct Folder {
    Sides *sides;
    InternStore *store;
    Side side;
    const Ad *ad;
    const SlotFamily *family;
    GPtrArray *gates;
    GArray *clauses;
    unsigned steps, depth, reference_depth;
    bool too_large;
    uint32_t count;
    const Expr *exprs[MAX_TERMS];
    struct {
        uintptr_t head[KEY_HEAD_WORDS];
        Term terms[MAX_TERMS];
    } key;
};

Folder *folder_new(Sides *sides)
{
    Folder *folder = g_new(Folder, 1);
    folder->sides = sides;
    folder->gates = g_ptr_array_new();
    folder->clauses = g_array_new(FALSE, FALSE, sizeof(Folded));
    folder->depth = folder->reference_depth = 0;
    return folder;
}

void folder_free(Folder *folder)
{
    g_ptr_array_unref(folder->gates);
    g_array_unref(folder->clauses);
    g_free(folder);
}

void folder_start_job(Folder *folder, const Ad *job, InternStore *store)
{
    folder->store = store;
    folder->side = SIDE_JOB;
    folder->ad = job;
    folder->family = NULL;
    folder->steps = 0;
}

void folder_start_family(Folder *folder, const SlotFamily *family, InternStore *store)
{
    folder_start_job(folder, family->closure->ad, store);
    folder->side = SIDE_SLOT;
    folder->family = family;
}

static uint32_t emit(Folder *folder, TermKind kind, const void *operand, const Expr *expr)
{
    if (folder->count == MAX_TERMS) {
        folder->too_large = true;
        folder->count--;
    }
    folder->key.terms[folder->count] = (Term){.kind = kind, .size = 1, .constant = operand};
    folder->exprs[folder->count] = expr;
    return folder->count++;
}

/* Each of the fold_ functions emits a term for the expression, and returns whether it reads the ad alone. */
static bool fold(Folder *folder, const Expr *expr);

static bool emit_own(Folder *folder, const Expr *expr)
{
    if (expr_kind(expr) == EXPR_LITERAL && expr_literal(expr).type <= VALUE_BOOLEAN)
        emit(folder, TERM_CONSTANT, expr, NULL);
    else
        emit(folder, TERM_HOLE, NULL, expr);
    return true;
}

static bool emit_attribute(Folder *folder, Side side, const Name *name)
{
    emit(folder, side == SIDE_JOB ? TERM_JOB_ATTRIBUTE : TERM_SLOT_ATTRIBUTE, name->key, NULL);
    return false;
}

static bool emit_unsure(Folder *folder)
{
    emit(folder, TERM_UNSURE, NULL, NULL);
    return false;
}

static bool other_side_has(const Folder *folder, const Name *name)
{
    return side_has(folder->sides, other_side(folder->side), name);
}

static unsigned own_figure(const Folder *folder, const Name *name)
{
    if (folder->side == SIDE_JOB)
        return figure_bit(name) & FIGURES_OF_JOB;
    return folder->family->occupied ? figure_bit(name) & FIGURES_OF_SLOT : 0;
}

/* Whether the cycle may put a value in front of the ad's own. */
static bool may_be_overridden(const Folder *folder, const Name *name)
{
    if (folder->side == SIDE_JOB)
        return g_str_has_prefix(name->key->text, "request");
    const ResourceList *resources = folder->family->resources;
    for (uint32_t i = 0; resources != NULL && i < resources->count; i++)
        if (name_equal(resources->items[i].name, name))
            return true;
    return policy_varies(folder->sides->matcher->policy, name);
}

static bool reach_reads_own_ad_alone(const Folder *folder, const References *refs)
{
    if (references_are_unbounded(refs) || (refs->traits & EXPR_READS_RANDOM))
        return false;
    for (uint32_t i = 0; i < refs->target_count; i++)
        if (other_side_has(folder, refs->targets[i].name))
            return false;
    for (uint32_t i = 0; i < refs->lookup_count; i++)
        if (own_figure(folder, refs->lookups[i].name) & FIGURES_OF_SLOT_USAGE)
            return false;
    return true;
}

static const NameSet *shared_names(Folder *folder, const References *refs)
{
    g_autofree uintptr_t *key = g_new(uintptr_t, refs->lookup_count + 1);
    uint32_t count = 0;
    key[0] = KEY_NAMES;
    for (uint32_t i = 0; i < refs->lookup_count; i++)
        if (other_side_has(folder, refs->lookups[i].name))
            key[++count] = (uintptr_t)refs->lookups[i].name;
    bool is_new = false;
    NameSet *set =
        intern_record(&folder->sides->store, key, count + 1, sizeof *set + count * sizeof(Name *), &is_new);
    set->count = count;
    memcpy(set->names, key + 1, count * sizeof(Name *));
    return set;
}

static bool fold_opaque(Folder *folder, const Expr *expr)
{
    if (!(expr_traits(expr) & (EXPR_READS_NAMES | EXPR_READS_RANDOM)))
        return emit_own(folder, expr);
    References *refs = &folder->sides->refs;
    references_start(refs, folder->ad);
    references_add_expr(refs, expr, FOLLOW_PLAIN);
    if (reach_reads_own_ad_alone(folder, refs))
        return emit_own(folder, expr);
    references_start(refs, folder->ad);
    references_add_expr(refs, expr, FOLLOW_BOTH_ADS);
    if (refs->traits & EXPR_READS_RANDOM)
        return emit_unsure(folder);
    if (references_are_unbounded(refs))
        emit(folder, TERM_WATCHED, watched_for(folder->sides, expr, folder->side), NULL);
    else
        emit(folder, TERM_OPAQUE, shared_names(folder, refs), expr);
    return false;
}

/* A slot's attribute is one column, however many programs read it. */
static bool emit_own_attribute(Folder *folder, const Expr *reference)
{
    if (folder->side == SIDE_JOB || expr_name(reference)->is_clock)
        return emit_own(folder, reference);
    emit_attribute(folder, SIDE_SLOT, expr_name(reference));
    return true;
}

static bool fold_definition(Folder *folder, const Expr *reference, const Expr *definition)
{
    uint32_t start = folder->count;
    folder->reference_depth++;
    bool own = fold(folder, definition);
    folder->reference_depth--;
    if (!own && !may_be_overridden(folder, expr_name(reference)))
        return false;
    folder->count = start;
    return own ? emit_own(folder, reference) : emit_attribute(folder, folder->side, expr_name(reference));
}

static bool fold_reference(Folder *folder, const Expr *expr, ReferenceKind kind)
{
    const Name *name = expr_name(expr);
    if (kind != REFERS_TARGET) {
        unsigned figure = own_figure(folder, name);
        if (figure & FIGURES_OF_SLOT_USAGE)
            return emit_attribute(folder, SIDE_SLOT, name);
        const Expr *definition = ad_lookup(folder->ad, name);
        if (figure == 0 && definition != NULL && expr_kind(definition) != EXPR_LITERAL)
            return fold_definition(folder, expr, definition);
        if (figure != 0 || definition != NULL || kind == REFERS_MY || name->is_clock ||
            !other_side_has(folder, name))
            return emit_own_attribute(folder, expr);
        if (folder->side == SIDE_SLOT && may_be_overridden(folder, name))
            return emit_unsure(folder);
    }
    if (name->is_clock)
        return fold_opaque(folder, expr);
    if (!other_side_has(folder, name))
        return emit_own(folder, expr_from_value(VALUE_OF_UNDEFINED));
    return emit_attribute(folder, other_side(folder->side), name);
}

static void close_term(Folder *folder, uint32_t start, Operator op)
{
    folder->key.terms[start].op = op;
    folder->key.terms[start].size = folder->count - start;
}

static bool fold_operation(Folder *folder, const Expr *expr, TermKind kind, Operator op)
{
    uint32_t start = emit(folder, kind, NULL, NULL);
    bool own = true;
    for (size_t i = 0; i < expr_child_count(expr); i++)
        own &= fold(folder, expr_child(expr, i));
    if (own) {
        folder->count = start;
        return emit_own(folder, expr);
    }
    if (kind == TERM_BINARY && expr_child_count(expr) == 1)
        emit_own(folder, expr_from_value(VALUE_OF_UNDEFINED));
    close_term(folder, start, op);
    return false;
}

static bool fold_node(Folder *folder, const Expr *expr)
{
    ReferenceKind reference = reference_kind(expr, folder->ad);
    if (reference != REFERS_ELSEWHERE)
        return fold_reference(folder, expr, reference);
    if (expr_kind(expr) == EXPR_UNARY)
        return fold_operation(folder, expr, TERM_UNARY, expr_operator(expr));
    if (expr_kind(expr) == EXPR_BINARY)
        return fold_operation(folder, expr, TERM_BINARY, expr_operator(expr));
    if (is_conditional(expr))
        return fold_operation(folder, expr, TERM_CONDITIONAL, 0);
    if (is_call_of_is_undefined(expr))
        return fold_operation(folder, expr, TERM_BINARY, OP_IS);
    const Expr *meaning = references_spell_out(&folder->sides->refs, expr);
    return meaning != NULL ? fold(folder, meaning) : fold_opaque(folder, expr);
}

static bool fold(Folder *folder, const Expr *expr)
{
    expr = without_parentheses(expr);
    if (!(expr_traits(expr) & (EXPR_READS_NAMES | EXPR_READS_RANDOM)))
        return emit_own(folder, expr);
    if (++folder->steps > MAX_STEPS || folder->depth == MAX_DEPTH ||
        folder->reference_depth > MAX_REFERENCE_DEPTH) {
        folder->too_large = true;
        return emit_unsure(folder);
    }
    folder->depth++;
    bool own = fold_node(folder, expr);
    folder->depth--;
    return own;
}

static const Program *intern_program(Folder *folder)
{
    size_t terms_size = folder->count * sizeof(Term);
    folder->key.head[0] = KEY_PROGRAM;
    folder->key.head[1] = folder->side;
    bool is_new = false;
    Program *program = intern_record(&folder->sides->store, (const uintptr_t *)&folder->key,
                                     KEY_HEAD_WORDS + (size_t)folder->count * TERM_WORDS,
                                     sizeof *program + terms_size, &is_new);
    if (!is_new)
        return program;
    *program = (Program){.side = folder->side, .count = folder->count};
    memcpy(program->terms, folder->key.terms, terms_size);
    for (const Term *term = program->terms; term < program->terms + program->count; term++) {
        program->live |=
            term->kind == TERM_SLOT_ATTRIBUTE && (figure_bit(term->name) & FIGURES_OF_SLOT_USAGE);
        program->opaque |= term->kind == TERM_OPAQUE || term->kind == TERM_WATCHED;
    }
    return program;
}

static void begin(Folder *folder)
{
    folder->count = 0;
    folder->too_large = false;
}

static Folded finish(Folder *folder, const Expr *source, bool own)
{
    size_t size = folder->count * sizeof(Expr *);
    return (Folded){intern_program(folder), intern_enlarge(folder->store, folder->exprs, size, size), source,
                    own};
}

static bool fold_root(Folder *folder, const Expr *expr)
{
    begin(folder);
    bool own = fold(folder, expr);
    if (!folder->too_large)
        return own;
    begin(folder);
    return fold_opaque(folder, expr);
}

Folded fold_expr(Folder *folder, const Expr *expr)
{
    bool own = fold_root(folder, expr);
    return finish(folder, expr, own);
}

/* The expression that a conjunct only refers to, or NULL. */
static const Expr *definition_to_split(const Folder *folder, const Expr *expr)
{
    ReferenceKind kind = reference_kind(expr, folder->ad);
    if ((kind != REFERS_MY && kind != REFERS_UNSCOPED) || folder->reference_depth == MAX_REFERENCE_DEPTH ||
        own_figure(folder, expr_name(expr)) != 0 || may_be_overridden(folder, expr_name(expr)))
        return NULL;
    const Expr *definition = ad_lookup(folder->ad, expr_name(expr));
    return definition != NULL && expr_kind(definition) != EXPR_LITERAL ? definition : NULL;
}

void fold_add_conjuncts(Folder *folder, const Expr *expr)
{
    expr = expr != NULL ? without_parentheses(expr) : expr_from_value(VALUE_OF_UNDEFINED);
    if (expr_kind(expr) == EXPR_LITERAL && value_is_true(expr_literal(expr)))
        return;
    bool may_split = ++folder->steps < MAX_STEPS;
    const Expr *definition = may_split ? definition_to_split(folder, expr) : NULL;
    if (definition != NULL) {
        folder->reference_depth++;
        fold_add_conjuncts(folder, definition);
        folder->reference_depth--;
    } else if (may_split && expr_kind(expr) == EXPR_BINARY && expr_operator(expr) == OP_AND) {
        fold_add_conjuncts(folder, expr_child(expr, 0));
        fold_add_conjuncts(folder, expr_child(expr, 1));
    } else if (fold_root(folder, expr)) {
        g_ptr_array_add(folder->gates, (void *)expr);
    } else {
        Folded clause = finish(folder, expr, false);
        g_array_append_val(folder->clauses, clause);
    }
}

static bool fold_number(Folder *folder, const Name *name)
{
    uint32_t start = emit(folder, TERM_NUMBER, NULL, NULL);
    bool own = fold_reference(folder, sides_keep(folder->sides, expr_new_reference(name)), REFERS_MY);
    close_term(folder, start, 0);
    return own;
}

bool fold_add_rank_test(Folder *folder, Operator op)
{
    begin(folder);
    uint32_t start = emit(folder, TERM_BINARY, NULL, NULL);
    bool own = fold_number(folder, NAME("Rank"));
    own &= fold_number(folder, NAME("CurrentRank"));
    close_term(folder, start, op);
    if (folder->too_large) {
        begin(folder);
        own = emit_unsure(folder);
    }
    if (!own) {
        Folded clause = finish(folder, NULL, false);
        g_array_append_val(folder->clauses, clause);
    }
    return !own;
}

uint32_t fold_clause_count(const Folder *folder)
{
    return folder->clauses->len;
}

Conjuncts fold_conjuncts(Folder *folder)
{
    size_t gates_size = folder->gates->len * sizeof(Expr *);
    size_t clauses_size = folder->clauses->len * sizeof(Folded);
    Conjuncts conjuncts = {
        .gates = intern_enlarge(folder->store, folder->gates->pdata, gates_size, gates_size),
        .clauses = intern_enlarge(folder->store, folder->clauses->data, clauses_size, clauses_size),
        .gate_count = folder->gates->len,
        .clause_count = folder->clauses->len,
    };
    g_ptr_array_set_size(folder->gates, 0);
    g_array_set_size(folder->clauses, 0);
    return conjuncts;
}
