/* The evaluator's life, the start and end of an evaluation, and the storage of its values. */
#include "classad/builtin-calls.h"

#include <math.h>
#include <string.h>

Evaluator *evaluator_new(int64_t now)
{
    Evaluator *evaluator = g_new0(Evaluator, 1);
    evaluator->now = now;
    evaluator->match.watched = UINT64_MAX;
    return evaluator;
}

Evaluator *evaluator_new_with_maps(int64_t now, const UserMaps *maps)
{
    Evaluator *evaluator = evaluator_new(now);
    evaluator_set_user_maps(evaluator, maps);
    return evaluator;
}

void evaluator_free(Evaluator *evaluator)
{
    if (evaluator == NULL)
        return;
    arena_clear(&evaluator->arena);
    g_clear_pointer(&evaluator->kept, g_ptr_array_unref);
    g_clear_pointer(&evaluator->regexes, regex_cache_free);
    if (evaluator->buffer != NULL)
        g_string_free(evaluator->buffer, TRUE);
    user_maps_unref(evaluator->user_maps);
    g_free(evaluator);
}

void evaluator_set_now(Evaluator *evaluator, int64_t now)
{
    evaluator->now = now;
}

void evaluator_set_user_maps(Evaluator *evaluator, const UserMaps *maps)
{
    const UserMaps *old = evaluator->user_maps;
    evaluator->user_maps = user_maps_ref(maps);
    user_maps_unref(old);
}

bool evaluator_read_user_maps(const Evaluator *evaluator)
{
    return evaluator->read_user_maps;
}

void evaluator_seed(Evaluator *evaluator, uint64_t seed)
{
    evaluator->random_state = seed;
}

void evaluator_observe(Evaluator *evaluator, LookupObserver observer, void *data)
{
    evaluator->observer = observer;
    evaluator->observer_data = data;
}

bool evaluator_aborted(const Evaluator *evaluator)
{
    return evaluator->halt != HALT_NONE;
}

bool evaluator_ran_away(const Evaluator *evaluator)
{
    return evaluator->halt == HALT_WORK;
}

bool evaluator_blames_attribute(const Evaluator *evaluator)
{
    return evaluator->blame != BLAME_EXPRESSION;
}

bool evaluator_blames_target(const Evaluator *evaluator)
{
    return evaluator->blame == BLAME_TARGET_ATTRIBUTE;
}

const char *evaluator_abort_cause(const Evaluator *evaluator)
{
    return evaluator->halt == HALT_WORK ? "it takes more work than one evaluation is allowed"
                                        : "its references form a cycle, or go too deep";
}

int64_t evaluator_steps(const Evaluator *evaluator)
{
    return evaluator->steps_allowed - evaluator->steps_left;
}

ExprTraits evaluator_take_reads(Evaluator *evaluator)
{
    ExprTraits reads = evaluator->reads;
    evaluator->reads = 0;
    return reads;
}

int64_t evaluator_read_clock(Evaluator *evaluator)
{
    evaluator->reads |= EXPR_READS_CLOCK;
    return evaluator->now;
}

Value evaluator_recover(Evaluator *evaluator, Value value)
{
    if (evaluator->halt != HALT_DEPTH)
        return value;
    evaluator->halt = HALT_NONE;
    evaluator->blame = BLAME_EXPRESSION;
    return VALUE_OF_ERROR;
}

/* Storage */

typedef struct {
    ArenaMark arena;
    guint kept;
} EvaluationStart;

static inline void release_since(Evaluator *evaluator, EvaluationStart mark)
{
    if (evaluator->arena.top.block != mark.arena.block || evaluator->arena.top.used != mark.arena.used)
        arena_rewind(&evaluator->arena, mark.arena);
    if (evaluator->kept != NULL && evaluator->kept->len > mark.kept)
        g_ptr_array_set_size(evaluator->kept, (gint)mark.kept);
}

void evaluator_reset(Evaluator *evaluator)
{
    release_since(evaluator, (EvaluationStart){0});
}

static void release_kept(gpointer expr)
{
    expr_unref(expr);
}

const Expr *evaluator_keep(Evaluator *evaluator, const Expr *expr)
{
    if (evaluator->kept == NULL)
        evaluator->kept = g_ptr_array_new_with_free_func(release_kept);
    g_ptr_array_add(evaluator->kept, (gpointer)expr);
    return expr;
}

GString *evaluator_buffer(Evaluator *evaluator)
{
    if (evaluator->buffer == NULL)
        evaluator->buffer = g_string_new(NULL);
    return g_string_truncate(evaluator->buffer, 0);
}

Value evaluator_string(Evaluator *evaluator, const char *text, size_t length)
{
    if (!evaluator_spend_bytes(evaluator, length))
        return VALUE_OF_ERROR;
    char *copy = arena_allocate(&evaluator->arena, length + 1);
    memcpy(copy, text, length);
    copy[length] = '\0';
    return value_string(copy, length);
}

Value *evaluator_values(Evaluator *evaluator, size_t count)
{
    return arena_allocate(&evaluator->arena, count * sizeof(Value));
}

Value evaluator_list(Evaluator *evaluator, const Value *values, size_t count)
{
    ListValue *list = arena_allocate(&evaluator->arena, sizeof *list);
    *list = (ListValue){.count = count, .values = values};
    return (Value){.type = VALUE_LIST, .list = list};
}

Value evaluator_ad(Evaluator *evaluator, const Ad *ad, const AdValue *parent)
{
    AdValue *frame = arena_allocate(&evaluator->arena, sizeof *frame);
    *frame = (AdValue){.ad = ad, .parent = parent};
    return (Value){.type = VALUE_AD, .ad = frame};
}

/* A copy that refers to no frame of this evaluation, and so can outlive it or be printed. */
static Value detach(Evaluator *evaluator, Value value)
{
    if (value.type == VALUE_AD)
        return evaluator_ad(evaluator, lookup_all(evaluator, value.ad), NULL);
    if (value.type != VALUE_LIST)
        return value;
    ListValue *list = arena_allocate(&evaluator->arena, sizeof *list);
    *list = (ListValue){.count = value.list->count, .written = value.list->written};
    if (list->written == NULL) {
        Value *values = evaluator_values(evaluator, list->count);
        for (size_t i = 0; i < list->count; i++)
            values[i] = detach(evaluator, value.list->values[i]);
        list->values = values;
    }
    return (Value){.type = VALUE_LIST, .list = list};
}

Value evaluator_text(Evaluator *evaluator, Value value)
{
    if (value.type == VALUE_STRING || value.type == VALUE_UNDEFINED || value.type == VALUE_ERROR)
        return value;
    if (evaluator->halt != HALT_NONE)
        return VALUE_OF_ERROR;
    GString *text = evaluator_buffer(evaluator);
    if (value.type == VALUE_ABSOLUTE_TIME)
        absolute_time_print(text, value);
    else if (value.type == VALUE_RELATIVE_TIME)
        relative_time_print(text, trunc(value.real));
    else
        value_print(text, detach(evaluator, value), SYNTAX_NEW);
    /* Printing costs far more than copying. */
    evaluator_spend(evaluator, text->len / 2);
    return evaluator_string(evaluator, text->str, text->len);
}

Value evaluator_weigh(Evaluator *evaluator, Value value)
{
    if (value.type == VALUE_STRING)
        evaluator_spend_bytes(evaluator, value.length);
    else if (value.type == VALUE_LIST || value.type == VALUE_AD)
        evaluator_text(evaluator, value);
    return value;
}

size_t value_list_length(Value list)
{
    return list.list->count;
}

const Ad *value_ad(Value ad)
{
    return ad.ad->ad;
}

/* Evaluations */

static inline void enter_scope(const Evaluator *evaluator, AdValue *side, const Scope *scope,
                               const AdValue *partner)
{
    side->ad = scope != NULL ? scope->ad : NULL;
    side->scope = scope;
    side->partner = partner;
    side->watched = UINT64_MAX;
    if (scope == NULL || evaluator->observer != NULL)
        return;
    uint64_t watched = 0;
    for (size_t i = 0; i < scope->override_count; i++)
        watched |= name_bit(scope->overrides[i].name);
    side->watched = watched;
}

static inline EvaluationStart begin(Evaluator *evaluator, const Scope *my, const Scope *target)
{
    evaluator->steps_left = evaluator->steps_allowed = LIMIT_STEPS;
    evaluator->halt = HALT_NONE;
    evaluator->blame = BLAME_EXPRESSION;
    evaluator->sides_found = 0;
    enter_scope(evaluator, &evaluator->my, my, target != NULL ? &evaluator->target : NULL);
    if (target != NULL)
        enter_scope(evaluator, &evaluator->target, target, &evaluator->my);
    return (EvaluationStart){evaluator->arena.top, evaluator->kept != NULL ? evaluator->kept->len : 0};
}

/* A result that points at nothing leaves nothing behind, so most callers never need to reset. */
static inline Value finish(Evaluator *evaluator, EvaluationStart mark, Value result)
{
    if (G_UNLIKELY(evaluator->halt != HALT_NONE))
        result = VALUE_OF_ERROR;
    if (result.type == VALUE_LIST || result.type == VALUE_AD)
        return detach(evaluator, result);
    if (result.type != VALUE_STRING)
        release_since(evaluator, mark);
    return result;
}

Value evaluate(Evaluator *evaluator, const Expr *expr, const Scope *my, const Scope *target)
{
    EvaluationStart mark = begin(evaluator, my, target);
    return finish(evaluator, mark, interpret_tree(evaluator, expr, &evaluator->my));
}

Value evaluate_within(Evaluator *evaluator, const Expr *expr, const Scope *my, const Scope *target,
                      int64_t steps)
{
    EvaluationStart mark = begin(evaluator, my, target);
    evaluator->steps_left = evaluator->steps_allowed = steps;
    return finish(evaluator, mark, interpret_tree(evaluator, expr, &evaluator->my));
}

Value evaluate_attribute(Evaluator *evaluator, const Name *name, const Scope *my, const Scope *target)
{
    EvaluationStart mark = begin(evaluator, my, target);
    NameBinding binding = lookup_own(evaluator, &evaluator->my, name);
    return finish(evaluator, mark, interpret_binding(evaluator, binding));
}

Value evaluate_item(Evaluator *evaluator, Value list, size_t index, const Scope *my, const Scope *target)
{
    EvaluationStart mark = begin(evaluator, my, target);
    return finish(evaluator, mark, interpret_item(evaluator, list.list, index, &evaluator->my));
}

static inline Value ad_value(Evaluator *evaluator, const Ad *ad, const Name *name)
{
    if (ad != NULL && evaluator->observer == NULL) {
        const Expr *expr = ad_lookup(ad, name);
        evaluator->halt = HALT_NONE;
        if (expr == NULL || expr_kind(expr) == EXPR_LITERAL)
            return expr != NULL ? expr_literal(expr) : VALUE_OF_UNDEFINED;
    }
    return evaluate_attribute(evaluator, name, &(Scope){.ad = ad}, NULL);
}

double ad_number(Evaluator *evaluator, const Ad *ad, const Name *name, double fallback)
{
    value_to_number(ad_value(evaluator, ad, name), &fallback);
    return fallback;
}

int64_t ad_integer(Evaluator *evaluator, const Ad *ad, const Name *name, int64_t fallback)
{
    Value value = ad_value(evaluator, ad, name);
    if (value.type == VALUE_REAL)
        value = value_truncated(value.real);
    return value.type == VALUE_INTEGER || value.type == VALUE_BOOLEAN ? value.integer : fallback;
}

bool ad_boolean(Evaluator *evaluator, const Ad *ad, const Name *name, bool fallback)
{
    Value value = value_to_logical(ad_value(evaluator, ad, name));
    return value.type == VALUE_BOOLEAN ? value.integer != 0 : fallback;
}

const char *ad_string(Evaluator *evaluator, const Ad *ad, const Name *name, const char *fallback)
{
    Value value = ad_value(evaluator, ad, name);
    return value.type == VALUE_STRING ? value.string : fallback;
}
