#include "negotiator/match/trials.h"

#include "negotiator/match/risks.h"
#include "negotiator/pool/hash.h"

typedef enum {
    PROBE_CONJUNCT, /* of Requirements; these come first, in order */
    PROBE_AMOUNT,   /* a consumption policy */
    PROBE_ALWAYS,   /* something else that every offer reads, such as Rank */
    PROBE_IF_READ,  /* by the other ad */
} ProbeKind;

typedef struct {
    ProbeKind kind;
    const Name *attribute;
    const Expr *expr;
} Probe;

enum {
    MAX_SPLIT_REFERENCES = 8,
    MAX_CONJUNCTS = 256,
};

typedef struct {
    const Ad *ad;
    GArray *list;
    const Name *path[MAX_SPLIT_REFERENCES]; /* the attributes being split, from Requirements on */
} Splitter;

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

static const Expr *definition_to_split(const Splitter *splitter, const Expr *expr, unsigned last)
{
    ReferenceKind kind = reference_kind(expr, splitter->ad);
    if ((kind != REFERS_MY && kind != REFERS_UNSCOPED) || last + 1 == MAX_SPLIT_REFERENCES)
        return NULL;
    for (unsigned i = 0; i <= last; i++)
        if (name_equal(splitter->path[i], expr_name(expr)))
            return NULL;
    const Expr *definition = ad_lookup(splitter->ad, expr_name(expr));
    return definition != NULL && expr_kind(definition) != EXPR_LITERAL ? definition : NULL;
}

static void add_conjuncts(Splitter *splitter, const Expr *expr, unsigned last)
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
        g_array_append_vals(splitter->list, &(Probe){PROBE_CONJUNCT, splitter->path[last], expr}, 1);
    }
}

/* Those before a suspect one may guard it. Those after the last do not matter, and are the ones that tell
 * most slots apart. */
static void add_requirements(GArray *list, const Closure *closure)
{
    Splitter splitter = {closure->ad, list, {NAME("Requirements")}};
    const Expr *requirements = ad_lookup(closure->ad, NAME("Requirements"));
    if (requirements != NULL)
        add_conjuncts(&splitter, requirements, 0);
    while (list->len > 0 && !expr_is_suspect(g_array_index(list, Probe, list->len - 1).expr, closure))
        g_array_set_size(list, list->len - 1);
}

static ProbeKind kind_of(const Name *attribute, const References *of_knobs)
{
    if (of_knobs == NULL)
        return name_equal(attribute, NAME("Rank")) ? PROBE_ALWAYS : PROBE_IF_READ;
    if (g_str_has_prefix(attribute->key->text, "consumption"))
        return PROBE_AMOUNT;
    for (uint32_t i = 0; i < of_knobs->lookup_count; i++)
        if (name_equal(of_knobs->lookups[i].name, attribute))
            return PROBE_ALWAYS;
    return PROBE_IF_READ;
}

/* `of_knobs` is NULL for a job. */
static Probes *probes_new(Closure *closure, const References *of_knobs)
{
    Probes *probes = g_new(Probes, 1);
    *probes = (Probes){g_array_new(FALSE, FALSE, sizeof(Probe)), g_ptr_array_new(), 0,
                       (closure_suspicion(closure) & SUSPICION_OF_STRINGS) != 0};
    add_requirements(probes->list, closure);
    for (const Lookup *lookup = closure->lookups; lookup < closure->lookups + closure->lookup_count;
         lookup++) {
        if (name_equal(lookup->name, NAME("Requirements")) || expr_kind(lookup->expr) == EXPR_LITERAL ||
            !expr_is_suspect(lookup->expr, closure))
            continue;
        Probe probe = {kind_of(lookup->name, of_knobs), as_written(closure->ad, lookup->name), lookup->expr};
        g_array_append_val(probes->list, probe);
    }
    References refs = {0};
    references_start(&refs, closure->ad);
    for (guint i = 0; i < probes->list->len; i++) {
        const Expr *expr = g_array_index(probes->list, Probe, i).expr;
        references_add_expr(&refs, expr, FOLLOW_PLAIN);
        probes->key += expr_is_suspect(expr, closure) ? hash_step(0, expr_hash(expr)) : 0;
    }
    for (uint32_t i = 0; i < refs.lookup_count; i++)
        if (refs.lookups[i].expr != NULL)
            g_ptr_array_add(probes->inputs, (void *)refs.lookups[i].name);
    references_clear(&refs);
    return probes;
}

Probes *probes_of_slots(Closure *family, const MatchPolicy *policy)
{
    if (closure_suspicion(family) == SUSPICION_KNOWN)
        return NULL;
    const Expr *const knobs[] = {policy->pre_job_rank, policy->post_job_rank, policy->preemption_rank,
                                 policy->preemption_requirements};
    const Name *const own[] = {NAME("Rank"), NAME("CurrentRank"), NAME("SlotWeight")};
    References refs = {0};
    references_start(&refs, NULL);
    references_add_attributes(&refs, own, G_N_ELEMENTS(own), FOLLOW_PLAIN);
    for (size_t i = 0; i < G_N_ELEMENTS(knobs); i++)
        references_add_expr(&refs, knobs[i], FOLLOW_PLAIN);
    Probes *probes = probes_new(family, &refs);
    references_clear(&refs);
    return probes;
}

Probes *probes_of_jobs(Closure *profile)
{
    return closure_suspicion(profile) != SUSPICION_KNOWN ? probes_new(profile, NULL) : NULL;
}

void probes_free(Probes *probes)
{
    if (probes == NULL)
        return;
    g_array_unref(probes->list);
    g_ptr_array_unref(probes->inputs);
    g_free(probes);
}

static bool targets(const Closure *closure, const Name *attribute)
{
    for (uint32_t i = 0; i < closure->word_count; i++)
        if (closure->words[i]->mention.name == attribute->key)
            return true;
    return false;
}

typedef struct {
    Prober *prober;
    uint64_t key;
    Scope own, other;
    bool read_other;
} Trial;

static void note_lookup(const Scope *scope, G_GNUC_UNUSED const Name *name, void *data)
{
    Trial *trial = data;
    trial->read_other |= scope == &trial->other;
}

static Value try_expr(Trial *trial, const Expr *expr, const Scope *my, const Scope *target)
{
    Evaluator *evaluator = trial->prober->evaluator;
    evaluator_reset(evaluator);
    evaluator_seed(evaluator, 0);
    evaluator_observe(evaluator, note_lookup, trial);
    Value value = runaways_evaluate(&trial->prober->runaways, trial->key, evaluator, expr, my, target);
    evaluator_observe(evaluator, NULL, NULL);
    trial->prober->steps += evaluator_steps(evaluator);
    return value;
}

/* A slot that is itself suspect answers for its own expressions. */
static Fault try_strings(Trial *trial, Closure *of_other)
{
    Evaluator *evaluator = trial->prober->evaluator;
    const Name *const attributes[] = {NAME("Requirements"), NAME("Rank")};
    for (size_t i = 0; i < G_N_ELEMENTS(attributes) && closure_suspicion(of_other) == SUSPICION_KNOWN; i++) {
        const Expr *expr = ad_lookup(trial->other.ad, attributes[i]);
        if (expr == NULL)
            continue;
        try_expr(trial, expr, &trial->other, &trial->own);
        if (evaluator_ran_away(evaluator))
            return (Fault){FAULT_STRING, attributes[i], i == 0, false};
    }
    return (Fault){.kind = FAULT_NONE};
}

static bool ends_conjunction(Value value)
{
    return value.type != VALUE_UNDEFINED && !value_is_true(value);
}

Fault probes_try(Prober *prober, const Probes *probes, const Ad *ad, const Ad *other, Closure *of_other)
{
    Evaluator *evaluator = prober->evaluator;
    Trial trial = {prober, probes->key, {.ad = ad}, {.ad = other}, false};
    for (guint i = 0; i < probes->list->len; i++) {
        const Probe *probe = &g_array_index(probes->list, Probe, i);
        if (probe->kind == PROBE_IF_READ && !targets(of_other, probe->attribute))
            continue;
        if (probe->kind != PROBE_CONJUNCT)
            trial.read_other = probe->kind == PROBE_IF_READ;
        Value value = try_expr(&trial, probe->expr, &trial.own, &trial.other);
        bool needed = probe->kind <= PROBE_AMOUNT;
        bool ran_away = evaluator_ran_away(evaluator);
        if (evaluator_aborted(evaluator) && !evaluator_blames_target(evaluator) && (needed || ran_away))
            return (Fault){ran_away ? FAULT_WORK : FAULT_CYCLE, probe->attribute, needed, !trial.read_other};
        /* The later conjuncts are not reached. */
        while (probe->kind == PROBE_CONJUNCT && ends_conjunction(value) && i + 1 < probes->list->len &&
               g_array_index(probes->list, Probe, i + 1).kind == PROBE_CONJUNCT)
            i++;
    }
    return probes->has_suspect_strings ? try_strings(&trial, of_other) : (Fault){.kind = FAULT_NONE};
}
