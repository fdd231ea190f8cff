#include "negotiator/match/trials.h"

#include "negotiator/match/risks.h"
#include "negotiator/pool/hash.h"

typedef enum {
    TRIAL_CONJUNCT, /* of Requirements; these come first, in order */
    TRIAL_AMOUNT,   /* a consumption policy */
    TRIAL_ALWAYS,   /* something else that every offer reads, such as Rank */
    TRIAL_IF_READ,  /* by the other ad */
} TrialKind;

typedef struct {
    TrialKind kind;
    const Name *attribute;
    const Expr *expr;
} TrialExpr;

enum {
    MAX_SPLIT_REFERENCES = 8,
    MAX_CONJUNCTS = 256,
};

typedef struct {
    const Ad *ad;
    GArray *list;
    const Name *path[MAX_SPLIT_REFERENCES]; /* the attributes being split, from Requirements on */
} ConjunctSplitter;

/* For messages: the name in the ad's own letter case. */
static const Name *as_written(const Ad *ad, const Name *key)
{
    const Name *name = NULL;
    const Expr *expr = NULL;
    for (AdIter iter = {.ad = ad}; ad_iter_next(&iter, &name, &expr);)
        if (name_equal(name, key))
            return name;
    return key;
}

static const Expr *definition_to_split(const ConjunctSplitter *splitter, const Expr *expr, unsigned last)
{
    const Expr *definition = last + 1 < MAX_SPLIT_REFERENCES ? own_definition(expr, splitter->ad) : NULL;
    for (unsigned i = 0; definition != NULL && i <= last; i++)
        if (name_equal(splitter->path[i], expr_name(expr)))
            return NULL;
    return definition;
}

static void add_conjuncts(ConjunctSplitter *splitter, const Expr *expr, unsigned last)
{
    expr = without_parentheses(expr);
    bool may_split = splitter->list->len < MAX_CONJUNCTS;
    const Expr *definition = may_split ? definition_to_split(splitter, expr, last) : NULL;
    if (definition != NULL) {
        splitter->path[last + 1] = as_written(splitter->ad, expr_name(expr));
        add_conjuncts(splitter, definition, last + 1);
    } else if (may_split && expr_kind(expr) == EXPR_BINARY && expr_operator(expr) == OP_AND) {
        add_conjuncts(splitter, expr_child(expr, 0), last);
        add_conjuncts(splitter, expr_child(expr, 1), last);
    } else {
        g_array_append_vals(splitter->list, &(TrialExpr){TRIAL_CONJUNCT, splitter->path[last], expr}, 1);
    }
}

/* Those before a risky one may guard it. Those after the last do not matter, and are the ones that tell
 * most slots apart. */
static void add_requirements(GArray *list, const Signature *signature)
{
    ConjunctSplitter splitter = {signature->ad, list, {NAME("Requirements")}};
    const Expr *requirements = ad_lookup(signature->ad, NAME("Requirements"));
    if (requirements != NULL)
        add_conjuncts(&splitter, requirements, 0);
    while (list->len > 0 && !expr_is_risky(g_array_index(list, TrialExpr, list->len - 1).expr, signature))
        g_array_set_size(list, list->len - 1);
}

static TrialKind kind_of(const Name *attribute, const References *of_knobs)
{
    if (of_knobs == NULL)
        return name_equal(attribute, NAME("Rank")) ? TRIAL_ALWAYS : TRIAL_IF_READ;
    if (g_str_has_prefix(attribute->key->text, "consumption"))
        return TRIAL_AMOUNT;
    for (uint32_t i = 0; i < of_knobs->lookup_count; i++)
        if (name_equal(of_knobs->lookups[i].name, attribute))
            return TRIAL_ALWAYS;
    return TRIAL_IF_READ;
}

/* `of_knobs` is NULL for a job. */
static TrialExprs *trial_exprs_new(Signature *signature, const References *of_knobs)
{
    TrialExprs *exprs = g_new(TrialExprs, 1);
    *exprs = (TrialExprs){g_array_new(FALSE, FALSE, sizeof(TrialExpr)), g_ptr_array_new(), 0,
                          (signature_risks(signature) & RISKY_STRINGS) != 0};
    add_requirements(exprs->list, signature);
    for (const Lookup *lookup = signature->lookups; lookup < signature->lookups + signature->lookup_count;
         lookup++) {
        if (name_equal(lookup->name, NAME("Requirements")) || expr_kind(lookup->expr) == EXPR_LITERAL ||
            !expr_is_risky(lookup->expr, signature))
            continue;
        TrialExpr tried = {kind_of(lookup->name, of_knobs), as_written(signature->ad, lookup->name),
                           lookup->expr};
        g_array_append_val(exprs->list, tried);
    }
    References refs = {0};
    references_start(&refs, signature->ad);
    for (guint i = 0; i < exprs->list->len; i++) {
        const Expr *expr = g_array_index(exprs->list, TrialExpr, i).expr;
        references_add_expr(&refs, expr, FOLLOW_PLAIN);
        exprs->key += expr_is_risky(expr, signature) ? hash_step(0, expr_hash(expr)) : 0;
    }
    for (uint32_t i = 0; i < refs.lookup_count; i++)
        if (refs.lookups[i].expr != NULL)
            g_ptr_array_add(exprs->inputs, (void *)refs.lookups[i].name);
    references_clear(&refs);
    return exprs;
}

TrialExprs *trial_exprs_of_slots(Signature *slot_class, const MatchPolicy *policy)
{
    if (signature_risks(slot_class) == RISKS_KNOWN)
        return NULL;
    const Expr *const knobs[] = {policy->pre_job_rank, policy->post_job_rank, policy->preemption_rank,
                                 policy->preemption_requirements};
    const Name *const own[] = {NAME("Rank"), NAME("CurrentRank"), NAME("SlotWeight")};
    References refs = {0};
    references_start(&refs, NULL);
    references_add_attributes(&refs, own, G_N_ELEMENTS(own), FOLLOW_PLAIN);
    for (size_t i = 0; i < G_N_ELEMENTS(knobs); i++)
        references_add_expr(&refs, knobs[i], FOLLOW_PLAIN);
    TrialExprs *exprs = trial_exprs_new(slot_class, &refs);
    references_clear(&refs);
    return exprs;
}

TrialExprs *trial_exprs_of_jobs(Signature *job_class)
{
    return signature_risks(job_class) != RISKS_KNOWN ? trial_exprs_new(job_class, NULL) : NULL;
}

void trial_exprs_free(TrialExprs *exprs)
{
    if (exprs == NULL)
        return;
    g_array_unref(exprs->list);
    g_ptr_array_unref(exprs->inputs);
    g_free(exprs);
}

typedef struct {
    TrialRunner *runner;
    uint64_t key;
    Scope own, other;
    bool read_other;
} TrialPair;

static void note_lookup(const Scope *scope, G_GNUC_UNUSED const Name *name, void *data)
{
    TrialPair *trial = data;
    trial->read_other |= scope == &trial->other;
}

static Value try_expr(TrialPair *trial, const Expr *expr, const Scope *my, const Scope *target)
{
    Evaluator *evaluator = trial->runner->evaluator;
    evaluator_reset(evaluator);
    evaluator_seed(evaluator, 0);
    evaluator_observe(evaluator, note_lookup, trial);
    Value value = runaways_evaluate(&trial->runner->runaways, trial->key, evaluator, expr, my, target);
    evaluator_observe(evaluator, NULL, NULL);
    trial->runner->steps += evaluator_steps(evaluator);
    return value;
}

/* A slot that is itself risky answers for its own expressions. */
static TrialFault try_strings(TrialPair *trial, Signature *of_other)
{
    Evaluator *evaluator = trial->runner->evaluator;
    const Name *const attributes[] = {NAME("Requirements"), NAME("Rank")};
    for (size_t i = 0; i < G_N_ELEMENTS(attributes) && signature_risks(of_other) == RISKS_KNOWN; i++) {
        const Expr *expr = ad_lookup(trial->other.ad, attributes[i]);
        if (expr == NULL)
            continue;
        try_expr(trial, expr, &trial->other, &trial->own);
        if (evaluator_ran_away(evaluator))
            return (TrialFault){FAULT_STRING, attributes[i], i == 0, false};
    }
    return (TrialFault){.kind = FAULT_NONE};
}

static bool ends_conjunction(Value value)
{
    return value.type != VALUE_UNDEFINED && !value_is_true(value);
}

TrialFault trial_run(TrialRunner *runner, const TrialExprs *exprs, const Ad *ad, const Ad *other,
                     Signature *of_other)
{
    Evaluator *evaluator = runner->evaluator;
    TrialPair trial = {runner, exprs->key, {.ad = ad}, {.ad = other}, false};
    for (guint i = 0; i < exprs->list->len; i++) {
        const TrialExpr *tried = &g_array_index(exprs->list, TrialExpr, i);
        if (tried->kind == TRIAL_IF_READ && !signature_targets(of_other, tried->attribute))
            continue;
        if (tried->kind != TRIAL_CONJUNCT)
            trial.read_other = tried->kind == TRIAL_IF_READ;
        Value value = try_expr(&trial, tried->expr, &trial.own, &trial.other);
        bool needed = tried->kind <= TRIAL_AMOUNT;
        bool ran_away = evaluator_ran_away(evaluator);
        if (evaluator_aborted(evaluator) && !evaluator_blames_target(evaluator) && (needed || ran_away))
            return (TrialFault){ran_away ? FAULT_WORK : FAULT_CYCLE, tried->attribute, needed,
                                !trial.read_other};
        /* The later conjuncts are not reached. */
        while (tried->kind == TRIAL_CONJUNCT && ends_conjunction(value) && i + 1 < exprs->list->len &&
               g_array_index(exprs->list, TrialExpr, i + 1).kind == TRIAL_CONJUNCT)
            i++;
    }
    return exprs->has_risky_strings ? try_strings(&trial, of_other) : (TrialFault){.kind = FAULT_NONE};
}
