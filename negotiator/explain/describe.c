/* An analysis in words. */
#include "negotiator/explain/analysis.h"
#include "negotiator/explain/passing.h"
#include "negotiator/match/fit.h"
#include "negotiator/pool/clauses.h"

#include <string.h>

enum {
    MAX_EXPRESSION_CHARACTERS = 160,
    MAX_CLAUSES_NAMED = 5,
};

static void append_expr(GString *out, const Expr *expr)
{
    size_t start = out->len;
    /* Two numbers that differ must not look the same. */
    expr_print(out, expr, SYNTAX_EXACT);
    g_string_erase(out, (gssize)start, (gssize)strspn(out->str + start, " "));
    if (out->len - start <= MAX_EXPRESSION_CHARACTERS)
        return;
    const char *cut = g_utf8_find_prev_char(out->str + start, out->str + start + MAX_EXPRESSION_CHARACTERS);
    g_string_append(g_string_truncate(out, cut != NULL ? (size_t)(cut - out->str) : start), "...");
}

void clause_print(const Clause *clause, GString *out)
{
    append_expr(out, clause->expr);
}

static void describe_missing(const Clause *clause, GString *out)
{
    g_string_append_printf(out, clause->side == CLAUSE_JOB ? "no slot has %s" : "the job has no %s",
                           clause->missing->text);
    if (clause->instead != NULL)
        g_string_append_printf(out, "; did you mean %s?", clause->instead->text);
}

static void describe_unknown(const Clause *clause, GString *out)
{
    g_string_append_printf(out, "the job's %s has no value", clause->unknown->text);
    if (clause->missing != NULL)
        g_string_append_printf(out, ", because the job has no %s", clause->missing->text);
}

static void describe_nearest(const Clause *clause, GString *out)
{
    static const char *const words[] = {
        [NEAREST_LARGEST] = "largest", [NEAREST_SMALLEST] = "smallest", [NEAREST_CLOSEST] = "nearest"};
    const Nearest *nearest = &clause->nearest;
    g_string_append_printf(out, "the %s ", words[nearest->nearness]);
    const Expr *offered = without_parentheses(nearest->offered);
    if (expr_kind(offered) == EXPR_BINARY && expr_operator(offered) == OP_ELVIS)
        offered = expr_child(offered, 0);
    if (expr_kind(offered) == EXPR_REFERENCE || expr_kind(offered) == EXPR_SELECT)
        g_string_append(out, expr_name(offered)->text);
    else
        g_string_append(out, "value");
    const char *where = nearest->failures == 1 ? "a slot that otherwise fits" : "the slots that come closest";
    if (clause->passed > 0) {
        g_string_append_printf(out, " on %s is ", where);
        append_expr(out, nearest->value);
    } else {
        append_expr(g_string_append(out, " on offer is "), nearest->utmost);
        if (!expr_equal(nearest->utmost, nearest->value)) {
            append_expr(g_string_append(out, ", or "), nearest->value);
            g_string_append_printf(out, " on %s", where);
        }
    }
    g_string_append(out, clause->side == CLAUSE_SLOT ? ", and the job has " : ", and the job needs ");
    append_expr(out, nearest->wanted);
}

bool clause_describe_remedy(const Clause *clause, GString *out)
{
    size_t length = out->len;
    if (clause->given_up)
        g_string_append(out, "a clause is too much work to evaluate");
    else if (clause->unknown != NULL)
        describe_unknown(clause, out);
    else if (clause->missing != NULL)
        describe_missing(clause, out);
    else if (clause->nearest.value != NULL)
        describe_nearest(clause, out);
    return out->len > length;
}

static void describe_clause(const Clause *clause, GString *out)
{
    if (clause->side == CLAUSE_SLOT)
        g_string_append(out, "its own ");
    append_expr(out, clause->expr);
    g_autoptr(GString) remedy = g_string_new(NULL);
    if (clause_describe_remedy(clause, remedy))
        g_string_append_printf(out, " (%s)", remedy->str);
}

void analysis_describe_conflict(const Analysis *analysis, GString *out)
{
    guint count = analysis->conflict->len, named = MIN(count, MAX_CLAUSES_NAMED);
    g_string_append_printf(out, "no slot passes %s", count == 1 ? "" : count == 2 ? "both " : "all of ");
    for (guint i = 0; i < named; i++) {
        g_string_append(out, i == 0 ? "" : i + 1 < count ? ", " : " and ");
        describe_clause(analysis->conflict->pdata[i], out);
    }
    if (named < count)
        g_string_append_printf(out, " and %u more", count - named);
}

/* As the scope spells it, or NULL if it has no such attribute. */
static const Name *spelling_in(const Scope *scope, const Name *name)
{
    for (size_t i = 0; i < scope->override_count; i++)
        if (name_equal(scope->overrides[i].name, name))
            return scope->overrides[i].name;
    const Name *spelled = NULL;
    const Expr *expr = NULL;
    for (AdIter iter = {.ad = scope->ad}; ad_iter_next(&iter, &spelled, &expr);)
        if (name_equal(spelled, name))
            return spelled;
    return NULL;
}

static void describe_figures(Evaluator *evaluator, const GPtrArray *names, const Scope *own,
                             const Scope *other, GString *out)
{
    guint told = 0;
    for (guint i = 0; i < names->len && told < MAX_CLAUSES_NAMED; i++) {
        bool is_own = spelling_in(own, names->pdata[i]) != NULL;
        const Name *name = spelling_in(is_own ? own : other, names->pdata[i]);
        if (name == NULL)
            continue;
        g_string_append_printf(out, "%s%s is ", told++ == 0 ? " (" : ", ", name->text);
        Value value = evaluate_attribute(evaluator, name, is_own ? own : other, is_own ? other : own);
        if (value.type == VALUE_REAL)
            g_string_append_printf(out, "%.10g", value.real);
        else
            value_print(out, value, SYNTAX_NEW);
    }
    g_string_append(out, told > 0 ? ")" : "");
}

struct ConditionNamer {
    FitTester *tester;
    Passing *passing;
    GPtrArray *clauses, *names; /* scratch */
};

ConditionNamer *condition_namer_new(Evaluator *evaluator, bool whole_slots)
{
    ConditionNamer *namer = g_new(ConditionNamer, 1);
    *namer = (ConditionNamer){fit_tester_new(evaluator, whole_slots), passing_new(PASSING_IN_JOBS, NULL, 0),
                              g_ptr_array_new(), g_ptr_array_new()};
    return namer;
}

void condition_namer_free(ConditionNamer *namer)
{
    fit_tester_free(namer->tester);
    passing_free(namer->passing);
    g_ptr_array_unref(namer->clauses);
    g_ptr_array_unref(namer->names);
    g_free(namer);
}

static const Expr *first_failed_clause(ConditionNamer *namer, const Ad *ad, bool of_job)
{
    clauses_split(ad, namer->clauses);
    for (guint i = 0; i < namer->clauses->len; i++)
        if (!value_is_true(fit_tester_evaluate(namer->tester, namer->clauses->pdata[i], of_job)))
            return namer->clauses->pdata[i];
    return NULL;
}

static const Expr *first_lacking_resource(const FitTester *tester)
{
    for (uint32_t i = 0; i < tester->resources->count; i++)
        if (!tester->steps[i].suffices)
            return tester->resources->items[i].clause;
    return NULL;
}

void condition_namer_describe(ConditionNamer *namer, const Scope *job, const Ad *slot, const char *lead,
                              GString *out)
{
    fit_tester_cut(namer->tester, job, slot);
    const Expr *clause = first_failed_clause(namer, job->ad, true) ?: first_lacking_resource(namer->tester);
    bool of_slot = clause == NULL;
    if (of_slot)
        clause = first_failed_clause(namer, slot, false);
    if (clause == NULL)
        return;
    const Scope machine = {.ad = slot};
    const Scope *own = of_slot ? &machine : job, *other = of_slot ? job : &machine;
    g_ptr_array_set_size(namer->names, 0);
    passing_set_others(namer->passing, &other->ad, 1);
    if (!passing_is_read(namer->passing, clause, own->ad, namer->names))
        clause_own_names(clause, own->ad, namer->names);
    g_string_append(g_string_append(out, lead), of_slot ? "its own " : "the job's ");
    append_expr(out, clause);
    describe_figures(namer->tester->pair.evaluator, namer->names, own, other, out);
}
