#include "negotiator/match/risks.h"

#include "classad/invariant.h"
#include "classad/limits.h"

#include <string.h>

enum {
    /* Ordinary expressions have a few hundred nodes, and are a few dozen deep. */
    MANY_NODES = 10000,
    MANY_LEVELS = 300,
    LONG_STRING_BYTES = 32 << 10,
    /* How many ads a call such as countMatches() is taken to visit. */
    CONTEXTS = 16,
    /* A pattern's choices are its groups and optional items, and each repetition counts as several. */
    MANY_CHOICES = 12,
    CHOICES_PER_REPETITION = 3,
};

typedef struct {
    const Ad *ad;
    bool literals_differ; /* among the ads that it stands for */
    bool eval_is_risky;
    size_t nodes;
} RiskWalk;

static bool may_backtrack(const char *pattern)
{
    unsigned choices = 0;
    for (const char *mark = pattern; (mark = strpbrk(mark, "(?*+{")) != NULL; mark++) {
        bool repeats = *mark != '(' && *mark != '?';
        choices += repeats ? CHOICES_PER_REPETITION : 1;
        if (choices >= MANY_CHOICES || (repeats && mark > pattern && mark[-1] == ')'))
            return true;
    }
    return false;
}

static bool takes_a_pattern(const Name *function)
{
    return name_equal(function, NAME("regexp")) || name_equal(function, NAME("regexpMember")) ||
           name_equal(function, NAME("regexps")) || name_equal(function, NAME("replace")) ||
           name_equal(function, NAME("replaceAll")) || name_equal(function, NAME("stringList_regexpMember"));
}

/* A pattern that the other ad supplies is that ad's concern. */
static bool has_risky_pattern(const RiskWalk *walk, const Expr *call)
{
    if (!takes_a_pattern(expr_name(call)))
        return false;
    const Expr *pattern = without_parentheses(expr_child(call, 0));
    ReferenceKind reference = reference_kind(pattern, walk->ad);
    if (reference != REFERS_ELSEWHERE) {
        if (walk->ad == NULL)
            return true;
        pattern = reference != REFERS_TARGET ? ad_lookup(walk->ad, expr_name(pattern)) : NULL;
        if (pattern == NULL || walk->literals_differ)
            return pattern != NULL;
    }
    if (expr_kind(pattern) != EXPR_LITERAL)
        return true;
    return expr_literal(pattern).type == VALUE_STRING && may_backtrack(expr_literal(pattern).string);
}

static bool visit(RiskWalk *walk, const Expr *expr, size_t weight, unsigned level);

static bool visit_definition(RiskWalk *walk, const Name *name, size_t weight, unsigned level)
{
    const Expr *definition = walk->ad != NULL ? ad_lookup(walk->ad, name) : NULL;
    if (definition == NULL || !expr_is_node(definition) ||
        (walk->literals_differ && expr_kind(definition) == EXPR_LITERAL))
        return false;
    return visit(walk, definition, weight, level + 1);
}

G_GNUC_NO_INLINE static bool visit_call(RiskWalk *walk, const Expr *call, size_t weight, unsigned level)
{
    const Name *function = expr_name(call);
    if ((expr_child_count(call) > 0 && has_risky_pattern(walk, call)) ||
        (walk->eval_is_risky && name_equal(function, NAME("eval"))))
        return true;
    if (name_equal(function, NAME("countMatches")) || name_equal(function, NAME("evalInEachContext")))
        weight *= CONTEXTS;
    for (size_t i = 0; i < expr_child_count(call); i++)
        if (visit(walk, expr_child(call, i), weight, level + 1))
            return true;
    return false;
}

/* Follows references without remembering them, as the evaluator does, and so meets a cycle as depth. */
static bool visit(RiskWalk *walk, const Expr *expr, size_t weight, unsigned level)
{
    /* A node's first child is next in this loop, since chains of operators lean that way. */
    for (; (walk->nodes += weight) <= MANY_NODES && level <= MANY_LEVELS;
         expr = expr_child(expr, 0), level++) {
        ExprKind kind = expr_kind(expr);
        if (kind == EXPR_LITERAL) {
            if (expr_literal(expr).type == VALUE_STRING)
                walk->nodes += weight * (expr_literal(expr).length / BYTES_PER_STEP);
            return walk->nodes > MANY_NODES;
        }
        if (kind == EXPR_SELECT && scope_named(expr_child(expr, 0)) == SCOPE_NAME_TARGET)
            return false;
        if (kind == EXPR_REFERENCE || kind == EXPR_ABSOLUTE ||
            (kind == EXPR_SELECT && scope_named(expr_child(expr, 0)) != SCOPE_NAME_NONE))
            return visit_definition(walk, expr_name(expr), weight, level);
        if (kind == EXPR_CALL)
            return visit_call(walk, expr, weight, level);
        /* One of literals alone is harmless. */
        if (kind == EXPR_AD)
            return expr_depth(expr) > 1;
        if (expr_child_count(expr) == 0)
            return false;
        for (size_t i = 1; i < expr_child_count(expr); i++)
            if (visit(walk, expr_child(expr, i), weight, level + 1))
                return true;
    }
    return true;
}

bool expr_is_risky(const Expr *expr, const Signature *signature)
{
    RiskWalk walk = {0};
    /* eval() can reach any attribute, and so is risky once one of them is. */
    if (signature != NULL)
        walk =
            (RiskWalk){signature->ad, signature->any_literal, (signature->risks & RISKY_EXPRESSIONS) != 0, 0};
    return expr != NULL && visit(&walk, expr, 1, 0);
}

static bool is_risky_string(Value value)
{
    return value.type == VALUE_STRING && (value.length > LONG_STRING_BYTES || may_backtrack(value.string));
}

static bool has_risky_string(const Signature *signature)
{
    for (uint32_t i = 0; !signature->any_literal && i < signature->lookup_count; i++) {
        const Expr *expr = signature->lookups[i].expr;
        if (expr_kind(expr) == EXPR_LITERAL && is_risky_string(expr_literal(expr)))
            return true;
    }
    return false;
}

Risks signature_risks(Signature *signature)
{
    if (signature->risks != 0)
        return signature->risks;
    Risks found = RISKS_KNOWN | (has_risky_string(signature) ? RISKY_STRINGS : 0);
    for (uint32_t i = 0; !(found & RISKY_EXPRESSIONS) && i < signature->lookup_count; i++) {
        const Expr *expr = signature->lookups[i].expr;
        if (expr_kind(expr) != EXPR_LITERAL && expr_is_risky(expr, signature))
            found |= RISKY_EXPRESSIONS;
    }
    signature->risks = found;
    return found;
}

Risks job_class_risks(JobClass *job_class)
{
    JobForm *form = job_class->form;
    Signature *signature = job_class->signature;
    /* A risky string may be the pattern of an expression, which is then risky too. */
    if (form == NULL || signature->risks != 0 || has_risky_string(signature))
        return signature_risks(signature);
    if (form->risks == 0)
        form->risks = signature_risks(signature);
    INVARIANT(form->risks == signature_risks(signature));
    return signature->risks = form->risks;
}

uint32_t autocluster_is_risky_to_rules(const Autocluster *autocluster)
{
    return signature_risks(autocluster->signature) & RISKY_EXPRESSIONS;
}
