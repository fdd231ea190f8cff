#include "classad/formats/value-builder.h"

#include "classad/limits.h"
#include "classad/parse.h"

#include <string.h>

typedef struct {
    AdBuilder *builder; /* NULL in a list */
    const Name *name;
    GPtrArray *items; /* NULL while there are none */
} Level;

static void level_clear(gpointer data)
{
    Level *level = data;
    ad_builder_free(level->builder);
    name_unref(level->name);
    g_clear_pointer(&level->items, g_ptr_array_unref);
}

void nest_init(Nest *nest)
{
    *nest = (Nest){.levels = g_array_new(FALSE, FALSE, sizeof(Level)), .name = g_string_new(NULL)};
    g_array_set_clear_func(nest->levels, level_clear);
}

void nest_clear(Nest *nest)
{
    g_array_unref(nest->levels);
    g_string_free(nest->name, TRUE);
}

bool nest_fail(Nest *nest, const char *cause)
{
    if (nest->error == NULL)
        g_set_error(&nest->error, CLASSAD_ERROR, CLASSAD_ERROR_SYNTAX, "syntax error: %s", cause);
    return false;
}

static bool fail_too_deep(Nest *nest)
{
    g_set_error(&nest->error, CLASSAD_ERROR, CLASSAD_ERROR_LIMIT,
                "the value is nested more than %d levels deep", LIMIT_NESTING);
    return false;
}

static Level *innermost(const Nest *nest)
{
    return nest->levels->len > 0 ? &g_array_index(nest->levels, Level, nest->levels->len - 1) : NULL;
}

bool nest_name(Nest *nest, const char *text, size_t length)
{
    Level *level = innermost(nest);
    if (length == 0 || memchr(text, '\0', length) != NULL)
        return nest_fail(nest, "an attribute's name cannot be empty or hold a NUL byte");
    if (level != NULL ? level->builder == NULL || level->name != NULL : nest->value != NULL)
        return nest_fail(nest, "an attribute cannot stand here");
    if (level != NULL)
        level->name = name_intern(text, length);
    else
        g_string_append_len(g_string_truncate(nest->name, 0), text, (gssize)length);
    return true;
}

bool nest_add(Nest *nest, const Expr *value)
{
    if (value == NULL)
        return false;
    g_autoptr(ConstExpr) owned = value;
    Level *level = innermost(nest);
    if (expr_depth(value) > LIMIT_NESTING)
        return fail_too_deep(nest);
    if (level != NULL ? level->builder != NULL && level->name == NULL : nest->value || nest->name->len == 0)
        return nest_fail(nest, "the value has no attribute of its own");
    if (level == NULL) {
        nest->value = g_steal_pointer(&owned);
    } else if (level->builder != NULL) {
        ad_builder_take(level->builder, level->name, g_steal_pointer(&owned));
        name_unref(g_steal_pointer(&level->name));
    } else if (level->items == NULL) {
        level->items = parse_items_new(g_steal_pointer(&owned));
    } else {
        g_ptr_array_add(level->items, (gpointer)g_steal_pointer(&owned));
    }
    return true;
}

bool nest_add_string(Nest *nest, const char *text, size_t length)
{
    if (memchr(text, '\0', length) != NULL)
        return nest_fail(nest, "a string cannot hold a NUL byte");
    return nest_add(nest, expr_from_value(value_string(text, length)));
}

bool nest_add_source(Nest *nest, const char *text, size_t length)
{
    return nest_add(nest, expr_parse(text, length, SYNTAX_NEW, NULL, &nest->error));
}

bool nest_open(Nest *nest, ExprKind kind)
{
    if (nest->levels->len == LIMIT_NESTING)
        return fail_too_deep(nest);
    Level level = {.builder = kind == EXPR_AD ? ad_builder_new(NULL) : NULL};
    g_array_append_val(nest->levels, level);
    return true;
}

bool nest_close(Nest *nest)
{
    Level *level = innermost(nest);
    if (level->name != NULL)
        return nest_fail(nest, "an attribute has no value");
    const Expr *value = NULL;
    if (level->builder != NULL)
        value = expr_new_ad(ad_builder_end(g_steal_pointer(&level->builder)));
    else
        value = level->items != NULL ? parse_list(g_steal_pointer(&level->items)) : expr_new_list(NULL, 0);
    g_array_set_size(nest->levels, nest->levels->len - 1);
    return nest_add(nest, value);
}

bool nest_finish(Nest *nest, Attribute *attribute, GError **error)
{
    if (nest->value == NULL)
        nest_fail(nest, "expected an attribute with a value");
    g_autoptr(ConstExpr) value = g_steal_pointer(&nest->value);
    attribute->name = nest->name->str;
    attribute->name_length = nest->name->len;
    /* The name's bytes stay for the caller. */
    nest->name->len = 0;
    if (nest->error != NULL) {
        g_array_set_size(nest->levels, 0);
        g_propagate_error(error, g_steal_pointer(&nest->error));
        return false;
    }
    attribute->value = g_steal_pointer(&value);
    return true;
}
