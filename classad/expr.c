/* Making, comparing and freeing the nodes of expressions. */
#include "classad/builtin-calls.h"

#include <string.h>
#define XXH_INLINE_ALL
#include <xxhash.h>

G_DEFINE_QUARK(haggle - classad - error, classad_error)

G_STATIC_ASSERT(VALUE_UNDEFINED < 4 && VALUE_ERROR < 4 && VALUE_BOOLEAN < 4);

static uint64_t mix(uint64_t hash, uint64_t more)
{
    hash = (hash ^ more) * UINT64_C(0x9FB21C651E98DF25);
    return (hash ^ hash >> 29) + UINT64_C(0x632BE59BD9B4E019);
}

static Expr *node_new(ExprKind kind, size_t trailing_bytes)
{
    Expr *node = g_malloc(sizeof(Expr) + trailing_bytes);
    *node = (Expr){.refs = 1, .kind = kind};
    return node;
}

static const Expr *tagged(uintptr_t bits)
{
    return (const Expr *)bits; // NOLINT(performance-no-int-to-ptr)
}

static const Expr *string_new(const char *text, size_t length)
{
    Expr *node = node_new(EXPR_LITERAL, length + 1);
    char *bytes = (char *)node->children;
    memcpy(bytes, text, length);
    bytes[length] = '\0';
    node->literal = value_string(bytes, length);
    node->hash = XXH3_64bits(text, length);
    return node;
}

static const Expr *number_new(Value value)
{
    Expr *node = node_new(EXPR_LITERAL, 0);
    if (value.type != VALUE_ABSOLUTE_TIME)
        value.offset = 0;
    node->literal = value;
    node->hash = mix(mix(value.type, (uint64_t)value.integer), (uint32_t)value.offset);
    return node;
}

const Expr *expr_from_integer(int64_t integer)
{
    if (integer < INTPTR_MIN / 2 || integer > INTPTR_MAX / 2)
        return number_new(value_integer(integer));
    return tagged((uintptr_t)integer << 1 | EXPR_TAG_INTEGER);
}

const Expr *expr_from_string(const char *text)
{
    return string_new(text, strlen(text));
}

static const Expr *list_from_value(const ListValue *list)
{
    if (list->written != NULL)
        return expr_ref(list->written);
    g_autofree const Expr **items = g_new(const Expr *, list->count);
    for (size_t i = 0; i < list->count; i++)
        items[i] = expr_from_value(list->values[i]);
    return expr_new_list(items, list->count);
}

const Expr *expr_from_value(Value value)
{
    switch (value.type) {
    case VALUE_UNDEFINED:
    case VALUE_ERROR:
    case VALUE_BOOLEAN: {
        uintptr_t truth = value.type == VALUE_BOOLEAN && value.integer != 0;
        return tagged(truth << EXPR_TAG_TRUTH_SHIFT | value.type << EXPR_TAG_TYPE_SHIFT | EXPR_TAG_CONSTANT);
    }
    case VALUE_INTEGER:
        return expr_from_integer(value.integer);
    case VALUE_STRING:
        return string_new(value.string, value.length);
    case VALUE_LIST:
        return list_from_value(value.list);
    case VALUE_AD:
        return expr_new_ad(ad_ref(value_ad(value)));
    default:
        return number_new(value);
    }
}

static void node_inherit(Expr *node, const Expr *child)
{
    node->traits |= expr_traits(child);
    node->depth = MAX(node->depth, MIN(expr_depth(child) + 1, UINT16_MAX));
}

static Expr *branch_new(ExprKind kind, unsigned code, const Name *name, const Expr *const *children,
                        size_t count)
{
    Expr *node = node_new(kind, count * sizeof(const Expr *));
    node->code = (uint8_t)code;
    node->depth = 1;
    node->name = name != NULL ? name_ref(name) : NULL;
    node->count = count;
    node->hash = mix(kind << 8 | code, name != NULL ? name->hash : 0);
    if (name != NULL && kind != EXPR_CALL)
        node->traits = EXPR_READS_NAMES;
    for (size_t i = 0; i < count; i++) {
        node->children[i] = children[i];
        node->hash = mix(node->hash, expr_hash(children[i]));
        node_inherit(node, children[i]);
    }
    return node;
}

const Expr *expr_new(ExprKind kind, const Name *name, const Expr *const *children, size_t count)
{
    return branch_new(kind, 0, name, children, count);
}

const Expr *expr_new_reference(const Name *name)
{
    return expr_new(EXPR_REFERENCE, name, NULL, 0);
}

const Expr *expr_new_select(const Expr *base, const Name *name)
{
    return expr_new(EXPR_SELECT, name, &base, 1);
}

const Expr *expr_new_unary(Operator op, const Expr *operand)
{
    return branch_new(EXPR_UNARY, op, NULL, &operand, 1);
}

const Expr *expr_new_binary(Operator op, const Expr *left, const Expr *right)
{
    return branch_new(EXPR_BINARY, op, NULL, (const Expr *[]){left, right}, 2);
}

const Expr *expr_new_call(const Name *function, const Expr *const *arguments, size_t count)
{
    unsigned code = builtin_find(function, count);
    Expr *node = branch_new(EXPR_CALL, code, function, arguments, count);
    node->traits |= builtin_traits(code, count);
    return node;
}

const Expr *expr_new_list(const Expr *const *items, size_t count)
{
    return expr_new(EXPR_LIST, NULL, items, count);
}

const Expr *expr_new_ad(const Ad *ad)
{
    Expr *node = branch_new(EXPR_AD, 0, NULL, NULL, 0);
    node->ad = ad;
    AdIter iter = {.ad = ad};
    const Name *name = NULL;
    const Expr *value = NULL;
    while (ad_iter_next(&iter, &name, &value)) {
        /* A sum, since attributes have no order. */
        node->hash += mix(mix(0, name->hash), expr_hash(value));
        node_inherit(node, value);
    }
    return node;
}

void expr_destroy(const Expr *node)
{
    if (node->kind == EXPR_AD) {
        ad_unref(node->ad);
    } else if (node->kind != EXPR_LITERAL) {
        name_unref(node->name);
        for (size_t i = 0; i < node->count; i++)
            expr_unref(node->children[i]);
    }
    g_free((Expr *)node);
}

/* Reals compare by their bits, so that NaN equals itself and -0.0 is not 0.0. */
static bool literals_equal(Value a, Value b)
{
    if (a.type != b.type || a.length != b.length)
        return false;
    return a.type == VALUE_STRING ? memcmp(a.string, b.string, a.length) == 0 : a.integer == b.integer;
}

bool expr_nodes_equal(const Expr *a, const Expr *b)
{
    if (a->kind != b->kind)
        return false;
    if (a->kind == EXPR_LITERAL)
        return literals_equal(a->literal, b->literal);
    if (a->kind == EXPR_AD)
        return ad_equal(a->ad, b->ad);
    if (a->code != b->code || a->name != b->name || a->count != b->count)
        return false;
    for (size_t i = 0; i < a->count; i++)
        if (!expr_equal(a->children[i], b->children[i]))
            return false;
    return true;
}
