/* Expressions: immutable, reference-counted trees that any thread may read.
 *
 * Integer literals that fit are kept in the pointer itself, because most of what differs between
 * real ads is counters and timestamps. So an Expr is only ever read through these functions. */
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
    SYNTAX_NEW, /* bracketed ads, with C-like escapes */
    SYNTAX_OLD, /* Name = expr lines, and configuration */
} Syntax;

/* On a syntax error, *error_offset (if asked for) is the byte at which the text went wrong. */
const Expr *expr_parse(const char *text, size_t length, Syntax syntax, size_t *error_offset, GError **error);
/* For text that the program spells out, which must parse. */
const Expr *expr_parse_trusted(const char *text);
void expr_print(GString *out, const Expr *expr, Syntax syntax);
void value_print(GString *out, Value value, Syntax syntax);

/* A copy that outlives the evaluator. */
const Expr *expr_from_value(Value value);
const Expr *expr_from_integer(int64_t integer);
const Expr *expr_from_string(const char *text);

/* These take over the references to their operands. */
const Expr *expr_new_reference(const Name *name);
const Expr *expr_new_binary(Operator op, const Expr *left, const Expr *right);
const Expr *expr_new_list(const Expr *const *items, size_t count);
const Expr *expr_new_ad(const Ad *ad);

const Expr *expr_ref(const Expr *expr);
/* Accepts NULL. */
void expr_unref(const Expr *expr);

/* g_autoptr(ConstExpr) holds a const Expr *. */
typedef const Expr ConstExpr;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(ConstExpr, expr_unref)

ExprKind expr_kind(const Expr *expr);
Value expr_literal(const Expr *expr);
const Name *expr_name(const Expr *expr);
Operator expr_operator(const Expr *expr);
const Ad *expr_ad(const Expr *expr);
size_t expr_child_count(const Expr *expr);
const Expr *expr_child(const Expr *expr, size_t index);

/* Structural, in constant time. Equal expressions evaluate alike in every scope. */
uint64_t expr_hash(const Expr *expr);
bool expr_equal(const Expr *a, const Expr *b);

/* What an expression does anywhere in its own tree, not following references. Constant time. */
typedef enum {
    EXPR_READS_NAMES = 1 << 0,    /* has a reference of any kind */
    EXPR_READS_CLOCK = 1 << 1,    /* time() and its relatives; the name CurrentTime is a reference */
    EXPR_READS_RANDOM = 1 << 2,   /* random() */
    EXPR_READS_ANY_NAME = 1 << 3, /* eval() and others that can read attributes the tree does not name */
} ExprTraits;
ExprTraits expr_traits(const Expr *expr);
