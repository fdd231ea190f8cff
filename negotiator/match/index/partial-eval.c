#include "negotiator/match/index/partial-eval.h"

#include "negotiator/pool/hash.h"

enum {
    /* Less than the evaluator's limit on references, and far less than that on work. */
    MANY_STEPS = 300
};

static const Scope nobody;

void sides_init(Sides *sides, Matcher *matcher)
{
    *sides = (Sides){
        .matcher = matcher,
        .key = g_array_new(FALSE, FALSE, sizeof(uintptr_t)),
        .exprs = g_hash_table_new_full(expr_table_hash, expr_table_equal, (GDestroyNotify)expr_unref, NULL),
    };
}

void sides_clear(Sides *sides)
{
    intern_store_clear(&sides->store);
    references_clear(&sides->refs);
    g_array_unref(sides->key);
    g_hash_table_unref(sides->exprs);
    g_clear_pointer(&sides->layouts[SIDE_JOB], g_ptr_array_unref);
    g_clear_pointer(&sides->layouts[SIDE_SLOT], g_ptr_array_unref);
}

static GPtrArray *distinct_layouts(const Pool *pool, Side side)
{
    g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
    GPtrArray *layouts = g_ptr_array_new();
    const GPtrArray *members = side == SIDE_JOB ? pool->profiles : pool->offering;
    const AdLayout *last[2] = {NULL};
    for (guint i = 0; i < members->len; i++) {
        const Ad *ad = side == SIDE_JOB ? ((const Profile *)members->pdata[i])->closure->ad
                                        : ((const Slot *)members->pdata[i])->ad;
        for (size_t level = 0; ad != NULL; ad = ad->base, level++) {
            if (ad->layout != last[level] && g_hash_table_add(seen, (void *)ad->layout))
                g_ptr_array_add(layouts, (void *)ad->layout);
            last[level] = ad->layout;
        }
    }
    return layouts;
}

static bool is_given_in_cycle(const Sides *sides, Side side, const Name *name)
{
    const Matcher *matcher = sides->matcher;
    if (side == SIDE_JOB)
        return figure_bit(name) & FIGURES_OF_JOB;
    if ((figure_bit(name) & FIGURES_OF_SLOT) && matcher->may_offer[OFFER_RANK_PREEMPTION])
        return true;
    return policy_varies(matcher->policy, name);
}

bool side_has(Sides *sides, Side side, const Name *name)
{
    bool is_new = false;
    const uintptr_t key[] = {KEY_PRESENCE + side, (uintptr_t)name->key};
    bool *has = intern_record(&sides->store, key, G_N_ELEMENTS(key), sizeof *has, &is_new);
    if (!is_new)
        return *has;
    /* Its address must not come to mean another name. */
    sides_keep(sides, expr_new_reference(name->key));
    if (sides->layouts[side] == NULL)
        sides->layouts[side] = distinct_layouts(sides->matcher->pool, side);
    *has = is_given_in_cycle(sides, side, name);
    for (guint i = 0; !*has && i < sides->layouts[side]->len; i++)
        *has = ad_layout_find(sides->layouts[side]->pdata[i], name) >= 0;
    return *has;
}

const Expr *sides_keep(Sides *sides, const Expr *expr)
{
    if (!expr_is_node(expr))
        return expr;
    const Expr *known = g_hash_table_lookup(sides->exprs, expr);
    if (known == NULL) {
        g_hash_table_add(sides->exprs, (void *)expr);
        return expr;
    }
    expr_unref(expr);
    return known;
}

const Expr *sides_canonical(Sides *sides, const Expr *expr)
{
    if (!expr_is_node(expr))
        return expr;
    __auto_type recent = &sides->recent[hash_step(0, (uintptr_t)expr) % RECENT_EXPRS];
    if (recent->given != expr) {
        recent->given = expr;
        recent->canonical = sides_keep(sides, expr_ref(expr));
    }
    return recent->canonical;
}

static const Expr *box(Sides *sides, Value value)
{
    return sides_keep(sides, expr_from_value(value));
}

static Atom atom_of(Sides *sides, Value value)
{
    Atom atom = atom_of_plain(value);
    if (atom.type != LANE_UNSURE || value.type == VALUE_LIST || value.type == VALUE_AD)
        return atom;
    return (Atom){LANE_BOXED, {.box = box(sides, value)}};
}

static Atom atom_of_literal(const Expr *literal)
{
    Atom atom = atom_of_plain(expr_literal(literal));
    return atom.type != LANE_UNSURE ? atom : (Atom){LANE_BOXED, {.box = literal}};
}

static Atom conclude(Sides *sides, Value value)
{
    Evaluator *evaluator = sides->matcher->evaluator;
    sides->near_limits |= evaluator_steps(evaluator) > MANY_STEPS && !evaluator_aborted(evaluator);
    Atom atom = evaluator_aborted(evaluator) ? ATOM_ABORTED : atom_of(sides, value);
    if (atom.type >= LANE_BOXED)
        evaluator_reset(evaluator);
    return atom;
}

Atom sides_evaluate(Sides *sides, const Expr *expr, const Scope *my, const Scope *other)
{
    if (expr_kind(expr) == EXPR_LITERAL)
        return atom_of_literal(expr);
    return conclude(sides, evaluate(sides->matcher->evaluator, expr, my, other != NULL ? other : &nobody));
}

bool viewpoint_lacks(const Viewpoint *viewpoint, const Name *name)
{
    if (viewpoint->side == SIDE_SLOT)
        return viewpoint->scope.override_count > 0 && (figure_bit(name) & FIGURES_OF_SLOT_USAGE);
    for (uint32_t i = 0; i < viewpoint->unknown_count; i++)
        if (name_equal(viewpoint->unknown[i], name))
            return true;
    return false;
}

typedef struct {
    Sides *sides;
    const Viewpoint *viewpoint;
    bool depends;
} Watch;

static void watch_lookup(const Scope *scope, const Name *name, void *data)
{
    Watch *watch = data;
    if (name == NULL)
        watch->depends = true;
    else if (scope == &nobody)
        watch->depends |= side_has(watch->sides, other_side(watch->viewpoint->side), name);
    else
        watch->depends |= viewpoint_lacks(watch->viewpoint, name);
}

Atom sides_evaluate_alone(Sides *sides, const Expr *expr, const Viewpoint *viewpoint, bool exchanged)
{
    if (expr_kind(expr) == EXPR_LITERAL)
        return atom_of_literal(expr);
    Evaluator *evaluator = sides->matcher->evaluator;
    Watch watch = {sides, viewpoint, false};
    evaluator_take_reads(evaluator);
    evaluator_observe(evaluator, watch_lookup, &watch);
    const Scope *scope = &viewpoint->scope;
    Value value = evaluate(evaluator, expr, exchanged ? &nobody : scope, exchanged ? scope : &nobody);
    evaluator_observe(evaluator, NULL, NULL);
    Atom atom = conclude(sides, value);
    return watch.depends || (evaluator_take_reads(evaluator) & EXPR_READS_RANDOM) ? ATOM_UNSURE : atom;
}

static const Override *find_override(const Scope *scope, const Name *name)
{
    for (size_t i = 0; i < scope->override_count; i++)
        if (name_equal(scope->overrides[i].name, name))
            return &scope->overrides[i];
    return NULL;
}

static const Expr *definition(Sides *sides, const Scope *scope, Lookup lookup)
{
    const Override *override = find_override(scope, lookup.name);
    if (override != NULL)
        return box(sides, override->value);
    return lookup.expr != NULL ? sides_canonical(sides, lookup.expr) : NULL;
}

const Expr *sides_definition(Sides *sides, const Scope *scope, const Name *name)
{
    return definition(sides, scope, (Lookup){name, ad_lookup(scope->ad, name)});
}

Atom sides_attribute(Sides *sides, const Name *name, const Viewpoint *viewpoint)
{
    if (viewpoint->unknown_count > 0 && viewpoint_lacks(viewpoint, name))
        return ATOM_UNSURE;
    const Override *override = find_override(&viewpoint->scope, name);
    if (override != NULL)
        return atom_of(sides, override->value);
    const Expr *expr = ad_lookup(viewpoint->scope.ad, name);
    return expr != NULL ? sides_evaluate_alone(sides, expr, viewpoint, false)
                        : (Atom){.type = LANE_UNDEFINED};
}

bool atom_rank(Atom atom, double *rank)
{
    if (atom.type == LANE_BOXED)
        return rank_of(expr_literal(atom.cell.box), rank);
    return atom.type >= LANE_BOOLEAN && atom.type <= LANE_REAL && rank_of(value_real(atom.cell.number), rank);
}

bool atom_may_be_true(Atom atom, bool *unsure)
{
    *unsure |= atom.type == LANE_UNSURE;
    if (atom.type == LANE_BOXED)
        return value_is_true(expr_literal(atom.cell.box));
    return atom.type == LANE_UNSURE || (atom.type >= LANE_BOOLEAN && atom.cell.number != 0);
}

static bool reach_is_closed(Sides *sides, Side side, uint32_t seed_count)
{
    const References *refs = &sides->refs;
    if (references_are_unbounded(refs) || (refs->traits & EXPR_READS_RANDOM))
        return false;
    for (uint32_t i = seed_count; i < refs->lookup_count; i++)
        if (side_has(sides, other_side(side), refs->lookups[i].name))
            return false;
    return true;
}

Atom sides_class(Sides *sides, const Viewpoint *viewpoint, const Expr *expr, const NameSet *names)
{
    References *refs = &sides->refs;
    references_start(refs, viewpoint->scope.ad);
    if (expr != NULL)
        references_add_expr(refs, expr, FOLLOW_BOTH_ADS);
    else
        references_add_attributes(refs, names->names, names->count, FOLLOW_BOTH_ADS);
    if (!reach_is_closed(sides, viewpoint->side, expr != NULL ? refs->lookup_count : names->count))
        return ATOM_UNSURE;

    if (sides->key->len < 2 * refs->lookup_count + 2)
        g_array_set_size(sides->key, 2 * refs->lookup_count + 2);
    uintptr_t *key = (uintptr_t *)(void *)sides->key->data;
    size_t length = 0;
    key[length++] = KEY_CLASS + viewpoint->side;
    key[length++] = expr != NULL ? (uintptr_t)sides_canonical(sides, expr) : 0;
    for (const Lookup *lookup = refs->lookups; lookup < refs->lookups + refs->lookup_count; lookup++) {
        if (viewpoint_lacks(viewpoint, lookup->name))
            return ATOM_UNSURE;
        const Expr *defined = definition(sides, &viewpoint->scope, *lookup);
        if (defined != NULL) {
            key[length++] = (uintptr_t)lookup->name;
            key[length++] = (uintptr_t)defined;
        }
    }
    bool is_new = false;
    uint32_t *number = intern_record(&sides->store, key, length, sizeof *number, &is_new);
    if (is_new)
        *number = ++sides->class_counts[viewpoint->side];
    return (Atom){LANE_BOXED, {.bits = *number}};
}
