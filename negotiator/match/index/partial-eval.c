#include "negotiator/match/index/partial-eval.h"

#include "negotiator/match/index/device-lists.h"
#include "negotiator/pool/hash.h"
#include "negotiator/pool/tallies.h"

enum {
    /* Less than the evaluator's limit on references, and far less than that on work. */
    MANY_STEPS = 300,
    /* The depth of an expression that is quick to compare. */
    SHALLOW = 3,
};

static const Scope nobody;

void partial_init(PartialEvaluator *partial, Matcher *matcher)
{
    *partial = (PartialEvaluator){
        .matcher = matcher,
        .key = g_array_new(FALSE, FALSE, sizeof(uintptr_t)),
        .exprs = g_hash_table_new_full(expr_table_hash, expr_table_equal, (GDestroyNotify)expr_unref, NULL),
    };
}

void partial_clear(PartialEvaluator *partial)
{
    intern_store_clear(&partial->store);
    references_clear(&partial->refs);
    g_array_unref(partial->key);
    g_hash_table_unref(partial->exprs);
    g_clear_pointer(&partial->names_in_jobs, g_hash_table_unref);
    g_clear_pointer(&partial->layouts[SIDE_JOB], g_ptr_array_unref);
    g_clear_pointer(&partial->layouts[SIDE_SLOT], g_ptr_array_unref);
}

uintptr_t *partial_key(PartialEvaluator *partial, guint words)
{
    if (partial->key->len < words)
        g_array_set_size(partial->key, words);
    return (uintptr_t *)(void *)partial->key->data;
}

static GPtrArray *distinct_layouts(const Pool *pool, MatchSide side)
{
    GPtrArray *layouts = g_ptr_array_new();
    if (side == SIDE_JOB && pool_job_layouts(pool) != NULL) {
        GHashTableIter iter;
        g_hash_table_iter_init(&iter, pool_job_layouts(pool));
        for (void *layout = NULL; g_hash_table_iter_next(&iter, &layout, NULL);)
            g_ptr_array_add(layouts, layout);
        return layouts;
    }
    const PoolClasses *classes = pool_classes(pool);
    g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
    const GPtrArray *members = side == SIDE_JOB ? classes->of_jobs : classes->offering;
    const AdLayout *last[2] = {NULL};
    for (guint i = 0; i < members->len; i++) {
        const Ad *ad = side == SIDE_JOB ? ((const JobClass *)members->pdata[i])->signature->ad
                                        : ((const Slot *)members->pdata[i])->ad;
        for (size_t level = 0; ad != NULL; ad = ad->base, level++) {
            if (ad->layout != last[level] && g_hash_table_add(seen, (void *)ad->layout))
                g_ptr_array_add(layouts, (void *)ad->layout);
            last[level] = ad->layout;
        }
    }
    return layouts;
}

static bool is_given_in_cycle(const PartialEvaluator *partial, MatchSide side, const Name *name)
{
    const Matcher *matcher = partial->matcher;
    if (side == SIDE_JOB)
        return figure_bit(name) & FIGURES_OF_JOB;
    if ((figure_bit(name) & FIGURES_OF_SLOT) && matcher->may_offer[OFFER_RANK_PREEMPTION])
        return true;
    return policy_varies(matcher->policy, name) ||
           (matcher->pslots != NULL && name_equal(name, NAME("RemoteUser")));
}

bool partial_side_has(PartialEvaluator *partial, MatchSide side, const Name *name)
{
    const uintptr_t key[] = {KEY_PRESENCE + side, (uintptr_t)name->key};
    struct {
        bool known, has;
    } *presence = intern_record(&partial->store, key, G_N_ELEMENTS(key), sizeof *presence);
    if (presence->known)
        return presence->has;
    /* Its address must not come to mean another name. */
    partial_keep(partial, expr_new_reference(name->key));
    if (partial->layouts[side] == NULL)
        partial->layouts[side] = distinct_layouts(partial->matcher->pool, side);
    bool has = is_given_in_cycle(partial, side, name);
    for (guint i = 0; !has && i < partial->layouts[side]->len; i++)
        has = ad_layout_find(partial->layouts[side]->pdata[i], name) >= 0;
    presence->known = true;
    return presence->has = has;
}

const Expr *partial_keep(PartialEvaluator *partial, const Expr *expr)
{
    if (!expr_is_node(expr))
        return expr;
    const Expr *kept = g_hash_table_lookup(partial->exprs, expr);
    if (kept == NULL) {
        g_hash_table_add(partial->exprs, (void *)expr);
        return expr;
    }
    expr_unref(expr);
    return kept;
}

/* Compares each copy of a tree with the kept one only once. */
static const Expr *canonical_tree(PartialEvaluator *partial, const Expr *expr)
{
    const uintptr_t key[] = {KEY_CANONICAL, (uintptr_t)expr};
    const Expr **kept = intern_record(&partial->store, key, G_N_ELEMENTS(key), sizeof(Expr *));
    if (*kept == NULL)
        *kept = partial_keep(partial, expr_ref(expr));
    return *kept;
}

const Expr *partial_canonical(PartialEvaluator *partial, const Expr *expr)
{
    if (!expr_is_node(expr))
        return expr;
    __auto_type recent = &partial->recent[hash_step(0, (uintptr_t)expr) % RECENT_EXPRS];
    if (recent->given != expr) {
        recent->given = expr;
        recent->canonical = expr_depth(expr) > SHALLOW ? canonical_tree(partial, expr)
                                                       : partial_keep(partial, expr_ref(expr));
    }
    return recent->canonical;
}

static Atom atom_of(PartialEvaluator *partial, Value value)
{
    Atom atom = atom_of_plain(value);
    if (atom.type != LANE_UNRESOLVED || value.type == VALUE_LIST || value.type == VALUE_AD)
        return atom;
    return (Atom){LANE_BOXED, {.box = partial_keep(partial, expr_from_value(value))}};
}

static Atom atom_of_literal(const Expr *literal)
{
    Atom atom = atom_of_plain(expr_literal(literal));
    return atom.type != LANE_UNRESOLVED ? atom : (Atom){LANE_BOXED, {.box = literal}};
}

static Atom conclude(PartialEvaluator *partial, Value value)
{
    Evaluator *evaluator = partial->matcher->evaluator;
    partial->near_limits |= evaluator_steps(evaluator) > MANY_STEPS && !evaluator_aborted(evaluator);
    Atom atom = evaluator_aborted(evaluator) ? ATOM_ABORTED : atom_of(partial, value);
    if (atom.type >= LANE_BOXED)
        evaluator_reset(evaluator);
    return atom;
}

Atom partial_evaluate(PartialEvaluator *partial, const Expr *expr, const Scope *my, const Scope *other)
{
    if (expr_kind(expr) == EXPR_LITERAL)
        return atom_of_literal(expr);
    return conclude(partial,
                    evaluate(partial->matcher->evaluator, expr, my, other != NULL ? other : &nobody));
}

bool partial_scope_lacks(const PartialScope *own, const Name *name)
{
    if (own->side == SIDE_SLOT)
        return own->scope.override_count > 0 && (figure_bit(name) & FIGURES_OF_SLOT_USAGE);
    for (uint32_t i = 0; i < own->unknown_count; i++)
        if (name_equal(own->unknown[i], name))
            return true;
    return false;
}

typedef struct {
    PartialEvaluator *partial;
    const PartialScope *own;
    bool depends;
} DependenceCheck;

static void check_lookup(const Scope *scope, const Name *name, void *data)
{
    DependenceCheck *check = data;
    if (name == NULL)
        check->depends = true;
    else if (scope == &nobody)
        check->depends |= partial_side_has(check->partial, other_side(check->own->side), name);
    else
        check->depends |= partial_scope_lacks(check->own, name);
}

/* Returns whether the value holds against every ad of the other side. */
static bool evaluate_alone(PartialEvaluator *partial, const Expr *expr, const PartialScope *own,
                           bool exchanged, Value *value)
{
    Evaluator *evaluator = partial->matcher->evaluator;
    DependenceCheck check = {partial, own, false};
    evaluator_take_reads(evaluator);
    evaluator_observe(evaluator, check_lookup, &check);
    const Scope *scope = &own->scope;
    *value = evaluate(evaluator, expr, exchanged ? &nobody : scope, exchanged ? scope : &nobody);
    evaluator_observe(evaluator, NULL, NULL);
    return !check.depends && !(evaluator_take_reads(evaluator) & EXPR_READS_RANDOM);
}

Atom partial_evaluate_alone(PartialEvaluator *partial, const Expr *expr, const PartialScope *own,
                            bool exchanged)
{
    if (expr_kind(expr) == EXPR_LITERAL)
        return atom_of_literal(expr);
    Value value;
    bool holds = evaluate_alone(partial, expr, own, exchanged, &value);
    Atom atom = conclude(partial, value);
    return holds ? atom : ATOM_UNRESOLVED;
}

const Expr *partial_list_alone(PartialEvaluator *partial, const Expr *expr, const PartialScope *own)
{
    Value value;
    bool is_list = evaluate_alone(partial, expr, own, true, &value) && value.type == VALUE_LIST;
    const Expr *list = is_list ? partial_keep(partial, expr_from_value(value)) : NULL;
    conclude(partial, value);
    return list;
}

const Expr *partial_definition(PartialEvaluator *partial, const Scope *scope, Lookup lookup)
{
    const Override *override = find_override(scope, lookup.name);
    if (override != NULL)
        return partial_keep(partial, expr_from_value(override->value));
    return lookup.expr != NULL ? partial_canonical(partial, lookup.expr) : NULL;
}

Atom partial_attribute(PartialEvaluator *partial, const Name *name, const PartialScope *own)
{
    if (own->unknown_count > 0 && partial_scope_lacks(own, name))
        return ATOM_UNRESOLVED;
    const Override *override = find_override(&own->scope, name);
    if (override != NULL)
        return atom_of(partial, override->value);
    const Expr *expr = ad_lookup(own->scope.ad, name);
    return expr != NULL ? partial_evaluate_alone(partial, expr, own, false) : (Atom){.type = LANE_UNDEFINED};
}

static bool refs_are_closed(PartialEvaluator *partial, MatchSide side, uint32_t seed_count)
{
    const References *refs = &partial->refs;
    if (references_are_unbounded(refs) || (refs->traits & EXPR_READS_RANDOM))
        return false;
    for (uint32_t i = seed_count; i < refs->lookup_count; i++)
        if (partial_side_has(partial, other_side(side), refs->lookups[i].name))
            return false;
    return true;
}

static const Expr *devices_counted(PartialEvaluator *partial, const Scope *slot, const Expr *expr,
                                   const NameList *names)
{
    if (expr == NULL)
        return names->last_is_counted ? device_list(partial, slot, names->names[names->count - 1]) : NULL;
    const Name *counted = counted_list_name(expr, slot->ad, SIDE_SLOT);
    return counted != NULL ? device_list(partial, slot, counted) : NULL;
}

Atom partial_reads_id(PartialEvaluator *partial, const PartialScope *own, const Expr *expr,
                      const NameList *names)
{
    const Expr *devices = own->side == SIDE_SLOT ? devices_counted(partial, &own->scope, expr, names) : NULL;
    uint32_t seed_count = expr != NULL ? 0 : names->count - (devices != NULL);
    References *refs = &partial->refs;
    references_start(refs, own->scope.ad);
    if (expr != NULL)
        references_add_expr(refs, devices != NULL ? expr_child(expr, 0) : expr, FOLLOW_BOTH_ADS);
    else
        references_add_attributes(refs, names->names, seed_count, FOLLOW_BOTH_ADS);
    if (!refs_are_closed(partial, own->side, expr != NULL ? refs->lookup_count : seed_count))
        return ATOM_UNRESOLVED;

    uintptr_t *key = partial_key(partial, 2 * refs->lookup_count + 2);
    size_t length = 0;
    key[length++] = KEY_READS + own->side;
    key[length++] = expr != NULL ? (uintptr_t)partial_canonical(partial, expr) : 0;
    for (const Lookup *lookup = refs->lookups; lookup < refs->lookups + refs->lookup_count; lookup++) {
        if (partial_scope_lacks(own, lookup->name))
            return ATOM_UNRESOLVED;
        const Expr *defined = partial_definition(partial, &own->scope, *lookup);
        if (defined != NULL) {
            key[length++] = (uintptr_t)lookup->name;
            key[length++] = (uintptr_t)defined;
        }
    }
    if (devices != NULL)
        length = device_list_add_to_key(partial, own->scope.ad, devices, length);
    uint32_t *number = intern_record(&partial->store, partial_key(partial, length), length, sizeof *number);
    if (*number == 0)
        *number = ++partial->reads_id_counts[own->side];
    return (Atom){LANE_BOXED, {.bits = *number}};
}
