#include "negotiator/match/index/eval-texts.h"

#include "negotiator/match/risks.h"

enum {
    /* Parsing counts towards the evaluator's limit on work, which a program does not keep to. */
    LONGEST_TEXT = 1024
};

/* Whether it reads nothing but literal attributes of the job's that no cycle overrides. */
static bool is_made_of_literals(const Expr *expr, const Ad *job)
{
    if (expr_traits(expr) & ~EXPR_READS_NAMES)
        return false;
    if (expr_traits(expr) == 0)
        return true;
    ReferenceKind reference = reference_kind(expr, job);
    if (reference != REFERS_ELSEWHERE) {
        const Name *name = expr_name(expr);
        const Expr *own = reference != REFERS_TARGET ? ad_lookup(job, name) : NULL;
        return own != NULL && expr_kind(own) == EXPR_LITERAL && figure_bit(name) == 0 &&
               !g_str_has_prefix(name->key->text, "request");
    }
    ExprKind kind = expr_kind(expr);
    bool made = kind == EXPR_PARENTHESES || kind == EXPR_UNARY || kind == EXPR_BINARY ||
                is_conditional(expr) || (kind == EXPR_CALL && expr_call_is_strict(expr));
    for (size_t i = 0; made && i < expr_child_count(expr); i++)
        made = is_made_of_literals(expr_child(expr, i), job);
    return made;
}

static const Expr *meaning_of(PartialEvaluator *partial, Value text)
{
    const Expr *parsed = expr_parse(text.string, text.length, SYNTAX_NEW, NULL, NULL);
    const Expr *meaning = parsed != NULL ? partial_keep(partial, parsed) : NULL;
    if (meaning == NULL || (expr_traits(meaning) & (EXPR_READS_ANY_NAME | EXPR_READS_RANDOM)))
        return NULL;
    return expr_is_risky(meaning, NULL) ? NULL : meaning;
}

const Expr *job_eval_meaning(PartialEvaluator *partial, const Expr *call, const Ad *job)
{
    const Expr *argument = expr_child(call, 0);
    if (!is_made_of_literals(argument, job) || expr_is_risky(argument, NULL))
        return NULL;
    Atom atom = partial_evaluate(partial, argument, &(Scope){.ad = job}, NULL);
    const Value text = atom.type == LANE_BOXED ? expr_literal(atom.cell.box) : VALUE_OF_ERROR;
    if (text.type != VALUE_STRING || text.length > LONGEST_TEXT)
        return NULL;
    const uintptr_t key[] = {KEY_EVAL_TEXT, (uintptr_t)atom.cell.box};
    struct {
        bool known;
        const Expr *meaning;
    } *parsed = intern_record(&partial->store, key, G_N_ELEMENTS(key), sizeof *parsed);
    if (!parsed->known)
        parsed->meaning = meaning_of(partial, text);
    parsed->known = true;
    return parsed->meaning;
}
