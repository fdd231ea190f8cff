/* An analysis in words. */
#include "negotiator/explain/analysis.h"
#include "negotiator/explain/clauses.h"

#include <string.h>

enum {
    MAX_EXPRESSION_CHARACTERS = 160,
    MAX_CLAUSES_NAMED = 5,
};

static void append_expr(GString *out, const Expr *expr)
{
    size_t start = out->len;
    expr_print(out, expr, SYNTAX_NEW);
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
    if (clause->given_up)
        g_string_append(out, "a clause is too much work to evaluate");
    else if (clause->missing != NULL)
        describe_missing(clause, out);
    else if (clause->nearest.value != NULL)
        describe_nearest(clause, out);
    return clause->given_up || clause->missing != NULL || clause->nearest.value != NULL;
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
