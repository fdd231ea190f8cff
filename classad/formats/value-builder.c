#include "classad/formats/value-builder.h"

#include "classad/limits.h"
#include "classad/parse.h"

#include <string.h>

typedef struct {
    AdBuilder *ad; /* NULL in a list */
    const Name *name;
    GPtrArray *items; /* NULL while there are none */
} OpenValue;

static void level_clear(gpointer data)
{
    OpenValue *level = data;
    ad_builder_free(level->ad);
    name_unref(level->name);
    g_clear_pointer(&level->items, g_ptr_array_unref);
}

void value_builder_init(ValueBuilder *builder)
{
    *builder =
        (ValueBuilder){.levels = g_array_new(FALSE, FALSE, sizeof(OpenValue)), .name = g_string_new(NULL)};
    g_array_set_clear_func(builder->levels, level_clear);
}

void value_builder_clear(ValueBuilder *builder)
{
    g_array_unref(builder->levels);
    g_string_free(builder->name, TRUE);
}

bool value_builder_fail(ValueBuilder *builder, const char *cause)
{
    if (builder->error == NULL)
        g_set_error(&builder->error, CLASSAD_ERROR, CLASSAD_ERROR_SYNTAX, "syntax error: %s", cause);
    return false;
}

static bool fail_too_deep(ValueBuilder *builder)
{
    g_set_error(&builder->error, CLASSAD_ERROR, CLASSAD_ERROR_LIMIT,
                "the value is nested more than %d levels deep", LIMIT_NESTING);
    return false;
}

static OpenValue *innermost(const ValueBuilder *builder)
{
    return builder->levels->len > 0 ? &g_array_index(builder->levels, OpenValue, builder->levels->len - 1)
                                    : NULL;
}

bool value_builder_name(ValueBuilder *builder, const char *text, size_t length)
{
    OpenValue *level = innermost(builder);
    if (length == 0 || memchr(text, '\0', length) != NULL)
        return value_builder_fail(builder, "an attribute's name cannot be empty or hold a NUL byte");
    if (level != NULL ? level->ad == NULL || level->name != NULL : builder->value != NULL)
        return value_builder_fail(builder, "an attribute cannot stand here");
    if (level != NULL)
        level->name = name_intern(text, length);
    else
        g_string_append_len(g_string_truncate(builder->name, 0), text, (gssize)length);
    return true;
}

bool value_builder_add(ValueBuilder *builder, const Expr *value)
{
    if (value == NULL)
        return false;
    g_autoptr(ConstExpr) owned = value;
    OpenValue *level = innermost(builder);
    if (expr_depth(value) > LIMIT_NESTING)
        return fail_too_deep(builder);
    if (level != NULL ? level->ad != NULL && level->name == NULL : builder->value || builder->name->len == 0)
        return value_builder_fail(builder, "the value has no attribute of its own");
    if (level == NULL) {
        builder->value = g_steal_pointer(&owned);
    } else if (level->ad != NULL) {
        ad_builder_take(level->ad, level->name, g_steal_pointer(&owned));
        name_unref(g_steal_pointer(&level->name));
    } else if (level->items == NULL) {
        level->items = parse_items_new(g_steal_pointer(&owned));
    } else {
        g_ptr_array_add(level->items, (gpointer)g_steal_pointer(&owned));
    }
    return true;
}

bool value_builder_add_string(ValueBuilder *builder, const char *text, size_t length)
{
    if (memchr(text, '\0', length) != NULL)
        return value_builder_fail(builder, "a string cannot hold a NUL byte");
    return value_builder_add(builder, expr_from_value(value_string(text, length)));
}

bool value_builder_add_source(ValueBuilder *builder, const char *text, size_t length)
{
    return value_builder_add(builder, expr_parse(text, length, SYNTAX_NEW, NULL, &builder->error));
}

bool value_builder_open(ValueBuilder *builder, ExprKind kind)
{
    if (builder->levels->len == LIMIT_NESTING)
        return fail_too_deep(builder);
    OpenValue level = {.ad = kind == EXPR_AD ? ad_builder_new(NULL) : NULL};
    g_array_append_val(builder->levels, level);
    return true;
}

bool value_builder_close(ValueBuilder *builder)
{
    OpenValue *level = innermost(builder);
    if (level->name != NULL)
        return value_builder_fail(builder, "an attribute has no value");
    const Expr *value = NULL;
    if (level->ad != NULL)
        value = expr_new_ad(ad_builder_end(g_steal_pointer(&level->ad)));
    else
        value = level->items != NULL ? parse_list(g_steal_pointer(&level->items)) : expr_new_list(NULL, 0);
    g_array_set_size(builder->levels, builder->levels->len - 1);
    return value_builder_add(builder, value);
}

bool value_builder_finish(ValueBuilder *builder, DecodedAttribute *attribute, GError **error)
{
    if (builder->value == NULL)
        value_builder_fail(builder, "expected an attribute with a value");
    g_autoptr(ConstExpr) value = g_steal_pointer(&builder->value);
    attribute->name = builder->name->str;
    attribute->name_length = builder->name->len;
    /* The name's bytes stay for the caller. */
    builder->name->len = 0;
    if (builder->error != NULL) {
        g_array_set_size(builder->levels, 0);
        g_propagate_error(error, g_steal_pointer(&builder->error));
        return false;
    }
    attribute->value = g_steal_pointer(&value);
    return true;
}
