#include "negotiator/match/index/traced-expr.h"

enum {
    MAX_LEARNT = 64
};

struct Watched {
    const Expr *expr;
    Side side;
    uint32_t count;
    const Name *learnt[MAX_LEARNT];
};

Watched *watched_for(Sides *sides, const Expr *expr, Side side)
{
    bool is_new = false;
    const uintptr_t key[] = {KEY_WATCHED, (uintptr_t)sides_canonical(sides, expr), side};
    Watched *watched = intern_record(&sides->store, key, G_N_ELEMENTS(key), sizeof *watched, &is_new);
    watched->expr = expr;
    watched->side = side;
    return watched;
}

/* A class's record is the number of names that it stands for. */
Atom watched_class(Sides *sides, const Watched *watched, const Viewpoint *job)
{
    uintptr_t key[MAX_LEARNT + 1] = {(uintptr_t)watched};
    for (uint32_t i = 0; i < watched->count; i++) {
        if (viewpoint_lacks(job, watched->learnt[i]))
            return ATOM_UNSURE;
        key[i + 1] = (uintptr_t)sides_definition(sides, &job->scope, watched->learnt[i]);
    }
    bool is_new = false;
    uint32_t *covered = intern_record(&sides->store, key, watched->count + 1, sizeof *covered, &is_new);
    *covered = watched->count;
    return (Atom){LANE_BOXED, {.pointer = covered}};
}

typedef struct {
    Sides *sides;
    Watched *watched;
    uint32_t covered;
    const Viewpoint *slot;
    bool read_more;
} Lookout;

static void note_lookup(const Scope *scope, const Name *name, void *data)
{
    Lookout *lookout = data;
    if (scope == &lookout->slot->scope || name == NULL) {
        lookout->read_more |= name == NULL || viewpoint_lacks(lookout->slot, name);
        return;
    }
    Watched *watched = lookout->watched;
    uint32_t place = 0;
    while (place < watched->count && !name_equal(watched->learnt[place], name))
        place++;
    lookout->read_more |= place >= lookout->covered;
    if (place == watched->count && place < MAX_LEARNT)
        watched->learnt[watched->count++] =
            expr_name(sides_keep(lookout->sides, expr_new_reference(name->key)));
}

Atom watched_evaluate(Sides *sides, Watched *watched, Atom job_class, const Viewpoint *job,
                      const Viewpoint *slot)
{
    Evaluator *evaluator = sides->matcher->evaluator;
    Lookout lookout = {sides, watched, *(const uint32_t *)job_class.cell.pointer, slot, false};
    evaluator_take_reads(evaluator);
    evaluator_observe(evaluator, note_lookup, &lookout);
    Atom result = watched->side == SIDE_JOB ? sides_evaluate(sides, watched->expr, &job->scope, &slot->scope)
                                            : sides_evaluate(sides, watched->expr, &slot->scope, &job->scope);
    evaluator_observe(evaluator, NULL, NULL);
    return lookout.read_more || (evaluator_take_reads(evaluator) & EXPR_READS_RANDOM) ? ATOM_UNSURE : result;
}
