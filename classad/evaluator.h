/* The evaluator's insides, shared by the interpreter, name lookup and the builtins. */
#pragma once

#include "classad/arena.h"
#include "classad/eval.h"
#include "classad/limits.h"
#include "classad/times.h"

/* An ad in its surroundings. It is both an ad value and the frame that names are looked up in. */
struct AdValue {
    const Ad *ad;           /* may be NULL */
    const Scope *scope;     /* if this is one of the caller's two ads */
    const AdValue *parent;  /* the ad it is nested in */
    const AdValue *partner; /* the other ad of a match, where unscoped names fall back to */
    uint64_t watched;       /* the name_bit() of each name that the ad alone may not answer for */
};

static inline uint64_t name_bit(const Name *name)
{
    return UINT64_C(1) << (name->hash >> 26);
}

/* A list as it was written, whose items are evaluated on demand, or one that was computed. */
struct ListValue {
    size_t count;
    const Expr *written;
    const AdValue *frame; /* where it was written */
    const Value *values;  /* if not written */
    bool sealed;          /* one of the results of evalInEachContext(), which no subscript may open */
};

/* As split() gives. Reading it as a list of ads is an error as a whole, not one for each item. */
static inline bool list_is_of_words(const ListValue *list)
{
    return list->written == NULL && list->count > 0 && list->values[0].type == VALUE_STRING;
}

typedef enum {
    HALT_NONE,
    HALT_DEPTH,    /* a cycle, or too deep; a few operations turn this into an ordinary error */
    HALT_CONTEXTS, /* a cycle through those operations; final */
    HALT_WORK,     /* final */
} Halt;

typedef enum {
    BLAME_EXPRESSION,
    BLAME_MY_ATTRIBUTE,
    BLAME_TARGET_ATTRIBUTE,
} HaltBlame;

/* An attribute that is being evaluated, and all else that its evaluation depends on. */
typedef struct {
    const Expr *expr; /* NULL for none */
    const AdValue *frame;
    uint64_t random_state;
    unsigned catchers;
} AttributeVisit;

typedef struct RegexCache RegexCache;

struct Evaluator {
    int64_t steps_left, steps_allowed;
    unsigned depth; /* the summed heights of the trees being evaluated */
    unsigned reference_depth;
    unsigned context_depth;
    unsigned catchers;      /* operations under way that might turn a cycle into an ordinary error */
    AttributeVisit watched; /* one of those under way: to meet it again is a cycle */
    Halt halt;
    HaltBlame blame; /* for the halt */
    ExprTraits reads;
    unsigned sides_found; /* which of MY and TARGET, in `my` and in `target`, no attribute hides */
    AdValue my;
    AdValue target;
    AdValue match; /* the top level when there is a target; it has no attributes */
    LookupObserver observer;
    void *observer_data;
    int64_t now;
    uint64_t random_state;
    Arena arena;
    GPtrArray *kept; /* expressions that values point into; made on demand, like the next two */
    GString *buffer;
    RegexCache *regexes;
    const UserMaps *user_maps;
    bool read_user_maps;
};

/* Counts work. False if the evaluation has been given up, and its results no longer matter. */
static inline bool evaluator_spend(Evaluator *evaluator, size_t steps)
{
    evaluator->steps_left -= (int64_t)steps;
    if (G_UNLIKELY(evaluator->steps_left < 0))
        evaluator->halt = HALT_WORK;
    return evaluator->halt == HALT_NONE;
}

static inline bool evaluator_spend_bytes(Evaluator *evaluator, size_t bytes)
{
    return evaluator_spend(evaluator, bytes / BYTES_PER_STEP);
}

/* Counts more levels, unless that would be too much. The caller takes them off again. */
static inline bool evaluator_descend(Evaluator *evaluator, unsigned levels)
{
    if (G_UNLIKELY(evaluator->depth + levels > LIMIT_EVALUATION_DEPTH))
        evaluator->halt = MAX(evaluator->halt, HALT_DEPTH);
    if (G_UNLIKELY(evaluator->halt != HALT_NONE))
        return false;
    evaluator->depth += levels;
    return true;
}

/* Turns a cycle met in computing `value` into an ordinary error. Not for use once halted. */
Value evaluator_recover(Evaluator *evaluator, Value value);
int64_t evaluator_read_clock(Evaluator *evaluator);
/* Takes the reference, and holds it for as long as the current result lives. */
const Expr *evaluator_keep(Evaluator *evaluator, const Expr *expr);
/* An empty buffer for building text. Any evaluation may overwrite it. */
GString *evaluator_buffer(Evaluator *evaluator);
/* A copy of the text, or error if there is no work left for it. */
Value evaluator_string(Evaluator *evaluator, const char *text, size_t length);
/* Borrows the values. */
Value evaluator_list(Evaluator *evaluator, const Value *values, size_t count);
Value *evaluator_values(Evaluator *evaluator, size_t count);
Value evaluator_ad(Evaluator *evaluator, const Ad *ad, const AdValue *parent);
/* The value as string() gives it: undefined and error stay as they are. */
Value evaluator_text(Evaluator *evaluator, Value value);
/* Pays for the size of a value that goes into a computed list, which may share what it repeats. */
Value evaluator_weigh(Evaluator *evaluator, Value value);

/* interpret.c */

typedef Value NodeInterpreter(Evaluator *evaluator, const Expr *node, const AdValue *frame);
/* By ExprKind. A call through this table at each use predicts better than one shared switch. */
extern NodeInterpreter *const node_interpreters[];

/* For a part of the tree that is being evaluated. */
static inline Value interpret(Evaluator *evaluator, const Expr *expr, const AdValue *frame)
{
    if (expr_kind(expr) == EXPR_LITERAL)
        return expr_literal(expr);
    if (G_UNLIKELY(!evaluator_spend(evaluator, 1)))
        return VALUE_OF_ERROR;
    return node_interpreters[expr->kind](evaluator, expr, frame);
}

/* For any other tree, whose height counts towards the depth. */
static inline Value interpret_tree(Evaluator *evaluator, const Expr *expr, const AdValue *frame)
{
    unsigned height = expr_depth(expr);
    if (!evaluator_descend(evaluator, height))
        return VALUE_OF_ERROR;
    Value value = interpret(evaluator, expr, frame);
    evaluator->depth -= height;
    return value;
}

/* For a tree that was reached by name, and so may be part of a cycle. */
Value interpret_reached(Evaluator *evaluator, const Expr *expr, const AdValue *frame);
/* The same for a tree that is evaluated in another ad than its owner, which takes the blame for it. */
Value interpret_in_context(Evaluator *evaluator, const Expr *expr, const AdValue *frame,
                           const AdValue *owner);
Value interpret_item(Evaluator *evaluator, const ListValue *list, size_t index, const AdValue *frame);

/* lookup.c */

/* What a name stands for: an expression and the frame it belongs to, or else a value. */
typedef struct {
    const Expr *expr;
    const AdValue *frame; /* NULL if the name was not found */
    Value value;
} NameBinding;

/* A call would pass the binding through memory, for each name that is read. */
G_ALWAYS_INLINE static inline Value interpret_binding(Evaluator *evaluator, NameBinding binding)
{
    if (binding.expr == NULL)
        return binding.value;
    if (expr_kind(binding.expr) == EXPR_LITERAL && evaluator->reference_depth < LIMIT_REFERENCE_DEPTH)
        return expr_literal(binding.expr);
    return interpret_reached(evaluator, binding.expr, binding.frame);
}

/* What stands in front of the attribute in one of the caller's two ads, or NULL. */
static inline const Value *frame_override(const AdValue *frame, const Name *name)
{
    for (size_t i = 0; frame->scope != NULL && i < frame->scope->override_count; i++)
        if (name_equal(frame->scope->overrides[i].name, name))
            return &frame->scope->overrides[i].value;
    return NULL;
}

/* In this ad alone. */
NameBinding lookup_own(Evaluator *evaluator, const AdValue *frame, const Name *name);
/* In this ad and those around it, and among the special names. */
NameBinding lookup_outward(Evaluator *evaluator, const AdValue *frame, const Name *name);
/* As lookup_outward(), and then in the other ad of a match. */
NameBinding lookup_unscoped(Evaluator *evaluator, const AdValue *frame, const Name *name);
/* The frame that `.name` starts from. */
const AdValue *lookup_top(Evaluator *evaluator, const AdValue *frame);
/* An ad value's attributes with its overrides applied, for uses of the ad as a whole. */
const Ad *lookup_all(Evaluator *evaluator, const AdValue *frame);

/* Three-valued logic. */

/* A boolean, undefined or error. */
static inline Value value_to_logical(Value value)
{
    if (G_LIKELY(value.type <= VALUE_BOOLEAN))
        return value;
    double number = 0;
    return value_to_number(value, &number) ? value_boolean(number != 0) : VALUE_OF_ERROR;
}

/* Whether an operand settles || (whose decisive truth is true) or && (false). */
static inline bool logical_settles(Value operand, bool decisive)
{
    return operand.type == VALUE_BOOLEAN ? operand.integer == decisive : operand.type == VALUE_ERROR;
}

/* The result when the left operand did not settle it. */
static inline Value logical_finish(Value left, Value right, bool decisive)
{
    return left.type == VALUE_BOOLEAN || logical_settles(right, decisive) ? right : VALUE_OF_UNDEFINED;
}
