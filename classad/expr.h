/* Expressions: immutable, reference-counted trees that any thread may read.
 *
 * Integer literals that fit are kept in the pointer itself, because most of what differs between
 * real ads is counters and timestamps; so are true, false, undefined and error. An Expr is therefore
 * only ever read through these functions. */
#pragma once

#include "classad/name.h"
#include "classad/value.h"

typedef struct Expr Expr;
typedef struct Ad Ad;

#define CLASSAD_ERROR (classad_error_quark())
GQuark classad_error_quark(void);
typedef enum {
    CLASSAD_ERROR_SYNTAX,
    CLASSAD_ERROR_LIMIT,
    CLASSAD_ERROR_INVALID,
} ClassAdError;

typedef enum {
    EXPR_LITERAL,     /* expr_literal() */
    EXPR_REFERENCE,   /* expr_name(): an unscoped name; MY and TARGET are such names too */
    EXPR_ABSOLUTE,    /* .name */
    EXPR_SELECT,      /* child 0 . expr_name() */
    EXPR_SUBSCRIPT,   /* child 0 [ child 1 ] */
    EXPR_PARENTHESES, /* ( child 0 ) */
    EXPR_UNARY,       /* expr_operator() child 0 */
    EXPR_BINARY,      /* child 0 expr_operator() child 1 */
    EXPR_CONDITIONAL, /* child 0 ? child 1 : child 2 */
    EXPR_CALL,        /* expr_name() ( children ) */
    EXPR_LIST,        /* { children } */
    EXPR_AD,          /* expr_ad() */
} ExprKind;

typedef enum {
    SYNTAX_NEW,   /* bracketed ads, with C-like escapes */
    SYNTAX_OLD,   /* Name = expr lines, and configuration */
    SYNTAX_EXACT, /* as SYNTAX_NEW, but reals and times are printed so that they read back unchanged */
} Syntax;

/* On a syntax error, *error_offset (if asked for) is the byte at which the text went wrong. */
const Expr *expr_parse(const char *text, size_t length, Syntax syntax, size_t *error_offset, GError **error);
/* For text that the program spells out, which must parse. */
const Expr *expr_parse_trusted(const char *text);
void expr_print(GString *out, const Expr *expr, Syntax syntax);
/* In the bracketed syntax, with a line for each item of a list or ad. */
void expr_print_multiline(GString *out, const Expr *expr);
void value_print(GString *out, Value value, Syntax syntax);

/* An attribute's name as the bracketed syntax needs it: quoted unless it is an identifier. */
void name_print(GString *out, const Name *name);

/* A copy that outlives the evaluator. For a scalar this is one allocation at most, and a string need
 * not be NUL-terminated. */
const Expr *expr_from_value(Value value);
const Expr *expr_from_integer(int64_t integer);
const Expr *expr_from_string(const char *text);

/* These take over the references to their operands, but not to their names. */
const Expr *expr_new_reference(const Name *name);
const Expr *expr_new_select(const Expr *base, const Name *name);
const Expr *expr_new_unary(Operator op, const Expr *operand);
const Expr *expr_new_binary(Operator op, const Expr *left, const Expr *right);
const Expr *expr_new_call(const Name *function, const Expr *const *arguments, size_t count);
const Expr *expr_new_list(const Expr *const *items, size_t count);
const Expr *expr_new_ad(const Ad *ad);
/* An EXPR_ABSOLUTE, or with no name an EXPR_SUBSCRIPT, EXPR_PARENTHESES or EXPR_CONDITIONAL. */
const Expr *expr_new(ExprKind kind, const Name *name, const Expr *const *children, size_t count);

/* What an expression does anywhere in its own tree, nested ads included, not following references. */
typedef enum {
    EXPR_READS_NAMES = 1 << 0,    /* has a reference of any kind */
    EXPR_READS_CLOCK = 1 << 1,    /* time() and its relatives; the name CurrentTime is a reference */
    EXPR_READS_RANDOM = 1 << 2,   /* random() */
    EXPR_READS_ANY_NAME = 1 << 3, /* eval() and others that can read attributes the tree does not name */
} ExprTraits;

/* Whether, given scalar arguments, the result of an EXPR_CALL depends on their values alone. */
bool expr_call_is_strict(const Expr *call);
/* A call of ifThenElse with three arguments. It evaluates as an EXPR_CONDITIONAL does. */
bool expr_is_if_then_else(const Expr *expr);

/* The layout is here only so that the functions below can be inlined. */
struct Expr {
    gint refs;
    uint8_t kind : 4;
    uint8_t traits : 4;
    uint8_t code;   /* an Operator, or a place in the table of builtins */
    uint16_t depth; /* of the tree, saturating */
    uint64_t hash;
    union {
        Value literal; /* a string's bytes follow the node */
        struct {
            union {
                const Name *name;
                const Ad *ad;
            };
            size_t count;
        };
    };
    const Expr *children[];
};

/* The low bits of a pointer that is no node: x1 below an integer, 10 below a type and a truth. */
enum {
    EXPR_TAG_INTEGER = 1,
    EXPR_TAG_CONSTANT = 2,
    EXPR_TAG_MASK = 3,
    EXPR_TAG_TYPE_SHIFT = 2,
    EXPR_TAG_TRUTH_SHIFT = 4,
};

void expr_destroy(const Expr *node);
bool expr_nodes_equal(const Expr *a, const Expr *b);

/* False for a literal that is kept in the pointer, and so needs no reference counting. */
static inline bool expr_is_node(const Expr *expr)
{
    return ((uintptr_t)expr & EXPR_TAG_MASK) == 0;
}

static inline const Expr *expr_ref_many(const Expr *expr, int count)
{
    if (expr_is_node(expr))
        __atomic_fetch_add(&((Expr *)expr)->refs, count, __ATOMIC_RELAXED);
    return expr;
}

/* Accepts NULL. */
static inline void expr_unref_many(const Expr *expr, int count)
{
    if (expr != NULL && expr_is_node(expr) &&
        __atomic_sub_fetch(&((Expr *)expr)->refs, count, __ATOMIC_ACQ_REL) == 0)
        expr_destroy(expr);
}

static inline const Expr *expr_ref(const Expr *expr)
{
    return expr_ref_many(expr, 1);
}

/* Accepts NULL. */
static inline void expr_unref(const Expr *expr)
{
    expr_unref_many(expr, 1);
}

/* g_autoptr(ConstExpr) holds a const Expr *. */
typedef const Expr ConstExpr;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(ConstExpr, expr_unref)

static inline ExprKind expr_kind(const Expr *expr)
{
    return expr_is_node(expr) ? (ExprKind)expr->kind : EXPR_LITERAL;
}

/* Never a list or an ad. */
static inline Value expr_literal(const Expr *expr)
{
    intptr_t bits = (intptr_t)expr;
    if (bits & EXPR_TAG_INTEGER)
        return value_integer(bits >> 1);
    if (bits & EXPR_TAG_CONSTANT)
        return (Value){.type = (ValueType)(bits >> EXPR_TAG_TYPE_SHIFT & 3),
                       .integer = bits >> EXPR_TAG_TRUTH_SHIFT};
    return expr->literal;
}

static inline const Name *expr_name(const Expr *expr)
{
    return expr->name;
}

static inline Operator expr_operator(const Expr *expr)
{
    return (Operator)expr->code;
}

static inline const Ad *expr_ad(const Expr *expr)
{
    return expr->ad;
}

static inline size_t expr_child_count(const Expr *expr)
{
    return expr_kind(expr) == EXPR_LITERAL ? 0 : expr->count;
}

static inline const Expr *expr_child(const Expr *expr, size_t index)
{
    return expr->children[index];
}

/* The name, if the node is a bare name or MY.name; else NULL. */
static inline const Name *expr_own_attribute(const Expr *expr)
{
    bool is_mine = expr_kind(expr) == EXPR_SELECT && expr_kind(expr_child(expr, 0)) == EXPR_REFERENCE &&
                   name_scope(expr_name(expr_child(expr, 0))) == SCOPE_NAME_MY;
    return is_mine || expr_kind(expr) == EXPR_REFERENCE ? expr_name(expr) : NULL;
}

static inline ExprTraits expr_traits(const Expr *expr)
{
    return (ExprTraits)(expr_is_node(expr) ? expr->traits : 0);
}

/* Levels of nesting; 0 for a literal. */
static inline unsigned expr_depth(const Expr *expr)
{
    return expr_is_node(expr) ? expr->depth : 0;
}

/* Structural, in constant time. */
static inline uint64_t expr_hash(const Expr *expr)
{
    if (expr_is_node(expr))
        return expr->hash;
    uint64_t product = (uintptr_t)expr * UINT64_C(0x9E3779B97F4A7C15);
    return product ^ product >> 32;
}

/* Equal expressions print alike, and evaluate alike in every scope. */
static inline bool expr_equal(const Expr *a, const Expr *b)
{
    return a == b || (expr_is_node(a) && expr_is_node(b) && a->hash == b->hash && expr_nodes_equal(a, b));
}

/* The same, where either may be NULL. */
static inline bool expr_equal_or_both_absent(const Expr *a, const Expr *b)
{
    return a == b || (a != NULL && b != NULL && expr_equal(a, b));
}

/* For a GHashTable whose keys are expressions. */
static inline guint expr_table_hash(gconstpointer expr)
{
    return (guint)expr_hash(expr);
}

static inline gboolean expr_table_equal(gconstpointer a, gconstpointer b)
{
    return expr_equal(a, b);
}
