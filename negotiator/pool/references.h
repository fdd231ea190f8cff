/* Which attributes an expression can read, in its own ad and in the other, found without evaluating it.
 * The answer may hold too much, never too little. Each attribute is followed once, so the cost is the size of
 * the expressions reached. */
#pragma once

#include "classad/ad.h"

/* A lookup in the ad. The expression is NULL if it is absent. */
typedef struct {
    const Name *name;
    const Expr *expr;
} Lookup;

/* A name that may be read from the other ad; NULL for any name at all. With a guard, it is read only if
 * the other ad has the guard: real slots test for a rare attribute before they read a job's unique ones. */
typedef struct {
    const Name *name;
    const Name *guard;
} TargetRef;

typedef enum {
    FOLLOW_PLAIN = 0,
    FOLLOW_BOTH_ADS = 1 << 0,   /* any name may be looked up in either ad, as inside a list */
    FOLLOW_GUARDS = 1 << 1,     /* note the guards of targets */
    FOLLOW_OWN_GUARDS = 1 << 2, /* pass over what `MY.X =?= undefined` rules out */
} ReferenceMode;

typedef struct {
    const Ad *ad;
    Lookup *lookups; /* each name once, in the order found */
    uint32_t lookup_count;
    TargetRef *targets; /* may repeat a name under different guards */
    uint32_t target_count;
    ExprTraits traits;
    bool whole; /* every attribute of the ad is among the lookups */

    /* Private. */
    uint32_t followed;
    uint32_t target_room;
    uint32_t seen_mask;
    uint32_t epoch;
    struct SeenName *seen;
    GHashTable *spelled_out; /* made on demand */
} References;

/* One that is all zeroes can be started. The ad may be NULL. Everything found is borrowed from it,
 * or from the expressions and names given. */
void references_start(References *refs, const Ad *ad);
void references_clear(References *refs);

/* From here to the next start, the name is neither listed nor followed. For one name, before any other. */
void references_pass_over(References *refs, const Name *name);

/* These add to what has been found, following references within the ad. */
void references_add_expr(References *refs, const Expr *expr, ReferenceMode mode);
void references_add_attribute(References *refs, const Name *name, ReferenceMode mode);
/* Their lookups come first. */
void references_add_attributes(References *refs, const Name *const *names, size_t count, ReferenceMode mode);
void references_add_all(References *refs, ReferenceMode mode);
void references_add_target(References *refs, const Name *name);

/* Whether any attribute at all may be read, of either ad. */
bool references_are_unbounded(const References *refs);
/* What a call of eval() on constant text stands for, or else NULL. It lasts until references_clear(). */
const Expr *references_spell_out(References *refs, const Expr *call);

typedef enum {
    REFERS_ELSEWHERE,
    REFERS_UNSCOPED, /* Name */
    REFERS_MY,       /* MY.Name */
    REFERS_TARGET,   /* TARGET.Name */
} ReferenceKind;

/* Which plain kind of reference this is, if any, in an ad that may define MY or TARGET for itself. */
ReferenceKind reference_kind(const Expr *expr, const Ad *ad);

/* The ad's own expression that this only refers to; NULL if there is none, or it is a literal. */
const Expr *own_definition(const Expr *expr, const Ad *ad);

static inline ScopeName scope_named(const Expr *expr)
{
    return expr_kind(expr) == EXPR_REFERENCE ? name_scope(expr_name(expr)) : SCOPE_NAME_NONE;
}

static inline const Expr *without_parentheses(const Expr *expr)
{
    while (expr_kind(expr) == EXPR_PARENTHESES)
        expr = expr_child(expr, 0);
    return expr;
}

static inline bool is_conditional(const Expr *expr)
{
    return expr_kind(expr) == EXPR_CONDITIONAL || expr_is_if_then_else(expr);
}

bool is_call_of_is_undefined(const Expr *expr);
bool is_call_of_eval(const Expr *expr);
