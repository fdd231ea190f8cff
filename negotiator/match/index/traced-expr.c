#include "negotiator/match/index/traced-expr.h"

enum {
    MAX_LEARNT = 64
};

struct TracedExpr {
    const Expr *expr;
    MatchSide side;
    uint32_t count;
    const Name *learnt[MAX_LEARNT];
};

TracedExpr *traced_expr_for(PartialEvaluator *partial, const Expr *expr, MatchSide side)
{
    const uintptr_t key[] = {KEY_TRACED, (uintptr_t)partial_canonical(partial, expr), side};
    TracedExpr *traced = intern_record(&partial->store, key, G_N_ELEMENTS(key), sizeof *traced);
    traced->expr = expr;
    traced->side = side;
    return traced;
}

/* The id points to the number of names that it stands for. */
Atom traced_reads_id(PartialEvaluator *partial, const TracedExpr *traced, const PartialScope *job)
{
    uintptr_t key[MAX_LEARNT + 1] = {(uintptr_t)traced};
    for (uint32_t i = 0; i < traced->count; i++) {
        if (partial_scope_lacks(job, traced->learnt[i]))
            return ATOM_UNRESOLVED;
        const Lookup lookup = {traced->learnt[i], ad_lookup(job->scope.ad, traced->learnt[i])};
        key[i + 1] = (uintptr_t)partial_definition(partial, &job->scope, lookup);
    }
    uint32_t *covered = intern_record(&partial->store, key, traced->count + 1, sizeof *covered);
    *covered = traced->count;
    return (Atom){LANE_BOXED, {.pointer = covered}};
}

typedef struct {
    PartialEvaluator *partial;
    TracedExpr *traced;
    uint32_t covered;
    const PartialScope *slot;
    bool read_more;
} ReadTracer;

static void note_lookup(const Scope *scope, const Name *name, void *data)
{
    ReadTracer *tracer = data;
    if (scope == &tracer->slot->scope || name == NULL) {
        tracer->read_more |= name == NULL || partial_scope_lacks(tracer->slot, name);
        return;
    }
    TracedExpr *traced = tracer->traced;
    uint32_t place = 0;
    while (place < traced->count && !name_equal(traced->learnt[place], name))
        place++;
    tracer->read_more |= place >= tracer->covered;
    if (place == traced->count && place < MAX_LEARNT)
        traced->learnt[traced->count++] =
            expr_name(partial_keep(tracer->partial, expr_new_reference(name->key)));
}

Atom traced_evaluate(PartialEvaluator *partial, TracedExpr *traced, Atom job_reads, const PartialScope *job,
                     const PartialScope *slot)
{
    Evaluator *evaluator = partial->matcher->evaluator;
    ReadTracer tracer = {partial, traced, *(const uint32_t *)job_reads.cell.pointer, slot, false};
    evaluator_take_reads(evaluator);
    evaluator_observe(evaluator, note_lookup, &tracer);
    Atom result = traced->side == SIDE_JOB
                      ? partial_evaluate(partial, traced->expr, &job->scope, &slot->scope)
                      : partial_evaluate(partial, traced->expr, &slot->scope, &job->scope);
    evaluator_observe(evaluator, NULL, NULL);
    return tracer.read_more || (evaluator_take_reads(evaluator) & EXPR_READS_RANDOM) ? ATOM_UNRESOLVED
                                                                                     : result;
}
